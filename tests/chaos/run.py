"""One scenario, in a process of its own: its Plan is the argument, and its Result the output.

The clients and the upstream share the event loop. Faults block, so they run on a thread.
"""

import asyncio
import json
import os
import random
import shutil
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from harness import PATIENCE, free_port

from .clients import Clients
from .fleets import Sentinels, Shards
from .ledger import Ledger
from .sandbox import Sandbox
from .scenarios import OnePostgres, OneRedis, Scenario, Sqlite
from .transport import Service

SCENARIOS: dict[str, type[Scenario]] = {
    "sqlite": Sqlite, "redis": OneRedis, "sentinel": Sentinels, "cluster": Shards,
    "postgres": OnePostgres,
}
LEAST_RATE, MOST_RATE = 200, 2000  # requests a second


@dataclass
class Plan:
    scenario: str
    seed: int
    kinds: list[str]
    faults: int
    requests: int
    replicas: str
    sandboxed: bool
    folder: str
    logs: str


@dataclass
class Result:
    faults: dict[str, int] = field(default_factory=Counter)
    slowest_recovery: dict[str, float] = field(default_factory=dict)
    replies: dict[str, int] = field(default_factory=dict)  # before the last pass over all keys
    keys: int = 0
    abandoned: int = 0
    violations: dict[str, list[str]] = field(default_factory=dict)
    breakdown: str = ""  # of a daemon, or of the campaign itself
    last_fault: str = "the start"
    seconds: float = 0


class Run:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.result = plan, Result()
        folder = Path(plan.folder)
        sandbox = Sandbox(folder) if plan.sandboxed else None
        self.scenario = SCENARIOS[plan.scenario](folder, sandbox, self.new_rng("faults"))
        self.ledger = Ledger(self.new_rng("upstream"))

    def new_rng(self, purpose: str) -> random.Random:
        return random.Random(f"{self.plan.seed} {self.plan.scenario} {purpose}")

    def deal_faults(self) -> list[str]:
        """Every kind comes once before any comes again."""
        rng, kinds, dealt = self.new_rng("order"), self.plan.kinds, []
        while len(dealt) < self.plan.faults:
            dealt += rng.sample(kinds, len(kinds))
        return dealt[:self.plan.faults]

    def strike(self, kind: str) -> None:
        """A moment into a burst, when requests are at every stage."""
        self.scenario.linger(0, 0.3)
        self.clients.burst.clear()
        self.clients.burst.wait(PATIENCE)
        self.scenario.linger(0, 0.005)
        getattr(self.scenario, kind)()

    async def suffer(self, kind: str) -> None:
        result = self.result
        await asyncio.to_thread(self.scenario.wait_until_whole)
        result.last_fault = f"fault {sum(result.faults.values()) + 1}, {kind}"
        print(f"{time.time():.3f} {result.last_fault}", file=self.journal, flush=True)
        await asyncio.to_thread(self.strike, kind)
        result.faults[kind] += 1

        began = time.monotonic()
        await self.clients.check_recovery()
        took = time.monotonic() - began
        result.slowest_recovery[kind] = max(took, result.slowest_recovery.get(kind, 0))

    def on_stray_error(self, loop: asyncio.AbstractEventLoop, context: dict) -> None:
        """Such as a reply that cannot be parsed, which must not pass for a lost connection."""
        self.result.breakdown = f"{context['message']} {context.get('exception')!r}\n"

    async def campaign(self) -> None:
        plan, ledger, port = self.plan, self.ledger, free_port()
        loop = asyncio.get_running_loop()
        loop.set_exception_handler(self.on_stray_error)
        await loop.create_server(lambda: Service(ledger.execute), "127.0.0.1", port, backlog=1024)
        self.scenario.start(port, plan.requests, plan.replicas)
        self.clients = Clients(self.scenario.daemons, ledger, self.new_rng("clients"))

        rate = plan.requests / (plan.faults * self.scenario.SECONDS_PER_FAULT)
        rate = min(max(rate, LEAST_RATE), MOST_RATE)
        paying = asyncio.create_task(self.clients.keep_paying(rate))
        await self.clients.check_recovery()
        for kind in self.deal_faults():
            if not ledger.violations:
                await self.suffer(kind)
        await asyncio.to_thread(self.scenario.wait_until_whole)
        while ledger.replies.total() < plan.requests and not ledger.violations:
            await asyncio.sleep(0.2)
            await self.clients.check_recovery()
        paying.cancel()

        self.result.replies = dict(ledger.replies)
        await self.clients.check_everything()
        self.result.keys, self.result.abandoned = self.clients.keys, len(ledger.abandoned)

    def finish(self) -> Result:
        result, folder, began = self.result, Path(self.plan.folder), time.monotonic()
        try:
            with self.scenario.cleanup, (folder / "faults.log").open("w") as self.journal:
                asyncio.run(self.campaign())
            for daemon in self.scenario.daemons:
                daemon.check()
        except Exception:
            result.breakdown = traceback.format_exc()
        result.seconds = time.monotonic() - began
        result.violations = {kind: list(keys.values())
                             for kind, keys in self.ledger.violations.items()}
        if result.violations or result.breakdown:
            os.makedirs(self.plan.logs, exist_ok=True)
            for log in folder.rglob("*.log"):
                shutil.copy(log, self.plan.logs)
        return result


def end_with_parent() -> None:
    """When standard input closes, for whatever reason, so does everything that was started here."""
    def watch() -> None:
        os.read(0, 1)
        os.killpg(0, signal.SIGKILL)
        os._exit(1)  # the first process of a namespace is deaf to its own signals
    os.setpgid(0, 0)
    threading.Thread(target=watch, daemon=True).start()


def main() -> None:
    end_with_parent()
    plan = Plan(**json.loads(sys.argv[1]))
    tempfile.tempdir = plan.folder
    print(json.dumps(vars(Run(plan).finish())), flush=True)


if __name__ == "__main__":
    main()
