"""`mode = observe`: nothing is guarded, and the log says what would have happened."""

import re
import signal

import pytest

from harness import (
    LAST_CHUNK, Barrier, H2Connection, answer, chunk, format_request, free_port, hang_up,
    wait_until)
from harness.operator import metrics_of
from harness.verdicts import CREATED, PASSED, REPLAYED


@pytest.fixture
def start_observing(start_daemon):
    def start(store=None, upstream=None, server=None, **options):
        return start_daemon({
            "server": {"workers": 1, **(server or {})}, "store": store, "upstream": upstream or {},
            "admin": {"listen": f"127.0.0.1:{free_port()}"},
            "idempotency": {"mode": "observe", **options}})
    return start


def named(name, **headers):
    return {"headers": {"X-Request-Id": name, **headers}}


def would(daemon, name):
    line = daemon.wait_for_line(outcome="observed", request_id=name)
    return line["would"], line.get("code"), line["status"]


def test_duplicates_reach_the_upstream_and_are_named(start_observing, upstream, store):
    daemon = start_observing(store)
    assert daemon.post("key", **named("first")).verdict == PASSED
    assert would(daemon, "first") == ("created", None, 201)
    assert daemon.post("key", **named("retry")).verdict == PASSED
    assert daemon.post("key", body=b"{}", **named("other")).verdict == PASSED
    assert daemon.post("key", **named("stranger", Tenant="b")).verdict == PASSED
    assert would(daemon, "retry") == ("replayed", None, 201)
    assert would(daemon, "other") == ("mismatch", "request_mismatch", 201)
    assert would(daemon, "stranger") == ("mismatch", "caller_mismatch", 201)
    assert daemon.lines(request_id="stranger")[0]["differs"] == "header:tenant"
    assert len({line["id"] for line in daemon.lines(outcome="observed")}) == 1
    assert len(daemon.lines("request")) == upstream.executions("key") == 4
    assert metrics_of(daemon)['idemproxy_observed_total{route="default",would="mismatch"}'] == 2


@pytest.mark.parametrize("status, expected", [
    (201, ["created", "replayed"]), (429, ["released", "created"])])
def test_a_prompt_retry_is_no_conflict(start_observing, upstream, status, expected):
    daemon = start_observing()
    upstream.script(answer(status))
    with daemon.connect() as connection:
        for name in "ab":
            connection.request(key="key", body=b"{}", **named(name))
    assert [would(daemon, name)[0] for name in "ab"] == expected


@pytest.mark.parametrize("wait, expected", [("0s", "conflict"), ("30s", "replayed")])
def test_a_racing_duplicate_never_waits(start_observing, upstream, wait, expected):
    daemon = start_observing(wait=wait)
    barrier = upstream.hold()
    with daemon.begin("key", **named("first")) as first:
        barrier.wait_for_arrival()
        assert daemon.post("key", **named("second")).verdict == PASSED
        daemon.post("other", **named("later"))
        would(daemon, "later")
        barrier.release()
        first.read_response()
    assert (would(daemon, "first")[0], would(daemon, "second")[0]) == ("created", expected)


def test_what_would_be_rejected_goes_through(start_observing, upstream):
    daemon = start_observing(required=True, max_request_body="1KiB")
    for name, key, body in (("key_missing", None, b""), ("key_invalid", "k" * 999, b""),
                            ("request_too_large", "key", b"x" * 2000)):
        assert daemon.post(key, body=body, **named(name)).verdict == PASSED
        assert would(daemon, name) == ("rejected", name, 201)
    assert upstream.executions() == 3


def test_only_an_answer_that_is_too_large_would_not_be_stored(start_observing, upstream):
    daemon = start_observing(max_stored_response="1KiB")
    for size, expected in ((1024, "replayed"), (1025, "not_stored")):
        upstream.script(answer(body=b"x" * size))
        daemon.post(f"key{size}", **named(f"first{size}"))
        would(daemon, f"first{size}")
        daemon.post(f"key{size}", **named(f"retry{size}"))
        assert would(daemon, f"retry{size}")[0] == expected


