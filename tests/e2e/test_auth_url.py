"""`auth_url`: the application says who is calling."""

import gzip
import json

import pytest

from harness import Barrier, answer, free_port, hang_up, wait_until
from harness.operator import metrics_of, show_key
from harness.verdicts import CALLER_MISMATCH, CREATED, KEY_MISSING, PASSED, REPLAYED

UNAVAILABLE = (503, "rejected", "auth_unavailable")
JSON = {"Content-Type": "application/json"}


def bearer(token, **more):
    return {"headers": {"Authorization": f"Bearer {token}", **more}}


def me(call):
    """A token is a user's name, a dot, and anything."""
    user = (call.request.header("Authorization") or "Bearer .")[7:].split(".")[0]
    if user:
        call.answer(200, json.dumps({"id": user}).encode(), JSON)
    else:
        call.answer(401, b"who?", {"WWW-Authenticate": "Bearer"})


@pytest.fixture
def auth(start_upstream):
    server = start_upstream()
    server.default = me
    return server


@pytest.fixture
def start_asking(start_daemon, auth):
    def start(store=None, **options):
        return start_daemon({
            "server": {"workers": 1}, "store": store,
            "admin": {"listen": f"127.0.0.1:{free_port()}"},
            "idempotency": {"auth_url": auth.url + "/me", "auth_user": "json:/id", **options}})
    return start


def test_a_refreshed_token_gets_its_replay_and_another_user_does_not(start_asking, upstream, store):
    daemon = start_asking(store)
    first = daemon.post("key", **bearer("ann.1", Cookie="session=1"))
    retry = daemon.post("key", **bearer("ann.2", Cookie="session=2"))
    assert (first.verdict, retry.verdict, retry.body) == (CREATED, REPLAYED, first.body)
    assert daemon.post("key", **bearer("bob.1")).verdict == CALLER_MISMATCH
    assert daemon.wait_for_line(outcome="mismatch")["differs"] == "user"
    assert upstream.executions() == 1


def test_other_headers_still_set_callers_apart(start_asking):
    daemon = start_asking()
    assert daemon.post("key", **bearer("ann.1", Account="a")).verdict == CREATED
    assert daemon.post("key", **bearer("ann.1", Account="b")).verdict == CALLER_MISMATCH


def test_with_user_in_the_scope_keys_cannot_collide(start_asking, upstream):
    daemon = start_asking(scope="endpoint, user")
    tokens = ("ann.1", "bob.1", "ann.2", "bob.2")
    bodies = [daemon.post("order-1", **bearer(token)).body for token in tokens]
    assert bodies[:2] == bodies[2:] and upstream.executions() == 2
    where = ["--key", "order-1", "--path", "/charges", "--header", "Host: shop.test"]
    bobs = daemon.wait_for_line(count=2, outcome="created")
    assert show_key(daemon, *where, "--user", "bob")["id"] == bobs["id"]
    assert "give --user" in daemon.run("keys", "show", *where).stderr


@pytest.mark.parametrize("status", [302, 401, 403])
def test_a_refusal_reaches_the_client_and_nothing_is_replayed(start_asking, upstream, auth, status):
    daemon = start_asking(auth_cache=0)
    assert daemon.post("key", **bearer("ann.1")).verdict == CREATED
    auth.default = answer(status, b"log in", {"Location": "/login", "Set-Cookie": "s="})
    for key in ("key", "new"):
        refused = daemon.post(key, **bearer("ann.1"))
        assert (refused.status, refused.outcome, refused.body) == (status, "rejected", b"log in")
        assert (refused.header("Location"), refused.header("Set-Cookie")) == ("/login", "s=")
    auth.default = me
    assert daemon.post("new", **bearer("ann.1")).verdict == CREATED
    assert upstream.executions() == 2


FAILURES = {
    "500": (answer(500), "it answered 500"),
    "404": (answer(404), "it answered 404"),
    "a hang-up": (hang_up, "auth_url failed"),
    "silence": (Barrier(), "within ask_timeout"),
    "a login page": (answer(200, b"<html>", {"Content-Type": "text/html"}), "not valid JSON"),
    "null": (answer(200, b'{"id":null}', JSON), "auth_user"),
    "false": (answer(200, b'{"id":false}', JSON), "auth_user"),
    "zero": (answer(200, b'{"id":0}', JSON), "auth_user"),
    "a missing slash": (answer(301, b"", {"Location": "/me/"}), "redirects to itself"),
    "empty": (answer(200, b'{"id":""}', JSON), "auth_user"),
    "an object": (answer(200, b'{"id":{}}', JSON), "auth_user"),
    "two users": (answer(200, b'{"id":"a","id":"b"}', JSON), "auth_user"),
    "too large": (answer(200, b'{"id":"a"}' + b" " * (256 << 10), JSON), "over 256 KiB"),
}


