"""`idemproxy report`: what it finds in a log, and that its suggestions cure it."""

import configparser
import gzip
import json
import os
import pty
import re
import resource

import pytest

from harness import answer, hang_up, run_idemproxy, wait_until

JSON = {"Content-Type": "application/json"}


def line(**fields):
    usual = {"time": "2027-01-04T10:00:00.000Z", "level": "info", "message": "request",
             "outcome": "observed", "would": "replayed", "id": "ab", "route": "default",
             "method": "POST", "path": "/charges", "status": 201}
    present = {name: value for name, value in {**usual, **fields}.items() if value is not None}
    return json.dumps(present, separators=(",", ":")) + "\n"


def mismatch(differs, **fields):
    return line(would="mismatch", code="caller_mismatch", differs=differs, **fields)


def report(*arguments, **options):
    done = run_idemproxy("report", *arguments, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout) if "--json" in arguments else done.stdout


def suggested(text):
    """The ini lines that end a report, as {section: {setting: value}}."""
    ini = configparser.ConfigParser(interpolation=None)
    ini.read_string(text[text.index("# Suggested settings"):])
    return {name: dict(ini[name]) for name in ini.sections()}


def send_planted_traffic(daemon, day):
    """Six operations, each tried twice. All but the first have a problem."""
    for attempt in "12":
        for method, path, key, headers in [
                ("POST", "/charges", f"plain-{day}", {}),
                ("POST", "/refunds", f"hop-{day}", {"X-Hop-Mark": attempt}),
                ("POST", "/charges", None, {"X-Dedupe-Id": f"own-{day}"}),
                ("PURGE", "/charges", f"purge-{day}", {}),
                ("PURGE", "/refunds", None, {"X-Dedupe-Id": f"both-{day}"}),
                ("POST", "/charges", f"token-{day}", {"Authorization": f"Bearer ann.{attempt}"})]:
            seen = len(daemon.lines("^request$"))
            daemon.request(method, path, key=key, body=b"{}", headers=headers)
            wait_until(lambda: len(daemon.lines("^request$")) > seen, "an access line")


def test_it_names_planted_problems_and_its_lines_cure_them(start_daemon, start_upstream, upstream):
    daemon = start_daemon({"idempotency": {"mode": "observe"},
                           "route refunds": {"path": "/refunds"}})
    send_planted_traffic(daemon, "monday")
    assert upstream.executions() == 12

    text = report(daemon.log_path)
    assert text.startswith("1 duplicate reached the application.\n2 requests would be refused.\n")
    for name in "header:x-hop-mark", "header:x-dedupe-id", "PURGE", "header:authorization":
        assert re.search(rf"^ +{name} +\d+$", text, re.M)
    assert max(map(len, text.splitlines())) < 80
    assert "# auth_url = " in text and "Less safe if one says who is calling" in text
    gaps = {"key": "default, header:x-dedupe-id", "methods": "default, PURGE:optional"}
    assert suggested(text) == {"idempotency": gaps,
                               "route refunds": {**gaps, "caller_ignore": "header:x-hop-mark"}}

    daemon.configure(suggested(text))
    daemon.reload({"idempotency": {"mode": "enforce"}})
    send_planted_traffic(daemon, "tuesday")
    assert upstream.executions() == 12 + 6
    data = report("--json", daemon.log_path)
    assert (data["duplicates_reached"], data["duplicates_stopped"], data["refused"]) == (1, 5, 1)

    auth = start_upstream()
    auth.default = lambda call: call.answer(200, b'{"id":"ann"}', JSON)
    daemon.reload({"idempotency": {"auth_url": auth.url + "/me", "auth_user": "json:/id"}})
    send_planted_traffic(daemon, "wednesday")
    data = report("--json", daemon.log_path)
    assert (data["duplicates_stopped"], data["refused"]) == (5 + 6, 1)


def post_and_wait(daemon, key, **options):
    seen = len(daemon.lines("^request$"))
    daemon.post(key, **options)
    wait_until(lambda: len(daemon.lines("^request$")) > seen, "an access line")


def test_retries_that_fail_as_the_first_did_are_duplicates(start_daemon, upstream):
    daemon = start_daemon({"idempotency": {"mode": "observe"}})
    upstream.default = hang_up
    for _ in range(3):
        post_and_wait(daemon, "key")
    data = report("--json", daemon.log_path)
    assert (upstream.executions(), data["duplicates_reached"], data["would_refuse"]) == (3, 2, 2)


@pytest.mark.parametrize("mode", ["observe", "enforce"])
def test_refusals_without_an_id_count_with_their_keys(start_daemon, start_upstream, mode):
    auth = start_upstream()
    auth.default = answer(401)
    daemon = start_daemon({"idempotency": {
        "mode": mode, "required": True, "max_request_body": "1KiB",
        "auth_url": auth.url + "/me", "auth_user": "json:/id"}})
    for key, body in (None, b""), ("k" * 999, b""), ("large", b"x" * 2000), ("stranger", b""):
        post_and_wait(daemon, key, body=body)
    [route] = report("--json", daemon.log_path)["routes"]
    assert (route["requests"], route["with_key"]) == (4, 3)
    assert route["refusals"] == dict.fromkeys(
        ["key_missing", "key_invalid", "request_too_large", "auth_refused"], 1)


