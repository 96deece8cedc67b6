"""What a server has used, from the kernel's own accounts."""

import contextlib
import os
import re
import time
from pathlib import Path

from harness import Postgres, Server


def _process_seconds(pid: int) -> float:
    """The clock of clock_getcpuclockid(3): all threads, ended ones too, in nanoseconds."""
    return time.clock_gettime(~pid << 3 | 2)


def _children_seconds(pid: int) -> float:
    total = 0.0
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            fields = path.read_text().rpartition(")")[2].split()
            if int(fields[1]) == pid:
                total += _process_seconds(int(path.parent.name))
            elif int(path.parent.name) == pid:  # those that have ended
                total += (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
    return total


def cpu_seconds(*servers: Server) -> float:
    """User and system time together."""
    return (sum(_process_seconds(server.pid) for server in servers)
            + sum(_children_seconds(x.pid) for x in servers if isinstance(x, Postgres)))


def memory_mib(server: Server) -> dict[str, float]:
    """By the names in smaps_rollup: Rss, Pss, Private_Dirty and so on."""
    text = Path(f"/proc/{server.pid}/smaps_rollup").read_text()
    return {name: int(size) / 1024 for name, size in re.findall(r"(\w+): +(\d+) kB", text)}