@pytest.mark.parametrize("case", FAILURES)
def test_any_other_answer_is_503_and_is_not_remembered(start_asking, upstream, auth, case):
    daemon = start_asking(ask_timeout="500ms" if case == "silence" else None,
                          on_store_error="pass")
    auth.default, cause = FAILURES[case]
    refused = daemon.post("key", **bearer("ann.1"))
    assert refused.verdict == UNAVAILABLE and refused.header("Retry-After")
    assert cause in daemon.wait_for_line(auth="unavailable")["cause"]
    assert upstream.executions() == 0
    auth.default = me
    assert daemon.post("key", **bearer("ann.1")).verdict == CREATED


def test_a_user_may_be_several_values_from_a_compressed_answer(start_asking, auth):
    daemon = start_asking(auth_user="header:X-Tenant + json:/id + json:/live", auth_cache=0)

    def post_as(tenant, user, live):
        body = gzip.compress(json.dumps({"id": user, "live": live}).encode())
        auth.script(answer(200, body, {**JSON, "Content-Encoding": "gzip", "X-Tenant": tenant}))
        return daemon.post("key").verdict

    assert [post_as("a", 12, True), post_as("a", 12, True)] == [CREATED, REPLAYED]
    for other in (("a", 12, False), ("a1", 2, True), ("b", 12, True)):
        assert post_as(*other) == CALLER_MISMATCH


def test_the_question_goes_to_the_routes_upstream(start_daemon, upstream):
    daemon = start_daemon({"idempotency": {"auth_url": "/me", "auth_user": "json:/id"}})
    upstream.script(me)
    daemon.post("key", "/charges?a=b", headers={
        "Authorization": "Bearer ann", "Cookie": "a=b", "X_Forwarded_Method": "GET", **JSON,
        "Range": "bytes=0-1", "If-None-Match": "*", "Idempotency-Attempt": "1"})
    question, _ = upstream.requests
    assert (question.method, question.target) == ("GET", "/me")
    expected = {"Host": ["shop.test"], "Cookie": ["a=b"], "X-Forwarded-Method": ["POST"],
                "X-Forwarded-Uri": ["/charges?a=b"], "X_Forwarded_Method": [], "Range": [],
                "Content-Length": [], "Content-Type": [], "If-None-Match": [],
                "Idempotency-Attempt": []}
    assert {name: question.values(name) for name in expected} == expected


def test_questions_use_tls_and_share_a_connection(start_daemon, start_upstream, authority):
    auth = start_upstream(tls=authority.server_context(authority.issue("localhost")))
    auth.default = me
    config = {"server": {"workers": 1},
              "idempotency": {"auth_url": f"https://localhost:{auth.port}/me",
                              "auth_user": "json:/id"}}
    assert start_daemon(config).post("key", **bearer("ann")).verdict == UNAVAILABLE
    daemon = start_daemon(config, env={"SSL_CERT_FILE": authority.cert})
    assert [daemon.post("key", **bearer(f"ann.{x}")).verdict for x in "12"] == [CREATED, REPLAYED]
    assert auth.requests[0].header("Host") == f"localhost:{auth.port}"
    assert auth.connections == 2


def test_requests_that_are_not_guarded_ask_nothing(start_asking, auth):
    daemon = start_asking(key="json:/key")
    assert [daemon.get().verdict, daemon.post(headers=JSON).verdict] == [PASSED, PASSED]
    daemon.reload({"idempotency": {"required": True}})
    assert daemon.post(headers=JSON).verdict == KEY_MISSING
    assert auth.executions() == 0


def test_an_answer_is_remembered_only_for_the_same_credentials(start_asking, auth):
    daemon = start_asking(auth_cache="1h", caller_ignore="header:X-Act-As, cookie:*")
    for key in "abc":
        daemon.post(key, **bearer("ann.1", **{"X-Request-Id": key, "traceparent": key}))
    assert auth.executions() == 1
    others = [bearer("ann.2"), bearer("ann.1", Cookie="s=1"), bearer("ann.1", DPoP="proof"),
              bearer("ann.1", Host="other.test"), bearer("ann.1", **{"X-Act-As": "bob"}),
              {**bearer("ann.1"), "path": "/refunds"}, {**bearer("ann.1"), "path": "/charges?u=2"}]
    for other in others:
        daemon.post("d", **other)
    assert auth.executions() == 1 + len(others)
    assert metrics_of(daemon)['idemproxy_auth_total{result="cached"}'] == 2


def test_a_revoked_token_stops_working_after_auth_cache(start_asking, auth):
    daemon = start_asking(auth_cache="100ms")
    daemon.post("key", **bearer("ann.1"))
    auth.default = answer(401)
    wait_until(lambda: daemon.post("key", **bearer("ann.1")).status == 401)


