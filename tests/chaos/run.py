"""One scenario, in a process of its own: its Plan is the argument, and its Result the output.

The clients and the upstream share the event loop. Faults block, so they run on a thread.
"""

import asyncio
import json
import os
import random
import re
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

from .clients import Clients
from .fleets import Sentinels, Shards
from .forgetful import Snapshots, Standby
from .hogs import Hogs
from .sandbox import Sandbox
from .scenarios import DistantPostgres, DistantRedis, OnePostgres, OneRedis, Scenario, Sqlite
from .settling import Settling
from .watchers import Bystander, MemoryGauge

SCENARIOS: dict[str, type[Scenario]] = {
    "sqlite": Sqlite, "redis": OneRedis, "sentinel": Sentinels, "cluster": Shards,
    "postgres": OnePostgres, "snapshots": Snapshots, "standby": Standby,
    "far_redis": DistantRedis, "far_postgres": DistantPostgres, "settle": Settling,
}
LEAST_RATE, MOST_RATE = 120, 2000  # requests a second
WRITTEN_BACK = re.compile(r"the store had lost (\d+) of this daemon's writes")


@dataclass
class Plan:
    scenario: str
    seed: int
    kinds: list[str]
    faults: int
    requests: int
    replicas: str
    remember: int
    fences: bool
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
    verdicts: dict[str, int] = field(default_factory=dict)
    written_back: int = 0
    large_replays: int = 0
    crossed_replays: int = 0
    http2: dict[str, int] = field(default_factory=dict)
    bystanders: int = 0
    second_tries: int = 0
    memory: tuple[int, int] = (0, 1)  # the peak that came nearest to its bound, and that bound
    violations: dict[str, list[str]] = field(default_factory=dict)
    breakdown: str = ""  # of a daemon, or of the campaign itself
    last_fault: str = "the start"
    seconds: float = 0


class Run:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.result = plan, Result()
        folder = Path(plan.folder)
        sandbox = Sandbox(folder) if plan.sandboxed else None
        self.scenario = SCENARIOS[plan.scenario](folder, sandbox, self.new_rng("faults"),
                                                 plan.fences)
        self.ledger = self.scenario.LEDGER(self.new_rng("upstream"))

    def new_rng(self, purpose: str) -> random.Random:
        return random.Random(f"{self.plan.seed} {self.plan.scenario} {purpose}")

    def deal_faults(self) -> list[str]:
        """Every kind comes once before any comes again."""
        rng, kinds, dealt = self.new_rng("order"), self.plan.kinds, []
        while len(dealt) < self.plan.faults:
            dealt += rng.sample(kinds, len(kinds))
        return dealt[:self.plan.faults]

    def strike(self, kind: str) -> None:
        scenario = self.scenario
        scenario.linger(0, 0.3)
        scenario.wait_for_burst()
        if kind not in scenario.STORE_STAYS_WELL:
            scenario.bystander.excuse(*scenario.daemons)
        getattr(scenario, kind)()

    async def suffer(self, kind: str) -> None:
        result, scenario = self.result, self.scenario
        await asyncio.to_thread(scenario.wait_until_whole)
        await self.clients.check_service()
        scenario.bystander.expect_service()
        result.last_fault = f"fault {sum(result.faults.values()) + 1}, {kind}"
        print(f"{time.time():.3f} {result.last_fault}", file=self.journal, flush=True)
        await asyncio.to_thread(self.strike, kind)
        result.faults[kind] += 1

        began = time.monotonic()
        await self.clients.check_recovery()
        took = time.monotonic() - began
        result.slowest_recovery[kind] = max(took, result.slowest_recovery.get(kind, 0))
        await scenario.hogs.check()
        scenario.gauge.check(*scenario.daemons)

    def on_stray_error(self, loop: asyncio.AbstractEventLoop, context: dict) -> None:
        """Such as a reply that cannot be parsed, which must not pass for a lost connection."""
        self.result.breakdown = f"{context['message']} {context.get('exception')!r}\n"

    async def campaign(self) -> None:
        plan, ledger, scenario = self.plan, self.ledger, self.scenario
        loop = asyncio.get_running_loop()
        loop.set_exception_handler(self.on_stray_error)
        port = await scenario.start_upstream(ledger)
        await asyncio.to_thread(scenario.start, loop, port, plan.requests, plan.replicas,
                                plan.remember)
        scenario.clients = self.clients = Clients(scenario.daemons, ledger, self.new_rng("clients"))
        scenario.hogs = Hogs(self.clients, self.new_rng("hogs"))
        scenario.bystander = Bystander(self.clients)

        rate = plan.requests / (plan.faults * self.scenario.SECONDS_PER_FAULT)
        rate = min(max(rate, LEAST_RATE), MOST_RATE)
        paying = asyncio.create_task(self.clients.keep_paying(rate))
        visiting = asyncio.create_task(scenario.bystander.keep_visiting())
        await self.clients.check_recovery()
        scenario.gauge = MemoryGauge(self.clients, plan.remember + scenario.STORE_CACHE)
        for kind in self.deal_faults():
            if not ledger.violations:
                await self.suffer(kind)
        await asyncio.to_thread(self.scenario.wait_until_whole)
        while ledger.replies.total() < plan.requests and not ledger.violations:
            await asyncio.sleep(0.2)
            await self.clients.check_recovery()
        paying.cancel()
        visiting.cancel()

        self.result.replies = dict(ledger.replies)
        await self.clients.check_everything()
        await scenario.check_last()
        scenario.gauge.check(*scenario.daemons)
        self.add_up()

    def add_up(self) -> None:
        result, ledger, scenario = self.result, self.ledger, self.scenario
        result.keys, result.abandoned = len(ledger.effects), len(ledger.abandoned)
        result.written_back = sum(int(count) for daemon in scenario.daemons
                                  for count in WRITTEN_BACK.findall(daemon.log_path.read_text()))
        result.verdicts = scenario.count_verdicts()
        result.large_replays, result.memory = ledger.large_replays, scenario.gauge.closest
        result.crossed_replays = ledger.crossed_replays
        result.http2 = sum((pool.http2 for pool in self.clients.pools.values()), Counter())
        result.bystanders = scenario.bystander.served
        result.second_tries = scenario.bystander.second_tries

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
