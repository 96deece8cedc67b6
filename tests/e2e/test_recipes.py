"""The files in conf/examples/, as they stand: only their addresses are replaced."""

import json
import re
import select

import pytest

from harness import ROOT, Client, answer, free_port

EXAMPLES = ROOT / "conf/examples"


def name_the_user(call):
    """A credential is a user's name, a dot, and anything."""
    credential = call.request.header("Authorization") or call.request.header("Cookie")
    user = {"id": re.search(r"(\w+)\.", credential)[1], "livemode": ".test" not in credential}
    call.answer(200, json.dumps(user).encode(), {"Content-Type": "application/json"})


@pytest.fixture
def start_recipe(start_daemon, start_upstream, upstream, folder):
    """Questions go to a server of their own, so that `upstream` counts only requests."""
    asked = start_upstream()
    asked.default = name_the_user

    def start(name, *arguments):
        port, ini = free_port(), folder / f"{name}.ini"
        ini.write_text((EXAMPLES / ini.name).read_text().replace("_url = ", f"_url = {asked.url}"))
        start_daemon(arguments=["-c", ini, "--listen", f"127.0.0.1:{port}",
                                "--upstream", upstream.url, *arguments],
                     env={"IDEMPROXY_SERVER_DRAIN_TIMEOUT": "200ms"})
        return Client(("127.0.0.1", port))
    return start


def test_the_docs_list_each_recipe():
    listed = re.findall(r"\(\.\./conf/examples/(.*?)\)", (ROOT / "docs/recipes.md").read_text())
    assert sorted(listed) == sorted(path.name for path in EXAMPLES.iterdir())


@pytest.mark.parametrize("path", sorted(ROOT.glob("conf/**/*.ini")), ids=lambda path: path.name)
def test_a_line_that_gives_up_safety_says_so(path):
    harmless = re.compile(r"(listen|url|auth_url|trusted_proxies|path|wait) = .*"
                          r"|(required|enabled) = on|key = .*, default|ttl = \d+d")
    lines = path.read_text().splitlines()
    for above, line in zip(lines, lines[1:]):
        if re.match(r"\w+ = ", line) and not harmless.fullmatch(line):
            assert above.startswith("# Less safe than the default"), line


def assert_a_duplicate_waits_for_the_answer(upstream, begin):
    before = upstream.executions()
    barrier = upstream.hold()
    with begin() as first:
        barrier.wait_for_arrival()
        with begin() as duplicate:
            assert select.select([duplicate.socket], [], [], 0.3) == ([], [], [])
            barrier.release()
            assert duplicate.read_response().body == first.read_response().body
    assert upstream.executions() == before + 1


def test_payments(start_recipe, upstream, redis):
    api = start_recipe("payments", "--store", redis.url)
    alice, refreshed, sandbox, bob = ({"Authorization": f"Bearer {token}"}
                                      for token in ("alice.1", "alice.2", "alice.test", "bob.1"))

    first = api.post("1", "/v1/charges", headers=alice)
    assert api.post("1", "/v1/charges", headers=alice).body == first.body
    assert api.post("1", "/v1/charges", headers=refreshed).body == first.body
    for other in sandbox, bob:
        assert api.post("1", "/v1/charges", headers=other).outcome == "created"
    assert api.post("1", "/v1/refunds", headers=alice).code == "request_mismatch"
    assert api.post(None, "/v1/charges", headers=alice).code == "key_missing"

    for status in 500, 503:
        upstream.script(answer(status))
        assert [api.post(status, "/v1/charges", headers=alice).verdict for _ in range(2)] == [
            (status, "created", None), (status, "replayed", None)]
    assert upstream.executions() == 5
    assert_a_duplicate_waits_for_the_answer(
        upstream, lambda: api.begin("3", "/v1/charges", headers=alice))


def test_oauth(start_recipe, upstream):
    api = start_recipe("oauth")
    assert [api.post("order-1", headers={"Authorization": f"Bearer {token}"}).outcome
            for token in ("alice.1", "alice.2", "bob.1")] == ["created", "replayed", "created"]
    assert upstream.executions() == 2


def test_gateway(start_recipe, upstream):
    api = start_recipe("gateway")

    def post(tenant, user, token, host="api.test"):
        return api.post("key", headers={"X-Tenant-Id": tenant, "X-User-Id": user, "Host": host,
                                        "Authorization": f"Bearer {token}"})

    assert post("acme", "alice", "old").outcome == "created"
    assert post("acme", "alice", "refreshed").outcome == "replayed"
    assert post("acme", "bob", "bobs").code == "caller_mismatch"
    assert post("acme", "alice", "old", "sandbox.test").code == "caller_mismatch"
    assert post("globex", "alice", "another").outcome == "created"
    assert post("initech", None, "carols").outcome == "created"
    assert post("initech", None, "daves").code == "caller_mismatch"
    assert upstream.executions() == 3


def test_browser(start_recipe, upstream):
    site = start_recipe("browser")

    def begin(form, cookies="session=alice.1; _ga=1"):
        return site.begin(None, "/checkout", form.encode(), headers={
            "Content-Type": "application/x-www-form-urlencoded", "Cookie": cookies})

    def submit(*parts):
        with begin(*parts) as connection:
            return connection.read_response()

    upstream.script(answer(303, b"", {"Location": "/orders/1"}))
    assert submit("idempotency_key=k&card=good&csrf_token=1").outcome == "created"
    again = submit("idempotency_key=k&card=good&csrf_token=2", "_ga=2; session=alice.2")
    assert (again.status, again.header("Location")) == (303, "/orders/1")
    assert submit("idempotency_key=k&card=good", "session=bob.1").outcome == "created"
    assert submit("card=good").code == "key_missing"
    assert upstream.executions() == 2
    assert_a_duplicate_waits_for_the_answer(upstream, lambda: begin("idempotency_key=double"))


def test_webhooks_from_stripe(start_recipe, upstream):
    receiver = start_recipe("webhooks")
    upstream.default = lambda call: call.answer(
        400 if call.request.header("Stripe-Signature") == "wrong" else 200)

    def deliver(signature, pending=1):
        return receiver.post(None, "/webhooks/stripe",
                             b'{"id":"evt_1","pending_webhooks":%d}' % pending,
                             headers={"Stripe-Signature": signature}).verdict

    assert deliver("wrong") == (400, "released", None)
    assert deliver("t=1") == (200, "created", None)
    assert deliver("t=2", pending=0) == (200, "replayed", None)
    assert upstream.executions() == 2
    assert receiver.post(None, "/elsewhere").verdict == (200, None, None)


def test_an_event_reaches_each_of_its_receivers(start_recipe, upstream):
    receiver = start_recipe("webhooks")
    for host, query in [("a.test", ""), ("b.test", ""), ("a.test", "?shop=2")] * 2:
        receiver.post(None, "/webhooks/stripe" + query, b'{"id":"evt_1"}', headers={"Host": host})
    assert upstream.executions() == 3


def test_webhooks_from_github(start_recipe, upstream, redis):
    receiver = start_recipe("webhooks", "--store", redis.url)

    def deliver(guid):
        return receiver.post(None, "/webhooks/github", headers={"X-GitHub-Delivery": guid}).outcome

    assert [deliver("1"), deliver("1")] == ["created", "replayed"]
    redis.stop()
    assert deliver("2") == "bypassed"
    assert upstream.executions() == 2
