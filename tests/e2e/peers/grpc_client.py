"""A stock gRPC client that harness/grpc_peers.py drives by JSON lines. Bytes are in hex."""

import json
import queue
import sys
import threading
from pathlib import Path

import grpc

printing = threading.Lock()


def report(number, **event):
    with printing:
        print(json.dumps({"call": number, **event}), flush=True)


def connect(target, options, ca):
    options = list(options.items())
    if ca:
        credentials = grpc.ssl_channel_credentials(Path(ca).read_bytes())
        return grpc.secure_channel(target, credentials, options)
    return grpc.insecure_channel(target, options)


def start(channel, outbox, method, message, metadata, timeout):
    path = f"/pay.Payments/{method}"
    options = {"timeout": timeout, "metadata": [
        (name, bytes.fromhex(x) if name.endswith("-bin") else x) for name, x in metadata.items()]}
    if method == "Upload":
        return channel.stream_unary(path).future(iter(outbox.get, None), **options)
    if method == "Chat":
        return channel.stream_stream(path)(iter(outbox.get, None), **options)
    if method == "Watch":
        return channel.unary_stream(path)(bytes.fromhex(message), **options)
    return channel.unary_unary(path).future(bytes.fromhex(message), **options)


def follow(number, method, call):
    try:
        for message in call if method in ("Watch", "Chat") else [call.result()]:
            report(number, message=message.hex())
    except (grpc.RpcError, grpc.FutureCancelledError):
        pass
    metadata = [*(call.initial_metadata() or ()), *(call.trailing_metadata() or ())]
    report(number, status=call.code().value[0], details=call.details(),
           metadata={name: x.hex() if name.endswith("-bin") else x for name, x in metadata})


channel, calls, outboxes = None, {}, {}
for line in sys.stdin:
    command, number, arguments = json.loads(line)
    if command == "connect":
        channel = connect(**arguments)
    elif command == "close":
        channel.close()
    elif command == "start":
        outboxes[number] = queue.SimpleQueue()
        calls[number] = start(channel, outboxes[number], **arguments)
        threading.Thread(target=follow, args=(number, arguments["method"], calls[number]),
                         daemon=True).start()
    elif command == "send":
        outboxes[number].put(bytes.fromhex(arguments["message"]))
    elif command == "end":
        outboxes[number].put(None)
    elif command == "cancel":
        calls[number].cancel()
