"""Stock gRPC clients and servers, each language against each. test_grpc_rules.py has the frames."""

import contextlib
import os
import random
import re
import shutil
import signal
import time

import pytest

from harness import ROOT, Server, free_port, wait_until
from harness.grpc_peers import GrpcClient, GrpcServer, Status

LANGUAGES = ["python", "node"]
RETRYING = {"grpc.service_config":
            re.search(r"```json\n(.*?)```", (ROOT / "docs/grpc.md").read_text(), re.DOTALL)[1]}
GZIP = {"grpc.default_compression_algorithm": 2}
CREATED, REPLAYED, PASSED = ((Status.OK, x, None) for x in ("created", "replayed", None))
ANSWERS = {"Charge": [b"hi"], "Upload": [b"hi"], "Watch": [b"hi", b"end"], "Chat": [b"h", b"i"]}

NGINX_CONF = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off; client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path fastcgi; scgi_temp_path scgi; uwsgi_temp_path uwsgi;
    server {{
        listen 127.0.0.1:{port} http2;
        location / {{ grpc_pass 127.0.0.1:{target}; }}
    }}
}}
"""


@pytest.fixture(scope="module")
def clients():
    with contextlib.ExitStack() as stack:
        yield {x: stack.enter_context(contextlib.closing(GrpcClient(x))) for x in LANGUAGES}


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        started = {x: GrpcServer(tmp_path_factory.mktemp("grpc"), x).start() for x in LANGUAGES}
        for server in started.values():
            stack.callback(server.kill)
        yield started


@pytest.fixture(params=LANGUAGES)
def client(request, clients):
    yield clients[request.param]
    clients[request.param].tell("close")


@pytest.fixture(params=LANGUAGES, ids="to {}".format)
def upstream(request, servers):
    return servers[request.param]


# For what only one side decides.
to_one_server = pytest.mark.parametrize("upstream", ["python"], indirect=True)
from_one_client = pytest.mark.parametrize("client", ["node"], indirect=True)


@pytest.fixture
def gate(folder):
    return folder / "gate"


@pytest.fixture
def recipe_port(start_daemon, upstream):
    port = free_port()
    start_daemon(arguments=["-c", ROOT / "conf/examples/grpc.ini", "--upstream", upstream.url,
                            "--listen", f"127.0.0.1:{port}"],
                 env={"IDEMPROXY_SERVER_DRAIN_TIMEOUT": "200ms"})
    return port


def assert_each_kind_is_guarded_or_passed(client, server):
    for method, answers in ANSWERS.items():
        calls = [client.call(method, key) for key in (method, method, None)]
        assert [x.verdict for x in calls] == [CREATED, REPLAYED, PASSED], method
        assert [x.texts for x in calls] == [answers] * 3
        assert calls[0].messages == calls[1].messages
        assert [server.executions(x) for x in calls] == [1, 0, 1]


def test_calls_of_each_kind(client, daemon, upstream):
    assert_each_kind_is_guarded_or_passed(client.connect(daemon.port), upstream)


def test_tls_on_both_sides(client, start_daemon, upstream, cleanup, folder, authority):
    port, certificate = free_port(), authority.issue()
    server = cleanup(GrpcServer(folder, upstream.language, certificate)).start()
    start_daemon({"upstream": {"url": server.url, "ca_file": authority.cert}, "server": {
        "tls_listen": f"127.0.0.1:{port}",
        "tls_cert": certificate.cert, "tls_key": certificate.key}})
    assert_each_kind_is_guarded_or_passed(client.connect(port, ca=authority.cert), server)


@to_one_server
def test_nginx_in_front(client, daemon, upstream, cleanup, folder):
    port, conf = free_port(), folder / "nginx.conf"
    conf.write_text(NGINX_CONF.format(port=port, target=daemon.port))
    program = shutil.which("nginx", path=os.environ["PATH"] + ":/usr/sbin")
    cleanup(Server(folder, [program, "-p", folder, "-c", conf, "-e", "stderr"], port)).start()
    assert_each_kind_is_guarded_or_passed(client.connect(port), upstream)
    assert client.call("Charge", "Charge", b"other").status == Status.FAILED_PRECONDITION


def test_the_documented_policy_gets_the_answer_after_a_cut(
        client, recipe_port, upstream, start_relay, gate):
    relay = start_relay(recipe_port)
    call = client.connect(relay.port, RETRYING).start("Charge", "key", timeout=30, x_gate=gate)
    upstream.wait_for("started", call)
    relay.cut()
    wait_until(lambda: relay.requests.seen.count(b"\0\0\0\0\2hi") == 2, "the retry")
    gate.touch()
    assert (call.wait().verdict, call.texts) == (REPLAYED, [b"hi"])
    assert upstream.executions(call) == 1
    assert client.call("Charge").verdict == (Status.INVALID_ARGUMENT, "rejected", "key_missing")


@to_one_server
def test_the_documented_policy_outlasts_a_call_in_progress(client, daemon, upstream, gate):
    first = client.connect(daemon.port, RETRYING).start("Charge", "key", x_gate=gate)
    upstream.wait_for("started", first)
    retry = client.start("Charge", "key", x_gate=gate)
    daemon.wait_for_line(code="in_progress")
    gate.touch()
    assert (first.wait().verdict, retry.wait().verdict) == (CREATED, REPLAYED)
    assert upstream.executions(first, retry) == 1


def test_a_call_outlives_its_deadline(client, recipe_port, upstream, gate):
    assert client.connect(recipe_port, RETRYING).call("Charge", "connect").verdict == CREATED
    first = client.call("Charge", "key", timeout=0.3, x_gate=gate)
    assert first.status == Status.DEADLINE_EXCEEDED
    upstream.wait_for("started", first)
    retry = client.start("Charge", "key", timeout=30, x_gate=gate)
    gate.touch()
    assert (retry.wait().verdict, retry.texts) == (REPLAYED, [b"hi"])
    assert (upstream.executions(first, retry), upstream.events("cancelled", first)) == (1, [])


@to_one_server
def test_a_call_outlives_the_upstreams_timeout(client, start_daemon, upstream, gate):
    daemon = start_daemon({"upstream": {"timeout": "200ms"}})
    call = client.connect(daemon.port, RETRYING).start("Charge", "key", x_gate=gate)
    daemon.wait_for_line(outcome="unknown")
    gate.touch()
    assert (call.wait().verdict, upstream.executions(call)) == (REPLAYED, 1)


def test_a_cancelled_server_stream_is_replayed_whole(client, recipe_port, upstream, gate):
    first = client.connect(recipe_port).start("Watch", "key", x_gate=gate)
    assert first.read() == b"hi"
    first.cancel()
    assert first.wait().status == Status.CANCELLED
    retry = client.start("Watch", "key", x_gate=gate)
    gate.touch()
    assert (retry.wait().verdict, retry.texts) == (REPLAYED, [b"hi", b"end"])
    assert upstream.executions(first, retry) == 1


@to_one_server
def test_a_client_stream_that_never_ends_takes_no_key(client, start_daemon, upstream):
    daemon = start_daemon({"server": {"idle_timeout": "300ms"}})
    chat = client.connect(daemon.port).start("Chat", "key")
    chat.send(b"h")
    assert chat.wait().verdict == (Status.UNAVAILABLE, None, "request_timeout")
    assert (chat.messages, upstream.executions(chat)) == ([], 0)
    assert client.call("Chat", "key").verdict == CREATED


def test_the_servers_errors(client, daemon, upstream):
    client.connect(daemon.port)
    for method, status, outcomes in [
        ("Charge", Status.NOT_FOUND, ["created", "replayed"]),
        ("Charge", Status.INTERNAL, ["created", "replayed"]),
        ("Charge", Status.UNAUTHENTICATED, ["released", "released"]),
        ("Watch", Status.UNAUTHENTICATED, ["created", "replayed"]),
    ]:
        calls = [client.call(method, status.name, x_status=status.value) for _ in outcomes]
        assert [x.verdict for x in calls] == [(status, x, None) for x in outcomes]
        assert [x.details for x in calls] == ["100% refusé"] * 2
        assert upstream.executions(*calls) == 2 - outcomes.count("replayed")
    assert client.call("Missing", "key").verdict == (Status.UNIMPLEMENTED, "released", None)


@to_one_server
def test_the_proxys_errors(client, start_daemon, gate):
    daemon = start_daemon({
        "idempotency": {"max_request_body": "64KiB", "max_stored_response": "1KiB"}})
    client.connect(daemon.port)
    large = random.Random(1).randbytes(2000)
    client.call("Charge", "done"), client.call("Charge", "large", large)
    client.call("Charge", "late", x_status=Status.DEADLINE_EXCEEDED.value)
    for call, status, code in [
        (client.call("Charge", "done", b"other"), Status.FAILED_PRECONDITION, "request_mismatch"),
        (client.call("Charge", "done", tenant="b"), Status.FAILED_PRECONDITION, "caller_mismatch"),
        (client.call("Charge", '"'), Status.INVALID_ARGUMENT, "key_invalid"),
        (client.call("Charge", "new", large * 500), Status.RESOURCE_EXHAUSTED, "request_too_large"),
        (client.call("Charge", "large", large), Status.ALREADY_EXISTS, "response_not_stored"),
        (client.call("Charge", "late", x_status=Status.DEADLINE_EXCEEDED.value),
         Status.UNKNOWN, "outcome_unknown"),
    ]:
        assert (call.status, call.metadata.get("idempotency-code")) == (status, code), call.details


@to_one_server
def test_an_operator_gives_the_answer(client, daemon, folder):
    late = {"x_status": Status.DEADLINE_EXCEEDED.value}
    client.connect(daemon.port).call("Charge", "key", **late)
    (folder / "body").write_bytes(b"\0\0\0\0\4paid")
    done = daemon.run("keys", "resolve", daemon.wait_for_line(outcome="unknown")["id"],
                      "--status", 200, "--body-file", folder / "body",
                      "--header", "Content-Type: application/grpc", "--header", "grpc-status: 0")
    assert done.returncode == 0, done.stderr
    retry = client.call("Charge", "key", **late)
    assert (retry.verdict, retry.messages) == (REPLAYED, [b"paid"])


def test_binary_metadata_and_large_compressed_messages(client, daemon):
    binary = bytes(range(256)).hex()
    message = random.Random(1).randbytes(150_000).hex().encode()
    for key, verdict in ("key", CREATED), ("key", REPLAYED), (None, PASSED):
        # A new channel, as grpc-js stops compressing once a Python server has answered.
        call = client.connect(daemon.port, GZIP).call("Charge", key, message, x_echo_bin=binary)
        assert (call.verdict, call.texts) == (verdict, [message])
        assert call.metadata["x-echo-bin"] == binary
    plain = client.connect(daemon.port).call("Charge", "key", message, x_echo_bin=binary)
    assert plain.verdict == (Status.FAILED_PRECONDITION, "mismatch", "request_mismatch")


@to_one_server
def test_nothing_that_a_client_adds_sets_it_apart(clients, daemon, upstream):
    calls = [client.connect(daemon.port).call("Charge", "key", timeout=timeout)
             for client, timeout in zip(clients.values(), (None, 20))]
    assert [x.verdict for x in calls] == [CREATED, REPLAYED]


def test_unguarded_calls_may_idle(clients, start_daemon, gate):
    daemon = start_daemon({"server": {"idle_timeout": "400ms", "header_timeout": "400ms"},
                           "upstream": {"timeout": "400ms", "idle_timeout": "400ms"}})
    calls = [(method, client.start(method, x_gate=gate))
             for client in [x.connect(daemon.port) for x in clients.values()] for method in ANSWERS]
    for method, call in calls:
        if method in ("Upload", "Chat"):
            call.send(b"h")
        if method in ("Watch", "Chat"):
            assert call.read() == ANSWERS[method][0]
    time.sleep(1)
    gate.touch()
    for method, call in calls:
        if method in ("Upload", "Chat"):
            call.send(b"i")
            call.end()
        assert (call.wait().verdict, call.texts) == (PASSED, ANSWERS[method]), method


def test_cancelling_an_unguarded_call_reaches_the_server(client, daemon, upstream, gate):
    client.connect(daemon.port)
    for method in ANSWERS:
        call = client.start(method, x_gate=gate)
        upstream.wait_for("started", call)
        call.cancel()
        upstream.wait_for("cancelled", call)


@from_one_client
def test_a_graceful_stop_under_load_blocks_no_key_that_the_server_did_not_take(
        client, start_daemon, upstream, cleanup, folder, gate):
    leaving = cleanup(GrpcServer(folder, upstream.language)).start()
    daemon = start_daemon({"upstream": {"url": [leaving.url, upstream.url]}})
    client.connect(daemon.port, RETRYING)
    held = [client.start("Charge", f"held {i}", x_gate=gate) for i in range(8)]
    wait_until(lambda: leaving.executions(*held) + upstream.executions(*held) == len(held))
    calls = []
    for i in range(300):
        calls.append(client.start("Charge", f"key {i}"))
        if i == 100:
            leaving.signal(signal.SIGTERM)
        if i >= 16:
            calls[i - 16].wait()
    gate.touch()
    calls += held
    # Python's server itself answers CANCELLED to the calls that it has taken and not yet begun.
    cancelled = {(Status.CANCELLED, "unknown", None)} if upstream.language == "python" else set()
    verdicts = [x.wait().verdict for x in calls]
    assert set(verdicts) - cancelled == {CREATED}
    assert leaving.executions(*calls) + upstream.executions(*calls) == verdicts.count(CREATED)
    assert leaving.executions(*calls) > 0
    assert leaving.wait() == 0
