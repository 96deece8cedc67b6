"""`settle_url`: the application says whether a doubtful attempt took effect."""

import concurrent.futures
import gzip
import os

import pytest

from harness import Barrier, answer, free_port, hang_up, raw, reset, wait_until
from harness.operator import leave_unknown, metrics_of, show_key
from harness.verdicts import (
    CALLER_MISMATCH, CREATED, NOT_STORED, REPLAYED, REQUEST_MISMATCH, UNKNOWN)


def verdict(word, status=201, body=b'{"charge":7}', headers=()):
    def step(call):
        echo = ("Idempotency-Attempt", call.request.header("Idempotency-Attempt"))
        call.answer(status, body, [echo, ("Idempotency-Record", word), *headers])
    return step


@pytest.fixture
def settler(start_upstream):
    return start_upstream()


@pytest.fixture
def start_settling(start_daemon, settler):
    def start(store=None, **options):
        return start_daemon({"store": store,
                             "admin": {"listen": f"127.0.0.1:{free_port()}"},
                             "idempotency": {"settle_url": settler.url + "/settle", **options}})
    return start


def post_until_asked(daemon, settler, key="key"):
    """A daemon asks about a key only once a second."""
    asked = settler.executions()
    return wait_until(lambda: (x := daemon.post(key)) and settler.executions() > asked and x)


def test_keep_gives_the_retry_the_answer_and_records_it(start_settling, upstream, settler, store):
    daemon = start_settling(store)
    record_id = leave_unknown(daemon, upstream, "key")
    settler.script(verdict("keep", headers=[("Location", "/charges/7")]))
    for _ in range(2):
        retry = daemon.post("key")
        assert (retry.verdict, retry.body) == (REPLAYED, b'{"charge":7}')
        assert retry.header("Location") == "/charges/7"
        assert retry.header("Idempotency-Record") is None
    assert (upstream.executions(), settler.executions()) == (1, 1)
    assert show_key(daemon, record_id)["state"] == "done"
    assert "headers" not in show_key(daemon, record_id), "it is sealed under the caller's key"
    daemon.wait_for_line(outcome="replayed", verdict="keep")
    assert metrics_of(daemon)['idemproxy_settle_total{verdict="keep"}'] == 1


def test_release_runs_the_retry_as_a_new_attempt(start_settling, upstream, settler, store):
    daemon = start_settling(store)
    leave_unknown(daemon, upstream, "key")
    settler.script(verdict("release", 200))
    assert daemon.post("key").verdict == CREATED
    assert daemon.post("key").verdict == REPLAYED
    first, second = (x.header("Idempotency-Attempt") for x in upstream.requests)
    assert settler.requests[0].header("Idempotency-Attempt") == first != second
    daemon.wait_for_line(outcome="created", verdict="release", attempt=second)
    daemon.wait_for_line(f"the attempt {first} never will")


def test_the_question_has_the_clients_headers_and_no_body(start_daemon, upstream):
    daemon = start_daemon({"idempotency": {"settle_url": "/settle?v=1"}})
    headers = {"Authorization": "Bearer a", "Content-Type": "application/json", "If-Match": '"1"',
               "X-Forwarded-Uri": "/other", "Idempotency-Attempt-Age": "999",
               "X-HTTP-Method-Override": "DELETE"}
    leave_unknown(daemon, upstream, "key", "/charges?a=b", headers)
    upstream.script(verdict("keep"))
    assert daemon.post("key", "/charges?a=b", headers=headers).verdict == REPLAYED
    first, question = upstream.requests
    assert (question.method, question.target, question.body) == ("POST", "/settle?v=1", b"")
    expected = {"Host": ["shop.test"], "Idempotency-Key": ["key"], "Authorization": ["Bearer a"],
                "X-Forwarded-Method": ["POST"], "X-Forwarded-Uri": ["/charges?a=b"],
                "Idempotency-Attempt": first.values("Idempotency-Attempt"),
                "Content-Length": ["0"], "Content-Type": [], "If-Match": [],
                "X-HTTP-Method-Override": []}
    assert {name: question.values(name) for name in expected} == expected
    [age] = question.values("Idempotency-Attempt-Age")
    assert 0 <= int(age) < 60


