"""Clients that pay, retry, double-click, hang up and come back, each time at any daemon."""

import asyncio
import math
import random
import threading
import time
from typing import Coroutine, Iterator

from harness import PATIENCE, Daemon

from .ledger import BLOCKED, LOST, NO_RECOVERY, NOT_STORED, STUCK, Ledger
from .pool import Pool
from .transport import Reply

CALLERS = 7
BURST = 8             # payments that begin together, so that the daemons' batches are not trivial
MOST_AT_ONCE = 100
REQUESTS_PER_KEY = 2.5  # at the least, on average, with the check after each fault
TRIES = 5
PROBES = 8            # for each daemon; between them they reach every shard
CHECKERS = 16


def format_payment(key: int, caller: int = 0, amount: int = 100,
                   path: bytes = b"/payments") -> bytes:
    body = b"pay %d amount %d" % (key, amount)
    return (b"POST %b HTTP/1.1\r\nHost: shop.test\r\nIdempotency-Key: key-%d\r\n"
            b"Authorization: Bearer %d\r\nContent-Length: %d\r\n\r\n%b"
            % (path, key, key % CALLERS + caller, len(body), body))


class Clients:
    def __init__(self, daemons: list[Daemon], ledger: Ledger, rng: random.Random) -> None:
        self.pools = {daemon: Pool(daemon, rng) for daemon in daemons}
        self.ledger, self.rng = ledger, rng
        self.keys = 0
        self.checked = 0
        self.retired = 0  # the keys below this are never sent again
        self.tasks: set[asyncio.Task] = set()
        self.burst = threading.Event()  # set as each one begins

    async def keep_paying(self, requests_per_second: float) -> None:
        interval = BURST * REQUESTS_PER_KEY / requests_per_second
        due = time.monotonic()
        while True:
            for _ in range(min(BURST, MOST_AT_ONCE - len(self.tasks))):
                self._spawn(self._pay(self._new_key()))
            self.burst.set()
            due = max(due + self.rng.uniform(0, 2 * interval), time.monotonic())
            await asyncio.sleep(due - time.monotonic())

    async def check_service(self) -> None:
        """Every daemon takes new keys."""
        await asyncio.gather(*map(self._probe, list(self.pools.values()) * PROBES))

    async def check_recovery(self) -> None:
        """That, and every key since the last check reaches its answer."""
        await self.check_service()
        first, self.checked = self.checked, self.keys
        await self._check(range(first, self.checked))

    async def check_everything(self) -> None:
        await asyncio.gather(*self.tasks)
        await self._check(range(self.retired, self.keys))

    async def retire_keys(self) -> None:
        """Checks the keys so far for the last time. After that, the store may forget them."""
        first, self.retired, self.checked = self.retired, self.keys, self.keys
        await asyncio.gather(*self.tasks)
        await self._check(range(first, self.retired))

    def _any_pool(self) -> Pool:
        return self.rng.choice(list(self.pools.values()))

    def _new_key(self) -> int:
        self.keys += 1
        return self.keys - 1

    def _spawn(self, work: Coroutine) -> None:
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)

    async def send(self, key: int, pool: Pool | None = None, **manners: float) -> Reply:
        """`manners` are those of Pool.send."""
        was_recorded = key in self.ledger.recorded
        pool = pool or self._any_pool()
        path = b"/large" if key in self.ledger.sizes else b"/payments"
        reply = await pool.send(format_payment(key, path=path), **manners)
        self.ledger.judge(key, reply, was_recorded)
        return reply

    async def _pay(self, key: int) -> None:
        luck, double_click = self.rng.random(), None
        if luck < 0.2:
            double_click = asyncio.create_task(self.send(key))
        elif luck < 0.22:
            await self.send(key, hang_up_after=self.rng.uniform(0, 0.003))
        for attempt in range(TRIES):
            if (await self.send(key)).status == 201:
                break
            await asyncio.sleep(self.rng.uniform(0, 0.05 * 2 ** attempt))
        if self.rng.random() < 0.5:
            await self._come_back(key - int(self.rng.expovariate(1 / 200)))
        if double_click:
            await double_click

    async def _come_back(self, key: int) -> None:
        if key < self.retired:
            return
        if key not in self.ledger.answers or self.rng.random() < 0.7:
            await self.send(key)
            return
        request, code = self.rng.choice([(format_payment(key, caller=1), b"caller_mismatch"),
                                         (format_payment(key, amount=1), b"request_mismatch")])
        self.ledger.judge_impostor(key, await self._any_pool().send(request), code)

    async def _probe(self, pool: Pool) -> None:
        deadline = time.monotonic() + PATIENCE
        while (reply := await self.send(key := self._new_key(), pool)).outcome != "created":
            if time.monotonic() > deadline:
                self.ledger.report(NO_RECOVERY, key, f"port {pool.daemon.port}: {reply[1:]}")
                return
            await asyncio.sleep(0.02 if reply.outcome == "released" else 0.15)

    async def _check(self, keys: range) -> None:
        async def check_each(queue: Iterator[int]) -> None:
            for key in queue:
                await self.see_through(key)
                if NO_RECOVERY in self.ledger.violations:
                    return
        queue = iter(keys)
        await asyncio.gather(*(check_each(queue) for _ in range(CHECKERS)))

    async def see_through(self, key: int, deadline: float = math.inf) -> None:
        """Retries until the store has the key's answer, or there is a reason why it never will."""
        ledger, began = self.ledger, time.monotonic()
        verdict, deadline = "not asked for", min(deadline, began + PATIENCE)
        while time.monotonic() < deadline:
            reply = await self.send(key)
            verdict = reply.status, reply.outcome
            if verdict in ((201, "created"), (201, "replayed"), NOT_STORED) or ledger.violations:
                return
            if verdict in BLOCKED and ledger.may_stay_blocked(key):
                ledger.abandoned.add(key)
                return
            await asyncio.sleep(0.05)
        kind = NO_RECOVERY if verdict not in BLOCKED else LOST if key in ledger.answers else STUCK
        ledger.report(kind, key, f"still {verdict} after {time.monotonic() - began:.0f} s")
