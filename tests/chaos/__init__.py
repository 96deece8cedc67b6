"""A fault campaign against real daemons and stores. See `make chaos CHAOS_FLAGS=--help`.

    __main__    options; starts one process for each scenario and adds up their results
    run         one scenario's process: a fault, the recovery, the checks, and again
    scenarios   the daemons, and the stores of one server, with their faults
    fleets      Sentinel and Cluster, with their faults
    forgetful   Redis with only snapshots, and PostgreSQL with a standby, with their faults
    settling    daemons with settle_url, and the faults of their application
    application that application, with its table of attempts
    sandbox     namespaces, tmpfs and nftables
    link        a slow or narrow network before the store
    clients     who sends what, and when they retry
    hogs        clients with large answers, that read slowly, or that abandon requests
    watchers    the bystander, and the bound on memory
    transport   just enough HTTP for the clients and the upstream
    ledger      what the upstream did, what clients were told, and every rule between the two
"""
