import numpy as np
import pytest

from railcast.wheels.layout import DIAMETER, day_of
from railcast.wheels.model import HORIZONS_DAYS
from railcast_training.wheels.examples import Examples, follow_record
from railcast_training.wheels.hindsight import Hindsight
from tests.wheels.trains import DAY, WEAR, on, shift, train, turn


def examples_at(day, readings):
    record = follow_record("T1", readings, np.array([day_of(on(day))]))
    return Examples.joined(list(record.examples(Hindsight(record.track).later)))


def test_labels_are_far_closer_to_the_truth_than_a_reading():
    examples = examples_at(200, train(range(700)))
    wear = np.diff(examples.change[:, DIAMETER, 1:], axis=1)
    assert wear == pytest.approx(
        np.tile(WEAR["diameter_mm"] * np.diff(HORIZONS_DAYS[1:]), (8, 1)), abs=0.2
    )
    assert (examples.error[:, DIAMETER, 1:] < 0.05).all()


def test_nothing_beyond_a_turning_is_a_label():
    known = ~np.isnan(examples_at(200, turn(train(range(700)), 320)).change[:, DIAMETER])
    assert (known[:2] == (HORIZONS_DAYS < 120)).all()
    assert known[2:].all()


def test_later_readings_do_not_reach_the_features():
    readings = train(range(0, 700, 2))
    changed = shift(readings, DAY > 200, diameter_mm=-0.01 * (DAY - 200), odometer_km=50 * DAY)
    one, other = examples_at(200, readings), examples_at(200, changed)
    assert all(map(np.array_equal, one.features, other.features))
    assert not np.array_equal(one.change, other.change)
