"""A short run of the fault campaign in tests/chaos, and proof that the campaign can fail."""

import os
import random
import re
import subprocess
import sys

import pytest

from harness import BINARY, ROOT

sys.path.append(str(ROOT / "tests"))

from chaos import ledger  # noqa: E402
from chaos.run import SCENARIOS  # noqa: E402
from chaos.transport import Reply  # noqa: E402


@pytest.fixture
def campaign(folder):
    def run(options):
        """Returns the exit status, the output, and the last column of its table by row."""
        env = {**os.environ, "IDEMPROXY_BINARY": str(BINARY), "PYTHONPATH": "tests:tests/e2e"}
        done = subprocess.run([sys.executable, "-m", "chaos", "--logs", folder, *options.split()],
                              cwd=ROOT, env=env, stdout=subprocess.PIPE, text=True, timeout=600)
        print(done.stdout)
        rows = re.findall(r"^ *([a-z_ ]+?)(?: +([\d,]+))+(?: +[\d.]+ s)?$", done.stdout, re.M)
        return done.returncode, done.stdout, {x: int(n.replace(",", "")) for x, n in rows}
    return run


# Rows that show that a scenario did what it is for.
EVIDENCE = {
    "redis": ["store_error", "large answers replayed whole", "streams reset",
              "shared connections dropped"],
    "snapshots": ["lost writes written back"],
    "settle": ["verdicts of keep", "verdicts of release"],
}


# One by one: all at once, beside other tests, they starve each other past the store's timeout.
@pytest.mark.parametrize("name", SCENARIOS)
def test_the_promise_holds_under_every_kind_of_fault(campaign, name):
    status, output, counts = campaign(f"--scenarios {name} --faults 1 --requests 1000")
    assert status == 0
    assert {counts[kind] for kind in ledger.VIOLATIONS} == {0}
    assert counts["requests"] >= 1000
    for row in ("bystanders served", "replays over the other protocol", "streams beside others",
                *EVIDENCE.get(name, ()), *SCENARIOS[name].FAULTS):
        assert counts[row], row
    assert all(kind in counts or re.search(f"skipping .*{kind}", output)
               for kind in SCENARIOS[name].SANDBOX_FAULTS)


def test_without_acknowledgements_a_lagging_replica_runs_keys_twice(campaign):
    status, output, counts = campaign("--scenarios sentinel --kinds lagging_replica --replicas 0 "
                                      "--remember 0 --faults 3 --requests 1")
    assert status == 1 and "sentinel FAILED" in output
    assert counts[ledger.RAN_TWICE] > 0 and counts[ledger.LOST] > 0


@pytest.mark.parametrize("scenario, kind", [("snapshots", "old_snapshot"),
                                            ("standby", "standby_promoted")])
def test_with_nothing_remembered_a_store_that_forgets_runs_keys_twice(campaign, scenario, kind):
    status, output, counts = campaign(f"--scenarios {scenario} --kinds {kind} --remember 0 "
                                      "--faults 3 --requests 1")
    assert status == 1 and f"{scenario} FAILED" in output
    assert counts[ledger.RAN_TWICE] > 0 and counts[ledger.LOST] > 0


def test_an_application_that_releases_without_fencing_runs_keys_twice(campaign):
    status, output, counts = campaign("--scenarios settle --kinds late_commits --no-fencing "
                                      "--faults 3 --requests 1")
    assert status == 1 and "settle FAILED" in output
    assert counts[ledger.RAN_TWICE] > 0


def test_without_namespaces_their_faults_are_skipped(campaign):
    status, output, counts = campaign("--no-namespaces --scenarios sqlite --faults 1 --requests 1 "
                                      "--kinds disk_full daemon_kill")
    assert status == 0 and "skipping disk_full" in output
    assert (counts["faults"], counts["daemon_kill"]) == (1, 1)


@pytest.mark.parametrize("kind, reply", [
    (ledger.TWO_ANSWERS, (201, "replayed", b"payment 1 run 9")),
    (ledger.MISDELIVERED, (201, "replayed", b"payment 2 run 0")),
    (ledger.LOST, (502, "unknown")),
    (ledger.LOST, (409, "conflict")),
    (ledger.LOST, (410, "not_stored")),
    (ledger.OFF_CONTRACT, (201, "bypassed")),
    (ledger.OFF_CONTRACT, (503, "rejected")),
])
def test_the_ledger_notices(kind, reply):
    book = ledger.Ledger(random.Random(0))
    _, status, answer = book.execute(b"pay 1")
    book.judge(1, Reply(None, status, "created", answer), was_recorded=False)
    assert not book.violations
    book.judge(1, Reply(None, *reply), was_recorded=True)
    assert kind in book.violations


def test_a_large_answer_may_lose_its_body_but_not_a_part_of_it():
    book, key = ledger.Ledger(random.Random(0)), ledger.FIRST_HOG_KEY
    book.sizes[key] = 100_000
    _, status, answer = book.execute(b"pay %d" % key)
    book.judge(key, Reply(None, status, "created", answer), was_recorded=False)
    book.judge(key, Reply(None, *ledger.NOT_STORED), was_recorded=True)
    assert not book.violations
    book.judge(key, Reply(None, status, "replayed", answer[:-1]), was_recorded=True)
    assert ledger.TWO_ANSWERS in book.violations
