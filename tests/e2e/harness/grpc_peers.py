"""Stock gRPC clients and servers, in "python" or "node". peers/grpc_server.py has the service.

    server = GrpcServer(folder, "node").start()
    client = GrpcClient("python").connect(daemon.port)
    call = client.call("Charge", "key")
    assert (call.status, call.messages, server.executions(call)) == (Status.OK, [b"1:hi"], 1)

    chat = client.start("Chat"); chat.send(b"a"); chat.read(); chat.end(); chat.wait()
"""

import enum
import json
import queue
import subprocess
import sys
import uuid

from .daemon import ROOT
from .listener import spawn
from .ports import free_port
from .process import Server
from .waiting import PATIENCE, wait_until

Status = enum.IntEnum("Status", """
    OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS
    PERMISSION_DENIED RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED OUT_OF_RANGE UNIMPLEMENTED
    INTERNAL UNAVAILABLE DATA_LOSS UNAUTHENTICATED""", start=0)


def _command(language, role):
    program, suffix = {"python": (sys.executable, "py"), "node": ("node", "js")}[language]
    return [program, ROOT / f"tests/e2e/peers/grpc_{role}.{suffix}"]


class GrpcServer(Server):
    def __init__(self, folder, language, certificate=()):
        port = free_port()
        super().__init__(folder, [*_command(language, "server"), port, *certificate], port)
        self.language = language
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{port}"

    def events(self, event, *calls):
        lines = (json.loads(x) for x in self.log.split("\n")[:-1] if x.startswith("{"))
        ids = {call.id for call in calls}
        return [line for line in lines if line["event"] == event and line["id"] in ids]

    def executions(self, *calls):
        return len(self.events("started", *calls))

    def wait_for(self, event, call):
        return wait_until(lambda: self.events(event, call), f"the call to be {event}")[0]


class GrpcCall:
    """After wait(), it has `status`, `details`, and `metadata` from the head and the trailers."""

    def __init__(self, client):
        self.id = uuid.uuid4().hex
        self.events, self.messages, self.status = queue.SimpleQueue(), [], None
        self._client = client

    def send(self, message):
        self._client.tell("send", self.id, message=message.hex())

    def end(self):
        self._client.tell("end", self.id)

    def cancel(self):
        self._client.tell("cancel", self.id)

    def read(self):
        """Returns the next message without the server's number, or None at the end."""
        event = self.events.get(timeout=PATIENCE)
        if "message" in event:
            self.messages.append(bytes.fromhex(event["message"]))
            return self.messages[-1].partition(b":")[2]
        self.status, self.details = Status(event["status"]), event["details"]
        self.metadata = event["metadata"]
        return None

    def wait(self):
        while self.status is None:
            self.read()
        return self

    @property
    def texts(self):
        return [message.partition(b":")[2] for message in self.messages]

    @property
    def verdict(self):
        return self.status, *map(self.metadata.get, ("idempotency-status", "idempotency-code"))


class GrpcClient:
    """One process, with one channel at a time."""

    def __init__(self, language):
        self._calls = {}
        self._process = subprocess.Popen(_command(language, "client"), text=True,
                                         stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._reader = spawn(self._read)

    def _read(self):
        for event in map(json.loads, self._process.stdout):
            self._calls[event["call"]].events.put(event)

    def tell(self, command, call_id=None, **arguments):
        print(json.dumps([command, call_id, arguments]), file=self._process.stdin, flush=True)

    def connect(self, port, options=None, ca=None):
        self.tell("connect", target=f"{'localhost' if ca else '127.0.0.1'}:{port}",
                  ca=ca and str(ca), options={"grpc.enable_http_proxy": 0, **(options or {}),
                                              "grpc.use_local_subchannel_pool": 1})
        return self

    def start(self, method, key=None, message=b"hi", timeout=None, **metadata):
        """`x_gate=...` is the metadata x-gate. A client stream is left open, with nothing sent."""
        call = GrpcCall(self)
        self._calls[call.id] = call
        metadata.update(idempotency_key=key, x_request_id=call.id)
        self.tell("start", call.id, method=method, message=message.hex(), timeout=timeout,
                  metadata={k.replace("_", "-"): str(v) for k, v in metadata.items() if v})
        return call

    def call(self, method, key=None, message=b"hi", **options):
        """To its end. A client stream has the message in two halves."""
        call = self.start(method, key, message, **options)
        if method in ("Upload", "Chat"):
            call.send(message[:len(message) // 2])
            call.send(message[len(message) // 2:])
            call.end()
        return call.wait()

    def close(self):
        self._process.kill()
        self._reader.join()
        self._process.communicate()
