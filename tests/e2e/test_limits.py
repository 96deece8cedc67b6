"""Header size, connections, buffered bytes and file descriptors."""

import os
import resource
import select
import time
from pathlib import Path

import pytest

from harness import LAST_CHUNK, SANITIZED, answer, chunk, format_request, wait_until
from harness.operator import metrics_of
from harness.ports import free_port
from harness.verdicts import CREATED, NOT_STORED, OVERLOADED, PASSED, REPLAYED, UNREACHABLE

MIB = 1 << 20


def head_of_size(size):
    padding = size - len(format_request("GET", headers={"X-Pad": ""}))
    return format_request("GET", headers={"X-Pad": "x" * padding})


def has_answer(client):
    return bool(select.select([client.socket], [], [], 0)[0])


def status_of(daemon, request):
    with daemon.connect() as client:
        client.send(request)
        return client.read_response().status


@pytest.mark.parametrize("setting, limit", [(None, 65536), ("2KiB", 2048), ("256KiB", 262144)])
def test_a_head_may_be_exactly_as_large_as_the_limit(start_daemon, upstream, setting, limit):
    daemon = start_daemon({"server": {"max_header_size": setting}})
    assert status_of(daemon, head_of_size(limit)) == 201
    assert status_of(daemon, head_of_size(limit + 1)) == 431
    assert status_of(daemon, head_of_size(4 * limit)[:-4]) == 431
    assert upstream.executions() == 1


def test_the_refusal_of_a_large_head_names_the_setting(daemon):
    assert "max_header_size" in daemon.get(headers={"X-Pad": "x" * 70000}).json["detail"]


def test_thousands_of_small_header_lines_pass(daemon, upstream):
    assert daemon.post("key", headers=[("A", "b")] * 10000).verdict == CREATED
    assert len(upstream.requests[0].values("A")) == 10000


@pytest.mark.parametrize("key, lines", [
    (None, [("A", "b")] * 10000), ("key", [("A", "b")] * 10000), ("key", [("A", "b" * 60000)]),
], ids=["unguarded lines", "guarded lines", "guarded bytes"])
def test_outsized_heads_count_towards_max_buffered(start_daemon, cleanup, key, lines):
    daemon = start_daemon({"server": {"max_buffered": "2MiB"}})
    asking = [*lines, ("Content-Length", 1), ("Expect", "100-continue")]
    answers = [cleanup(daemon.begin(key, body=b"", headers=asking)).read_response()
               for _ in range(40)]
    assert (answers[0].status, answers[-1].code) == (100, "overloaded")
    assert daemon.post("small").verdict == CREATED


def test_clients_over_max_connections_wait_their_turn(start_daemon, upstream):
    daemon = start_daemon({"server": {"max_connections": 4}})
    barrier = upstream.hold(count=4)
    admitted = [daemon.begin() for _ in range(4)]
    barrier.wait_for_arrival(4)
    waiting = [daemon.begin() for _ in range(3)]
    assert not select.select([x.socket for x in waiting], [], [], 0.3)[0]
    daemon.wait_for_line("max_connections")
    barrier.release()
    for client in admitted + waiting:
        with client:
            assert client.read_response().status == 201


def test_over_max_buffered_new_guarded_requests_are_refused_before_any_claim(
        start_daemon, upstream):
    daemon = start_daemon({"server": {"max_buffered": "8MiB"},
                           "idempotency": {"max_request_body": "2MiB"}})
    body = bytes(MIB)
    barrier = upstream.hold(count=100)
    held = []
    for number in range(10):
        held.append(daemon.begin(f"key-{number}", body=body))
        wait_until(lambda: upstream.executions() > number or has_answer(held[-1]))
        if upstream.executions() == number:
            break
    refusal = held.pop().read_response()
    assert refusal.verdict == OVERLOADED and refusal.header("Retry-After")
    assert "max_buffered" in refusal.json["detail"]
    assert 2 <= len(held) <= 8

    # Large bodies cannot take all of it, and unguarded ones need none.
    held += [daemon.begin("small"), daemon.begin(body=body)]
    barrier.wait_for_arrival(len(held))
    barrier.release()
    assert [x.read_response().verdict for x in held] == [CREATED] * (len(held) - 1) + [PASSED]
    assert daemon.post(f"key-{number}", body=body).verdict == CREATED


def test_an_upload_that_dawdles_gives_its_room_back(start_daemon):
    daemon = start_daemon({"server": {"max_buffered": "8MiB"},
                           "idempotency": {"max_request_body": "4MiB"}})
    body = bytes(4 * MIB)
    asking = {"Content-Length": len(body), "Expect": "100-continue"}
    with daemon.begin("slow", body=b"", headers=asking) as dawdler:
        assert dawdler.read_response().status == 100
        wait_until(lambda: daemon.post("key", body=body).verdict == CREATED, "the room")
        dawdler.send(body)
        assert dawdler.read_response().verdict == CREATED


@pytest.mark.parametrize("workers", [1, 4])
@pytest.mark.parametrize("chunked, pieces, fit", [(True, 128, 3), (True, 32, 14), (False, 32, 14)],
                         ids=["large chunked", "medium chunked", "medium announced"])