def test_unknown_outcomes_alarm_nobody(start_observing, start_upstream, upstream):
    settler = start_upstream()
    daemon = start_observing(upstream={"timeout": "300ms"}, settle_url=settler.url + "/settle")
    upstream.script(hang_up, answer(), answer(500))
    for key, name in (("a", "cut"), ("a", "retry"), ("b", "error")):
        daemon.post(key, **named(name))
        would(daemon, name)
    upstream.hold()
    daemon.post("c", **named("slow"))
    assert [would(daemon, name) for name in ("cut", "retry", "error", "slow")] == [
        ("unknown", "outcome_unknown", 502), ("unknown", "outcome_unknown", 201),
        ("created", None, 500), ("unknown", "upstream_timeout", 504)]
    assert not settler.heads and not daemon.lines("is now unknown")
    metrics = metrics_of(daemon)
    for name in ("unknown_keys", "in_doubt_keys", "settleable_keys", "blocked_requests"):
        assert metrics[f"idemproxy_{name}_total"] == 0
    assert daemon.run("keys", "list", "--json").stdout == ""


def test_a_client_that_left_would_have_had_its_replay(start_observing, upstream):
    daemon = start_observing()
    barrier = upstream.hold()
    first = daemon.begin("key", **named("first"))
    barrier.wait_for_arrival()
    first.reset()
    assert would(daemon, "first") == ("created", None, 499)
    daemon.post("key", **named("retry"))
    assert would(daemon, "retry") == ("replayed", None, 201)


def test_an_unreachable_upstream_would_free_the_key(start_observing):
    daemon = start_observing(upstream={"url": f"http://127.0.0.1:{free_port()}"})
    daemon.post("key", **named("first"))
    assert would(daemon, "first") == ("released", "upstream_unreachable", 502)


@pytest.mark.parametrize("expected", ["complete_error", "stale"])
def test_a_result_that_the_store_would_not_take(start_observing, upstream, redis, expected):
    daemon = start_observing({"url": redis.url, "timeout": "500ms"})
    barrier = upstream.hold()
    with daemon.begin("key", **named("first")) as first:
        barrier.wait_for_arrival()
        name, = wait_until(redis.record_names, "the claim")
        if expected == "stale":
            redis.call("SET", name, "another attempt's")
        else:
            daemon.post("later", **named("later"))  # by then the claim's reply has come
            would(daemon, "later")
            redis.pause()
        barrier.release()
        assert first.read_response().verdict == PASSED
    assert would(daemon, "first") == (expected, None, 201)
    assert metrics_of(daemon)["idemproxy_pending_writes"] == 0


@pytest.mark.parametrize("status, expected", [("0", "created"), ("16", "released")])
def test_a_grpc_call_is_judged_by_its_trailers(
        start_observing, start_h2_upstream, status, expected):
    grpc = {"content-type": "application/grpc"}
    service = start_h2_upstream()
    service.script(lambda call: call.answer(200, b"", grpc, trailers={"grpc-status": status}))
    daemon = start_observing(upstream={"url": service.url})
    with H2Connection(daemon.address) as connection:
        connection.post("key", body=bytes(5), **named("call", **grpc))
    assert would(daemon, "call") == (expected, None, 200)
    assert daemon.lines(request_id="call")[0]["grpc_status"] == int(status)


def test_keys_and_methods_that_are_not_guarded_are_named(start_observing):
    daemon = start_observing(methods="POST")
    daemon.get(key="key")
    daemon.request("PUT")
    daemon.post(**named("keyless", **{"X-Dedupe-Id": "1", "X_Idempotency_Token": "2"}))
    daemon.request("PUT", key="key", **named("put"))
    assert would(daemon, "keyless") == would(daemon, "put") == ("passed", None, 201)
    keyless, put = daemon.lines("request")
    assert keyless["key_like"] == "header:x-dedupe-id, header:x-idempotency-token"
    assert not {"id", "unguarded_method"} & keyless.keys()
    assert put["unguarded_method"] is True and "id" in put and "key_like" not in put


def test_enforcing_meets_no_observed_record(start_observing, upstream):
    daemon = start_observing()
    daemon.post("key", **named("observed"))
    would(daemon, "observed")
    daemon.reload({"idempotency": {"mode": "enforce"}})
    assert [daemon.post("key").verdict for _ in range(2)] == [CREATED, REPLAYED]


def test_the_flag_sets_the_mode(daemon):
    assert re.search(r"^mode = observe\b", daemon.run("-T", "--observe").stdout, re.M)


