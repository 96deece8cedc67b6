"""How a request reaches a daemon: over which protocol and connection, and how it is given up."""

import asyncio
import random
from collections import Counter
from subprocess import Popen
from typing import TypeVar

from harness import Daemon

from .http2 import SharedConnection
from .transport import Connection, Reply

SILENCE_S = 10
MOST_IDLE = 16
HTTP2_SHARE = 1 / 3  # of attempts, so a key's retries change protocol
DROP_SHARE = 0.2     # of HTTP/2 clients that hang up; the rest reset their stream

AnyConnection = TypeVar("AnyConnection", Connection, SharedConnection)


class Pool:
    """Connections to one daemon, through all its restarts."""

    def __init__(self, daemon: Daemon, rng: random.Random) -> None:
        self.daemon, self.rng = daemon, rng
        self.idle: list[Connection] = []
        self.shared: list[SharedConnection] = []
        self.busy = self.busy_with_large = 0
        self.most_connections: Counter[Popen] = Counter()
        self.most_large: Counter[Popen] = Counter()
        self.http2: Counter[str] = Counter()

    def note_connections(self, abandoned: int = 0) -> None:
        """`abandoned`: requests that the daemon may be holding for clients that have left."""
        process = self.daemon.process
        count = self.busy + len(self.idle) + len(self.shared) + abandoned
        self.most_connections[process] = max(self.most_connections[process], count)
        self.most_large[process] = max(self.most_large[process], self.busy_with_large)

    async def send(self, request: bytes, hang_up_after: float = SILENCE_S, stall_s: float = 0,
                   is_new_client: bool = False) -> Reply:
        """`stall_s`: how long it is before the client begins to read. A new client shares its
        connection with nobody."""
        send = self._send_http2 if self.rng.random() < HTTP2_SHARE else self._send_http1
        return await send(request, hang_up_after, stall_s, is_new_client)

    async def _send_http1(self, request: bytes, hang_up_after: float, stall_s: float,
                          is_new_client: bool) -> Reply:
        kept = None if is_new_client or stall_s else self._take_idle()
        if not (connection := kept or await self._connect(Connection)):
            return Reply(None)
        loop = asyncio.get_running_loop()
        connection.reply = loop.create_future()
        connection.transport.write(request)
        if stall_s:
            connection.transport.pause_reading()
            loop.call_later(stall_s, connection.transport.resume_reading)
        timer = loop.call_later(hang_up_after, connection.transport.abort)
        reply = await self._wait(request, connection.reply, timer)
        if len(self.idle) < MOST_IDLE:
            self.idle.append(connection)
        else:
            connection.transport.close()
        return reply

    async def _send_http2(self, request: bytes, hang_up_after: float, stall_s: float,
                          is_new_client: bool) -> Reply:
        kept = None if is_new_client else self._find_shared(request)
        if not (connection := kept or await self._connect(SharedConnection)):
            return Reply(None)
        if not (kept or is_new_client):
            self.shared.append(connection)
        self.http2["streams"] += 1
        self.http2["streams beside others"] += bool(connection.streams)
        stream_id, future = connection.begin(request, stall_s)
        timer = asyncio.get_running_loop().call_later(hang_up_after, self._hang_up, connection,
                                                      stream_id)
        reply = await self._wait(request, future, timer)
        if not connection.streams and connection not in self.shared[:1]:
            connection.transport.close()
        return reply

    def _hang_up(self, connection: SharedConnection, stream_id: int) -> None:
        if stream_id not in connection.streams:
            return
        if self.rng.random() < DROP_SHARE:
            self.http2["shared connections dropped"] += 1
            connection.transport.abort()
        else:
            self.http2["streams reset"] += 1
            connection.reset(stream_id)

    def _take_idle(self) -> Connection | None:
        while self.idle:
            if not (connection := self.idle.pop()).transport.is_closing():
                return connection
        return None

    def _find_shared(self, request: bytes) -> SharedConnection | None:
        self.shared = [x for x in self.shared if not x.transport.is_closing()]
        return next((x for x in self.shared if x.has_room(request)), None)

    async def _connect(self, kind: type[AnyConnection]) -> AnyConnection | None:
        process = self.daemon.process
        try:
            _, connection = await asyncio.get_running_loop().create_connection(
                lambda: kind(process), "127.0.0.1", self.daemon.port)
        except OSError:
            return None
        if process is self.daemon.process:
            return connection
        connection.transport.abort()  # there is no telling which of the two it reached
        return None

    async def _wait(self, request: bytes, future: asyncio.Future,
                    timer: asyncio.TimerHandle) -> Reply:
        is_large = request.startswith(b"POST /large ")
        self.busy += 1
        self.busy_with_large += is_large
        self.note_connections()
        reply = await future
        self.busy -= 1
        self.busy_with_large -= is_large
        timer.cancel()
        return reply
