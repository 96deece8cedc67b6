"""An HTTP/2 connection that many requests share."""

import asyncio
import struct
from dataclasses import dataclass, field
from subprocess import Popen

import hpack

from harness.h2_wire import ACK, END_HEADERS, END_STREAM, FIRST_WINDOW, PREFACE, Error, Frame, Kind

from .transport import Reply

MOST_STREAMS = 32
WIDE_WINDOW, GIVEN_BACK_AT = 1 << 30, 1 << 20
# These would say that a side broke the protocol, which must not pass for a lost connection.
BLAME = {Error.PROTOCOL_ERROR, Error.FLOW_CONTROL_ERROR, Error.FRAME_SIZE_ERROR,
         Error.COMPRESSION_ERROR}


@dataclass
class Stream:
    reply: asyncio.Future
    is_stalled: bool
    fields: dict[bytes, bytes] = field(default_factory=dict)
    body: bytearray = field(default_factory=bytearray)


def encode_head(head: bytes) -> bytes:
    """From HTTP/1.1. Each field is a literal, with a name and a value of under 127 bytes."""
    start, host, *lines = head.split(b"\r\n")
    method, path, _ = start.split()
    fields = [(b":method", method), (b":scheme", b"http"), (b":path", path),
              (b":authority", host.split()[1]), *(line.split(b": ") for line in lines)]
    return b"".join(b"\0%c%b%c%b" % (len(name), name.lower(), len(value), value)
                    for name, value in fields)


class SharedConnection(asyncio.Protocol):
    def __init__(self, process: Popen) -> None:
        self.process = process
        self.streams: dict[int, Stream] = {}
        self.last_id, self.window, self.is_leaving = -1, FIRST_WINDOW, False
        self.pending, self.received, self.decoder = bytearray(), 0, hpack.Decoder()

    def connection_made(self, transport: asyncio.Transport) -> None:
        self.transport = transport
        transport.write(PREFACE + bytes(Frame(Kind.SETTINGS)))
        self._widen(0, WIDE_WINDOW)

    def connection_lost(self, error: Exception | None) -> None:
        for stream_id in list(self.streams):
            self._finish(stream_id)

    def has_room(self, request: bytes) -> bool:
        return (len(self.streams) < MOST_STREAMS and len(request) <= self.window
                and not self.is_leaving and not self.transport.is_closing())

    def begin(self, request: bytes, stall_s: float) -> tuple[int, asyncio.Future]:
        """A stalled stream gets no window beyond its first, while the others carry on."""
        loop = asyncio.get_running_loop()
        head, _, body = request.partition(b"\r\n\r\n")
        self.last_id += 2
        self.window -= len(body)
        stream = self.streams[self.last_id] = Stream(loop.create_future(), bool(stall_s))
        if stall_s:
            loop.call_later(stall_s, self._resume, self.last_id)
        self._send(Frame(Kind.HEADERS, END_HEADERS, self.last_id, encode_head(head)),
                   Frame(Kind.DATA, END_STREAM, self.last_id, body))
        if self.transport.is_closing():
            self._finish(self.last_id)
        return self.last_id, stream.reply

    def reset(self, stream_id: int) -> None:
        self._send(Frame(Kind.RST_STREAM, 0, stream_id, struct.pack("!I", Error.CANCEL)))
        self._finish(stream_id)

    def data_received(self, data: bytes) -> None:
        pending = self.pending
        pending += data
        while len(pending) >= (end := 9 + int.from_bytes(pending[:3], "big")):
            frame = Frame(*struct.unpack_from("!BBI", pending, 3), bytes(pending[9:end]))
            del pending[:end]
            self._on_frame(frame)

    def _on_frame(self, frame: Frame) -> None:
        kind, flags, stream_id, payload = frame
        if kind in (Kind.HEADERS, Kind.DATA):
            self._on_response_frame(frame)
        elif kind == Kind.WINDOW_UPDATE and not stream_id:
            self.window += int.from_bytes(payload, "big")
        elif kind in (Kind.SETTINGS, Kind.PING) and not flags & ACK:
            self._send(Frame(kind, ACK, 0, payload if kind == Kind.PING else b""))
        elif kind in (Kind.RST_STREAM, Kind.GOAWAY):
            error = Error(int.from_bytes(payload[4:8] if kind == Kind.GOAWAY else payload, "big"))
            assert error not in BLAME, f"{Kind(kind).name} with {error.name}"
            self.is_leaving |= kind == Kind.GOAWAY
            self._finish(stream_id)

    def _on_response_frame(self, frame: Frame) -> None:
        kind, flags, stream_id, payload = frame
        # Even for a stream that was reset, since each block changes the decoder's table.
        fields = self.decoder.decode(payload, raw=True) if kind == Kind.HEADERS else ()
        if kind == Kind.DATA:
            self._give_back(len(payload))
        if not (stream := self.streams.get(stream_id)):
            return
        stream.fields.update(fields)
        if kind == Kind.DATA:
            was_small = len(stream.body) < FIRST_WINDOW // 2
            stream.body += payload
            if was_small and len(stream.body) >= FIRST_WINDOW // 2 and not stream.is_stalled:
                self._resume(stream_id)
        if flags & END_STREAM:
            outcome = stream.fields.get(b"idempotency-status", b"").decode()
            self._finish(stream_id, int(stream.fields[b":status"]), outcome, bytes(stream.body))

    def _give_back(self, size: int) -> None:
        """To the connection's window."""
        self.received += size
        if self.received >= GIVEN_BACK_AT:
            self._widen(0, self.received)
            self.received = 0

    def _resume(self, stream_id: int) -> None:
        if stream_id in self.streams:
            self._widen(stream_id, WIDE_WINDOW)

    def _widen(self, stream_id: int, size: int) -> None:
        self._send(Frame(Kind.WINDOW_UPDATE, 0, stream_id, struct.pack("!I", size)))

    def _send(self, *frames: Frame) -> None:
        if not self.transport.is_closing():
            self.transport.write(b"".join(map(bytes, frames)))

    def _finish(self, stream_id: int, *fields: int | str | bytes) -> None:
        if (stream := self.streams.pop(stream_id, None)) and not stream.reply.done():
            stream.reply.set_result(Reply(self.process, *fields, is_http2=True))
