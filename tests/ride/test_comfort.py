import numpy as np
import pytest
from scipy import signal

from railcast.ride.indices import SCALES, mean_comfort
from railcast.ride.weightings import WB_EN, response
from tests.ride.runs import LATERAL, VERTICAL, gentle, ride, shaken, sine


def reasons(rows):
    return [row.reason for row in rows]


def test_sines_at_varying_speed_give_the_reference_values(engine):
    speed = 190 + 150 * np.sin(np.arange(60_000) / 3000)
    rows = ride(engine, gentle(None, speed)).comfort()
    assert reasons(rows) == ["warm-up"] + [None] * (len(rows) - 1)
    for row in rows[1:]:
        assert (row.cc_x, row.cc_y, row.cc_z) == pytest.approx(
            (0.14298, 0.1259, 0.13534), rel=0.005
        )
    assert [row.n_mv is not None for row in rows].index(True) == 60
    assert rows[-1].n_mv == pytest.approx(1.4022, rel=0.005)
    assert (rows[-1].n_mv_scale, rows[-1].uic_scale) == ("very comfortable", "good")


@pytest.mark.parametrize("speed", [20, 60, 120, 180, 250, 350])
@pytest.mark.parametrize("share", [0.1, 0.5, 1])
def test_comfort_is_true_up_to_the_stated_bandwidth(engine, speed, share):
    hz = round(share * ride(engine, gentle(5, speed)).comfort()[0].bandwidth_hz, 1)
    row = ride(engine, gentle(10, speed, vertical=sine(hz, 1))).comfort()[1]
    assert row.cc_z == pytest.approx(abs(response(WB_EN, np.array(hz))) / 2**0.5, rel=0.02)


def test_vibration_too_fast_for_the_ticks_does_not_fold_into_the_band(engine):
    assert ride(engine, gentle(10, 350, vertical=sine(190, 1))).comfort()[1].cc_z < 0.03


@pytest.mark.parametrize(
    ("axis", "cycles", "published"),
    [
        ("z", 1, (0.0299, 0.323, 0.0944)),
        ("z", 16, (0.115, 0.648, 0.363)),
        ("y", 1, (0.00669, 0.0779, 0.0212)),
        ("y", 16, (0.0197, 0.115, 0.0611)),
    ],
)
def test_saw_tooth_bursts_give_the_published_rms_vdv_and_mtvv(engine, axis, cycles, published):
    def bursts(time):
        """Recorded through an anti-aliasing filter, as by any instrument."""
        phase = 100 * ((np.arange(len(time) * 10) * time[1] / 10 - 1) % 10)
        teeth = signal.sawtooth(phase + np.pi) * (phase < 2 * np.pi * cycles)
        return signal.resample_poly(teeth, 1, 10) + sine(3, 1e-4)(time)

    rows = ride(engine, shaken(60, 350, vertical=bursts, lateral=bursts)).comfort()
    aw, vdv, mtvv = (
        np.array([getattr(row, f"{index}_{axis}") for row in rows])
        for index in ("aw", "vdv", "mtvv")
    )
    found = np.mean(aw**2) ** 0.5, np.sum(vdv**4) ** 0.25, mtvv.max()
    assert found == pytest.approx(published, rel=0.04)  # the standard allows 10%


def test_a_sine_gives_the_reference_wz_w_and_total_value(engine):
    row = ride(engine, gentle(10, vertical=sine(2, 0.5), lateral=sine(2, 0.5))).comfort()[1]
    expected = (2.7881, 2.9811, 2.7775, 3.0393)
    assert (row.wz_z, row.wz_y, row.w_z, row.w_y) == pytest.approx(expected, rel=1e-3)
    assert row.a_v == pytest.approx(np.linalg.norm([row.aw_x, row.aw_y, row.aw_z]), rel=1e-3)
    assert (row.wz_scale, row.w_scale) == ("pronounced", "fail")
    assert row.iso_scale == "a little uncomfortable"


def test_n_mv_takes_the_57th_of_60_blocks():
    cc = np.zeros((3, 60))
    cc[2] = np.arange(60, 0, -1)
    assert mean_comfort(cc) == [6 * 57]


def test_a_word_holds_from_its_figure_up():
    words = SCALES["cc_z_scale"].grade(np.array([0.19, 0.2, 9, np.nan]))
    assert list(words) == ["very comfortable", "comfortable", "less comfortable", None]


def test_blocks_tile_the_users_chainage(engine):
    run = gentle(20, 180)
    run.channels["position_m"] = 9000 - run.channels["position_m"]
    rows = ride(engine, run).comfort()
    assert [row.end_m for row in rows] == pytest.approx([8750, 8500, 8250, 8000], abs=0.3)
    assert [row.start_m for row in rows] == [9000, *(row.end_m for row in rows[:-1])]


def test_an_absent_axis_gives_no_n_mv_rather_than_a_flattering_one(engine):
    row = ride(engine, shaken(320, 60, vertical=sine(5, 0.2), lateral=sine(2, 0.2))).comfort()[-1]
    assert (row.valid, row.reason) == (False, "missing axis")
    assert (row.cc_x, row.n_mv, row.a_v) == (None, None, None)
    assert row.cc_z_scale == "very comfortable"


def test_n_mv_counts_valid_blocks_across_a_gap(engine):
    run = gentle(330, 60)
    rows = ride(engine, run.cut(0, 10_000), run.cut(10_100)).comfort()
    assert reasons(rows).count("gap") == 1
    assert rows[-1].n_mv == pytest.approx(1.4022, rel=0.005)


def test_a_stop_is_an_ordinary_event(engine):
    speed = np.minimum(abs(np.linspace(-300, 300, 8001)), 100)
    rows = ride(engine, gentle(None, speed)).comfort()
    assert {row.reason for row in rows[1:]} == {None, "low speed"}
    assert all(row.cc_z_scale is None for row in rows if not row.valid)
    assert rows[-1].cc_z == pytest.approx(0.13534, rel=0.005)


def test_a_hole_spoils_its_own_blocks_and_its_own_axis_only(engine):
    run = gentle(25, 180)
    run.channels[LATERAL][2500:2990] = np.nan
    rows = ride(engine, run).comfort()
    assert reasons(rows) == ["warm-up", None, "dead sensor", "warm-up", None]
    assert (rows[2].cc_y, rows[2].cc_z) == (None, pytest.approx(0.13534, rel=0.005))


def test_scattered_missing_samples_spoil_nothing(engine):
    run = gentle(20)
    run.channels[VERTICAL][50::97] = np.nan
    rows = ride(engine, run).comfort()[1:]
    assert [row.cc_z for row in rows if row.valid] == pytest.approx([0.13534] * 3, rel=0.01)


def test_a_stuck_sensor_is_not_perfect_comfort(engine):
    rows = ride(engine, gentle(15, vertical=lambda time: 0.3 + 0 * time)).comfort()
    assert {(row.reason, row.cc_z, row.wz_z) for row in rows} == {("stuck sensor", None, None)}
