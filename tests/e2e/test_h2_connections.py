"""An HTTP/2 client's connection: how it begins and ends, its flow control, and its bounds."""

import contextlib
import random
import signal
import subprocess

import pytest

from harness import (
    Client, Closed, Connection, Error, Frame, H2Connection, Kind, Setting, answer, free_port,
    request_fields, wait_until)
from harness.client import CHARGE
from harness.h2_wire import END_HEADERS, END_STREAM, PREFACE
from harness.verdicts import CREATED, REPLAYED

LARGE = random.Random(2).randbytes(2 << 20)
NO_LAST_ID = 2**31 - 1
GRPC = {"content-type": "application/grpc", "te": "trailers"}


@pytest.fixture
def connect(cleanup):
    return lambda daemon, **options: cleanup(H2Connection(daemon.address, **options))


def read_to_close(connection):
    with pytest.raises(Closed):
        connection.wait(lambda: False)


def opened_and_reset(connection, key=None):
    stream_id = connection.new_stream()
    block = connection.encode(request_fields(key=key and f"{key}{stream_id}"))
    return (bytes(Frame(Kind.HEADERS, END_HEADERS | END_STREAM, stream_id, block))
            + bytes(Frame(Kind.RST_STREAM, 0, stream_id, Error.CANCEL.to_bytes(4, "big"))))


def test_alpn_follows_the_setting_and_a_certificate_names_the_caller(
        start_daemon, upstream, authority):
    port, (cert, key) = free_port(), authority.issue()
    address = "127.0.0.1", port
    daemon = start_daemon({"server": {"tls_listen": f"127.0.0.1:{port}", "tls_cert": cert,
                                      "tls_key": key, "tls_client_ca": authority.cert}})
    mine, other = (authority.client_context(authority.issue()) for _ in range(2))
    assert Client(address, mine).post("key").verdict == CREATED
    with H2Connection(address, mine) as connection:
        assert connection.post("key").verdict == REPLAYED
    with H2Connection(address, other) as connection:
        assert connection.post("key").outcome != "replayed"

    daemon.reload({"server": {"http2": False}})
    mine.set_alpn_protocols(["h2", "http/1.1"])

    def is_off():
        with Connection(address, mine) as connection:
            return connection.socket.selected_alpn_protocol() == "http/1.1"
    wait_until(is_off, "ALPN to choose HTTP/1.1")


def test_prior_knowledge_is_refused_when_off_and_by_the_admin_interface(start_daemon):
    admin = "127.0.0.1", free_port()
    daemon = start_daemon({"server": {"http2": False},
                           "admin": {"listen": f"127.0.0.1:{admin[1]}"}})
    for address in daemon.address, admin:
        with Connection(address) as connection:
            connection.send(PREFACE)
            assert connection.read_response().status == 505


def test_the_preface_may_come_in_pieces_but_only_first(daemon, connect):
    connection = connect(daemon, settings=None)
    for byte in PREFACE:
        connection.send(bytes([byte]))
        daemon.get()
    connection.send_settings()
    assert connection.get().status == 201
    with daemon.connect() as used:
        used.request("GET")
        used.send(PREFACE)
        assert used.read_response().status == 505


@pytest.mark.parametrize("key", [None, "key"])
def test_large_bodies_pass_both_ways(daemon, connect, upstream, key):
    upstream.default = lambda call: call.answer(201, call.request.body)
    connection = connect(daemon)
    for _ in range(2):
        assert connection.post(key, body=LARGE).body == LARGE
    assert upstream.executions() == (1 if key else 2)


def test_a_stream_that_is_not_read_holds_up_no_other(daemon, connect, upstream):
    upstream.script(answer(200, LARGE))
    connection = connect(daemon)
    connection.opens_windows = False
    connection.send_window_update(0, 1 << 30)
    stalled = connection.begin("GET")
    connection.wait(lambda: len(connection.streams[stalled].data) == 65535)
    assert connection.post("key").verdict == CREATED
    connection.send_window_update(stalled, len(LARGE))
    assert connection.read_response(stalled).body == LARGE


def test_streams_that_are_not_read_leave_room_for_small_requests(start_daemon, connect, upstream):
    daemon = start_daemon({"server": {"max_buffered": "4MiB"}})
    upstream.default = answer(201, LARGE)
    assert daemon.post("large").verdict == CREATED
    connection = connect(daemon, settings={Setting.INITIAL_WINDOW_SIZE: 1})
    connection.opens_windows = False
    stalled = [connection.begin(key="large", body=CHARGE) for _ in range(50)]
    connection.wait(lambda: all(connection.streams[x].data for x in stalled))
    upstream.default = answer(201)
    assert daemon.post("small").verdict == CREATED


