import json
import time
from datetime import datetime, timedelta

import jsonschema
import polars as pl
import pytest

from railcast.alerts import newest
from railcast.kafka import messages
from railcast.kafka.worker.job import DAY_S
from railcast.kafka.worker.wheels import MAX_WHEELSETS, Wheels
from railcast.wheels.readings import READINGS
from railcast.wheels.settings import WheelSettings
from tests.kafka.schemas import published_schema
from tests.kafka.worker.desk import Desk
from tests.kafka.worker.traffic import readings

START = datetime(2024, 1, 1)


def measured(days, flange_mm=30.0, diameter_mm=830.0, axle="1"):
    sizes = {"flange_thickness_mm": flange_mm, "diameter_mm": diameter_mm, "turned": False}
    rows = [
        {"time": START + timedelta(day), "train": "T", "axle": axle, "side": side} | sizes
        for day in days
        for side in ("left", "right")
    ]
    return readings(pl.DataFrame(rows, READINGS), every="100y")


WORN, TURNED = measured(range(10), flange_mm=25.0), measured(range(10, 200, 5), 32.0, 800.0)


@pytest.fixture
def desk():
    return Desk(Wheels, WheelSettings())


def firing(desk):
    desk.publish(desk.job.release())
    alerts = newest(map(messages.decode_alert, desk.published("alerts")))
    return {alert.kind for alert in alerts if alert.state == "firing"}


def test_outputs_wait_for_their_state_to_be_stored_and_then_fit_the_schemas(desk):
    desk.give(WORN[:1] + measured([11], 25.0))
    assert desk.job.is_holding and not desk.sent
    assert "breach" in firing(desk)
    assert not desk.job.is_holding
    assert len(desk.published("forecasts")) == 1
    for role in ("forecasts", "alerts"):
        jsonschema.validate(json.loads(desk.published(role)[0]), published_schema(role))


def test_an_alert_is_resolved_though_the_worker_died_before_it_could_say_so(desk):
    desk.give(WORN)
    assert "breach" in firing(desk)
    desk.give(TURNED)
    desk.give(measured([250, 300, 350], 32.0, 800.0))  # the engine has long forgotten the alert
    assert "breach" not in firing(desk.restarted(WheelSettings()))


def test_what_fires_is_published_again_each_day_so_that_it_never_ages_out(desk):
    desk.give(WORN)
    desk.job.tend(time.time())
    standing = firing(desk)
    desk.sent.clear()
    desk.job.tend(time.time())
    assert not firing(desk)
    desk.job.tend(time.time() + DAY_S)
    assert firing(desk) == standing


def test_readings_from_the_future_or_the_distant_past_are_set_aside_and_the_rest_used(desk):
    desk.give(measured([100]))
    desk.give(measured([101, 365 * 100]) + measured([0]))
    future, late = desk.rejected()
    assert "future" in future.reason and "60 days" in late.reason
    assert late.original == measured([0])[0].value
    assert desk.metric("readings_total", outcome="accepted") == 4
    assert desk.metric("readings_total", outcome="rejected") == 4


def test_a_keyless_message_of_readings_is_accepted(desk):
    desk.give([WORN[0]._replace(key=None)], partition=0)
    assert "breach" in firing(desk)


def test_a_train_cannot_grow_without_limit(desk):
    desk.give([m for axle in range(MAX_WHEELSETS) for m in measured([0], axle=str(axle))])
    desk.give(measured([0], axle="one more"))
    assert [r.cause for r in desk.rejected()] == ["too_many_keys"]
    assert len(desk.stored["T",].state.wheelsets) == MAX_WHEELSETS
