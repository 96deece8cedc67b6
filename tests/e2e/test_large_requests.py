"""A large body is first looked up by its bytes, and compared by value only if those differ."""

import json
import os
import random

import pytest

from harness import answer
from harness.verdicts import (
    CALLER_MISMATCH, CREATED, IN_PROGRESS, REPLAYED, REQUEST_MISMATCH, STORE_UNAVAILABLE, UNKNOWN)

JSON = {"Content-Type": "application/json"}


def order(count, **more):
    return {"id": 1, "lines": [{"a": x, "b": "text"} for x in range(count)], **more}


def as_json(value, **spelling):
    return {"body": json.dumps(value, **spelling).encode(), "headers": JSON}


def as_upload(content, boundary):
    body = (b'--%b\r\nContent-Disposition: form-data; name="a"\r\n\r\n%b\r\n--%b--\r\n'
            % (boundary, content, boundary))
    return {"body": body,
            "headers": {"Content-Type": f"multipart/form-data; boundary={boundary.decode()}"}}


@pytest.mark.parametrize("count", [700, 2000, 30_000], ids=["on the edge", "large", "huge"])
def test_the_spelling_does_not_matter_whichever_comes_first(start_daemon, upstream, store, count):
    daemon = start_daemon({"store": store})
    spellings = [as_json(order(count), separators=(",", ":")), as_json(order(count), indent=2),
                 as_json(dict(reversed(order(count).items())))]
    for key, first in enumerate(spellings):
        assert daemon.post(key, **first).verdict == CREATED
        assert [daemon.post(key, **x).verdict for x in spellings] == [REPLAYED] * 3
        assert daemon.post(key, **as_json(order(count, id=2))).verdict == REQUEST_MISMATCH
    assert upstream.executions() == 3


def test_a_body_is_read_after_its_claim_only_if_its_bytes_decide_nothing(start_daemon):
    daemon = start_daemon({"log": {"level": "debug"}, "server": {"workers": 1}})
    for name, key, count, indent in (
            ("no_replays_so_no_look", "a", 2000, None), ("nor_here", "a", 2000, None),
            ("same", "a", 2000, None), ("respelled", "a", 2000, 1), ("new", "b", 2000, None),
            ("small", "c", 1, None), ("read_as_that_was", "c", 2000, None)):
        parts = as_json(order(count), indent=indent)
        daemon.post(key, body=parts["body"], headers={**JSON, "X-Request-Id": name})
    assert daemon.wait_for_line(request_id="read_as_that_was")["code"] == "request_mismatch"
    assert [x["message"].split()[1] for x in daemon.lines("claim -> identify")] == [
        "respelled:", "new:", "read_as_that_was:"]


def test_sizes_may_differ_during_a_move(start_daemon, upstream):
    small, padded = ({"body": b"{}" + b" " * size, "headers": JSON} for size in (0, 300_000))
    daemon = start_daemon()
    daemon.post("before", **small)
    daemon.reload({"idempotency": {"scope": "global", "previous_scope": "endpoint"}})
    daemon.post("during", **padded)
    assert daemon.post("before", **padded).verdict == REPLAYED
    assert daemon.post("during", **small).verdict == REPLAYED
    assert upstream.executions() == 2


def test_the_same_bytes_are_not_enough(start_daemon):
    daemon = start_daemon({"idempotency": {"scope": "global", "caller_ignore": "header:Mode",
                                           "fingerprint": "request, header:Mode"}})
    body = as_json(order(30_000))["body"]
    assert daemon.post("key", body=body, headers=JSON).verdict == CREATED
    for path, headers in (("/refunds", JSON), ("/charges?a=1", JSON), ("/charges", {}),
                          ("/charges", {**JSON, "Mode": "live"})):
        assert daemon.post("key", path, body, headers=headers).verdict == REQUEST_MISMATCH
    assert daemon.post("key", body=body, headers={**JSON, "Api-Key": "b"}).verdict == (
        CALLER_MISMATCH)


@pytest.mark.parametrize("wrap", [
    lambda x: {"body": x}, lambda x: as_upload(x, b"x"), lambda x: as_json({"a": x.decode()}),
    lambda x: {"body": b"a=" + x,
               "headers": {"Content-Type": "application/x-www-form-urlencoded"}},
], ids=["bytes", "multipart", "json", "form"])
def test_any_changed_byte_counts(daemon, wrap):
    chance = random.Random(1)
    content = chance.randbytes(20_000).hex().encode()
    assert daemon.post("key", **wrap(content)).verdict == CREATED
    for at in (0, len(content) - 1, *chance.sample(range(len(content)), 10)):
        changed = content[:at] + b"z" + content[at + 1:]
        assert daemon.post("key", **wrap(changed)).verdict == REQUEST_MISMATCH
    assert daemon.post("key", **wrap(content)).verdict == REPLAYED


def test_a_new_boundary_or_a_new_secret_changes_nothing(start_daemon, folder):
    secrets, content = folder / "secrets", os.urandom(40_000)
    secrets.write_text("a" * 32)
    daemon = start_daemon({"store": {"secret_file": secrets}})
    assert daemon.post("key", **as_upload(content, b"one")).verdict == CREATED
    secrets.write_text("b" * 32 + "\n" + "a" * 32)
    daemon.reload()
    for boundary in (b"one", b"two"):
        assert daemon.post("key", **as_upload(content, boundary)).verdict == REPLAYED
    assert daemon.post("key", **as_upload(content[1:], b"one")).verdict == REQUEST_MISMATCH


def test_a_record_that_is_not_final_gets_its_usual_answer(start_daemon, upstream, redis):
    daemon = start_daemon({"store": {"url": redis.url, "timeout": "500ms"}})
    parts = as_json(order(30_000))
    barrier, pending = upstream.begin_held(daemon, "key", then=answer(502), **parts)
    assert daemon.post("key", **parts).verdict == IN_PROGRESS
    barrier.release()
    pending.read_response()
    assert daemon.post("key", **parts).verdict == UNKNOWN
    redis.stop()
    assert daemon.post("new", **parts).verdict == STORE_UNAVAILABLE
    assert upstream.executions() == 1