def test_of_uploads_that_grow_in_step_as_many_finish_as_fit(
        start_daemon, upstream, cleanup, workers, chunked, pieces, fit):
    daemon = start_daemon({"server": {"max_buffered": "8MiB", "workers": workers}})
    piece = bytes(16_000)
    framing = ({"Transfer-Encoding": "chunked"} if chunked
               else {"Content-Length": pieces * len(piece)})
    clients = [cleanup(daemon.begin(f"key-{number}", body=b"", headers=framing))
               for number in range(64)]
    for data in [chunk(piece)] * pieces + [LAST_CHUNK] if chunked else [piece] * pieces:
        for client in clients:
            if not has_answer(client):
                client.send(data)
    verdicts = [client.read_response().verdict for client in clients]
    assert set(verdicts) == {CREATED, OVERLOADED}
    assert verdicts.count(CREATED) == upstream.executions() >= fit


def test_a_stalled_upload_keeps_its_bytes_only_while_nobody_needs_the_room(start_daemon, cleanup):
    body = bytes(4 * MIB)

    def stall(framing, start):
        daemon = start_daemon({"server": {"max_buffered": "8MiB"},
                               "admin": {"listen": f"127.0.0.1:{free_port()}"}})
        client = cleanup(daemon.begin("slow", body=b"", headers=framing))
        client.send(start)
        wait_until(lambda: metrics_of(daemon)["idemproxy_buffered_bytes"] >= len(body), "the body")
        return daemon, client

    _, unrivalled = stall({"Transfer-Encoding": "chunked"}, chunk(body))
    rivalled = [stall({"Transfer-Encoding": "chunked"}, chunk(body)),
                stall({"Content-Length": len(body) + 1}, body)]

    def all_gave_way():
        for daemon, _ in rivalled:
            assert daemon.post("small").status == 201
            with daemon.begin("rival", body=b"", headers={"Content-Length": len(body),
                                                          "Expect": "100-continue"}) as rival:
                rival.read_response()
        return all(has_answer(client) for _, client in rivalled)

    wait_until(all_gave_way, "the room")
    for daemon, client in rivalled:
        assert client.read_response().verdict == OVERLOADED
        assert daemon.post_until_settled("slow", body=body).verdict == CREATED
    unrivalled.send(LAST_CHUNK)
    assert unrivalled.read_response().verdict == CREATED


def test_every_ending_gives_its_bytes_back(start_daemon, upstream):
    daemon = start_daemon({"server": {"max_buffered": "8MiB"}, "idempotency": {
        "max_request_body": "2MiB", "max_stored_response": "1MiB"}})
    body = bytes(MIB)
    for number in range(12):
        upstream.script(answer(201, body), answer(201, body * 2), answer(429, body))
        for key, verdict in [("kept", CREATED), ("kept", REPLAYED), ("large", CREATED),
                             ("large", NOT_STORED), ("failed", (429, "released", None))]:
            assert daemon.post(f"{key}-{number}", body=body).verdict == verdict
        with daemon.begin("broken", body=body, headers={"Content-Length": 2 * MIB}) as client:
            client.half_close()
            client.read_to_close()


def test_a_client_that_pipelines_without_reading_is_held_back(daemon, upstream):
    upstream.default = answer(201, bytes(50_000))
    before = daemon.memory("VmHWM")
    with daemon.connect() as client:
        client.socket.settimeout(1)
        with pytest.raises(TimeoutError):
            client.send(format_request(key="key", body=b"") * 1_000_000)
    assert SANITIZED or daemon.memory("VmHWM") - before < 16 * MIB


def test_max_connections_is_lowered_to_fit_the_file_limit(start_daemon):
    daemon = start_daemon(wrapper=["prlimit", "--nofile=256"])
    daemon.wait_for_line("max_connections")
    clients = [daemon.begin(f"key-{number}") for number in range(400)]
    for client in clients:
        with client:
            assert client.read_response().verdict == CREATED


def cpu_seconds(daemon):
    fields = Path(f"/proc/{daemon.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def test_without_file_descriptors_it_refuses_rests_and_recovers(start_daemon, upstream):
    daemon = start_daemon({"upstream": {"idle_timeout": 0}})
    connected = daemon.connect()
    assert connected.request(key="before").verdict == CREATED
    limits = resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE)
    in_use = {int(name) for name in os.listdir(f"/proc/{daemon.pid}/fd")}
    client_fd = max(fd for fd in in_use if set(range(fd)) <= in_use) - 1
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (client_fd, limits[1]))

    assert connected.request(key="before").verdict == REPLAYED
    assert connected.request(key="key").verdict in (UNREACHABLE, OVERLOADED)
    waiting = daemon.begin("waiting")
    daemon.wait_for_line("cannot accept.*(Too many open files|No file descriptors available)")
    before = cpu_seconds(daemon)
    time.sleep(0.5)
    assert cpu_seconds(daemon) - before < 0.2

    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, limits)
    assert waiting.read_response().verdict == CREATED
    assert connected.request(key="key").verdict == CREATED
