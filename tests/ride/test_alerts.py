from datetime import UTC, datetime

import numpy as np
import pytest
from msgspec.structs import replace

from railcast.errors import ConfigError
from railcast.ride.engine import RideEngine
from railcast.ride.samples import Run
from railcast.ride.settings import RideSettings
from railcast.settings import PRESETS, Preset
from tests.ride.runs import RAILS, VERTICAL, dip, gentle, ride, shaken, sine, track

G = 9.80665


def burst(hz, amplitude):
    """Swelling and fading between the tenth second and the fourteenth."""
    return lambda t: sine(hz, amplitude)(t) * np.clip(2 - abs(t - 12), 0, 1) + sine(3, 1e-3)(t)


def with_profile(engine, profile):
    return RideEngine(engine.model, RideSettings(profile=Preset(profile)))


@pytest.mark.parametrize(
    ("axis", "amplitude", "levels"),
    [
        *(("vertical", a, n) for a, n in [(0.9, []), (1.1, ["I"]), (1.6, ["II"]), (2.6, ["IV"])]),
        *(
            ("lateral", a, n)
            for a, n in [(0.5, []), (0.7, ["I"]), (1, ["II"]), (0.18 * G, ["III"])]
        ),
    ],
)
def test_a_burst_is_one_alert_at_its_highest_level(engine, axis, amplitude, levels):
    alerts = ride(engine, shaken(20, **{axis: burst(2, amplitude)})).alerts("acceleration")
    assert [alert.level for alert in alerts] == levels
    assert all(alert.value == pytest.approx(amplitude, rel=0.01) for alert in alerts)


def test_levels_are_judged_in_their_own_bands(engine):
    def levels(**axes):
        return [alert.level for alert in ride(engine, shaken(20, **axes)).alerts("acceleration")]

    assert levels(vertical=burst(40, 3)) == levels(lateral=burst(20, 3)) == []
    assert levels(lateral=lambda t: 1.2 + sine(2, 0.1)(t)) == []  # a steady curve
    assert levels(lateral=lambda t: 1.6 + sine(2, 0.05)(t)) == ["III"]


def test_an_alert_says_where_and_when(engine):
    run = dip(track(1, time=1e9 + np.arange(4000) / 100, latitude=60.5, longitude=25.5), 510, 8)
    (alert,) = ride(engine, replace(run, line="Main", track="up")).alerts("acceleration")
    assert alert.id == "car/run/vertical-peak/predicted/500"
    assert 505 < alert.start_m < alert.peak_m < alert.end_m < 517
    assert alert.time == datetime.fromtimestamp(1e9 + alert.peak_m / 25, UTC)
    assert (alert.line, alert.track, alert.latitude, alert.longitude) == ("Main", "up", 60.5, 25.5)
    assert (alert.speed_kmh, alert.limit, alert.closed) == (160, 1, True)
    assert "reference coach" in alert.summary


def test_an_alert_is_published_as_it_opens_and_revised_as_it_grows(engine):
    steps = ride(engine, *dip(track(1), 500, 18).pieces(4)).steps
    seen = [(n, a) for n, step in enumerate(steps) for a in step.alerts if a.kind == "acceleration"]
    (metres, opened), (_, closed) = seen[0], seen[-1]
    assert metres < 500
    assert (opened.level, opened.closed, closed.level, closed.closed) == ("I", False, "IV", True)
    assert {alert.id for _, alert in seen} == {opened.id}
    assert np.diff([alert.revision for _, alert in seen]).min() > 0


@pytest.mark.parametrize("ending", ["gap", "end"])
def test_an_alert_that_is_cut_short_is_closed(engine, ending):
    run = dip(track(1), 500, 18)
    rest = run.cut(3000) if ending == "gap" else replace(run.cut(2000, 2000), last=True)
    (alert,) = ride(engine, run.cut(0, 2000), rest).alerts("acceleration")
    assert alert.closed


