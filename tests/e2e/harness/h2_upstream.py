"""An Upstream that speaks HTTP/2. Each step runs in a thread of its own.

    upstream = start_h2_upstream(settings={Setting.MAX_CONCURRENT_STREAMS: 2})
    upstream.script(answer(500), reset_stream(Error.CANCEL), hang_up,
                    lambda call: call.answer(200, b"ok", trailers={"grpc-status": 0}),
                    lambda call: call.wire.send_goaway(call.stream_id))
    upstream.requests[0].trailers, upstream.peers[0].frames

A request counts as executed once it is whole. `refuse(step)` takes the next at its head instead.
"""

import collections
import contextlib
import socket
import threading

from .h2_wire import PREFACE, Error, Fields, Kind, Peer
from .listener import sever, spawn
from .upstream import Call, Upstream
from .wire import Closed, header_list


class H2Request(Fields):
    def __init__(self, fields):
        super().__init__(fields)
        self.method, self.target = self.pseudo[":method"], self.pseudo[":path"]
        self.version = "HTTP/2"


class H2Call(Call):
    """`wire` is the connection's Peer, and `stream` what has come of the request."""

    def __init__(self, request, number, wire, stream_id):
        super().__init__(request, number, wire)
        self.stream_id, self.stream = stream_id, wire.streams[stream_id]

    def answer(self, status=201, body=None, headers=(), trailers=(), end=True):
        headers = [(name.lower(), value) for name, value in header_list(headers)]
        if body is None:
            body = b'{"execution":%d}' % self.number
            headers = headers or [("content-type", "application/json")]
        body = b"" if self.request.method == "HEAD" else body
        self.wire.send_message(self.stream_id, [(":status", status), *headers], body, trailers, end)


def reset_stream(error=Error.INTERNAL_ERROR):
    return lambda call: call.wire.send_reset(call.stream_id, error)


class ServerPeer(Peer):
    """One thread reads, and the steps wait for what it notes."""

    def __init__(self, sock):
        super().__init__(sock)
        self.is_closed = False
        self.changed = threading.Condition()

    def wait(self, condition):
        with self.changed:
            while not (value := condition()):
                if self.is_closed:
                    raise Closed("the connection is closed")
                self.changed.wait()
            return value

    def note_change(self):
        with self.changed:
            self.changed.notify_all()

    def close(self):
        sever(self.socket)

    def reset(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, b"\1\0\0\0\0\0\0\0")
        socket.socket.shutdown(self.socket, socket.SHUT_RD)  # the reader wakes, and closes


class H2Upstream(Upstream):
    """New connections get `settings` (None sends none) and `opens_windows`."""

    def __init__(self, address=None, tls=None, settings=()):
        if tls:
            tls.set_alpn_protocols(["h2"])
        self.settings, self.opens_windows = settings, True
        self.peers = []
        self._refusals = collections.deque()
        super().__init__(address, tls)

    def refuse(self, step=reset_stream(Error.REFUSED_STREAM), count=1):
        """The next `count` requests do not run: `step` gets each at its head."""
        self._refusals.extend([step] * count)

    def serve(self, sock):
        peer = ServerPeer(sock)
        peer.opens_windows = self.opens_windows
        if peer.read(len(PREFACE)) != PREFACE:
            return
        self.peers.append(peer)
        if self.settings is not None:
            peer.send_settings(self.settings)
        waiting = {}  # requests that have begun, and have not run
        try:
            while True:
                self._handle(peer, peer.read_frame(), waiting)
                peer.note_change()
        finally:
            peer.is_closed = True
            peer.note_change()

    def _handle(self, peer, frame, waiting):
        stream = peer.streams[frame.stream_id]
        if frame.kind == Kind.HEADERS and len(stream.blocks) == 1:
            request = H2Request(stream.blocks[0])
            with self._lock:
                self.heads.append(request)
                refusal = self._refusals and self._refusals.popleft()
            if refusal:
                refusal(H2Call(request, None, peer, frame.stream_id))
            else:
                waiting[frame.stream_id] = request
        if frame.stream_id not in waiting or (self.reads_bodies and not stream.ended):
            return
        request = waiting.pop(frame.stream_id)
        request.body = bytes(stream.data)
        request.trailers = Fields(stream.blocks[1]).headers if stream.blocks[1:] else []
        with self._lock:
            self.requests.append(request)
            call = H2Call(request, len(self.requests), peer, frame.stream_id)
            step = self._steps.popleft() if self._steps else self.default
        spawn(self._take, step, call)

    @staticmethod
    def _take(step, call):
        with contextlib.suppress(OSError):
            step(call)
