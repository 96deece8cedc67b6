"""The rows that measure time."""

import contextlib
import json
import os
import re
import sqlite3
import statistics
import time
from collections.abc import Callable, Iterator

import stores
from harness import BINARY
from load import Load, Sample, alternate, median, output_of
from proxies import baseline, idemproxy
from report import Line, check
from stand import PROGRAMS, ROUNDS, SECONDS, InvalidRun, Stand, expect
from traffic import Traffic

MANY_RECORDS = int(os.environ.get("BENCH_RECORDS") or 10_000_000)
LOG_BYTES = 100_000_000


def _cpu(samples: list[Sample], figure: str = "cpu_us") -> str:
    used = median(samples, figure)
    return f"{used:,.{1 if used < 1000 else 0}f}"


def _rate(samples: list[Sample]) -> str:
    return f"{median(samples, 'rate'):,.0f}"


def _against_baseline(stand: Stand, traffic: Traffic) -> tuple[Load, Load]:
    stand.serve(traffic)
    return (Load(stand, idemproxy(stand, stores.redis(stand))),
            Load(stand, baseline(stand, stores.redis(stand))))


def cost(stand: Stand, title: str, traffic: Traffic,
         target: tuple[float, float] | None = None) -> Iterator[Line]:
    our_load, their_load = _against_baseline(stand, traffic)
    ours, theirs = alternate(our_load.run, their_load.run)
    our_load.profile()
    if traffic.observe:
        guarded, seen = (our_load.proxy.count("observed_total", "created"),
                         our_load.proxy.outcomes("observed"))
        if guarded < 0.95 * seen:
            raise InvalidRun(f"only {guarded} of {seen} requests were observed in full")
    ratio = median(theirs, "cpu_us") / median(ours, "cpu_us")
    rounds = [their.cpu_us / our.cpu_us for our, their in zip(ours, theirs)]
    verdict = []
    if target:
        must, goal = target
        verdict = [f"{must}x, {goal}x",
                   "goal" if ratio >= goal else "must" if ratio >= must else "**no**"]
    yield Line("cost", [title, _cpu(ours), _cpu(theirs), f"{ratio:.2f}x"],
               [f"{min(rounds):.2f}–{max(rounds):.2f}",
                f"{_cpu(ours, 'store_us')} against {_cpu(theirs, 'store_us')}",
                f"{_rate(ours)} against {_rate(theirs)}", *verdict], ratio)


def _store_load(stand: Stand, start: Callable[[Stand], stores.Store]) -> Load:
    stand.serve(Traffic())
    return Load(stand, idemproxy(stand, start(stand)))


def _store_line(title: str, load: Load, samples: list[Sample]) -> Line:
    load.profile()
    return Line("stores", [title, _cpu(samples), _rate(samples),
                           f"{load.added_seconds() * 1000:.2f}"], [_cpu(samples, "store_us")])


def _rate_check(what: str, rate: float, other: float, least: float) -> Line:
    return check(what, f"{rate / other:.2f}x the rate", f"{least}x of {other:,.0f}/s",
                 rate >= least * other)


def store(stand: Stand, title: str, start: Callable[[Stand], stores.Store]) -> Iterator[Line]:
    load = _store_load(stand, start)
    yield _store_line(title, load, *alternate(load.run))


def sqlite(stand: Stand) -> Iterator[Line]:
    load = _store_load(stand, stores.sqlite)
    ours, theirs = alternate(load.run, Load(stand, baseline(stand, stores.synced_redis(stand))).run)
    yield _store_line("SQLite", load, ours)
    yield _rate_check("SQLite against a syncing baseline",
                      median(ours, "rate"), median(theirs, "rate"), 1)


def postgres(stand: Stand) -> Iterator[Line]:
    """The other side is pgbench with no proxy at all: a claim and a result, on a like table."""
    load = _store_load(stand, stores.postgres)
    server, script = load.proxy.store.servers[0], stand.folder() / "first_run.sql"
    server.sql("CREATE TABLE alone (LIKE idemproxy_records INCLUDING ALL)")
    claim, result = "00" * 150, "00" * 500
    script.write_text(
        "\\set key random(1, 1000000000000000)\n"
        f"INSERT INTO alone VALUES (sha256(int8send(:key)), now() + '10 s', '\\x{claim}')"
        " ON CONFLICT DO NOTHING;\n"
        f"UPDATE alone SET expires_at = now() + '1 day', value = '\\x{result}'"
        " WHERE id = sha256(int8send(:key));\n")

    def run_alone() -> Sample:
        text = output_of("pgbench", "-n", "-Mprepared", f"-T{max(1, round(SECONDS))}",
                         "-f", script, server.url)
        return Sample(float(re.search(r"tps = ([\d.]+)", text)[1]), 0, 0, {})

    run_alone()
    ours, alone = alternate(load.run, run_alone)
    yield _store_line("PostgreSQL", load, ours)
    yield _rate_check("PostgreSQL against one committing connection",
                      median(ours, "rate"), median(alone, "rate"), 5)


