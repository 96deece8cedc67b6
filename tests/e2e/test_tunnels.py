"""Upgrades: tunnelled when unguarded, dropped where they could carry a retry past the guard."""

import random

import pytest

from harness import Barrier, answer, format_request, raw, wait_until
from harness.listener import spawn
from harness.verdicts import CREATED, PASSED, REPLAYED


def asking_for(protocols):
    return {"Connection": "keep-alive, Upgrade", "Upgrade": protocols}


def switching_to(protocol):
    return b"HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: %b\r\n\r\n" % protocol


def echo_until_closed(call):
    while data := call.wire.socket.recv(1 << 16):
        call.wire.send(data)
    call.wire.send(b"goodbye")
    call.wire.close()


def open_tunnel(daemon, upstream, then=echo_until_closed):
    upstream.script(raw(switching_to(b"chat/2") + b"hello", then))
    client = daemon.connect()
    response = client.request("GET", headers=asking_for("chat/2"))
    assert (response.status, response.header("Upgrade")) == (101, "chat/2")
    assert response.header("Connection").lower() == "upgrade"
    assert response.header("Content-Length") is response.header("Transfer-Encoding") is None
    assert client.read(5) == b"hello"
    return client


def test_a_tunnel_carries_any_bytes_and_each_half_close(daemon, upstream):
    client = open_tunnel(daemon, upstream)
    seen = upstream.requests[0]
    assert (seen.header("Upgrade"), seen.header("Connection").lower()) == ("chat/2", "upgrade")
    data = random.Random(3).randbytes(20 << 20)
    spawn(lambda: (client.send(data), client.half_close()))
    assert client.read_to_close() == data + b"goodbye"


def test_bytes_sent_before_the_switch_wait_for_it(daemon, upstream):
    barrier = upstream.hold(then=raw(switching_to(b"chat"), echo_until_closed))
    with daemon.connect() as client:
        client.send(format_request("GET", headers=asking_for("chat")) + b"early")
        barrier.wait_for_arrival()
        barrier.release()
        assert client.read_response().status == 101
        assert client.read(5) == b"early"


def test_a_request_with_a_body_may_upgrade(daemon, upstream):
    upstream.script(raw(switching_to(b"TCP"), echo_until_closed))
    with daemon.begin(body=b"body", headers=asking_for("h2c, tcp")) as client:
        client.send(b"early")
        assert client.read_response().status == 101
        assert client.read(5) == b"early"
    assert (upstream.requests[0].header("Upgrade"), upstream.requests[0].body) == ("tcp", b"body")


def test_a_switch_loses_the_record_header_like_any_answer(daemon, upstream):
    upstream.script(raw(switching_to(b"chat\r\nIdempotency-Record: keep")))
    response = daemon.get(headers=asking_for("chat"))
    assert (response.status, response.header("Idempotency-Record")) == (101, None)


def test_a_switch_in_the_middle_of_a_body_is_refused(daemon, upstream):
    upstream.reads_bodies = False
    upstream.script(raw(switching_to(b"tcp")))
    half = {"body": b"half", "headers": {**asking_for("tcp"), "Content-Length": 8}}
    assert daemon.post(**half).status == 502


def test_a_reset_ends_the_other_side_too(daemon, upstream):
    open_tunnel(daemon, upstream).reset()
    wait_until(lambda: not upstream.open_connections, "the upstream's side to end")
    barrier = Barrier(then=lambda call: call.wire.reset())
    client = open_tunnel(daemon, upstream, then=barrier)
    barrier.release()
    assert client.read_to_close() == b""


def test_a_declined_upgrade_leaves_an_ordinary_guarded_connection(daemon, upstream):
    upstream.script(answer(426))
    with daemon.connect() as client:
        client.send(format_request("GET", headers=asking_for("chat"))
                    + format_request(key="key", body=b"x") * 2)
        assert client.read_response().status == 426
        assert [client.read_response().verdict for _ in range(2)] == [CREATED, REPLAYED]


def test_a_guarded_request_loses_its_upgrade(daemon, upstream):
    assert daemon.post("key", headers=asking_for("websocket")).verdict == CREATED
    assert b"upgrade" not in upstream.requests[0].head.lower()


@pytest.mark.parametrize("protocols", ["h2c", "H2C", "websocket, h2c"])
def test_h2c_is_never_offered_to_the_upstream(daemon, upstream, protocols):
    offer = {**asking_for(protocols), "HTTP2-Settings": "AAMAAABk"}
    assert daemon.post(body=b"body", headers=offer).verdict == PASSED
    [seen] = upstream.requests
    assert b"h2c" not in seen.head.lower() and seen.header("HTTP2-Settings") is None
    assert seen.body == b"body"


def test_a_switch_to_what_was_not_offered_is_refused(daemon, upstream):
    upstream.script(raw(switching_to(b"h2c")))
    assert daemon.get(headers=asking_for("websocket")).status == 502


def test_an_old_clients_upgrade_is_ignored(daemon, upstream):
    with daemon.connect() as client:
        client.send(b"GET / HTTP/1.0\r\nConnection: Upgrade\r\nUpgrade: chat\r\n\r\n")
        assert client.read_response().status == 201
    assert upstream.requests[0].header("Upgrade") is None
