"""A store that comes back without what it acknowledged gets it from the daemons."""

import itertools
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Daemon, answer, free_port, wait_until
from harness.operator import leave_unknown, list_keys, metrics_of
from harness.verdicts import CREATED, IN_PROGRESS, NOT_STORED, REPLAYED, UNKNOWN


class ForgetfulRedis:
    def __init__(self, request):
        self.server = request.getfixturevalue("start_redis")(conf="appendonly no")

    def snapshot(self):
        self.server.call("SAVE")

    def crash(self):
        self.server.kill()

    def flush(self):
        self.server.call("FLUSHALL")


class ForgetfulPostgres:
    def __init__(self, request):
        self.server = request.getfixturevalue("postgres")
        self.copy = self.server.folder / "copy"

    def snapshot(self):
        self.server.stop()
        shutil.copytree(self.server.data, self.copy)
        self.server.start()

    def crash(self):
        self.server.crash()
        owner = self.server.data.stat()
        shutil.rmtree(self.server.data)
        shutil.copytree(self.copy, self.server.data)
        for path in [self.server.data, *self.server.data.rglob("*")]:
            shutil.chown(path, owner.st_uid, owner.st_gid)

    def flush(self):
        self.server.sql("TRUNCATE idemproxy_records")


@pytest.fixture(params=[ForgetfulRedis, ForgetfulPostgres], ids=["redis", "postgres"])
def forgetful(request):
    """A store that crash() takes back to its last snapshot()."""
    return request.param(request)


@pytest.fixture
def start_member(start_daemon, forgetful):
    def start(**store):
        daemon = start_daemon({"store": {"url": forgetful.server.url, **store},
                               "admin": {"listen": f"127.0.0.1:{free_port()}"}})
        assert daemon.post_until_settled(f"first on {daemon.port}").verdict == CREATED
        return daemon
    return start


def lose_writes(forgetful):
    forgetful.crash()
    forgetful.server.start()


def wait_for_polls(redis, count):
    """A daemon that recovers reads the roster 40 times a second, and any other 5 times."""
    start = int(redis.info("stats")["keyspace_hits"])
    wait_until(lambda: int(redis.info("stats")["keyspace_hits"]) >= start + count, "the polls")


def test_no_key_since_the_snapshot_runs_again(forgetful, start_member, start_daemon, upstream):
    one, two = start_member(), start_member()
    forgetful.snapshot()
    first = {f"k{n}": (one, two)[n % 2].post_until_settled(f"k{n}").body for n in range(200)}
    forgetful.crash()
    newcomer = start_daemon({"store": {"url": forgetful.server.url}})
    forgetful.server.start()

    daemons = itertools.cycle([newcomer, one, two])
    with ThreadPoolExecutor(6) as clients:
        retries = list(clients.map(Daemon.post_until_settled, daemons, first))
    assert [(x.verdict, x.body) for x in retries] == [(REPLAYED, x) for x in first.values()]
    assert upstream.executions() == 202
    assert metrics_of(one)["idemproxy_written_back_total"] >= 100
    one.wait_for_line("the store had lost")
    assert len(list_keys(one)) == 202


def test_with_remember_at_zero_they_do(forgetful, start_member, upstream):
    daemon = start_member(remember=0)
    forgetful.snapshot()
    assert daemon.post_until_settled("key").verdict == CREATED
    lose_writes(forgetful)
    assert daemon.post_until_settled("key").verdict == CREATED
    assert upstream.executions("key") == 2


def test_a_slow_daemon_is_waited_for(forgetful, start_member, upstream):
    slow, other = start_member(), start_member()
    forgetful.snapshot()
    assert slow.post_until_settled("key").verdict == CREATED
    assert other.post_until_settled("key").verdict == REPLAYED
    slow.pause()
    lose_writes(forgetful)
    wait_until(lambda: metrics_of(other)["idemproxy_store_recovering"], "the new server to be met")
    with other.begin("key") as retry:
        slow.resume()
        assert retry.read_response().verdict == REPLAYED
    assert upstream.executions("key") == 1


