"""A server inside the test process, with a thread for each connection."""

import contextlib
import os
import socket
import threading

from .ports import free_port


def spawn(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def sever(sock):
    """Ends a connection and wakes any thread that is blocked on it."""
    with contextlib.suppress(OSError):
        socket.socket.shutdown(sock, socket.SHUT_RDWR)


class Listener:
    """Listens at once, on `address`: (host, port), a socket's path, or else a free port.

    Subclasses define serve(sock). After stop() connections are refused, until start().
    """

    def __init__(self, address=None):
        self.address = address or ("127.0.0.1", free_port())
        self.connections = 0  # accepted so far
        self.open_connections = set()
        self._listening = None
        self.start()

    @property
    def port(self):
        return self.address[1]

    def start(self):
        if isinstance(self.address, tuple):
            family = socket.AF_INET6 if ":" in self.address[0] else socket.AF_INET
            self._listening = socket.create_server(self.address, family=family, backlog=1024)
        else:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(self.address)
            self._listening = socket.create_server(str(self.address), family=socket.AF_UNIX)
        self._acceptor = spawn(self._accept)

    def stop(self):
        if self._listening:
            sever(self._listening)
            self._acceptor.join()
            self._listening.close()
            self._listening = None
        self.cut()

    def cut(self):
        """Closes every open connection."""
        for sock in list(self.open_connections):
            sever(sock)

    def secure(self, sock):
        return sock

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                sock = self.secure(self._listening.accept()[0])
                self.connections += 1
                self.open_connections.add(sock)
                spawn(self._run, sock)

    def _run(self, sock):
        with contextlib.suppress(OSError), sock:
            if sock.family != socket.AF_UNIX:
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.serve(sock)
        self.open_connections.discard(sock)
