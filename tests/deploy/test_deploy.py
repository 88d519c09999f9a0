"""What can be checked of deploy/ without a container engine."""

import json
import re
import subprocess
import urllib.parse
import urllib.request
from contextlib import suppress
from pathlib import Path

import yaml

from dfutag.schemas.settings import Settings
from dfutag.stream.clients.embedded import free_port
from tests.conftest import program
from tests.support.rig import wait_for
from tests.support.samples import traffic

DEPLOY = Path(__file__).parents[2] / "deploy"


def output_of(name, *arguments):
    result = subprocess.run([program(name), *arguments], cwd=DEPLOY, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def assert_are_settings(variables):
    assert variables
    assert {name.removeprefix("DFUTAG_").lower() for name in variables} <= Settings.model_fields.keys()


def test_alerts_fire_when_they_should_and_only_then():
    output_of("promtool", "check", "config", "prometheus/prometheus.yml")
    assert "SUCCESS" in output_of("promtool", "test", "rules", "prometheus/alerts.test.yml")


def test_the_manifests_build_with_probes_on_the_workers_port():
    built = {item["kind"]: item for item in yaml.safe_load_all(output_of("kustomize", "build", "kubernetes"))}
    [worker] = built["Deployment"]["spec"]["template"]["spec"]["containers"]
    assert worker["ports"][0]["containerPort"] == Settings().http_port
    assert [worker[f"{kind}Probe"]["httpGet"]["path"] for kind in ("liveness", "readiness")] == ["/healthz", "/readyz"]
    assert worker["envFrom"][0]["configMapRef"]["name"] == built["ConfigMap"]["metadata"]["name"]
    assert built["ScaledObject"]["spec"]["maxReplicaCount"] == int(built["ConfigMap"]["data"]["DFUTAG_PARTITIONS"])
    assert_are_settings(built["ConfigMap"]["data"])
    assert '{job="dfutag"}' in built["ScaledObject"]["spec"]["triggers"][0]["metadata"]["query"]


def test_compose_is_valid_mounts_files_that_exist_and_publishes_only_on_loopback():
    services = yaml.safe_load(output_of("docker-compose", "config"))["services"]
    assert services.keys() == {"kafka", "worker", "prometheus", "grafana"}
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", ())} == {"127.0.0.1"}
    mounts = [mount for service in services.values() for mount in service.get("volumes", ()) if mount["type"] == "bind"]
    assert all(Path(mount["source"]).exists() for mount in mounts)
    assert_are_settings(
        [*services["worker"]["environment"], *re.findall(r"DFUTAG_\w+", (DEPLOY / "Dockerfile").read_text())]
    )


def queries():
    panels = json.loads((DEPLOY / "grafana" / "dashboard.json").read_text())["panels"]
    for target in (target for panel in panels for target in panel.get("targets", ())):
        yield target["expr"].replace("$__rate_interval", "1m").replace("$model", ".+")
    for rule in yaml.safe_load((DEPLOY / "prometheus" / "alerts.yml").read_text())["groups"][0]["rules"]:
        yield re.sub(r" [<>] [\d.]+$", "", rule["expr"])  # the measure, without its limit
    yield yaml.safe_load((DEPLOY / "kubernetes" / "scaling.yaml").read_text())["spec"]["triggers"][0]["metadata"][
        "query"
    ]


def test_prometheus_scrapes_a_live_worker_and_every_query_returns_data(rig, tmp_path):
    worker, port = rig.start_worker().await_ready(), free_port()
    job = {
        "job_name": "dfutag",
        "scrape_interval": "500ms",
        "static_configs": [{"targets": [f"127.0.0.1:{worker.port}"]}],
    }
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump({"scrape_configs": [job]}))
    unanswered, rounds = list(queries()), iter(range(1000))
    assert len(unanswered) > 25

    def has_data(query):
        url = f"http://127.0.0.1:{port}/api/v1/query?{urllib.parse.urlencode({'query': query})}"
        with suppress(OSError), urllib.request.urlopen(url, timeout=5) as response:
            return any(series["value"][1] != "NaN" for series in json.load(response)["data"]["result"])

    def all_answered():
        rig.send(traffic(50, seed=next(rounds)))
        unanswered[:] = [query for query in unanswered if not has_data(query)]
        return not unanswered

    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address=127.0.0.1:{port}"]
    with subprocess.Popen([program("prometheus"), *options], cwd=tmp_path, stderr=subprocess.DEVNULL) as prometheus:
        try:
            wait_for(all_answered, 45, what=unanswered)
        finally:
            prometheus.kill()


def test_the_docs_name_every_metric_and_alert(rig):
    docs = DEPLOY.parent / "docs"
    with rig.worker_in_process() as worker:
        names = [family.name for family in worker.metrics.registry.collect() if family.name.startswith("dfutag")]
    assert [name for name in names if f"`{name}" not in (docs / "metrics.md").read_text()] == []
    alerts = re.findall(r"alert: (\w+)", (DEPLOY / "prometheus" / "alerts.yml").read_text())
    assert [alert for alert in alerts if alert not in (docs / "runbook.md").read_text()] == []
