"""A server that runs as a child process, with its output in a file.

    port = free_port()
    server = cleanup(Server(folder, ["node", "server.js", port], port).start())
"""

import os
import signal
import socket
import subprocess

from .waiting import PATIENCE, wait_until


class Server:
    """Keeps its port and its files from one start() to the next."""

    stop_signal = signal.SIGTERM

    def __init__(self, folder, command, port, **popen_options):
        self.folder, self.command, self.port = folder, command, port
        self.popen_options = popen_options
        self.log_path = folder / f"server-{port}.log"
        self.process = None

    @property
    def pid(self):
        return self.process.pid

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    @property
    def log(self):
        """The output of the latest start."""
        return self.log_path.read_bytes()[self._log_start:].decode(errors="replace")

    def is_ready(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def start(self, wait=True):
        assert not self.running
        with self.log_path.open("ab") as log:
            self._log_start = log.tell()
            options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log,
                       "cwd": self.folder, **self.popen_options}
            self.process = subprocess.Popen([str(word) for word in self.command], **options)
        if wait:
            self.wait_until_ready()
        return self

    def wait_until_ready(self):
        try:
            wait_until(lambda: not self.running or self.is_ready(), f"{self.command[0]} to start")
        except AssertionError:
            self.kill()
        assert self.running, f"{self.command[0]} is not up:\n{self.log}"

    def signal(self, number):
        self.process.send_signal(number)

    def pause(self):
        self.signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def resume(self):
        self.signal(signal.SIGCONT)

    def wait(self):
        """Returns the exit status."""
        try:
            return self.process.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            self.kill()
            raise AssertionError(f"{self.command[0]} did not exit:\n{self.log}") from None

    def stop(self):
        """Stops it in good order, if it runs, and returns the exit status."""
        if self.process is None:
            return None
        self.resume()
        self.signal(self.stop_signal)
        return self.wait()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.stop()
        return self.start()
