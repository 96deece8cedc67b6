"""Loopback ports that no other test, in this run or another, will pick.

They lie below the kernel's ephemeral range, so no outgoing connection takes one while its server is
down. A process claims them a block at a time by binding an abstract socket, which the kernel frees
when the process ends.
"""

import socket

FIRST, END, BLOCK = 10000, 32000, 50


def _is_unused(port):
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True


def _claim_ports():
    claims = []
    for first in range(FIRST, END, BLOCK):
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0idemproxy-test-ports-{first}")
        except OSError:
            claim.close()
            continue
        claims.append(claim)
        yield from filter(_is_unused, range(first, first + BLOCK))


_ports = _claim_ports()


def free_port():
    """A port of the caller's own, never handed out again."""
    return next(_ports)
