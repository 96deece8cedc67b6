"""A certificate authority for one test run.

    server = authority.issue("localhost", "127.0.0.1")      # server.cert and server.key are paths
    upstream = start_upstream(tls=authority.server_context(server))
    Client(("127.0.0.1", port), tls=authority.client_context(authority.issue("alice")))
"""

import itertools
import re
import ssl
import subprocess
from pathlib import Path
from typing import NamedTuple


class Certificate(NamedTuple):
    cert: Path
    key: Path


class Authority:
    """`cert` is the file to trust."""

    def __init__(self, folder):
        self.folder = folder
        self._serials = itertools.count(1)
        self.cert, self.key = self._create(f"Test authority {folder.name}")

    def _create(self, name, *options):
        serial = next(self._serials)
        made = Certificate(self.folder / f"{serial}.pem", self.folder / f"{serial}.key")
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-noenc", "-days", "2",
                        "-pkeyopt", "ec_paramgen_curve:P-256", "-subj", f"/CN={name}",
                        "-out", made.cert, "-keyout", made.key, *options],
                       check=True, capture_output=True)
        return made

    def issue(self, *names):
        """For a server or a client, under host names or IP addresses."""
        names = names or ("localhost", "127.0.0.1")
        listed = [("IP:" if re.fullmatch(r"[\d.]+|.*:.*", x) else "DNS:") + x for x in names]
        return self._create(names[0], "-CA", self.cert, "-CAkey", self.key,
                            "-addext", "basicConstraints=CA:FALSE",
                            "-addext", "subjectAltName=" + ",".join(listed))

    def server_context(self, certificate=None):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*(certificate or self.issue()))
        return context

    def client_context(self, certificate=None):
        context = ssl.create_default_context(cafile=self.cert)
        if certificate:
            context.load_cert_chain(*certificate)
        return context
