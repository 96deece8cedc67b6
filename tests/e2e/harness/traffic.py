"""Clients that post fresh keys in the background, each over one connection, until told to stop.

    with Traffic(daemon) as traffic:
        traffic.wait_for_more()
    assert traffic.failures == {}
    traffic.answers                     # {key: Response}
"""

import itertools
import threading

from .client import CHARGE
from .waiting import wait_until

MOST_REQUESTS = 50_000


class Traffic:
    """A client ends at its first broken connection, which `failures` has under the key it sent."""

    def __init__(self, client, connections=4):
        self.answers, self.failures = {}, {}
        self._stopping = threading.Event()
        self._numbers = itertools.count()
        self._threads = [threading.Thread(target=self._post, args=[client.connect()])
                         for _ in range(connections)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def wait_for_more(self, count=1):
        goal = len(self.answers) + count
        wait_until(lambda: len(self.answers) >= goal or self.failures, f"{count} more answer(s)")

    def _post(self, connection):
        with connection:
            while not self._stopping.is_set() and (number := next(self._numbers)) < MOST_REQUESTS:
                key = f"traffic-{number}"
                try:
                    self.answers[key] = connection.request(key=key, body=CHARGE)
                except OSError as failure:
                    self.failures[key] = failure
                    return
