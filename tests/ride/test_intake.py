import numpy as np
import pytest
from msgspec.structs import replace

from railcast.errors import InputError
from railcast.ride.intake import end_marker
from railcast.ride.outputs import Counts, Flag
from railcast.ride.samples import Run
from railcast.state import dump_state
from tests.ride.runs import RAILS, TOY_WARM_UP, VERTICAL, dip, gentle, ride, track


def test_repeated_and_overlapping_blocks_change_nothing(engine):
    run = dip(track(1), 500, 12)
    result = ride(engine, run.cut(0, 2000), run.cut(0, 2000), run.cut(1500, 3000), run, run)
    assert [(step.counts.accepted, step.counts.repeated) for step in result.steps] == [
        (2000, 0),
        (0, 2000),
        (1000, 500),
        (1000, 3000),
        (0, 4000),
    ]
    assert result.alerts() == ride(engine, run).alerts()
    np.testing.assert_array_equal(result.column("vertical"), ride(engine, run).column("vertical"))


def test_the_first_of_two_conflicting_blocks_stands(engine):
    run, other = track(1), track(1)
    other.channels[RAILS[0]][1990:2000] = 50
    result = ride(engine, run.cut(0, 2000), other.cut(1900))
    assert result.steps[1].counts == Counts(accepted=2000, repeated=90, conflicting=10)
    assert result.alerts() == []


def test_a_missing_block_raises_an_alert_and_is_dropped_if_it_comes_late(engine):
    run = track(1)
    result = ride(engine, run.cut(0, 1000), run.cut(1400, 3000), run.cut(1000, 1500), run.cut(3000))
    assert result.steps[1].counts == Counts(accepted=1600, missing=400)
    assert result.steps[2].counts == Counts(repeated=100, late=400)
    assert [(b.start, b.stop) for b in result.steps[1].predictions] == [(993, 1000), (1400, 2993)]
    (alert,) = result.alerts()
    assert (alert.rule, alert.start_m, alert.end_m) == ("lost-samples", 249.75, 350)


def test_an_end_marker_shows_that_the_last_block_was_lost(engine):
    result = ride(engine, track(1).cut(0, 1000), end_marker(1200))
    assert result.state.ended
    assert [alert.rule for alert in result.alerts()] == ["lost-samples"]


@pytest.mark.parametrize(
    "onward",
    [5000 + np.arange(2000) / 4, 499.5 - np.arange(2000) / 4, 499.75 + np.arange(2000) / 4],
    ids=["jump", "reversal", "repeat"],
)
def test_a_break_in_the_chainage_starts_a_warm_up(engine, onward):
    position = np.concatenate([np.arange(2000) / 4, onward])
    result = ride(engine, track(1, position_m=position))
    np.testing.assert_array_equal(result.column("position_m"), position)
    assert result.flagged(Flag.GAP)[0] == 2000
    assert np.isnan(result.column("vertical")[2000 : 2000 + TOY_WARM_UP]).all()
    assert np.isfinite(result.column("vertical")[2001 + TOY_WARM_UP :]).all()


def test_a_change_of_line_is_a_break(engine):
    run = track(1)
    result = ride(engine, replace(run.cut(0, 2000), line="A"), replace(run.cut(2000), line="B"))
    assert [block.line for block in result.steps[1].predictions] == ["A", "B"]
    assert [row.line for row in result.comfort("predicted")] == ["A", "A", "B", "B"]


def test_a_channel_may_come_and_go(engine):
    run = track(1)
    measured = track(1, **{VERTICAL: gentle(30).channels[VERTICAL][:4000]})
    result = ride(engine, run.cut(0, 1000), measured.cut(1000, 3000), run.cut(3000))
    np.testing.assert_array_equal(result.column("vertical"), ride(engine, run).column("vertical"))
    assert [row.reason for row in result.comfort()] == [
        "dead sensor",
        "missing axis",
        "dead sensor",
    ]
    assert (result.alerts()[-1].rule, result.alerts()[-1].start_m) == (f"dead-{VERTICAL}", 750)


def test_an_ended_run_leaves_a_stub_that_can_still_take_more(engine):
    run = track(1)
    result = ride(engine, run.cut(0, 2000), end_marker(2000))
    assert len(dump_state(result.state)) < 300
    result.then(run.cut(2000, 3000), end_marker(2000))
    assert not result.state.ended
    assert len(result.then(run.cut(3000)).column("vertical")) == 4000


def test_a_run_with_no_speed_needs_one_given(engine):
    run = track(1)
    del run.channels["speed_kmh"]
    with pytest.raises(InputError, match="--speed"):
        ride(engine, run)
    given = ride(engine, run, run=Run("car", "run", what_if_kmh=160))
    np.testing.assert_array_equal(
        given.column("vertical"), ride(engine, track(1)).column("vertical")
    )


def test_samples_at_another_spacing_are_refused(engine):
    with pytest.raises(InputError, match=r"not 0\.25 m apart"):
        ride(engine, track(1, position_m=np.arange(4000.0)))
