import time
from contextlib import closing
from datetime import date

import pytest
from kafka import TopicPartition
from msgspec.structs import replace

from railcast.errors import BrokerError
from railcast.kafka.clients import open_admin
from railcast.kafka.consumer import firing_alerts, follow_alerts, newest_forecasts
from railcast.kafka.messages import Forecast
from tests.kafka.edges import alert, publish, tunnel


def read(kafka, **options):
    return list(follow_alerts(kafka, until_idle_s=0, **options))


def test_without_a_group_every_alert_kept_is_read_once_each_time(kafka):
    publish(kafka, "alerts", alert("a"), alert("b"), alert("a"))

    assert read(kafka) == read(kafka) == [alert("a"), alert("b")]


def test_a_group_resumes_and_still_knows_what_it_has_shown(kafka):
    options = {"group": kafka.prefix, "severity": "critical"}
    publish(kafka, "alerts", alert("a"), alert("b"), alert("mild", 1, "info"))
    assert read(kafka, **options) == [alert("a"), alert("b")]

    downgrade = alert("a", 2, "info")
    publish(kafka, "alerts", alert("b"), downgrade, alert("mild", 2, "info", "resolved"))
    assert read(kafka, **options) == [downgrade]
    assert read(kafka, **options) == []


def test_an_alert_that_the_reader_did_not_get_past_comes_again(kafka):
    publish(kafka, "alerts", alert("a"))
    with closing(follow_alerts(kafka, group=kafka.prefix)) as crashed:
        assert next(crashed) == alert("a")

    assert read(kafka, group=kafka.prefix) == [alert("a")]


def test_a_group_hears_how_an_alert_ended_even_if_kafka_has_forgotten_how_it_began(kafka):
    options = {"group": kafka.prefix, "severity": "critical"}
    publish(kafka, "alerts", alert("a"), alert("b"))
    assert len(read(kafka, **options)) == 2
    with open_admin(kafka) as admin:
        admin.delete_records({TopicPartition(f"{kafka.prefix}.alerts", 0): 2})

    downgrade, resolution = alert("a", 2, "info"), alert("b", 3, "info", "resolved")
    publish(kafka, "alerts", downgrade, timestamp_ms=int(time.time() - 2 * 86_400) * 1000)
    publish(kafka, "alerts", resolution, alert("new and mild", 1, "info"))
    assert read(kafka, **options) == [downgrade, resolution]


def test_what_is_not_an_alert_is_reported_and_passed_over(kafka, caplog):
    publish(kafka, "alerts", b"{", b'{"format": 2}', alert("a"))

    assert read(kafka) == [alert("a")]
    assert "offset 1: passed over: format 2" in caplog.text


def test_a_broker_that_stops_answering_is_not_taken_for_idle(broker, kafka):
    publish(kafka, "alerts", alert("a"))
    alerts = follow_alerts(replace(kafka, wait_s=2), until_idle_s=0)
    next(alerts)

    with tunnel(broker), pytest.raises(BrokerError, match="did not answer"):
        next(alerts)


def test_a_prefix_that_no_worker_has_used_is_not_taken_for_all_clear(kafka, caplog):
    assert read(kafka) == []
    assert f"there is no topic {kafka.prefix}.alerts" in caplog.text
    with pytest.raises(BrokerError, match="there is no topic"):
        firing_alerts(kafka)


def test_a_late_depot_gets_only_what_fires_now(kafka):
    resolved = [alert("a", 1), alert("a", 2, state="resolved"), alert("a", 1)]
    downgraded = [alert("b", 1), alert("b", 2, "info")]
    publish(kafka, "alerts", *resolved, *downgraded, alert("c"))

    assert firing_alerts(kafka) == [alert("b", 2, "info"), alert("c")]
    assert firing_alerts(kafka, severity="warning") == [alert("c")]


def test_a_late_depot_gets_the_highest_revision_of_each_forecast(kafka):
    first = Forecast(train="A", revision=1, as_of=date(2026, 1, 1), model="test", rows=[])
    second, other = replace(first, revision=2), replace(first, train="B")
    publish(kafka, "forecasts", first, second, other, first)

    assert newest_forecasts(kafka) == {"A": second, "B": other}
