import subprocess
import time
from contextlib import closing
from datetime import UTC, date, datetime
from urllib.error import HTTPError

import pytest
from msgspec.structs import replace
from prometheus_client import generate_latest

from railcast.alerts import newest
from railcast.errors import ConfigError
from railcast.metrics import STALLED_AFTER_S, Metrics
from railcast.ride.engine import RideEngine
from railcast.ride.model import RideModel
from railcast.ride.samples import Run
from tests.kafka.edges import alert
from tests.kafka.worker.cluster import get
from tests.kafka.worker.traffic import track
from tests.needs import program


@pytest.fixture
def metrics():
    with closing(Metrics()) as opened:
        yield opened


def values(metrics, name):
    samples = (sample for family in metrics.registry.collect() for sample in family.samples)
    return [sample.value for sample in samples if sample.name == f"railcast_{name}"]


def ride(metrics):
    engine, run, alerts = RideEngine(RideModel()), Run('car "1"\n', "run"), []
    state = engine.start(run)
    for block in track(2).pieces(50):
        state, outputs = engine.step(state, block)
        metrics.ride_step(run, block, outputs)
        alerts += outputs.alerts
    return alerts


def status(port, path):
    try:
        return get(port, path) and 200
    except HTTPError as error:
        with error:
            return error.code


def test_an_exceedance_is_counted_as_it_opens_or_escalates_and_not_at_each_revision(metrics):
    assert set(values(metrics, "ride_alerts_total")) == {0}
    revisions = ride(metrics)
    counted = sum(values(metrics, "ride_alerts_total"))
    assert len(revisions) > counted >= len(newest(revisions)) > 0
    assert counted == len({(each.id, each.severity) for each in revisions})


def test_a_train_shows_its_soonest_breach_for_as_long_as_that_fires(metrics):
    due = [date(2026, 5, 1), date(2026, 3, 1)]
    metrics.show_train(
        "T1", datetime(2026, 1, 1), [replace(alert("a"), likely_date=d) for d in due]
    )
    soonest = datetime(2026, 3, 1, tzinfo=UTC).timestamp()
    assert values(metrics, "wheel_breach_timestamp_seconds") == [soonest]
    assert values(metrics, "wheel_alerts_firing") == [2]
    metrics.show_train("T1", datetime(2026, 1, 2), [])
    assert values(metrics, "wheel_breach_timestamp_seconds") == []


def test_health_and_readiness_depend_on_progress(metrics, monkeypatch):
    port = metrics.serve("127.0.0.1", 0)
    assert (status(port, "/healthz"), status(port, "/readyz")) == (200, 503)
    metrics.progressed()
    assert (status(port, "/healthz"), status(port, "/readyz")) == (200, 200)
    later = time.time() + STALLED_AFTER_S
    monkeypatch.setattr(time, "time", lambda: later)
    assert (status(port, "/healthz"), status(port, "/readyz")) == (503, 503)


def test_a_port_in_use_is_refused_in_one_line(metrics):
    with pytest.raises(ConfigError, match="--metrics-port"):
        Metrics().serve("127.0.0.1", metrics.serve("127.0.0.1", 0))


def test_prometheus_finds_no_fault_in_names_or_labels(metrics):
    ride(metrics)
    metrics.show_train("T1", datetime(2026, 1, 1), [alert("a")])
    check = [program("promtool"), "check", "metrics"]
    found = subprocess.run(check, input=generate_latest(metrics.registry), capture_output=True)
    assert found.returncode == 0, found.stderr + found.stdout
