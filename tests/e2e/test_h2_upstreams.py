"""HTTP/2 to upstreams: messages, what counts as not sent, and how connections are shared."""

from pathlib import Path

import pytest

from harness import (
    Barrier, Closed, Error, Frame, Kind, Setting, answer, hang_up, raw, reset,
    reset_stream, wait_until)
from harness.verdicts import (
    CREATED, OVERLOADED, PASSED, REPLAYED, TIMED_OUT, UNKNOWN, UNREACHABLE)
from harness.wire import Wire

OK = [(":status", 201)]


@pytest.fixture
def service(start_h2_upstream):
    return start_h2_upstream()


@pytest.fixture
def start_before(start_daemon):
    """A daemon with one worker, which speaks HTTP/2 to these upstreams."""
    return lambda *services, **settings: start_daemon({
        "server": {"workers": 1},
        "upstream": {"url": [x.url for x in services], "protocol": "http2", "idle_timeout": "1m",
                     **settings}})


@pytest.fixture
def daemon(start_before, service):
    return start_before(service)


def sends(*parts):
    """A step that sends header blocks and bodies. The last ends the stream."""
    def step(call):
        for number, part in enumerate(parts, 1):
            send = call.wire.send_data if isinstance(part, bytes) else call.wire.send_headers
            send(call.stream_id, part, end=number == len(parts))
    return step


def go_away_before(call):
    call.wire.send_goaway(max(0, call.stream_id - 2))


def verdicts(pending):
    return [connection.read_response().verdict for connection in pending]


def test_a_request_is_translated(daemon, service):
    headers = {"X-Mixed-Case": "Value", "Connection": "x-hop", "X-Hop": 1, "Keep-Alive": 1}
    assert daemon.post("key", "/a?b=%20", b"body", headers=headers).verdict == CREATED
    assert daemon.post("key", "/a?b=%20", b"body", headers=headers).verdict == REPLAYED
    request, = service.requests
    assert request.pseudo == {
        ":method": "POST", ":scheme": "http", ":authority": "shop.test", ":path": "/a?b=%20"}
    assert {("x-mixed-case", "Value"), ("content-length", "4")} <= set(request.headers)
    assert not {"host", "connection", "x-hop", "keep-alive"} & set(dict(request.headers))
    assert request.body == b"body"


@pytest.mark.parametrize("key", ["key", None])
def test_bodies_larger_than_the_windows(daemon, service, key):
    service.default = lambda call: call.answer(201, call.request.body)
    body = bytes(range(251)) * 3000
    assert daemon.post(key, body=body).body == body


def test_interim_heads_and_heads_without_a_body(daemon, service):
    service.script(sends([(":status", 100)], [(":status", 103), ("link", "</a>")], OK, b"ok"),
                   sends([(":status", 200), ("content-length", 5)]),
                   sends([(":status", 204)], b""))
    with daemon.connect() as connection:
        assert connection.request("GET").header("Link") == "</a>"
        assert connection.read_response().body == b"ok"
        assert connection.request("HEAD").header("Content-Length") == "5"
        assert connection.request("GET").status == 204
        assert connection.request("GET").verdict == PASSED


def test_logins_and_upgrades_take_http_1(start_before, upstream):
    daemon = start_before(upstream)
    for headers in {"Authorization": "NTLM abc"}, {"Connection": "Upgrade", "Upgrade": "websocket"}:
        assert daemon.get(headers=headers).verdict == PASSED
    assert [x.version for x in upstream.requests] == ["HTTP/1.1"] * 2


MALFORMED = {
    "no status": [[("a", "b")]],
    "two statuses": [OK + OK],
    "short status": [[(":status", 20)]],
    "low status": [[(":status", "099")], OK],
    "switching": [[(":status", 101)], OK],
    "only an interim head": [[(":status", 103)]],
    "request pseudo-header": [OK + [(":path", "/")]],
    "late pseudo-header": [[("a", "b")] + OK],
    "upper case": [OK + [("A", "b")]],
    "space in a name": [OK + [("a b", "c")]],
    "empty name": [OK + [("", "c")]],
    "line break": [OK + [("a", "b\r\nset-cookie: c")]],
    "NUL": [OK + [("a", "b\0")]],
    "padded value": [OK + [("a", " b")]],
    "connection": [OK + [("connection", "close")]],
    "transfer-encoding": [OK + [("transfer-encoding", "chunked")]],
    "two lengths": [OK + [("content-length", 1), ("content-length", 2)], b"a"],
    "body too short": [OK + [("content-length", 2)], b"a"],
    "body too long": [OK + [("content-length", 1)], b"ab"],
    "body missing": [OK + [("content-length", 1)]],
    "body first": [b"a", OK],
    "pseudo-header in trailers": [OK, b"a", OK],
    "line break in trailers": [OK, b"a", [("a", "b\r\n\r\nHTTP/1.1 200 OK")]],
    "two trailer blocks": [OK, b"a", [("a", "b")], [("c", "d")]],
    "huge head": [OK + [("a", "b" * 2000)] * 140],
}


