"""TLS towards clients and towards upstreams."""

import random
import ssl

import pytest

from harness import Authority, Client, Connection, answer, free_port, hang_up, raw
from harness.verdicts import CALLER_MISMATCH, CREATED, REPLAYED, UNKNOWN, UNREACHABLE
from harness.wire import Wire

LARGE = random.Random(4).randbytes(5 << 20)


@pytest.fixture
def start_secure(start_daemon, authority):
    """Returns a client of a daemon's TLS listener."""
    def start(**server):
        port, (cert, key) = free_port(), authority.issue()
        start_daemon({"server": {
            "tls_listen": f"127.0.0.1:{port}", "tls_cert": cert, "tls_key": key, **server}})
        return Client(("127.0.0.1", port), authority.client_context())
    return start


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_requests_and_resumed_sessions_work(start_secure, upstream, version):
    client = start_secure()
    client.tls.maximum_version = version
    upstream.default = lambda call: call.answer(201, call.request.body)
    with client.connect() as connection:
        for key in None, "key", "key":
            assert connection.request(key=key, body=LARGE).body == LARGE
        session = connection.socket.session
    assert [x.header("X-Forwarded-Proto") for x in upstream.requests] == ["https"] * 2
    for _ in range(4):  # whichever worker takes it
        with Connection(client.address, client.tls, session) as connection:
            assert connection.socket.session_reused
            assert connection.request("GET").status == 201


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_older_versions_are_refused(start_secure):
    client = start_secure()
    client.tls.set_ciphers("DEFAULT:@SECLEVEL=0")
    client.tls.minimum_version = client.tls.maximum_version = ssl.TLSVersion.TLSv1_1
    with pytest.raises(ssl.SSLError, match="ALERT_PROTOCOL_VERSION"):
        client.connect()


def test_an_answer_that_ends_by_closing_ends_with_close_notify(start_secure, upstream):
    upstream.script(raw(b"HTTP/1.1 200 OK\r\n\r\nwhole", hang_up))
    client = start_secure()
    client.tls.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
    with client.connect() as connection:
        connection.socket.suppress_ragged_eofs = False
        connection.send(b"GET / HTTP/1.0\r\n\r\n")
        assert connection.read_response().body == b"whole"


def test_a_half_close_without_close_notify_is_not_a_departure(start_secure, upstream):
    barrier = upstream.hold()
    with start_secure().begin("key") as connection:
        connection.half_close()
        barrier.wait_for_arrival()
        barrier.release()
        assert connection.read_response().verdict == CREATED


def test_plain_text_and_silence_on_the_tls_port_end_in_a_close(start_secure, upstream):
    plain = Client(start_secure(header_timeout="200ms").address)
    assert b" 201 " not in plain.begin("key").read_to_close()
    assert plain.connect().read_to_close() == b""
    assert not upstream.heads


def test_client_certificates_are_required_and_tell_callers_apart(
        start_secure, upstream, authority, folder):
    address = start_secure(tls_client_ca=authority.cert).address
    alice, bob, nobody, forger = [
        Client(address, authority.client_context(certificate)) for certificate in
        (authority.issue("alice"), authority.issue("bob"), None, Authority(folder).issue("alice"))]
    for refused in nobody, forger:
        with pytest.raises(OSError):
            refused.post("key")
    assert not upstream.heads

    with alice.begin("key") as connection:
        assert connection.read_response().verdict == CREATED
        session = connection.socket.session
    assert bob.post("key").verdict == CALLER_MISMATCH
    with Connection(address, alice.tls, session) as resumed:
        assert resumed.socket.session_reused
        assert resumed.request(key="key", body=upstream.requests[0].body).verdict == REPLAYED


def test_a_tunnel_works_with_tls_on_both_sides(start_daemon, start_upstream, authority):
    def echo_once(call):
        call.wire.send(call.wire.read(len(LARGE)))

    service = start_upstream(tls=authority.server_context())
    service.script(raw(b"HTTP/1.1 101 Go\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n", echo_once))
    port, (cert, key) = free_port(), authority.issue()
    start_daemon({"server": {"tls_listen": f"127.0.0.1:{port}", "tls_cert": cert, "tls_key": key},
                  "upstream": {"url": service.url, "ca_file": authority.cert}})
    with Connection(("127.0.0.1", port), authority.client_context()) as client:
        assert client.request(headers={"Connection": "upgrade", "Upgrade": "x"}).status == 101
        client.send(LARGE)
        assert client.read(len(LARGE)) == LARGE


@pytest.mark.parametrize("host, server_name", [("localhost", "localhost"), ("127.0.0.1", None)])
def test_an_upstream_is_verified_named_and_resumed(
        start_daemon, start_upstream, authority, host, server_name):
    names, resumed = [], []
    context = authority.server_context()
    context.sni_callback = lambda _, name, __: names.append(name)
    service = start_upstream(tls=context)

    def echo(call):
        resumed.append(call.wire.socket.session_reused)
        call.answer(201, call.request.body)

    service.default = echo
    daemon = start_daemon({"server": {"workers": 1}, "upstream": {
        "url": f"https://{host}:{service.port}", "ca_file": authority.cert, "idle_timeout": 0}})
    for key in "a", None, "b":
        assert daemon.post(key, body=LARGE).body == LARGE
    assert (names, resumed) == ([server_name] * 3, [False, True, True])


@pytest.mark.parametrize("host, names, trusted", [
    ("localhost", ["other.test", "127.0.0.1"], True),
    ("127.0.0.1", ["localhost", "127.0.0.2"], True),
    ("localhost", ["localhost"], False),
], ids=["another name", "another address", "an unknown authority"])
def test_an_upstream_with_the_wrong_certificate_gets_nothing(
        start_daemon, start_upstream, authority, host, names, trusted):
    service = start_upstream(tls=authority.server_context(authority.issue(*names)))
    daemon = start_daemon({"upstream": {"url": f"https://{host}:{service.port}",
                                        "ca_file": authority.cert if trusted else None}})
    assert [daemon.post("key").verdict for _ in range(2)] == [UNREACHABLE] * 2
    assert not service.heads
    daemon.wait_for_line("certificate|mismatch")


def test_a_handshake_that_stalls_leaves_the_key_free(start_daemon, upstream):
    silent = f"https://127.0.0.1:{upstream.port}"
    upstream.serve = lambda sock: Wire(sock).read_to_close()
    daemon = start_daemon({"upstream": {"url": silent, "connect_timeout": "200ms"}})
    assert [daemon.post("key").verdict for _ in range(2)] == [UNREACHABLE] * 2


def test_an_unframed_answer_needs_close_notify(start_daemon, start_upstream, authority):
    service = start_upstream(tls=authority.server_context())
    unframed = b"HTTP/1.1 201 Created\r\n\r\nwhole"
    service.script(raw(unframed, lambda call: call.wire.socket.unwrap()),
                   raw(unframed, hang_up),
                   lambda call: (answer()(call), hang_up(call)))
    daemon = start_daemon({"upstream": {"url": service.url, "ca_file": authority.cert}})
    assert [daemon.post(key).verdict for key in "abc"] == [CREATED, UNKNOWN, CREATED]
