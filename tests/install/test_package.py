"""The .deb under systemd, with the commands of docs/guide.md and docs/operating.md."""

import json
import re
import shutil

import pytest

from harness import ROOT, wait_until
from machine import manual
from service import (
    assert_runs_once, charge, charge_command, executions, start_charges, unit_property)

INI = "/etc/idemproxy/idemproxy.ini"


@pytest.fixture(scope="module")
def installed(machine):
    (machine.tree / "root/build").mkdir()
    package = max((ROOT / "build").glob("idemproxy_*.deb"), key=lambda path: path.stat().st_mtime)
    shutil.copy(package, machine.tree / "root/build")
    machine.prepare(manual("From a package")[1] + "apt-get install openssl redis-server jq")
    machine.boot()
    assert machine.attempt("systemctl is-active idemproxy").stdout == "inactive\n"
    start_charges(machine)
    machine.sh(f"cp {INI} /root/shipped.ini")
    return machine


@pytest.fixture
def server(installed):
    installed.sh(manual("Start")[0])
    yield installed
    installed.sh(f"""
        systemctl disable --now idemproxy.socket idemproxy.service
        systemctl reset-failed
        rm -rf /var/lib/private/idemproxy/* /etc/credstore
        cp /root/shipped.ini {INI}""")


def test_it_serves_unprivileged_and_keeps_its_records(server):
    assert_runs_once(server, "key")
    assert server.sh(f"stat -c %u /proc/{unit_property(server, 'MainPID')}") != "0"
    server.sh("systemctl stop idemproxy")
    assert unit_property(server, "Result") == "success"
    server.sh("systemctl start idemproxy")
    assert charge(server, "key")[0] == "replayed"


def test_the_package_is_whole(server):
    version = server.sh("dpkg-query -W -f '${Version}' idemproxy")
    assert server.sh("idemproxy -V").split()[1] == version
    assert server.sh("dpkg-query -W -f '${Conffiles}' idemproxy").split()[0] == INI
    files = server.sh("dpkg -L idemproxy")
    for name in ("idemproxy.8.gz", "idemproxy.ini.5.gz", "idemproxy_store.h", "alerts.yml"):
        assert f"/{name}" in files


def test_the_unit_is_hardened(server):
    report = server.sh("systemd-analyze security idemproxy.service")
    assert float(re.search(r"exposure level.*: ([\d.]+)", report)[1]) <= 2.0
    assert server.sh("systemd-analyze verify --man=no idemproxy.service idemproxy.socket") == ""


def test_at_shutdown_it_stops_before_a_local_store(server):
    assert "idemproxy.service" in server.sh("systemctl show redis-server -p Before")


def test_the_watchdog_is_fed_and_a_crash_is_mended(server):
    before = unit_property(server, "WatchdogTimestampMonotonic")
    wait_until(lambda: unit_property(server, "WatchdogTimestampMonotonic") != before, "a ping")
    assert_runs_once(server, "key")
    server.sh("systemctl kill -s KILL idemproxy")
    wait_until(lambda: unit_property(server, "NRestarts") == "1"
               and unit_property(server, "ActiveState") == "active", "the restart")
    assert charge(server, "key")[0] == "replayed"


def test_a_reload_succeeds_or_fails_visibly(server):
    pid = unit_property(server, "MainPID")
    server.sh(f"printf '[route all]\\npath = /**\\nrequird = on\\n' >> {INI}")
    assert server.attempt(manual("Reload")[0]).returncode != 0
    assert re.search(r"idemproxy.ini:\d+: .*required", server.sh("journalctl -u idemproxy -n 20"))
    assert_runs_once(server, "key")

    server.sh(f"sed -i s/requird/required/ {INI}")
    server.sh(manual("Reload")[0])
    assert "key_missing" in server.sh("curl -sS localhost:8080/charges -d x")

    # The admin socket is named after this line.
    server.sh(f"sed -i '/^listen/s/8080/8081/' {INI}; systemctl reload idemproxy")

    # Root can read this one, so only the daemon can tell.
    server.sh(f"chmod 600 {INI}")
    refused = server.attempt("systemctl reload idemproxy")
    server.sh(f"chmod 644 {INI}")
    assert refused.returncode != 0
    assert unit_property(server, "MainPID") == pid


