"""The embedded stores, `sqlite:` and `memory:`."""

import contextlib
import itertools
import os
import shutil
import sqlite3
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import BINARY, Closed, answer, free_port, wait_until
from harness.operator import admin_of

UNAVAILABLE = (503, "store_error", "store_unavailable")


def watched(config):
    return {"admin": {"listen": f"127.0.0.1:{free_port()}"}, **config}


def health(daemon):
    response = admin_of(daemon).get("/healthz/store")
    return response.status, response.body.decode()


def query_a_copy(daemon, query):
    for name in "records.db", "records.db-wal":
        shutil.copy(daemon.state / name, daemon.folder)
    with contextlib.closing(sqlite3.connect(daemon.folder / "records.db")) as copy:
        return copy.execute(query).fetchone()


def post_until_refused(daemon):
    """Returns the keys that were admitted."""
    for number in range(2000):
        response = daemon.post(f"key-{number}")
        if response.outcome != "created":
            assert response.verdict == UNAVAILABLE
            return [f"key-{admitted}" for admitted in range(number)]
    raise AssertionError("the store never filled up")


def test_files_are_private_and_the_log_says_what_is_guarded(start_daemon, folder):
    path = folder / "new" / "deeper" / "records.db"
    daemon = start_daemon({"store": {"url": f"sqlite:{path}"}}, umask=0)
    assert daemon.post("key").outcome == "created"
    modes = {x.name: stat.S_IMODE(x.stat().st_mode) for x in folder.rglob("*")}
    assert modes == {"new": 0o700, "deeper": 0o700, "records.db": 0o600, "records.db-wal": 0o600}
    daemon.wait_for_line(f"{path}.*this instance only")


def test_a_second_daemon_on_one_file_is_refused(daemon, new_daemon):
    second = new_daemon({"store": {"url": f"sqlite:{daemon.state}/records.db"}}).start(wait=False)
    assert second.wait() == 1
    assert "in use by another process" in second.log
    assert daemon.post("key").outcome == "created"


def test_every_answer_given_survives_a_kill_under_load(daemon, upstream):
    answers = {}

    def keep_posting(client):
        with contextlib.suppress(OSError, Closed):
            for number in itertools.count():
                response = daemon.post(key := f"{client}-{number}")
                if response.outcome == "created":
                    answers[key] = response.body

    with ThreadPoolExecutor(4) as pool:
        pool.map(keep_posting, range(4))
        try:
            wait_until(lambda: len(answers) >= 100)
        finally:
            daemon.kill()
    daemon.start()
    for key, body in answers.items():
        retry = daemon.post(key)
        assert (retry.outcome, retry.body, upstream.executions(key)) == ("replayed", body, 1)


@pytest.mark.parametrize("url", [None, "memory:"])
def test_a_full_store_refuses_new_keys_and_serves_the_rest(start_daemon, upstream, url):
    daemon = start_daemon({"store": {"url": url, "max_size": "128KiB"}})
    barrier, pending = upstream.begin_held(daemon, "admitted", then=answer(201, b"x" * 50000))
    upstream.default = answer(201, b"x" * 10000)
    keys = post_until_refused(daemon)

    barrier.release()
    assert pending.read_response().outcome == "created"
    for key in ["admitted", *keys]:
        assert daemon.post(key).outcome == "replayed"
        assert daemon.post("new").verdict == UNAVAILABLE
    assert upstream.executions() == len(keys) + 1
    daemon.stop()
    assert len(daemon.lines("store is failing.*max_size")) == 1
    assert not daemon.lines("recovered")


def test_a_full_store_says_so_and_stops_no_deploy(start_daemon, upstream):
    daemon = start_daemon(watched({"store": {"max_size": "64KiB"}}))
    upstream.default = answer(201, os.urandom(10000))
    post_until_refused(daemon)
    assert health(daemon) == (
        200, "the store refuses new keys: it is full: raise [store] max_size\n")


def test_expired_records_leave_the_file_without_traffic(start_daemon):
    daemon = start_daemon({"idempotency": {"ttl": "1s"}})
    assert daemon.post("key").outcome == "created"
    wait_until(lambda: not query_a_copy(daemon, "SELECT 1 FROM records WHERE length(id) = 16"))