def test_an_upload_that_is_not_taken_holds_up_no_other(daemon, connect, upstream):
    upstream.reads_bodies = False
    barrier = upstream.hold(lambda call: call.answer(
        200, b"%d" % sum(map(len, call.wire.body_pieces(call.request)))))
    connection = connect(daemon)
    stalled, sent = connection.begin(end=False), 0
    barrier.wait_for_arrival()
    while size := connection.window(stalled):
        connection.send_data(stalled, bytes(size))
        connection.ping()
        connection.ping()  # its answer overtakes window updates
        sent += size
        assert sent < 32 << 20, "more than the kernel's buffers hold"
    assert connection.get().status == 201
    barrier.release()
    connection.send_data(stalled, b"!", end=True)
    assert int(connection.read_response(stalled).body) == sent + 1


def test_a_reset_cancels_only_an_unguarded_request(daemon, connect, upstream):
    barrier = upstream.hold(count=2)
    connection = connect(daemon)
    streams = connection.begin(key="key", body=CHARGE), connection.begin("GET")
    barrier.wait_for_arrival(2)
    for stream_id in streams:
        connection.send_reset(stream_id)
    passed = next(call for call in barrier.calls if call.request.method == "GET")
    assert passed.wire.read_to_close() == b""
    barrier.release()
    assert daemon.post_until_settled("key").verdict == REPLAYED


def test_a_drain_takes_the_requests_that_are_on_their_way(start_daemon, connect, upstream):
    daemon = start_daemon({"server": {"drain_timeout": "20s"}})
    barrier = upstream.hold()
    connection, idle = connect(daemon), connect(daemon)
    held = connection.begin(key="held", body=CHARGE)
    barrier.wait_for_arrival()
    idle.ping()
    daemon.signal(signal.SIGTERM)

    assert connection.read_goaway() == (NO_LAST_ID, Error.NO_ERROR)
    crossing = connection.begin(key="crossing", body=CHARGE)
    connection.wait(lambda: connection.goaway == (crossing, Error.NO_ERROR))
    connection.begin(key="late", body=CHARGE)
    barrier.release()
    assert [connection.read_response(x).verdict for x in (held, crossing)] == [CREATED] * 2
    for ended in connection, idle:
        read_to_close(ended)
        ended.close()
    assert (idle.goaway, daemon.wait(), upstream.executions()) == ((0, Error.NO_ERROR), 0, 2)


@pytest.mark.heavy
def test_a_drain_waits_for_an_answer_that_is_still_in_the_kernel(start_daemon, connect, upstream):
    daemon = start_daemon({"server": {"drain_timeout": "20s"}})
    upstream.default = answer(200, LARGE[:1 << 20])
    slow = connect(daemon, settings={Setting.INITIAL_WINDOW_SIZE: 1 << 30})
    slow.send_window_update(0, 1 << 30)
    stream_id = slow.begin(key="key", body=CHARGE)
    daemon.wait_for_line(outcome="created")
    daemon.signal(signal.SIGTERM)
    with contextlib.suppress(subprocess.TimeoutExpired):
        daemon.process.wait(4)  # longer than the notice, and the lingering after it
    assert slow.read_response(stream_id).body == LARGE[:1 << 20]


def test_streams_count_as_connections(start_daemon, connect, upstream):
    daemon = start_daemon({"server": {"max_connections": 5, "workers": 1}})
    connection = connect(daemon)
    for turn in range(2):
        barrier = upstream.hold(count=4)  # one place is set aside for the next connection
        held = [connection.begin(key=f"{turn}-{n}") for n in range(4)]
        assert connection.read_reset(connection.begin(key="more")) == Error.REFUSED_STREAM
        barrier.release()
        assert [connection.read_response(x).verdict for x in held] == [CREATED] * 4
    assert upstream.executions("more") == 0


def test_streams_are_bounded_on_each_connection(daemon, connect):
    connection = connect(daemon)
    streams = [connection.begin(key="key", end=False) for _ in range(257)]
    assert connection.read_reset(streams[-1]) == Error.REFUSED_STREAM
    assert connection.settings[Setting.MAX_CONCURRENT_STREAMS] == 256
    assert connection.streams[streams[-2]].error is None

    informed = connect(daemon)
    informed.get()  # by now it has acknowledged the limit
    for _ in range(257):
        informed.begin(key="key", end=False)
    assert informed.read_goaway().error == Error.PROTOCOL_ERROR


def test_resetting_as_fast_as_opening_is_cut_short(start_daemon, connect, upstream):
    daemon = start_daemon({"server": {"max_connections": 20, "workers": 1}})
    barrier = upstream.default = upstream.hold(count=0)
    connection = connect(daemon)
    with contextlib.suppress(ConnectionError):
        connection.send(b"".join(opened_and_reset(connection, "key") for _ in range(3000)))
    read_to_close(connection)
    assert connection.goaway.error == Error.ENHANCE_YOUR_CALM
    assert connection.goaway.last_id < 2 * 1000
    barrier.release()
    assert daemon.post("other").verdict == CREATED
    assert upstream.executions() <= 20


