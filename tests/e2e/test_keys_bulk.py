"""The `keys` commands on call: filters, lines from standard input, `erase` and the audit line."""

import json
import os
import pwd
import re
import subprocess

import pytest

from harness import answer
from harness.daemon import BINARY, ROOT, environment
from harness.operator import leave_unknown, list_keys, show_key
from harness.verdicts import CREATED, NOT_STORED, UNKNOWN


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_fifty_unknown_keys_are_settled_as_the_manual_says(start_daemon, upstream, folder):
    daemon = start_daemon()
    ids = [leave_unknown(daemon, upstream, f"k{n}") for n in range(50)]
    manual = (ROOT / "docs/guide.md").read_text().split("## Settle an unknown request")[1]
    listing, resolve, release = re.findall(r"```sh\n(.*?)```", manual.split("\n##")[0], re.S)

    def run(command):
        command = command.replace("sudo idemproxy", str(BINARY))
        command = command.replace("/etc/idemproxy/idemproxy.ini", str(daemon.ini))
        return subprocess.run(["sh", "-c", command], cwd=folder, env=environment(daemon.env),
                              capture_output=True, timeout=30).returncode

    assert run(listing) == 0
    listed = map(json.loads, (folder / "unknown.jsonl").read_text().splitlines())
    (folder / "ran.jsonl").write_text(as_lines(
        {**x, "status": 201, "body": {"n": ids.index(x["id"])}}
        for x in listed if x["id"] in ids[:20]))
    assert (run(resolve), run(release)) == (0, 0)
    assert [daemon.post(f"k{n}").json for n in range(20)] == [{"n": n} for n in range(20)]
    assert {daemon.post(f"k{n}").verdict for n in range(20, 50)} == {CREATED}
    assert (run(resolve), run(release)) == (1, 1)
    assert {daemon.post(f"k{n}").outcome for n in range(50)} == {"replayed"}
    assert upstream.executions() == 80


def test_filters(start_daemon, upstream):
    daemon = start_daemon()
    unknown = show_key(daemon, leave_unknown(daemon, upstream, "a", "/charges/1"))
    upstream.script(answer(500))
    daemon.post("b", "/charges//2/refund")
    daemon.post("c", "/orders")

    def paths(*options):
        return sorted(record["path"] for record in list_keys(daemon, *options))

    assert paths("--status", "5xx") == paths("--status", 500) == ["/charges//2/refund"]
    assert paths("--path", "/charges/*/refund") == ["/charges//2/refund"]
    assert paths("--path", "/charges/**", "--state", "unknown") == ["/charges/1"]
    assert paths("--attempt", unknown["attempt"]) == ["/charges/1"]
    assert paths("--request-id", unknown["request_id"]) == ["/charges/1"]
    assert len(paths("--since", "15m")) == 3
    assert paths("--since", "1ms") == paths("--status", 501) == []
    for option, value in [("status", "5x"), ("since", "May"), ("path", "/a*"), ("path", ""),
                          ("attempt", ""), ("request-id", "")]:
        done = daemon.run("keys", "list", f"--{option}", value)
        assert (done.returncode, done.stdout) == (1, "") and option in done.stderr


def test_a_later_attempt_is_left_alone(start_daemon, upstream):
    daemon = start_daemon()
    first = show_key(daemon, leave_unknown(daemon, upstream, "key"))
    by_attempt = ("keys", "release", first["id"], "--attempt", first["attempt"])
    assert daemon.run(*by_attempt).returncode == 0
    leave_unknown(daemon, upstream, "key")
    for done in (daemon.run(*by_attempt, "--force"),
                 daemon.run("keys", "release", "-", input=as_lines([first]))):
        assert done.returncode == 1 and "another attempt's" in done.stderr
    assert daemon.post("key").verdict == UNKNOWN