def test_it_reads_lines_however_they_were_collected(folder):
    ours = line()
    (folder / "a.log").write_text(
        "\ufeff" + ours + ours.replace("\n", "\r\n") + "Jan 04 10:00:00 a idemproxy[7]: " + ours
        + "proxy-1  | " + ours + json.dumps({"log": ours, "stream": "stderr"}) + "\n"
        + json.dumps({"_PID": "7", "MESSAGE": ours}) + "\n" + line(pod={"labels": ["}"]})
        + line(message="listening") + "nginx: GET /\n" + ours[:-9] + "\n" + "x" * 10**6 + ours
        + ours.strip())
    (folder / "b.gz").write_bytes(gzip.compress(line(route="pay").encode() * 9))
    data = report(folder / "a.log", "--json", folder / "b.gz", "-", input=ours)
    assert (data["access_lines"], data["skipped_lines"]) == (18, 4)
    assert data["duplicates_reached"] == 18
    assert "Skipped 4 other lines." in report(folder / "a.log")


def test_routes_come_by_importance_and_failures_of_the_service_are_no_refusals():
    data = report("--json", input=(
        line(route="busy", would="created") * 5 + line(route="twice")
        + line(route="busy", would="released", code="upstream_unreachable")
        + line(route="busy", would="unknown", code="outcome_unknown", cause="reset")
        + line(route="busy", outcome="passed", would=None, id=None, method="GET")
        + line(route="strict", would="rejected", code="key_missing", id=None)))
    assert [(r["route"], r["requests"], r["with_key"], r["refusals"]) for r in data["routes"]] == [
        ("twice", 1, 1, {}), ("strict", 1, 0, {"key_missing": 1}), ("busy", 7, 7, {})]


@pytest.mark.parametrize("content, cause", [
    (b"", "--observe"),
    (b"hello\n", "lines read: 1"),
    (b"2027-01-04T10:00:00.000Z info request outcome=created route=default\n", "format = json"),
    (line().encode("utf-16"), "not UTF-8"),
    (gzip.compress(line().encode())[:-12], "gzip data is damaged: unexpected end"),
    (None, "No such file")], ids=["empty", "foreign", "text", "utf-16", "cut", "missing"])
def test_a_log_that_gives_no_report_is_an_error_with_the_cause(folder, content, cause):
    if content is not None:
        (folder / "log").write_bytes(content)
    done = run_idemproxy("report", folder / "log")
    assert (done.returncode, done.stdout) == (1, "") and cause in done.stderr


@pytest.mark.parametrize("name", [
    "header:authorization", "header:x-api-key", "header:x_auth_token", "header:x-tenant-id",
    "header:dpop", "cookie:sessionid"])
def test_a_credential_is_never_offered_for_caller_ignore(name):
    text = report(input=mismatch(name))
    assert "caller_ignore" not in text and "# auth_url = " in text


def test_clients_text_stays_text():
    names = ["header:*", "header:a\nrequired = off", "header:a ;b", "cookie:a+b", "cookie:",
             "header:\x1b[2J\x9b\u202e", "header:" + "a" * 64]
    log = "".join(mismatch(name, key_like=name, method=name, unguarded_method=True)
                  + line(path=name) for name in names) + line(route="a]\n[store")
    text = report(input=log)
    assert re.fullmatch(r"([ -~]{0,79}\n)*", text) and text.endswith("No settings to suggest.\n")
    assert report("--json", input=log)["skipped_lines"] == 1


def test_progress_shows_on_a_terminal(folder):
    (folder / "log").write_text(line())
    screen, terminal = pty.openpty()
    with open(screen, "rb", 0) as shown, open(terminal, "wb") as stderr:
        run_idemproxy("report", "log", cwd=folder, capture_output=False, stderr=stderr)
        os.write(terminal, b"\n")
        assert b"Reading log: 0 MB, 100%" in shown.readline()


@pytest.mark.heavy
def test_endless_names_take_bounded_memory_and_hide_no_frequent_one():
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (32 << 20, 32 << 20))

    template = mismatch("header:x-N", route="rN") + mismatch("header:x-N, header:x-hop", route="r0")
    log = "".join(template.replace("N", str(n)) for n in range(50000)) + "{" * (40 << 20)
    data = report("--json", input=log, preexec_fn=limit)
    assert (data["would_refuse"], len(data["routes"])) == (100000, 1001)
    assert [s["value"] for s in data["suggestions"] if s["section"] == "route r0"] == [
        "header:x-hop"]