def test_it_is_waited_for_again_when_the_store_restarts_twice(start_daemon, start_redis, upstream):
    redis = start_redis(conf="appendonly no")
    slow, other = (start_daemon({"store": {"url": redis.url},
                                 "admin": {"listen": f"127.0.0.1:{free_port()}"}}) for _ in "ab")
    assert other.post_until_settled("first").verdict == CREATED
    assert slow.post_until_settled("key").verdict == CREATED
    redis.kill()
    redis.start()
    wait_until(lambda: len(redis.record_names()) == 2, "the write-back")
    seen = metrics_of(other)["idemproxy_written_back_total"]
    wait_for_polls(redis, 12)
    slow.pause()
    redis.kill()
    redis.start()
    wait_until(lambda: metrics_of(other)["idemproxy_written_back_total"] > seen, "the second")
    with other.begin("key") as retry:
        wait_for_polls(redis, 50)  # longer than the wait for daemons that nobody knows of
        slow.resume()
        assert retry.read_response().verdict == REPLAYED
    assert upstream.executions("key") == 1


@pytest.mark.parametrize("then", ["its daemon stops", "a retry is refused"])
def test_a_released_answer_does_not_return(forgetful, start_member, upstream, then):
    writer, other = start_member(), start_member()
    if then == "a retry is refused":
        forgetful.snapshot()
    before = {x["id"] for x in list_keys(writer)}
    assert writer.post_until_settled("key").verdict == CREATED
    record, = {x["id"] for x in list_keys(writer)} - before
    assert other.run("keys", "release", "--force", record).returncode == 0
    assert len(list_keys(writer)) == len(before)
    if then == "its daemon stops":
        other.stop()
        forgetful.snapshot()
    else:
        upstream.script(answer(429))
        assert other.post("key").status == 429
        wait_until(lambda: not metrics_of(other)["idemproxy_pending_writes"], "the release")
    lose_writes(forgetful)
    asked = writer if then == "its daemon stops" else other
    assert asked.post_until_settled("key").verdict == CREATED


@pytest.mark.parametrize("store_keeps", ["nothing", "the answer", "the erasure"])
def test_an_erased_answer_does_not_return(forgetful, start_member, upstream, store_keeps):
    writer, other = start_member(), start_member()
    if store_keeps == "nothing":
        forgetful.snapshot()
    assert writer.post_until_settled("key", path="/erased").verdict == CREATED
    if store_keeps == "the answer":
        forgetful.snapshot()
    [record] = wait_until(lambda: other.run("keys", "list", "--path", "/erased", "--json").stdout,
                          "the listing").splitlines()
    assert other.run("keys", "erase", "-", input=record).returncode == 0
    if store_keeps == "the erasure":
        other.stop()
        forgetful.snapshot()
    lose_writes(forgetful)
    assert writer.post_until_settled("key", path="/erased").verdict == NOT_STORED
    assert upstream.executions("key") == 1


@pytest.mark.parametrize("action", [["erase"], ["release", "--force"]], ids=["erase", "release"])
def test_nor_do_its_pieces(start_daemon, start_redis, upstream, action):
    redis = start_redis(conf="appendonly no")
    daemon = start_daemon({"store": {"url": redis.url},
                           "admin": {"listen": f"127.0.0.1:{free_port()}"}})
    bodies = {key: os.urandom(300_000) for key in ("gone", "kept")}
    for key, body in bodies.items():
        upstream.script(answer(201, body=body))
        assert daemon.post_until_settled(key, path=f"/{key}").verdict == CREATED
    wait_until(lambda: not metrics_of(daemon)["idemproxy_pending_writes"], "the answers")
    redis.call("SAVE")
    record = daemon.run("keys", "list", "--path", "/gone", "--json").stdout
    assert daemon.run("keys", *action, "-", input=record).returncode == 0
    names = set(redis.call("KEYS", "*"))
    redis.kill()
    redis.start()
    assert daemon.post_until_settled("kept", path="/kept").body == bodies["kept"]
    wait_until(lambda: set(redis.call("KEYS", "*")) == names, "the pieces to go")


