"""The rows that measure memory."""

import os
import resource
import socket
import statistics
from collections.abc import Iterator

import stores
from harness import PATIENCE, Server
from harness.wire import Wire
from load import Load
from proxies import idemproxy
from report import Line, check
from stand import Stand, expect
from traffic import KEY_DIGITS, Traffic
from usage import memory_mib

IDLE_CONNECTIONS = 10_000
SOAK_SECONDS = float(os.environ.get("SOAK_SECONDS") or 600)


def _resident(what: str, server: Server, limit: float) -> Line:
    used = memory_mib(server)
    return check(what, f"{used['Rss']:.1f} MiB resident", f"under {limit:.3g} MiB",
                 used["Rss"] < limit)


def _ask_once(stand: Stand, port: int) -> socket.socket:
    """Returns a connection that has had a whole answer, and stays open."""
    peer = stand.enter_context(socket.create_connection(("127.0.0.1", port), PATIENCE))
    wire = Wire(peer)
    wire.send(stand.request_files[0].read_bytes().replace(KEY_DIGITS, b"idle"))
    expect("status", wire.read_through(b"\r\n\r\n").split()[1], b"201")
    wire.read(stand.traffic.answer_size)
    return peer


def at_rest(stand: Stand) -> Iterator[Line]:
    stand.serve(Traffic())
    for title, start in ("Redis", stores.redis), ("SQLite", stores.sqlite):
        proxy = idemproxy(stand, start(stand))
        _ask_once(stand, proxy.port).close()
        yield _resident(f"At rest, on {title}", proxy.server, 10)


def idle_connections(stand: Stand) -> Iterator[Line]:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    # The daemon keeps half of its files for the upstream, and a reserve. The limit shrinks with
    # the count.
    count = min(IDLE_CONNECTIONS, most_files // 2 - 75)
    stand.serve(Traffic())
    proxy = idemproxy(stand, stores.redis(stand))
    for _ in range(count):
        _ask_once(stand, proxy.port)
    line = _resident(f"{count:,} idle connections", proxy.server,
                     60 * count / IDLE_CONNECTIONS)
    held = len(os.listdir(f"/proc/{proxy.server.pid}/fd"))
    expect("connections still open", min(held, count), count)
    yield line


def record_size(stand: Stand) -> Iterator[Line]:
    stand.serve(Traffic())
    store = stores.redis(stand)
    load, redis = Load(stand, idemproxy(stand, store)), store.servers[0]
    store.clear()
    empty = int(redis.info("memory")["used_memory"])
    load.run(clear=False)
    records = redis.call("DBSIZE")
    each = (int(redis.info("memory")["used_memory"]) - empty) / records
    extra = each - len(stand.answer)
    yield check("A Redis record, beyond its answer", f"{extra:.0f} bytes", "under 250", extra < 250)


def soak(stand: Stand) -> Iterator[Line]:
    stand.serve(Traffic())
    load = Load(stand, idemproxy(stand, stores.redis(stand), ttl="5s"))
    requests, sizes = 0, []
    for _ in range(30):
        requests += load.run(SOAK_SECONDS / 30, clear=False).report["requests"]
        sizes.append(memory_mib(load.proxy.server)["Rss"])
    early, late = statistics.median(sizes[1:6]), statistics.median(sizes[-5:])
    yield check(f"After {requests:,} first runs", f"{late:.1f} MiB resident, from {early:.1f}",
                "within 5%", late <= 1.05 * early)
