"""The checks that are not about any one key: service for a bystander, and the daemons' memory."""

import asyncio
import itertools

from harness import SANITIZED, Daemon

from .clients import Clients
from .ledger import FIRST_BYSTANDER_KEY, OVER_BOUND, TURNED_AWAY
from .pool import Pool
from .transport import Reply

MAX_BUFFERED = 8 << 20
PER_CONNECTION, PER_LARGE_ANSWER = 16 << 10, 300 << 10  # as docs/proxying.md has them
PAUSE_S = 0.2


class Bystander:
    """Makes a small payment and retries it, over and over, at each daemon that has no excuse."""

    def __init__(self, clients: Clients) -> None:
        self.clients = clients
        self.keys = itertools.count(FIRST_BYSTANDER_KEY)
        self.spells: dict[Daemon, object] = {}  # a token for each unbroken time without an excuse
        self.served = self.second_tries = 0

    def expect_service(self) -> None:
        for daemon in self.clients.pools:
            self.spells.setdefault(daemon, object())

    def excuse(self, *daemons: Daemon) -> None:
        for daemon in daemons:
            self.spells.pop(daemon, None)

    async def keep_visiting(self) -> None:
        async def visit(daemon: Daemon, pool: Pool) -> None:
            while True:
                await asyncio.sleep(PAUSE_S)
                if spell := self.spells.get(daemon):
                    await self._visit(pool, spell)
        await asyncio.gather(*itertools.starmap(visit, self.clients.pools.items()))

    async def _visit(self, pool: Pool, spell: object) -> None:
        """A busy machine can cause one timeout, so that earns a second try. A refusal does not."""
        for is_second_try in False, True:
            refusal = await self._pay(key := next(self.keys), pool, spell)
            if self.spells.get(pool.daemon) is not spell:
                return
            if not refusal:
                self.served += 1
                self.second_tries += is_second_try
                return
            if refusal.outcome == "rejected":
                break
        self.clients.ledger.report(TURNED_AWAY, key, f"port {pool.daemon.port}: {refusal[1:]}")

    async def _pay(self, key: int, pool: Pool, spell: object) -> Reply | None:
        for outcome in "created", "replayed":
            if self.spells.get(pool.daemon) is spell:
                reply = await self.clients.send(key, pool, hang_up_after=2, is_new_client=True)
                if reply.outcome != outcome:
                    return reply
        return None


class MemoryGauge:
    """Compares the kernel's high-water mark with the bound. Mapped files are left out of both."""

    def __init__(self, clients: Clients, allowance: int) -> None:
        """`allowance`: what the daemons may hold besides bodies and connections."""
        self.clients, self.allowance = clients, allowance
        self.resting = max(daemon.memory("RssAnon") for daemon in clients.pools)
        self.closest = (0, 1)  # the peak that came nearest to its bound, and that bound

    def check(self, *daemons: Daemon) -> None:
        for daemon in () if SANITIZED else daemons:
            self._judge(daemon, daemon.memory("VmHWM") - daemon.memory("RssFile"))

    def _judge(self, daemon: Daemon, peak: int) -> None:
        pool = self.clients.pools[daemon]
        connections, large = pool.most_connections[daemon.process], pool.most_large[daemon.process]
        bound = (self.resting + self.allowance + MAX_BUFFERED * 5 // 4
                 + connections * PER_CONNECTION + large * PER_LARGE_ANSWER)
        self.closest = max(self.closest, (peak, bound), key=lambda x: x[0] / x[1])
        if peak > bound:
            self.clients.ledger.report(OVER_BOUND, daemon.port, f"{peak:,} bytes, over {bound:,}, "
                                       f"with {connections} connections, {large} large", of="port")
