"""What is particular to gRPC, frame by frame. test_grpc.py has real clients and servers."""

import urllib.parse

import pytest

from harness import free_port
from harness.h2_client import H2Connection
from harness.h2_upstream import reset_stream
from harness.operator import list_keys

GRPC = {"content-type": "application/grpc"}
MESSAGE = b"\0\0\0\0\2hi"
PUSHBACK = {"grpc-retry-pushback-ms": "0"}


def reply(status, message=b"", more=()):
    """Without a message, it is trailers-only."""
    lines = {"grpc-status": status, **dict(more)} if status is not None else {"other": "1"}
    if message:
        return lambda call: call.answer(200, message, GRPC, lines)
    return lambda call: call.answer(200, b"", {**GRPC, **lines})


@pytest.fixture
def upstream(start_h2_upstream):
    server = start_h2_upstream()
    server.default = reply(0, MESSAGE)
    return server


@pytest.fixture
def connect(cleanup):
    return lambda daemon: cleanup(H2Connection(daemon.address))


def begin(connection, key="key", body=MESSAGE, **headers):
    return connection.begin("POST", "/pay.Pay/Charge", key, body,
                            {**GRPC, "te": "trailers", **headers})


def call(connection, *arguments, **headers):
    return connection.read_response(begin(connection, *arguments, **headers))


def status_of(response):
    return int(dict(response.trailers or response.headers)["grpc-status"])


KEPT, DOUBTED, FREED, UNKNOWN = "kept", "in doubt", "freed", "unknown"
CASES = {
    "OK": (reply(0, MESSAGE), KEPT),
    **{f"status {x}": (reply(x), KEPT) for x in (3, 5, 6, 9, 10, 11)},
    **{f"status {x}": (reply(x), DOUBTED) for x in (2, 8, 13, 14, 15, 99)},
    **{f"status {x}": (reply(x), FREED) for x in (7, 12, 16)},
    **{f"status {x}": (reply(x), UNKNOWN) for x in (1, 4, "x", "-1", None)},
    **{f"status {x} with a pushback": (reply(x, more=PUSHBACK), FREED) for x in (8, 14)},
    "a negative pushback": (reply(14, more={"grpc-retry-pushback-ms": "-1"}), DOUBTED),
    "a refusal after a message": (reply(16, MESSAGE), KEPT),
    "a pushback after a message": (reply(14, MESSAGE, PUSHBACK), DOUBTED),
    "a message without a status": (reply(None, MESSAGE), UNKNOWN),
    "a status only in the head of a message": (
        lambda x: x.answer(200, MESSAGE, {**GRPC, "grpc-status": 0}), UNKNOWN),
    "release in the trailers": (reply(13, MESSAGE, {"idempotency-record": "release"}), FREED),
    "keep": (reply(13, more={"idempotency-record": "keep"}), KEPT),
    "a gateway's 401": (lambda x: x.answer(401), FREED),
    "a gateway's 502": (lambda x: x.answer(502), UNKNOWN),
    "a reset": (reset_stream(), UNKNOWN),
}


def test_a_status_is_judged_as_its_http_equivalent(daemon, upstream, connect):
    connection, seen = connect(daemon), {}
    for name, (step, _) in CASES.items():
        upstream.script(step)
        call(connection, name, **{"x-request-id": name})
        outcome = call(connection, name, **{"x-request-id": "retry"}).outcome
        seen[name] = {"created": FREED, "unknown": UNKNOWN, "replayed": KEPT}[outcome]
        assert upstream.executions(name) == (2 if outcome == "created" else 1), name
    seen.update({x["request_id"]: DOUBTED for x in list_keys(daemon, "--state", "in_doubt")})
    assert seen == {name: expected for name, (_, expected) in CASES.items()}


def test_a_replay_has_the_status_whatever_replay_headers_says(start_daemon, upstream, connect):
    connection = connect(start_daemon({"idempotency": {"replay_headers": "none"}}))
    upstream.script(reply(5, MESSAGE, {"grpc-message": "gone", "other": "1"}), reply(5))
    call(connection)
    assert call(connection).trailers == [("grpc-status", "5"), ("grpc-message", "gone")]
    for _ in range(2):
        stream_id = begin(connection, "trailers-only")
        assert status_of(connection.read_response(stream_id)) == 5
        assert len(connection.streams[stream_id].blocks) == 1


def test_only_a_guarded_call_loses_its_deadline(daemon, upstream, connect):
    connection = connect(daemon)
    for key, timeout in (("key", "1S"), ("key", "2S"), (None, "3S")):
        assert status_of(call(connection, key, **{"grpc-timeout": timeout})) == 0
    assert [x.header("grpc-timeout") for x in upstream.requests] == [None, "3S"]
    assert [x.header("te") for x in upstream.requests] == ["trailers"] * 2
    daemon.wait_for_line(outcome="replayed", grpc_status=0)


def test_the_proxys_errors_are_trailers_only(start_daemon, upstream, connect):
    daemon = start_daemon({
        "idempotency": {"required": True, "max_request_body": "1KiB",
                        "max_stored_response": "1KiB"},
        "upstream down": {"url": f"http://127.0.0.1:{free_port()}"},
        "route down": {"path": "/**", "host": "down.test", "upstream": "down"}})
    connection = connect(daemon)
    upstream.script(reply(0, MESSAGE * 1000), reset_stream())
    call(connection, "large"), call(connection, "cut"), call(connection, "done")
    barrier = upstream.hold()
    begin(connection, "running")
    barrier.wait_for_arrival()
    for key, body, headers, status, code in [
        ("running", MESSAGE, {}, 14, "in_progress"),
        ("new", MESSAGE, {":authority": "down.test"}, 14, "upstream_unreachable"),
        ("done", b"other", {}, 9, "request_mismatch"),
        ("done", MESSAGE, {"a%b": "1"}, 9, "caller_mismatch"),
        (None, MESSAGE, {}, 3, "key_missing"),
        ('"', MESSAGE, {}, 3, "key_invalid"),
        ("new", MESSAGE * 1000, {}, 8, "request_too_large"),
        ("large", MESSAGE, {}, 6, "response_not_stored"),
        ("cut", MESSAGE, {}, 2, "outcome_unknown"),
    ]:
        stream_id = begin(connection, key, body, **headers)
        response = connection.read_response(stream_id)
        assert (response.status, status_of(response), response.body) == (200, status, b"")
        assert response.header("idempotency-code") == code
        line = daemon.wait_for_line(request_id=response.header("idempotency-request-id"))
        has_record = key in ("running", "done", "large", "cut")
        assert response.header("idempotency-id") == (line["id"] if has_record else None)
        assert response.header("grpc-retry-pushback-ms") == ("1000" if status == 14 else None)
        assert len(connection.streams[stream_id].blocks) == 1
        if code == "caller_mismatch":
            assert "header:a%b" in urllib.parse.unquote(response.header("grpc-message"))
    barrier.release()


def test_settle_url_may_give_the_status_as_a_header(start_daemon, start_upstream, upstream,
                                                    connect):
    settler = start_upstream()
    settler.default = lambda x: x.answer(200, MESSAGE, {
        **GRPC, "grpc-status": 0, "Idempotency-Record": "keep",
        "Idempotency-Attempt": x.request.header("Idempotency-Attempt")})
    connection = connect(start_daemon({"idempotency": {"settle_url": settler.url}}))
    upstream.script(reset_stream())
    assert status_of(call(connection)) == 14
    retry = call(connection)
    assert (retry.outcome, retry.body, retry.trailers) == (
        "replayed", MESSAGE, [("grpc-status", "0")])
    assert retry.header("grpc-status") is None
