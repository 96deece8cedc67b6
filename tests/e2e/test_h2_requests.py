"""What an HTTP/2 request becomes in HTTP/1.1, and back. Numbers are sections of RFC 9113."""

import pytest

from harness import (
    Closed, Error, H2Connection, Kind, LAST_CHUNK, Reset, answer, chunk, hang_up, raw,
    request_fields)
from harness.client import CHARGE, HOST
from harness.h2_wire import END_HEADERS, END_STREAM
from harness.verdicts import CREATED, REPLAYED

GET = request_fields("GET")


@pytest.fixture
def connection(daemon, cleanup):
    return cleanup(H2Connection(daemon.address))


def without(name):
    return [field for field in GET if field[0] != name]


def get_with(name, value):
    return request_fields("GET", headers={name: value})


def refusal_of(connection, stream_id):
    """The status or reset. A later nghttp2 ends the whole connection for some faults."""
    try:
        return connection.read_response(stream_id).status
    except Reset as reset:
        return reset.args[0]
    except Closed:
        return connection.goaway.error


MALFORMED = {
    "8.1 a connection's line hidden in a value": GET + [("x", "1\r\ntransfer-encoding: chunked")],
    "8.1.1 a length with no body": GET + [("content-length", "5")],
    "8.1.1 two lengths": GET + [("content-length", "0"), ("content-length", "0")],
    "8.1.1 a list of lengths": GET + [("content-length", "0, 0")],
    "8.1.1 a signed length": GET + [("content-length", "+0")],
    "8.2.1 upper case": GET + [("X-Name", "1")],
    "8.2.1 an empty name": GET + [("", "1")],
    **{f"8.2.1 {c!r} in a name": GET + [(f"a{c}b", "1")] for c in " :\r\n\0\x7f\xe9(,"},
    **{f"8.2.1 {c!r} in a value": GET + [("x", f"a{c}b")] for c in "\r\n\0\x01\x7f"},
    **{f"8.2.1 the value {v!r}": GET + [("x", v)] for v in (" a", "a ", "\ta", "a\t")},
    **{f"8.2.2 {name}": GET + [(name, value)] for name, value in [
        ("connection", "close"), ("proxy-connection", "close"), ("keep-alive", "1"),
        ("transfer-encoding", "chunked"), ("upgrade", "websocket"), ("te", "gzip")]},
    "8.3 an unknown pseudo-header": GET + [(":other", "1")],
    "8.3 a response's pseudo-header": GET + [(":status", "200")],
    "8.3 a late pseudo-header": without(":path") + [("x", "1"), (":path", "/")],
    **{f"8.3 two of {field[0]}": GET + [field] for field in GET},
    **{f"8.3.1 no {field[0]}": without(field[0]) for field in GET},
    **{f"8.3.1 the path {path!r}": get_with(":path", path) for path in (
        "", "charges", "*", "http://other/", "/a b", "/a HTTP/1.1\r\nx: y", "/a\tb", "/a#b")},
    **{f"8.3.1 the method {x!r}": get_with(":method", x) for x in ("", "GET /x", "G\r\nET")},
    **{f"8.3.1 the authority {x!r}": get_with(":authority", x)
       for x in ("", "user@host", "a b", "a/b", "a\r\nx: y", "a,b", "a:b")},
    "8.3.1 another scheme": request_fields(headers={":scheme": "ftp", ":path": "http://other/"}),
    "8.3.1 a host that differs": GET + [("host", "other")],
    "8.3.1 two hosts": GET + [("host", HOST), ("host", HOST)],
    "8.5 an extended CONNECT": request_fields("CONNECT", headers={":protocol": "websocket"}),
}


def test_nothing_of_a_malformed_head_is_forwarded(daemon, upstream):
    for name, fields in MALFORMED.items():
        with H2Connection(daemon.address) as connection:
            connection.send_headers(1, fields, end=True)
            assert refusal_of(connection, 1) in (400, Error.PROTOCOL_ERROR), name
    assert daemon.get().status == 201
    assert len(upstream.heads) == 1


