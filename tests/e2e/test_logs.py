"""What goes to standard error, and what never does."""

import os
import pty
import re

import pytest

from harness import answer, free_port, raw, reset, wait_until
from harness.operator import admin_of, list_keys, metrics_of


def access_lines(daemon):
    return [line for line in daemon.lines() if "outcome" in line]


def test_an_access_line_has_every_field(daemon, upstream):
    daemon.post("key", "/charges?card=1")
    daemon.post("key", body=b"{}", headers={"X-Request-Id": "req-2"})
    first, second = daemon.wait_for_line(outcome="created"), daemon.wait_for_line(status=422)

    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", first["time"])
    assert first["duration_ms"] >= 0 and "code" not in first
    assert first.items() >= {
        "id": list_keys(daemon)[0]["id"], "route": "default", "method": "POST", "path": "/charges",
        "status": 201, "request_id": upstream.requests[0].header("X-Request-Id")}.items()
    assert second.items() >= {
        "outcome": "mismatch", "code": "request_mismatch", "id": first["id"],
        "request_id": "req-2"}.items()


def logged(daemon, field, headers):
    name = f"request-{len(daemon.log)}"
    daemon.post(name, headers=[("X-Request-Id", name), *headers])
    return daemon.wait_for_line(request_id=name).get(field)


def test_the_client_is_the_last_address_that_is_not_trusted(daemon):
    def client(*lines):
        return logged(daemon, "client", [("X-Forwarded-For", line) for line in lines])

    assert client("192.0.2.1") == "127.0.0.1"
    daemon.reload({"server": {"trusted_proxies": "127.0.0.1, 10.0.0.0/8"}})
    assert client() == client("unknown") == client(",") == client("[") == "127.0.0.1"
    assert client("192.0.2.9, 192.0.2.1 ,10.0.0.1", "10.0.0.2") == "192.0.2.1"
    assert client("192.0.2.9", "192.0.2.1:4711") == "192.0.2.1"
    assert client("2001:db8::1") == client("[2001:db8::1]:4711") == "2001:db8::1"
    assert client("10.0.0.1, 10.0.0.2") == client("192.0.2.9, forged, 10.0.0.1") == "10.0.0.1"


def test_only_a_valid_traceparent_gives_a_trace_id(daemon):
    def trace_id(*lines):
        return logged(daemon, "trace_id", [("Traceparent", line) for line in lines])

    trace, parent = "0123456789abcdef" * 2, "00000000000000a1"
    valid = f"00-{trace}-{parent}-01"
    assert trace_id(valid) == trace_id(f"01-{trace}-{parent}-00-more") == trace
    assert trace_id() is trace_id(valid, valid) is None
    for invalid in ("", valid.upper(), valid + "-", valid[:-1], "ff" + valid[2:],
                    valid.replace(trace, "0" * 32), valid.replace(parent, "0" * 16)):
        assert trace_id(invalid) is None, invalid


@pytest.mark.parametrize("mode, outcomes", [
    (None, ["created", "rejected", "replayed"]),
    ("all", ["created", "passed", "passed", "rejected", "replayed"]),
    ("off", []),
])
def test_each_request_gets_one_line_as_the_mode_says(start_daemon, mode, outcomes):
    daemon = start_daemon({"log": {"access": mode}})
    for key in ("key", "key", '"broken', None):
        daemon.post(key)
    daemon.get()
    daemon.stop()
    assert sorted(line["outcome"] for line in access_lines(daemon)) == outcomes


def test_a_request_whose_client_left_is_logged_with_its_result(daemon, upstream):
    barrier, pending = upstream.begin_held(daemon, "key")
    pending.reset()
    barrier.release()
    daemon.wait_for_line(outcome="created", status=201)
    daemon.stop()
    assert len(access_lines(daemon)) == 1


def test_the_level_hides_notices_but_not_access_lines(start_daemon):
    daemon = start_daemon({"log": {"level": "error"}})
    daemon.post("key")
    daemon.stop()
    assert [line.get("outcome") for line in daemon.lines()] == ["created"]


def test_a_client_cannot_forge_a_field_in_either_format(start_daemon):
    path = '/a"\\\x9b'
    daemon = start_daemon()
    daemon.post("key", path)
    assert daemon.wait_for_line(outcome="created")["path"] == path

    daemon.reload({"log": {"format": "text"}})
    daemon.post("key", path)
    line = wait_until(lambda: re.search(r".* outcome=replayed .*\n", daemon.log), "a text line")[0]
    assert r' path="/a\"\\\u009b" status=201 ' in line


def test_the_format_is_text_on_a_terminal_and_json_elsewhere(start_daemon):
    daemon = start_daemon({"log": None})
    daemon.post("key")
    daemon.wait_for_line(outcome="created")

    screen, terminal = pty.openpty()
    daemon = start_daemon({"log": None}, stderr=terminal)
    daemon.post("key")
    daemon.stop()
    os.close(terminal)
    shown = b""
    while b"duration_ms" not in shown:
        shown += os.read(screen, 4096)
    os.close(screen)
    assert b" outcome=created " in shown


