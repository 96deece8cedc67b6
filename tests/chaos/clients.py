"""Clients that pay, retry, double-click, hang up and come back, each time at any daemon."""

import asyncio
import random
import threading
import time
from typing import Coroutine, Iterator

from harness import PATIENCE, Daemon

from .ledger import BLOCKED, LOST, NO_RECOVERY, STUCK, Ledger
from .transport import SILENCE_S, Pool, Reply

CALLERS = 7
BURST = 12            # payments that begin together, so that the daemons' batches are not trivial
MOST_AT_ONCE = 300
REQUESTS_PER_KEY = 2.5  # at the least, on average, with the check after each fault
TRIES = 5
PROBES = 8            # for each daemon; between them they reach every shard
CHECKERS = 48


def format_payment(key: int, caller: int = 0, amount: int = 100) -> bytes:
    body = b"pay %d amount %d" % (key, amount)
    return (b"POST /payments HTTP/1.1\r\nHost: shop.test\r\nIdempotency-Key: key-%d\r\n"
            b"Authorization: Bearer %d\r\nContent-Length: %d\r\n\r\n%b"
            % (key, key % CALLERS + caller, len(body), body))


class Clients:
    def __init__(self, daemons: list[Daemon], ledger: Ledger, rng: random.Random) -> None:
        self.pools = [Pool(daemon) for daemon in daemons]
        self.ledger, self.rng = ledger, rng
        self.keys = 0
        self.checked = 0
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

    async def check_recovery(self) -> None:
        """Every daemon takes new keys, and every key since the last check reaches its answer."""
        await asyncio.gather(*(self._probe(pool) for pool in self.pools for _ in range(PROBES)))
        first, self.checked = self.checked, self.keys
        await self._check(range(first, self.checked))

    async def check_everything(self) -> None:
        await asyncio.gather(*self.tasks)
        await self._check(range(self.keys))

    def _new_key(self) -> int:
        self.keys += 1
        return self.keys - 1

    def _spawn(self, work: Coroutine) -> None:
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)

    async def _send(self, key: int, pool: Pool | None = None,
                    hang_up_after: float = SILENCE_S) -> Reply:
        was_recorded = key in self.ledger.recorded
        pool = pool or self.rng.choice(self.pools)
        reply = await pool.send(format_payment(key), hang_up_after)
        self.ledger.judge(key, reply, was_recorded)
        return reply

    async def _pay(self, key: int) -> None:
        luck = self.rng.random()
        if luck < 0.2:
            self._spawn(self._send(key))
        elif luck < 0.22:
            await self._send(key, hang_up_after=self.rng.uniform(0, 0.003))
        for attempt in range(TRIES):
            if (await self._send(key)).status == 201:
                break
            await asyncio.sleep(self.rng.uniform(0, 0.05 * 2 ** attempt))
        if self.rng.random() < 0.5:
            await self._come_back(max(0, key - int(self.rng.expovariate(1 / 200))))

    async def _come_back(self, key: int) -> None:
        if key not in self.ledger.answers or self.rng.random() < 0.7:
            await self._send(key)
            return
        request, code = self.rng.choice([(format_payment(key, caller=1), b"caller_mismatch"),
                                         (format_payment(key, amount=1), b"request_mismatch")])
        self.ledger.judge_impostor(key, await self.rng.choice(self.pools).send(request), code)

    async def _probe(self, pool: Pool) -> None:
        deadline = time.monotonic() + PATIENCE
        while (reply := await self._send(key := self._new_key(), pool)).outcome != "created":
            if time.monotonic() > deadline:
                self.ledger.report(NO_RECOVERY, key, f"port {pool.daemon.port}: {reply[1:]}")
                return
            await asyncio.sleep(0.02 if reply.outcome == "released" else 0.15)

    async def _check(self, keys: range) -> None:
        async def check_each(queue: Iterator[int]) -> None:
            for key in queue:
                await self._see_through(key)
                if NO_RECOVERY in self.ledger.violations:
                    return
        queue = iter(keys)
        await asyncio.gather(*(check_each(queue) for _ in range(CHECKERS)))

    async def _see_through(self, key: int) -> None:
        """Retries until the store has the key's answer, or there is a reason why it never will."""
        ledger, deadline = self.ledger, time.monotonic() + PATIENCE
        while True:
            reply = await self._send(key)
            verdict = reply.status, reply.outcome
            if verdict in ((201, "created"), (201, "replayed")) or ledger.violations:
                return
            if verdict in BLOCKED and ledger.may_stay_blocked(key):
                ledger.abandoned.add(key)
                return
            if time.monotonic() > deadline:
                kind = (NO_RECOVERY if verdict not in BLOCKED
                        else LOST if key in ledger.answers else STUCK)
                ledger.report(kind, key, f"still {verdict} after {PATIENCE} s")
                return
            await asyncio.sleep(0.05)