def test_the_later_attempt_and_the_later_change_win(forgetful, start_member, upstream):
    one, two = start_member(), start_member()
    released, rerun, resolved = (leave_unknown(one, upstream, key)
                                 for key in ("released", "rerun", "resolved"))
    barrier, pending = upstream.begin_held(one, "refused", then=answer(429))
    forgetful.snapshot()

    barrier.release()
    assert pending.read_response().status == 429
    assert two.post_until_settled("resolved").verdict == UNKNOWN
    for command in (["release", released], ["release", rerun],
                    ["resolve", resolved, "--status", 201]):
        assert two.run("keys", *command).returncode == 0
    second_run = two.post("rerun")
    wait_until(lambda: not metrics_of(one)["idemproxy_pending_writes"], "the release")
    lose_writes(forgetful)

    for daemon in one, two:
        assert daemon.post_until_settled("rerun").body == second_run.body
        assert daemon.post_until_settled("resolved").verdict == REPLAYED
    assert [one.post(key).verdict for key in ("released", "refused")] == [CREATED] * 2
    assert [upstream.executions(key) for key in ("rerun", "resolved")] == [2, 1]


def test_a_running_request_stays_guarded_and_a_large_answer_loses_only_its_body(
        forgetful, start_member, upstream):
    one, two = start_member(), start_member()
    forgetful.snapshot()
    upstream.script(answer(201, bytes(40_000)), answer(201, bytes(1 << 20)))
    assert [one.post_until_settled(key).verdict for key in ("medium", "large")] == [CREATED] * 2
    barrier, pending = upstream.begin_held(one, "running")
    lose_writes(forgetful)

    assert [two.post_until_settled(key).verdict for key in ("medium", "large")] == [NOT_STORED] * 2
    assert two.post("running").verdict == IN_PROGRESS
    barrier.release()
    assert pending.read_response().body == two.post_until_settled("running").body
    assert upstream.executions() == 5


def test_a_flush_stays_flushed_even_after_a_restart(forgetful, start_member, upstream):
    daemon, other = start_member(), start_member()
    assert [daemon.post("a").verdict, daemon.post("b").verdict, other.post("c").verdict] == (
        [CREATED] * 3)
    forgetful.flush()
    assert daemon.post("a").verdict == CREATED
    for member in daemon, other:
        member.wait_for_line("was flushed")
    forgetful.snapshot()
    lose_writes(forgetful)
    assert [daemon.post_until_settled(key).verdict for key in "abc"] == [REPLAYED, CREATED, CREATED]


def test_a_new_store_costs_no_503(start_daemon, shared_store):
    assert start_daemon({"store": {**shared_store, "timeout": "600ms"}}).post("key").verdict == (
        CREATED)


def test_a_lease_that_lapsed_in_an_outage_is_not_taken_for_dead(start_daemon, upstream, redis,
                                                                start_relay):
    links = [start_relay(redis.port) for _ in range(2)]
    owner, other = (start_daemon({"store": {"url": f"redis://127.0.0.1:{link.port}",
                                            "timeout": "500ms"},
                                  "idempotency": {"lease": "2s", "processing_ttl": "1h"}})
                    for link in links)
    assert other.post_until_settled("first").verdict == CREATED
    barrier, pending = upstream.begin_held(owner, "key")
    for link in links:
        link.stop()
    wait_until(lambda: any(3_000_000 < redis.call("PTTL", name) < 3_600_000
                           for name in redis.record_names()), "the lease to lapse")
    links[1].start()
    retry = wait_until(lambda: (x := other.post("key")).status != 503 and x, "the store's return")
    assert retry.verdict == IN_PROGRESS
    links[0].start()
    barrier.release()
    assert pending.read_response().status == 201
    assert upstream.executions("key") == 1


def test_waiting_duplicates_whose_clients_left_never_run(start_daemon, upstream):
    daemon = start_daemon({"idempotency": {"wait": "1m"}})
    barrier, pending = upstream.begin_held(daemon, "key", then=answer(429))
    for _ in range(20):
        daemon.begin("key").close()
    daemon.wait_for_line(outcome="conflict", status=499, count=20)
    barrier.release()
    assert pending.read_response().outcome == "released"
    assert daemon.post("key").verdict == CREATED
    assert upstream.executions() == 2
