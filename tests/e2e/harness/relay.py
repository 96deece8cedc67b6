"""A faulty network between the daemon and a server.

    relay = start_relay(redis.port)
    daemon = start_daemon({"store": {"url": f"redis://127.0.0.1:{relay.port}"}})
    relay.replies.hold()        # or .drop(), and later .resume(); likewise relay.requests
    relay.replies.wait_for_traffic()
    relay.cut()                 # closes what is open; stop() also refuses, until start()
    relay.target = other.port   # for new connections
"""

import contextlib
import socket
import threading

from .listener import Listener, sever, spawn
from .waiting import wait_until


class Direction:
    """One way through the relay, for all of its connections."""

    def __init__(self):
        self.seen = bytearray()  # everything that entered, whatever became of it
        self._seen_before_fault = 0
        self._dropping = False
        self._open = threading.Event()
        self._open.set()

    def hold(self):
        self._seen_before_fault = len(self.seen)
        self._open.clear()

    def drop(self):
        """Discards what comes, and what was held."""
        self._seen_before_fault = len(self.seen)
        self._dropping = True
        self._open.set()

    def resume(self):
        self._dropping = False
        self._open.set()

    def wait_for_traffic(self, containing=b""):
        """Waits until something has been held or dropped."""
        def has_come():
            since = self.seen[self._seen_before_fault:]
            return since and containing in since
        wait_until(has_come, "traffic at the relay")

    def pump(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                dropped = self._dropping
                self.seen += data
                self._open.wait()
                if not (dropped or self._dropping):
                    sink.sendall(data)
        sever(sink)


class Relay(Listener):
    def __init__(self, target, address=None):
        self.target = target
        self.requests, self.replies = Direction(), Direction()
        super().__init__(address)

    def serve(self, sock):
        with socket.create_connection(("127.0.0.1", self.target)) as server:
            server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            replies = spawn(self.replies.pump, server, sock)
            self.requests.pump(sock, server)
            replies.join()