NO_VERDICTS = {
    "no echo": (answer(200, b"", {"Idempotency-Record": "release"}), "without echoing"),
    "another attempt": (answer(200, b"", {"Idempotency-Record": "release",
                                          "Idempotency-Attempt": "0" * 32}), "without echoing"),
    "no word": (verdict("maybe"), "without Idempotency-Record"),
    "a stock 404": (answer(404), "it answered 404"),
    "a hang-up": (hang_up, "gave no verdict"),
    "silence": (Barrier(), "within ask_timeout"),
    "half an answer": (lambda call: raw(
        b"HTTP/1.1 201 OK\r\nIdempotency-Record: keep\r\nContent-Length: 9\r\n"
        b"Idempotency-Attempt: %s\r\n\r\nhalf"
        % call.request.header("Idempotency-Attempt").encode(), hang_up)(call), "gave no verdict"),
}


@pytest.mark.parametrize("case", NO_VERDICTS)
def test_anything_else_leaves_the_key_unknown(start_settling, upstream, settler, case):
    settler.default, cause = NO_VERDICTS[case]
    daemon = start_settling(ask_timeout="200ms" if case == "silence" else None)
    leave_unknown(daemon, upstream, "key")
    retry = daemon.post("key")
    assert (retry.verdict, retry.header("Retry-After")) == (UNKNOWN, "1")
    assert "Retry with the same key" in retry.json["detail"]
    assert cause in daemon.wait_for_line(outcome="unknown", verdict="none")["cause"]
    assert upstream.executions() == 1


def test_a_key_is_asked_about_once_a_second_until_it_is_settled(start_settling, upstream, settler):
    daemon = start_settling()
    leave_unknown(daemon, upstream, "key")
    settler.script(answer(503), answer(503), verdict("keep"))
    retries = 1
    while daemon.post("key").verdict == UNKNOWN:
        retries += 1
    assert settler.executions() == 3 < retries
    assert int(settler.requests[2].header("Idempotency-Attempt-Age")) >= 1


def test_an_error_in_doubt_is_replayed_until_there_is_a_verdict(start_settling, upstream, settler):
    daemon = start_settling()
    upstream.script(answer(500, b"oops"))
    settler.script(answer(409), verdict("keep"))
    assert daemon.post("key").verdict == (500, "created", None)
    assert post_until_asked(daemon, settler).verdict == (500, "replayed", None)
    assert post_until_asked(daemon, settler).verdict == REPLAYED
    assert upstream.executions() == 1


def test_a_kept_error_is_final(start_settling, upstream, settler):
    daemon = start_settling()
    record_id = leave_unknown(daemon, upstream, "key")
    settler.script(verdict("keep", 500))
    assert daemon.post("key").verdict == (500, "replayed", None)
    assert not show_key(daemon, record_id).get("in_doubt")


def test_only_the_same_caller_with_the_same_request_asks(start_settling, upstream, settler):
    daemon = start_settling()
    settler.default = verdict("release")
    leave_unknown(daemon, upstream, "key")
    assert daemon.post("key", headers={"Authorization": "Bearer b"}).verdict == CALLER_MISMATCH
    assert daemon.post("key", body=b"{}").verdict == REQUEST_MISMATCH
    assert (upstream.executions(), settler.executions()) == (1, 0)


def test_an_attempt_from_before_settle_url_is_not_asked_about(daemon, upstream, settler):
    settler.default = verdict("release")
    leave_unknown(daemon, upstream, "key")
    daemon.reload({"idempotency": {"settle_url": settler.url}})
    retry = daemon.post("key")
    assert (retry.verdict, retry.header("Retry-After")) == (UNKNOWN, None)
    assert (upstream.executions(), settler.executions()) == (1, 0)


def test_an_attempt_of_a_killed_daemon_is_settled(start_settling, upstream, settler, durable_store):
    daemon = start_settling(durable_store, lease="1s")
    settler.default = verdict("keep")
    _, pending = upstream.begin_held(daemon, "key")
    daemon.kill()
    pending.close()
    daemon.start()
    assert daemon.post_until_settled("key").verdict == REPLAYED
    assert upstream.executions() == 1


