"""The alert rules and the dashboard, against a real Prometheus that scrapes a real daemon."""

import json
import re
import subprocess
from urllib.parse import quote

from harness import ROOT, Client, Server, free_port, wait_until
from harness.operator import metrics_of

ALERTS = ROOT / "conf/monitoring/alerts.yml"
DASHBOARD = ROOT / "conf/monitoring/dashboard.json"
GRAFANA_VARIABLES = {"$instance": ".*", "$__rate_interval": "1m", "$__range": "1h"}


def dashboard_queries():
    for panel in json.loads(DASHBOARD.read_text())["panels"]:
        for target in panel["targets"]:
            yield re.sub(r"\$\w+", lambda name: GRAFANA_VARIABLES[name[0]], target["expr"])


def alert_queries():
    """Without their thresholds, so that each has a value on a healthy daemon."""
    expressions = re.findall(r"expr: (.*) (?:>|==) [\d.]+\n", ALERTS.read_text())
    assert len(expressions) == ALERTS.read_text().count("- alert:")
    return expressions


def test_promtool_accepts_the_rules():
    done = subprocess.run(["promtool", "check", "rules", "--lint-fatal", ALERTS],
                          capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


# For each alert, series that make it fire: a sample a minute, for half an hour.
RISING, ZERO, ONE = "0+10x30", "0x30", "1x30"
CAUSES = {
    "Down": {'up{job="idemproxy"}': ZERO},
    "OutcomeUnknown": {"idemproxy_unknown_keys_total": RISING},
    "KeysInDoubt": {"idemproxy_in_doubt_keys_total": RISING},
    "RetriesBlocked": {"idemproxy_blocked_requests_total": RISING},
    "SettleFailing": {'idemproxy_settle_total{verdict="none"}': RISING},
    "AuthFailing": {'idemproxy_auth_total{result="unavailable"}': RISING},
    "UpstreamUnhealthy": {"idemproxy_upstream_healthy": ZERO},
    "StoreRecovering": {"idemproxy_store_recovering": ONE},
    "StoreFailing": {"idemproxy_store_errors_total": RISING},
    "WritesPending": {"idemproxy_pending_writes": ONE},
    "StoreForgot": {"idemproxy_written_back_total": RISING},
    "GuardBypassed": {'idemproxy_requests_total{outcome="bypassed"}': RISING},
    "StaleResult": {'idemproxy_requests_total{outcome="stale"}': RISING},
    "StoreSlow": {'idemproxy_store_duration_seconds_bucket{le="0.25"}': ZERO,
                  'idemproxy_store_duration_seconds_bucket{le="1"}': RISING,
                  'idemproxy_store_duration_seconds_bucket{le="+Inf"}': RISING},
    "BuffersFilling": {"idemproxy_buffered_bytes": "7x30", "idemproxy_max_buffered_bytes": "10x30"},
    "ConnectionsFilling": {"idemproxy_client_connections": "9x30",
                           "idemproxy_max_client_connections": "10x30"},
    "ReloadFailed": {"idemproxy_last_reload_successful": ZERO},
    "LogLinesDropped": {"idemproxy_log_lines_dropped_total": RISING},
}
# Keys that settle themselves, with a few minutes of no verdict while the application restarts.
SELF_SETTLING = {
    "idemproxy_settleable_keys_total": RISING,
    'idemproxy_requests_total{outcome="unknown"}': RISING,
    'idemproxy_settle_total{verdict="keep"}': RISING,
    'idemproxy_settle_total{verdict="release"}': RISING,
    'idemproxy_settle_total{verdict="none"}': "0+10x4 40x25",
    "idemproxy_unknown_keys_total": ZERO,
    "idemproxy_in_doubt_keys_total": ZERO,
    "idemproxy_blocked_requests_total": ZERO,
}


def rule_test(series, alerts):
    """These alerts, and no others, fire at some time in the half hour."""
    return {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [{
            "expr": 'group by (alertname) (count_over_time(ALERTS{alertstate="firing"}[30m]))',
            "eval_time": "30m",
            "exp_samples": [{"labels": f'{{alertname="Idemproxy{name}"}}', "value": 1}
                            for name in alerts]}]}


def test_each_alert_fires_for_its_cause_and_none_for_keys_that_settle_themselves(folder):
    assert CAUSES.keys() == set(re.findall(r"alert: Idemproxy(\w+)", ALERTS.read_text()))
    tests = [rule_test(series, [name]) for name, series in CAUSES.items()]
    (folder / "tests.yml").write_text(json.dumps({
        "rule_files": [str(ALERTS)], "tests": [*tests, rule_test(SELF_SETTLING, [])]}))
    done = subprocess.run(["promtool", "test", "rules", folder / "tests.yml"],
                          capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_query_has_data(start_daemon, cleanup, folder):
    target, port = f"127.0.0.1:{free_port()}", free_port()
    daemon = start_daemon({"admin": {"listen": target}, "upstream": {"health_path": "/up"},
                           "route watched": {"path": "/watched", "mode": "observe"}})
    (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [{
        "job_name": "idemproxy", "scrape_interval": "500ms",
        "static_configs": [{"targets": [target]}]}]}))
    cleanup(Server(folder, [
        "prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data",
        f"--web.listen-address=127.0.0.1:{port}", "--scrape.discovery-reload-interval=100ms",
    ], port)).start()
    prometheus = Client(("127.0.0.1", port))
    wait_until(lambda: prometheus.get("/-/ready").status == 200, "Prometheus to be ready")

    def has_data(query):
        daemon.post(f"key-{len(daemon.log)}")
        daemon.post("key", "/watched")
        reply = prometheus.get(f"/api/v1/query?query={quote(query)}").json
        assert reply["status"] == "success", query
        return any(series["value"][1] != "NaN" for series in reply["data"]["result"])

    for query in [*dashboard_queries(), *alert_queries()]:
        wait_until(lambda: has_data(query), f"data for {query}")


def test_the_manual_explains_every_alert_and_metric(start_daemon):
    daemon = start_daemon({"admin": {"listen": f"127.0.0.1:{free_port()}"},
                           "upstream": {"health_path": "/up"},
                           "idempotency": {"mode": "observe"}})
    metrics = {re.sub(r"(_bucket|_sum|_count)?(\{.*)?$", "", name) for name in metrics_of(daemon)}
    alerts = set(re.findall(r"alert: (\w+)", ALERTS.read_text()))
    manual = (ROOT / "docs/operating.md").read_text()
    assert set(re.findall(r"^\| `([Ii]demproxy\w+)", manual, re.M)) == metrics | alerts
