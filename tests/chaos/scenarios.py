"""Daemons before a store. A fault is a method that breaks something and then lets go of it: it
starts what it killed, but never helps a daemon that is running."""

import asyncio
import contextlib
import random
import tempfile
import time
from pathlib import Path
from typing import Coroutine, Iterator
from urllib.parse import urlsplit

from harness import PATIENCE, Daemon, Postgres, Redis, Server, free_port, wait_until

from .clients import BURST, Clients
from .hogs import HANG_S, MAX_CONNECTIONS, TTL_S, Hogs
from .ledger import UPSTREAM_TIMEOUT_S, Ledger
from .link import Link
from .sandbox import Sandbox
from .transport import Service
from .watchers import MAX_BUFFERED, Bystander, MemoryGauge

LEASE_S = 0.5
STORE_TIMEOUT_S = 0.5
FIRST_GROUP = 61000  # in a sandbox, nftables tells the daemons apart by their group
REDIS_CONF = "maxmemory-policy noeviction\nappendonly yes\nappendfsync always\n"


class Scenario:
    DAEMONS = 3
    SECONDS_PER_FAULT: float  # roughly; shares out the faults so that all scenarios end together
    STORE_CACHE = 0  # bytes that the store's library keeps in the daemon
    DAEMON_FAULTS = ("daemon_kill", "daemon_pause", "daemon_pause_past_lease")
    FAULTS: tuple[str, ...] = DAEMON_FAULTS + ("large_answers", "slow_readers", "hanging_route")
    SANDBOX_FAULTS: tuple[str, ...] = ()
    STORE_STAYS_WELL = FAULTS + ("slow_link", "narrow_link")
    IDEMPOTENCY: dict[str, str] = {}  # options for that section
    LEDGER = Ledger

    # The run sets these, once the daemons are up.
    clients: Clients
    hogs: Hogs
    bystander: Bystander
    gauge: MemoryGauge

    def __init__(self, folder: Path, sandbox: Sandbox | None, rng: random.Random,
                 fences: bool) -> None:
        """`fences`: whether an application that answers settle_url keeps its side of the rules."""
        self.folder, self.sandbox, self.rng, self.fences = folder, sandbox, rng, fences
        self.cleanup = contextlib.ExitStack()
        self.daemons: list[Daemon] = []

    async def start_upstream(self, ledger: Ledger) -> int:
        """Returns its port."""
        port = free_port()
        await asyncio.get_running_loop().create_server(lambda: Service(ledger.execute),
                                                       "127.0.0.1", port, backlog=1024)
        return port

    def start(self, loop: asyncio.AbstractEventLoop, upstream_port: int, requests: int,
              replicas: str, remember: int) -> None:
        self.loop, upstream = loop, f"http://127.0.0.1:{upstream_port}"
        store = {**self.start_store(requests), "timeout": duration(STORE_TIMEOUT_S)}
        config = {
            "server": {"max_buffered": MAX_BUFFERED, "max_connections": MAX_CONNECTIONS},
            "store": {**store, "replicas": replicas if "redis" in store["url"] else None,
                      "remember": remember},
            "upstream": {"url": upstream, "timeout": duration(UPSTREAM_TIMEOUT_S)},
            "upstream hanging": {"url": upstream, "timeout": duration(HANG_S),
                                 "late_timeout": duration(HANG_S)},
            "idempotency": {"lease": duration(LEASE_S), **self.IDEMPOTENCY},
            "route large": {"path": "/large", "ttl": duration(TTL_S), "timeout": "5s"},
            "route hanging": {"path": "/hanging", "ttl": duration(TTL_S), "upstream": "hanging"},
            "log": {"access": "off"},
        }
        for index in range(self.DAEMONS):
            group = FIRST_GROUP + index if self.sandbox else None
            daemon = Daemon(self.new_folder(), config, group=group)
            self.cleanup.callback(daemon.stop)
            self.daemons.append(daemon.start())

    def start_store(self, requests: int) -> dict[str, str]:
        """Returns the [store] section."""
        raise NotImplementedError

    def wait_until_whole(self) -> None:
        """Until the store can take another fault without losing data by its own design."""

    async def check_last(self) -> None:
        """What this scenario promises beyond the others, once the clients have stopped."""

    def count_verdicts(self) -> dict[str, int]:
        return {}

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def new_postgres(self) -> Postgres:
        postgres = Postgres(fsync="on", dynamic_shared_memory_type="mmap", max_wal_size="128MB")
        self.cleanup.callback(postgres.stop)
        return postgres

    def on_loop(self, work: Coroutine) -> None:
        """Has the event loop do it, and waits."""
        asyncio.run_coroutine_threadsafe(work, self.loop).result()

    def wait_for_burst(self) -> None:
        """Until a moment into one, when requests are at every stage."""
        self.clients.burst.clear()
        self.clients.burst.wait(PATIENCE)
        self.linger(0, 0.005)

    def let_clients_pay(self) -> None:
        """So that there is something to lose."""
        recorded = self.clients.ledger.recorded
        enough = len(recorded) + self.rng.randint(2 * BURST, 5 * BURST)
        wait_until(lambda: len(recorded) >= enough, "new keys to be recorded")
        self.wait_for_burst()

    def pick_victim(self) -> Daemon:
        daemon = self.rng.choice(self.daemons)
        self.bystander.excuse(daemon)
        return daemon

    def kill(self, daemon: Daemon) -> None:
        self.gauge.check(daemon)
        daemon.kill()

    def linger(self, shortest: float, longest: float) -> None:
        time.sleep(self.rng.uniform(shortest, longest))

    def daemon_kill(self) -> None:
        daemon = self.pick_victim()
        self.kill(daemon)
        self.linger(0, 0.3)
        daemon.start()

    def daemon_pause(self) -> None:
        with paused(self.pick_victim()):
            self.linger(0.05, LEASE_S / 2)

    def daemon_pause_past_lease(self) -> None:
        with paused(self.pick_victim()):
            self.linger(LEASE_S * 1.2, LEASE_S * 3)

    def large_answers(self) -> None:
        self.on_loop(self.hogs.fetch_large_answers(self.rng.choice(self.daemons)))

    def slow_readers(self) -> None:
        self.on_loop(self.hogs.read_slowly(self.rng.choice(self.daemons)))

    def hanging_route(self) -> None:
        self.on_loop(self.hogs.abandon_requests(self.rng.choice(self.daemons)))


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f}ms"


