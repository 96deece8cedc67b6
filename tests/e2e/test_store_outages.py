"""The store fails before, during or after a request."""

import pytest

from harness import answer, wait_until
from harness.verdicts import CREATED, PASSED, REPLAYED, STORE_UNAVAILABLE


@pytest.fixture
def link(start_relay, shared_store):
    """The network to the store. `link.store` is the [store] section that goes through it."""
    front, _, back = shared_store["url"].rpartition(":")
    port, slash, database = back.partition("/")
    relay = start_relay(int(port))
    url = f"{front}:{relay.port}{slash}{database}"
    relay.store = {**shared_store, "url": url, "timeout": "1s"}
    return relay


@pytest.fixture
def start_linked(start_daemon, link):
    """With one worker, so that one answered request shows that the store is connected."""
    def start(**idempotency):
        daemon = start_daemon(
            {"server": {"workers": 1}, "store": link.store, "idempotency": idempotency})
        wait_until(lambda: daemon.post("warm").outcome == "replayed", "the store")
        return daemon
    return start


def test_a_store_that_is_down_refuses_before_the_upstream_sees_anything(
        start_daemon, upstream, link):
    link.stop()
    daemon = start_daemon({"store": link.store})
    refusal = daemon.post("key")
    assert refusal.verdict == STORE_UNAVAILABLE
    assert int(refusal.header("Retry-After")) >= 1
    assert not upstream.heads
    assert daemon.post().verdict == PASSED
    link.start()
    assert daemon.post_until_settled("key").verdict == CREATED


def test_on_store_error_pass_runs_the_request_unguarded(start_linked, upstream, link):
    daemon = start_linked(on_store_error="pass")
    link.stop()
    assert [daemon.post("key").verdict for _ in range(2)] == [(201, "bypassed", None)] * 2
    assert upstream.executions("key") == 2


def test_but_not_a_large_retry_that_has_met_its_record(start_daemon, start_redis, upstream):
    redis = start_redis()
    daemon = start_daemon({"store": {"url": redis.url}, "idempotency": {"on_store_error": "pass"}})
    wait_until(lambda: daemon.post("warm").outcome == "replayed", "the store")
    body = b'{"text": "%s"}' % (b"x" * 300_000)
    headers = [("Content-Type", "application/json")]
    assert daemon.post("key", body=body, headers=headers).verdict == CREATED
    redis.call("ACL", "SETUSER", "default", "-set")  # it can look, but then not claim
    assert daemon.post("key", body=body + b" ", headers=headers).verdict == STORE_UNAVAILABLE
    assert upstream.executions("key") == 1


def test_a_store_that_is_still_connecting_is_waited_for(start_daemon, link):
    link.replies.hold()
    daemon = start_daemon({"store": {**link.store, "timeout": "20s"}})
    pending = daemon.begin("key")
    link.replies.wait_for_traffic()
    assert daemon.get().verdict == PASSED
    link.replies.resume()
    assert pending.read_response().verdict == CREATED


def test_a_claim_whose_reply_was_lost_is_released(start_linked, upstream, link):
    daemon = start_linked()
    link.replies.drop()
    assert daemon.post("key").verdict == STORE_UNAVAILABLE
    link.cut()
    link.replies.resume()
    assert daemon.post_until_settled("key").verdict == CREATED
    assert upstream.executions("key") == 1


def test_a_claim_that_lands_after_its_release_is_released_again(start_daemon, start_relay, redis):
    link = start_relay(redis.port)
    store = {"url": f"redis://127.0.0.1:{link.port}", "timeout": "1s"}
    daemon = start_daemon({"server": {"workers": 1}, "store": store})
    daemon.post_until_settled("warm")
    link.requests.hold()
    assert daemon.post("key").verdict == STORE_UNAVAILABLE

    # The claim stays on its way, in the old connection, while new ones work.
    delayed, link.requests = link.requests, type(link.requests)()
    daemon.post_until_settled("later")
    redis.call("CONFIG", "RESETSTAT")
    delayed.resume()
    wait_until(lambda: "cmdstat_set" in redis.info("commandstats"), "the claim to land")
    assert daemon.post_until_settled("key").verdict == CREATED


@pytest.mark.parametrize("status, retry", [(201, REPLAYED), (429, CREATED)])
def test_a_result_or_release_lands_once_the_store_is_back(
        start_linked, start_daemon, upstream, link, shared_store, status, retry):
    daemon, other = start_linked(), start_daemon({"store": shared_store})
    barrier, pending = upstream.begin_held(daemon, "key", then=answer(status))
    link.stop()
    barrier.release()
    first = pending.read_response()
    assert (first.status, first.outcome) == (status, "complete_error")
    assert other.post("key").outcome == "conflict"
    link.start()
    assert other.post_until_settled("key").verdict == retry
    assert upstream.executions("key") == (2 if retry == CREATED else 1)


def test_other_daemons_replay_once_a_killed_redis_is_back(start_daemon, upstream, redis):
    daemon, other = [start_daemon({"store": {"url": redis.url}}) for _ in range(2)]
    barrier, pending = upstream.begin_held(daemon, "key")
    redis.kill()
    barrier.release()
    first = pending.read_response()
    assert (first.status, first.outcome) == (201, "complete_error")
    assert other.post("new").verdict == STORE_UNAVAILABLE
    redis.start()
    retry = other.post_until_settled("key")
    assert (retry.verdict, retry.body) == (REPLAYED, first.body)
    assert upstream.executions() == 1


@pytest.mark.parametrize("store", ["sqlite", "memory"], indirect=True)
def test_a_full_store_refuses_new_keys_and_still_replays(start_daemon, upstream, store):
    daemon = start_daemon({"store": {**store, "max_size": "1MiB"}})
    upstream.default = answer(body=bytes(range(256)) * 240)
    outcomes = [daemon.post(f"key-{number}").outcome for number in range(40)]
    assert (outcomes[0], outcomes[-1]) == ("created", "store_error")
    assert upstream.executions() == 40 - outcomes.count("store_error")
    assert daemon.post("key-0").verdict == REPLAYED
