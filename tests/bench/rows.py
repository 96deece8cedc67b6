"""Every row, by group and name. Where a row's method differs from docs/performance.md:

Replays cycle through 1,024 keys and 16 bodies, or 8 keys and one body at 5 MB.
tls            TLS 1.3 on kept connections, so handshakes are not counted.
handshake      One client at a time, since wrk would resume its sessions.
*-h2           Our own client, since h2load cannot vary a key: 8 connections of 8 streams, without
               TLS. Both sides speak HTTP/1.1 to the upstream. nginx's Lua has no subrequests under
               HTTP/2, so the baseline uses a bare socket.
grpc           The same client, without a key, against grpc_pass, which keeps a connection to the
               upstream for each call under way.
routes         The request matches the last route. nginx has as many prefix locations.
log            Both sides buffer a line per request to a file, and the lines are counted.
sqlite         Both sides sync to the disk that holds build/.
postgres       fsync is on. pgbench commits each prepared statement alone, on one connection.
latency        Half the baseline's top rate, on a fixed schedule. A request's time counts from when
               it was due. Single runs vary fourfold, so there are three times the rounds.
fingerprint    No network: all of a request's hashes, against OpenSSL's SHA-256 of its body.
rest, idle     Resident memory includes shared libraries; proportional memory divides them among
               their users. A hard limit of under 20,150 open files lowers the connections.
record         Redis's used_memory per key, less the answer as the upstream sent it.
sqlite-growth  The files are filled directly, with copies of a real record under random ids.
soak           First runs on Redis with a ttl of 5 s. The last sixth is compared with an early one.
"""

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
        "first": _cost("First run", Traffic("first"), (3.5, 4.5)),
        "replay": _cost("Replay", Traffic("replay"), (2.7, 4)),
        "plain": _cost("Plain", Traffic("plain"), (0.9, 1.1)),
    },
    "large": {
        "first-upload": _cost("First run, 60 KB in", Traffic("first", MEDIUM), (1.7, 2.5)),
        "replay-upload": _cost("Replay, 60 KB in", Traffic("replay", MEDIUM), (2.2, 3)),
        "first-60k": _cost("First run, 60 KB", Traffic("first", MEDIUM, MEDIUM)),
        "replay-60k": _cost("Replay, 60 KB", Traffic("replay", MEDIUM, MEDIUM)),
        "first-5m": _cost("First run, 5 MB", Traffic("first", LARGE, LARGE)),
        "replay-5m": _cost("Replay, 5 MB", Traffic("replay", LARGE, LARGE)),
    },
    "wide": {
        "browser": _cost("30 headers, 20 cookies", Traffic(header_lines=30, cookies=20)),
        "tls": _cost("TLS", Traffic(tls=True)),
        "handshake": _cost("TLS, full handshakes", Traffic(tls=True, reconnect=True)),
        "observe": _cost("Observe mode", Traffic(observe=True)),
    },
    "http2": {
        "first-h2": _cost("HTTP/2", Traffic("first", protocol="http2"), (3, 5)),
        "replay-h2": _cost("Replay, HTTP/2", Traffic("replay", protocol="http2")),
        "grpc": _cost("Plain gRPC", Traffic("plain", protocol="grpc"), (1, 2)),
    },
    "stores": {
        "sqlite": speed.sqlite,
        "memory": _store("Memory", stores.memory),
        "redis": _store("Redis", stores.redis),
        "sentinel": _store("Sentinel, one replica", stores.sentinel),
        "cluster": _store("Cluster, six nodes", stores.cluster),
        "postgres": speed.postgres,
        "plugin": _store("Example plugin", stores.plugin),
        "move": _store("Moving between Redises", stores.move),
    },
    "timing": {
        "latency": speed.latency,
        "auth": speed.auth,
        "report": speed.report,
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
    "extra": {
        "plain-upload": _cost("Plain, 60 KB in", Traffic("plain", MEDIUM)),
        "plain-60k": _cost("Plain, 60 KB", Traffic("plain", MEDIUM, MEDIUM)),
        "plain-5m": _cost("Plain, 5 MB", Traffic("plain", LARGE, LARGE)),
        "tls-60k": _cost("TLS, 60 KB", Traffic("first", MEDIUM, MEDIUM, tls=True)),
        "connect": _cost("New connections", Traffic(reconnect=True)),
        "routes": _cost("500 routes", Traffic(routes=True)),
        "log": _cost("Access log on", Traffic(access_log=True)),
        "workers": speed.workers,
        "fingerprint": speed.fingerprint,
    },
}
ROWS = {name: row for group in GROUPS.values() for name, row in group.items()}
PUBLISHED = [name for name in ROWS if name not in GROUPS["extra"]]


def select(words: str) -> list[str]:
    """The rows that a comma-separated list of rows and groups names."""
    known = {"all": ROWS, "default": [name for name in PUBLISHED if name not in GROUPS["slow"]],
             **GROUPS, **{name: [name] for name in ROWS}}
    chosen = []
    for word in words.replace(",", " ").split() or ["default"]:
        if word not in known:
            listing = "".join(f"\n  {group}: {', '.join(rows)}" for group, rows in GROUPS.items())
            raise SystemExit(f'ROWS: unknown name "{word}". There are all, default and:{listing}')
        chosen += known[word]
    return list(dict.fromkeys(chosen))
