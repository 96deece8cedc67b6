"""Every row, by group and name."""

from collections.abc import Callable, Iterator
from functools import partial

import memory
import speed
import stores
from report import Line
from stand import Stand
from traffic import LARGE, MEDIUM, Traffic

Row = Callable[[Stand], Iterator[Line]]


def _cost(title: str, traffic: Traffic, target: tuple[float, float] | None = None) -> Row:
    """`target` is the ratio that must be reached, and the goal."""
    return partial(speed.cost, title=title, traffic=traffic, target=target)


def _store(title: str, start: Callable[[Stand], stores.Store]) -> Row:
    return partial(speed.store, title=title, start=start)


GROUPS: dict[str, dict[str, Row]] = {
    "core": {
        "first": _cost("First run, 200 B", Traffic("first"), (2.5, 4)),
        "replay": _cost("Replay, 200 B", Traffic("replay"), (2, 4)),
        "plain": _cost("Plain, 200 B", Traffic("plain"), (0.8, 1)),
        "first-60k": _cost("First run, 60 KB", Traffic("first", MEDIUM, MEDIUM), (1, 2)),
        "replay-60k": _cost("Replay, 60 KB", Traffic("replay", MEDIUM, MEDIUM), (0.8, 2)),
        "plain-60k": _cost("Plain, 60 KB", Traffic("plain", MEDIUM, MEDIUM), (0.8, 1)),
    },
    "uploads": {
        "first-upload": _cost("First run, 60 KB in, 200 B out", Traffic("first", MEDIUM), (1, 2)),
        "replay-upload": _cost("Replay, 60 KB in, 200 B out", Traffic("replay", MEDIUM), (0.8, 2)),
        "plain-upload": _cost("Plain, 60 KB in, 200 B out", Traffic("plain", MEDIUM), (0.8, 1)),
    },
    "large": {
        "first-5m": _cost("First run, 5 MB", Traffic("first", LARGE, LARGE)),
        "replay-5m": _cost("Replay, 5 MB", Traffic("replay", LARGE, LARGE)),
        "plain-5m": _cost("Plain, 5 MB", Traffic("plain", LARGE, LARGE)),
    },
    "wide": {
        "headers": _cost("First run, 30 header lines", Traffic(header_lines=30)),
        "connect": _cost("First run, new connection", Traffic(reconnect=True)),
        "tls": _cost("First run, TLS", Traffic(tls=True)),
        "tls-60k": _cost("First run, TLS, 60 KB", Traffic("first", MEDIUM, MEDIUM, tls=True)),
        "routes": _cost("First run, 500 routes", Traffic(routes=True)),
        "log": _cost("First run, access log on", Traffic(access_log=True)),
    },
    "http2": {
        "first-h2": _cost("First run, HTTP/2", Traffic("first", protocol="http2"), (3, 5)),
        "replay-h2": _cost("Replay, HTTP/2", Traffic("replay", protocol="http2")),
        "grpc": _cost("Plain, unary gRPC", Traffic("plain", protocol="grpc"), (1, 2)),
    },
    "stores": {
        "sqlite": speed.sqlite,
        "memory": _store("Memory", stores.memory),
        "redis": _store("Redis", stores.redis),
        "sentinel": _store("Sentinel, one replica", stores.sentinel),
        "cluster": _store("Cluster of three, a replica each", stores.cluster),
        "postgres": speed.postgres,
        "plugin": _store("The example plugin", stores.plugin),
    },
    "timing": {
        "latency": speed.latency,
        "workers": speed.workers,
        "auth": speed.auth,
        "fingerprint": speed.fingerprint,
    },
    "footprint": {
        "rest": memory.at_rest,
        "idle": memory.idle_connections,
        "record": memory.record_size,
    },
    "slow": {
        "sqlite-growth": speed.sqlite_growth,
        "soak": memory.soak,
    },
}
ROWS = {name: row for group in GROUPS.values() for name, row in group.items()}


def select(words: str) -> list[str]:
    """The rows that a comma-separated list of rows and groups names."""
    known = {"all": ROWS, "default": [name for name in ROWS if name not in GROUPS["slow"]],
             **GROUPS, **{name: [name] for name in ROWS}}
    chosen = []
    for word in words.replace(",", " ").split() or ["default"]:
        if word not in known:
            listing = "".join(f"\n  {group}: {', '.join(rows)}" for group, rows in GROUPS.items())
            raise SystemExit(f'ROWS: unknown name "{word}". There are all, default and:{listing}')
        chosen += known[word]
    return list(dict.fromkeys(chosen))
