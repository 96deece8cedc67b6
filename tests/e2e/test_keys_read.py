"""`idemproxy keys list` and `show`, and how the command finds its daemon."""

import os
import pty
import re
import subprocess

import pytest

from harness import format_request, run_idemproxy
from harness.operator import leave_unknown, list_keys, show_key

ABSENT = "0" * 32


def test_each_state_is_listed_and_can_be_picked(start_daemon, upstream, store):
    daemon = start_daemon({"store": store})
    assert list_keys(daemon) == []
    daemon.post("done", "/done?card=4242", headers={"X-Request-Id": "req-done"})
    unknown_id = leave_unknown(daemon, upstream, "unknown", "/unknown")
    barrier, pending = upstream.begin_held(daemon, "running", "/running")
    with pending:
        assert len(list_keys(daemon)) == 3
        records = {}
        for state in ("running", "done", "unknown"):
            [records[state]] = list_keys(daemon, "--state", state)
            assert records[state].items() >= {"state": state, "path": f"/{state}"}.items()
        barrier.release()

    assert records["unknown"]["id"] == unknown_id
    assert records["running"]["request_id"] == upstream.requests[2].header("X-Request-Id")
    assert records["done"].items() >= {
        "method": "POST", "request_id": "req-done", "status": 201, "response": "stored"}.items()


def test_a_listing_goes_through_every_page(start_daemon, store):
    daemon = start_daemon({"store": store, "log": {"access": "off"}})
    connections = [daemon.connect() for _ in range(20)]
    paths = [f"/{number}" for number in range(1500)]
    for start in range(0, len(paths), len(connections)):
        for connection, path in zip(connections, paths[start:]):
            connection.send(format_request("POST", path, "key", b""))
        for connection in connections:
            assert connection.read_response().outcome == "created"
    assert sorted(record["path"] for record in list_keys(daemon)) == sorted(paths)
    assert daemon.run("keys", "list").stdout.count("\n") == 1 + len(paths)


def test_the_table_is_aligned_and_clients_text_stays_text(daemon, upstream):
    hostile = b'\xc2\x9b2J"\\\xff\t\xe2\x80\xae'
    daemon.post("a", "/short", headers={"X-Request-Id": "r"})
    daemon.post("b", "/long", headers={"X-Request-Id": "r" * 60})
    daemon.post("c", '/odd"\\\x9b')

    heading, *rows = daemon.run("keys", "list").stdout.splitlines()
    assert {row[heading.index("PATH"):] for row in rows} == {
        "/short", "/long", r'/odd"\x5c\xc2\x9b'}
    assert {row[heading.index("STATE"):heading.index("CREATED")] for row in rows} == {
        "done        201     "}

    [odd] = [record for record in list_keys(daemon) if "odd" in record["path"]]
    assert odd["path"] == '/odd"\\\x9b'
    assert daemon.run("keys", "resolve", "--force", odd["id"], "--status", 201,
                      "--header", os.fsdecode(b"X-Note: " + hostile)).returncode == 0
    assert show_key(daemon, odd["id"])["headers"] == [["X-Note", '\x9b2J"\\\xff\t\u202e']]
    assert re.fullmatch(r"[ -~\n]+", daemon.run("keys", "show", odd["id"]).stdout)
    assert "\x9b" not in daemon.run("keys", "show", odd["id"], "--json").stdout


def test_progress_shows_on_a_terminal_only(daemon):
    daemon.post("key")
    screen, terminal = pty.openpty()
    done = daemon.run("keys", "list", "--json", capture_output=False, stdout=subprocess.PIPE,
                      stderr=terminal)
    os.close(terminal)
    assert b"1 read" in os.read(screen, 4096)
    os.close(screen)
    assert done.stdout.startswith("{") and done.stdout.count("\n") == 1
    assert daemon.run("keys", "list").stderr == ""


