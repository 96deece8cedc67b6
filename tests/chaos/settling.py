"""Daemons with settle_url, before an application that has faults too. No key may stay unknown."""

import contextlib
import os
import re
import sqlite3
import sys
from collections import Counter
from typing import Iterator

from harness import Server, free_port

from .application import DATABASE, LATEST_COMMIT_S, TROUBLE
from .ledger import FIRST_BYSTANDER_KEY, UPSTREAM_TIMEOUT_S, Ledger
from .scenarios import OneRedis, Scenario, duration, paused
from .transport import Reply

VERDICT = re.compile(r"^said (\w+)", re.MULTILINE)


class ApplicationLedger(Ledger):
    """Learns what took effect from the application's table of charges."""

    charges: sqlite3.Connection
    last_charge = 0

    def judge(self, key: int, reply: Reply, was_recorded: bool) -> None:
        for self.last_charge, charged, answer in self.charges.execute(
                "SELECT id, key, answer FROM charges WHERE id > ? ORDER BY id", [self.last_charge]):
            self.note_effect(charged, answer)
        super().judge(key, reply, was_recorded)

    def may_stay_blocked(self, key: int) -> bool:
        return False


class Settling(OneRedis):
    SECONDS_PER_FAULT = 2.6
    FAULTS = Scenario.DAEMON_FAULTS + (
        "application_kill", "application_and_daemon_kill", "application_pause",
        "failures_before_commit", "failures_after_commit", "late_commits",
        "redis_restart_and_daemon_kill")
    IDEMPOTENCY = {"settle_url": "/settle", "ask_timeout": duration(UPSTREAM_TIMEOUT_S)}
    LEDGER = ApplicationLedger

    async def start_upstream(self, ledger: ApplicationLedger) -> int:
        folder, port = self.new_folder(), free_port()
        self.trouble = folder / TROUBLE
        self.trouble.touch()
        command = [sys.executable, "-m", "chaos.application", port,
                   "fencing" if self.fences else "careless"]
        env = {**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        self.application = Server(folder, command, port, env=env)
        self.cleanup.callback(self.application.stop)
        self.application.start()
        ledger.charges = sqlite3.connect(folder / DATABASE)
        self.cleanup.callback(ledger.charges.close)
        return port

    async def check_last(self) -> None:
        """Even the keys that the bystander dropped when a fault began."""
        for key in range(FIRST_BYSTANDER_KEY, next(self.bystander.keys)):
            if not self.clients.ledger.violations:
                await self.clients.see_through(key)

    def count_verdicts(self) -> dict[str, int]:
        return Counter(VERDICT.findall(self.application.log_path.read_text()))

    @contextlib.contextmanager
    def troubled(self, trouble: str) -> Iterator[None]:
        """It befalls half of the payments, and a quarter of the verdicts are lost meanwhile."""
        self.trouble.write_text(trouble)
        yield
        self.trouble.write_text("")

    def application_kill(self) -> None:
        self.application.kill()
        self.linger(0, 0.5)
        self.application.start()

    def application_and_daemon_kill(self) -> None:
        self.application.kill()
        self.daemon_kill()
        self.application.start()

    def application_pause(self) -> None:
        with paused(self.application):
            self.linger(UPSTREAM_TIMEOUT_S / 2, UPSTREAM_TIMEOUT_S * 3)

    def failures_before_commit(self) -> None:
        with self.troubled("fails_before_commit"):
            self.linger(0.5, 1.5)

    def failures_after_commit(self) -> None:
        with self.troubled("fails_after_commit"):
            self.linger(0.5, 1.5)

    def late_commits(self) -> None:
        """The work goes on after its connection is cut or its time is up, so it races a verdict."""
        with self.troubled("commits_late"):
            self.linger(1, 1.5)
        self.linger(LATEST_COMMIT_S, LATEST_COMMIT_S)
