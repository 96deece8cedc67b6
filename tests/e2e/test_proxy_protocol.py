"""PROXY headers, from HAProxy and by hand."""

import contextlib
import signal
import socket
import struct
import subprocess

import pytest

from harness import PATIENCE, Client, Server, free_port, wait_until
from harness.client import format_request

ON = {"proxy_protocol": True, "trusted_proxies": "127.0.0.1"}
LINE = b"PROXY TCP4 192.0.2.1 192.0.2.2 1000 443\r\n"
SPOOF = {"X-Forwarded-For": "198.51.100.9"}
HAPROXY = """
defaults
    mode tcp
    timeout connect 5s
    timeout client 30s
    timeout server 30s
listen plain
    bind 127.0.0.1:{plain}
    option httpchk GET /checked
    server idemproxy 127.0.0.1:{daemon_plain} {send} check inter 100ms
listen secure
    bind 127.0.0.1:{secure}
    server idemproxy 127.0.0.1:{daemon_secure} {send} check inter 20ms
"""


def binary(command=0x21, protocol=0x11, rest=b""):
    return b"\r\n\r\n\0\r\nQUIT\n" + struct.pack("!BBH", command, protocol, len(rest)) + rest


def addresses(family, source):
    return socket.inet_pton(family, source) * 2 + bytes(4)


V4, V6 = addresses(socket.AF_INET, "192.0.2.1"), addresses(socket.AF_INET6, "2001:db8::1")


def is_closed(connection):
    with contextlib.suppress(ConnectionResetError):
        return connection.socket.recv(1) == b""
    return True


@pytest.mark.parametrize("send", [
    "send-proxy", "send-proxy-v2 proxy-v2-options crc32c,unique-id"])
def test_haproxy_names_the_client(start_daemon, upstream, authority, folder, cleanup, send):
    plain, secure, daemon_secure = free_port(), free_port(), free_port()
    cert, key = authority.issue()
    daemon = start_daemon({"server": {
        **ON, "tls_listen": f"127.0.0.1:{daemon_secure}", "tls_cert": cert, "tls_key": key}})
    (folder / "haproxy.cfg").write_text(HAPROXY.format(
        plain=plain, secure=secure, daemon_plain=daemon.port, daemon_secure=daemon_secure,
        send=send))
    cleanup(Server(folder, ["/usr/sbin/haproxy", "-db", "-f", "haproxy.cfg"], secure)).start()
    wait_until(lambda: upstream.executions() >= 3, "HAProxy's health checks")

    for option, url, version in [("--http1.1", f"http://127.0.0.1:{plain}", "1.1"),
                                 ("--http2-prior-knowledge", f"http://127.0.0.1:{plain}", "2"),
                                 ("--http1.1", f"https://localhost:{secure}", "1.1"),
                                 ("--http2", f"https://localhost:{secure}", "2")]:
        done = subprocess.run(
            ["curl", "-q", "-4sS", "--noproxy", "*", "--cacert", authority.cert, option, url,
             "--interface", "127.0.0.7", "-H", "X-Forwarded-For: 198.51.100.9", "-d", "{}",
             "-w", " %{http_code} %{http_version}"],
            capture_output=True, text=True, timeout=PATIENCE)
        assert done.stdout.endswith(f" 201 {version}"), done.stderr
    assert {(x.method, x.header("X-Forwarded-For")) for x in upstream.requests} == {
        ("GET", "127.0.0.1"), ("POST", "127.0.0.7")}
    assert not daemon.lines("proxy_protocol")


