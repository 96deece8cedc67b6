"""`previous_url` and `previous_scope`: changing where keys are kept, without forgetting any."""

import collections
import itertools
import os
import random
import threading

import pytest

from harness import answer, free_port, reset, wait_until
from harness.operator import admin_of, leave_unknown, list_keys, show_key
from harness.verdicts import (
    CALLER_MISMATCH, CREATED, IN_PROGRESS, NOT_STORED, REPLAYED, STORE_UNAVAILABLE, UNKNOWN)

Move = collections.namedtuple("Move", "old both new")
_numbers = itertools.count()
TENANT = {"headers": {"X-Tenant": "a"}}


def between_stores(old, new):
    previous = {f"previous_{name}": value for name, value in old.items()}
    unset = dict.fromkeys(previous)
    return Move({"store": {**old, **unset}}, {"store": {**new, **previous}},
                {"store": {**new, **unset}})


def between_scopes(store, old="endpoint", new="global, header:X-Tenant"):
    def config(scope, previous):
        return {"store": store, "idempotency": {"scope": scope, "previous_scope": previous}}
    return Move(config(old, None), config(new, old), config(new, None))


@pytest.fixture(params=["store", "scope", "prefix", "store and scope"])
def move(request, session_redis, session_postgres):
    redis, other, postgres = ({"url": server.url, "prefix": f"move{next(_numbers)}"}
                              for server in (session_redis, session_redis, session_postgres))
    if request.param == "scope":
        return between_scopes(redis)
    if request.param == "prefix":
        return Move({"store": redis}, {"store": {**other, "previous_prefix": redis["prefix"]}},
                    {"store": other})
    stores = between_stores(redis, postgres)
    if request.param == "store":
        return stores
    return Move(*({**scope, **store} for scope, store in zip(between_scopes(None), stores)))


@pytest.fixture
def fleet(start_daemon, move):
    return Move(*map(start_daemon, move))


def test_a_record_in_either_place_answers_and_a_new_one_is_in_both(fleet, upstream):
    body = os.urandom(200_000)
    upstream.default = answer(201, body)
    for key, first, others in (("a", fleet.old, [fleet.both]), ("b", fleet.new, [fleet.both]),
                               ("c", fleet.both, fleet)):
        assert first.post(key, **TENANT).verdict == CREATED
        for daemon in others:
            retry = daemon.post(key, **TENANT)
            assert (retry.verdict, retry.body == body) == (REPLAYED, True)
    assert fleet.both.post("c", headers={"X-Tenant": "a", "X-B": "1"}).verdict == CALLER_MISMATCH
    assert upstream.executions() == 3


def test_a_running_key_is_held_in_both_and_freed_in_both(fleet, upstream):
    barrier, pending = upstream.begin_held(fleet.both, "key", then=answer(429), **TENANT)
    assert [daemon.post("key", **TENANT).verdict for daemon in fleet] == [IN_PROGRESS] * 3
    barrier.release()
    assert pending.read_response().outcome == "released"
    assert list_keys(fleet.old) == list_keys(fleet.new) == []


def test_the_previous_place_is_freed_if_the_second_claim_is_lost(fleet, upstream):
    leave_unknown(fleet.new, upstream, "key", **TENANT)
    assert [fleet.both.post("key", **TENANT).verdict for _ in range(2)] == [UNKNOWN] * 2
    assert fleet.old.post("key", **TENANT).verdict == CREATED


@pytest.mark.parametrize("doubtful", [reset, answer(500)], ids=["unknown", "in doubt"])
def test_final_beats_running_and_running_beats_doubtful(fleet, upstream, doubtful):
    for key, (one, other) in enumerate([(fleet.old, fleet.new), (fleet.new, fleet.old)]):
        upstream.script(doubtful)
        one.post(key, **TENANT)
        barrier, pending = upstream.begin_held(other, key, **TENANT)
        assert fleet.both.post(key, **TENANT).verdict == IN_PROGRESS
        barrier.release()
        assert pending.read_response().body == fleet.both.post(key, **TENANT).body

    done = fleet.new.post("done", **TENANT)
    barrier, _ = upstream.begin_held(fleet.old, "done", **TENANT)
    assert fleet.both.post("done", **TENANT).body == done.body
    barrier.release()


