"""What RFC 9110 and RFC 9112 require of a gateway that receives a request."""

import pytest

from harness import LAST_CHUNK, chunk, format_request, wait_until
from harness.verdicts import CREATED

CHUNKED = {"Transfer-Encoding": "chunked"}


def with_lines(lines, body=b"0\r\n\r\n"):
    return b"POST / HTTP/1.1\r\nHost: a\r\n%b\r\n\r\n%b" % (lines, body)


def with_start(line):
    return line + b"\r\nHost: a\r\n\r\n"


def with_host(value):
    return b"GET / HTTP/1.1\r\nHost: %b\r\n\r\n" % value


MALFORMED = {
    # RFC 9112, 2.2: line ends
    "bare LF after the request line": b"GET / HTTP/1.1\nHost: a\r\n\r\n",
    "bare LF between lines": with_lines(b"A: b\nContent-Length: 5"),
    "bare LFs throughout": b"GET / HTTP/1.1\nHost: a\n\n",
    "bare CR in a value": with_lines(b"A: b\rContent-Length: 5"),
    "white space before the first line": b"GET / HTTP/1.1\r\n Host: a\r\n\r\n",
    # 2.3 and 3: the request line
    "no version": with_start(b"GET /"),
    "a version in lower case": with_start(b"GET / http/1.1"),
    "a long version": with_start(b"GET / HTTP/1.11"),
    "no method": with_start(b" / HTTP/1.1"),
    "a method that is no token": with_start(b"G(T / HTTP/1.1"),
    "two spaces": with_start(b"GET  / HTTP/1.1"),
    "a tab for a space": with_start(b"GET\t/ HTTP/1.1"),
    "a space in the target": with_start(b"GET /a b HTTP/1.1"),
    "NUL in the target": with_start(b"GET /a\0 HTTP/1.1"),
    "DEL in the target": with_start(b"GET /a\x7f HTTP/1.1"),
    "a fragment in the target": with_start(b"POST /charges#a HTTP/1.1"),
    "a relative target": with_start(b"GET charges HTTP/1.1"),
    "an asterisk without OPTIONS": with_start(b"GET * HTTP/1.1"),
    "a user in the target": with_start(b"GET http://user@a/ HTTP/1.1"),
    "an absolute target without a host": with_start(b"GET http:///a HTTP/1.1"),
    # 3.2: Host
    "no Host": b"GET / HTTP/1.1\r\n\r\n",
    "Host twice": with_lines(b"Host: a", b""),
    "Host twice in HTTP/1.0": b"GET / HTTP/1.0\r\nHost: a\r\nhost: b\r\n\r\n",
    "an empty Host": with_host(b""),
    "a space in Host": with_host(b"a b"),
    "a path in Host": with_host(b"a/b"),
    "a user in Host": with_host(b"user@a"),
    "a port that is no number": with_host(b"a:b"),
    "an unclosed bracket in Host": with_host(b"[::1"),
    # 5: field lines
    "a space before the colon": with_lines(b"Content-Length : 5"),
    "a tab inside the length": with_lines(b"Content-Length: 0\t5"),
    "a vertical tab after chunked": with_lines(b"Transfer-Encoding: chunked\v"),
    "a comma after chunked": with_lines(b"Transfer-Encoding: chunked\t,"),
    "a tab before the colon": with_lines(b"Transfer-Encoding\t: chunked"),
    "no colon": with_lines(b"Name"),
    "no name": with_lines(b": value"),
    "a name that is no token": with_lines(b"Na\xc3\xafve: value"),
    "a folded line": with_lines(b"A: b\r\n c"),
    "a folded framing line": with_lines(b"Transfer-Encoding:\r\n\tchunked"),
    "NUL in a value": with_lines(b"Idempotency-Key: a\0b"),
    # 6: the length of the body
    "a length and chunks": with_lines(b"Content-Length: 5\r\nTransfer-Encoding: chunked"),
    "chunks and a length": with_lines(b"Transfer-Encoding: chunked\r\nContent-Length: 5"),
    "a length and an empty coding": with_lines(b"Transfer-Encoding:\r\nContent-Length: 5"),
    "two lengths": with_lines(b"Content-Length: 5\r\nContent-Length: 0"),
    "a list of lengths": with_lines(b"Content-Length: 5, 0"),
    "an empty length": with_lines(b"Content-Length:"),
    "a negative length": with_lines(b"Content-Length: -5"),
    "a length with a plus": with_lines(b"Content-Length: +5"),
    "a length in hex": with_lines(b"Content-Length: 0x5"),
    "a length with a gap": with_lines(b"Content-Length: 0 5"),
    "a length over 63 bits": with_lines(b"Content-Length: 18446744073709551615"),
    "a length over 64 bits": with_lines(b"Content-Length: 18446744073709551621"),
    "chunked twice": with_lines(b"Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked"),
    "chunked but not last": with_lines(b"Transfer-Encoding: chunked, gzip"),
    "chunks in HTTP/1.0": b"POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
}