@contextlib.contextmanager
def paused(server: Server) -> Iterator[None]:
    server.pause()
    yield
    server.resume()


class Sqlite(Scenario):
    DAEMONS = 1
    SECONDS_PER_FAULT = 1.8
    STORE_CACHE = 4 << 20
    SANDBOX_FAULTS = ("disk_full", "disk_full_and_daemon_kill")

    def start_store(self, requests: int) -> dict[str, str]:
        self.disk = self.new_folder()
        if self.sandbox:
            self.sandbox.mount_disk(self.disk, (384 << 20) + 512 * requests)
        return {"url": f"sqlite:{self.disk}/records.db"}

    def disk_full(self) -> None:
        with self.sandbox.filled(self.disk):
            self.linger(0.5, 2)

    def disk_full_and_daemon_kill(self) -> None:
        with self.sandbox.filled(self.disk):
            self.linger(0.3, 1)
            self.daemon_kill()
            self.linger(0, 0.5)


class OneRedis(Scenario):
    SECONDS_PER_FAULT = 2.4
    FAULTS = Scenario.FAULTS + ("redis_restart", "redis_restart_and_daemon_kill", "redis_pause")

    def start_store(self, requests: int) -> dict[str, str]:
        self.redis = Redis(self.new_folder(), conf=REDIS_CONF)
        self.cleanup.callback(self.redis.stop)
        return {"url": self.redis.start().url}

    def redis_restart(self) -> None:
        self.redis.kill()
        self.linger(0, STORE_TIMEOUT_S * 2)
        self.redis.start()

    def redis_restart_and_daemon_kill(self) -> None:
        self.redis.kill()
        self.linger(0, STORE_TIMEOUT_S * 2)
        self.daemon_kill()
        self.redis.start()

    def redis_pause(self) -> None:
        with paused(self.redis):
            self.linger(STORE_TIMEOUT_S / 2, STORE_TIMEOUT_S * 3)


class OnePostgres(Scenario):
    STORE_CACHE = 2 << 20  # libpq's buffers keep the size of their largest batch
    DAEMONS = 2
    SECONDS_PER_FAULT = 2.6
    FAULTS = Scenario.FAULTS + ("postgres_crash", "postgres_crash_and_daemon_kill")

    def start_store(self, requests: int) -> dict[str, str]:
        self.postgres = self.new_postgres()
        return {"url": self.postgres.start().url}

    def postgres_crash(self) -> None:
        self.postgres.crash()
        self.linger(0, STORE_TIMEOUT_S * 2)
        self.postgres.start()

    def postgres_crash_and_daemon_kill(self) -> None:
        self.postgres.crash()
        self.linger(0, STORE_TIMEOUT_S * 2)
        self.daemon_kill()
        self.postgres.start()


class Distant(Scenario):
    """Goes before a scenario of one server, and puts a Link before that server."""

    DAEMONS = 2
    SECONDS_PER_FAULT = 2.6
    FAULTS = ("daemon_kill", "slow_link", "slow_link_past_timeout", "narrow_link")

    def start_store(self, requests: int) -> dict[str, str]:
        url = super().start_store(requests)["url"]
        self.link = Link(urlsplit(url).port)
        self.on_loop(self.link.open())
        return {"url": url.replace(f":{self.link.target}", f":{self.link.port}")}

    def slow_link(self) -> None:
        with self.link.shaped(delay_s=self.rng.uniform(0.01, 0.1) * STORE_TIMEOUT_S):
            self.linger(0.5, 1.5)

    def slow_link_past_timeout(self) -> None:
        with self.link.shaped(delay_s=self.rng.uniform(0.3, 1) * STORE_TIMEOUT_S):
            self.linger(0.5, 1.5)

    def narrow_link(self) -> None:
        """The large answers need several times the store's timeout to cross it, each way."""
        with self.link.shaped(bytes_per_second=self.rng.uniform(8, 25) * 2 ** 20):
            self.large_answers()
            self.on_loop(self.hogs.check())


class DistantRedis(Distant, OneRedis):
    pass


class DistantPostgres(Distant, OnePostgres):
    pass
