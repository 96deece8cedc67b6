"""SIGHUP: all or nothing, with no connection closed."""

import shutil

from harness import SANITIZED, Client, answer, free_port
from harness.traffic import Traffic


def test_a_reload_applies_to_connections_that_are_open(daemon, start_upstream):
    other = start_upstream()
    with daemon.connect() as connection:
        assert connection.request(body=b"").status == 201
        daemon.reload({"idempotency": {"required": True}, "upstream": {"url": other.url}})
        assert connection.request(body=b"").code == "key_missing"
        assert connection.request(key="key", body=b"").outcome == "created"
    assert other.executions() == 1


def test_a_file_with_one_fault_changes_nothing(daemon):
    daemon.reload({"idempotency": {"required": True}, "route a": {"path": "/a", "tll": "1h"}})
    daemon.wait_for_line(r'idemproxy.ini:\d+: unknown key "tll"', level="error")
    assert daemon.post().status == 201

    daemon.ini.unlink()
    daemon.reload()
    daemon.wait_for_line("No such file", level="error")
    daemon.reload({"route a": None})
    assert daemon.post().code == "key_missing"


def test_flags_and_variables_still_override_the_file(start_daemon):
    daemon = start_daemon(env={"IDEMPROXY_IDEMPOTENCY_REQUIRED": "on"})
    daemon.reload({"idempotency": {"required": False}})
    assert daemon.post().code == "key_missing"


def test_a_request_keeps_the_configuration_it_began_with(start_daemon, start_upstream, upstream):
    daemon = start_daemon({"route pay": {"path": "/charges", "release_statuses": "none"}})
    barrier, pending = upstream.begin_held(daemon, "key", then=answer(429))
    with pending:
        daemon.reload({"route pay": None, "upstream": {"url": start_upstream().url}})
        assert daemon.post("key").code == "in_progress"
        barrier.release()
        assert pending.read_response().verdict == (429, "created", None)
    assert daemon.post("key").verdict == (429, "replayed", None)


def test_the_log_and_the_command_name_changes_that_matter(daemon):
    daemon.configure({"server": {"workers": 1}, "idempotency": {
        "scope": "global", "previous_scope": "none", "caller": "none", "ttl": "1h"}})
    printed = daemon.run("reload").stdout
    daemon.wait_for_line("configuration reloaded")
    assert [line["message"] for line in daemon.lines(" changed", level="warn")] == [
        "[server] workers changed, which needs a restart",
        "[idempotency] scope changed: keys stored before are unreachable, so their retries run "
        "again",
        "[idempotency] caller changed: retries of earlier requests may get 422"]
    for line in daemon.lines(" changed", level="warn"):
        assert f"warning: {line['message']}\n" in printed


def test_a_new_scope_is_refused_until_it_names_the_old(daemon):
    daemon.post("key")
    daemon.configure({"idempotency": {"scope": "global"}})
    refused = daemon.run("reload")
    assert refused.returncode == 1 and "write `previous_scope = endpoint`" in refused.stderr
    assert daemon.post("key").outcome == "replayed"

    daemon.configure({"idempotency": {"previous_scope": "endpoint"}})
    taken = daemon.run("reload")
    assert taken.returncode == 0 and "scope" not in taken.stdout


def test_the_store_and_the_listeners_stay_until_a_restart(daemon):
    daemon.post("key")
    daemon.reload({"store": {"url": "memory:"}, "server": {"listen": f"127.0.0.1:{free_port()}"}})
    daemon.wait_for_line(r"\[store\] url changed, which needs a restart.*unreachable")
    daemon.wait_for_line(r"\[server\] listen changed, which needs a restart")
    assert daemon.post("key").outcome == "replayed"


def test_a_reload_changes_the_log(daemon):
    daemon.reload({"log": {"access": "all", "format": "text"}})
    daemon.get("/unguarded")
    daemon.stop()
    assert " path=/unguarded " in daemon.log


def test_a_reload_takes_a_renewed_certificate_but_no_broken_one(start_daemon, authority, folder):
    def install(certificate):
        shutil.copy(certificate.cert, folder / "cert.pem")
        shutil.copy(certificate.key, folder / "key.pem")

    def names():
        with Client(("127.0.0.1", port), authority.client_context()).connect() as connection:
            return [name for _, name in connection.socket.getpeercert()["subjectAltName"]]

    port = free_port()
    install(authority.issue("localhost"))
    daemon = start_daemon({"server": {"tls_listen": f"127.0.0.1:{port}",
                                      "tls_cert": folder / "cert.pem",
                                      "tls_key": folder / "key.pem"}})
    renewed = authority.issue("localhost", "renewed.test")
    shutil.copy(renewed.cert, folder / "cert.pem")
    daemon.reload()
    daemon.wait_for_line("reload failed")
    assert names() == ["localhost"]

    install(renewed)
    daemon.reload()
    assert names() == ["localhost", "renewed.test"]

    daemon.reload({"server": {"tls_listen": None, "tls_cert": None, "tls_key": None}})
    daemon.wait_for_line("reload failed.*needs tls_cert")
    assert names() == ["localhost", "renewed.test"]


def test_100_reloads_under_load_disturb_nothing(start_daemon, upstream):
    # Large enough that keeping each configuration would show in the memory.
    daemon = start_daemon({"store": {"url": "memory:"}, "log": {"access": "off"},
                           **{f"route r{n}": {"path": f"/r{n}/**"} for n in range(200)}})

    def reload_under_load(count):
        for n in range(count):
            daemon.reload({"route r0": {"ttl": "broken" if n % 2 else f"{n + 1}h"}})
            traffic.wait_for_more()

    with Traffic(daemon) as traffic:
        reload_under_load(20)
        before, requests_before = daemon.memory(), len(traffic.answers)
        reload_under_load(100)
    records = 512 * (len(traffic.answers) - requests_before)

    assert traffic.failures == {}
    assert {response.outcome for response in traffic.answers.values()} == {"created"}
    assert upstream.executions() == len(traffic.answers)
    daemon.wait_for_line("reload failed", count=60)
    assert len(daemon.lines("configuration reloaded")) == 60
    assert SANITIZED or daemon.memory() - before < records + 2 * 2**20
