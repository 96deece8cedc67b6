"""HTTP/2 frames on a blocking socket, for clients and upstreams alike. Nothing is tidied.

A Peer notes all that it reads: in `frames`, `settings`, `goaway` and the Stream that it is for.
"""

import collections
import enum
import select
import ssl
import struct
import threading
from typing import NamedTuple

import hpack

from .wire import Message, Wire, header_list, to_bytes

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
END_STREAM, ACK, END_HEADERS = 1, 1, 4
FRAME_SIZE, FIRST_WINDOW = 16384, 65535

Kind = enum.IntEnum("Kind", "DATA HEADERS PRIORITY RST_STREAM SETTINGS PUSH_PROMISE PING GOAWAY "
                    "WINDOW_UPDATE CONTINUATION", start=0)
Error = enum.IntEnum("Error", "NO_ERROR PROTOCOL_ERROR INTERNAL_ERROR FLOW_CONTROL_ERROR "
                     "SETTINGS_TIMEOUT STREAM_CLOSED FRAME_SIZE_ERROR REFUSED_STREAM CANCEL "
                     "COMPRESSION_ERROR CONNECT_ERROR ENHANCE_YOUR_CALM INADEQUATE_SECURITY "
                     "HTTP_1_1_REQUIRED", start=0)
Setting = enum.IntEnum("Setting", "HEADER_TABLE_SIZE ENABLE_PUSH MAX_CONCURRENT_STREAMS "
                       "INITIAL_WINDOW_SIZE MAX_FRAME_SIZE MAX_HEADER_LIST_SIZE")


class Frame(NamedTuple):
    kind: int
    flags: int = 0
    stream_id: int = 0
    payload: bytes = b""

    def __bytes__(self):
        return (len(self.payload).to_bytes(3, "big")
                + struct.pack("!BBI", self.kind, self.flags, self.stream_id) + self.payload)


class Goaway(NamedTuple):
    last_id: int
    error: int


class Fields(Message):
    """A header block. `headers` has the ordinary fields, and `pseudo` those such as ":path"."""

    def __init__(self, fields):
        fields = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in fields]
        self.head = repr(fields).encode()
        self.pseudo = {name: value for name, value in fields if name.startswith(":")}
        self.headers = [field for field in fields if not field[0].startswith(":")]
        self.body = b""
        self.trailers = []


class Stream:
    """What has come on a stream. `error` is the code of its RST_STREAM, or None."""

    def __init__(self):
        self.blocks = []  # each a list of (name, value) in bytes
        self.data = bytearray()
        self.ended = False
        self.error = None
        self.credit = 0  # window updates less what was sent

    @property
    def is_over(self):
        return self.ended or self.error is not None


