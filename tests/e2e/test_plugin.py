"""The `plugin:` store, with the example from the docs and faulty variants of it."""

import subprocess

import pytest

from harness import ROOT, run_idemproxy, wait_until
from harness.conformance import assert_conforms, run_conformance

EXAMPLE = (ROOT / "docs/folder_store.c").read_text()
INSERT = "return operate(root, op, write_record, nullptr, reply);"
UNAVAILABLE = (503, "store_error", "store_unavailable")


@pytest.fixture
def build_plugin(folder):
    """Builds the example, with `old` replaced by `new`, and returns its store URL."""
    def build(old="", new="", syncs=False):
        assert old in EXAMPLE
        source = EXAMPLE.replace(old, new)
        if not syncs:
            source = source.replace("fsync(", "0 * (")
        strict = [] if old else ["-Wall", "-Wextra", "-Wconversion", "-Werror"]
        subprocess.run(["cc", "-shared", "-fPIC", *strict, "-I", ROOT / "src/store", "-xc", "-",
                        "-o", folder / "store.so"],
                       input=source, text=True, check=True)
        return f"plugin:{folder}/store.so?{folder}/records"
    return build


def test_the_example_conforms(build_plugin):
    assert_conforms(build_plugin())


def test_the_conformance_suite_catches_a_plugin_that_ignores_the_expected_start(build_plugin):
    done = run_conformance(build_plugin("expected && if_expected", "if_expected"))
    assert done.returncode == 1 and "swap_needs_the_expected_start" in done.stdout


def test_two_daemons_share_the_example(build_plugin, start_daemon, upstream):
    store = {"url": build_plugin(syncs=True), "timeout": "20s"}
    one, other = start_daemon({"store": store}), start_daemon({"store": store})
    first = one.post("key")
    one.kill()
    retry = other.post("key")
    assert (first.outcome, retry.outcome, retry.body) == ("created", "replayed", first.body)
    assert upstream.executions() == 1
    assert other.run("keys", "list", "--json").stdout.count("\n") == 1


@pytest.mark.parametrize("old, new, cause", [
    ("= IDEMPROXY_STORE_VERSION", "= 2", "it is for version 2"),
    (".scan = on_scan,", "", "lacks a function"),
    ("idemproxy_store idemproxy_store", "idemproxy_store misnamed", "does not define"),
    (INSERT, "int missing(void); return missing();", ": missing"),
])
def test_a_plugin_that_does_not_fit_is_refused(build_plugin, old, new, cause):
    url = build_plugin(old, new)
    done = run_idemproxy("-t", "--upstream", "http://127.0.0.1:1", "--store", url)
    assert done.returncode == 1 and cause in done.stderr


def test_a_plugin_that_cannot_connect_is_asked_again(build_plugin, start_daemon, folder):
    (folder / "records").touch()
    daemon = start_daemon({"store": {"url": build_plugin()}})
    assert daemon.post("key").verdict == UNAVAILABLE
    daemon.wait_for_line("store is failing: plugin: Not a directory")
    (folder / "records").unlink()
    assert daemon.post_until_settled("key").outcome == "created"


@pytest.mark.parametrize("result", ["0", "IDEMPROXY_FOUND", "IDEMPROXY_ABSENT"])
def test_a_senseless_result_runs_nothing(build_plugin, start_daemon, upstream, result):
    daemon = start_daemon({"store": {"url": build_plugin(INSERT, f"return {result};")}})
    assert daemon.post("key").verdict == UNAVAILABLE
    assert upstream.executions() == 0
    daemon.wait_for_line("store is failing.*does not fit")


def test_a_claim_that_lands_after_its_timeout_is_released(build_plugin, start_daemon, upstream,
                                                          folder):
    slow_insert = f'while (access("{folder}/go", F_OK)) usleep(1000);' + INSERT.replace(
        "return", "int result =") + f'mkdir("{folder}/landed", 0700); return result;'
    daemon = start_daemon({"store": {"url": build_plugin(INSERT, slow_insert), "timeout": "1s"}})
    assert daemon.post("key").verdict == UNAVAILABLE
    assert daemon.get().status == 201

    (folder / "go").touch()
    wait_until((folder / "landed").exists)
    assert daemon.post_until_settled("key").outcome == "created"
    assert upstream.executions("key") == 1
