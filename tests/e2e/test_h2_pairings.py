"""Each protocol from clients with each to upstreams."""

import random
import subprocess
from pathlib import Path

import pytest

from harness import PATIENCE, Connection, H2Connection, Server, chunk, free_port, raw
from harness.verdicts import CREATED, PASSED, REPLAYED

PEERS = Path(__file__).parent / "peers"
BODY = random.Random(2).randbytes(300_000)
SENT, RETURNED = [("checksum", "1"), ("checksum", "2")], [("receipt", "3")]


def chunked(trailers):
    lines = "".join(f"{name}: {value}\r\n" for name, value in trailers)
    return chunk(BODY) + b"0\r\n" + lines.encode() + b"\r\n"


def post_over_http1(address, tls, key):
    with Connection(address, tls) as connection:
        return connection.request(key=key, body=chunked(SENT), headers={
            "Transfer-Encoding": "chunked", "TE": "trailers", "Connection": "TE"})


def post_over_http2(address, tls, key):
    with H2Connection(address, tls) as connection:
        return connection.post(key, body=BODY, trailers=SENT, headers={"te": "trailers"})


@pytest.mark.parametrize("tls", [False, True], ids=["plain", "tls"])
@pytest.mark.parametrize("protocol", ["http1", "http2"])
def test_bodies_and_trailers_pass_both_ways_and_either_client_gets_the_replay(
        start_daemon, start_upstream, start_h2_upstream, authority, protocol, tls):
    context = authority.server_context() if tls else None
    if protocol == "http1":
        service = start_upstream(tls=context)
        service.default = raw(b"HTTP/1.1 201 Created\r\nTransfer-Encoding: chunked\r\n\r\n"
                              + chunked(RETURNED))
    else:
        service = start_h2_upstream(tls=context)
        announced = {"Trailer": "receipt", "Content-Length": len(BODY)}
        service.default = lambda call: call.answer(201, BODY, announced, RETURNED)
    port, (cert, key) = free_port(), authority.issue()
    daemon = start_daemon({
        "server": {"tls_listen": f"127.0.0.1:{port}", "tls_cert": cert, "tls_key": key},
        "upstream": {"url": service.url, "protocol": protocol, "ca_file": authority.cert}})

    def check(post, key, verdict):
        place = (("127.0.0.1", port), authority.client_context()) if tls else (daemon.address, None)
        response = post(*place, key)
        assert (response.verdict, response.trailers) == (verdict, RETURNED)
        assert response.body == BODY

    for first, retry in (post_over_http1, post_over_http2), (post_over_http2, post_over_http1):
        check(first, None, PASSED)
        check(first, first.__name__, CREATED)
        check(retry, first.__name__, REPLAYED)
    assert [(x.body == BODY, x.trailers, x.header("TE")) for x in service.requests] == [
        (True, SENT, "trailers")] * 4
    if protocol == "http2":
        assert service.requests[0].pseudo[":scheme"] == ("https" if tls else "http")


@pytest.mark.heavy
def test_a_gibibyte_each_way_over_one_stream_takes_little_memory(start_daemon, cleanup, folder):
    port = free_port()
    cleanup(Server(folder, ["node", PEERS / "h2_service.js", port], port)).start()
    daemon = start_daemon({"upstream": {"url": f"http://127.0.0.1:{port}", "protocol": "http2"}})
    before = daemon.memory()
    sizes = subprocess.check_output(["node", PEERS / "h2_pattern.js", daemon.url],
                                    timeout=4 * PATIENCE)
    assert list(map(int, sizes.split())) == [1 << 30] * 2
    assert daemon.memory("VmHWM") - before < 16 << 20