def test_defects_close_together_are_one_and_those_apart_are_two(engine):
    run = track(1, speed=100)
    for at_m in (202, 220, 600, 660):
        dip(run, at_m, 15, length_m=6)
    alerts = ride(engine, run).alerts("acceleration")
    assert [round(alert.start_m, -1) for alert in alerts] == [200, 600, 660]


def test_passing_a_defect_again_after_reversing_is_another_alert(engine):
    there = np.arange(4000) / 4
    run = dip(track(2, position_m=np.concatenate([there, there[::-1] - 0.25])), 512, 8)
    ids = [alert.id for alert in ride(engine, run).alerts("acceleration")]
    assert ids == [f"car/run/vertical-peak/predicted/500{suffix}" for suffix in ("", "/pass-4000")]


def test_track_rougher_than_any_in_training_still_alerts(engine):
    (alert,) = ride(engine, dip(track(1), 500, 80)).alerts("acceleration")
    assert (alert.level, alert.out_of_range) == ("IV", True)


def test_a_what_if_changes_the_prediction_alone(engine):
    run = dip(dip(track(2, speed=100), 500, 8), 500, 2, RAILS[1])
    run.channels[VERTICAL] = run.channels[RAILS[0]] / 5
    recorded = ride(engine, run)
    faster = ride(engine, run, run=Run("car", "run", what_if_kmh=250))
    assert faster.comfort("measured") == recorded.comfort("measured")
    measured, predicted = sorted(faster.alerts("acceleration"), key=lambda alert: alert.source)
    assert measured in recorded.alerts()
    assert predicted.id.endswith("/what-if-250")
    assert (predicted.speed_kmh, predicted.value) == (250, pytest.approx(2.5, rel=0.1))


def test_lasting_discomfort_is_one_alert_for_each_rule(engine):
    alerts = ride(engine, gentle(320, 60, vertical=sine(5, 0.9))).alerts("comfort")
    assert [(alert.rule, alert.level) for alert in alerts] == [
        ("vertical-comfort", "less comfortable"),
        ("mean-comfort", "uncomfortable"),
    ]


@pytest.mark.parametrize(
    ("wave", "expected"),
    [
        (burst(3, 0.24 * G), [0.48 * G]),
        (burst(3, 0.21 * G), []),
        (burst(0.2, 0.3 * G), []),  # as large, but not within a second
        (lambda t: 1.3 * G * (abs(t - 12) < 0.01), []),  # a peak of 20 ms
    ],
)
def test_the_us_rule_judges_peak_to_peak_in_a_second(engine, wave, expected):
    alerts = ride(with_profile(engine, "ride-cfr-299"), shaken(20, vertical=wave)).alerts(
        "acceleration"
    )
    assert [alert.value for alert in alerts] == pytest.approx(expected, rel=0.01)


def edited(tmp_path, old, new):
    path = tmp_path / "mine.toml"
    path.write_text((PRESETS / "ride-levels.toml").read_text("utf-8").replace(old, new), "utf-8")
    return path


def test_a_users_profile_sets_the_limits(engine, tmp_path):
    strict = with_profile(engine, edited(tmp_path, "limit = 1.0", "limit = 0.5"))
    assert [alert.limit for alert in ride(strict, dip(track(1), 500, 4)).alerts()] == [0.5]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("limit = 1.0", "limit = 1.7", "mildest first"),
        ("[0, 20]", "[0, 200]", "band_hz"),
        ('"cc_z"', '"ccz"', "index must be one of"),
        ("lateral-peak", "vertical-peak", "same name"),
    ],
)
def test_a_faulty_profile_is_refused_by_name(engine, tmp_path, old, new, cause):
    with pytest.raises(ConfigError, match=f"mine.toml.*{cause}"):
        with_profile(engine, edited(tmp_path, old, new))


def test_the_profile_can_change_in_mid_run(engine):
    run = dip(track(1), 700, 40)
    result = ride(engine, run.cut(0, 2000))
    result.then(run.cut(2000), engine=with_profile(engine, "ride-cfr-299"))
    assert [alert.rule for alert in result.alerts()] == ["vertical-peak-to-peak"]
