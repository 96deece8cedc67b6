"""The PostgreSQL store: its schema, logging in, and what it asks of the server."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import free_port, wait_until
from harness.operator import admin_of
from harness.postgres import ACCOUNT, NOT_ROSTER

UNAVAILABLE = (503, "store_error", "store_unavailable")


def assert_runs_once(daemon, upstream, key="key"):
    first, retry = daemon.post(key), daemon.post(key)
    assert (first.outcome, retry.outcome, retry.body) == ("created", "replayed", first.body)
    assert upstream.executions(key) == 1


def test_daemons_create_the_schema_at_once(new_daemon, postgres, upstream):
    config = {"store": {"url": postgres.url, "timeout": "20s"}, "server": {"workers": 4}}
    with ThreadPoolExecutor() as pool:
        daemons = list(pool.map(lambda x: x.start(), [new_daemon(config) for _ in range(4)]))
    for number, daemon in enumerate(daemons):
        assert_runs_once(daemon, upstream, f"key-{number}")
        assert not daemon.lines("failing")


def test_a_migration_tool_creates_the_schema_for_a_plain_user(start_daemon, postgres, upstream):
    postgres.sql("CREATE ROLE plain LOGIN")
    url = postgres.url.replace("idemproxy@", "plain@")
    daemon = start_daemon({"store": {"url": url, "create_schema": False}})
    assert daemon.post("key").verdict == UNAVAILABLE
    daemon.wait_for_line("store is failing.*does not exist.*idemproxy schema")

    postgres.sql(daemon.run("schema").stdout * 2)
    postgres.sql("GRANT SELECT, INSERT, UPDATE, DELETE ON idemproxy_records TO plain")
    assert_runs_once(daemon, upstream)


def test_a_role_that_could_not_record_claims_nothing(start_daemon, postgres, upstream):
    url = postgres.url.replace("idemproxy@", "plain@")
    postgres.sql("CREATE ROLE plain LOGIN")
    daemon = start_daemon({"store": {"url": url, "create_schema": False},
                           "admin": {"listen": f"127.0.0.1:{free_port()}"}})
    postgres.sql(daemon.run("schema").stdout + "GRANT ALL ON idemproxy_records TO plain")
    assert daemon.post_until_settled("old").outcome == "created"

    table, function = "idemproxy_records", "FUNCTION idemproxy_apply_v1"
    for privilege, target, role, cause in [
        ("UPDATE", table, "plain", "lacks UPDATE"), ("DELETE", table, "plain", "lacks DELETE"),
        ("INSERT", table, "plain", "lacks INSERT"), ("SELECT", table, "plain", "denied for table"),
        ("EXECUTE", function, "PUBLIC", "denied for function"),
    ]:
        postgres.sql(f"REVOKE {privilege} ON {target} FROM {role}")
        assert daemon.post(privilege).verdict == UNAVAILABLE
        health = admin_of(daemon).get("/healthz/store")
        assert health.status == 503 and cause in health.body.decode()
        if "lacks" in cause:
            assert daemon.post("old").outcome == "replayed"
        assert upstream.executions(privilege) == 0

        postgres.sql(f"GRANT {privilege} ON {target} TO {role}")
        wait_until(lambda: admin_of(daemon).get("/healthz/store").status == 200)
        assert_runs_once(daemon, upstream, privilege)


def test_the_log_names_a_missing_privilege_before_any_request(start_daemon, postgres):
    assert start_daemon({"store": {"url": postgres.url}}).post("key").outcome == "created"
    postgres.sql("CREATE ROLE plain LOGIN; GRANT SELECT, INSERT ON idemproxy_records TO plain")
    daemon = start_daemon({"store": {"url": postgres.url.replace("idemproxy@", "plain@")}})
    daemon.wait_for_line("store is failing.*lacks UPDATE, DELETE on table")


def test_create_schema_off_creates_nothing(start_daemon, session_postgres):
    store = {"url": session_postgres.url, "prefix": "unmade", "create_schema": False}
    assert start_daemon({"store": store}).post("key").verdict == UNAVAILABLE
    assert session_postgres.sql("SELECT to_regclass('unmade_records')") == ""


@pytest.mark.parametrize("prefix", ["Shop-eu.1", "a\"b'c\\d$$e$_$f@g#h%s:x;--", "é" * 24])
def test_a_prefix_stays_text(start_daemon, session_postgres, upstream, prefix):
    daemon = start_daemon({"store": {"url": session_postgres.url, "prefix": prefix}})
    assert_runs_once(daemon, upstream)
    session_postgres.sql(daemon.run("schema").stdout)
    tables = session_postgres.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    assert f"{prefix}_records" in tables.split("\n")


def test_password_file(start_daemon, postgres, upstream, folder):
    postgres.sql("CREATE ROLE guarded LOGIN SUPERUSER PASSWORD 'p@ss w/rd'")
    rules = postgres.data / "pg_hba.conf"
    rules.write_text("host all guarded 127.0.0.1/32 scram-sha-256\n" + rules.read_text())
    postgres.restart()
    url = postgres.url.replace("idemproxy@", "guarded:hunter2@")

    refused = start_daemon({"store": {"url": url}})
    refused.wait_for_line("store is failing.*password authentication failed")
    assert "hunter2" not in refused.log

    (folder / "password").write_text("p@ss w/rd\n")
    daemon = start_daemon({"store": {"url": url, "password_file": folder / "password"}})
    assert_runs_once(daemon, upstream)

    postgres.sql("ALTER ROLE guarded PASSWORD 'rotated'")
    postgres.restart()
    assert daemon.post("refused").code == "store_unavailable"
    (folder / "password").write_text("rotated\n")
    daemon.reload()
    wait_until(lambda: daemon.post("rotated").status == 201, "a login with the new password")


def test_ca_file_demands_tls_and_the_right_name(start_daemon, postgres, upstream, authority):
    store = {"url": postgres.url, "ca_file": authority.cert}
    start_daemon({"store": store}).wait_for_line("store is failing.*does not support SSL")

    for source, name in zip(authority.issue("localhost"), ["server.crt", "server.key"]):
        shutil.copy(source, postgres.data / name)
        if ACCOUNT:
            shutil.chown(postgres.data / name, ACCOUNT["user"])
    postgres.sql("ALTER SYSTEM SET ssl = on")
    postgres.restart()
    start_daemon({"store": store}).wait_for_line("store is failing.*does not match host name")

    store["url"] = f"postgres://idemproxy@localhost:{postgres.port}/postgres?hostaddr=127.0.0.1"
    upstream.default = lambda call: call.answer(201, b"x" * 3000000)
    assert_runs_once(start_daemon({"store": store}), upstream)


def test_answers_outlast_a_crash_though_commits_default_to_lazy(start_daemon, start_postgres,
                                                                upstream):
    postgres = start_postgres(synchronous_commit="off", wal_writer_delay="10s")
    daemon = start_daemon({"store": {"url": postgres.url}})
    answers = {key: daemon.post(key).body for key in "abcde"}
    postgres.crash()
    assert daemon.post("new").verdict == UNAVAILABLE

    postgres.start()
    for key, body in answers.items():
        retry = daemon.post_until_settled(key)
        assert (retry.outcome, retry.body) == ("replayed", body)
    assert daemon.post_until_settled("new").outcome == "created"
    assert upstream.executions() == 6


def test_expired_rows_are_swept_and_live_ones_kept(start_daemon, postgres):
    daemon = start_daemon({"store": {"url": postgres.url}})
    assert daemon.post("key").outcome == "created"
    postgres.sql("INSERT INTO idemproxy_records"
                 " SELECT decode(md5(n::text), 'hex'), now(), '' FROM generate_series(1, 20000) n")
    wait_until(lambda: postgres.count_records() == 1)
    assert daemon.post("key").outcome == "replayed"


def test_the_databases_clock_decides_expiry(start_daemon, postgres, upstream):
    daemon = start_daemon({"store": {"url": postgres.url}})
    daemon.post("key")
    assert postgres.sql("SELECT expires_at - now() BETWEEN '23:50' AND '24:00'"
                        f" FROM idemproxy_records WHERE {NOT_ROSTER}") == "t"
    postgres.sql("UPDATE idemproxy_records SET expires_at = now()")
    assert daemon.post("key").outcome == "created"
    assert upstream.executions() == 2