@pytest.fixture
def on_small_disk(start_daemon, folder):
    """Starts a daemon whose store has a 4 MiB file system to itself, which only it can see."""
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c",
               'mount -t tmpfs -o size=4m none "$0" && exec "$@"', folder]
    if subprocess.run([*wrapper, "true"], capture_output=True).returncode:
        pytest.skip("needs user namespaces")
    return lambda: start_daemon(watched({
        "store": {"url": f"sqlite:{folder}/records.db"},
        "route brief": {"path": "/brief", "ttl": "2s"},
    }), wrapper=wrapper)


def test_a_disk_that_records_fill_recovers_as_they_expire(on_small_disk, upstream):
    daemon = on_small_disk()
    upstream.default = answer(201, b"x" * 60000)
    assert daemon.post("lasting").outcome == "created"
    outcomes = (daemon.post(f"key-{number}", "/brief").outcome for number in range(2000))
    assert next(x for x in outcomes if x != "created") == "store_error"
    assert daemon.post("lasting").outcome == "replayed"
    daemon.wait_for_line("store is failing.*disk is full")
    assert daemon.post_until_settled("later").outcome == "created"
    daemon.wait_for_line("store has recovered")


def test_a_disk_that_others_fill_loses_nothing(on_small_disk, upstream, folder):
    daemon = on_small_disk()
    first = daemon.post("before")
    barrier, pending = upstream.begin_held(daemon, "during", then=answer(201, b"x" * 500000))
    filler = Path(f"/proc/{daemon.pid}/root{folder}/filler")
    with pytest.raises(OSError, match="No space"):
        filler.write_bytes(bytes(4 << 20))

    barrier.release()
    assert pending.read_response().verdict == (201, "complete_error", None)
    assert daemon.post("after").verdict == UNAVAILABLE
    assert daemon.post("before").body == first.body
    status, cause = health(daemon)
    assert status == 503 and "disk is full" in cause

    filler.unlink()
    wait_until(lambda: health(daemon) == (200, "ok\n"))
    assert daemon.post_until_settled("during").outcome == "replayed"
    assert daemon.post_until_settled("after").outcome == "created"
    assert upstream.executions() == 3


@pytest.mark.parametrize("count, size", [(12, 900000), (150, 40000)])
def test_results_that_overrun_the_reserve_do_not_wedge_it(on_small_disk, upstream, count, size):
    daemon = on_small_disk()
    result = answer(201, os.urandom(size))
    held = [upstream.begin_held(daemon, f"key-{number}", "/brief", then=result)
            for number in range(count)]
    for barrier, _ in held:
        barrier.release()
    assert {pending.read_response().status for _, pending in held} == {201}
    daemon.wait_for_line("store is failing.*disk is full")

    assert daemon.post_until_settled("later").outcome == "created"
    wait_until(lambda: daemon.post_until_settled("later").outcome == "replayed")
    assert upstream.executions() == count + 1


def replace_with_a_copy(path):
    Path(shutil.copy(path, f"{path}.new")).replace(path)


MISHAPS = {
    "folder removed": lambda path: shutil.rmtree(path.parent),
    "file removed": Path.unlink,
    "file moved": lambda path: path.rename(f"{path}.old"),
    "file replaced": replace_with_a_copy,
    "log removed": lambda path: os.unlink(f"{path}-wal"),
    "log replaced": lambda path: replace_with_a_copy(f"{path}-wal"),
}


@pytest.mark.parametrize("then", ["write", "idle", "stop"])
@pytest.mark.parametrize("mishap", MISHAPS)
def test_files_that_go_are_put_back(start_daemon, new_daemon, upstream, folder, mishap, then):
    path = folder / "store" / "records.db"
    config = {"store": {"url": f"sqlite:{path}"}}
    daemon = start_daemon(config)
    upstream.default = answer(201, os.urandom(600000))
    answers = {key: daemon.post(key).body for key in "abc"}
    MISHAPS[mishap](path)
    if then == "write":
        answers["after"] = daemon.post("after").body
        assert new_daemon(config).start(wait=False).wait() == 1
    elif then == "stop":
        assert daemon.stop() == 0
    daemon.wait_for_line("removed or replaced while in use; the records have been put back")
    if then != "stop":
        daemon.kill()

    daemon.start()
    for key, body in answers.items():
        retry = daemon.post(key)
        assert (retry.outcome, retry.body, upstream.executions(key)) == ("replayed", body, 1)