def test_a_refusal_spares_the_other_streams(connection, upstream):
    barrier = upstream.hold()
    held = connection.begin(key="key", body=CHARGE)
    barrier.wait_for_arrival()
    assert connection.get(headers={"host": "other"}).code == "bad_request"
    assert connection.get(headers={"expect": "more"}).status == 417
    assert connection.get(headers={"x": "a" * 40000, "y": "a" * 40000}).status == 431
    tunnel = connection.begin("CONNECT", headers={":scheme": None, ":path": None}, end=False)
    assert connection.read_response(tunnel).verdict == (501, None, "not_supported")
    barrier.release()
    assert connection.read_response(held).verdict == CREATED


@pytest.mark.parametrize("key", [None, "key"])
def test_a_body_that_breaks_its_framing_never_arrives_whole(daemon, upstream, key):
    smuggled = b"GET /smuggled HTTP/1.1\r\nHost: x\r\n\r\n"
    for parts in [
        {"body": smuggled, "headers": {"content-length": 0}},
        {"body": b"a" + smuggled, "headers": {"content-length": 1}},
        {"body": b"short", "headers": {"content-length": 6}},
        {"body": b"short", "headers": {"content-length": 6}, "trailers": {"x": "1"}},
        {"body": b"a", "trailers": {":path": "/other"}},
        {"body": b"a", "trailers": {"x": "1\r\n\r\nGET / HTTP/1.1"}},
        {"body": b"a", "trailers": {"transfer-encoding": "chunked"}},
        {"body": b"a", "trailers": {"x": "1"}, "end": False},
    ]:
        with H2Connection(daemon.address) as connection:
            refusal = refusal_of(connection, connection.begin(key=key, **parts))
            is_empty = parts.get("headers") == {"content-length": 0}  # whole before its DATA came
            assert refusal == Error.PROTOCOL_ERROR or (is_empty and not key), parts
    assert daemon.post("key").verdict == CREATED
    assert [(x.target, x.body) for x in upstream.requests if x.body] == [("/charges", CHARGE)]
    assert {x.target for x in upstream.heads} == {"/charges"}


def test_the_head_is_translated(connection, upstream):
    connection.get("/a%2fb/../c?d=e", headers=[
        ("cookie", "a=1"), ("x", "1"), ("cookie", "b=2"), ("x", "2"), ("empty", ""),
        (":scheme", "https")])
    connection.get(headers={":authority": None, "host": "named:81"})
    connection.get(headers={"host": HOST.upper()})
    connection.request("OPTIONS", "*")
    first, by_host, by_both, options = upstream.requests
    assert first.start_line == "GET /a%2fb/../c?d=e HTTP/1.1"
    assert (first.values("Cookie"), first.values("x")) == (["a=1; b=2"], ["1", "2"])
    assert (first.values("Host"), first.header("X-Forwarded-Proto")) == ([HOST], "http")
    assert first.values("Content-Length") == first.values("Transfer-Encoding") == []
    assert (by_host.values("Host"), by_both.values("Host")) == (["named:81"], [HOST.upper()])
    assert options.target == "*"


def test_a_body_gets_the_framing_that_it_needs(connection, upstream):
    connection.post(headers={"content-length": len(CHARGE)})
    connection.post()
    connection.post(headers={"content-length": len(CHARGE), "trailer": "sum"},
                    trailers={"sum": "1"})
    sized, unsized, trailed = upstream.requests
    assert {x.body for x in upstream.requests} == {CHARGE}
    assert (sized.header("Content-Length"), sized.header("Transfer-Encoding")) == ("14", None)
    for chunked in unsized, trailed:
        assert chunked.header("Transfer-Encoding") == "chunked"
        assert chunked.header("Content-Length") is None
    assert trailed.trailers == [("sum", "1")]


