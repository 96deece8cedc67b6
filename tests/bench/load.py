"""Runs of load against a proxy. Each is checked before its figures count."""

import http.client
import json
import os
import socket
import ssl
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from harness import PATIENCE, Server, wait_until
from proxies import Proxy
from stand import HERE, OUTPUT, PROGRAMS, ROUNDS, SECONDS, InvalidRun, Stand, expect
from traffic import KEY_DIGITS
from usage import cpu_seconds

UNLIMITED = 10 ** 11
# First runs that do not count, so that the handshakes of kept connections do not either.
TLS_LEAD_IN = 1000
LONE_RATE = 200  # so low that each request finds everything idle
OUTCOMES = {"first": "created", "replay": "replayed", "plain": "passed"}

Figure = TypeVar("Figure")


@dataclass
class Sample:
    rate: float  # requests per second
    proxy_us: float  # CPU per request
    store_us: float
    report: dict[str, float]  # the generator's

    @property
    def cpu_us(self) -> float:
        return self.proxy_us + self.store_us


def median(samples: list[Sample], figure: str) -> float:
    return statistics.median(getattr(sample, figure) for sample in samples)


def alternate(*runs: Callable[[], Figure], rounds: int = ROUNDS) -> list[list[Figure]]:
    """The figures of each run over all rounds. They take turns at going first."""
    figures: list[list[Figure]] = [[] for _ in runs]
    for number in range(rounds):
        for run, found in list(zip(runs, figures))[::-1 if number % 2 else 1]:
            found.append(run())
    return figures


def output_of(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=600)
    if done.returncode:
        raise InvalidRun(f"{command[0]} failed: {done.stderr or done.stdout}")
    return done.stdout


