import json
import time
from types import SimpleNamespace

import jsonschema
import numpy as np
import pytest
from msgspec.structs import replace

from railcast.kafka import messages
from railcast.kafka.link import Letter
from railcast.kafka.topics import home_partition
from railcast.kafka.worker.job import DAY_S
from railcast.kafka.worker.rides import MAX_RUNS, Rides
from railcast.ride.engine import RideEngine
from railcast.ride.model import RideModel
from railcast.ride.samples import Run
from railcast.ride.settings import RideSettings
from railcast.wheels.readings import READINGS
from tests.kafka.schemas import published_schema
from tests.kafka.worker.desk import Desk
from tests.kafka.worker.traffic import Traffic, samples, track
from tests.ride.runs import toy_coach

RUN, OTHER = Run("car-0", "out"), Run("car-1", "out")
BLOCK = track(1.5)


@pytest.fixture
def desk():
    return Desk(Rides, RideSettings())


def differences(desk, *runs):
    return Traffic(dict.fromkeys(runs, BLOCK), READINGS.to_frame()).differences(desk.published)


def predicted(desk):
    return [messages.decode_predictions(value) for value in desk.published("predictions")]


def test_a_vehicles_waiting_messages_take_one_step(desk):
    desk.give(samples(RUN, BLOCK, 50))
    assert len(desk.published("predictions")) == 1
    assert differences(desk, RUN) == []


def test_the_vehicle_that_has_waited_longest_is_answered_first(desk):
    first = {run: samples(run, BLOCK)[0].value for run in (RUN, OTHER)}
    fetch = [
        SimpleNamespace(partition=0, timestamp=sent, key=run.vehicle.encode(), value=first[run])
        for run, sent in ((RUN, 2000), (OTHER, 1000))
    ]
    desk.publish(desk.job.process(fetch))
    assert [message.of_run for message in predicted(desk)] == [OTHER, RUN]


def test_json_is_answered_in_json_that_fits_the_schemas(desk):
    desk.give([*samples(RUN, BLOCK, binary=False), Letter("samples", "car-0", b"?")])
    for role in ("predictions", "comfort", "alerts", "rejected"):
        jsonschema.validate(json.loads(desk.published(role)[0]), published_schema(role))


def test_repeated_and_overlapping_blocks_change_nothing(desk):
    desk.give(samples(RUN, BLOCK.cut(0, 2000)) * 2 + samples(RUN, BLOCK.cut(1700), 333))
    desk.restarted(RideSettings()).give(samples(RUN, BLOCK))
    assert differences(desk, RUN) == []
    assert sum(len(messages.as_block([each])) for each in predicted(desk)) == len(BLOCK)
    assert desk.metric("samples_total", outcome="repeated") == 2300
    assert desk.rejected() == []


def test_a_missing_block_raises_an_alert_and_is_kept_aside_if_it_comes_late(desk):
    first, late, *rest = samples(RUN, BLOCK)
    desk.give([first, *rest, first, late])
    assert desk.metric("samples_total", outcome="missing") == 500
    assert desk.metric("samples_total", outcome="late") == 500
    assert desk.metric("ride_alerts_total", kind="sensor", severity="warning", source="measured")
    assert [(r.cause, r.original) for r in desk.rejected()] == [("late", late.value)]


def test_of_two_conflicting_blocks_the_first_stands_and_the_second_is_kept_aside(desk):
    first, *rest = samples(RUN, BLOCK, 200)
    (other,) = samples(RUN, track(1, seed=9).cut(0, 200))
    desk.give([first, other, *rest])
    assert differences(desk, RUN) == []
    assert [(r.cause, r.original) for r in desk.rejected()] == [("conflicting", other.value)]


def test_a_new_run_starts_afresh_even_if_the_last_never_ended(desk):
    back = Run(RUN.vehicle, "back")
    desk.give(samples(RUN, BLOCK.cut(0, 1000)))
    assert desk.metric("vehicle_running", vehicle=RUN.vehicle) == 1
    desk.give(samples(back, BLOCK))
    assert desk.metric("vehicle_running", vehicle=RUN.vehicle) == 0
    desk.give(samples(RUN, BLOCK.cut(1000)))
    assert differences(desk, RUN, back) == []


