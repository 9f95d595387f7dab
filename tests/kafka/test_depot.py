"""All the way, with programs that are not ours at both ends: kcat, and Prometheus."""

import json
import re
import subprocess
from urllib.parse import urlencode

import jsonschema
import pytest
import yaml
from msgspec.structs import replace

from railcast.kafka.broker.local import free_port
from railcast.kafka.broker.processes import tethered
from railcast.kafka.consumer import firing_alerts
from tests.kafka.edges import MANUAL, config_file, example, python, railcast
from tests.kafka.schemas import published_schema
from tests.kafka.worker.cluster import Cluster, get, wait_until
from tests.kafka.worker.traffic import track
from tests.needs import ROOT, program

pytestmark = pytest.mark.xdist_group("depot")

DEPLOY = ROOT / "deploy"
PANELS = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]


def kcat(kafka, role, *arguments, **options):
    command = [program("kcat"), "-b", kafka.broker, "-t", f"{kafka.prefix}.{role}", *arguments]
    return subprocess.check_output(command, text=True, timeout=60, **options)


def produce(kafka, role, key, messages):
    for message in messages:
        jsonschema.validate(message, published_schema(role))
    kcat(kafka, role, "-P", "-k", key, input="\n".join(map(json.dumps, messages)))


def wearing_flanges():
    """A year of readings that lose 0.5 mm a month, and end 0.8 mm short of the limit."""
    return [
        {
            "time": f"2025-{month:02}-{day:02}T06:00:00Z",
            "axle": "1",
            "side": side,
            "diameter_mm": round(830 - (month + day / 30) * 0.3, 2),
            "flange_thickness_mm": round(33.2 - (month + day / 30) * 0.5, 2),
        }
        for month in range(1, 13)
        for day in (4, 11, 18, 25)
        for side in ("left", "right")
    ]


def unfinished_run():
    """Long enough for N_MV, which takes five minutes; with a measurement to compare with."""
    for block in track(km=8, speed_kmh=(80, 85), defects_per_km=8).pieces(1_000):
        channels = {name: values.tolist() for name, values in block.channels.items()}
        channels["body_vertical_ms2"] = channels["level_left_mm"]
        yield {"vehicle": "V1", "run": "monday", "start": block.start, "channels": channels}


@pytest.fixture(scope="module")
def depot(broker, tmp_path_factory):
    """A worker that kcat has sent a train's readings, a run, and a message that is neither."""
    kafka = replace(broker.settings, prefix="depot", partitions=2, wait_s=30)
    with Cluster(kafka, tmp_path_factory.mktemp("depot")) as cluster:
        worker = cluster.start(module="railcast")
        produce(kafka, "readings", "T1", [{"train": "T1", "readings": wearing_flanges()}])
        produce(kafka, "samples", "V1", list(unfinished_run()))
        kcat(kafka, "samples", "-P", "-k", "V2", input="not a message")
        worker.ready()
        cluster.settle()
        yield cluster


@pytest.fixture(scope="module")
def query(depot):
    """Ask a real Prometheus, which has the shipped config but for addresses and intervals."""
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    config["global"] = dict.fromkeys(config["global"], "500ms")
    config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
    [job] = config["scrape_configs"]
    del config["alerting"], job["dns_sd_configs"]
    job["static_configs"] = [{"targets": [f"127.0.0.1:{depot.workers[0].port}"]}]
    (depot.folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    port = free_port()

    def ask(expression):
        try:
            answer = get(port, f"/api/v1/query?{urlencode({'query': expression})}")
        except OSError as error:
            assert getattr(error, "code", 503) == 503, expression  # it is still starting
            return []
        return json.loads(answer)["data"]["result"]

    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=series"]
    flags += [f"--web.listen-address=127.0.0.1:{port}"]
    with tethered([program("prometheus"), *flags], cwd=depot.folder):
        wait_until(lambda: ask("up == 1"), "the worker is scraped")
        yield ask


@pytest.mark.parametrize("role", ["alerts", "forecasts", "predictions", "comfort", "rejected"])
def test_what_kcat_reads_matches_the_published_schema(depot, role):
    messages = kcat(depot.kafka, role, "-C", "-e", "-q").splitlines()
    validator = jsonschema.Draft202012Validator(published_schema(role))

    assert messages
    for message in messages[:3] + messages[-3:]:
        validator.validate(json.loads(message))


def test_readings_sent_to_kafka_fire_the_predicted_breach_alert_in_prometheus(query):
    firing = 'ALERTS{alertname="RailcastWheelBreachPredicted", alertstate="firing"}'

    [alert] = wait_until(lambda: query(firing), "the alert fires")
    assert (alert["metric"]["train"], alert["metric"]["team"]) == ("T1", "depot")
    assert not query('ALERTS{alertname="RailcastWheelBreach"}')


@pytest.mark.parametrize("panel", PANELS, ids=[panel["title"] for panel in PANELS])
def test_every_query_of_the_dashboard_finds_data(query, panel):
    [target] = panel["targets"]

    assert wait_until(lambda: query(target["expr"]), "the query finds data")


def test_every_metric_that_a_rule_reads_is_served(query):
    names = set(re.findall(r"railcast_\w+", (DEPLOY / "prometheus/rules.yml").read_text()))

    assert [name for name in names if not query(name)] == []


def test_the_manual_lists_every_metric(depot):
    served = re.findall(r"# TYPE railcast_(\w+)", get(depot.workers[0].port, "/metrics"))

    assert served
    assert [name for name in served if f"`{name}`" not in MANUAL and "_created" not in name] == []


def test_a_late_depot_gets_the_forecast(depot):
    config = config_file(depot.kafka, depot.folder)

    assert "Train T1, from 2025-12-25" in railcast("forecasts", "--config", config)


def test_the_manuals_consumer_prints_each_alert(depot):
    code = example("KafkaConsumer")
    assert len(code.splitlines()) <= 10
    code = code.replace("127.0.0.1:9092", depot.kafka.broker).replace("railcast.", "depot.")
    awaited = {alert.summary for alert in firing_alerts(depot.kafka, kinds=["wheel"])}
    assert awaited

    with python("-uc", code) as consumer:
        while awaited:
            line = next(consumer.stdout)
            awaited = {summary for summary in awaited if summary not in line}
