"""The table, the route and both samples of docs/exactly-once.md, taken from the page itself."""

import configparser
import os
import re
import sys
import textwrap

import pytest

from harness import ROOT, Client, Server, answer, free_port, wait_until
from harness.verdicts import CREATED, REPLAYED, UNKNOWN

E2E = ROOT / "tests/e2e"
ALICE = {"Authorization": "alice"}
STAGES = ["before", "during", "after"]
ELSEWHERE = "/charges?elsewhere"


def blocks(language):
    page = (ROOT / "docs/exactly-once.md").read_text()
    return [textwrap.dedent(x) for x in re.findall(f"```{language}\n(.*?)```", page, re.DOTALL)]


@pytest.fixture
def sql(session_postgres):
    session_postgres.sql(blocks("sql")[0] + "CREATE TABLE charges (id serial)")
    yield session_postgres.sql
    session_postgres.sql("DROP TABLE attempts, charges")


@pytest.fixture
def gate(start_upstream):
    return start_upstream()


@pytest.fixture(params=["python", "js"])
def app(request, folder, session_postgres, sql, gate):
    suffix, program = {"python": ("py", sys.executable), "js": ("js", "node")}[request.param]
    (folder / f"sample.{suffix}").write_text(blocks(request.param)[0])
    port = free_port()
    env = {"PATH": os.environ["PATH"], "DATABASE_URL": session_postgres.url,
           "PYTHONPATH": folder, "NODE_PATH": f"{folder}:{E2E / 'node_modules'}"}
    command = [program, E2E / f"peers/once_service.{suffix}", port, gate.url]
    server = Server(folder, command, port, env=env).start()
    yield server
    server.kill()


@pytest.fixture
def relay(start_relay, app):
    return start_relay(app.port)


@pytest.fixture
def proxy(start_daemon, relay):
    route = configparser.ConfigParser()
    route.read_string(blocks("ini")[0])
    return start_daemon({"upstream": {"url": f"http://127.0.0.1:{relay.port}"},
                         **{name: dict(route[name]) for name in route.sections()}})


@pytest.fixture
def cut_at(proxy, relay, gate):
    """Cuts a charge's connection at a stage, and returns the Barrier that holds its handler."""
    def cut(stage, path="/charges"):
        gate.script(*[answer()] * STAGES.index(stage))
        handler, first = gate.begin_held(proxy, "key", path, headers=ALICE)
        relay.cut()
        with first:
            assert first.read_response().verdict == UNKNOWN
        return handler
    return cut


def retry_until_answered(proxy, path="/charges"):
    return wait_until(lambda: (x := proxy.post("key", path, headers=ALICE)).status < 500 and x)


def question(attempt, user="alice", path="/charges", age=0):
    return {"Authorization": user, "Idempotency-Attempt": attempt, "X-Forwarded-Uri": path,
            "Idempotency-Attempt-Age": str(age)}


def ask(app, headers):
    return Client(("127.0.0.1", app.port)).post(None, "/settle", headers=headers)


@pytest.mark.parametrize("stage, verdict", [("during", CREATED), ("after", REPLAYED)])
def test_a_crash_on_either_side_of_the_commit_charges_once(app, proxy, sql, cut_at, stage, verdict):
    cut_at(stage)
    app.kill()
    app.start()
    retry = retry_until_answered(proxy)
    assert (retry.verdict, retry.header("Content-Type")) == (verdict, "application/json")
    assert sql("SELECT id FROM charges") == str(retry.json["charge"])


def test_a_late_handler_meets_the_fence_and_does_nothing(proxy, gate, sql, cut_at):
    late = cut_at("before")
    assert proxy.post("key", headers=ALICE).verdict == CREATED
    late.release()
    wait_until(lambda: [x.target for x in gate.requests].count("/after") == 2)
    assert sql("SELECT count(*) FROM charges") == "1"


@pytest.mark.parametrize("status, verdict", [(200, REPLAYED), (500, CREATED)],
                         ids=["commit", "rollback"])
def test_the_fence_waits_for_an_open_transaction(proxy, sql, cut_at, status, verdict):
    handler = cut_at("during")
    with proxy.begin("key", headers=ALICE) as pending:
        wait_until(lambda: sql("SELECT 1 FROM pg_locks WHERE NOT granted"), "the fence to wait")
        handler.then = answer(status)
        handler.release()
        response = pending.read_response()
    retry = response if response.status < 500 else retry_until_answered(proxy)  # lock_timeout
    assert retry.verdict == verdict
    assert sql("SELECT id FROM charges") == str(retry.json["charge"])


def test_work_elsewhere_gets_no_verdict_until_its_row_has_an_answer(app, proxy, gate, sql, cut_at):
    cut_at("during", ELSEWHERE)
    app.kill()
    app.start()
    assert proxy.post("key", ELSEWHERE, headers=ALICE).verdict == UNKNOWN
    assert "answered 409" in proxy.wait_for_line(verdict="none")["cause"]
    sql("UPDATE attempts SET status = 201, body = 'paid'")
    retry = retry_until_answered(proxy, ELSEWHERE)
    assert (retry.verdict, retry.body) == (REPLAYED, b"paid")
    assert [x.target for x in gate.requests] == ["/before", "/during"]


def test_only_the_owner_gets_an_answer_and_only_from_a_row_that_counts(app, proxy, sql):
    first = proxy.post("key", headers=ALICE)
    sql(blocks("sql")[1])
    attempt = sql("SELECT id FROM attempts").replace("-", "")
    assert ask(app, question(attempt)).body == first.body

    for key in (None, "other"):
        assert b"charge" not in proxy.post(key, "/settle", headers=question(attempt)).body
    for headers in (question(attempt, user="bob"), question("0" * 32, path="/refunds"),
                    question("0" * 32, age=7 * 86400)):
        response = ask(app, headers)
        assert (response.status, response.body) == (409, b"")
        assert response.header("Idempotency-Record") is None
