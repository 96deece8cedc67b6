"""The daemon under test: a Server (start, stop, kill, restart, pause) and a Client of itself.

    daemon = start_daemon({"idempotency": {"lease": "1s"}, "route pay": {"path": "/pay"}})
    daemon.post("key")
    daemon.wait_for_line(outcome="created"); daemon.wait_for_line("store .* recovered")
    daemon.kill(); daemon.start()
    daemon.reload({"idempotency": {"required": True}})
    daemon.run("keys", "list", "--json").stdout

It counts as started, or reloaded, when it sends READY=1 as it would to systemd.
"""

import json
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

from .client import Client
from .ports import free_port
from .process import Server
from .waiting import PATIENCE, wait_until

ROOT = Path(__file__).resolve().parents[3]
BINARY = ROOT / os.environ.get("IDEMPROXY_BINARY", "build/idemproxy")
SANITIZED = BINARY.exists() and bool(re.search(rb"__[at]san_init", BINARY.read_bytes()))

SANITIZER_OPTIONS = {
    "UBSAN_OPTIONS": "print_stacktrace=1",
    # ThreadSanitizer would otherwise linger for a second at each exit.
    "TSAN_OPTIONS": f"atexit_sleep_ms=0 suppressions={Path(__file__).parent}/thread_sanitizer.supp",
}
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|FATAL): \w+Sanitizer|: runtime error: ")


def format_ini(config):
    """From {section: {key: value}}. None leaves a key or section out; a list is joined."""
    def spell(value):
        if isinstance(value, bool):
            return "on" if value else "off"
        return ", ".join(map(str, value)) if isinstance(value, list) else value

    lines = []
    for section, settings in config.items():
        if settings is not None:
            lines.append(f"[{section}]")
            lines += [f"{k} = {spell(v)}" for k, v in settings.items() if v is not None]
    return "\n".join(lines) + "\n"


def environment(extra):
    """The test run's own, less whatever would configure the daemon. None unsets a variable."""
    inherited = {k: v for k, v in os.environ.items()
                 if not k.startswith(("IDEMPROXY_", "LISTEN_", "WATCHDOG_", "NOTIFY_SOCKET", "PG"))}
    merged = {**SANITIZER_OPTIONS, **inherited, **(extra or {})}
    return {name: str(value) for name, value in merged.items() if value is not None}


def run_idemproxy(*arguments, env=None, **options):
    """Runs the binary to its end and returns the CompletedProcess, with its output as text."""
    options = {"capture_output": True, "text": True, "timeout": PATIENCE, **options}
    done = subprocess.run([BINARY, *map(str, arguments)], env=environment(env), **options)
    assert done.returncode >= 0 and not SANITIZER_REPORT.search(str(done.stderr)), done.stderr
    return done


class Daemon(Server, Client):
    """`arguments` replace `-c FILE`; `wrapper` is a command to run it under, such as prlimit."""

    def __init__(self, folder, config, env=None, arguments=None, wrapper=(), **popen_options):
        port = free_port()
        self.ini = folder / "idemproxy.ini"
        self.state = folder / "state"
        self.state.mkdir()
        self.config = {
            "server": {"listen": f"127.0.0.1:{port}", "workers": 2, "drain_timeout": "200ms"},
            "log": {"format": "json"},
        }
        self.configure(config)
        self._notices = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._notices.bind(f"\0idemproxy-test-notify-{port}")
        self._notices.setblocking(False)
        self.env = {"STATE_DIRECTORY": self.state, **(env or {})}
        notified = {"NOTIFY_SOCKET": f"@idemproxy-test-notify-{port}", **self.env}
        command = [*wrapper, BINARY, *(["-c", self.ini] if arguments is None else arguments)]
        Server.__init__(self, folder, command, port, env=environment(notified), **popen_options)
        Client.__init__(self, ("127.0.0.1", port))

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def configure(self, changes):
        """Merges `changes` into `config`, key by key, and writes the file."""
        for section, settings in changes.items():
            before = self.config.get(section) or {}
            self.config[section] = None if settings is None else {**before, **settings}
        self.ini.write_text(format_ini(self.config))

    def is_ready(self):
        """Takes the notices so far, and tells whether READY=1 was among them."""
        ready = False
        try:
            while True:
                ready |= b"READY=1" in self._notices.recv(4096).split(b"\n")
        except BlockingIOError:
            return ready

    def start(self, wait=True):
        if self.process:
            self.check()
        self.is_ready()
        return super().start(wait)

    def reload(self, changes=None):
        """Returns once the daemon has taken or refused the file. Without changes, as it stands."""
        if changes is not None:
            self.configure(changes)
        self.is_ready()
        self.signal(signal.SIGHUP)
        self.wait_until_ready()

    def run(self, *arguments, **options):
        """Runs a command such as `keys list` with this daemon's file and environment."""
        return run_idemproxy(*arguments, "-c", self.ini, env=self.env, **options)

    def lines(self, message="", **fields):
        """The log lines, as dicts, whose message matches the pattern and that have these fields."""
        parsed = [json.loads(x) for x in self.log.split("\n")[:-1] if x.startswith("{")]
        return [line for line in parsed
                if re.search(message, line["message"]) and fields.items() <= line.items()]

    def wait_for_line(self, message="", count=1, **fields):
        """Returns the `count`-th such line."""
        found = wait_until(lambda: self.lines(message, **fields)[count - 1:],
                           f"log line {message!r} {fields}")
        return found[0]

    def memory(self, figure="VmRSS"):
        """Bytes resident now, or at the peak for VmHWM. Meaningless if SANITIZED."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.search(figure + r":\s*(\d+) kB", status)[1]) * 1024

    def check(self):
        """Fails on a sanitizer's report or a crash. Status 1 only says that keys are unsettled."""
        assert not SANITIZER_REPORT.search(self.log), "a sanitizer reported a fault"
        status = self.process.poll()
        assert status in (None, 0, 1, -signal.SIGKILL), f"the daemon ended with status {status}"

    def close(self):
        """Ends the daemon's part in a test. pytest shows what is printed here if that fails."""
        try:
            self.stop()
        finally:
            self._notices.close()
            if self.process:
                print(f"--- daemon on port {self.port}")
                print(self.log_path.read_text(errors="replace")[-20000:])
        if self.process:
            self.check()
