"""Clients that take more than their share of one daemon: of its memory, or its connections.

Their routes keep records only briefly, so that the stores stay small. So a hog sees its own keys
through, and nobody asks for them later.
"""

import asyncio
import itertools
import random
import time

from harness import Daemon

from .clients import Clients, format_payment
from .ledger import FIRST_HOG_KEY, LARGEST_ANSWER, NEVER_ENDED, OFF_CONTRACT
from .pool import Pool
from .transport import Service

TTL_S = 20
MAX_CONNECTIONS = 400
LARGE_ANSWERS = 12
SLOW_READERS = 24
ABANDONED, ABANDONED_AT_ONCE = 450, 50
HANG_S = 0.5  # the hanging route's timeout, and its late_timeout


class Hogs:
    def __init__(self, clients: Clients, rng: random.Random) -> None:
        self.clients, self.ledger, self.rng = clients, clients.ledger, rng
        self.keys = itertools.count(FIRST_HOG_KEY)
        self.unchecked: dict[int, float] = {}  # when each may expire, at the earliest

    async def fetch_large_answers(self, daemon: Daemon) -> None:
        pool = self.clients.pools[daemon]
        await asyncio.gather(*(self.clients.send(self._new_large_key(), pool)
                               for _ in range(LARGE_ANSWERS)))

    async def read_slowly(self, daemon: Daemon) -> None:
        """A quarter of them make new requests, and the rest retry one."""
        pool = self.clients.pools[daemon]
        await self.clients.send(popular := self._new_large_key(), pool)
        keys = [popular if i % 4 else self._new_large_key() for i in range(SLOW_READERS)]
        await asyncio.gather(*(self.clients.send(key, pool, stall_s=self.rng.uniform(0.5, 1.5))
                               for key in keys))

    async def abandon_requests(self, daemon: Daemon) -> None:
        """More of them than the daemon has connections. Each must end, and not run again."""
        pool, ledger = self.clients.pools[daemon], self.ledger
        keys = list(itertools.islice(self.keys, ABANDONED))
        pool.note_connections(abandoned=MAX_CONNECTIONS // 2 + ABANDONED_AT_ONCE)
        for start in range(0, ABANDONED, ABANDONED_AT_ONCE):
            await asyncio.gather(*(pool.send(format_payment(key, path=b"/hanging"), 0.05)
                                   for key in keys[start:start + ABANDONED_AT_ONCE]))
        deadline = time.monotonic() + TTL_S / 2
        while Service.hanging and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
        if Service.hanging:
            ledger.report(NEVER_ENDED, keys[0], f"{len(Service.hanging)} are still at the upstream")
        ledger.note_crowding(daemon.process)
        await asyncio.gather(*(self._retry_abandoned(key, pool)
                               for key in keys[::20] if key in ledger.effects))

    async def check(self) -> None:
        unchecked, self.unchecked = self.unchecked, {}
        for key, expiry in unchecked.items():
            await self.clients.see_through(key, deadline=expiry - 1)

    def _new_large_key(self) -> int:
        key = next(self.keys)
        self.ledger.sizes[key] = self.rng.randint(LARGEST_ANSWER // 16, LARGEST_ANSWER)
        self.unchecked[key] = time.monotonic() + TTL_S
        return key

    async def _retry_abandoned(self, key: int, pool: Pool) -> None:
        reply = await pool.send(format_payment(key, path=b"/hanging"), is_new_client=True)
        if reply.outcome not in ("unknown", "conflict", "store_error"):
            self.ledger.report(OFF_CONTRACT, key, reply[1:])
