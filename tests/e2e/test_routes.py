"""[route NAME]: which one a request meets, and what it overrides."""

import pytest


@pytest.mark.parametrize("path, guarded", [
    ("/pay/1", True), ("/pay/1/", True), ("//pay///1", True), ("/x/../%70ay/./1", True),
    ("/pay/1?a=/b", True), ("/pay;v=2/1/;jsessionid=a", True),
    ("/pay", False), ("/pay/1/2", False), ("/payments/1", False),
])
def test_a_route_matches_the_normalised_path(start_daemon, upstream, path, guarded):
    daemon = start_daemon({"route pay": {"path": "/pay/*", "required": True}})
    assert daemon.post(path=path).code == ("key_missing" if guarded else None)
    assert [request.target for request in upstream.requests] == ([] if guarded else [path])


def test_the_first_match_applies_and_labels_the_access_line(start_daemon):
    daemon = start_daemon({"route partner": {"host": "partner.test", "path": "/**"},
                           "route charges": {"path": "/charges/**"}})
    daemon.post("a", headers={"Host": "Partner.test:8443"})
    daemon.post("b")
    daemon.post("c", path="/other")
    daemon.wait_for_line(outcome="created", count=3)
    assert sorted((line["route"], line["path"]) for line in daemon.lines(outcome="created")) == [
        ("charges", "/charges"), ("default", "/other"), ("partner", "/charges")]


def test_overrides_hold_for_their_route_alone(start_daemon, upstream):
    daemon = start_daemon({
        "route open": {"path": "/open", "enabled": False},
        "route orders": {"path": "/orders", "methods": "PUT", "key": "query:order"},
    })
    assert [daemon.post("key", "/open").outcome for _ in range(2)] == [None, None]
    assert daemon.post("key", "/orders?order=1").outcome is None
    assert [daemon.request("PUT", "/orders?order=1", body=b"").outcome for _ in range(2)] == [
        "created", "replayed"]
    assert [daemon.post("key").outcome for _ in range(2)] == ["created", "replayed"]
    assert upstream.executions() == 5


def test_a_route_has_its_own_upstream(start_daemon, start_upstream, upstream):
    reports = start_upstream()
    daemon = start_daemon({"route exports": {"path": "/exports/**", "upstream": "reports"},
                           "upstream reports": {"url": reports.url, "host_header": "reports.test"}})
    daemon.post("a", "/exports/1")
    daemon.get("/exports")
    daemon.post("b")
    assert [request.header("Host") for request in reports.requests] == ["reports.test"] * 2
    assert [request.header("Host") for request in upstream.requests] == ["shop.test"]


def test_a_route_has_its_own_timeout(start_daemon, upstream):
    daemon = start_daemon({"route quick": {"path": "/quick", "timeout": "100ms"}})
    barrier = upstream.hold(count=2)
    with daemon.begin("patient") as patient:
        barrier.wait_for_arrival()
        assert daemon.post("hasty", "/quick").code == "upstream_timeout"
        barrier.release()
        assert patient.read_response().outcome == "created"


def test_each_of_500_routes_is_found(start_daemon):
    daemon = start_daemon({f"route r{n}": {"path": f"/v1/r{n}/*", "key": f"header:Key-{n}"}
                           for n in range(500)})
    with daemon.connect() as connection:
        for n in range(0, 500, 7):
            response = connection.request(path=f"/v1/r{n}/x", body=b"", headers={f"Key-{n}": "k"})
            assert response.outcome == "created"
