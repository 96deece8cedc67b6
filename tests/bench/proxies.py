"""The two contenders, each set up for the stand's traffic."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from harness import Authority, Daemon, Server, free_port
from stand import HERE, Stand, fetch
from stores import Store
from traffic import LARGE, MEDIUM, ROUTES

BASELINE = Path(os.environ.get("BASELINE") or HERE / "baseline.conf")
LISTEN = "listen 127.0.0.1:@PORT@;"
OTHER_ROUTES = [f"/v1/resource{number}" for number in range(ROUTES - 1)]


@dataclass
class Proxy:
    server: Server
    port: int
    store: Store
    access_log: Path
    admin_port: int | None = None

    def outcomes(self, outcome: str) -> int:
        return self.count("requests_total", outcome)

    def count(self, metric: str, label_value: str) -> int:
        pattern = rf'^idemproxy_{metric}{{.*="{label_value}".*}} (\d+)'
        return sum(map(int, re.findall(pattern, fetch(self.admin_port, "/metrics"), re.M)))


def idemproxy(stand: Stand, store: Store, workers: int = 1, **idempotency: str) -> Proxy:
    traffic, admin_port, tls_port = stand.traffic, free_port(), None
    config = {"server": {"workers": workers}, "store": store.settings, "idempotency": idempotency,
              "upstream": {"url": f"http://127.0.0.1:{stand.upstream.port}"},
              "admin": {"listen": f"127.0.0.1:{admin_port}", "socket": "off"},
              "log": {"access": "guarded" if traffic.access_log else "off"}}
    if traffic.tls:
        issued, tls_port = Authority(stand.folder()).issue(), free_port()
        config["server"] |= {"tls_listen": f"127.0.0.1:{tls_port}",
                             "tls_cert": issued.cert, "tls_key": issued.key}
    if traffic.observe:
        idempotency["mode"] = "observe"
    if traffic.routes:
        config |= {f"route r{number}": {"path": f"{path}/**"}
                   for number, path in enumerate([*OTHER_ROUTES, "/v1/charges"])}
    daemon = stand.start(Daemon(stand.folder(), config))
    return Proxy(daemon, tls_port or daemon.port, store, daemon.log_path, admin_port)


def _server_lines(stand: Stand) -> list[str]:
    """What nginx needs to be correct on this traffic, and to keep bodies off the disk."""
    traffic, lines = stand.traffic, [LISTEN]
    if traffic.tls:
        issued = Authority(stand.folder()).issue()
        lines = [LISTEN.replace(";", " ssl;"), "ssl_protocols TLSv1.2 TLSv1.3;",
                 f"ssl_certificate {issued.cert}; ssl_certificate_key {issued.key};"]
    if traffic.protocol != "http1":
        lines[0] = lines[0].replace(";", " http2;")
    if traffic.request_size >= LARGE:
        lines.append("client_max_body_size 32m; client_body_buffer_size 8m;")
    if traffic.answer_size >= MEDIUM:
        lines.append("proxy_buffer_size 64k; proxy_buffers 128 64k;")
    if traffic.access_log:
        # idemproxy writes its lines in batches too.
        lines.append("access_log @DIR@/access.log combined buffer=64k flush=100ms;")
    if traffic.routes:
        lines += [f"location {path}/ {{ return 404; }}" for path in OTHER_ROUTES]
    return lines


def baseline(stand: Stand, store: Store) -> Proxy:
    folder, port, text = stand.folder(), free_port(), BASELINE.read_text()
    assert LISTEN in text, f"{BASELINE} lacks the line `{LISTEN}`"
    text = text.replace(LISTEN, "\n".join(_server_lines(stand)))
    # Without these, nginx starts only for those who may write to /var/lib/nginx.
    spools = [f"{user}_temp_path @DIR@/{user};"
              for user in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")]
    text = text.replace("\nhttp {", "\nhttp {" + " ".join(spools))
    for name, value in {"DIR": folder, "PORT": port, "UPSTREAM_PORT": stand.upstream.port,
                        "REDIS_PORT": store.servers[0].port}.items():
        text = text.replace(f"@{name}@", str(value))
    (folder / "nginx.conf").write_text(text)
    command = ["/usr/sbin/nginx", "-e", "stderr", "-c", folder / "nginx.conf"]
    return Proxy(stand.start(Server(folder, command, port)), port, store, folder / "access.log")
