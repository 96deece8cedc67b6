"""Real clients, servers and proxies on either side."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from harness import LAST_CHUNK, PATIENCE, Client, Server, chunk, free_port
from harness.verdicts import CREATED, PASSED, REPLAYED, UNKNOWN

PEERS = Path(__file__).parent / "peers"

NGINX_CONF = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off; client_max_body_size 0;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path fastcgi; scgi_temp_path scgi; uwsgi_temp_path uwsgi;
    server {{
        listen 127.0.0.1:{port};
        location / {{ proxy_pass {target}; {directives} }}
    }}
}}
"""


def output_of(*command):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True,
                          timeout=PATIENCE).stdout


@pytest.fixture
def start_service(cleanup, folder):
    """Returns the URL of a real application server."""
    def start(kind):
        port = free_port()
        command = {
            "node": ["node", PEERS / "node_service.js", port],
            "gunicorn": ["gunicorn", "--bind", f"127.0.0.1:{port}", "--chdir", PEERS,
                         "wsgi_service"],
        }[kind.split()[0]] + kind.split()[1:]
        cleanup(Server(folder, command, port)).start()
        return f"http://127.0.0.1:{port}"
    return start


@pytest.fixture
def start_nginx(cleanup, new_folder):
    def start(target, directives=""):
        port, folder = free_port(), new_folder()
        conf = folder / "nginx.conf"
        conf.write_text(NGINX_CONF.format(port=port, target=target, directives=directives))
        program = shutil.which("nginx", path=os.environ["PATH"] + ":/usr/sbin")
        return cleanup(Server(folder, [program, "-p", folder, "-c", conf, "-e", "stderr"],
                              port)).start()
    return start


@pytest.mark.parametrize("options", [
    ["--json", '{"amount": 100}'],
    ["--data-binary", "@{upload}"],
    ["--data-binary", "@{upload}", "--header", "Transfer-Encoding: chunked"],
    ["--form", "file=@{upload}"],
    ["--data", "a=1", "--http1.0"],
    ["--data", "a=1", "--http2"],
], ids=["json", "expect", "chunked", "multipart", "http1.0", "h2c"])
def test_curl_retries(daemon, upstream, folder, options):
    upload = folder / "upload"
    upload.write_bytes(bytes(2 << 20))
    command = ["curl", "--disable", "--noproxy", "*", "--silent", "--show-error", daemon.url,
               "--header", "Idempotency-Key: key", "--write-out", " %header{idempotency-status}",
               *(option.replace("{upload}", str(upload)) for option in options)]
    assert [output_of(*command) for _ in range(2)] == [
        '{"execution":1} created', '{"execution":1} replayed']


def test_a_websocket_client_and_server_talk(start_daemon, start_service):
    daemon = start_daemon({"upstream": {"url": start_service("node")}})
    result = output_of("node", PEERS / "websocket_client.js", f"ws://127.0.0.1:{daemon.port}")
    assert json.loads(result) == {"echoed": [True] * 3, "code": 1000}


@pytest.mark.parametrize("kind, closes_after, idle_timeout", [
    ("gunicorn", 0, None),
    ("gunicorn --threads 2", 2, None),
    ("gunicorn --threads 2", 2, "1m"),
    ("node", 5, "1m"),
])
def test_servers_that_close_idle_connections_lose_no_request(
        start_daemon, start_service, kind, closes_after, idle_timeout):
    daemon = start_daemon({"server": {"workers": 1},
                           "upstream": {"url": start_service(kind), "idle_timeout": idle_timeout}})
    assert daemon.post("a", body=bytes(1 << 20)).json == {"execution": 1, "received": 1 << 20}
    chunked = {"body": chunk(b"abc") + LAST_CHUNK, "headers": {"Transfer-Encoding": "chunked"}}
    assert daemon.post(**chunked).json == {"execution": 2, "received": 3}
    time.sleep(closes_after and closes_after + 1.5)
    first, retry = daemon.post("b"), daemon.post("b")
    assert (first.verdict, retry.verdict) == (CREATED, REPLAYED)
    assert retry.json["execution"] == 3


@pytest.mark.parametrize("version", ["1.0", "1.1"])
def test_nginx_in_front(start_daemon, start_nginx, upstream, version):
    daemon = start_daemon({"server": {"trusted_proxies": "127.0.0.1"}})
    nginx = start_nginx(daemon.url, f"proxy_http_version {version}; "
                                    "proxy_set_header X-Forwarded-Proto https;")
    client = Client(("127.0.0.1", nginx.port))
    verdicts = [client.post(key, body=bytes(2 << 20)).verdict for key in ("key", "key", None)]
    assert verdicts == [CREATED, REPLAYED, PASSED]
    assert [x.header("X-Forwarded-Proto") for x in upstream.requests] == ["https"] * 2


def test_nginx_behind(start_daemon, start_nginx, upstream):
    nginx = start_nginx(upstream.url)
    daemon = start_daemon({"upstream": {"url": f"http://127.0.0.1:{nginx.port}"}})
    verdicts = [daemon.post(key, body=bytes(2 << 20)).verdict for key in ("key", "key", None)]
    assert verdicts == [CREATED, REPLAYED, PASSED]

    # Its 502 does not say whether the service ran.
    upstream.script(lambda call: call.wire.reset())
    assert daemon.post("cut").verdict == (502, "unknown", None)
    assert daemon.post("cut").verdict == UNKNOWN
    assert upstream.executions("cut") == 1
