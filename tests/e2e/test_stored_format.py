"""An upgrade keeps the file's layout, the records' encoding, and what is hashed.

records-v1.db is what version 0.1.0 wrote for the requests below. If a test here fails, users'
retries would run twice or be refused after an upgrade. A new format gets a new sample beside it:

    /usr/bin/python3 tests/e2e/test_stored_format.py tests/e2e/records-v2.db
"""

import shutil
import sqlite3
import sys
import tempfile
from pathlib import Path

import pytest

from harness import Daemon, Upstream, answer, reset

BODY = bytes(range(256))
HEADERS = [("Content-Type", "application/octet-stream"), ("Link", "</a>"), ("Link", "</b>")]
MULTIPART = b'--x\r\nContent-Disposition: form-data; name="a"; filename="b"\r\n\r\nc\r\n--x--\r\n'
CONFIG = {
    "idempotency": {"ttl": "3650d", "max_stored_response": "1KiB"},
    "route hooks": {"path": "/hooks", "key": "json:/id", "scope": "global, header:X-Tenant",
                    "caller": "none", "fingerprint": "json:/amount"},
}
ANSWERED = {
    "plain": {"key": "plain"},
    "json": {"key": "json", "path": "/charges?b=2&a=1", "body": b'{"b":[1.5,null],"a":"\\u00e9"}',
             "headers": {"Content-Type": "application/json", "Authorization": "Bearer a",
                         "Cookie": "session=1", "X-Api-Key": "k"}},
    "form": {"key": "form", "body": b"b=2&a=%20",
             "headers": {"Content-Type": "application/x-www-form-urlencoded"}},
    "multipart": {"key": "multipart", "body": MULTIPART,
                  "headers": {"Content-Type": "multipart/form-data; boundary=x"}},
    "selectors": {"path": "/hooks", "body": b'{"id":"evt_1","amount":5}',
                  "headers": {"X-Tenant": "t"}},
}


@pytest.fixture(params=sorted(Path(__file__).parent.glob("records-v*.db")), ids=lambda x: x.stem)
def upgraded(request, new_daemon):
    daemon = new_daemon(CONFIG)
    shutil.copy(request.param, daemon.state / "records.db")
    return daemon.start()


def test_stored_records_still_guard_their_keys(upgraded, upstream):
    for name, parts in ANSWERED.items():
        retry = upgraded.post(**parts)
        assert (name, retry.verdict, retry.body) == (name, (201, "replayed", None), BODY)
        assert [line for line in retry.headers if line in HEADERS] == HEADERS
    assert upgraded.post("plain", body=b"other").code == "request_mismatch"
    assert upgraded.post("plain", headers={"Cookie": "other"}).code == "caller_mismatch"
    assert upgraded.post("large").code == "response_not_stored"
    assert upgraded.post("cut").code == "outcome_unknown"
    assert upstream.executions() == 0


def write_sample(path):
    upstream = Upstream()
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(Path(folder), {"upstream": {"url": upstream.url}, **CONFIG}).start()
        upstream.script(answer(201, BODY * 8), reset)
        upstream.default = answer(201, BODY, HEADERS)
        for parts in [{"key": "large"}, {"key": "cut"}, *ANSWERED.values()]:
            daemon.post(**parts)
        daemon.stop()
        shutil.copy(daemon.state / "records.db", path)
    sample = sqlite3.connect(path, isolation_level=None)
    sample.execute("UPDATE records SET expires_ms = unixepoch('2500-01-01') * 1000")
    sample.close()


if __name__ == "__main__":
    write_sample(sys.argv[1])
