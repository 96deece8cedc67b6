"""Just enough HTTP/1.1, and cheap: every message here has a Content-Length."""

import asyncio
import re
from subprocess import Popen
from typing import Callable, NamedTuple

LENGTH = re.compile(rb"\r\ncontent-length: (\d+)", re.IGNORECASE)
OUTCOME = re.compile(rb"\r\nIdempotency-Status: (\w+)")
TRICKLE_S = 0.2


class Reply(NamedTuple):
    process: Popen | None  # the daemon that took the request, if one did
    status: int = 0        # 0: the connection ended first
    outcome: str = ""
    body: bytes = b""
    is_http2: bool = False


class Messages(asyncio.Protocol):
    """A connection with one message under way at a time."""

    def connection_made(self, transport: asyncio.Transport) -> None:
        self.transport = transport
        self.pending = bytearray()

    def data_received(self, data: bytes) -> None:
        self.pending += data
        if (end := self.pending.find(b"\r\n\r\n")) < 0:
            return
        head = bytes(self.pending[:end])
        if len(self.pending) - end - 4 >= int(LENGTH.search(head)[1]):
            message, self.pending = memoryview(self.pending), bytearray()
            self.on_message(head, bytes(message[end + 4:]))

    def on_message(self, head: bytes, body: bytes) -> None:
        raise NotImplementedError


class Service(Messages):
    """`handle` turns a request's body into a delay, a status and a body."""

    hanging: set["Service"] = set()  # with a request that will never be answered in full

    def __init__(self, handle: Callable[[bytes], tuple[float, int, bytes]]) -> None:
        self.handle = handle

    def on_message(self, head: bytes, body: bytes) -> None:
        delay, status, body = self.handle(body)
        if head.startswith(b"POST /hanging "):
            self.hang()
            return
        lines = b"Content-Length: %d\r\n" % len(body)
        if status == 503:
            lines += b"Retry-After: 0\r\n"  # which makes it a refusal, and frees the key
        answer = b"HTTP/1.1 %d -\r\n%b\r\n%b" % (status, lines, body)
        if delay:
            asyncio.get_running_loop().call_later(delay, self.transport.write, answer)
        else:
            self.transport.write(answer)

    def hang(self) -> None:
        """Every other one trickles, and the rest say nothing."""
        self.hanging.add(self)
        if len(self.hanging) % 2:
            self.trickle(b"HTTP/1.1 201 -\r\nContent-Length: 100000\r\n\r\n")

    def trickle(self, data: bytes) -> None:
        if self in self.hanging:
            self.transport.write(data)
            asyncio.get_running_loop().call_later(TRICKLE_S, self.trickle, b".")

    def connection_lost(self, error: Exception | None) -> None:
        self.hanging.discard(self)


class Connection(Messages):
    reply: asyncio.Future | None = None

    def __init__(self, process: Popen) -> None:
        self.process = process

    def on_message(self, head: bytes, body: bytes) -> None:
        outcome = OUTCOME.search(head)
        self.finish(int(head[9:12]), outcome[1].decode() if outcome else "", body)

    def connection_lost(self, error: Exception | None) -> None:
        self.finish()

    def finish(self, *fields: int | str | bytes) -> None:
        if self.reply and not self.reply.done():
            self.reply.set_result(Reply(self.process, *fields))