def test_keys_lists_each_key_once_and_changes_both_twins(fleet, upstream):
    def run(*arguments):
        done = fleet.both.run("keys", *arguments)
        assert done.returncode == 0, done.stderr

    released, resolved = (leave_unknown(fleet.both, upstream, x, **TENANT) for x in "ab")
    earlier = leave_unknown(fleet.old, upstream, "earlier", **TENANT)
    upstream.script(answer(201, os.urandom(200_000)))
    fleet.both.post("erased", **TENANT)
    [done] = list_keys(fleet.both, "--state", "done")
    assert sorted(x["id"] for x in list_keys(fleet.both, "--state", "unknown")) == sorted(
        [released, resolved, earlier])
    where = ["--path", "/charges", "--header", "X-Tenant: a"]
    assert show_key(fleet.both, "--key", "earlier", *where)["id"] == earlier

    run("release", released), run("release", earlier), run("erase", done["twin"])
    run("resolve", resolved, "--status", "201")
    for daemon in (fleet.old, fleet.new):
        assert [daemon.post(key, **TENANT).verdict for key in ("a", "earlier", "b", "erased")] == [
            CREATED, CREATED, REPLAYED, NOT_STORED]


@pytest.mark.parametrize("word, verdict", [("keep", REPLAYED), ("release", CREATED)])
def test_a_verdict_changes_both_twins(fleet, upstream, start_upstream, word, verdict):
    settler = start_upstream()
    settler.default = lambda call: call.answer(201, b"settled", {
        "Idempotency-Record": word,
        "Idempotency-Attempt": call.request.header("Idempotency-Attempt")})
    fleet.both.reload({"idempotency": {"settle_url": settler.url}})
    leave_unknown(fleet.both, upstream, "key", **TENANT)
    retry = fleet.both.post("key", **TENANT)
    assert retry.verdict == verdict
    assert [daemon.post("key", **TENANT).body for daemon in fleet] == [retry.body] * 3


def test_a_record_whose_twin_is_gone_is_listed(start_daemon, upstream, start_redis):
    move = between_stores(*({"url": start_redis().url} for _ in range(2)))
    both, new = start_daemon(move.both), start_daemon(move.new)
    record_id = leave_unknown(both, upstream, "key")
    assert "left its twin alone" in new.run("keys", "release", record_id).stdout
    assert [x["id"] for x in list_keys(both)] == [record_id]


def test_a_collision_under_the_old_scope_does_not_hide_an_answer(start_daemon, upstream,
                                                                 shared_store):
    _, both, new = map(start_daemon, between_scopes(shared_store))
    other = {"headers": {"X-Tenant": "b"}}
    assert both.post("key", **TENANT).verdict == CREATED
    assert both.post("key", **other).verdict == CALLER_MISMATCH
    assert new.post("key", **other).body == both.post("key", **other).body
    assert upstream.executions() == 2


@pytest.mark.parametrize("down", [0, 1], ids=["previous", "current"])
def test_with_one_store_down_nothing_runs_and_answers_still_come(start_daemon, start_redis,
                                                                 upstream, down):
    servers = [start_redis(), start_redis()]
    daemon = start_daemon({**between_stores(*({"url": x.url} for x in servers)).both,
                           "admin": {"listen": f"127.0.0.1:{free_port()}"}})
    assert daemon.post("done").verdict == CREATED
    servers[down].stop()
    assert [daemon.post(key).verdict for key in ("done", "new")] == [REPLAYED, STORE_UNAVAILABLE]
    daemon.wait_for_line(["^the previous store is failing", "^the store is failing"][down])
    assert admin_of(daemon).get("/healthz/store").status == 503
    servers[down].start()
    assert daemon.post_until_settled("new").verdict == CREATED


def test_each_store_gets_back_what_it_forgot(start_daemon, start_redis, upstream):
    servers = [start_redis(conf="appendonly no") for _ in range(2)]
    move = between_stores(*({"url": x.url} for x in servers))
    both = start_daemon(move.both)
    both.post("key")
    for server in servers:
        server.kill()
        server.start()
    both.wait_for_line("has them again", 2)
    assert [start_daemon(x).post("key").verdict for x in (move.old, move.new)] == [REPLAYED] * 2


def test_two_urls_for_one_store_cost_only_a_warning(start_daemon, redis):
    daemon = start_daemon({"store": {"url": redis.url, "previous_url": redis.url + "/0"}})
    assert [daemon.post("key").verdict for _ in range(2)] == [CREATED, REPLAYED]
    daemon.wait_for_line("leads to the same records")


