"""An upgrade keeps each store's layout, the records' encoding, and what is hashed.

records-v1/ is what version 0.1.0 wrote to each store for the requests below, and records-v2/ what
0.2.0 wrote. If a test here fails, users' retries would run twice or be refused after an upgrade.
Never write those anew. To write the samples of a new format:

    /usr/bin/python3 tests/e2e/test_stored_format.py FOLDER
"""

import contextlib
import json
import shutil
import sqlite3
import sys
import tempfile
import zlib
from pathlib import Path

import pytest

from harness import Daemon, Postgres, Redis, Upstream, answer, raw, reset
from harness.operator import list_keys, show_key
from harness.verdicts import (
    CALLER_MISMATCH, CREATED, IN_PROGRESS, NOT_STORED, REPLAYED, REQUEST_MISMATCH, UNKNOWN)

FORMAT_1, FORMAT_2 = (Path(__file__).parent / f"records-v{number}" for number in (1, 2))
PREFIX = "sample"
EXPIRY_S = 16725225600  # the year 2500, so that the running record's lease never lapses

BODY = bytes(range(256))
HEADERS = [("Content-Type", "application/octet-stream"), ("Link", "</a>"), ("Link", "</b>")]
MULTIPART = b'--x\r\nContent-Disposition: form-data; name="a"; filename="b"\r\n\r\nc\r\n--x--\r\n'
CONFIG = {
    "idempotency": {"ttl": "3650d", "max_stored_response": "1KiB"},
    "route hooks": {"path": "/hooks", "key": "json:/id", "scope": "global, header:X-Tenant",
                    "caller": "none", "fingerprint": "json:/amount"},
    "route site": {"path": "/site", "caller": "host, cookie:session"},
    "route wide": {"path": "/wide", "max_stored_response": "1MiB", "scope": "global",
                   "previous_scope": "endpoint"},
}


def gzipped(time):
    """Put together here, so that its bytes depend on no version of zlib."""
    data = b'{"amount":100}'
    size = len(data).to_bytes(2, "little")
    body = (b"\x1f\x8b\x08\x00" + time.to_bytes(4, "little") + b"\x00\x03"
            + b"\x01" + size + bytes(255 - byte for byte in size) + data
            + zlib.crc32(data).to_bytes(4, "little") + len(data).to_bytes(4, "little"))
    return {"key": "gzip", "body": body,
            "headers": {"Content-Type": "application/json", "Content-Encoding": "gzip"}}


ANSWERED = {
    "plain": {"key": "plain"},
    "json": {"key": "json", "path": "/charges?b=2&a=1", "body": b'{"b":[1.5,null],"a":"\\u00e9"}',
             "headers": {"Content-Type": "application/json", "Authorization": "Bearer a",
                         "Cookie": "session=1; _ga=1", "X-Api-Key": "k", "X-Csrf-Token": "t"}},
    "form": {"key": "form", "body": b"b=2&a=%20",
             "headers": {"Content-Type": "application/x-www-form-urlencoded"}},
    "multipart": {"key": "multipart", "body": MULTIPART,
                  "headers": {"Content-Type": "multipart/form-data; boundary=x"}},
    "selectors": {"path": "/hooks", "body": b'{"id":"evt_1","amount":5}',
                  "headers": {"X-Tenant": "t"}},
    "unlisted header": {"key": "unlisted", "headers": {"X-Shop": "1"}},
    "caller not found": {"key": "site", "path": "/site", "headers": {"Cookie": "other=1"}},
    "gzip": gzipped(time=1),
}

LINES = [{"id": number, "name": "a" * 30} for number in range(600)]
JSON = {"Content-Type": "application/json"}
SINCE_FORMAT_2 = {
    "large json": {"key": "large json", "body": json.dumps({"a": LINES}).encode(), "headers": JSON},
    "large bytes": {"key": "large bytes", "body": BODY * 100},
    "large multipart": {**ANSWERED["multipart"], "key": "large multipart",
                        "body": MULTIPART.replace(b"\nc\r", b"\n" + b"c" * 20_000 + b"\r")},
    "twins": {"key": "twins", "path": "/wide"},
}
IN_PIECES = b"a" * 66_000


@pytest.fixture
def samples():
    return FORMAT_1


@pytest.fixture
def upgraded(request, new_daemon, durable_store, samples):
    """Today's daemon, on a store that holds the samples."""
    daemon = new_daemon({**CONFIG, "store": durable_store})
    kind, prefix = request.node.callspec.params["durable_store"], durable_store.get("prefix")
    if kind == "sqlite":
        shutil.copy(samples / "sqlite.db", daemon.state / "records.db")
    elif kind == "redis":
        request.getfixturevalue("session_redis").pipeline([
            ("SET", key.replace(PREFIX, prefix), bytes.fromhex(value), "EXAT", EXPIRY_S)
            for key, value in json.loads((samples / "redis.json").read_text()).items()])
    else:
        script = (samples / "postgres.sql").read_text()
        request.getfixturevalue("session_postgres").sql(script.replace(PREFIX, prefix))
    return daemon.start()