def test_a_key_is_one_record_in_both_protocols(start_daemon, upstream):
    daemon = start_daemon({"idempotency": {"scope": "header:Host, header:Cookie"}})
    crumbs = [("cookie", "session=1"), ("cookie", "theme=dark"), ("authorization", "Bearer a")]
    whole = {"Cookie": "session=1; theme=dark", "Authorization": "Bearer a"}
    with H2Connection(daemon.address) as connection:
        pairs = [(connection.post("a", headers=crumbs), daemon.post("a", headers=whole)),
                 (daemon.post("b", headers=whole), connection.post("b", headers=crumbs))]
        for first, retry in pairs:
            assert (first.verdict, retry.verdict, retry.body) == (CREATED, REPLAYED, first.body)
    assert upstream.executions() == 2


def test_the_response_is_translated(connection, upstream):
    upstream.script(raw(
        b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"
        b"HTTP/1.1 200 OK\r\nConnection: Private\r\nPrivate: 1\r\nKeep-Alive: 5\r\nUpgrade: x\r\n"
        b"Proxy-Connection: x\r\nX-Name:  1 \r\nTransfer-Encoding: chunked\r\n\r\n"
        + chunk(b"body") + b"0\r\nX-Sum: 2\r\n\r\n"))
    response = connection.get()
    assert [(x.status, x.headers) for x in response.interim] == [(103, [("link", "</a>")])]
    assert {name for name, _ in response.headers} - {"x-request-id"} == {"x-name", "date"}
    assert (response.header("x-name"), response.body) == ("1", b"body")
    assert response.trailers == [("x-sum", "2")]


def test_a_response_that_is_all_head_is_one_frame(connection, upstream):
    upstream.script(answer(200, b""), answer(200, b"body"), raw(b"HTTP/1.1 204 None\r\n\r\n"),
                    raw(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + LAST_CHUNK))
    lengths = [connection.request(method).header("content-length")
               for method in ("GET", "HEAD", "GET", "GET")]
    assert lengths == ["0", "4", None, None]
    flags = [frame.flags for frame in connection.frames if frame.kind == Kind.HEADERS]
    assert flags == [END_HEADERS | END_STREAM] * 4


def test_a_response_that_is_cut_off_is_reset_and_never_as_refused(connection, upstream):
    upstream.script(raw(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + chunk(b"a"),
                        then=hang_up))
    assert refusal_of(connection, connection.begin(body=CHARGE)) == Error.INTERNAL_ERROR


def test_an_early_response_stops_the_upload_without_an_error(connection):
    stream_id = connection.begin(key="key", headers={"content-length": 1 << 40}, end=False)
    assert connection.read_response(stream_id).status == 413
    assert connection.read_reset(stream_id) == Error.NO_ERROR


def test_a_client_that_expects_it_is_told_to_continue(connection, upstream):
    stream_id = connection.begin(key="key", headers={"expect": "100-continue"}, end=False)
    connection.wait(lambda: connection.streams[stream_id].blocks)
    connection.send_data(stream_id, CHARGE, end=True)
    response = connection.read_response(stream_id)
    assert ([x.status for x in response.interim], response.verdict) == ([100], CREATED)
    assert upstream.requests[0].header("Expect") is None


def test_a_client_cannot_push(connection):
    stream_id = connection.begin(key="key", end=False)
    promise = (2).to_bytes(4, "big") + connection.encode(GET)
    connection.send_frame(Kind.PUSH_PROMISE, END_HEADERS, stream_id, promise)
    assert connection.read_goaway().error == Error.PROTOCOL_ERROR


def test_a_login_of_the_whole_connection_is_sent_back_to_http_1(connection, upstream):
    for scheme in "NTLM", "Negotiate":
        stream_id = connection.begin("GET", headers={"authorization": f"{scheme} abcd"})
        assert connection.read_reset(stream_id) == Error.HTTP_1_1_REQUIRED
    assert connection.get().status == 201
    assert len(upstream.heads) == 1
