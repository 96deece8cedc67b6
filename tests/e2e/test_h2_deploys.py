"""Real HTTP/2 servers as upstreams, while they retire connections under guarded load."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from harness import Server, chunk, free_port
from harness.traffic import Traffic
from harness.verdicts import CREATED

NGINX_CONF = """
daemon off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off; keepalive_requests {limit};
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path fastcgi; scgi_temp_path scgi; uwsgi_temp_path uwsgi;
    server {{
        listen 127.0.0.1:{port} http2;
        location / {{ proxy_pass {target}; }}
    }}
}}
"""


def keys_sent_during_deploys(daemon, server):
    with Traffic(daemon, connections=24) as traffic:
        for _ in range(4):
            traffic.wait_for_more(100)
            server.signal(signal.SIGHUP)
        traffic.wait_for_more(200)
    assert traffic.failures == {}
    assert {x.verdict for x in traffic.answers.values()} == {CREATED}
    return sorted(traffic.answers)


@pytest.mark.parametrize("limit", [3, 1_000_000])
def test_node(start_daemon, cleanup, folder, limit):
    port = free_port()
    command = ["node", Path(__file__).parent / "peers" / "h2_service.js", port, limit]
    node = cleanup(Server(folder, command, port)).start()
    daemon = start_daemon({"upstream": {"url": f"http://127.0.0.1:{port}", "protocol": "http2"}})
    assert keys_sent_during_deploys(daemon, node) == sorted(daemon.get("/executions").json)


@pytest.fixture
def start_before_nginx(start_daemon, cleanup, folder, upstream):
    def start(limit, **sections):
        port, conf = free_port(), folder / "nginx.conf"
        conf.write_text(NGINX_CONF.format(port=port, target=upstream.url, limit=limit))
        program = shutil.which("nginx", path=os.environ["PATH"] + ":/usr/sbin")
        nginx = cleanup(Server(folder, [program, "-p", folder, "-c", conf, "-e", "stderr"], port))
        settings = {"url": f"http://127.0.0.1:{port}", "protocol": "http2"}
        return start_daemon({"upstream": settings, **sections}), nginx.start()
    return start


@pytest.mark.parametrize("limit", [1, 3, 1_000_000])
def test_nginx(start_before_nginx, upstream, limit):
    assert keys_sent_during_deploys(*start_before_nginx(limit)) == sorted(
        x.header("Idempotency-Key") for x in upstream.requests)


@pytest.mark.parametrize("key", [None, "key"], ids=["unguarded", "guarded"])
def test_trailers_that_nginx_hangs_up_at_block_no_other_key(start_before_nginx, upstream, key):
    daemon, _ = start_before_nginx(1000, server={"workers": 1})
    barrier, pending = upstream.begin_held(daemon, "held")
    daemon.post(key, body=chunk(b"a") + b"0\r\nChecksum: 1\r\n\r\n",
                headers={"Transfer-Encoding": "chunked"})
    barrier.release()
    assert pending.read_response().verdict == CREATED
