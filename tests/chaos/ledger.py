"""What the upstream did, what the clients were told, and the rules between the two.

A key is a number. Its request names it, and the upstream's answer names it and the run.
"""

import itertools
import random
from collections import Counter
from subprocess import Popen

from .transport import Reply

RAN_TWICE = "keys that took effect twice"
TWO_ANSWERS = "keys with two different answers"
MISDELIVERED = "answers to the wrong key or caller"
LOST = "answered results lost"
STUCK = "keys blocked without cause"
OFF_CONTRACT = "replies outside the contract"
NO_RECOVERY = "failures to recover"
NEVER_ENDED = "abandoned requests that never ended"
TURNED_AWAY = "bystanders turned away"
OVER_BOUND = "daemons over the memory bound"
VIOLATIONS = (RAN_TWICE, TWO_ANSWERS, MISDELIVERED, LOST, STUCK, OFF_CONTRACT, NO_RECOVERY,
              NEVER_ENDED, TURNED_AWAY, OVER_BOUND)

UPSTREAM_TIMEOUT_S = 0.6
FIRST_HOG_KEY, FIRST_BYSTANDER_KEY = 10 ** 9, 2 * 10 ** 9
LARGEST_ANSWER = 3 << 20
FILLER = random.Random(0).randbytes(LARGEST_ANSWER)

ANSWERED = {(201, "created"), (201, "replayed"), (201, "complete_error")}
BLOCKED = {(409, "conflict"), (502, "unknown")}
RELEASED = {(503, "released"), (502, "released")}
# These say nothing about the record.
UNSERVED = {(0, ""), (503, "store_error")}
# After these, the daemon may still have something to write.
UNFINISHED = UNSERVED | {(504, "unknown"), (503, "complete_error"), (502, "complete_error")}
# Only for a large answer: it was kept without its body, or there is no room to replay it now.
NOT_STORED, NO_ROOM = (410, "not_stored"), (503, "rejected")


class Ledger:
    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.runs = itertools.count()
        self.effects: dict[int, bytes] = {}    # the answer of the run that took effect
        self.sizes: dict[int, int] = {}        # of the filler that follows a large answer
        self.answers: dict[int, bytes] = {}    # the first that a client got
        self.recorded: dict[int, bool] = {}    # a client was told `created`; True over HTTP/2
        self.holders: dict[int, set[Popen]] = {}  # daemons that may owe the store a write
        self.abandoned: set[int] = set()       # blocked, because such a daemon was killed
        self.crowded_out: set[int] = set()     # their clients had left a daemon that was crowded
        self.large_replays = self.crossed_replays = 0
        self.replies: Counter[str] = Counter()
        self.violations: dict[str, dict[int, str]] = {}

    def report(self, kind: str, number: int, detail: object, of: str = "key") -> None:
        self.violations.setdefault(kind, {}).setdefault(number, f"{of} {number}: {detail!s:.160}")

    def execute(self, request: bytes) -> tuple[float, int, bytes]:
        """The upstream. It is not idempotent, and takes effect before it answers."""
        key, luck = int(request.split()[1]), self.rng.random()
        is_moody = key < FIRST_HOG_KEY
        delay = (UPSTREAM_TIMEOUT_S * 1.3 if luck < 0.002
                 else self.rng.uniform(0, UPSTREAM_TIMEOUT_S / 2) if luck < 0.1 else 0)
        if is_moody and self.rng.random() < 0.05:
            return delay, 503, b"nothing was done"
        answer = b"payment %d run %d" % (key, next(self.runs))
        self.note_effect(key, answer)
        return delay if is_moody else 0, 201, answer + self._filler(key)

    def note_effect(self, key: int, answer: bytes) -> None:
        if self.effects.setdefault(key, answer) != answer:
            self.report(RAN_TWICE, key, f"{self.effects[key]}, then {answer}")

    def judge(self, key: int, reply: Reply, was_recorded: bool) -> None:
        """`was_recorded`: a client had been told `created` before this request was sent."""
        verdict = self._count(reply)
        if key in self.sizes and verdict in (NOT_STORED, NO_ROOM):
            if verdict == NOT_STORED and key not in self.effects:
                self.report(OFF_CONTRACT, key, "not_stored, but it never ran")
            return
        if was_recorded and verdict != (201, "replayed") and verdict not in UNSERVED:
            self.report(LOST, key, f"created, and later {verdict}")
        if verdict in ANSWERED:
            self._judge_answer(key, reply)
        elif verdict in UNFINISHED:
            if reply.process and key not in self.answers:
                self.holders.setdefault(key, set()).add(reply.process)
        elif verdict not in BLOCKED and verdict not in RELEASED:
            self.report(OFF_CONTRACT, key, reply[1:])

    def judge_impostor(self, key: int, reply: Reply, code: bytes) -> None:
        """For an answered key that is sent by another caller, or with another body."""
        verdict = self._count(reply)
        if verdict == (201, "replayed"):
            self.report(MISDELIVERED, key, f"{reply.body} in place of {code}")
        elif verdict not in UNSERVED and not (reply.status == 422 and code in reply.body):
            self.report(OFF_CONTRACT, key, f"{reply[1:]} in place of {code}")

    def may_stay_blocked(self, key: int) -> bool:
        """Only if a daemon was killed before it could write the key's result or release, or had to
        give up a request that nobody was waiting for."""
        return key in self.crowded_out or any(process.returncode is not None
                                              for process in self.holders.get(key, ()))

    def note_crowding(self, process: Popen) -> None:
        """That daemon has had more abandoned requests than it may keep."""
        self.crowded_out.update(key for key, holders in self.holders.items()
                                if process in holders and key not in self.answers)

    def _filler(self, key: int) -> bytes:
        return b"\n" + FILLER[key % 1000:self.sizes[key]] if key in self.sizes else b""

    def _count(self, reply: Reply) -> tuple[int, str]:
        if reply.process:
            self.replies[reply.outcome or "no reply"] += 1
        return reply.status, reply.outcome

    def _judge_answer(self, key: int, reply: Reply) -> None:
        is_first = key not in self.answers
        filler = self._filler(key)
        answer = reply.body.removesuffix(filler)
        if not answer.startswith(b"payment %d run " % key):
            self.report(MISDELIVERED, key, answer[:80])
        elif not reply.body.endswith(filler):
            self.report(TWO_ANSWERS, key, f"{len(reply.body)} bytes that the upstream never sent")
        elif not self.answers.setdefault(key, answer) == answer == self.effects.get(key):
            self.report(TWO_ANSWERS, key, f"{self.effects.get(key)}, then {answer}")
        self.large_replays += bool(filler) and reply.outcome == "replayed"

        if reply.outcome == "created":
            self.recorded[key] = reply.is_http2
        elif reply.outcome == "replayed" and key in self.recorded:
            self.crossed_replays += self.recorded[key] != reply.is_http2
        if reply.outcome != "complete_error":
            self.holders.pop(key, None)
            self.abandoned.discard(key)
        elif is_first:
            self.holders[key] = {reply.process}
