"""Memory stays bounded, and ordinary requests are served, under the heaviest use."""

import contextlib
import select
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Barrier, format_request
from harness.verdicts import CREATED, OVERLOADED, REPLAYED
from harness.wire import format_head

pytestmark = pytest.mark.heavy

MIB, GIB = 1 << 20, 1 << 30
BLOCK = bytes(range(251)) * 4178  # just over 1 MiB, and out of step with any buffer's size


def send_pattern(wire, size):
    """Returns the checksum of what it sent."""
    checksum = 0
    for start in range(0, size, len(BLOCK)):
        block = BLOCK[:size - start]
        wire.send(block)
        checksum = zlib.crc32(block, checksum)
    return checksum


def read_slowly(wire, message):
    """Returns the size and checksum of the body, having stalled now and then."""
    size = checksum = 0
    stalls = list(range(0, GIB, 256 * MIB))
    for piece in wire.body_pieces(message):
        if stalls and size >= stalls[0]:
            stalls.pop(0)
            time.sleep(0.3)
        size, checksum = size + len(piece), zlib.crc32(piece, checksum)
    return size, checksum


def test_a_gibibyte_each_way_to_slow_readers_takes_little_memory(daemon, upstream):
    seen = []

    def exchange(call):
        seen.append(read_slowly(call.wire, call.request))
        call.wire.send(format_head("HTTP/1.1 200 OK", [("Content-Length", GIB)]))
        send_pattern(call.wire, GIB)

    upstream.reads_bodies = False
    upstream.script(exchange)
    before = daemon.memory()
    with daemon.begin(body=b"", headers={"Content-Length": GIB}) as client:
        checksum = send_pattern(client, GIB)
        assert read_slowly(client, client.read_head()) == (GIB, checksum)
    assert seen == [(GIB, checksum)]
    assert daemon.memory("VmHWM") - before < 16 * MIB


def test_two_hundred_large_uploads_stay_within_max_buffered(start_daemon, upstream):
    size, max_buffered = 30 * MIB, 512 * MIB
    daemon = start_daemon({"store": {"timeout": "20s"}})

    def consume(call):
        call.answer(201, b"%d" % sum(map(len, call.wire.body_pieces(call.request))))

    def upload(key):
        with daemon.begin(key, body=b"", headers={"Content-Length": size}) as client:
            everyone_began(None)
            with contextlib.suppress(ConnectionError):
                for _ in range(size // MIB):
                    if select.select([client.socket], [], [], 0)[0]:
                        break
                    client.send(memoryview(BLOCK)[:MIB])
            return client.read_response()

    upstream.reads_bodies = False
    upstream.default = consume
    everyone_began = Barrier(then=lambda _: None)
    keys = [f"key-{number}" for number in range(200)]
    with ThreadPoolExecutor(len(keys)) as pool:
        answers = pool.map(upload, keys)
        everyone_began.wait_for_arrival(len(keys))
        everyone_began.release()
        answers = dict(zip(keys, answers))

    assert daemon.memory("VmHWM") <= max_buffered * 1.25
    assert {x.verdict for x in answers.values()} == {CREATED, OVERLOADED}
    admitted = [x for x in answers.values() if x.verdict == CREATED]
    assert len(admitted) == upstream.executions() >= 5
    assert {int(x.body) for x in admitted} == {size}
    for key, response in answers.items():
        assert response.verdict == CREATED or daemon.post(key).verdict == CREATED


def test_five_thousand_stalled_clients_do_not_hold_up_small_requests(start_daemon, cleanup):
    daemon = start_daemon({"server": {"header_timeout": "5m"}})
    large = format_request(key="large", body=b"x" * 100, headers={"Content-Length": 30 * MIB})
    beginnings = [b"", b"POST /charges HTTP/1.1\r\nHost: a", large, large]
    stalled = []
    for number in range(5000):
        stalled.append(cleanup(daemon.connect()))
        stalled[-1].send(beginnings[number % 4])

    for number in range(20):
        for trickler in stalled[4 * number + 3::80]:
            with contextlib.suppress(ConnectionError):
                trickler.send(b"x")
        assert [daemon.post(f"key-{number}").verdict for _ in range(2)] == [CREATED, REPLAYED]
    assert daemon.post("medium", body=bytes(5 * MIB)).verdict == CREATED
    assert daemon.memory("VmHWM") < 128 * MIB
