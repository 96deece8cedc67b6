"""Serves the guide's Python sample, saved as `sample`. once_service.js is its twin.

    once_service.py PORT GATE_URL

A charge calls the gate before, during and after its work, so that a test can hold it there.
"""

import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import urlopen

from sample import once, settle


def pass_gate(stage):
    urlopen(f"{sys.argv[2]}/{stage}").close()


def charge(sql):
    sql.execute("INSERT INTO charges DEFAULT VALUES RETURNING id")
    pass_gate("during")
    return 201, {"charge": sql.fetchone()[0]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        user = self.headers["Authorization"]
        try:
            if self.path == "/settle":
                status, headers, body = settle(self.headers, user)
            else:
                pass_gate("before")
                status, headers, body = once(self.headers, user, charge, "elsewhere" in self.path)
                pass_gate("after")
        except Exception as error:
            status, headers, body = 500, {}, repr(error)
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