def test_another_file_in_its_place_is_left_alone(start_daemon, upstream, folder):
    path, other = folder / "records.db", folder / "other"
    daemon = start_daemon(watched({"store": {"url": f"sqlite:{path}"}}))
    assert daemon.post("before").outcome == "created"
    other.write_text("someone's notes")
    other.replace(path)

    assert daemon.post("after").verdict == UNAVAILABLE
    assert daemon.post("before").outcome == "replayed"
    status, cause = health(daemon)
    assert status == 503 and "removed or replaced" in cause and "not a database" in cause
    assert path.read_text() == "someone's notes"

    path.unlink()
    wait_until(lambda: health(daemon) == (200, "ok\n"))
    daemon.kill()
    assert daemon.start().post("before").outcome == "replayed"
    assert upstream.executions() == 1


def test_a_truncated_log_stops_new_keys(daemon, upstream):
    assert daemon.post("before").outcome == "created"
    os.truncate(daemon.state / "records.db-wal", 0)
    assert daemon.post("after").verdict == UNAVAILABLE
    daemon.wait_for_line("records.db-wal was truncated")
    assert upstream.executions() == 1


def test_a_file_that_is_written_over_stops_new_keys(daemon, upstream):
    assert daemon.post("before").outcome == "created"
    with open(daemon.state / "records.db", "r+b") as file:
        file.write(bytes(4096))
    assert daemon.post("after").verdict == UNAVAILABLE
    daemon.wait_for_line("records.db was truncated or overwritten")
    assert upstream.executions() == 1


class Clock:
    """The wall clock of a daemon that is started with `env`."""

    def __init__(self, folder):
        if b"__tsan_init" in BINARY.read_bytes():
            pytest.skip("libfaketime takes over pthread_cond_*(), and hides it from the sanitizer")
        self.file = folder / "clock"
        self.step("+0")
        library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
        sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
        self.env = {"LD_PRELOAD": str(library), "FAKETIME_TIMESTAMP_FILE": str(self.file),
                    "FAKETIME_NO_CACHE": "1", "FAKETIME_DONT_FAKE_MONOTONIC": "1",
                    "FAKETIME_FORCE_MONOTONIC_FIX": "0",  # or it shifts monotonic deadlines too
                    "NO_FAKE_STAT": "1", "ASAN_OPTIONS": sanitizer}

    def step(self, offset):
        draft = self.file.with_suffix(".new")
        draft.write_text(offset)
        draft.replace(self.file)


@pytest.mark.parametrize("running, stopped", [("+2d", "+2d"), ("-2d", "+0"), ("+0", "+2d")])
def test_setting_the_clock_expires_nothing(start_daemon, upstream, folder, running, stopped):
    clock = Clock(folder)
    daemon = start_daemon(env=clock.env)
    assert daemon.post("done").outcome == "created"
    barrier, pending = upstream.begin_held(daemon, "running")
    clock.step(running)
    assert daemon.post("running").status == 409
    barrier.release()
    assert pending.read_response().outcome == "created"

    daemon.kill()
    clock.step(stopped)
    daemon.start()
    assert [daemon.post(key).outcome for key in ("done", "running")] == ["replayed"] * 2


def test_an_idle_daemon_saves_a_step_for_the_next_boot(start_daemon, folder):
    clock = Clock(folder)
    daemon = start_daemon(env=clock.env)
    clock.step("+2d")

    def saved_lag_in_days():
        mark, = query_a_copy(daemon, "SELECT value FROM records WHERE position = 0")
        own_ms, wall_ms = map(int, mark.split()[:2])
        return round((wall_ms - own_ms) / 86400000)
    wait_until(lambda: saved_lag_in_days() == 2)


def test_a_clock_that_is_set_back_keeps_nothing_longer(start_daemon, folder):
    clock = Clock(folder)
    daemon = start_daemon({"idempotency": {"ttl": "1s"}}, env=clock.env)
    assert daemon.post("key").outcome == "created"
    clock.step("-2d")
    wait_until(lambda: daemon.post("key").outcome == "created")
    daemon.stop()
    assert daemon.lines("stopped") and not daemon.lines("the store hangs")