def test_a_malformed_answer_leaves_the_key_unknown(daemon, service):
    for name, parts in MALFORMED.items():
        service.script(sends(*parts))
        key = name.replace(" ", "-")
        assert [daemon.post(key).verdict for _ in range(2)] == [UNKNOWN] * 2, name
    assert service.executions() == len(MALFORMED)
    assert daemon.post("next").verdict == CREATED


@pytest.mark.parametrize("error", [Error.NO_ERROR, Error.CANCEL])
def test_a_whole_answer_counts_though_a_reset_follows(daemon, service, error):
    def answer_early(call):
        call.answer()
        call.wire.send_reset(call.stream_id, error)
    service.reads_bodies = service.opens_windows = False
    service.script(answer_early)
    assert [daemon.post("key", body=bytes(200_000)).verdict for _ in "ab"] == [CREATED, REPLAYED]


def after_a_head(then):
    def step(call):
        call.answer(end=False)
        then(call)
    return step


BREAKS = {
    **{error.name: reset_stream(error) for error in Error if error != Error.REFUSED_STREAM},
    "close": hang_up,
    "reset": reset,
    "taken": lambda call: (call.wire.send_goaway(call.stream_id), hang_up(call)),
    "cut-short": after_a_head(reset_stream(Error.NO_ERROR)),
    "refused-late": after_a_head(reset_stream(Error.REFUSED_STREAM)),
    "disowned-late": after_a_head(go_away_before),
    "bad-frame": lambda call: call.wire.send_frame(Kind.SETTINGS, payload=b"x"),
}


def test_any_other_end_leaves_the_key_unknown(daemon, service):
    for key, step in BREAKS.items():
        service.script(step)
        assert [daemon.post(key).verdict for _ in range(2)] == [UNKNOWN] * 2, key
    assert len(service.heads) == len(BREAKS)


@pytest.mark.parametrize("refusal", [reset_stream(Error.REFUSED_STREAM), go_away_before])
def test_a_request_that_was_not_taken_goes_again(daemon, service, refusal):
    body = bytes(range(256)) * 1000
    service.refuse(refusal, count=2)
    assert daemon.post("key", body=body).verdict == CREATED
    assert ([x.body for x in service.requests], service.connections) == ([body], 3)

    service.cut()
    service.refuse(refusal, count=5)
    assert daemon.post("other").verdict == UNREACHABLE
    assert daemon.post("other").verdict == CREATED
    assert service.executions("other") == 1


def test_a_streamed_body_goes_again_whole_or_not_at_all(daemon, service):
    service.refuse()
    with daemon.begin(body=b"a", headers={"Content-Length": 2}) as client:
        wait_until(lambda: len(service.heads) == 2, "the second try")
        client.send(b"b")
        assert client.read_response().verdict == PASSED
    assert [x.body for x in service.requests] == [b"ab"]

    service.refuse()
    assert daemon.post(body=bytes(500_000)).code == "upstream_unreachable"
    assert len(service.heads) == 3


def test_goaway_lets_the_streams_that_it_took_finish(daemon, service):
    barrier, pending = service.begin_held(daemon, "first")
    service.refuse(go_away_before)
    assert daemon.post("second").verdict == CREATED
    barrier.release()
    assert pending.read_response().verdict == CREATED
    wait_until(lambda: service.peers[0].is_closed, "the old connection to close")


@pytest.mark.parametrize("tls", [False, True])
def test_an_upstream_without_http_2_is_named_and_gets_no_request(
        start_before, start_upstream, authority, tls):
    service = start_upstream(tls=authority.server_context() if tls else None)
    service.default = raw(b"HTTP/1.1 400 Bad Request\r\n\r\n", lambda x: x.wire.read_to_close())
    daemon = start_before(service, ca_file=authority.cert)
    assert [daemon.post("key").verdict for _ in range(2)] == [UNREACHABLE] * 2
    daemon.wait_for_line("cannot connect to the upstream.*HTTP/2")
    assert service.executions("key") == 0


@pytest.mark.parametrize("settings", [None, {Setting.MAX_CONCURRENT_STREAMS: 0}])
def test_an_address_that_allows_no_stream_is_skipped(
        start_before, start_h2_upstream, service, settings):
    mute = start_h2_upstream(settings=settings)
    daemon = start_before(mute, service, connect_timeout="600ms")
    assert daemon.post("key").verdict == CREATED
    service.stop()
    assert daemon.post("other").verdict == UNREACHABLE
    assert mute.heads == []


def test_an_address_that_greets_with_goaway_is_skipped(start_before, start_h2_upstream, service):
    def leave(sock):
        sock.sendall(bytes(Frame(Kind.SETTINGS)) + bytes(Frame(Kind.GOAWAY, payload=bytes(8))))
        Wire(sock).read_to_close()
    leaving = start_h2_upstream()
    leaving.serve = leave
    assert start_before(leaving).post("key").verdict == UNREACHABLE
    assert leaving.connections == 3
    assert start_before(leaving, service).post("key").verdict == CREATED


