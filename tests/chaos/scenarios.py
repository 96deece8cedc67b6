"""Daemons before a store. A fault is a method that breaks something and then lets go of it: it
starts what it killed, but never helps a daemon that is running."""

import contextlib
import random
import tempfile
import time
from pathlib import Path
from typing import Iterator

from harness import Daemon, Postgres, Redis

from .ledger import UPSTREAM_TIMEOUT_S
from .sandbox import Sandbox

LEASE_S = 0.5
STORE_TIMEOUT_S = 0.5
FIRST_GROUP = 61000  # in a sandbox, nftables tells the daemons apart by their group
REDIS_CONF = "maxmemory-policy noeviction\nappendonly yes\nappendfsync always\n"


class Scenario:
    DAEMONS = 3
    SECONDS_PER_FAULT: float  # roughly; shares out the faults so that all scenarios end together
    FAULTS: tuple[str, ...] = ("daemon_kill", "daemon_pause", "daemon_pause_past_lease")
    SANDBOX_FAULTS: tuple[str, ...] = ()

    def __init__(self, folder: Path, sandbox: Sandbox | None, rng: random.Random) -> None:
        self.folder, self.sandbox, self.rng = folder, sandbox, rng
        self.cleanup = contextlib.ExitStack()
        self.daemons: list[Daemon] = []

    def start(self, upstream_port: int, requests: int, replicas: str) -> None:
        store = {**self.start_store(requests), "timeout": f"{STORE_TIMEOUT_S * 1000:.0f}ms"}
        config = {
            "store": {**store, "replicas": replicas if "redis" in store["url"] else None},
            "upstream": {"url": f"http://127.0.0.1:{upstream_port}",
                         "timeout": f"{UPSTREAM_TIMEOUT_S * 1000:.0f}ms"},
            "idempotency": {"lease": f"{LEASE_S * 1000:.0f}ms"},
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

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def linger(self, shortest: float, longest: float) -> None:
        time.sleep(self.rng.uniform(shortest, longest))

    def daemon_kill(self) -> None:
        daemon = self.rng.choice(self.daemons)
        daemon.kill()
        self.linger(0, 0.3)
        daemon.start()

    def daemon_pause(self) -> None:
        with paused(self.rng.choice(self.daemons)):
            self.linger(0.05, LEASE_S / 2)

    def daemon_pause_past_lease(self) -> None:
        with paused(self.rng.choice(self.daemons)):
            self.linger(LEASE_S * 1.2, LEASE_S * 3)


@contextlib.contextmanager
def paused(server: Daemon | Redis) -> Iterator[None]:
    server.pause()
    yield
    server.resume()


class Sqlite(Scenario):
    DAEMONS = 1
    SECONDS_PER_FAULT = 1.6
    SANDBOX_FAULTS = ("disk_full", "disk_full_and_daemon_kill")

    def start_store(self, requests: int) -> dict[str, str]:
        self.disk = self.new_folder()
        if self.sandbox:
            self.sandbox.mount_disk(self.disk, (64 << 20) + 512 * requests)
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
    SECONDS_PER_FAULT = 1.8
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
    DAEMONS = 2
    SECONDS_PER_FAULT = 2.0
    FAULTS = Scenario.FAULTS + ("postgres_crash", "postgres_crash_and_daemon_kill")

    def start_store(self, requests: int) -> dict[str, str]:
        self.postgres = Postgres(fsync="on", dynamic_shared_memory_type="mmap")
        self.cleanup.callback(self.postgres.stop)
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
