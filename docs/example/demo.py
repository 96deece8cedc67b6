"""What `make run` does: starts idemproxy before the charges service, and says what to try.

    python3 demo.py BINARY HOST:PORT
"""

import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading

from charges import ChargesServer

TOUR = """
idemproxy listens on {listen}, before an example charges service. In another terminal:

  # Charge once (Idempotency-Status: created)
  {curl} '{{"amount": 100}}'

  # Retry: the same answer, and no second charge (replayed)
  {curl} '{{"amount": 100}}'

  # Reuse the key for another amount (422, mismatch)
  {curl} '{{"amount": 999}}'

  # The service takes the money, and the connection is cut before it answers (502, unknown)
  {cut} '{{"amount": 250}}'

  # Retry: the proxy asks the service what happened, and you get the real answer (replayed)
  {cut} '{{"amount": 250}}'

  # See that each order was charged once
  curl http://{listen}/charges

Ctrl-C stops both.
"""


def wait_until_ready(proxy: subprocess.Popen[bytes], notices: socket.socket) -> bool:
    while proxy.poll() is None:
        if select.select([notices], [], [], 0.1)[0] and b"READY=1" in notices.recv(4096):
            return True
    return False


def main(binary: str, listen: str) -> int:
    service = ChargesServer(port=0)
    threading.Thread(target=service.serve_forever, daemon=True).start()
    command = [binary, "--listen", listen, "--upstream", f"http://127.0.0.1:{service.server_port}"]

    # A new store each time, so that the tour's key is new too.
    with (tempfile.TemporaryDirectory() as state,
          socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices):
        notices.bind(f"{state}/notify")
        environment = {**os.environ, "STATE_DIRECTORY": state, "NOTIFY_SOCKET": f"{state}/notify",
                       "IDEMPROXY_IDEMPOTENCY_SETTLE_URL": "/settle"}
        # In a group of its own, the proxy gets each signal once, from here.
        proxy = subprocess.Popen(command, env=environment, start_new_session=True)
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            signal.signal(number, lambda *_: proxy.terminate())

        if wait_until_ready(proxy, notices):
            curl = f"curl -i http://{listen}/charges -H 'Idempotency-Key: order-1' --json"
            cut = f"curl -i 'http://{listen}/charges?cut' -H 'Idempotency-Key: order-2' --json"
            print(TOUR.format(listen=listen, curl=curl, cut=cut), flush=True)
        else:
            print("If the port is taken, try: make run LISTEN=127.0.0.1:8081", file=sys.stderr)
        return proxy.wait()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