def test_a_failed_write_to_the_output_is_an_error(daemon):
    daemon.post("key")
    with open("/dev/full", "w") as full:
        done = daemon.run("keys", "list", capture_output=False, stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1 and "No space left" in done.stderr


def test_show_finds_a_record_by_its_key(start_daemon, store):
    daemon = start_daemon({"store": store})
    daemon.request("PATCH", "/charges/1", key="order 1&x=+%", body=b"")
    [record] = list_keys(daemon)
    for key, path in [("order 1&x=+%", "/charges/1"), ('"order 1&x=+%"', "/charges//1/?a=b")]:
        assert show_key(daemon, "--key", key, "--path", path, "--method", "patch").items() >= {
            "id": record["id"], "body_bytes": len('{"execution":1}')}.items()
    assert show_key(daemon, record["id"].upper())["id"] == record["id"]
    done = daemon.run("keys", "show", "--key", "order 1&x=+%", "--path", "/charges/1")
    assert done.returncode == 1 and "check --method" in done.stderr


def test_show_follows_the_key_and_scope_of_the_route(start_daemon):
    daemon = start_daemon({"route hooks": {
        "host": "shop.test", "path": "/hooks", "key": "json:/id + json:/type",
        "scope": "global, header:X-Tenant, query:region"}})
    daemon.post(path="/hooks?region=eu", body=b'{"id": "evt_1", "type": "paid"}',
                headers={"X-Tenant": "acme"})
    [record] = list_keys(daemon)
    found = show_key(daemon, "--key", "evt_1", "--key", "paid", "--path", "/hooks?region=eu",
                     "--header", "Host: shop.test:443", "--header", "x-tenant: acme")
    assert found["id"] == record["id"]


def test_an_answer_that_was_too_large_is_shown_as_such(start_daemon):
    daemon = start_daemon({"idempotency": {"max_stored_response": 4}})
    daemon.post("key")
    [record] = list_keys(daemon, "--state", "done")
    assert (record["status"], record["response"]) == (201, "not_stored")


def test_an_id_that_names_nothing_is_explained(start_daemon, store):
    daemon = start_daemon({"store": store})
    for command in (["show"], ["release", "--force"], ["resolve", "--force", "--status", 200]):
        done = daemon.run("keys", *command, ABSENT)
        assert done.returncode == 1 and f"no record has the id {ABSENT}" in done.stderr
    assert list_keys(daemon) == []
    assert "--key KEY" in daemon.run("keys", "release", "order-1").stderr


def test_a_store_that_is_down_is_named(start_daemon, redis):
    daemon = start_daemon({"store": {"url": redis.url, "timeout": "200ms"}})
    redis.kill()
    for command in (["list"], ["show", ABSENT], ["release", ABSENT]):
        done = daemon.run("keys", *command)
        assert (done.returncode, done.stdout) == (1, "")
        assert "the store is unavailable" in done.stderr


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_daemon_that_is_down_is_named(daemon, end):
    getattr(daemon, end)()
    done = daemon.run("keys", "list")
    assert done.returncode == 1 and f"no daemon listens on {daemon.state}/" in done.stderr


def test_options_may_stand_anywhere(daemon):
    daemon.post("key")
    done = run_idemproxy("--json", "-c", daemon.ini, "keys", "--state=done", "list", env=daemon.env)
    assert done.stdout.startswith('{"id":')


def test_the_socket_is_found_without_a_usable_file(daemon):
    [path] = daemon.state.glob("*.sock")
    daemon.configure({"store": {"password_file": "/nonexistent"}, "idempotency": {"tll": "1h"}})
    assert daemon.run("keys", "list").returncode == 0
    assert run_idemproxy("keys", "list", "--socket", path).returncode == 0
    listen = daemon.config["server"]["listen"]
    assert run_idemproxy("keys", "list", "--listen", listen, env=daemon.env).returncode == 0


@pytest.mark.parametrize("arguments, cause", [
    ([], "list, show, release, resolve or erase"),
    (["purge"], "list, show, release, resolve or erase"),
    (["list", "--state", "lost"], "--state takes"),
    (["list", "--force"], "does not take --force"),
    (["list", ABSENT], "takes no id"),
    (["show"], "needs one id"),
    (["show", ABSENT, "--key", "k", "--path", "/"], "takes no id"),
    (["show", "--key", "k"], "go together"),
    (["show", ABSENT, "--path", "/"], "go together"),
    (["show", "--key", "k", "--path", "charges"], "start with a slash"),
    (["release", ABSENT, ABSENT], "needs one id"),
    (["release", "--key", "k", "--path", "/"], "does not take --key"),
    (["resolve", ABSENT], "needs --status"),
    (["resolve", ABSENT, "--status", 200, "--status", 500], "--status is given twice"),
])
def test_a_wrong_command_line_names_its_fault(daemon, arguments, cause):
    done = daemon.run("keys", *arguments)
    assert done.returncode != 0 and done.stdout == ""
    assert cause in done.stderr
