"""A charges service that knows nothing of keys: every charge it sees takes money.

With `?cut` it hangs up after charging. POST /settle tells the proxy what became of an attempt. A
real service keeps its attempts in its database, for each user: see docs/exactly-once.md.

    python3 charges.py [PORT]
"""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class ChargesServer(ThreadingHTTPServer):
    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), ChargesHandler)
        self.charges: list[dict[str, object]] = []
        self.attempts: dict[str, dict[str, object] | None] = {}  # None is a fence
        self.lock = threading.Lock()

    def charge(self, amount: int, attempt: str | None) -> dict[str, object] | None:
        with self.lock:
            if attempt in self.attempts:
                return None
            charge = {"id": f"ch_{len(self.charges) + 1}", "amount": amount}
            self.charges.append(charge)
            if attempt:
                self.attempts[attempt] = charge
        print(f"charges service: took {amount} as {charge['id']}", flush=True)
        return charge

    def settle(self, attempt: str) -> dict[str, object] | None:
        with self.lock:
            return self.attempts.setdefault(attempt, None)


class ChargesHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: ChargesServer

    def do_GET(self) -> None:
        self.reply(200, self.server.charges)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        attempt = self.headers["Idempotency-Attempt"]
        if self.path == "/settle" and attempt:
            self.settle(attempt)
        else:
            self.charge(body, attempt)

    def charge(self, body: bytes, attempt: str | None) -> None:
        try:
            amount = json.loads(body)["amount"]
        except (ValueError, TypeError, KeyError):
            amount = None
        if type(amount) is not int or amount <= 0:
            self.reply(400, {"error": 'send JSON such as {"amount": 100}'})
        elif not (charge := self.server.charge(amount, attempt)):
            self.reply(500, {"error": "this attempt is over"})
        elif self.path.endswith("?cut"):
            self.close_connection = True
        else:
            self.reply(201, charge)

    def settle(self, attempt: str) -> None:
        charge = self.server.settle(attempt)
        self.reply(201 if charge else 200, charge, ("Idempotency-Attempt", attempt),
                   ("Idempotency-Record", "keep" if charge else "release"))

    def reply(self, status: int, value: object, *headers: tuple[str, str]) -> None:
        body = json.dumps(value).encode() + b"\n"
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        """The proxy logs each request already."""


if __name__ == "__main__":
    ChargesServer(int(sys.argv[1]) if len(sys.argv) > 1 else 3000).serve_forever()
