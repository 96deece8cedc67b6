"""What the daemon needs of a Redis, and what it does without."""

import contextlib
import json
import re

import pytest

from harness import ROOT, answer, free_port, wait_until
from harness.listener import sever
from harness.redis_checks import Traffic, assert_guards, assert_unusable, count_errors
from harness.redis_fleet import wait_for_replicas

NEVER_MS = 600000
DATA_RULE, SENTINEL_RULE = (line.split() for line in re.findall(
    r"^ACL SETUSER .*", (ROOT / "docs/stores.md").read_text(), re.M))


@pytest.fixture
def start(start_daemon):
    return lambda **store: start_daemon({"server": {"workers": 1}, "store": store,
                                         "admin": {"listen": f"127.0.0.1:{free_port()}"}})


@pytest.fixture
def password_file(folder):
    (folder / "password").write_text("PASSWORD\n")
    return folder / "password"


def restrict_sentinels(group, *changes):
    for sentinel in group.sentinels:
        sentinel.call("ACL", "SETUSER", "peer", "on", ">peer", "allchannels", "+@all")
        sentinel.login = ("peer", "peer")
    for sentinel in group.sentinels:
        for setting in "sentinel-user", "sentinel-pass":
            sentinel.call("SENTINEL", "CONFIG", "SET", setting, "peer")
    for sentinel in group.sentinels:
        sentinel.call(*SENTINEL_RULE, *changes)
        sentinel.call("ACL", "SETUSER", "default", "off")


def test_the_documented_permissions_suffice(start, start_cluster, redis, upstream, password_file):
    replicated = start_cluster(primaries=1, replicas=1)
    for servers, url in [([redis], redis.url + "/1"), (replicated.nodes, replicated.store["url"])]:
        for server in servers:
            server.call(*DATA_RULE)
        daemon = start(url=url.replace("//", "//idemproxy@"), password_file=password_file)
        upstream.script(answer(429), answer(201, b"x" * 50000))
        assert daemon.post(url).outcome == "released"
        assert daemon.post(url).outcome == "created"
        assert daemon.post(url).body == b"x" * 50000
        record = json.loads(daemon.run("keys", "list", "--json").stdout)
        assert daemon.run("keys", "show", record["id"]).returncode == 0
        assert all(server.call("ACL", "LOG") == [] for server in servers)


@pytest.mark.parametrize("rule, cause", [
    ("-eval", "NOPERM.*Lua scripts"),
    ("resetkeys %R~idemproxy:*", "NOPERM.*Lua scripts"),
    ("-evalsha -mget", r"run MGET, EVALSHA on idemproxy:\*"),
    ("-set -get -del -pttl", "run SET, GET, DEL, PTTL on")])
def test_a_redis_is_not_used_until_it_can_record(start, redis, upstream, rule, cause):
    redis.call(*DATA_RULE, *rule.split())
    daemon = start(url=redis.url.replace("//", "//idemproxy:PASSWORD@"))
    daemon.wait_for_line(cause)
    assert_unusable(daemon, upstream, cause)
    redis.call(*DATA_RULE)
    assert_guards(daemon, upstream, "key")


def test_a_permission_that_is_taken_away_is_missed(start, redis, upstream):
    daemon = start(url=redis.url)
    assert_guards(daemon, upstream, "before")
    redis.call("ACL", "SETUSER", "default", "-mget")
    wait_until(lambda: daemon.post("before").outcome == "store_error", "the worker's probe")
    assert_unusable(daemon, upstream, "run MGET")


def test_a_cluster_is_held_to_the_same(start, start_cluster, upstream):
    cluster = start_cluster(primaries=1, replicas=1)
    for rule, cause in [("resetkeys", "run SET, GET"),
                        ("-cluster|nodes", r"NOPERM.*cluster\|nodes")]:
        for node in cluster.nodes:
            node.call(*DATA_RULE, rule)
        daemon = start(url=cluster.store["url"].replace("//", "//idemproxy:PASSWORD@"),
                       timeout="1s")
        assert_unusable(daemon, upstream, cause)


@pytest.mark.parametrize("disabled, cause", [("WAIT", "set replicas = 0"), ("PEXPIRE", "PEXPIRE")])
def test_a_replica_that_cannot_be_waited_for(start, start_redis, upstream, disabled, cause):
    primary = start_redis("--repl-diskless-sync", "no", conf=f'rename-command {disabled} ""')
    assert_guards(start(url=primary.url), upstream, "without a replica")
    start_redis("--replicaof", "127.0.0.1", primary.port)
    wait_for_replicas(primary, 1)
    assert_unusable(start(url=primary.url), upstream, cause)
    assert_guards(start(url=primary.url, replicas=0), upstream, "at the operator's risk")


