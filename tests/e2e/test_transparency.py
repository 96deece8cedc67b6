"""Whatever a client and a service could say to each other still gets through."""

import random

import pytest

from harness import LAST_CHUNK, answer, chunk, format_request, hang_up, raw
from harness.verdicts import CREATED, REPLAYED

BOTH_WAYS = pytest.mark.parametrize("key", [None, "key"], ids=["unguarded", "guarded"])
CHUNKED = {"Transfer-Encoding": "chunked"}
CHUNKED_HEAD = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


def test_any_method_passes(daemon, upstream):
    methods = ["GET", "PUT", "OPTIONS", "TRACE", "PROPFIND", "M-SEARCH", "QUERY", "BREW", "get",
               "CONNECTED", "HEADER", "PRI", "A" * 100]
    with daemon.connect() as connection:
        assert {connection.request(method, body=b"x").status for method in methods} == {201}
    assert [(x.method, x.body) for x in upstream.requests] == [(x, b"x") for x in methods]


@BOTH_WAYS
def test_the_target_passes_byte_for_byte(daemon, upstream, key):
    targets = ["/", "//a//b/", "/a/../b/./%2e%2E", "/%2F%2f%00%zz%", "/a?", "/a?b=c+d&&e=%20&e",
               "/a;b=c", "/caf\u00e9?\u00fc=1", "/a?[b]={c}|^`\"<>\\", "/" + "x" * 30000]
    for number, target in enumerate(targets):
        assert daemon.post(key and f"key-{number}", target).status == 201, target
    assert [x.target.encode("latin-1").decode() for x in upstream.requests] == targets


def test_options_may_ask_about_the_whole_server(daemon, upstream):
    assert daemon.request("OPTIONS", "*").status == 201
    assert upstream.requests[0].target == "*"


@BOTH_WAYS
def test_header_lines_pass_in_order_and_unmerged(daemon, upstream, key):
    lines = [("x-b", "1"), ("X-A", "a,  b"), ("x-b", "2"), ("X-Empty", ""), ("X_Under", "a\tb"),
             ("X-Bytes", "\xe9\xff"), ("Via", "1.1 edge"), ("Cookie", "a=1"), ("Cookie", "b=2"),
             ("X-Long", "v" * 20000)]
    sent = [(name, value.encode("latin-1")) for name, value in lines]
    upstream.script(answer(headers=sent))
    response = daemon.post(key, headers=sent)
    for message in upstream.requests[0], response:
        assert [line for line in message.headers if line[0] in dict(lines)] == lines
    assert response.header("Content-Type") is None


@BOTH_WAYS
def test_the_status_line_passes(daemon, upstream, key):
    upstream.default = raw(b"HTTP/1.0 999 Most Unusual\r\n\r\n", hang_up)
    assert [daemon.post(key).start_line for _ in range(2)] == ["HTTP/1.1 999 Most Unusual"] * 2


def test_a_guarded_body_is_forwarded_with_its_length_and_its_key_as_spelled(daemon, upstream):
    body = random.Random(2).randbytes(200_000)
    chunks = chunk(body[:1]) + chunk(body[1:]) + LAST_CHUNK
    assert daemon.post('"key";a=1', body=chunks, headers=CHUNKED).verdict == CREATED
    [seen] = upstream.requests
    assert (seen.body, seen.header("Content-Length")) == (body, "200000")
    assert (seen.header("Transfer-Encoding"), seen.header("Idempotency-Key")) == (None, '"key";a=1')
    assert daemon.post("key", body=body).verdict == REPLAYED


def test_an_unguarded_request_keeps_its_framing(daemon, upstream):
    daemon.get()
    daemon.post(body=b"")
    daemon.post(body=chunk(b"abc") + LAST_CHUNK, headers=CHUNKED)
    assert [(x.header("Content-Length"), x.header("Transfer-Encoding"), x.body)
            for x in upstream.requests] == [(None, None, b""), ("0", None, b""),
                                            (None, "chunked", b"abc")]


@BOTH_WAYS
def test_a_request_may_arrive_a_byte_at_a_time(daemon, upstream, key):
    request = format_request(key=key, body=b"3;a=b\r\nabc\r\n0\r\nX: y\r\n\r\n", headers=CHUNKED)
    with daemon.connect() as connection, daemon.connect() as pacer:
        for byte in request:
            connection.send(bytes([byte]))
            pacer.request(key="")
        assert connection.read_response().status == 201
    assert upstream.requests[0].body == b"abc"


def test_pipelined_requests_are_answered_in_order(daemon, upstream):
    keys = [None, "a", "a", "", None, "b"] * 50
    with daemon.connect() as connection:
        connection.send(b"".join(format_request(key=key, body=b"x" * 500) for key in keys))
        answers = [connection.read_response() for _ in keys]
    assert [x.outcome for x in answers[:6]] == [
        None, "created", "replayed", "rejected", None, "created"]
    unguarded = [x.json["execution"] for x in answers if x.outcome is None]
    assert unguarded == sorted(unguarded) and upstream.executions() == 102


@BOTH_WAYS
def test_a_half_close_is_not_a_departure(daemon, upstream, key):
    barrier = upstream.hold()
    with daemon.connect() as connection:
        connection.send(format_request(key=key, body=b"x") * 2)
        connection.half_close()
        barrier.wait_for_arrival()
        barrier.release()
        assert [connection.read_response().status for _ in range(2)] == [201, 201]
        assert connection.read_to_close() == b""


