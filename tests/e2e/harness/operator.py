"""What an operator sees of a daemon.

    daemon = start_daemon({"admin": {"listen": f"127.0.0.1:{free_port()}"}})
    admin_of(daemon).get("/readyz"); metrics_of(daemon)["idemproxy_pending_writes"]

    record_id = leave_unknown(daemon, upstream, "key")
    list_keys(daemon, "--state", "unknown")[0]["id"] == show_key(daemon, record_id)["id"]
"""

import json

from .client import Client
from .upstream import reset


def admin_of(daemon):
    host, port = daemon.config["admin"]["listen"].rsplit(":", 1)
    return Client((host, int(port)))


def metrics_of(daemon):
    """By name with labels, as /metrics spells it."""
    lines = admin_of(daemon).get("/metrics").body.decode().splitlines()
    samples = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    return {name: float(value) for name, value in samples}


def _objects(daemon, *arguments):
    done = daemon.run("keys", *arguments, "--json")
    assert (done.returncode, done.stderr) == (0, "")
    return [json.loads(line) for line in done.stdout.split("\n")[:-1]]


def list_keys(daemon, *options):
    return _objects(daemon, "list", *options)


def show_key(daemon, *arguments):
    [record] = _objects(daemon, "show", *arguments)
    return record


def leave_unknown(daemon, upstream, key, path="/charges", headers=None):
    """Has the upstream reset a request that it ran, and returns the record's id."""
    upstream.script(reset)
    request_id = f"unknown-{upstream.executions()}"
    response = daemon.post(key, path, headers={"X-Request-Id": request_id, **(headers or {})})
    assert response.verdict == (502, "unknown", "outcome_unknown")
    return daemon.wait_for_line(outcome="unknown", request_id=request_id)["id"]