def transcript(daemon, upstream):
    """All that both sides see of some requests, but for the date."""
    seen = []

    def echo(call):
        seen.append((call.request.head, call.request.body))
        call.answer(201, b"done", {"Date": "Mon, 04 Jan 2027 00:00:00 GMT"})

    upstream.default = echo
    with daemon.connect() as h1, H2Connection(daemon.address) as h2:
        for key in ("key", "key", None, "k" * 999):
            parts = {"key": key, "body": b"x" * 3000, **named("same", Origin="http://a.test")}
            for response in (h1.request(**parts), h2.request(**parts)):
                seen.append((response.status, response.headers, response.body))
    return seen


@pytest.mark.parametrize("trouble, option, expected", [
    ("down", {}, ("store_error", "store_unavailable")),
    ("down", {"on_store_error": "pass"}, ("bypassed", None)),
    ("frozen", {}, ("store_error", "store_unavailable")),
    ("auth", {}, ("rejected", "auth_unavailable"))])
def test_traffic_is_as_with_the_guard_off(
        start_observing, start_upstream, upstream, redis, trouble, option, expected):
    options = {"required": True, "cors_origins": "*", **option}
    if trouble == "auth":
        auth = start_upstream()
        auth.hold(count=9)
        options |= {"auth_url": auth.url + "/me", "auth_user": "json:/id", "ask_timeout": "60s"}
    timeout = "100ms" if trouble == "down" else "60s"
    daemon = start_observing({"url": redis.url, "timeout": timeout}, **options)
    if trouble == "down":
        redis.stop()
    elif trouble == "frozen":
        redis.pause()
    assert transcript(daemon, upstream) == transcript(start_observing(enabled=False), upstream)

    if trouble == "down":
        daemon.wait_for_line(count=8, outcome="observed")
    daemon.signal(signal.SIGTERM)
    assert daemon.wait() == 0
    wait_until(lambda: len(daemon.lines(outcome="observed")) == 8, "every line")
    assert [line.get("code") for line in daemon.lines(would=expected[0])].count(expected[1]) == 4


def test_a_frozen_auth_url_takes_no_connection_of_the_upstreams(start_observing, upstream):
    barrier = Barrier()
    upstream.default = lambda call: (barrier if b"GET /me" in call.request.head else answer())(call)
    daemon = start_observing(upstream={"max_connections": 1}, auth_url="/me", auth_user="json:/id",
                             ask_timeout="60s")
    for user in "abc":
        assert daemon.post("key", headers={"Authorization": user}).verdict == PASSED
    barrier.wait_for_arrival()


def test_shadows_have_bounded_memory_while_the_store_is_frozen(start_observing, redis):
    daemon = start_observing({"url": redis.url, "timeout": "60s"}, server={"max_buffered": "16MiB"})
    redis.pause()
    for number in range(5):
        body = b"x" * (1 << 20)
        assert daemon.post(f"key{number}", body=body, **named(str(number))).verdict == PASSED
    assert would(daemon, "4") == ("rejected", "overloaded", 201)
    assert metrics_of(daemon)["idemproxy_buffered_bytes"] == 0


def test_only_so_many_shadows_outlast_their_requests(start_observing, redis):
    daemon = start_observing({"url": redis.url, "timeout": "60s"})
    redis.pause()
    with daemon.connect() as connection:
        for number in range(1025):
            assert connection.request(key=f"key{number}", **named(str(number))).verdict == PASSED
    assert would(daemon, "1024") == ("rejected", "overloaded", 201)
    assert len(daemon.lines(outcome="observed")) == 1


def test_bodies_stream_both_ways(start_observing, upstream):
    daemon = start_observing(max_request_body="64KiB")
    piece = b"x" * (1 << 20)
    rest = Barrier(then=lambda call: call.wire.send(LAST_CHUNK))

    def respond(call):
        call.wire.send(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + chunk(piece))
        rest(call)

    upstream.script(respond)
    with daemon.connect() as connection:
        head = format_request(key="key", **named("big", **{"Transfer-Encoding": "chunked"}))
        connection.send(head + chunk(piece))
        wait_until(lambda: upstream.heads, "the request, before its end")
        connection.send(LAST_CHUNK)
        assert connection.read_head().status == 200
        connection.read(len(piece))
        rest.release()
        assert would(daemon, "big") == ("rejected", "request_too_large", 200)
