"""A charges service that knows nothing of idempotency: every POST it sees takes money.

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
        self.lock = threading.Lock()

    def charge(self, amount: int) -> dict[str, object]:
        with self.lock:
            charge = {"id": f"ch_{len(self.charges) + 1}", "amount": amount}
            self.charges.append(charge)
        print(f"charges service: took {amount} as {charge['id']}", flush=True)
        return charge


class ChargesHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: ChargesServer

    def do_GET(self) -> None:
        self.reply(200, self.server.charges)

    def do_POST(self) -> None:
        try:
            amount = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["amount"]
        except (ValueError, TypeError, KeyError):
            amount = None
        if type(amount) is int and amount > 0:
            self.reply(201, self.server.charge(amount))
        else:
            self.reply(400, {"error": 'send JSON such as {"amount": 100}'})

    def reply(self, status: int, value: object) -> None:
        body = json.dumps(value).encode() + b"\n"
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        """The proxy logs each request already."""


if __name__ == "__main__":
    ChargesServer(int(sys.argv[1]) if len(sys.argv) > 1 else 3000).serve_forever()