@pytest.mark.parametrize("word, late_answer, expected", [
    ("keep", answer(201), CREATED),
    ("release", answer(503, headers={"Retry-After": "1"}), (503, "released", None)),
    # In these, the application breaks its word.
    ("keep", answer(503, headers={"Retry-After": "1"}), (503, "stale", None)),
    ("release", answer(201), (201, "stale", None)),
])
def test_an_attempt_that_ends_after_its_verdict_is_stale_only_if_the_two_disagree(
        start_settling, upstream, settler, shared_store, word, late_answer, expected):
    owner, other = (start_settling({**shared_store, "timeout": "20s"}, lease="1s") for _ in "ab")
    settler.default = verdict(word)
    barrier, pending = upstream.begin_held(owner, "key", then=late_answer)
    owner.pause()
    settled = other.post_until_settled("key")
    assert settled.verdict == (REPLAYED if word == "keep" else CREATED)
    barrier.release()
    owner.resume()
    assert pending.read_response().verdict == expected
    retry = owner.post("key")
    assert (retry.verdict, retry.body) == (REPLAYED, settled.body)
    assert upstream.executions() == (1 if word == "keep" else 2)


def test_of_racing_retries_on_several_daemons_one_runs(start_settling, upstream, settler,
                                                       shared_store):
    daemons = [start_settling(shared_store, wait="20s") for _ in range(3)]
    leave_unknown(daemons[0], upstream, "key")
    barrier = settler.hold(verdict("release"), count=3)
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        retries = [pool.submit(daemon.post, "key") for daemon in daemons]
        barrier.wait_for_arrival(3)
        barrier.release()
    assert sorted(x.result().verdict for x in retries) == [CREATED, REPLAYED, REPLAYED]
    assert upstream.executions() == 2


@pytest.mark.parametrize("word", ["keep", "release"])
def test_a_late_verdict_leaves_a_later_attempt_alone(start_settling, upstream, settler, word):
    daemon = start_settling()
    record_id = leave_unknown(daemon, upstream, "key")
    barrier, retry = settler.begin_held(daemon, "key", then=verdict(word))
    assert daemon.run("keys", "release", record_id).returncode == 0
    leave_unknown(daemon, upstream, "key")
    barrier.release()
    assert retry.read_response().verdict == UNKNOWN
    assert upstream.executions() == 2


def test_a_verdict_is_applied_though_its_client_has_left(start_settling, upstream, settler):
    daemon = start_settling()
    record_id = leave_unknown(daemon, upstream, "key")
    barrier, retry = settler.begin_held(daemon, "key", then=verdict("keep"))
    retry.reset()
    barrier.release()
    wait_until(lambda: show_key(daemon, record_id)["state"] == "done")


def test_a_large_answer_is_kept_up_to_max_stored_response(start_settling, upstream, settler, store):
    daemon = start_settling(store, max_stored_response="1MiB")
    body = os.urandom(1 << 20)
    settler.script(verdict("keep", body=body), verdict("keep", body=body + b"!"))
    for key in ("fits", "too large"):
        leave_unknown(daemon, upstream, key)
    assert daemon.post("fits").body == body
    assert daemon.post("too large").verdict == NOT_STORED
    assert upstream.executions() == 2


def test_a_compressed_answer_is_decoded_for_a_retry_that_needs_it(start_settling, upstream,
                                                                  settler):
    daemon = start_settling()
    leave_unknown(daemon, upstream, "key")
    settler.script(verdict("keep", 201, gzip.compress(b"paid"), [("Content-Encoding", "gzip")]))
    assert daemon.post("key", headers={"Accept-Encoding": "gzip"}).verdict == REPLAYED
    assert daemon.post("key").body == b"paid"


def test_a_record_that_was_written_back_is_not_asked_about(start_settling, upstream, settler,
                                                           start_redis):
    redis = start_redis(conf="appendonly no")
    daemon = start_settling({"url": redis.url})
    settler.default = verdict("release")
    leave_unknown(daemon, upstream, "key")
    redis.kill()
    redis.start()
    assert daemon.post_until_settled("key").verdict == UNKNOWN
    assert (upstream.executions(), settler.executions()) == (1, 0)
    assert metrics_of(daemon)["idemproxy_blocked_requests_total"] == 1


def test_keys_that_can_settle_themselves_move_no_alerts_counter(start_settling, upstream):
    daemon = start_settling()
    upstream.script(reset, answer(500))
    assert [daemon.post(key).status for key in ("a", "a", "b", "b")] == [502, 502, 500, 500]
    metrics = metrics_of(daemon)
    assert metrics["idemproxy_settleable_keys_total"] == 2
    assert [metrics[f"idemproxy_{name}_total"]
            for name in ("unknown_keys", "in_doubt_keys", "blocked_requests")] == [0, 0, 0]
