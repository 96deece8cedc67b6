"""The shipped recipes before a real Django application, which answers the proxy's questions."""

import concurrent.futures
import contextlib
import json
import os
import re
import signal
import subprocess

import pytest
import requests
import urllib3

from harness import PATIENCE, ROOT, Postgres, Server, free_port, wait_until

PEERS = ROOT / "tests/e2e/peers"
THROWS = 1013  # as in django_bank.py
RETRIES = 6
TO_LOGIN = "/accounts/login/?next=/checkout"


class Bank(Server):
    def __init__(self, folder, database):
        port = free_port()
        self.url, self.sql = f"http://127.0.0.1:{port}", database.sql
        super().__init__(folder, ["gunicorn", "--bind", f"127.0.0.1:{port}", "--preload",
                                  "--threads", 60, "--pythonpath", PEERS, "django_bank"], port,
                         env={**os.environ, "BANK_DATABASE_PORT": str(database.port)},
                         start_new_session=True)

    def kill(self):
        """The worker too."""
        os.killpg(self.pid, signal.SIGKILL)
        self.process.wait()

    def charges(self):
        rows = self.sql("SELECT id, amount FROM charges ORDER BY amount").split()
        return [dict(zip(("id", "amount"), map(int, row.split("|")))) for row in rows]


@pytest.fixture(scope="module")
def running_bank(tmp_path_factory):
    with contextlib.closing(Postgres()) as database:
        bank = Bank(tmp_path_factory.mktemp("bank"), database.start()).start()
        yield bank
        bank.kill()


@pytest.fixture
def bank(running_bank):
    running_bank.sql("TRUNCATE charges, attempts, auth_user RESTART IDENTITY CASCADE")
    return running_bank


@pytest.fixture
def start_recipe(start_daemon, bank):
    def start(name, *arguments):
        port = free_port()
        daemon = start_daemon(
            arguments=["-c", ROOT / f"conf/examples/{name}.ini", "--listen", f"127.0.0.1:{port}",
                       "--upstream", bank.url, *arguments], env={"IDEMPROXY_LOG_FORMAT": "json"})
        daemon.port = port
        return daemon
    return start


class Customer(requests.Session):
    def __init__(self, daemon, name):
        super().__init__()
        self.site, self.name, self.trust_env = daemon.url, name, False

    def visit(self, path):
        return self.get(self.site + path, timeout=PATIENCE).text

    def new_token(self, seconds=300):
        return self.visit(f"/token/{self.name}?seconds={seconds}")

    def pay(self, token):
        """Returns the status, the outcome and the body."""
        response = self.post(f"{self.site}/v1/charges", {"amount": 100}, timeout=PATIENCE, headers={
            "Authorization": f"Bearer {token}", "Idempotency-Key": "order-1"})
        return response.status_code, response.headers["Idempotency-Status"], response.json()

    def log_in(self):
        self.visit(f"/login/{self.name}")
        return self

    def submit(self, csrf_token, amount=100):
        """Returns the status, the outcome, and where it is sent next."""
        form = {"idempotency_key": "order-1", "csrfmiddlewaretoken": csrf_token, "amount": amount}
        page = self.post(f"{self.site}/checkout", form, allow_redirects=False, timeout=PATIENCE)
        return page.status_code, page.headers["Idempotency-Status"], page.headers.get("Location")

    def check_out(self, amount=100):
        return self.submit(self.visit("/checkout"), amount)


@pytest.fixture
def customers_of(start_recipe, cleanup):
    def alice_and_bob(recipe):
        daemon = start_recipe(recipe)
        return cleanup(Customer(daemon, "alice")), cleanup(Customer(daemon, "bob"))
    return alice_and_bob


def test_a_key_belongs_to_its_user_under_any_good_token(bank, customers_of):
    alice, bob = customers_of("oauth")
    hers, his = {"id": 1, "amount": 100}, {"id": 2, "amount": 100}
    assert alice.pay(alice.new_token()) == (200, "created", hers)
    assert bob.pay(bob.new_token()) == (200, "created", his)
    assert alice.pay(alice.new_token(-1)) == (401, "rejected", {"error": "ExpiredSignatureError"})
    assert alice.pay(alice.new_token()) == (200, "replayed", hers)
    assert bob.pay(bob.new_token()) == (200, "replayed", his)
    assert bank.sql("SELECT customer FROM charges ORDER BY id").split() == ["alice", "bob"]


@pytest.mark.heavy
def test_tokens_that_were_good_stop_working_after_auth_cache(bank, customers_of):
    alice, bob = customers_of("oauth")
    expiring, revoked = alice.new_token(seconds=4), bob.new_token()
    assert alice.pay(expiring)[:2] == bob.pay(revoked)[:2] == (200, "created")
    bank.sql("UPDATE auth_user SET is_active = false WHERE username = 'bob'")

    wait_until(lambda: bob.pay(revoked)[1] != "replayed", "the cached user to be forgotten")
    assert bob.pay(revoked) == (401, "rejected", {"error": "DoesNotExist"})
    assert alice.pay(expiring) == (401, "rejected", {"error": "ExpiredSignatureError"})
    assert alice.pay(alice.new_token())[:2] == (200, "replayed")
    assert len(bank.charges()) == 2


