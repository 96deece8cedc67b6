"""Waiting for something to become true, in place of sleeping."""

import time

# Seconds before any wait fails. A passing test never uses them up, so they can be generous.
PATIENCE = 30


def wait_until(condition, what="the condition", timeout=PATIENCE):
    """Returns the first true value of `condition()`.

        wait_until(lambda: upstream.executions() == 2, "the second run")
    """
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return value
