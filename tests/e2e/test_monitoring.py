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


def test_every_query_has_data(start_daemon, cleanup, folder):
    target, port = f"127.0.0.1:{free_port()}", free_port()
    daemon = start_daemon({"admin": {"listen": target}, "upstream": {"health_path": "/up"}})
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
        reply = prometheus.get(f"/api/v1/query?query={quote(query)}").json
        assert reply["status"] == "success", query
        return any(series["value"][1] != "NaN" for series in reply["data"]["result"])

    for query in [*dashboard_queries(), *alert_queries()]:
        wait_until(lambda: has_data(query), f"data for {query}")


def test_the_manual_explains_every_alert_and_metric(start_daemon):
    daemon = start_daemon({"admin": {"listen": f"127.0.0.1:{free_port()}"},
                           "upstream": {"health_path": "/up"}})
    metrics = {re.sub(r"(_bucket|_sum|_count)?(\{.*)?$", "", name) for name in metrics_of(daemon)}
    alerts = set(re.findall(r"alert: (\w+)", ALERTS.read_text()))
    manual = (ROOT / "docs/operating.md").read_text()
    assert set(re.findall(r"^\| `([Ii]demproxy\w+)", manual, re.M)) == metrics | alerts
