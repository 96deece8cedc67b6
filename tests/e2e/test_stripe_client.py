"""Stripe's own Node client, pointed at the proxy."""

import json
import subprocess
from pathlib import Path

from harness import PATIENCE, reset

CLIENT = Path(__file__).parent / "peers" / "stripe_client.js"


def begin_charge(daemon, amount=100, retries=2, **options):
    options = {"port": daemon.port, "amount": amount, "retries": retries, **options}
    return subprocess.Popen(["node", CLIENT, json.dumps(options)], stdout=subprocess.PIPE)


def result_of(client):
    return json.loads(client.communicate(timeout=PATIENCE)[0])


def test_a_charge_slower_than_the_clients_timeout_runs_once_and_succeeds(daemon, upstream):
    barrier = upstream.hold()
    client = begin_charge(daemon, timeout=500, retries=8)
    daemon.wait_for_line(outcome="conflict")
    barrier.release()
    assert result_of(client) == {"execution": 1}
    assert upstream.executions() == 1


def test_a_mismatch_raises_an_idempotency_error(daemon, upstream):
    assert result_of(begin_charge(daemon, 100, key="key")) == {"execution": 1}
    assert result_of(begin_charge(daemon, 999, key="key")) == {
        "error": "idempotency_error", "code": "request_mismatch"}
    assert upstream.executions() == 1


def test_a_dropped_connection_raises_an_error_without_a_second_charge(daemon, upstream):
    upstream.script(reset)
    assert result_of(begin_charge(daemon)) == {"error": "api_error", "code": "outcome_unknown"}
    daemon.wait_for_line(outcome="unknown", count=3)
    assert upstream.executions() == 1
