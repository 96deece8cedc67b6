"""Stock HTTP/2 clients, and a load balancer in front."""

import json
import os
import subprocess
from pathlib import Path

from harness import PATIENCE, Client, Server, free_port
from harness.verdicts import CREATED, REPLAYED

PEERS = Path(__file__).parent / "peers"
HAPROXY = """
defaults
    mode http
    timeout connect 5s
    timeout client 30s
    timeout server 30s
    http-reuse always
listen front
    bind 127.0.0.1:{port}
    server idemproxy 127.0.0.1:{daemon_port} proto h2
"""


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_curl_gets_one_answer_in_every_protocol(start_daemon, upstream, authority, folder):
    port, (cert, key) = free_port(), authority.issue()
    daemon = start_daemon({"server": {
        "tls_listen": f"127.0.0.1:{port}", "tls_cert": cert, "tls_key": key}})
    (folder / "body").write_bytes(os.urandom(1 << 20))

    def post(option, url):
        return run("curl", "-q", "-sS", "--noproxy", "*", "--cacert", authority.cert, option, url,
                   "-H", "Host: shop", "-H", "Idempotency-Key: key",
                   "--data-binary", f"@{folder}/body",
                   "-w", " %{http_version} %header{idempotency-status}")
    secure = f"https://localhost:{port}"
    assert post("--http2", secure) == '{"execution":1} 2 created'
    assert post("--http1.1", secure) == '{"execution":1} 1.1 replayed'
    assert post("--http2-prior-knowledge", daemon.url) == '{"execution":1} 2 replayed'
    assert post("--http2", daemon.url) == '{"execution":1} 1.1 replayed'  # h2c is not taken up

    daemon.reload({"idempotency": {"max_request_body": "1KiB"}})
    assert post("--http2", secure).endswith(" 2 rejected")
    assert upstream.executions() == 1


def test_node_races_keys_on_one_connection(daemon, upstream):
    results = json.loads(run("node", PEERS / "http2_client.js", daemon.url, 40))
    assert [x["retry"] for x in results] == [{**x["first"], "outcome": "replayed"} for x in results]
    assert upstream.executions() == 40


def test_h2load_is_served_without_a_failure(daemon, upstream, folder):
    (folder / "body").write_text("{}")
    assert daemon.post("key", "/", b"{}", headers={"Host": "shop"}).verdict == CREATED
    report = run("h2load", "-n", 6000, "-c", 2, "-m", 100, "-d", folder / "body",
                 "-H", ":authority: shop", "-H", "idempotency-key: key", daemon.url)
    assert "6000 succeeded" in report
    assert upstream.executions() == 1


def test_haproxy_shares_connections_among_clients_that_come_and_go(
        daemon, upstream, folder, cleanup):
    port, config = free_port(), folder / "haproxy.cfg"
    config.write_text(HAPROXY.format(port=port, daemon_port=daemon.port))
    cleanup(Server(folder, ["/usr/sbin/haproxy", "-db", "-f", config], port)).start()
    client = Client(("127.0.0.1", port))
    barrier = upstream.hold(count=10)
    leaving = [client.begin(f"key{n}") for n in range(10)]
    barrier.wait_for_arrival(10)
    for connection in leaving:
        connection.reset()
    assert client.post("other").verdict == CREATED
    barrier.release()
    assert [client.post_until_settled(f"key{n}").verdict for n in range(10)] == [REPLAYED] * 10
    assert upstream.executions() == 11