UNKNOWN_CODINGS = [b"gzip, chunked", b"gzip\r\nTransfer-Encoding: chunked", b"xchunked",
                   b"identity"]

MALFORMED_CHUNKS = {
    "a size that is no number": b"x\r\nabc\r\n0\r\n\r\n",
    "a size with a prefix": b"0x3\r\nabc\r\n0\r\n\r\n",
    "a negative size": b"-3\r\nabc\r\n0\r\n\r\n",
    "no size": b"\r\nabc\r\n0\r\n\r\n",
    "a size over 64 bits": b"10000000000000003\r\nabc\r\n0\r\n\r\n",
    "bare LF after the size": b"3\nabc\r\n0\r\n\r\n",
    "bare LF in an extension": b"3;a\nb\r\nabc\r\n0\r\n\r\n",
    "bare LF in a quoted extension": b'3;a="\n"\r\nabc\r\n0\r\n\r\n',
    "an unclosed quote in an extension": b'3;a="b\r\nabc\r\n0\r\n\r\n',
    "NUL in an extension": b"3;a\0\r\nabc\r\n0\r\n\r\n",
    "an extension without a size": b";a\r\n\r\n",
    "a gap in the size": b"0 3\r\nabc\r\n0\r\n\r\n",
    "a space after the size": b"3 \r\nabc\r\n0\r\n\r\n",
    "more data than the size": b"3\r\nabcde\r\n0\r\n\r\n",
    "bare LF after the data": b"3\r\nabc\n0\r\n\r\n",
    "bare LF at the end": b"0\r\n\n",
    "bare LF after a trailer": b"0\r\nA: b\n\r\n",
    "a request for a trailer": b"0\r\nGET / HTTP/1.1\r\n\r\n",
    "an endless extension": b"3;a=" + b"b" * 200_000 + b"\r\nabc\r\n0\r\n\r\n",
    "endless trailers": b"0\r\n" + b"A: b\r\n" * 40_000 + b"\r\n",
    "endless zeros": b"0" * 200_000 + b"\r\n\r\n",
}


def refusal(daemon, request):
    """The status of the only answer before the close. A good request follows the bad one."""
    with daemon.connect() as connection:
        connection.send(request + format_request("GET", "/next"))
        response = connection.read_response()
        if response.status < 400:
            return "accepted"
        assert response.code and response.header("Connection") == "close", request
        assert connection.read_to_close() == b"", request
        return response.status


def test_a_malformed_head_is_refused_and_the_upstream_sees_none_of_it(daemon, upstream):
    statuses = {name: refusal(daemon, request) for name, request in MALFORMED.items()}
    assert {name: status for name, status in statuses.items() if status != 400} == {}
    assert upstream.connections == 0


@pytest.mark.parametrize("coding", UNKNOWN_CODINGS)
def test_an_unknown_transfer_coding_is_not_implemented(daemon, upstream, coding):
    assert refusal(daemon, with_lines(b"Transfer-Encoding: " + coding)) == 501
    assert upstream.connections == 0


