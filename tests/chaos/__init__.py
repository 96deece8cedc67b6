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

The scenarios run side by side. A third of all attempts are HTTP/2 streams, so retries change
protocol. The upstream is not idempotent; a tenth of its answers are slow, and a twentieth are a 503
without effect. The seed picks the faults' order and lengths, but how they meet the requests differs
from run to run. The daemons' limits and timeouts are small, so that the faults reach them.

Each scenario has its own network, mount and process namespaces. Without the privilege for them, the
full disk and the cut-off primary are skipped, and the output says so.

Every reply is judged as it comes. After each fault, every key since the last one is asked for
again, and at the end all but the hogs'. A scenario stops at the first of these checks that fails:

- No key takes effect twice, and every answer is, byte for byte, that of the run that did.
- Another caller, or another body, gets 422.
- After `created`, every later request gets the replay, or 503 from a store that is down. Only a
  large answer may get 410 instead, or 503 `overloaded` for a while. After `complete_error`, retries
  get the replay in the end, unless that daemon was killed first.
- A key ends up unknown only if a daemon was killed while it had a request or a write for it, or if
  its client left while abandoned requests crowded the daemon. Under settle_url, none does.
- After a fault, every daemon takes new keys within 30 s, and no key needs over 30 s of retries.
- The hanging upstream sees the connections of abandoned requests close within 10 s.
- A bystander gets `created` and then `replayed` whenever its daemon runs and the store is well.
- Peak resident memory stays within the bound of docs/proxying.md, except under a sanitizer.

The campaign can fail. With `--remember 0`, snapshots and standby report keys that ran twice; with
`--replicas 0` as well, so does `--scenarios sentinel --kinds lagging_replica`; and with
`--no-fencing`, settle.
"""