def test_many_resets_cost_a_load_balancer_no_request(daemon, connect, upstream):
    barrier = upstream.hold()
    connection = connect(daemon)
    held = connection.begin(key="held")
    barrier.wait_for_arrival()
    while not connection.goaway:
        for _ in range(50):
            connection.send_reset(last := connection.begin(key="left", end=False))
        connection.ping()
    assert last > 2 * 500
    barrier.release()
    assert connection.read_response(held).verdict == CREATED
    read_to_close(connection)
    assert connection.goaway.error == Error.NO_ERROR


FLOODS = {
    "pings": Frame(Kind.PING, payload=bytes(8)),
    "settings": Frame(Kind.SETTINGS),
    "priorities": Frame(Kind.PRIORITY, 0, 1, bytes(5)),
    "empty data": Frame(Kind.DATA, 0, 1),
    "window updates": Frame(Kind.WINDOW_UPDATE, 0, 0, (1).to_bytes(4, "big")),
}


def test_frames_that_serve_no_request_are_bounded(daemon, connect):
    for name, frame in FLOODS.items():
        connection = connect(daemon)
        connection.begin(key="key", end=False)
        connection.ping()
        connection.send(bytes(frame) * 5000)
        assert connection.read_goaway().error == Error.ENHANCE_YOUR_CALM, name


def test_pings_beside_requests_are_not_a_flood(daemon, connect):
    connection = connect(daemon)
    for _ in range(700):
        connection.send(bytes(FLOODS["pings"]) * 6)
        assert connection.post("key").status == 201


def test_a_head_without_an_end_is_bounded(daemon, connect):
    for rest in "empty", "long", "compressed":
        connection = connect(daemon)
        connection.ping()
        line = [("x", "a" * 3000)]
        connection.send_frame(Kind.HEADERS, 0, 1, connection.encode(request_fields() + line))
        payload, count = {"empty": (b"", 1000), "long": (b"\0\1y\1a" * 3000, 20),
                          "compressed": (connection.encode(line) * 1000, 1)}[rest]
        connection.send(bytes(Frame(Kind.CONTINUATION, 0, 1, payload)) * count)
        assert connection.read_goaway().error != Error.NO_ERROR, rest


def test_a_head_must_be_whole_within_header_timeout(start_daemon, connect):
    daemon = start_daemon({"server": {"header_timeout": "150ms"}})
    silent, slow, malformed = connect(daemon, settings=None), connect(daemon), connect(daemon)
    malformed.ping()
    malformed.begin(headers={"te": "gzip"})
    silent.send(PREFACE)
    read_to_close(silent)
    slow.ping()
    slow.send_frame(Kind.HEADERS, 0, 1, slow.encode(request_fields()))
    assert slow.read_goaway().error == Error.ENHANCE_YOUR_CALM
    with contextlib.suppress(ConnectionError):  # a later nghttp2 ends the connection for that line
        malformed.ping()
    assert not malformed.goaway or malformed.goaway.error == Error.PROTOCOL_ERROR


def test_idle_timeout_ends_stalled_streams_and_then_the_connection(start_daemon, connect, upstream):
    daemon = start_daemon({"server": {"idle_timeout": "200ms"}})
    barrier = upstream.hold()
    upstream.script(answer(200, LARGE))
    connection = connect(daemon, settings={Setting.INITIAL_WINDOW_SIZE: 1000})
    connection.opens_windows = False
    served = connection.begin(key="served")
    barrier.wait_for_arrival()
    unread, unfinished = connection.begin("GET"), connection.begin(key="key", end=False)
    assert connection.read_response(unfinished).code == "request_timeout"
    assert connection.read_reset(unread) == Error.INTERNAL_ERROR
    barrier.release()
    assert connection.read_response(served).verdict == CREATED
    assert connection.read_goaway() == (unfinished, Error.NO_ERROR)


def test_a_client_that_reads_nothing_is_reset(start_daemon, connect, upstream):
    daemon = start_daemon({"server": {"idle_timeout": "200ms"}, "log": {"level": "debug"}})
    upstream.default = answer(200, LARGE * 8)
    connection = connect(daemon, settings={Setting.INITIAL_WINDOW_SIZE: 1 << 30})
    connection.send_window_update(0, 1 << 30)
    connection.begin("GET")
    daemon.wait_for_line("HTTP/2 connection .* no progress for idle_timeout")


def test_an_unguarded_grpc_call_may_be_quiet(start_daemon, connect, upstream):
    daemon = start_daemon({"server": {"idle_timeout": "100ms"}, "upstream": {"protocol": "http1"}})
    connection = connect(daemon)
    quiet = connection.begin(headers=GRPC, end=False)
    guarded = connection.read_response(connection.begin(key="key", headers=GRPC, end=False))
    assert (guarded.header("grpc-status"), guarded.header("idempotency-code")) == (
        "14", "request_timeout")
    connection.send_data(quiet, b"late", end=True)
    connection.read_response(quiet)
    assert [request.body for request in upstream.requests] == [b"late"]