class Load:
    """The stand's traffic against one proxy, which is checked and warm once this exists."""

    def __init__(self, stand: Stand, proxy: Proxy) -> None:
        self.stand, self.proxy, self.traffic = stand, proxy, stand.traffic
        self._next_key = 0
        self._generate = (self._h2_load if self.traffic.protocol != "http1" else
                          self._handshakes if self.traffic.tls and self.traffic.reconnect else
                          self._wrk)
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._tls.check_hostname, self._tls.verify_mode = False, ssl.CERT_NONE
        if self.traffic.protocol == "http1":
            for _ in range(2):  # wrk does not look at bodies
                self._ask(b"checked-once")
            self._await_observed(2)
        if self.traffic.kind == "replay":
            self._measure("first", lambda: self._generate(PATIENCE, self.traffic.replayed_keys))
        self.run(min(SECONDS, 0.5))

    def run(self, seconds: float = SECONDS, clear: bool = True) -> Sample:
        """As fast as the proxy answers."""
        if clear and self.traffic.kind == "first":
            self.proxy.store.clear()
        return self._measure(self.traffic.kind, lambda: self._generate(seconds))

    def run_at(self, rate: float) -> Sample:
        self.proxy.store.clear()
        return self._measure("first", lambda: self._pace(self.proxy.port, rate))

    def added_seconds(self) -> float:
        """A lone first run's median time, less that of asking the upstream itself."""
        direct = self._pace(self.stand.upstream.port, LONE_RATE)
        return self.run_at(LONE_RATE).report["p50"] - direct["p50"]

    def profile(self) -> None:
        """With PERF=1, one more run under `perf record`, which so disturbs no figure."""
        if not os.environ.get("PERF"):
            return
        data = OUTPUT / f"{self.stand.name}.perf"
        command = ["perf", "record", "-F", 4999, "-o", data, "-p", self.proxy.server.pid]
        perf = self.stand.start(Server(self.stand.folder(), command, 0), wait=False)
        self.run(max(SECONDS, 2))
        perf.stop()
        data.with_suffix(".profile").write_text("".join(
            output_of("perf", "report", "-i", data, "--stdio", "-q", "--percent-limit", 0.3,
                      "--sort", order) for order in ("dso", "dso,symbol")))

    def _ask(self, key: bytes) -> None:
        """On a connection of its own, and compares the answer."""
        peer = socket.create_connection(("127.0.0.1", self.proxy.port), PATIENCE)
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self.traffic.tls:
            peer = self._tls.wrap_socket(peer)
        with peer, http.client.HTTPResponse(peer) as response:
            peer.sendall(self.stand.request_files[0].read_bytes().replace(KEY_DIGITS, key))
            response.begin()
            body = response.read()
        if (response.status, body) != (201, self.stand.answer.partition(b"\r\n\r\n")[2]):
            raise InvalidRun(f"not the upstream's answer: {response.status} {body[:300]!r}")

    def _handshakes(self, seconds: float) -> dict[str, float]:
        """One client at a time. wrk would resume its sessions."""
        start, requests = time.monotonic(), 0
        while (elapsed := time.monotonic() - start) < seconds:
            self._ask(b"%012d" % (self._next_key + requests))
            requests += 1
        return {"requests": requests, "seconds": elapsed}

    def _pace(self, port: int, rate: float) -> dict[str, float]:
        return json.loads(output_of(PROGRAMS / "pacer", port, self.stand.request_files[0],
                                    self._next_key, rate, SECONDS))

    def _keys(self) -> tuple[int, int]:
        """The first, and how many there are before it comes again."""
        replay = self.traffic.kind == "replay"
        return (0, self.traffic.replayed_keys) if replay else (self._next_key, UNLIMITED)

    def _h2_load(self, seconds: float, limit: int = UNLIMITED) -> dict[str, float]:
        return json.loads(output_of(PROGRAMS / "h2_load", self.proxy.port, seconds, limit,
                                    *self._keys(), self.stand.received_file,
                                    *self.stand.request_files))

    def _wrk(self, seconds: float, limit: int = UNLIMITED) -> dict[str, float]:
        traffic, keys = self.traffic, self._keys()
        lead_in = TLS_LEAD_IN if traffic.tls else 0
        command = ["wrk", "-t1", f"-c{traffic.connections}", f"-d{int(seconds) + PATIENCE}",
                   f"--timeout={PATIENCE}", "-s", HERE / "load.lua",
                   f"http{'s' * traffic.tls}://127.0.0.1:{self.proxy.port}", "--",
                   traffic.connections, seconds, limit, *keys, lead_in, *self.stand.request_files]
        executed = self.stand.executions()
        with subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE, text=True) as wrk:
            if lead_in and "paused\n" in wrk.stdout:
                wait_until(lambda: self.stand.executions() >= executed + lead_in, "the lead-in")
                time.sleep(0.02)  # for the last answers to be recorded
                self._cpu_before = self._cpu()
            output = wrk.communicate("\n")[0]
        expect("wrk's exit status", wrk.returncode, 0)

        report = json.loads(output.splitlines()[-1])
        expect("answers with an error status", report["refused"], 0)
        expect("socket errors", report["broken"], 0)
        expect("answers", report["requests"], report["sent"])
        if not report["seconds"] or report["bytes"] < report["requests"] * traffic.answer_size:
            raise InvalidRun(f"the run did not finish, or its answers were short: {report}")
        return report | {"lead_in": lead_in}

    def _await_observed(self, count: float) -> None:
        """In observe mode, the guard works on after the answer has left."""
        if self.traffic.observe and self.proxy.admin_port:
            wait_until(lambda: self.proxy.outcomes("observed") >= count, "the guard's outcomes")

    def _cpu(self) -> tuple[float, float]:
        in_use = [] if self.traffic.kind == "plain" else self.proxy.store.servers
        return cpu_seconds(self.proxy.server), cpu_seconds(*in_use)

    def _measure(self, kind: str, generate: Callable[[], dict[str, float]]) -> Sample:
        proxy, outcome = self.proxy, "observed" if self.traffic.observe else OUTCOMES[kind]
        executed = self.stand.executions()
        counted = proxy.outcomes(outcome) if proxy.admin_port else 0
        self._cpu_before = self._cpu()
        report = generate()
        self._await_observed(counted + report["requests"])
        cpu = [after - before for after, before in zip(self._cpu(), self._cpu_before)]

        requests = int(report["requests"])
        self._next_key += requests
        expect("upstream executions", self.stand.executions() - executed,
               0 if kind == "replay" else requests)
        if proxy.admin_port:
            expect(f"requests counted as {outcome}", proxy.outcomes(outcome) - counted, requests)
        if self.traffic.access_log:
            wait_until(lambda: proxy.access_log.read_bytes().count(b"\n") >= self._next_key,
                       "an access line for each request", timeout=5)
        timed = requests - report.get("lead_in", 0)
        return Sample(timed / report["seconds"], *(used / timed * 1e6 for used in cpu), report)
