import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from railcast.errors import InputError
from railcast.files.notes import Notes
from railcast.files.resample import resample
from railcast.files.spacing import Spacing, drop_repeats, unround
from tests.files.exports import a_run, assert_same, read, wave

RUN = a_run(600)
POSITION = pl.col("position_m")


def track(positions, wavelength=9.0):
    return pl.DataFrame({"position_m": positions, "level_left_mm": wave(positions, wavelength)})


def error_of(samples, wavelength=9.0):
    return np.abs(samples["level_left_mm"].to_numpy() - wave(samples["position_m"], wavelength))


@pytest.mark.parametrize(
    "run",
    [
        RUN.reverse(),
        RUN.with_columns(POSITION + 0.1),
        pl.concat([RUN[:50], RUN[51:]]),
        pl.concat([RUN, a_run(start=99_000, seed=1)]),
        pl.concat([RUN, a_run(start=99_099.5, step=-0.25, seed=1)]),
        RUN[:1],
    ],
    ids=["falling", "off the metre", "a gap", "a jump back", "a reversal", "one row"],
)
def test_samples_a_quarter_metre_apart_pass_untouched(tmp_path, run):
    assert_same(read(tmp_path, run)[0], run)


@pytest.mark.parametrize(
    "export",
    [
        pl.concat([RUN[:20], RUN[19:]]),
        pl.concat([RUN[:300], RUN[298:]]),
        pl.concat([RUN[:300], RUN[100:]]),
        pl.concat([RUN, RUN]).sort(POSITION),
        pl.concat([RUN[:20], RUN[19].with_columns(level_left_mm=9.0), RUN[20:]]),
    ],
    ids=["one row", "two rows", "a stretch", "every row", "a standstill"],
)
def test_repeated_rows_are_dropped_and_counted(tmp_path, export):
    samples, notes = read(tmp_path, export)
    assert_same(samples, RUN)
    assert f"repeated rows dropped: {len(export) - len(RUN)} " in notes


def test_reversing_over_the_same_track_is_not_a_repeat(tmp_path):
    samples, _ = read(tmp_path, pl.concat([RUN, RUN.reverse()]))
    assert len(samples) == 2 * len(RUN) - 1


@pytest.mark.parametrize("run", [RUN, RUN.reverse()], ids=["rising", "falling"])
@pytest.mark.parametrize(
    "rounded",
    [POSITION.round(0), POSITION.round(1), ((POSITION / 1e3).cast(pl.Float32).cast(float) * 1e3)],
    ids=["to the metre", "to a tenth", "as single-precision km"],
)
def test_rounded_positions_give_back_the_samples(tmp_path, run, rounded):
    samples, notes = read(tmp_path, run.with_columns(rounded))
    assert_same(samples, run)
    assert "positions are rounded" in notes


def test_a_jump_in_rounded_positions_stays_a_jump(tmp_path):
    run = pl.concat([RUN, a_run(start=120_000, seed=1)])
    assert_same(read(tmp_path, run.with_columns(POSITION.round(0)))[0], run)


def test_feet_rounded_to_the_metre_are_resampled_from_their_true_spacing(tmp_path):
    samples, notes = read(tmp_path, track(0.3048 * np.arange(2000)).with_columns(POSITION.round(0)))
    assert "resampled from 0.3048 m" in notes
    assert error_of(samples).max() < 0.02


def test_uneven_rows_with_coarse_positions_are_refused(tmp_path):
    export = track(np.cumsum(np.linspace(0.05, 0.6, 200))).with_columns(POSITION.round(0))
    with pytest.raises(InputError, match="too coarse"):
        read(tmp_path, export)


@pytest.mark.parametrize("step", [0.3048, 0.2, 0.5, -0.5, 0.05])
def test_other_spacings_are_resampled_and_keep_the_peaks_of_short_waves(tmp_path, step):
    samples, notes = read(tmp_path, track(500.1 + step * np.arange(900), wavelength=3))
    assert (samples["position_m"].diff().drop_nulls() == np.copysign(0.25, step)).all()
    assert error_of(samples, 3)[8:-8].max() < 0.03  # straight lines lose 0.27 at 0.5 m
    assert f"resampled from {abs(step)} m" in notes


def test_rows_sampled_in_time_are_resampled_as_the_vehicle_gathers_speed(tmp_path):
    samples, notes = read(tmp_path, track(np.cumsum(np.linspace(0.01, 0.9, 2000))))
    assert "gaps" not in notes
    assert error_of(samples).max() < 0.04


def test_waves_shorter_than_a_sample_do_not_alias(tmp_path):
    samples, _ = read(tmp_path, track(0.05 * np.arange(2000), wavelength=0.27))
    assert samples["level_left_mm"][8:-8].abs().max() < 0.04  # of an amplitude of 2


def test_resampling_bridges_neither_a_lost_row_nor_a_missing_value(tmp_path):
    export = track(0.5 * np.arange(400)).filter(POSITION != 50)
    export = export.with_columns(pl.when(POSITION != 100).then("level_left_mm"))
    samples, _ = read(tmp_path, export)
    assert samples.filter(POSITION.is_between(49.5, 50.5))["position_m"].to_list() == [49.5, 50.5]
    missing = samples.filter(pl.col("level_left_mm").is_nan())
    assert missing["position_m"].to_list() == [99.75, 100, 100.25]


@given(
    stretches=st.lists(
        st.tuples(st.sampled_from([-7, 0, 0.4, 30]), st.sampled_from([1, -1]), st.integers(1, 90)),
        min_size=1,
        max_size=5,
    ),
    step=st.sampled_from([0.05, 0.2, 0.3048, 0.5]),
    rounding=st.booleans(),
    size=st.integers(3, 70),
)
def test_where_chunks_end_changes_no_sample(stretches, step, rounding, size):
    steps = np.concatenate([[jump, *[way * step] * rows] for jump, way, rows in stretches])
    rows = track(np.cumsum(steps).round(0 if rounding else 6))
    rows = rows.with_columns(pl.col("level_left_mm").cast(pl.Float32))

    def through(frames):
        frames = unround(frames, Spacing(step, 1.001)) if rounding else frames
        frames = resample(drop_repeats(frames, rows.columns, Notes("")), step)
        return [row for frame in frames for row in frame.rows()]

    assert through(rows.iter_slices(size)) == through([rows])