def test_addresses_take_turns_and_one_that_refuses_is_skipped(start_before, start_h2_upstream):
    services = [start_h2_upstream() for _ in range(3)]
    daemon = start_before(*services)
    assert {daemon.post(f"key-{number}").verdict for number in range(6)} == {CREATED}
    assert [(x.executions(), x.connections) for x in services] == [(2, 1)] * 3
    services[0].stop()
    assert {daemon.post(f"more-{number}").verdict for number in range(6)} == {CREATED}


@pytest.mark.parametrize("limit, connections", [(100, 1), (4, 3)])
def test_a_burst_shares_connections_within_the_limit(
        start_before, start_h2_upstream, limit, connections):
    service = start_h2_upstream(settings={Setting.MAX_CONCURRENT_STREAMS: limit})
    daemon = start_before(service)
    service.default = barrier = Barrier()
    daemon.pause()
    pending = [daemon.begin() for _ in range(12)]
    daemon.resume()
    barrier.wait_for_arrival(12)
    assert service.connections == connections
    barrier.release()
    assert verdicts(pending) == [PASSED] * 12


def test_max_connections_counts_streams(start_before, service):
    daemon = start_before(service, max_connections=2, connect_timeout="300ms")
    barrier = service.hold(count=2)
    pending = [daemon.begin(key) for key in "ab"]
    barrier.wait_for_arrival(2)
    assert daemon.post("c").verdict[::2] == OVERLOADED[::2]
    pending.append(daemon.begin("c"))
    barrier.release()
    assert verdicts(pending) == [CREATED] * 3
    assert service.connections == 1


@pytest.mark.parametrize("idle_timeout", ["0", "50ms"])
def test_an_unused_connection_is_closed(start_before, service, idle_timeout):
    daemon = start_before(service, idle_timeout=idle_timeout)
    assert daemon.post("key").verdict == CREATED
    wait_until(lambda: not service.open_connections, "the connection to close")


def test_a_reload_lets_streams_finish(daemon, service, start_h2_upstream):
    barrier, pending = service.begin_held(daemon, "first")
    successor = start_h2_upstream()
    daemon.reload({"upstream": {"url": successor.url}})
    assert (daemon.post("second").verdict, successor.executions()) == (CREATED, 1)
    barrier.release()
    assert pending.read_response().verdict == CREATED
    pending.close()
    wait_until(lambda: not service.open_connections, "the old connection to close")


def test_a_stalled_stream_holds_up_no_other(daemon, service):
    def endless(call):
        call.answer(200, b"", end=False)
        while call.stream.error is None:
            call.wire.send_data(call.stream_id, bytes(1 << 16))
    service.script(endless)
    with daemon.begin(body=b""):
        wait_until(lambda: service.requests and service.peers[0].window(1) == 0, "the stall")
        service.script(answer(201, bytes(900_000)))
        assert len(daemon.post("key").body) == 900_000
        assert service.connections == 1
    wait_until(lambda: service.peers[0].streams[1].error == Error.CANCEL, "the stream's reset")


def test_a_silent_connection_gets_no_more_requests(start_before, service):
    daemon = start_before(service, timeout="200ms")
    barrier = service.hold()
    assert daemon.post("late").verdict == TIMED_OUT
    assert daemon.post("next").verdict == CREATED
    assert service.connections == 2
    barrier.release()
    assert daemon.post_until_settled("late").verdict == REPLAYED


def test_a_connection_that_answers_nothing_is_doubted_long_before_the_timeout(daemon, service):
    service.default = barrier = Barrier()
    service.opens_windows = False
    pending = []

    def send_another():
        pending.append(daemon.begin())
        return service.connections > 1
    wait_until(send_another, "a second connection")
    assert len(pending) < 128  # the first was not merely full
    barrier.release()
    assert set(verdicts(pending)) == {PASSED}


def test_the_kernel_probes_a_connection_whose_streams_rest(daemon, service):
    service.begin_held(daemon, "held")
    port = ":%04X" % service.peers[0].socket.getpeername()[1]

    def has_keep_alive_timer():
        rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
        return any(row[1].endswith(port) and row[5].startswith("02:") for row in rows)
    wait_until(has_keep_alive_timer, "the keep-alive timer")


def test_one_clients_doings_do_not_provoke_a_shared_connection(daemon, service):
    barrier, pending = service.begin_held(daemon, "held")
    service.script(lambda call: (call.wire.send_goaway(2 ** 31 - 1, Error.ENHANCE_YOUR_CALM),
                                 hang_up(call)))
    assert daemon.get(headers={"X-Large": "a" * 9000}).status == 502

    service.default = lambda call: call.answer(end=False)
    for _ in range(60):
        client = daemon.begin()
        client.read_head()
        client.reset()
    assert sum(x.kind == Kind.RST_STREAM for x in service.peers[0].frames) < 55
    barrier.release()
    assert pending.read_response().verdict == CREATED


def test_a_broken_answer_is_cut_off_for_the_client(daemon, service):
    service.script(after_a_head(reset_stream(Error.NO_ERROR)))
    with pytest.raises(Closed):
        daemon.get()