def test_nothing_is_served_after_connection_close(daemon, upstream):
    with daemon.connect() as connection:
        connection.send(format_request(headers={"Connection": "x, Close"}) + format_request())
        assert connection.read_response().header("Connection") == "close"
        assert connection.read_to_close() == b""
    assert upstream.executions() == 1


@BOTH_WAYS
def test_the_proxy_answers_expect_continue_itself(daemon, upstream, key):
    asking = {"Expect": "100-Continue", "Content-Length": 4}
    with daemon.begin(key, body=b"", headers=asking) as connection:
        assert connection.read_response().status == 100
        connection.send(b"body")
        assert connection.read_response().status == 201
    assert (upstream.requests[0].body, upstream.requests[0].header("Expect")) == (b"body", None)


def test_a_body_that_would_be_refused_is_not_asked_for(daemon):
    asking = {"Expect": "100-continue", "Content-Length": 1 << 30}
    with daemon.begin("key", body=b"", headers=asking) as connection:
        assert connection.read_response().status == 413
        assert connection.read_to_close() == b""


@BOTH_WAYS
def test_interim_answers_are_relayed(daemon, upstream, key):
    upstream.script(raw(b"HTTP/1.1 102 Processing\r\n\r\n"
                        b"HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n" + OK))
    with daemon.begin(key) as connection:
        answers = [connection.read_response() for _ in range(3)]
    assert [(x.status, x.header("Link")) for x in answers] == [
        (102, None), (103, "</a.css>"), (200, None)]


@pytest.mark.parametrize("method, status, framing, length", [
    ("HEAD", 200, b"Content-Length: 7\r\n", "7"),
    ("HEAD", 200, b"Transfer-Encoding: chunked\r\n", None),
    ("HEAD", 200, b"", None),
    ("GET", 304, b"Content-Length: 7\r\n", "7"),
    ("GET", 304, b"", None),
    ("GET", 204, b"Content-Length: 0\r\n", None),
    ("GET", 204, b"Transfer-Encoding: chunked\r\n", None),
    ("GET", 205, b"Content-Length: 0\r\n", "0"),
])
def test_an_answer_without_a_body_ends_at_its_head(
        daemon, upstream, method, status, framing, length):
    upstream.script(raw(b"HTTP/1.1 %d Status\r\n%b\r\n" % (status, framing)))
    with daemon.connect() as connection:
        response = connection.request(method)
        assert (response.status, response.header("Content-Length")) == (status, length)
        assert status != 204 or response.header("Transfer-Encoding") is None
        assert connection.request("GET").start_line.startswith("HTTP/1.1 201")


def test_the_proxys_own_answer_to_head_has_no_body(daemon, upstream):
    upstream.stop()
    with daemon.connect() as connection:
        for _ in range(2):
            assert connection.request("HEAD").start_line.startswith("HTTP/1.1 502")


def test_an_answer_that_ends_by_closing_leaves_the_client_connected(daemon, upstream):
    upstream.script(raw(b"HTTP/1.1 200 OK\r\n\r\n" + bytes(500_000), hang_up))
    with daemon.connect() as connection:
        assert connection.request("GET").body == bytes(500_000)
        assert connection.request("GET").status == 201


def test_a_refusal_halfway_through_an_upload_reaches_the_client(daemon, upstream):
    def refuse_halfway(call):
        call.wire.read(1 << 20)
        call.answer(413, b"too large")
        call.wire.close()

    upstream.reads_bodies = False
    upstream.default = refuse_halfway
    for _ in range(5):
        response = daemon.post(body=bytes(30 << 20))
        assert (response.status, response.body) == (413, b"too large")


def test_an_old_client_gets_no_chunks_and_no_interim_answers(daemon, upstream):
    upstream.script(raw(b"HTTP/1.1 103 Early Hints\r\n\r\n"
                        + CHUNKED_HEAD + chunk(b"ok") + LAST_CHUNK))
    with daemon.connect() as connection:
        connection.send(b"POST / HTTP/1.0\r\nConnection: keep-alive\r\nExpect: 100-continue\r\n"
                        b"Content-Length: 1\r\n\r\nx")
        response = connection.read_response()
    assert (response.status, response.body) == (200, b"ok")
    assert response.header("Transfer-Encoding") is None and response.header("Date")
    assert upstream.requests[0].version == "HTTP/1.1"
    assert upstream.requests[0].header("Host")


def test_an_old_client_stays_connected_only_if_it_asks(daemon):
    request = b"POST / HTTP/1.0\r\nIdempotency-Key: key\r\nContent-Length: 0\r\n%b\r\n"
    with daemon.connect() as connection:
        for verdict in CREATED, REPLAYED:
            connection.send(request % b"Connection: Keep-Alive\r\n")
            response = connection.read_response()
            assert (response.verdict, response.header("Connection")) == (verdict, "keep-alive")
        connection.send(request % b"")
        assert connection.read_response().verdict == REPLAYED
        assert connection.read_to_close() == b""


@pytest.mark.parametrize("cause", ["the upstream", "drain_timeout"])
def test_an_old_client_can_tell_a_broken_answer_from_a_whole_one(daemon, upstream, cause):
    barrier = upstream.hold(then=hang_up)
    with daemon.connect() as connection:
        connection.send(b"GET / HTTP/1.0\r\n\r\n")
        barrier.wait_for_arrival()
        barrier.calls[0].wire.send(CHUNKED_HEAD + chunk(b"a"))
        connection.read_through(b"\r\n\r\na")
        if cause == "the upstream":
            barrier.release()
        else:
            daemon.stop()
        with pytest.raises(ConnectionResetError):
            connection.socket.recv(1)
