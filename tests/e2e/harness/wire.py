"""HTTP/1.1 on a blocking socket, for clients and upstreams alike. Nothing is tidied or merged."""

import contextlib
import json
import socket
import struct

LAST_CHUNK = b"0\r\n\r\n"


class Closed(ConnectionError):
    """The peer closed or reset the connection before the awaited bytes."""


def to_bytes(data):
    return data if isinstance(data, bytes) else str(data).encode()


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


def header_list(headers):
    """From a dict, or from a list of pairs where order or repetition matters."""
    return list(headers.items() if isinstance(headers, dict) else headers)


def format_head(start_line, headers):
    lines = [to_bytes(start_line), *(to_bytes(n) + b": " + to_bytes(v) for n, v in headers)]
    return b"\r\n".join(lines) + b"\r\n\r\n"


class Message:
    """`head` and `body` are bytes; `headers` is a list of (name, value) as they came."""

    def __init__(self, head):
        self.head = head
        self.start_line, *lines = head.decode("latin-1").split("\r\n")[:-2]
        self.headers = [(n, v.strip(" \t")) for n, _, v in (x.partition(":") for x in lines)]
        self.body = b""
        self.trailers = []

    def values(self, name):
        return [value for found, value in self.headers if found.lower() == name.lower()]

    def header(self, name):
        """The only value, or None."""
        values = self.values(name)
        assert len(values) < 2, f"{name} came {len(values)} times"
        return values[0] if values else None

    @property
    def json(self):
        return json.loads(self.body)

    def __repr__(self):
        return f"<{self.head[:1000]!r} {self.body[:500]!r}>"


class Wire:
    def __init__(self, sock):
        self.socket = sock
        self.unread = bytearray()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def send(self, data):
        self.socket.sendall(data)

    def close(self):
        self.socket.close()

    def half_close(self):
        socket.socket.shutdown(self.socket, socket.SHUT_WR)

    def reset(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.socket.close()

    def _fill(self):
        try:
            data = self.socket.recv(1 << 18)
        except ConnectionResetError:
            data = b""
        if not data:
            raise Closed(f"closed after {bytes(self.unread[-200:])!r}")
        self.unread += data

    def read_some(self, most=1 << 18):
        if not self.unread:
            self._fill()
        return self.read(min(most, len(self.unread)))

    def read(self, size):
        while len(self.unread) < size:
            self._fill()
        data = bytes(self.unread[:size])
        del self.unread[:size]
        return data

    def read_through(self, marker):
        while (at := self.unread.find(marker)) < 0:
            self._fill()
        return self.read(at + len(marker))

    def read_to_close(self):
        """Whatever comes before the peer closes: `assert connection.read_to_close() == b""`."""
        return b"".join(self._pieces_to_close())

    def body_pieces(self, message, may_end_by_closing=False):
        """Yields the body as it arrives. Raises Closed if it is cut off."""
        if message.header("Transfer-Encoding"):
            while size := int(self.read_through(b"\r\n").split(b";")[0], 16):
                yield from self._pieces(size)
                assert self.read(2) == b"\r\n"
            while line := self.read_through(b"\r\n")[:-2].decode("latin-1"):
                name, _, value = line.partition(":")
                message.trailers.append((name, value.strip(" \t")))
        elif length := message.header("Content-Length"):
            yield from self._pieces(int(length))
        elif may_end_by_closing:
            yield from self._pieces_to_close()

    def _pieces(self, size):
        while size:
            piece = self.read_some(size)
            size -= len(piece)
            yield piece

    def _pieces_to_close(self):
        with contextlib.suppress(Closed):
            while True:
                yield self.read_some()