def test_a_form_belongs_to_its_user_under_any_live_session(bank, customers_of):
    alice, bob = (customer.log_in() for customer in customers_of("browser"))
    assert alice.check_out() == (302, "created", "/orders/1")
    assert bob.check_out() == (302, "created", "/orders/2")

    old_session = alice.cookies["sessionid"]
    alice.visit("/rotate")
    assert alice.cookies["sessionid"] != old_session and "messages" in alice.cookies
    assert alice.check_out() == (302, "replayed", "/orders/1")

    bob.cookies.clear()
    bob.cookies["sessionid"] = old_session
    assert bob.submit("") == (302, "rejected", TO_LOGIN)
    assert len(bank.charges()) == 2


def test_a_form_whose_handler_commits_and_throws_charges_once(bank, customers_of):
    alice = customers_of("browser")[0].log_in()
    assert [alice.check_out(THROWS) for _ in range(2)] == [
        (500, "created", None), (500, "replayed", None)]
    assert len(bank.charges()) == 1


@pytest.mark.parametrize("user_is_cached", [False, True])
def test_an_expired_session_logs_in_and_sends_its_form_again(bank, customers_of, user_is_cached):
    alice = customers_of("browser")[0].log_in()
    csrf_token = alice.visit("/checkout")
    if user_is_cached:
        assert alice.submit("stale") == (403, "released", None)
    bank.sql("UPDATE django_session SET expire_date = now() - interval '1 day'")

    outcome = "released" if user_is_cached else "rejected"
    assert alice.submit(csrf_token) == (302, outcome, TO_LOGIN)
    assert alice.log_in().check_out() == (302, "created", "/orders/1")
    assert len(bank.charges()) == 1


def test_the_recipe_quotes_the_code_that_the_bank_runs():
    quoted = re.findall(r"```python\n(.*?)```", (ROOT / "docs/recipes.md").read_text(), re.DOTALL)
    assert quoted and all(code in (PEERS / "django_bank.py").read_text() for code in quoted)


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=2 * PATIENCE).stdout


def pay_with_stripe(daemon, token, amounts):
    options = {"port": daemon.port, "token": token, "amounts": amounts, "retries": RETRIES}
    return json.loads(output_of("node", PEERS / "stripe_crowd.js", json.dumps(options)))


def pay_with_urllib3(daemon, token, amount):
    retry = urllib3.Retry(RETRIES, allowed_methods=["POST"], status_forcelist=[502, 503],
                          backoff_factor=1)
    with urllib3.PoolManager(retries=retry, timeout=PATIENCE) as pool:
        headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": f"order-{amount}"}
        return json.loads(pool.request("POST", f"{daemon.url}/v1/charges", {"amount": amount},
                                       headers).data)


def pay_with_curl(daemon, token, amount):
    """To a file, since on standard output each failed attempt would leave its body too."""
    body = daemon.folder / f"curl-{amount}.json"
    output_of("curl", "--disable", "--noproxy", "*", "--silent", "--retry", str(RETRIES),
              "--oauth2-bearer", token, "--header", f"Idempotency-Key: order-{amount}",
              "--data", f"amount={amount}", "--output", body, f"{daemon.url}/v1/charges")
    return json.loads(body.read_text())


def test_killed_with_50_in_flight_each_client_is_answered_and_charged_once(
        bank, start_recipe, redis, cleanup):
    daemon = start_recipe("payments", "--store", redis.url)
    token = cleanup(Customer(daemon, "alice")).new_token()
    amounts = list(range(1, 51))
    uncommitted = ("SELECT count(*) FROM pg_stat_activity"
                   " WHERE state = 'idle in transaction' AND query LIKE 'UPDATE attempts%'")
    hold = bank.folder / "hold"
    hold.touch()

    with concurrent.futures.ThreadPoolExecutor(len(amounts)) as pool:
        singles = [pool.submit(pay_with_urllib3, daemon, token, x) for x in amounts[:18]]
        singles += [pool.submit(pay_with_curl, daemon, token, x) for x in amounts[18:34]]
        crowd = pool.submit(pay_with_stripe, daemon, token, amounts[34:])
        try:
            wait_until(lambda: (len(bank.charges()), bank.sql(uncommitted)) == (25, "25"),
                       "half of the charges to commit, and the rest to stop short of it")
            bank.kill()
        finally:
            hold.unlink()
        bank.start()
        answers = [single.result() for single in singles] + crowd.result()

    assert [charge["amount"] for charge in bank.charges()] == amounts
    assert answers == bank.charges()
    daemon.wait_for_line(outcome="replayed", verdict="keep", count=25)
    daemon.wait_for_line(outcome="created", verdict="release", count=25)