def begin_sharing(daemon, auth, then):
    """Twenty requests that need one question, which is held."""
    daemon.reload({"log": {"level": "debug"}})
    barrier = auth.hold(then)
    pending = [daemon.begin(f"key-{x}", **bearer("ann.1")) for x in range(20)]
    daemon.wait_for_line("-> auth", 20)
    barrier.wait_for_arrival()
    return barrier, pending


def test_requests_share_a_question_even_if_the_first_leaves(start_asking, auth):
    barrier, pending = begin_sharing(start_asking(auth_cache=0), auth, me)
    pending.pop(0).reset()
    barrier.release()
    assert {x.read_response().verdict for x in pending} == {CREATED}
    assert auth.executions() == 1


def test_a_refusal_and_its_cookie_are_never_shared(start_asking, auth):
    def auth_refuses(call):
        call.answer(302, b"", {"Location": "/login", "Set-Cookie": f"session={call.number}"})
    auth.default = auth_refuses
    barrier, pending = begin_sharing(start_asking(), auth, auth_refuses)
    barrier.release()
    assert len({x.read_response().header("Set-Cookie") for x in pending}) == 20


def test_the_daemon_stops_while_requests_wait_for_an_answer(start_asking, auth, upstream):
    daemon = start_asking()
    _, pending = begin_sharing(daemon, auth, me)
    daemon.stop()
    assert (daemon.process.returncode, upstream.executions(), auth.executions()) == (0, 0, 1)


def test_a_record_from_before_auth_url_is_still_replayed(daemon, upstream, auth):
    daemon.post("key", **bearer("ann.1"))
    daemon.reload({"idempotency": {"auth_url": auth.url, "auth_user": "json:/id"}})
    assert daemon.post("key", **bearer("ann.1")).verdict == REPLAYED
    assert daemon.post("key", **bearer("bob.1")).verdict == CALLER_MISMATCH


def test_without_auth_url_a_users_record_is_replayed_to_nobody(start_asking):
    daemon = start_asking()
    daemon.post("key", **bearer("ann.1"))
    daemon.reload({"idempotency": {"auth_url": "off"}})
    assert daemon.post("key").verdict == CALLER_MISMATCH
    assert daemon.post("key", **bearer("bob.1")).verdict == CALLER_MISMATCH


@pytest.mark.parametrize("caller", ["host", "host, header:Tenant", "host, header:Missing", "user"])
def test_a_configured_caller_does_not_lose_the_user(start_asking, caller):
    daemon = start_asking(caller=caller)
    daemon.post("key", **bearer("ann.1", Tenant="a"))
    assert daemon.post("key", **bearer("ann.2", Tenant="a")).verdict == REPLAYED
    assert daemon.post("key", **bearer("bob.1", Tenant="a")).verdict == CALLER_MISMATCH


def test_a_users_name_in_a_header_is_taken_as_it_is(start_asking, auth):
    daemon = start_asking(auth_user="header:X-User", auth_cache=0)
    auth.script(*(answer(200, b"", {"X-User": name}) for name in ("ann", '"ann"')))
    assert [daemon.post("key").verdict for _ in range(2)] == [CREATED, CALLER_MISMATCH]


@pytest.mark.parametrize("name, others", [("X-Forwarded-For", {"Authorization": "Bearer shared"}),
                                          ("Origin", {})])
def test_a_user_who_is_known_by_where_they_are_is_not_taken_for_another(start_asking, auth, name,
                                                                        others):
    daemon = start_asking(auth_user="header:X-User")
    daemon.reload({"server": {"trusted_proxies": "127.0.0.1"}})
    auth.default = lambda call: call.answer(200, b"", {"X-User": call.request.header(name)})
    verdicts = [daemon.post("key", headers={name: x, **others}).verdict for x in ("::2", "::3")]
    assert verdicts == [CREATED, CALLER_MISMATCH]


@pytest.mark.parametrize("options, message", [
    ({"scope": "endpoint, user"}, "user needs auth_url"),
    ({"caller": "user"}, "user needs auth_url"),
    ({"auth_url": "/me"}, "needs auth_user"),
    ({"auth_url": "me", "auth_user": "json:/id"}, "start with /, http:// or https://"),
    ({"auth_url": "/me", "auth_user": "cookie:id"}, "is not in an answer"),
    ({"auth_url": "/me", "auth_user": "json:/a, json:/b"}, 'join the values with "+"'),
    ({"settle_url": "/a b"}, "holds a space"),
    ({"settle_url": "http://user:secret@127.0.0.1/"}, "settle_url"),
])
def test_mistakes_are_named(new_daemon, options, message):
    done = new_daemon({"idempotency": options}).run("-t")
    assert done.returncode != 0 and message in done.stderr