def test_each_line_is_reported_and_a_bad_one_stops_no_other(start_daemon, upstream):
    daemon = start_daemon()
    a, b, c = (show_key(daemon, leave_unknown(daemon, upstream, key)) for key in "abc")
    lines = [{**a, "status": 201, "headers": {"Link": "<a>"}, "body": 'é"\\\n\0'},
             {"id": c["id"], "status": 200}, c, [],
             {**c, "status": 200, "headers": {"Link": "a\r\nb: c"}},
             {**c, "status": 200, "headers": ["Link: a"]},
             {**b, "status": "202", "headers": [["Link", "<1>"], ["Link", "<2>"]], "body": None}]
    text = "\ufeff" + as_lines(lines).replace("\n", "\r\n") + " \r\n\n{"
    done = daemon.run("keys", "resolve", "-", input=text)
    assert done.returncode == 1 and "6 of 8 lines failed" in done.stderr
    assert re.findall(r"line (\d+): resolved", done.stdout) == ["1", "7"]
    assert re.findall(r"line (\d+):", done.stderr) == ["2", "3", "4", "5", "6", "10"]
    first, second = daemon.post("a"), daemon.post("b")
    assert (first.status, first.values("Link"), first.body) == (201, ["<a>"], 'é"\\\n\0'.encode())
    assert (second.status, second.values("Link"), second.body) == (202, ["<1>", "<2>"], b"")
    assert daemon.post("c").verdict == UNKNOWN


def test_an_unedited_listing_replaces_no_answer(start_daemon, upstream):
    daemon = start_daemon()
    upstream.script(answer(500, b"failed"))
    daemon.post("key")
    [listed] = list_keys(daemon, "--state", "in_doubt")
    for line in (listed, show_key(daemon, listed["id"])):
        done = daemon.run("keys", "resolve", "--force", "-", input=as_lines([line]))
        assert done.returncode == 1 and "an empty one would replace" in done.stderr
    assert daemon.post("key").body == b"failed"
    edited = {**listed, "status": 204, "body": ""}
    assert daemon.run("keys", "resolve", "-", input=as_lines([edited])).returncode == 0
    assert daemon.post("key").status == 204


def test_erase_keeps_the_key_blocked_for_the_rest_of_its_life(start_daemon, upstream, store):
    daemon = start_daemon({"store": store})
    daemon.post("key")
    [before] = list_keys(daemon)
    assert daemon.run("keys", "erase", before["id"]).returncode == 0
    assert daemon.post("key").verdict == NOT_STORED
    assert 0 <= before["expires_in_s"] - show_key(daemon, before["id"])["expires_in_s"] < 60
    assert upstream.executions() == 1
    done = daemon.run("keys", "erase", leave_unknown(daemon, upstream, "other"))
    assert done.returncode == 1 and "no answer to erase" in done.stderr


def test_erase_removes_the_pieces(start_daemon, start_redis, upstream):
    redis = start_redis()
    daemon = start_daemon({"store": {"url": redis.url}})
    upstream.script(answer(201, body=os.urandom(300_000)))
    assert daemon.post_until_settled("key").verdict == CREATED
    assert daemon.post_until_settled("key").outcome == "replayed"
    before = redis.call("DBSIZE")
    assert daemon.run("keys", "erase", "-", input=as_lines(list_keys(daemon))).returncode == 0
    assert redis.call("DBSIZE") == before - 5


@pytest.mark.parametrize("action", ["release", "erase"])
def test_a_change_is_logged_at_any_level(start_daemon, upstream, action):
    daemon = start_daemon({"log": {"level": "error"}})
    upstream.script(answer(500))
    daemon.post("key")
    [record] = list_keys(daemon)
    daemon.env = {**(daemon.env or {}), "SUDO_USER": "ana"}
    reason = 'ticket "7"\n&uid=1'
    assert daemon.run("keys", action, record["id"], "--reason", reason).returncode == 0
    daemon.wait_for_line(action=action, id=record["id"], attempt=record["attempt"], reason=reason,
                         uid=os.getuid(), user=pwd.getpwuid(os.getuid()).pw_name, sudo_user="ana")