def test_nan_and_infinity_are_counted_and_never_predicted(desk):
    level = BLOCK.channels["level_left_mm"].copy()
    level[[1000, 2000, 3000]] = np.nan, np.inf, -np.inf
    desk.give(samples(RUN, replace(BLOCK, channels=BLOCK.channels | {"level_left_mm": level})))
    vertical = messages.as_block(predicted(desk)).channels["predicted_vertical_ms2"]
    assert desk.metric("non_finite_values_total") == 3
    assert not np.isinf(vertical).any() and np.isfinite(vertical[-1000:]).all()


def test_an_engine_failure_costs_only_the_message_that_caused_it(desk, monkeypatch):
    def step(engine, state, block, real=RideEngine.step):
        if state.run == OTHER and block.start <= 1200 < block.stop:
            raise ZeroDivisionError
        return real(engine, state, block)

    monkeypatch.setattr(RideEngine, "step", step)
    desk.give(samples(OTHER, BLOCK) + samples(RUN, BLOCK))
    (rejected,) = desk.rejected()
    assert (rejected.cause, rejected.original) == ("engine", samples(OTHER, BLOCK)[2].value)
    assert desk.metric("samples_total", outcome="accepted") == 2 * len(BLOCK) - 500
    assert desk.metric("rejections_total", cause="engine") == 1


def test_samples_in_another_partition_are_forwarded_and_keyless_ones_refused():
    desk = Desk(Rides, RideSettings(), partitions=2)
    letter = samples(RUN, BLOCK)[0]
    elsewhere = 1 - home_partition(RUN.vehicle, 2)
    desk.give([letter._replace(key="any"), letter._replace(key=None)], elsewhere)
    assert desk.sent["test.samples"] == [("test.samples", RUN.vehicle, letter.value)]
    assert [r.cause for r in desk.rejected()] == ["no_key"]
    assert not desk.stored


def test_a_full_partition_takes_no_new_vehicle_until_an_idle_one_expires():
    desk = Desk(Rides, RideSettings(), max_vehicles=1, idle_run_days=2)
    desk.give(samples(RUN, BLOCK)[:1] + samples(OTHER, BLOCK)[:1])
    assert [(r.key, r.cause) for r in desk.rejected()] == [(OTHER.vehicle, "too_many_keys")]
    desk.job.tend(time.time() + DAY_S)
    assert desk.stored
    desk.job.tend(time.time() + 2 * DAY_S)
    assert not desk.stored
    assert desk.metric("vehicle_running", vehicle=RUN.vehicle) is None
    desk.give(samples(OTHER, BLOCK))
    assert differences(desk, OTHER) == []


def test_a_vehicle_that_names_a_new_run_in_every_message_fills_only_its_own_share(desk):
    desk.give(samples(RUN, BLOCK)[:1])
    desk.give(samples(Run("mad", str(n)), BLOCK.cut(0, 1))[0] for n in range(MAX_RUNS + 5))
    assert len(desk.stored) == 1 + MAX_RUNS
    assert desk.metric("runs_total", event="expired") == 5


def test_each_type_of_vehicle_gets_its_own_model(tmp_path):
    toy = toy_coach(tmp_path)
    desk = Desk(Rides, RideSettings(models={"*-1": tmp_path / "toy.onnx"}))
    desk.give(samples(RUN, BLOCK) + samples(OTHER, BLOCK))
    used = {each.vehicle: each.model for each in predicted(desk)}
    assert used == {RUN.vehicle: RideModel().identity, OTHER.vehicle: toy.identity}


def test_a_model_can_be_rolled_out_and_back_in_mid_run(desk, tmp_path):
    toy_coach(tmp_path)
    desk.give(samples(RUN, BLOCK.cut(0, 2000)))
    desk = desk.restarted(RideSettings(model=tmp_path / "toy.onnx"))
    assert desk.metric("vehicle_running", vehicle=RUN.vehicle) == 1
    desk.give(samples(RUN, BLOCK.cut(2000, 4000)))
    desk.restarted(RideSettings()).give(samples(RUN, BLOCK.cut(4000)))

    whole = messages.as_block(predicted(desk))
    assert len({each.model for each in predicted(desk)}) == 2
    assert len(whole) == len(BLOCK)
    assert np.isfinite(whole.channels["predicted_vertical_ms2"][400:]).all()
