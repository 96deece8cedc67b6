"""`application PORT fencing|careless` takes payments and answers settle_url, in a process of its
own. Its database is in the current folder, and so is a file that names its trouble, if it has any.
"""

import asyncio
import random
import re
import sqlite3
import sys
from pathlib import Path

from .ledger import FIRST_HOG_KEY, UPSTREAM_TIMEOUT_S
from .transport import Messages

DATABASE, TROUBLE = "application.db", "trouble"
LATEST_COMMIT_S = 3 * UPSTREAM_TIMEOUT_S
ATTEMPT = re.compile(rb"\r\nIdempotency-Attempt: (\w+)")
# Nothing here keeps a key from being charged twice. Only processes die, so nothing is synced.
SCHEMA = """
    PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS charges (id INTEGER PRIMARY KEY, key INTEGER, answer BLOB);
    CREATE TABLE IF NOT EXISTS attempts (attempt BLOB PRIMARY KEY, answer BLOB); -- NULL: fenced
"""


class Application(Messages):
    def __init__(self, database: sqlite3.Connection, fences: bool) -> None:
        self.database, self.fences = database, fences

    def on_message(self, head: bytes, body: bytes) -> None:
        attempt = ATTEMPT.search(head)[1]
        if head.startswith(b"POST /settle "):
            self.settle(attempt)
            return
        key = int(body.split()[1])
        trouble = Path(TROUBLE).read_text() if random.random() < 0.5 else ""
        delay = random.uniform(0, UPSTREAM_TIMEOUT_S / 2) if self.is_slow(key) else 0
        if trouble == "commits_late":
            delay = random.uniform(0, LATEST_COMMIT_S)
            if random.random() < 0.5:
                self.transport.abort()
        asyncio.get_running_loop().call_later(delay, self.pay, key, attempt, trouble)

    def pay(self, key: int, attempt: bytes, trouble: str) -> None:
        answer = b"payment %d run %b" % (key, attempt)
        try:
            with self.database as database:
                database.execute("INSERT INTO attempts VALUES (?, ?)", (attempt, answer))
                database.execute("INSERT INTO charges VALUES (NULL, ?, ?)", (key, answer))
                if trouble == "fails_before_commit":
                    database.rollback()
        except sqlite3.IntegrityError:
            self.respond(503, b"Retry-After: 0\r\n", b"this attempt is fenced")
            return
        if trouble in ("fails_before_commit", "fails_after_commit"):
            self.transport.abort()
            return
        delay = random.uniform(0, UPSTREAM_TIMEOUT_S / 4) if self.is_slow(key) else 0
        asyncio.get_running_loop().call_later(delay, self.respond, 201, b"", answer)

    def settle(self, attempt: bytes) -> None:
        with self.database as database:
            if self.fences:
                database.execute("INSERT OR IGNORE INTO attempts VALUES (?, NULL)", (attempt,))
            [answer] = database.execute("SELECT max(answer) FROM attempts WHERE attempt = ?",
                                        (attempt,)).fetchone()
        if Path(TROUBLE).read_text() and random.random() < 0.25:
            self.transport.abort()
            return
        verdict = b"keep" if answer else b"release"
        print("said", verdict.decode(), "of", attempt.decode(), flush=True)
        lines = b"Idempotency-Attempt: %b\r\nIdempotency-Record: %b\r\n" % (attempt, verdict)
        self.respond(201 if answer else 200, lines, answer or b"")

    def respond(self, status: int, lines: bytes, body: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(b"HTTP/1.1 %d -\r\n%bContent-Length: %d\r\n\r\n%b"
                                 % (status, lines, len(body), body))

    @staticmethod
    def is_slow(key: int) -> bool:
        """So that a kill finds requests on both sides of their commit."""
        return key < FIRST_HOG_KEY and random.random() < 0.2


async def serve(port: int, fences: bool) -> None:
    database = sqlite3.connect(DATABASE)
    database.executescript(SCHEMA)
    server = await asyncio.get_running_loop().create_server(
        lambda: Application(database, fences), "127.0.0.1", port, backlog=1024)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1]), sys.argv[2] == "fencing"))