@pytest.mark.parametrize("key", [None, "key"], ids=["unguarded", "guarded"])
def test_malformed_chunks_are_refused_and_never_make_a_whole_request(daemon, upstream, key):
    statuses = {name: refusal(daemon, format_request(key=key, body=body, headers=CHUNKED))
                for name, body in MALFORMED_CHUNKS.items()}
    assert {name: status for name, status in statuses.items() if status not in (400, 431)} == {}
    wait_until(lambda: not upstream.open_connections, "the upstream to be cut off")
    assert upstream.executions() == 0
    assert daemon.post("key").verdict == CREATED


def test_other_versions_of_http_are_refused(daemon, upstream):
    assert refusal(daemon, with_start(b"GET / HTTP/2.0")) == 505
    assert upstream.connections == 0


def test_connect_is_refused(daemon, upstream):
    target = b"127.0.0.1:%d" % upstream.port
    assert refusal(daemon, with_start(b"CONNECT %b HTTP/1.1" % target)) in (405, 501)
    assert upstream.connections == 0


def test_a_bad_request_does_not_spoil_the_good_one_before_it(daemon, upstream):
    with daemon.connect() as connection:
        connection.send(format_request(key="key", body=b"") + MALFORMED["two lengths"])
        assert [connection.read_response().status for _ in range(2)] == [201, 400]
    assert upstream.executions() == 1


def test_the_body_of_a_refused_request_is_never_read_as_a_request(daemon, upstream):
    with daemon.begin("", body=format_request("GET", "/inner")) as connection:
        connection.half_close()
        assert connection.read_response().code == "key_invalid"
        assert connection.read_to_close() == b""
    assert upstream.connections == 0


@pytest.mark.parametrize("request_bytes", [
    b"\r\n" + with_lines(b"Content-Length: 3", b"abc"),
    with_lines(b"content-length:\t003 ", b"abc"),
    with_lines(b"Content-Length: 3\t", b"abc"),
    with_lines(b"Transfer-Encoding:\tchunked \t", b"3\r\nabc\r\n0\r\n\r\n"),
    with_lines(b"Transfer-Encoding:  Chunked ", b"0003\r\nabc\r\n000\r\n\r\n"),
    with_lines(b"Transfer-Encoding: chunked", b'3;a;b=c;d="e f"\r\nabc\r\n0;z\r\n\r\n'),
    with_lines(b"Transfer-Encoding: chunked", b'3 \t; a = "\\"\\\\" ;b\r\nabc\r\n0\r\n\r\n'),
    b"POST / HTTP/1.1\r\nHost: [::1]:80\r\nContent-Length: 3\r\n\r\nabc",
    b"POST HTTP://a HTTP/1.1\r\nHost: a\r\nContent-Length: 3\r\n\r\nabc",
], ids=["an empty line first", "a padded length", "a tab after the length", "a tab after chunked",
        "padded chunks", "chunk extensions",
        "spaces and escapes in them", "an IPv6 host", "an absolute target without a path"])
def test_what_is_unusual_but_valid_passes(daemon, upstream, request_bytes):
    with daemon.connect() as connection:
        connection.send(request_bytes * 2)
        assert [connection.read_response().status for _ in range(2)] == [201, 201]
    assert [x.body for x in upstream.requests] == [b"abc", b"abc"]


@pytest.mark.parametrize("key", [None, "key"], ids=["unguarded", "guarded"])
def test_trailers_do_not_become_headers(daemon, upstream, key):
    body = chunk(b"abc") + b"0\r\nAuthorization: late\r\nIdempotency-Key: late\r\n\r\n"
    assert daemon.post(key, body=body, headers=CHUNKED).status == 201
    assert b"late" not in upstream.requests[0].head


def test_many_small_chunks_are_not_taken_for_endless_framing(daemon, upstream):
    body = chunk(b"x") * 100_000 + LAST_CHUNK
    assert daemon.post("key", body=body, headers=CHUNKED).verdict == CREATED
    assert upstream.requests[0].body == b"x" * 100_000