def test_the_named_client_is_the_peer(start_daemon, upstream):
    daemon = start_daemon({"server": {**ON, "trusted_proxies": "127.0.0.1, 10.0.0.0/8"}})
    balancer = "127.0.0.1"  # and what came through it is not believed
    for header, chain in [
            (LINE, "192.0.2.1"),
            (b"PROXY TCP4 10.0.0.1 10.0.0.2 0 65535\r\n", "198.51.100.9, 10.0.0.1"),
            (b"PROXY TCP6 2001:DB8::1 ::1 1 2\r\n", "2001:db8::1"),
            (b"PROXY TCP6 ::ffff:192.0.2.1 ::1 1 2\r\n", "192.0.2.1"),
            (b"PROXY UNKNOWN\r\n", balancer),
            (b"PROXY UNKNOWN ".ljust(105, b"f") + b"\r\n", balancer),
            (binary(rest=V4), "192.0.2.1"),
            (binary(rest=V4 + struct.pack("!BH", 4, 4065) + bytes(4065)), "192.0.2.1"),
            (binary(protocol=0x21, rest=V6), "2001:db8::1"),
            (binary(command=0x20, protocol=0xff, rest=V4), balancer),
            (binary(protocol=0), balancer),
            (binary(protocol=0x31, rest=bytes(216)), balancer)]:
        data = header + format_request("GET", headers=SPOOF)
        for pieces in [data], [data[i:i + 1] for i in range(len(data))]:
            with daemon.connect() as connection:
                for piece in pieces:
                    connection.send(piece)
                assert connection.read_response().status == 201
            assert upstream.requests[-1].header("X-Forwarded-For") == chain, header


def test_a_bad_header_closes_the_connection(start_daemon, upstream):
    daemon = start_daemon({"server": ON, "log": {"level": "debug"}})
    cases = [(b"", "did not begin"),
             (b"\x16\x03\x01", "did not begin"),
             (b"PROXY UNKNOWN ".ljust(106, b"f") + b"\r\n", "107 bytes"),
             (b"PROXY \r\n", "protocol other"),
             (LINE.replace(b"TCP4", b"TCP6"), "malformed address"),
             (LINE.replace(b".1 ", b".01 "), "malformed address"),
             (LINE.replace(b".1 ", b".1\0 "), "malformed address"),
             (LINE.replace(b"443", b"65536"), "malformed port"),
             (LINE.replace(b"443", b"0443"), "malformed port"),
             (LINE.replace(b"443", b"443 "), "malformed port"),
             (LINE.replace(b"\r", b""), "malformed port"),
             (binary(command=0x22, rest=V4), "version or command"),
             (binary(command=0x11, rest=V4), "version or command"),
             (binary(protocol=0x41, rest=V4), "family or transport"),
             (binary(protocol=0x21, rest=V4), "too short"),
             (binary(rest=bytes(4081))[:16], "over 4 KiB")]
    for count, (header, cause) in enumerate(cases, 1):
        with daemon.connect() as connection:
            connection.send(header + format_request("GET"))
            assert is_closed(connection)
        assert cause in daemon.wait_for_line("proxy_protocol", count)["message"]
    assert len(daemon.lines("proxy_protocol", level="warn")) < len(cases) / 2
    assert not upstream.heads


@pytest.mark.parametrize("server, sent, cause", [
    ({"header_timeout": "50ms"}, LINE[:-1], "within header_timeout"),
    ({"trusted_proxies": "10.0.0.0/8"}, b"", "not in trusted_proxies")])
def test_slow_and_untrusted_peers_are_closed(start_daemon, server, sent, cause):
    admin = ("127.0.0.1", free_port())
    daemon = start_daemon({"server": {**ON, **server}, "admin": {"listen": "%s:%d" % admin}})
    with daemon.connect() as connection:
        connection.send(sent)
        assert is_closed(connection)
    daemon.wait_for_line(cause, level="warn")
    assert Client(admin).get("/healthz").status == 200


def test_a_stop_does_not_wait_for_a_header(start_daemon):
    daemon = start_daemon({"server": {
        **ON, "workers": 1, "header_timeout": "1h", "drain_timeout": "1h"}})
    with daemon.connect() as silent, daemon.connect() as later:
        later.send(LINE)
        assert later.request("GET").status == 201
        daemon.signal(signal.SIGTERM)
        assert is_closed(silent)
    daemon.wait()


def test_it_needs_trusted_proxies(new_daemon):
    done = new_daemon({"server": {"proxy_protocol": True}}).run("-t")
    assert done.returncode and "needs trusted_proxies" in done.stderr