class Peer(Wire):
    """Turn `opens_windows` off to stall the sender, and `answers_pings` to look dead."""

    def __init__(self, sock):
        Wire.__init__(self, sock)
        self.opens_windows = self.answers_pings = True
        self.frames = []  # all but DATA
        self.settings = {}
        self.goaway = None
        self.streams = collections.defaultdict(Stream)  # 0 is the connection
        self._encoder, self._decoder = hpack.Encoder(), hpack.Decoder(1 << 24)
        self._lock = threading.RLock()

    def wait(self, condition):
        """Reads frames until `condition()` is true, and returns that. Raises Closed."""
        while not (value := condition()):
            self.read_frame()
        return value

    def send(self, data):
        with self._lock:
            super().send(data)

    def send_frame(self, kind, flags=0, stream_id=0, payload=b""):
        self.send(bytes(Frame(kind, flags, stream_id, payload)))

    def send_settings(self, settings=()):
        pairs = (struct.pack("!HI", *pair) for pair in header_list(settings))
        self.send_frame(Kind.SETTINGS, payload=b"".join(pairs))

    def send_reset(self, stream_id, error=Error.CANCEL):
        self.send_frame(Kind.RST_STREAM, 0, stream_id, struct.pack("!I", error))

    def send_goaway(self, last_id, error=Error.NO_ERROR):
        self.send_frame(Kind.GOAWAY, payload=struct.pack("!II", last_id, error))

    def send_window_update(self, stream_id, size):
        self.send_frame(Kind.WINDOW_UPDATE, 0, stream_id, struct.pack("!I", size))

    def encode(self, fields):
        """A header block. Blocks must be sent in the order in which they were made."""
        pairs = [(to_bytes(name), to_bytes(value)) for name, value in header_list(fields)]
        return self._encoder.encode(pairs, huffman=False)

    def send_headers(self, stream_id, fields, end=False):
        with self._lock:
            block, kind, flags = self.encode(fields), Kind.HEADERS, END_STREAM * end
            while len(block) > FRAME_SIZE:
                self.send_frame(kind, flags, stream_id, block[:FRAME_SIZE])
                block, kind, flags = block[FRAME_SIZE:], Kind.CONTINUATION, 0
            self.send_frame(kind, flags | END_HEADERS, stream_id, block)

    def window(self, stream_id):
        """How many bytes of DATA may be sent now."""
        first = self.settings.get(Setting.INITIAL_WINDOW_SIZE, FIRST_WINDOW)
        return min(first + self.streams[stream_id].credit, FIRST_WINDOW + self.streams[0].credit)

    def send_data(self, stream_id, data, end=False):
        """Waits for the windows, and gives up at a reset. send_frame() does neither."""
        stream, rest = self.streams[stream_id], memoryview(data)
        while True:
            self.wait(lambda: not rest or self.window(stream_id) > 0 or stream.error is not None)
            if stream.error is not None:
                return
            with self._lock:
                size = max(0, min(len(rest), FRAME_SIZE, self.window(stream_id)))
                piece, rest = bytes(rest[:size]), rest[size:]
                stream.credit -= size
                self.streams[0].credit -= size
                self.send_frame(Kind.DATA, END_STREAM * (end and not rest), stream_id, piece)
            if not rest:
                return

    def send_message(self, stream_id, fields, body=b"", trailers=(), end=True):
        self.send_headers(stream_id, fields, end and not body and not trailers)
        if body:
            self.send_data(stream_id, body, end and not trailers)
        if trailers:
            self.send_headers(stream_id, trailers, end)

    def ping(self):
        """Returns once the other side has handled all that was sent before."""
        seen = len(self.frames)
        self.send_frame(Kind.PING, payload=bytes(8))
        self.wait(lambda: Frame(Kind.PING, ACK, 0, bytes(8)) in self.frames[seen:])

    def _fill(self):
        if not isinstance(self.socket, ssl.SSLSocket) or self.socket.gettimeout():
            return super()._fill()
        # An upstream's steps write from other threads, which TLS does not allow during a read.
        if not self.socket.pending():
            select.select([self.socket], [], [])
        with self._lock:
            return super()._fill()

    def _read_raw_frame(self):
        head = self.read(9)
        return Frame(*struct.unpack("!BBI", head[3:]), self.read(int.from_bytes(head[:3], "big")))

    def read_frame(self):
        """Notes the next frame and returns it. HEADERS takes its CONTINUATIONs along."""
        kind, flags, stream_id, payload = frame = self._read_raw_frame()
        stream = self.streams[stream_id]
        if kind == Kind.DATA:
            stream.data += payload
            if payload and self.opens_windows:
                self.send_window_update(0, len(payload))
                self.send_window_update(stream_id, len(payload))
        elif kind == Kind.HEADERS:
            part = frame
            while not part.flags & END_HEADERS:
                part = self._read_raw_frame()
                payload += part.payload
            stream.blocks.append(self._decoder.decode(payload, raw=True))
        elif kind == Kind.RST_STREAM:
            stream.error = Error(int.from_bytes(payload, "big"))
        elif kind == Kind.SETTINGS and not flags & ACK:
            self.settings.update(struct.iter_unpack("!HI", payload))
            self.send_frame(Kind.SETTINGS, ACK)
        elif kind == Kind.PING and not flags & ACK and self.answers_pings:
            self.send_frame(Kind.PING, ACK, 0, payload)
        elif kind == Kind.GOAWAY:
            self.goaway = Goaway(*struct.unpack("!II", payload[:8]))
        elif kind == Kind.WINDOW_UPDATE:
            with self._lock:
                stream.credit += int.from_bytes(payload, "big")
        if kind in (Kind.DATA, Kind.HEADERS) and flags & END_STREAM:
            stream.ended = True
        if kind != Kind.DATA:
            self.frames.append(frame)
        return frame