def _filled_sqlite(stand: Stand, records: int) -> Load:
    """Copies a record that the daemon wrote, under random ids."""
    load = Load(stand, idemproxy(stand, stores.sqlite(stand)))
    load.proxy.server.stop()
    path = load.proxy.store.settings["url"].removeprefix("sqlite:")
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript(f"""
            PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -1000000;
            CREATE TEMP TABLE model AS SELECT * FROM records ORDER BY position DESC LIMIT 1;
            DELETE FROM records;
            WITH RECURSIVE numbers (n) AS
                (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT {records})
            INSERT INTO records (id, expires_ms, value)
                SELECT randomblob(length(id)), expires_ms, value FROM numbers CROSS JOIN model""")
        expect("records", database.execute("SELECT count(*) FROM records").fetchone()[0], records)
    os.sync()
    load.proxy.server.start()
    load.run()
    return load


def sqlite_growth(stand: Stand) -> Iterator[Line]:
    stand.serve(Traffic())
    sizes = MANY_RECORDS, MANY_RECORDS // 10
    many, few = alternate(*(_filled_sqlite(stand, records).run for records in sizes))
    yield _rate_check("SQLite, {:,} records against {:,}".format(*sizes),
                      median(many, "rate"), median(few, "rate"), 0.7)


def report(stand: Stand) -> Iterator[Line]:
    """Reads copies of the log that the daemon writes in observe mode."""
    stand.serve(Traffic(observe=True, access_log=True))
    proxy = Load(stand, idemproxy(stand, stores.redis(stand))).proxy
    proxy.server.stop()
    text, log = proxy.access_log.read_bytes(), stand.folder() / "copies.log"
    copies = LOG_BYTES // len(text) + 1
    log.write_bytes(text * copies)

    def read() -> float:
        start = time.monotonic()
        printed = output_of(BINARY, "report", "--json", log)
        seconds = time.monotonic() - start
        expect("access lines", json.loads(printed)["access_lines"],
               copies * text.count(b'"outcome":'))
        return copies * len(text) / seconds / 1e6

    yield Line("checks", ["`idemproxy report`", f"{statistics.median(*alternate(read)):,.0f} MB/s"])


def latency(stand: Stand) -> Iterator[Line]:
    our_load, their_load = _against_baseline(stand, Traffic())
    rate = median(*alternate(their_load.run), "rate") / 2
    # One stall decides a run's 99th percentile, so it varies fourfold between runs.
    sides = alternate(lambda: our_load.run_at(rate), lambda: their_load.run_at(rate),
                      rounds=3 * ROUNDS)
    ours, theirs = (statistics.median(sample.report["p99"] for sample in side) * 1000
                    for side in sides)
    yield check(f"99th percentile at {rate:,.0f}/s", f"{ours:.2f} ms, baseline {theirs:.2f}",
                "no worse", ours <= theirs)


def workers(stand: Stand) -> Iterator[Line]:
    stand.serve(Traffic())
    loads = [Load(stand, idemproxy(stand, stores.redis(stand), count)) for count in (2, 1)]
    two, one = (median(side, "cpu_us") for side in alternate(*(load.run for load in loads)))
    loads[0].profile()
    yield check("CPU per first run, two workers against one",
                f"{two:.1f} against {one:.1f} µs: {two / one:.2f}x", "1.15x or less",
                two <= 1.15 * one)


def auth(stand: Stand) -> Iterator[Line]:
    """The store's CPU is left out, because it would only thin the difference."""
    stand.serve(Traffic())
    asking, plain = (Load(stand, idemproxy(stand, stores.redis(stand), **options))
                     for options in ({"auth_url": "/me", "auth_user": "json:/id"}, {}))
    cached, without = (median(side, "proxy_us") for side in alternate(asking.run, plain.run))
    asking.profile()
    hits, runs = asking.proxy.count("auth_total", "cached"), asking.proxy.outcomes("created")
    if hits < 0.95 * runs:
        raise InvalidRun(f"only {hits} of {runs} first runs found their user in the cache")
    yield check("The daemon's CPU per first run, with a cached `auth_url` against none",
                f"{cached:.1f} against {without:.1f} µs: {cached / without:.2f}x", "under 1.1x",
                cached < 1.1 * without)


def fingerprint(stand: Stand) -> Iterator[Line]:
    text = output_of(PROGRAMS / "fingerprint", "ordinary")
    shapes = re.findall(r"^(.+?) +([\d.]+) us +([\d.]+) us +([\d.]+)x$", text, re.M)
    if not shapes:
        raise InvalidRun(f"no times in: {text}")
    for shape, ours, plain, ratio in shapes:
        yield check(f"60 KB of JSON against SHA-256: {shape}",
                    f"{ours} against {plain} µs: {ratio}x", "3x or less", float(ratio) <= 3)
