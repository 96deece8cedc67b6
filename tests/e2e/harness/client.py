"""An HTTP client that sends exactly what it is told.

    response = daemon.post("key", body=b"{}", headers={"Authorization": "Bearer a"})
    response.status, response.outcome, response.code, response.header("Location"), response.body

    pending = daemon.begin("key")       # sent, not yet answered
    pending.read_response()             # or pending.close(), pending.reset()

    with daemon.connect() as connection:
        connection.send(b"GET / HTTP/1.1\\r\\n\\r\\n")
        assert connection.read_response().status == 400
"""

import socket

from .waiting import PATIENCE, wait_until
from .wire import Message, Wire, format_head, header_list

HOST = "shop.test"
CHARGE = b'{"amount":100}'


def format_request(method="POST", path="/charges", key=None, body=None, headers=()):
    """Adds Host, and Content-Length for a body, unless `headers` has them. None drops a header."""
    headers = header_list(headers)
    given = {name.lower() for name, _ in headers}
    implied = [("Host", HOST), ("Idempotency-Key", key)]
    if body is not None and "transfer-encoding" not in given:
        implied.append(("Content-Length", len(body)))
    lines = [line for line in implied if line[0].lower() not in given] + headers
    head = format_head(f"{method} {path} HTTP/1.1", [x for x in lines if x[1] is not None])
    return head + (body or b"")


class Response(Message):
    @property
    def status(self):
        return int(self.start_line.split(" ")[1])

    @property
    def outcome(self):
        return self.header("Idempotency-Status")

    @property
    def code(self):
        """The code of one of the proxy's own errors, else None."""
        is_problem = self.header("Content-Type") == "application/problem+json"
        return self.json["code"] if is_problem and self.body else None

    @property
    def verdict(self):
        """`assert response.verdict == (409, "conflict", "in_progress")`"""
        return self.status, self.outcome, self.code


class Connection(Wire):
    """`address` is (host, port) or a socket's path; `tls` is an ssl.SSLContext."""

    def __init__(self, address, tls=None, session=None):
        if isinstance(address, tuple):
            sock = socket.create_connection(address, PATIENCE)
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        else:
            sock = socket.socket(socket.AF_UNIX)
            sock.settimeout(PATIENCE)
            sock.connect(str(address))
        if tls:
            sock = tls.wrap_socket(sock, server_hostname="localhost", session=session)
        super().__init__(sock)

    def read_head(self):
        return Response(self.read_through(b"\r\n\r\n"))

    def read_response(self, method="POST"):
        """The next answer, interim ones included. Raises Closed if it is cut off."""
        response = self.read_head()
        if method != "HEAD" and response.status >= 200 and response.status not in (204, 304):
            response.body = b"".join(self.body_pieces(response, may_end_by_closing=True))
        return response

    def request(self, method="POST", path="/charges", **parts):
        self.send(format_request(method, path, **parts))
        return self.read_response(method)


class Client:
    """Opens a connection for each request. `parts` are those of format_request."""

    def __init__(self, address, tls=None):
        self.address = address
        self.tls = tls

    def connect(self):
        return Connection(self.address, self.tls)

    def request(self, method, path="/charges", **parts):
        with self.connect() as connection:
            return connection.request(method, path, **parts)

    def get(self, path="/charges", **parts):
        return self.request("GET", path, **parts)

    def begin(self, key=None, path="/charges", body=CHARGE, **parts):
        """Sends a POST and returns its connection."""
        connection = self.connect()
        connection.send(format_request("POST", path, key, body, **parts))
        return connection

    def post(self, key=None, path="/charges", body=CHARGE, **parts):
        with self.begin(key, path, body, **parts) as connection:
            return connection.read_response()

    def post_until_settled(self, key, **parts):
        """Retries, as a client should, for as long as it gets `conflict` or `store_error`."""
        def attempt():
            response = self.post(key, **parts)
            return response.outcome not in ("conflict", "store_error") and response
        return wait_until(attempt, f"key {key!r} to settle")
