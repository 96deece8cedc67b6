"""Redis under Sentinel: finding the primary, and losing nothing when it changes."""

import pytest

from harness import free_port, wait_until
from harness.redis_checks import Traffic, assert_guards, assert_refuses
from harness.redis_fleet import online_replicas, wait_for_replicas

NEVER_MS = 600000


def test_a_dead_sentinel_is_skipped_and_passwords_are_kept_apart(
        start_daemon, start_sentinels, upstream, folder):
    group = start_sentinels(replicas=0, sentinels=1, password="data", sentinel_password="watch")
    (folder / "password").write_text("watch\n")
    url = group.store["url"].replace("@", f"@127.0.0.1:{free_port()},")
    daemon = start_daemon({"store": {"url": url, "sentinel_password_file": folder / "password"}})
    assert_guards(daemon, upstream, "key")
    without = start_daemon({"store": {"url": url}})
    assert_refuses(without, upstream, "new", "NOAUTH")


def test_an_unknown_name_is_logged(start_daemon, start_sentinels, upstream):
    url = start_sentinels(replicas=0, sentinels=1).store["url"] + "-typo"
    daemon = start_daemon({"store": {"url": url}})
    assert_refuses(daemon, upstream, "key", "watches no primary")


def test_the_primary_dies_under_load(start_daemon, start_sentinels, upstream):
    group = start_sentinels()
    daemon = start_daemon({"store": group.store_through(group.sentinels[0])})
    with Traffic(daemon, upstream) as traffic:
        old = group.primary
        old.kill()
        group.wait_for_failover(old)
        traffic.wait_for_progress()


@pytest.mark.parametrize("replicas", [1, 2])
def test_a_planned_failover_led_by_a_sentinel_that_the_url_leaves_out(
        start_daemon, start_sentinels, upstream, replicas):
    """The old primary goes on taking writes, a second replica on acknowledging them, and most
    Sentinels on naming it."""
    group = start_sentinels(replicas=replicas, down_after_ms=NEVER_MS)
    daemon = start_daemon({"store": group.store_through(*group.sentinels[:2])})
    with Traffic(daemon, upstream) as traffic:
        old = group.primary
        group.begin_failover(group.sentinels[2])
        group.wait_for_failover(old)
        old.kill()  # or it could still replay what only it has
        traffic.wait_for_progress()


@pytest.mark.parametrize("replicas", [1, 2])
def test_a_replica_is_waited_for_from_the_moment_it_is_back(
        start_daemon, start_sentinels, upstream, replicas):
    group = start_sentinels(replicas=replicas, down_after_ms=NEVER_MS)
    primary, replica, *_ = group.nodes
    daemon = start_daemon({"server": {"workers": 1}, "store": {**group.store, "timeout": "1s"}})
    replica.kill()
    assert_guards(daemon, upstream, "without it")
    replica.start()
    wait_until(lambda: online_replicas(primary) == replicas, "the replica's return")
    if replicas > 1:  # beside another, it counts from its first acknowledgement
        primary.pipeline([("SET", "ping", ""), ("WAIT", replicas, 0)])
    replica.pause()
    assert_refuses(daemon, upstream, "would be lost in a failover")


def test_a_lone_primary_is_used_only_while_a_majority_confirms_it(
        start_daemon, start_sentinels, upstream):
    group = start_sentinels(down_after_ms=NEVER_MS)
    primary, replica = group.nodes
    # The first is listed twice, and still has one vote.
    url = group.store["url"].replace("//", f"//localhost:{group.sentinels[0].port},")
    daemon = start_daemon({"server": {"workers": 1}, "store": {"url": url}})
    assert_guards(daemon, upstream, "before")

    for sentinel in group.sentinels[1:]:
        sentinel.pause()
    assert_guards(daemon, upstream, "the replica vouches for it")
    replica.kill()
    wait_until(lambda: online_replicas(primary) == 0, "the replica to be missed")
    for key in "first", "second":
        assert_refuses(daemon, upstream, key)

    group.sentinels[1].resume()
    assert_guards(daemon, upstream, "first")

    group.sentinels[1].pause()
    wait_until(lambda: daemon.post("before").outcome == "store_error", "the confirmation to lapse")
    replica.start()
    wait_for_replicas(primary, 1)
    assert_guards(daemon, upstream, "second")


def test_a_primary_that_is_cut_off_with_one_of_its_replicas_is_not_used(
        start_daemon, start_sentinels, upstream):
    """The others could promote the replica on their side."""
    group = start_sentinels(replicas=2, down_after_ms=NEVER_MS)
    primary, _, far_replica = group.nodes
    config = {"server": {"workers": 1}, "store": group.store}
    daemon = start_daemon(config)
    assert_guards(daemon, upstream, "before")

    for sentinel in group.sentinels[1:]:
        sentinel.pause()
    far_replica.kill()
    wait_until(lambda: online_replicas(primary) == 1, "the replica to be missed")
    for each in daemon, start_daemon(config):
        assert_refuses(each, upstream, "key")
    group.sentinels[1].resume()
    assert_guards(daemon, upstream, "key")