@pytest.mark.parametrize("samples", [FORMAT_1, FORMAT_2], ids=lambda x: x.name)
def test_stored_records_still_guard_their_keys(upgraded, upstream):
    for name, parts in ANSWERED.items():
        retry = upgraded.post(**parts)
        assert (name, retry.verdict, retry.body) == (name, REPLAYED, BODY)
        assert [line for line in retry.headers if line in HEADERS] == HEADERS
    assert upgraded.post("plain", body=b"other").verdict == REQUEST_MISMATCH
    assert upgraded.post("plain", headers={"Cookie": "other"}).verdict == CALLER_MISMATCH
    assert upgraded.post("large").verdict == NOT_STORED
    assert upgraded.post("cut").verdict == UNKNOWN
    assert upgraded.post("running").verdict == IN_PROGRESS
    assert upstream.executions() == 0


@pytest.mark.parametrize("samples", [FORMAT_2], ids=lambda x: x.name)
def test_what_format_2_added_opens_too(upgraded, upstream, durable_store):
    respelled = {**SINCE_FORMAT_2["large json"],
                 "body": json.dumps({"a": LINES}, indent=1).encode()}
    for parts in [*SINCE_FORMAT_2.values(), respelled]:
        retry = upgraded.post(**parts)
        assert (parts["key"], retry.verdict, retry.body) == (parts["key"], REPLAYED, BODY)
    assert upgraded.post("trailers").trailers == [("Sum", "1")]
    assert "twin" in show_key(upgraded, "--key", "twins", "--path", "/wide")
    if not durable_store:
        assert upgraded.post("pieces", "/wide").body == IN_PIECES
    assert upstream.executions() == 0


def test_they_are_compared_by_the_rules_that_wrote_them(upgraded, upstream):
    assert upgraded.post("unlisted", headers={"X-Shop": "2"}).verdict == REPLAYED
    assert upgraded.post("site", "/site", headers={"Cookie": "other=2"}).verdict == REPLAYED
    assert upgraded.post(**gzipped(time=2)).verdict == REQUEST_MISMATCH
    assert upstream.executions() == 0


def test_an_operator_can_read_and_settle_them(upgraded, upstream):
    assert "headers" in show_key(upgraded, "--key", "plain", "--path", "/charges")
    [cut] = list_keys(upgraded, "--state", "unknown")
    assert upgraded.run("keys", "resolve", cut["id"], "--status", 201).returncode == 0
    assert upgraded.post("cut").verdict == REPLAYED
    assert upgraded.post("cut", headers={"Authorization": "Bearer b"}).verdict == CALLER_MISMATCH
    assert upstream.executions() == 0

    assert upgraded.run("keys", "release", "--force", cut["id"]).returncode == 0
    assert [upgraded.post("cut").verdict for _ in range(2)] == [CREATED, REPLAYED]


def test_new_records_get_the_ids_that_an_old_daemon_would_claim(start_daemon):
    daemon = start_daemon(CONFIG)
    for parts in [{"key": "large"}, {"key": "cut"}, {"key": "running"}, *ANSWERED.values()]:
        assert daemon.post(**parts).verdict == CREATED
    old_keys = json.loads((FORMAT_1 / "redis.json").read_text())
    assert {f"{PREFIX}:{record['id']}" for record in list_keys(daemon)} == set(old_keys)


def fill(folder, store):
    """Returns the daemon, killed while one request runs."""
    with contextlib.ExitStack() as stack:
        upstream = Upstream()
        stack.callback(upstream.stop)
        daemon = Daemon(folder, {"upstream": {"url": upstream.url}, "store": store, **CONFIG})
        daemon.start()
        upstream.script(answer(201, BODY * 8), reset)
        upstream.default = answer(201, BODY, HEADERS)
        for parts in [{"key": "large"}, {"key": "cut"}, *ANSWERED.values(),
                      *SINCE_FORMAT_2.values()]:
            daemon.post(**parts)
        upstream.script(raw(b"HTTP/1.1 201 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
                            b"0\r\nSum: 1\r\n\r\n"))
        daemon.post("trailers")
        if not store:  # they are alike in every store, and too large to keep three times
            daemon.reload({"route wide": {"previous_scope": "none"}})
            upstream.script(answer(201, IN_PIECES))
            daemon.post("pieces", "/wide")
        barrier, pending = upstream.begin_held(daemon, "running")
        with pending:
            daemon.kill()
        barrier.release()
    return daemon


def write_sqlite_sample(folder, samples):
    path = fill(folder, {}).state / "records.db"
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("UPDATE records SET expires_ms = ?", [EXPIRY_S * 1000])
    shutil.copy(path, samples / "sqlite.db")


def write_redis_sample(folder, samples):
    redis = Redis(folder).start()
    try:
        fill(folder, {"url": redis.url, "prefix": PREFIX})
        values = {key.decode(): redis.call("GET", key).hex() for key in redis.record_names()}
    finally:
        redis.stop()
    (samples / "redis.json").write_text(json.dumps(values, indent=2, sort_keys=True) + "\n")


def write_postgres_sample(folder, samples):
    with contextlib.closing(Postgres()) as postgres:
        daemon = fill(folder, {"url": postgres.start().url, "prefix": PREFIX})
        rows = postgres.sql(f"SELECT format('INSERT INTO {PREFIX}_records VALUES (%L, %L, %L);', "
                            f"id, to_timestamp({EXPIRY_S}), value) FROM {PREFIX}_records")
    (samples / "postgres.sql").write_text(daemon.run("schema").stdout + rows + "\n")


if __name__ == "__main__":
    for write in write_sqlite_sample, write_redis_sample, write_postgres_sample:
        with tempfile.TemporaryDirectory() as scratch:
            write(Path(scratch), Path(sys.argv[1]))
