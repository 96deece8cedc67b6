"""Trailers over HTTP/1.1: forwarded both ways, stored and replayed."""

import gzip
import os

import pytest

from harness import chunk, raw
from harness.verdicts import CALLER_MISMATCH, CREATED, REPLAYED

CHUNKED = {"Transfer-Encoding": "chunked"}
SUM = [("Checksum", "1"), ("Checksum", "2")]


def chunked(body, trailers):
    lines = "".join(f"{name}: {value}\r\n" for name, value in trailers)
    return (chunk(body) if body else b"") + b"0\r\n" + lines.encode() + b"\r\n"


def answer_with(trailers, body=b"paid", lines=b""):
    head = b"HTTP/1.1 201 Created\r\nTransfer-Encoding: chunked\r\n" + lines + b"\r\n"
    return raw(head + chunked(body, trailers))


@pytest.mark.parametrize("key", [None, "key"], ids=["unguarded", "guarded"])
def test_trailers_pass_both_ways_but_for_those_the_proxy_acts_on(daemon, upstream, key):
    posing = [(name, "1") for name in ("Authorization", "Host", "X-Forwarded-For", "Set-Cookie",
                                       "Idempotency-Attempt", "Idempotency-Status", "Cookie")]
    upstream.default = answer_with([*posing, ("Idempotency-Record", "release"), *SUM])
    response = daemon.post(key, body=chunked(b"abc", posing + SUM), headers=CHUNKED)
    assert (upstream.requests[0].body, upstream.requests[0].trailers) == (b"abc", SUM)
    assert (response.body, response.trailers) == (b"paid", SUM)
    assert response.outcome == (key and "created")


@pytest.mark.parametrize("body, lines", [
    (b"", b""), (b"paid", b""), (os.urandom(300_000), b""),
    (b"data: 1\n\n", b"Content-Type: text/event-stream\r\n"),
], ids=["empty", "small", "in pieces", "a stream"])
def test_trailers_are_replayed(start_daemon, upstream, store, body, lines):
    daemon = start_daemon({"store": store})
    upstream.script(answer_with(SUM, body, lines))
    for verdict in (CREATED, REPLAYED):
        response = daemon.post("key")
        assert (response.verdict, response.body, response.trailers) == (verdict, body, SUM)
        assert response.values("Checksum") == []


@pytest.mark.parametrize("size", [10, 1_000_000])
def test_a_decoded_replay_loses_only_the_digest_of_the_coded_bytes(daemon, upstream, size):
    upstream.script(answer_with([("Content-Digest", "sha-256=:a:"), *SUM],
                                gzip.compress(b"a" * size), b"Content-Encoding: gzip\r\n"))
    daemon.post("key", headers={"Accept-Encoding": "gzip"})
    retry = daemon.post("key")
    assert (retry.body, retry.trailers) == (b"a" * size, SUM)


def test_replay_headers_chooses_the_trailers_too(start_daemon, upstream):
    daemon = start_daemon({"idempotency": {"replay_headers": "Checksum"}})
    upstream.script(answer_with([("Secret", "s"), *SUM]))
    assert [len(daemon.post("key").trailers) for _ in range(2)] == [3, 2]


def test_a_trailer_sets_callers_apart_and_never_passes_for_a_header(daemon):
    def post(headers, trailers):
        return daemon.post("key", body=chunked(b"abc", trailers), headers={**CHUNKED, **headers})

    assert post({"X-User": "ann"}, [("X-Proof", "a")]).verdict == CREATED
    assert post({"X-User": "ann"}, [("X-Proof", "a")]).verdict == REPLAYED
    assert post({"X-User": "ann"}, [("X-Proof", "b")]).verdict == CALLER_MISMATCH
    assert post({}, [("X-User", "ann"), ("X-Proof", "a")]).verdict == CALLER_MISMATCH