def test_replicas_are_not_taken_for_none_where_info_is_refused(start, redis, upstream):
    redis.call("ACL", "SETUSER", "default", "-info")
    daemon = start(url=redis.url, allow_eviction=True, timeout="500ms")
    assert_unusable(daemon, upstream, "give `replicas` a number")


def test_the_documented_permissions_for_sentinels(start, start_sentinels, upstream, password_file):
    group = start_sentinels(replicas=0, sentinels=1)
    [sentinel] = group.sentinels
    store = {**group.store, "sentinel_user": "idemproxy", "sentinel_password_file": password_file}
    restrict_sentinels(group)
    daemon = start(**store)
    assert_guards(daemon, upstream, "key")
    assert sentinel.call("ACL", "LOG") == []
    daemon.stop()
    for command in "myid", "sentinels", "master", "get-master-addr-by-name":
        restrict_sentinels(group, f"-sentinel|{command}")
        assert_unusable(start(**store, timeout="500ms"), upstream, rf"NOPERM.*sentinel\|{command}")


def test_a_reload_rereads_both_password_files(start, start_sentinels, upstream, password_file):
    group = start_sentinels(replicas=0, sentinels=1)
    primary, data_file = group.primary, password_file.with_name("data")
    restrict_sentinels(group)
    primary.call(*DATA_RULE)
    data_file.write_text("PASSWORD")
    daemon = start(url=group.store["url"].replace("//", "//idemproxy@"), password_file=data_file,
                   sentinel_user="idemproxy", sentinel_password_file=password_file)
    assert_guards(daemon, upstream, "before")

    data_file.write_text("new-data"), password_file.write_text("new-watch")
    assert "password" not in daemon.run("reload").stdout
    for server, password in (primary, "new-data"), (group.sentinels[0], "new-watch"):
        server.call("ACL", "SETUSER", "idemproxy", "resetpass", f">{password}")
        assert server.call("CLIENT", "KILL", "USER", "idemproxy")
        wait_until(lambda: b"user=idemproxy" in server.call("CLIENT", "LIST"), "a new login")
    assert_guards(daemon, upstream, "after")


def test_the_password_of_another_server_needs_a_restart(start, redis, upstream, password_file):
    redis.call(*DATA_RULE)
    daemon = start(url=redis.url.replace("//", "//idemproxy@"), password_file=password_file)
    assert_guards(daemon, upstream, "before")
    password_file.write_text("other")
    daemon.reload({"store": {"url": f"redis://idemproxy@127.0.0.1:{free_port()}"}})
    daemon.wait_for_line("a password changed, which needs a restart")
    assert redis.call("CLIENT", "KILL", "USER", "idemproxy")
    wait_until(lambda: b"user=idemproxy" in redis.call("CLIENT", "LIST"), "a new login")
    assert redis.call("ACL", "LOG") == []


def test_a_planned_failover_loses_nothing_without_subscribe(
        start, start_sentinels, upstream, password_file):
    """The second replica goes on acknowledging what the old primary takes. No write-back helps."""
    group = start_sentinels(replicas=2, down_after_ms=NEVER_MS)
    restrict_sentinels(group, "-subscribe")
    daemon = start(**group.store, sentinel_user="idemproxy", sentinel_password_file=password_file,
                   replicas=1, remember=0)
    with Traffic(daemon, upstream) as traffic:
        old = group.primary
        group.fail_over()
        old.kill()
        traffic.wait_for_progress()
    assert len(daemon.lines("allow SUBSCRIBE")) == 1


class Rewording:
    """In place of a relay's replies: words the error as proxies do."""

    @staticmethod
    def pump(source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data.replace(b"-CROSSSLOT ", b"-ERR CROSSSLOT "))
        sever(sink)


@pytest.mark.parametrize("rewords", [False, True])
def test_a_cluster_behind_a_proxy_gets_one_key_a_command(
        start, start_cluster, start_relay, upstream, rewords):
    [node] = start_cluster(primaries=1).nodes
    node.call("ACL", "SETUSER", "hidden", "on", "nopass", "~*", "+@all", "-info")
    proxy = start_relay(node.port)
    if rewords:
        proxy.replies = Rewording()
    daemon = start(url=f"redis://hidden:@127.0.0.1:{proxy.port}", allow_eviction=True, replicas=0)
    upstream.default = answer(201, b"x" * 9000)
    for key in "first", "second":
        assert daemon.post(key).outcome == "created"
        assert daemon.post(key).body == b"x" * 9000
    assert count_errors(node, "CROSSSLOT") == 1
