"""The tour that `make run` prints works as printed."""

import re
import signal
import subprocess
import sys

from harness import BINARY, ROOT, Server, free_port, wait_until
from harness.daemon import environment


def test_the_printed_commands_show_a_replay_a_mismatch_and_a_settled_cut(cleanup, folder):
    port = free_port()
    command = [sys.executable, "-B", ROOT / "docs/example/demo.py", BINARY, f"127.0.0.1:{port}"]
    demo = cleanup(Server(folder, command, port, env=environment({}))).start()
    wait_until(lambda: "Ctrl-C" in demo.log, "the tour")
    plain_user = {"PATH": "/usr/bin:/bin", "HOME": str(folder)}
    first, retry, other, cut, settled, charges = [
        subprocess.run(line, shell=True, env=plain_user, capture_output=True, text=True).stdout
        for line in re.findall(r"curl .*", demo.log)]
    assert " 201 " in first and "Idempotency-Status: created" in first
    assert " 201 " in retry and "Idempotency-Status: replayed" in retry
    assert " 422 " in other
    assert " 502 " in cut and "Idempotency-Status: unknown" in cut
    assert " 201 " in settled and "Idempotency-Status: replayed" in settled
    assert settled.endswith('{"id": "ch_2", "amount": 250}\n')
    assert charges == '[{"id": "ch_1", "amount": 100}, {"id": "ch_2", "amount": 250}]\n'

    demo.signal(signal.SIGINT)
    assert demo.wait() == 0
    assert not demo.is_ready()
