"""`health_path`."""

import pytest

from harness import Barrier, Client, answer, free_port, wait_until
from harness.verdicts import CREATED


def set_health(service, status):
    service.default = lambda call: call.answer(status if call.request.method == "GET" else 201)


def count(service, method):
    return sum(x.method == method for x in service.requests)


@pytest.fixture
def start_checking(start_daemon):
    def start(services, workers=2, **upstream):
        address = ("127.0.0.1", free_port())
        return start_daemon({
            "server": {"workers": workers}, "admin": {"listen": "%s:%d" % address},
            "upstream": {"url": [x.url for x in services], "health_path": "/up?deep", **upstream},
        }), Client(address)
    return start


@pytest.mark.parametrize("protocol", ["http1", "http2"])
def test_a_failing_address_is_skipped_until_it_passes(
        start_checking, start_upstream, start_h2_upstream, protocol):
    start = start_upstream if protocol == "http1" else start_h2_upstream
    sick, well = start(), start()
    daemon, admin = start_checking([sick, well], protocol=protocol, idle_timeout="1m")

    def posts_to_sick():
        before = count(sick, "POST")
        for connection in [daemon.begin() for _ in range(12)]:
            with connection:
                assert connection.read_response().status == 201
        return count(sick, "POST") - before
    assert posts_to_sick()
    set_health(sick, 500)
    daemon.wait_for_line(f"{sick.port} fails its health check: it answered 500")
    assert not posts_to_sick()
    report, metrics = admin.get("/healthz/upstream"), admin.get("/metrics").body.decode()
    assert report.status == 200 and b"%d fails: it answered 500" % sick.port in report.body
    for service, value in (sick, 0), (well, 1):
        assert f'healthy{{upstream="",address="127.0.0.1:{service.port}"}} {value}\n' in metrics

    daemon.reload()
    assert not posts_to_sick()
    set_health(sick, 200)
    daemon.wait_for_line("passes its health check again")
    assert posts_to_sick()
    assert len(daemon.lines("health check")) == 2
    assert not daemon.lines("unannounced")


def test_a_queue_leaves_a_failing_address_its_idle_connection(start_checking, start_upstream):
    sick, well = services = [start_upstream(), start_upstream()]
    daemon, _ = start_checking(services, workers=1, idle_timeout="1m", max_connections=2)
    assert [daemon.post().status for _ in services] == [201, 201]
    set_health(sick, 500)
    daemon.wait_for_line("fails its health check")
    barrier = Barrier()
    well.default = lambda call: barrier(call) if call.request.method == "POST" else call.answer()
    with daemon.begin(), daemon.begin():
        barrier.wait_for_arrival(2)
        barrier.release()
    assert count(sick, "POST") == 1


def test_a_failover_passes_over_a_failing_address(start_checking, start_upstream):
    gone, sick, well = services = [start_upstream() for _ in range(3)]
    set_health(sick, 503)
    daemon, admin = start_checking(services, workers=1)
    wait_until(lambda: b"yet to" not in admin.get("/healthz/upstream").body, "the first checks")
    gone.stop()
    assert {daemon.post(key).verdict for key in "abcd"} == {CREATED}
    assert count(well, "POST") == 4


def test_when_all_fail_all_are_used(start_checking, start_upstream):
    services = [start_upstream(), start_upstream()]
    for service in services:
        set_health(service, 404)
    daemon, admin = start_checking(services, workers=1)
    daemon.wait_for_line("fails its health check", 2)
    assert {daemon.post(key).verdict for key in "abcd"} == {CREATED}
    assert [count(x, "POST") for x in services] == [2, 2]
    assert admin.get("/healthz/upstream").status == 503

    daemon.reload({"upstream": {"health_path": "off"}})
    report = admin.get("/healthz/upstream")
    assert report.status == 200 and b"no upstream has a health_path" in report.body


def test_one_check_serves_all_workers_and_follows_a_reload(start_checking, upstream):
    barrier = upstream.hold(answer(200))
    daemon, admin = start_checking([upstream], workers=4, max_connections=1)
    barrier.wait_for_arrival()
    assert admin.get("/healthz/upstream").status == 503
    assert daemon.post("key").verdict == CREATED
    assert [x.target for x in upstream.requests] == ["/up?deep", "/charges"]

    daemon.reload({"upstream": {"health_path": "/other"}})
    wait_until(lambda: admin.get("/healthz/upstream").status == 200, "the new check to pass")
    assert upstream.requests[-1].target == "/other"
    barrier.release()


def test_an_address_that_refuses_gets_one_line(start_checking, upstream):
    upstream.stop()
    daemon, _ = start_checking([upstream])
    daemon.wait_for_line("fails its health check: Connection refused")
    assert len(daemon.lines("the upstream at")) == 1


@pytest.mark.parametrize("path, cause", [("up", "starts with /"), ("/a b", "holds a space")])
def test_a_bad_path_is_refused(new_daemon, path, cause):
    done = new_daemon({"upstream": {"health_path": path}}).run("-t")
    assert done.returncode and cause in done.stderr