def send_secrets(daemon, upstream):
    """Takes requests and answers with SECRET in every private part down each path."""
    headers = {"Authorization": "Bearer SECRET", "Cookie": "session=SECRET"}
    parts = {"path": "/charges?card=SECRET", "body": b'{"card":"SECRET"}', "headers": headers}
    upstream.default = answer(201, b"SECRET", {"Set-Cookie": "session=SECRET"})
    upstream.script(answer(429, b"SECRET"), reset, raw(b"HTTP/1.1 200 OK\r\nSECRET\r\n\r\n"))
    for key in ("SECRET-1", "SECRET-2", "SECRET-3", "SECRET-4", "SECRET-4", '"SECRET', None):
        daemon.post(key, **parts)
    daemon.post("SECRET-4", **{**parts, "body": b"SECRET"})
    daemon.post("SECRET-4", **{**parts, "headers": {"Authorization": "Basic SECRET"}})
    daemon.post("SECRET-5", "http://user:SECRET@shop.test/charges?SECRET")
    daemon.post("SECRET-6", "/charges#SECRET")
    daemon.post(None, "/hooks", b'{"id": SECRET')
    daemon.post(None, **{**parts, "headers": {"Authorization": "SECRET\r\n SECRET"}})
    daemon.run("keys", "show", "--key", "SECRET-4", "--path", "/charges?SECRET")


@pytest.mark.parametrize("log_format", ["json", "text"])
def test_nothing_private_reaches_the_log_metrics_or_listing(start_daemon, start_redis, upstream,
                                                            log_format):
    redis = start_redis()
    redis.call("CONFIG", "SET", "requirepass", "SECRET")
    daemon = start_daemon({
        "log": {"level": "debug", "access": "all", "format": log_format},
        "admin": {"listen": f"127.0.0.1:{free_port()}"},
        "store": {"url": redis.url.replace("//", "//:SECRET@")},
        "route hooks": {"path": "/hooks", "key": "json:/id"}})
    send_secrets(daemon, upstream)
    seen = daemon.run("keys", "list", "--json").stdout
    assert seen.count("\n") >= 3
    redis.kill()
    assert daemon.post("SECRET-7").outcome == "store_error"
    seen += daemon.run("keys", "list").stderr
    seen += "".join(admin_of(daemon).get(x).body.decode() for x in ("/metrics", "/healthz/store"))
    daemon.reload({"store": {"url": "redis://:SECRET@127.0.0.1:1"}})
    daemon.reload({"store": {"url": "redis://:SECRET@127.0.0.1:port"}})
    daemon.stop()
    assert "caller_mismatch" in daemon.log
    assert "SECRET" not in seen + daemon.log


@pytest.mark.parametrize("kind", ["redis", "postgres"])
def test_a_failing_store_logs_once_each_way(start_daemon, request, kind):
    server = request.getfixturevalue(kind)
    daemon = start_daemon({"store": {"url": server.url, "timeout": "1s"}, "log": {"access": "off"}})
    assert daemon.post_until_settled("before").outcome == "created"
    server.stop()
    pending = [daemon.begin(f"during-{number}") for number in range(30)]
    assert {connection.read_response().outcome for connection in pending} == {"store_error"}
    server.start()
    for number in range(10):
        assert daemon.post_until_settled(f"after-{number}").outcome == "created"
    daemon.stop()
    assert [line["level"] for line in daemon.lines("store (is failing|has recovered)")] == [
        "error", "info"]


def test_a_blocked_standard_error_stalls_nothing_and_the_loss_is_counted(start_daemon):
    reader, writer = os.pipe()
    daemon = start_daemon({"store": {"url": "memory:"},
                           "admin": {"listen": f"127.0.0.1:{free_port()}"}}, stderr=writer)
    os.close(writer)
    sent = 0
    with daemon.connect() as connection:
        while not metrics_of(daemon)["idemproxy_log_lines_dropped_total"]:
            assert sent < 20_000
            for sent in range(sent + 1, sent + 101):
                assert connection.request(path="/" + "x" * 2000, key=sent).outcome == "created"
        assert connection.request("GET").status == 201  # so the last line has been counted
    dropped = metrics_of(daemon)["idemproxy_log_lines_dropped_total"]

    with open(reader, "rb") as pipe:
        daemon.signal(daemon.stop_signal)
        assert pipe.read().count(b'"outcome":"created"') == sent - dropped
    assert daemon.wait() == 0


@pytest.mark.parametrize("fault", ["blocked", "closed"])
def test_a_broken_standard_error_does_not_prevent_a_clean_stop(start_daemon, fault):
    reader, writer = os.pipe()
    with open(reader, "rb") as pipe:
        daemon = start_daemon({"store": {"url": "memory:"}}, stderr=writer)
        os.close(writer)
        if fault == "closed":
            pipe.close()
        with daemon.connect() as connection:
            for key in range(400):
                assert connection.request(key=key).outcome == "created"
        assert daemon.stop() == 0