def test_with_the_socket_unit_a_restart_refuses_no_connection(server):
    server.sh(manual("Restart without refusing connections")[0])
    before = executions(server)
    sent = server.sh(f"""
        (for _ in 1 2 3; do systemctl restart idemproxy; done; touch restarted) &
        n=0
        until [ -e restarted ] || [ $n = 2000 ]; do
            n=$((n + 1))
            {charge_command("key-'$n'")} --fail -o /dev/null
        done
        wait; rm restarted; echo $n""")
    assert executions(server) - before == int(sent) > 1
    assert " done " in server.sh(f"sudo idemproxy keys list -c {INI}")


def test_a_secret_comes_from_a_credential(server):
    server.sh("redis-cli config set requirepass 'the password'")
    server.sh(manual("Secrets")[0])
    server.sh(f"""
        printf '%s\\n' '[store]' 'url = redis://127.0.0.1:6379' \
            'password_file = /run/credentials/idemproxy.service/idemproxy.store-password' \
            '[upstream]' 'url = http://127.0.0.1:3000' > {INI}
        systemctl restart idemproxy
        systemctl reload idemproxy""")
    assert_runs_once(server, "key")
    # The record, and the daemons' roster.
    assert server.sh("redis-cli --no-auth-warning -a 'the password' dbsize") == "2"
    assert " done " in server.sh(f"sudo idemproxy keys list -c {INI}")


def test_it_speaks_tls_on_port_443_with_a_key_that_only_root_can_read(server):
    renew = """openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost \
                   -keyout /etc/credstore/idemproxy.tls-key -out /etc/idemproxy/cert.pem"""
    request = "curl -sS --cacert /etc/idemproxy/cert.pem https://localhost/charges"
    server.sh(f"""
        install -d -m 700 /etc/credstore
        {renew}
        printf '%s\\n' '[server]' 'tls_listen = 127.0.0.1:443' 'tls_cert = cert.pem' \
            'tls_key = /run/credentials/idemproxy.service/idemproxy.tls-key' >> {INI}
        systemctl restart idemproxy
        {request}
        {renew}""")
    assert server.attempt("systemctl reload idemproxy").returncode != 0  # still the old key
    server.sh(f"systemctl restart idemproxy; {request}")


def test_the_admin_port_answers(server):
    assert "idemproxy_build_info" in server.sh("".join(manual("Monitoring")))


def test_the_report_reads_the_journal(server):
    assert_runs_once(server, "key")
    report, = manual("Read the report")
    wait_until(lambda: "Route default" in server.attempt(report).stdout, "the access lines")


def leave_unknown(server, key):
    server.sh("systemctl kill -s STOP charges")
    server.sh(f"{charge_command(key)} >/dev/null 2>&1 &")
    wait_until(lambda: server.sh("grep -c ':0BB8 .* 01 ' /proc/net/tcp || true") != "0", "the call")
    server.sh("systemctl kill -s KILL charges")
    wait_until(lambda: server.attempt("systemctl status charges").returncode == 4, "its end")
    start_charges(server)
    listing = f"idemproxy keys list -c {INI} --state unknown --json"
    return json.loads(wait_until(lambda: server.sh(listing), "the key to be unknown"))["id"]


def test_an_unknown_key_is_settled_as_the_manual_says(server):
    listing, resolve, release = manual("Settle an unknown request")
    leave_unknown(server, "order-1")
    server.sh(f"cd /tmp; : > ran.jsonl; {listing}{release}")
    assert_runs_once(server, "order-1")

    leave_unknown(server, "order-2")
    answer = """jq -c '.status = 201 | .body = {id: "ch_42", amount: 100}' unknown.jsonl"""
    server.sh(f"cd /tmp; {listing}{answer} > ran.jsonl; {resolve}")
    assert charge(server, "order-2") == ("replayed", {"id": "ch_42", "amount": 100})
    assert executions(server) == 0
    assert "sudo" in server.attempt(f"sudo -u nobody idemproxy keys list -c {INI}").stdout


def test_an_upgrade_restarts_it_and_keeps_the_configuration(server):
    assert_runs_once(server, "key")
    pid = unit_property(server, "MainPID")
    server.sh(f"echo '; mine' >> {INI}; dpkg -i build/idemproxy_*.deb; grep -q '; mine' {INI}")
    assert unit_property(server, "MainPID") not in ("0", pid)
    assert charge(server, "key")[0] == "replayed"


def test_removal_stops_it_and_keeps_the_records(server):
    assert_runs_once(server, "key")
    server.sh("dpkg --remove idemproxy")
    assert unit_property(server, "MainPID") == "0"
    server.sh("dpkg -i build/idemproxy_*.deb; systemctl start idemproxy")
    assert charge(server, "key")[0] == "replayed"
