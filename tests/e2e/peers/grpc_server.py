"""grpc_server.py PORT [CERT KEY]: the same service as grpc_server.js, in raw bytes.

Prints a JSON line as each call starts, and if it is cancelled. Each answer begins with the call's
number. Metadata steers it: x-gate names a file that the last answer waits for, x-status fails the
call, and x-echo-bin comes back in the trailers.
"""

import itertools
import json
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

numbers = itertools.count(1)
STATUSES = {status.value[0]: status for status in grpc.StatusCode}


def report(event, metadata):
    line = {"event": event, "id": metadata.get("x-request-id")}
    os.write(1, json.dumps(line).encode() + b"\n")


class Call:
    def __init__(self, context):
        self.context, self.metadata = context, dict(context.invocation_metadata())
        self.number, self.finished = next(numbers), False
        report("started", self.metadata)
        context.add_callback(lambda: self.finished or report("cancelled", self.metadata))

    def answer(self, message):
        return b"%d:%s" % (self.number, message)

    def finish(self):
        while self.context.is_active() and not os.path.exists(self.metadata.get("x-gate", "/")):
            time.sleep(0.005)
        self.finished = self.context.is_active()
        self.context.set_trailing_metadata([("x-echo-bin", self.metadata.get("x-echo-bin", b""))])
        if "x-status" in self.metadata:
            self.context.abort(STATUSES[int(self.metadata["x-status"])], "100% refusé")


def charge(message, context):
    return upload([message], context)


def upload(messages, context):
    call = Call(context)
    whole = b"".join(messages)
    call.finish()
    return call.answer(whole)


def watch(message, context):
    call = Call(context)
    yield call.answer(message)
    call.finish()
    yield call.answer(b"end")


def chat(messages, context):
    call = Call(context)
    yield from map(call.answer, messages)
    call.finish()


port, *files = sys.argv[1:]
server = grpc.server(ThreadPoolExecutor(32), [grpc.method_handlers_generic_handler("pay.Payments", {
    "Charge": grpc.unary_unary_rpc_method_handler(charge),
    "Upload": grpc.stream_unary_rpc_method_handler(upload),
    "Watch": grpc.unary_stream_rpc_method_handler(watch),
    "Chat": grpc.stream_stream_rpc_method_handler(chat),
})], compression=grpc.Compression.Gzip)
if files:
    cert, key = (Path(name).read_bytes() for name in files)
    server.add_secure_port(f"127.0.0.1:{port}", grpc.ssl_server_credentials([(key, cert)]))
else:
    server.add_insecure_port(f"127.0.0.1:{port}")
signal.signal(signal.SIGTERM, lambda *_: server.stop(grace=10))
server.start()
server.wait_for_termination()
