"""The proxy's own errors, and who may read them from a browser."""

import pytest

from harness import answer, reset
from harness.operator import show_key

SHOP = "https://shop.example"
DOCS = "https://docs.example/keys?v=1#errors"


@pytest.fixture
def problems(start_daemon, upstream, redis):
    """One answer of each code, for a browser at SHOP."""
    limits = {"max_request_body": "1KiB", "max_stored_response": "1KiB"}
    daemon = start_daemon({
        "store": {"url": redis.url},
        "idempotency": {"required": True, "cors_origins": SHOP, "docs_url": DOCS, **limits},
        "route slow": {"path": "/slow", "timeout": "100ms"},
    })

    def post(key, headers={}, **parts):
        return daemon.post(key, headers={"Origin": SHOP, **headers}, **parts)

    upstream.script(answer(201, bytes(2000)), reset)
    upstream.hold()
    post("large")
    found = [post("large"), post("cut"), post("slow", path="/slow"), post("slow", path="/slow"),
             post("large", body=b"other"), post("large", {"Authorization": "other"}),
             post(None), post(""), post("new", body=bytes(2000))]
    upstream.stop()
    found.append(post("new"))
    redis.kill()
    found.append(post("new"))
    return {response.code: response for response in found}


def test_each_is_a_problem_document_that_stripe_clients_take_for_an_error(problems):
    assert len(problems) == 11
    for code, response in problems.items():
        document = response.json
        assert document["status"] == response.status
        assert code in document["type"] and document["title"] and document["detail"]
        assert document["error"] == {
            "type": "idempotency_error" if response.status < 500 else "api_error",
            "code": code,
            "message": document["detail"],
        }
        assert response.header("Date")
        assert response.header("Link") == f'<{DOCS}>; rel="describedby"; type="text/html"'
        assert document["request_id"]
        assert ("id" in document) == (code in {
            "response_not_stored", "outcome_unknown", "upstream_timeout", "in_progress",
            "request_mismatch", "caller_mismatch"}), code
        assert response.header("Access-Control-Allow-Origin") == SHOP


def test_the_detail_says_what_to_do_and_names_the_setting(problems):
    details = {code: response.json["detail"].lower() for code, response in problems.items()}
    for code, detail in details.items():
        assert "retry" in detail or "key" in detail, code
    for code, words in {
        "key_missing": "required",
        "request_too_large": "max_request_body",
        "response_not_stored": "max_stored_response",
        "upstream_timeout": "timeout",
        "caller_mismatch": "may have run",
    }.items():
        assert words in details[code]


def test_an_error_leads_to_its_access_line_and_its_record(start_daemon):
    daemon = start_daemon({"idempotency": {"docs_url": DOCS},
                           "route plain": {"path": "/plain", "docs_url": "off"}})
    assert daemon.post("key").header("Link") is None
    assert daemon.post("", "/plain").header("Link") is None
    document = daemon.post("key", body=b"other", headers={"X-Request-Id": 'a"b\\'}).json
    assert document["request_id"] == 'a"b\\'
    assert daemon.wait_for_line(request_id=document["request_id"])["id"] == document["id"]
    assert show_key(daemon, document["id"])["state"] == "done"


def exposed(response):
    listed = ",".join(response.values("Access-Control-Expose-Headers"))
    return {name.strip().lower() for name in listed.split(",")}


@pytest.mark.parametrize("setting, allowed", [
    (f"https://other.example, {SHOP}", [SHOP]),
    ("*", [SHOP, "*"]),
])
def test_a_listed_origin_may_read_errors_and_status_headers(start_daemon, setting, allowed):
    daemon = start_daemon({"idempotency": {"cors_origins": setting}})
    refusal = daemon.post("", headers={"Origin": SHOP})
    assert refusal.header("Access-Control-Allow-Origin") in allowed
    assert exposed(refusal) >= {"idempotency-status", "retry-after"}
    assert setting == "*" or "Origin" in refusal.header("Vary")


@pytest.mark.parametrize("setting", [None, "https://shop.example.net", "http://shop.example"])
def test_other_origins_may_not(start_daemon, setting):
    daemon = start_daemon({"idempotency": {"cors_origins": setting}})
    for key in "", "key", "key":
        assert b"access-control" not in daemon.post(key, headers={"Origin": SHOP}).head.lower()


def test_the_upstream_alone_decides_who_reads_its_answers(start_daemon, upstream):
    daemon = start_daemon({"idempotency": {"cors_origins": "*"}})
    upstream.script(answer(headers={"Access-Control-Allow-Origin": SHOP,
                                    "Access-Control-Expose-Headers": "ETag"}))
    for _ in range(2):
        shared = daemon.post("shared", headers={"Origin": SHOP})
        assert shared.values("Access-Control-Allow-Origin") == [SHOP]
        assert exposed(shared) >= {"etag", "idempotency-status", "idempotent-replayed"}
    for _ in range(2):
        private = daemon.post("private", headers={"Origin": SHOP})
        assert private.header("Access-Control-Allow-Origin") is None


def test_preflights_go_to_the_upstream(start_daemon, upstream):
    daemon = start_daemon({"idempotency": {"cors_origins": "*", "required": True}})
    asked = {"Origin": SHOP, "Access-Control-Request-Method": "POST"}
    assert b"access-control" not in daemon.request("OPTIONS", headers=asked).head.lower()
    assert upstream.requests[0].header("Origin") == SHOP
