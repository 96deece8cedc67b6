"""The test stand of one row: its files, its upstream, and every server that it starts."""

import contextlib
import http.client
import os
import shutil
import tempfile
from pathlib import Path
from typing import TypeVar

from harness import BINARY, Server, free_port
from traffic import Traffic

HERE = Path(__file__).resolve().parent
PROGRAMS = BINARY.parent / "tests/bench"
OUTPUT = BINARY.parent / "bench"

SECONDS = float(os.environ.get("BENCH_SECONDS") or 1)
ROUNDS = int(os.environ.get("ROUNDS") or 5)

AnyServer = TypeVar("AnyServer", bound=Server)


class InvalidRun(Exception):
    """A run did not do the work that its figure would claim."""


def expect(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise InvalidRun(f"{what}: {found}, expected {expected}")


def fetch(port: int, path: str) -> str:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as client:
        client.request("GET", path)
        return client.getresponse().read().decode()


class Stand(contextlib.ExitStack):
    """Its files are beside the build, because /tmp may be in memory, where a sync is free."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        self.servers: list[Server] = []
        self._root = Path(tempfile.mkdtemp(prefix="run-", dir=OUTPUT))
        self.callback(shutil.rmtree, self._root)

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._root))

    def start(self, server: AnyServer, wait: bool = True) -> AnyServer:
        self.servers.append(server)
        self.callback(lambda: server.running and server.kill())
        return server.start(wait)

    def serve(self, traffic: Traffic) -> None:
        """Writes the requests to files, and starts the upstream that answers them."""
        folder, port = self.folder(), free_port()
        self.traffic, self.request_files = traffic, []
        for number, request in enumerate(traffic.requests()):
            self.request_files.append(folder / f"request-{number}")
            self.request_files[-1].write_bytes(request)
        self.answer = traffic.answer()
        (folder / "answer").write_bytes(self.answer)
        self.received_file = folder / "received"
        self.received_file.write_bytes(traffic.answer(as_received=True))
        self.upstream = self.start(Server(folder, [PROGRAMS / "upstream", port, "answer"], port))

    def executions(self) -> int:
        return int(fetch(self.upstream.port, "/"))
