import numpy as np
import pytest

from railcast.ride.outputs import Flag, describe_flags
from tests.ride.runs import BODY, RAILS, TOY_WARM_UP, block_of, ride, track


def nulls(result, axis):
    return np.flatnonzero(np.isnan(result.column(axis))).tolist()


def test_good_input_is_flagged_only_while_warming_up(engine):
    result = ride(engine, track(1, cant_mm=80, curvature_per_km=0.5, gauge_mm=1))
    assert nulls(result, "vertical") == result.flagged(0xFFFF).tolist() == [*range(TOY_WARM_UP)]
    assert describe_flags(int(result.column("flags")[0])) == "warm_up"
    assert result.alerts() == []


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 3e38])
def test_a_missing_sample_blanks_its_own_row_of_the_axes_that_it_reaches(engine, bad):
    run = track(1)
    run.channels["alignment_left_mm"][300::50] = bad
    result = ride(engine, run)
    assert nulls(result, "lateral")[TOY_WARM_UP:] == [*range(300, 4000, 50)]
    assert result.flagged(Flag.MISSING_INPUT).tolist() == [*range(300, 4000, 50)]
    assert len(nulls(result, "vertical")) == TOY_WARM_UP
    assert result.alerts() == []


def test_a_dead_channel_raises_an_alert_and_is_followed_by_a_warm_up(engine):
    run = track(1)
    run.channels[RAILS[0]][1000:2000] = np.nan
    result = ride(engine, run)
    assert nulls(result, "vertical")[TOY_WARM_UP:] == [*range(1000, 2000 + TOY_WARM_UP - 1)]
    (alert,) = result.alerts("sensor")
    assert (alert.rule, alert.start_m, alert.end_m) == ("dead-level_left_mm", 250, 499.75)


def test_a_stuck_channel_is_flagged_and_raises_an_alert(engine):
    run = track(1)
    run.channels[RAILS[1]][1000:3000] = 0.2
    result = ride(engine, run)
    assert result.flagged(Flag.STUCK_INPUT).tolist() == [*range(1400, 3000)]
    (alert,) = result.alerts("sensor")
    assert (alert.rule, alert.start_m, alert.end_m) == ("stuck-level_right_mm", 250, 749.75)
    assert result.comfort("predicted")[2].reason == "stuck sensor"


def test_a_speed_of_zero_while_the_position_moves_on_is_a_stuck_sensor(engine):
    run = track(1)
    run.channels["speed_kmh"][1000:3000] = 0
    (alert,) = ride(engine, run).alerts("sensor")
    assert (alert.rule, alert.end_m) == ("stuck-speed_kmh", 749.75)


def test_an_axis_without_its_channels_is_not_predicted(engine):
    whole, level_only = track(1), track(1)
    del level_only.channels["alignment_right_mm"]
    result = ride(engine, level_only)
    np.testing.assert_array_equal(result.column("vertical"), ride(engine, whole).column("vertical"))
    assert len(nulls(result, "lateral")) == len(result.flagged(Flag.ABSENT_AXIS)) == 4000


@pytest.mark.parametrize(
    ("flag", "channel", "value"),
    [(Flag.SPEED_OUT_OF_RANGE, "speed_kmh", 340), (Flag.INPUT_OUT_OF_RANGE, RAILS[0], -30)],
)
def test_input_out_of_range_is_predicted_and_flagged(engine, flag, channel, value):
    run = track(1)
    run.channels[channel][2000:2010] = value
    result = ride(engine, run)
    assert result.flagged(flag).tolist() == [*range(2000, 2010)]
    assert len(nulls(result, "vertical")) == TOY_WARM_UP
    assert [row.out_of_range for row in result.comfort("predicted")] == [False, False, True, False]


def test_dead_accelerometers_are_not_perfect_comfort(engine):
    dead = dict.fromkeys(BODY.values(), np.nan)
    result = ride(engine, block_of(speed_kmh=np.full(4000, 100), **dead))
    assert {(row.reason, row.cc_z) for row in result.comfort()} == {("dead sensor", None)}
    assert {alert.rule for alert in result.alerts()} == {f"dead-{name}" for name in dead}


def test_a_run_with_nothing_to_assess_says_so(engine):
    result = ride(engine, block_of(speed_kmh=np.full(4000, 100), axle_box=np.nan))
    assert {alert.rule for alert in result.alerts()} == {"not-assessed", "dead-axle_box"}


def test_cant_that_opposes_curvature_is_caught(shipped):
    result = ride(shipped, track(1, cant_mm=-80, curvature_per_km=0.5))
    assert [alert.rule for alert in result.alerts("sensor")] == ["opposite-cant"]
    assert result.comfort("predicted")[-1].reason == "opposite cant"