@pytest.mark.parametrize("store, message", [
    ({"url": "redis://a", "previous_url": "redis://a"}, "names the store that is in use"),
    ({"previous_prefix": "old"}, "names the store that is in use"),
    ({"previous_url": "sqlite:mistyped.db"}, "mistyped.db: No such file"),
    ({"previous_url": "memory:"}, "does not outlast a restart"),
    ({"previous_url": "mysql://user:secret@a"}, "a store URL starts with"),
])
def test_mistakes_are_named(new_daemon, store, message):
    done = new_daemon({"store": store}).run("-t")
    assert done.returncode == 1 and message in done.stderr and "secret" not in done.stderr


def test_a_route_with_its_own_scope_inherits_no_wider_one(new_daemon, start_daemon):
    route = {"path": "/t", "scope": "endpoint, header:X-Tenant", "caller": "host"}
    config = {"idempotency": {"scope": "global", "previous_scope": "endpoint"}, "route t": route}
    done = new_daemon(config).run("-t")
    assert done.returncode == 1 and "cannot inherit previous_scope" in done.stderr
    daemon = start_daemon({**config, "route t": {**route, "previous_scope": route["scope"]}})
    for tenant in "ab":
        assert daemon.post("key", "/t", headers={"X-Tenant": tenant}).verdict == CREATED


def test_a_previous_table_is_never_created(start_daemon, session_postgres, upstream):
    daemon = start_daemon({"store": {"previous_url": session_postgres.url,
                                     "previous_prefix": "mistyped"}})
    assert daemon.post("key").verdict == STORE_UNAVAILABLE
    assert "mistyped_" in daemon.wait_for_line("previous store is failing")["message"]


class Retriers:
    """Clients that send new keys, race each other for them, and retry earlier ones."""

    def __init__(self, daemons):
        self.daemons, self.keys = daemons, []
        self.answers = collections.defaultdict(set)
        self.replays = 0
        self._stopping = threading.Event()
        self._threads = [threading.Thread(target=self._run, args=(x,)) for x in range(6)]
        for thread in self._threads:
            thread.start()

    def _run(self, seed):
        chance = random.Random(seed)
        while not self._stopping.wait(0.002):
            keys = self.keys
            if not keys or chance.random() < 0.3:
                keys.append(f"key-{next(_numbers)}")
            key = chance.choice(keys[-2:] if chance.random() < 0.6 else keys)
            try:
                response = chance.choice(self.daemons).post(key, **TENANT)
            except OSError:
                continue
            if response.status == 201:
                self.answers[key].add(response.body)
                self.replays += response.outcome == "replayed"

    def go_on(self):
        goal = self.replays + 40
        wait_until(lambda: self.replays >= goal, "more replays")

    def close(self):
        self._stopping.set()
        for thread in self._threads:
            thread.join()


def roll(daemons, config, clients):
    for number, daemon in enumerate(daemons):
        daemon.stop() if number % 2 else daemon.kill()
        daemon.configure(config)
        daemon.start()
        clients.go_on()


def move_under_load(daemons, move, upstream, cleanup):
    clients = cleanup(Retriers(daemons))
    clients.go_on()
    roll(daemons, move.both, clients)
    roll(daemons[:1], move.both, clients)
    for key in list(clients.answers):
        assert daemons[-1].post(key, **TENANT).body in clients.answers[key], key

    # This stands for `ttl` passing: nobody retries the keys from before the first roll ended.
    clients.close()
    later = cleanup(Retriers(daemons))
    later.go_on()
    roll(daemons, move.new, later)
    later.close()
    for key in later.answers:
        assert {daemons[-1].post(key, **TENANT).body} == later.answers[key], key
    runs = collections.Counter(x.header("Idempotency-Key") for x in upstream.requests)
    assert max(runs.values()) == 1 and len(runs) > 30
    assert {len(x) for x in clients.answers.values()} == {1}


@pytest.mark.parametrize("move", ["store", "scope"], indirect=True)
def test_a_fleet_rolls_one_daemon_at_a_time(start_daemon, upstream, move, cleanup):
    move_under_load([start_daemon(move.old) for _ in range(3)], move, upstream, cleanup)


def test_one_daemon_moves_from_sqlite_to_redis(start_daemon, upstream, redis, folder, cleanup):
    move = between_stores({"url": f"sqlite:{folder}/old.db"}, {"url": redis.url})
    move_under_load([start_daemon(move.old)], move, upstream, cleanup)
