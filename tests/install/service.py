"""The main job, on a booted machine."""

import json
import re

from harness import wait_until


def start_charges(machine):
    machine.sh("systemd-run --collect --unit charges python3 /opt/charges.py 3000")
    wait_until(lambda: machine.attempt("curl -s localhost:3000").returncode == 0, "the service")


def charge_command(key):
    return (f"curl -sSi localhost:8080/charges -H 'Idempotency-Key: {key}' "
            """--json '{"amount": 100}'""")


def charge(machine, key):
    """Returns the Idempotency-Status and the body."""
    head, body = machine.sh(charge_command(key)).split("\n\n")
    return re.search(r"Idempotency-Status: (\w+)", head)[1], json.loads(body)


def executions(machine):
    return len(json.loads(machine.sh("curl -sS localhost:3000")))


def assert_runs_once(machine, key):
    before = executions(machine)
    first, retry = charge(machine, key), charge(machine, key)
    assert (first[0], retry) == ("created", ("replayed", first[1]))
    assert executions(machine) == before + 1


def unit_property(machine, name):
    return machine.sh(f"systemctl show idemproxy --value -p {name}")
