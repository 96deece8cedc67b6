"""A real Django shop behind gunicorn, and stock clients that retry by themselves."""

import contextlib
import json
import sqlite3
import subprocess
from pathlib import Path

import pytest
import urllib3

from harness import PATIENCE, Server, free_port

PEERS = Path(__file__).parent / "peers"
THROWS, HANGS = 13, 14  # amounts, as in django_shop.py
RETRIES = 2


class Shop(Server):
    def __init__(self, folder, *options):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        super().__init__(folder, ["gunicorn", "--bind", f"127.0.0.1:{port}", "--preload",
                                  "--pythonpath", PEERS, *options, "django_shop"], port)

    def charges(self):
        with contextlib.closing(sqlite3.connect(self.folder / "shop.db")) as database:
            return [amount for amount, in database.execute("SELECT amount FROM charges")]


@pytest.fixture
def start_shop(cleanup, folder):
    return lambda *options: cleanup(Shop(folder, *options)).start()


def pay_with_stripe(daemon, amount):
    """It makes up its own key."""
    options = json.dumps({"port": daemon.port, "amount": amount, "retries": RETRIES})
    subprocess.run(["node", PEERS / "stripe_client.js", options], check=True, timeout=PATIENCE)


def pay_with_urllib3(daemon, amount):
    retry = urllib3.Retry(RETRIES, allowed_methods=["POST"], status_forcelist=[500, 502],
                          raise_on_status=False)
    with urllib3.PoolManager(retries=retry, timeout=PATIENCE) as pool:
        pool.request("POST", f"{daemon.url}/v1/charges", fields={"amount": amount},
                     headers={"Idempotency-Key": "urllib3"})


def pay_with_curl(daemon, amount):
    subprocess.run(["curl", "--disable", "--noproxy", "*", "--silent", "--retry", str(RETRIES),
                    "--retry-delay", "1", "--header", "Idempotency-Key: curl",
                    "--data", f"amount={amount}", f"{daemon.url}/v1/charges"],
                   check=True, timeout=PATIENCE)


def attempts_seen_by(daemon):
    daemon.wait_for_line(path="/v1/charges", count=1 + RETRIES)
    lines = daemon.lines(path="/v1/charges")
    return sorted((line["status"], line["outcome"]) for line in lines)


@pytest.mark.parametrize("pay", [pay_with_stripe, pay_with_urllib3, pay_with_curl])
def test_a_handler_that_commits_and_throws_charges_once(start_shop, start_daemon, pay):
    shop = start_shop()
    daemon = start_daemon({"upstream": {"url": shop.url}})
    pay(daemon, THROWS)
    assert shop.charges() == [THROWS]
    assert attempts_seen_by(daemon) == [(500, "created")] + [(500, "replayed")] * RETRIES


def test_a_worker_that_gunicorn_kills_charges_once(start_shop, start_daemon):
    shop = start_shop("--timeout", "3", "--config", PEERS / "gunicorn_conf.py")
    daemon = start_daemon({"upstream": {"url": shop.url}})
    pay_with_stripe(daemon, HANGS)
    assert "WORKER TIMEOUT" in shop.log
    assert shop.charges() == [HANGS]
    assert attempts_seen_by(daemon) == [(500, "created")] + [(500, "replayed")] * RETRIES
