"""Slow heads, slow bodies, slow readers and slow upstreams."""

import select
import time

import pytest

from harness import LAST_CHUNK, Barrier, Closed, answer, chunk, format_request, raw, wait_until
from harness.verdicts import CREATED, REPLAYED

BOTH_WAYS = pytest.mark.parametrize("key", [None, "key"], ids=["unguarded", "guarded"])
CHUNKED_HEAD = b"HTTP/1.1 201 Created\r\nTransfer-Encoding: chunked\r\n\r\n"

# Progress every STEP seconds, for longer in all than a timeout of one second.
STEP, STEPS = 0.05, 30


@pytest.mark.parametrize("earlier_requests", [0, 1])
def test_a_head_has_a_deadline_however_it_trickles(start_daemon, earlier_requests):
    daemon = start_daemon({"server": {"header_timeout": "500ms"}})
    with daemon.connect() as client:
        for _ in range(earlier_requests):
            client.request()
        client.send(b"GET / HTTP/1.1\r\nHost: a\r\nX-Slow: ")
        wait_until(lambda: select.select([client.socket], [], [], STEP)[0] or client.send(b"x"))
        refusal = client.read_response()
        assert refusal.status == 408 and "header_timeout" in refusal.json["detail"]
        assert client.read_to_close() == b""


def test_empty_lines_do_not_keep_a_connection_for_ever(start_daemon):
    daemon = start_daemon({"server": {"header_timeout": "300ms", "idle_timeout": "300ms"}})
    with daemon.connect() as client:
        wait_until(lambda: select.select([client.socket], [], [], STEP)[0] or client.send(b"\r\n"))


def test_a_connection_that_never_speaks_is_closed(start_daemon):
    daemon = start_daemon({"server": {"header_timeout": "200ms"}})
    assert daemon.connect().read_to_close()[:12] in (b"", b"HTTP/1.1 408")


def test_an_idle_connection_is_closed_without_a_word(start_daemon):
    daemon = start_daemon({"server": {"header_timeout": "1s", "idle_timeout": "1500ms"}})
    with daemon.connect() as client:
        began = time.monotonic()
        client.request()
        assert client.read_to_close() == b""
        assert time.monotonic() - began >= 1.49


@BOTH_WAYS
def test_a_body_that_stalls_is_refused(start_daemon, upstream, key):
    daemon = start_daemon({"server": {"idle_timeout": "300ms"}})
    with daemon.begin(key, body=b"half", headers={"Content-Length": 8}) as client:
        refusal = client.read_response()
    assert refusal.status == 408 and "idle_timeout" in refusal.json["detail"]
    assert upstream.executions() == 0
    assert daemon.post("key").verdict == CREATED


@BOTH_WAYS
def test_a_slow_body_that_makes_progress_outlasts_every_timeout(start_daemon, key):
    daemon = start_daemon({"server": {"header_timeout": "1s", "idle_timeout": "1s"},
                           "upstream": {"timeout": "1s"}})
    with daemon.begin(key, body=b"", headers={"Content-Length": STEPS}) as client:
        for _ in range(STEPS):
            time.sleep(STEP)
            client.send(b"x")
        assert client.read_response().status == 201


@BOTH_WAYS
def test_so_does_a_slow_answer(start_daemon, upstream, key):
    def trickle(call):
        for _ in range(STEPS):
            time.sleep(STEP)
            call.wire.send(chunk(b"x"))
        call.wire.send(LAST_CHUNK)

    daemon = start_daemon({"server": {"idle_timeout": "1s"}, "upstream": {"timeout": "1s"}})
    upstream.script(raw(CHUNKED_HEAD, trickle))
    assert daemon.post(key).body == b"x" * STEPS


@BOTH_WAYS
def test_a_client_is_not_blamed_for_a_slow_upstream(start_daemon, upstream, key):
    daemon = start_daemon({"server": {"idle_timeout": "1s"}})
    upstream.script(lambda call: (time.sleep(1.5), call.answer()))
    assert daemon.post(key).status == 201


@BOTH_WAYS
def test_an_upstream_is_not_blamed_for_a_slow_reader(start_daemon, upstream, key):
    daemon = start_daemon({"upstream": {"timeout": "1s"}})
    upstream.script(answer(201, bytes(40 << 20)))
    with daemon.begin(key) as client:
        time.sleep(1.5)
        assert len(client.read_response().body) == 40 << 20


def test_a_slow_reader_that_makes_progress_gets_a_large_replay(start_daemon, upstream):
    daemon = start_daemon({"server": {"idle_timeout": "1s"}})
    upstream.script(answer(201, bytes(8 << 20)))
    daemon.post("key")
    with daemon.begin("key") as client:
        assert client.read_head().verdict == REPLAYED
        for _ in range(STEPS):
            time.sleep(STEP)
            client.read(1 << 15)
        client.read((8 << 20) - (STEPS << 15))


def test_a_client_that_stops_reading_is_dropped(start_daemon, upstream):
    daemon = start_daemon({"server": {"idle_timeout": "300ms"}})
    upstream.script(answer(201, bytes(64 << 20)))
    with daemon.begin() as client:
        wait_until(lambda: upstream.executions() and not upstream.open_connections, "the drop")
        with pytest.raises(Closed):
            client.read_response()


def test_an_unguarded_request_gets_a_gateway_timeout(start_daemon, upstream):
    daemon = start_daemon({"upstream": {"timeout": "200ms"}})
    upstream.hold()
    assert daemon.get().verdict == (504, None, "upstream_timeout")


@BOTH_WAYS
def test_so_does_an_upload_that_the_upstream_stops_reading(start_daemon, upstream, key):
    daemon = start_daemon({"upstream": {"timeout": "300ms"}})
    upstream.reads_bodies = False
    upstream.hold()
    with daemon.connect() as client:
        client.send(format_request(key=key, body=bytes(30 << 20)))
        assert client.read_response().code == "upstream_timeout"


def test_an_unguarded_answer_that_stalls_is_cut_off(start_daemon, upstream):
    daemon = start_daemon({"upstream": {"timeout": "1s"}})
    upstream.script(raw(CHUNKED_HEAD + chunk(b"x"), Barrier()))
    with pytest.raises(Closed):
        daemon.get()
