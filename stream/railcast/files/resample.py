"""Rows at any spacing, as samples on every multiple of 0.25 m that the vehicle passed.

A Lanczos kernel keeps the peaks that straight lines would cut off. It widens where rows are closer
than samples, so that short waves are filtered out and do not alias. Beside a hole or a missing
value, where the kernel has too few rows, the two nearest rows are interpolated.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from railcast.common import Array
from railcast.ride.samples import POSITION, PRECISE, SPACING_M

LONGEST_STEP_M = 2.05
HOLE = 1.5  # a step this many times those before it has lost a row

_LOBES = 3
_WIDEST = 8
_MARGIN = _LOBES * _WIDEST + 3  # rows on either side that bear on a sample
_ON_GRID = 1e-4


def resample(frames: Iterable[pl.DataFrame], step_m: float) -> Iterator[pl.DataFrame]:
    """Resample rows that start about `step_m` apart. No two in a row share a position."""
    rows, done = pl.DataFrame(), 0
    for frame in frames:
        rows = pl.concat([rows, frame])
        if (stop := len(rows) - _MARGIN) > done:
            yield _samples(rows, done, stop, step_m)
            spent = max(stop - _MARGIN, 0)
            rows, done = rows[spent:], stop - spent
    if len(rows) > 1:
        yield _samples(rows, done, len(rows) - 1, step_m)


def _samples(rows: pl.DataFrame, start: int, stop: int, step_m: float) -> pl.DataFrame:
    """The samples in the steps that begin at rows `start` to `stop`."""
    positions = rows[POSITION].to_numpy()
    steps = np.abs(np.diff(positions))
    before = np.concatenate([[step_m, step_m], steps])
    usual = np.maximum(np.minimum(before[:-2], before[1:-1]), SPACING_M)
    holes = steps > np.minimum(HOLE * usual, LONGEST_STEP_M)

    row, grid = _crossings(positions, holes, start, stop)
    fraction = np.clip(np.abs(grid - positions[row]) / steps[row], 0, 1)
    widths = np.clip(SPACING_M / steps[row], 1, _WIDEST)
    stretches = np.concatenate([[0], np.cumsum(holes)])
    taps, weights, whole = _kernel(row, fraction, widths, stretches)
    lower, upper = row + (fraction == 1), row + (fraction > 0)

    def interpolate(name: str) -> Array:
        values = rows[name].to_numpy()
        linear: Array = values[lower] + (values[upper] - values[lower]) * fraction.astype(
            values.dtype
        )
        if name in PRECISE:
            return linear
        # Summed as differences, so that a constant stays exactly constant.
        smooth = linear.copy()
        for tap, weight in zip(taps, weights, strict=True):
            smooth += weight * (values[tap] - linear)
        return np.where(whole & ~np.isnan(smooth), smooth, linear)

    return pl.DataFrame(
        {name: grid if name == POSITION else interpolate(name) for name in rows.columns}
    )


def _crossings(positions: Array, holes: Array, start: int, stop: int) -> tuple[Array, Array]:
    """Each multiple of 0.25 m that these steps pass, and the row that its step begins at."""
    ways = np.sign(np.diff(positions))
    begins, ends = ways * positions[:-1] / SPACING_M, ways * positions[1:] / SPACING_M
    # A step owns the sample at its end, and the one at its start only if no step led there.
    opens = np.concatenate([[True], holes[:-1]])
    firsts = np.where(opens, np.ceil(begins - _ON_GRID), np.floor(begins + _ON_GRID) + 1)
    counts = np.where(holes, 0, np.floor(ends + _ON_GRID) + 1 - firsts).astype(int)[start:stop]
    row = np.repeat(np.arange(start, stop), counts)
    nth = np.arange(len(row)) - np.repeat(np.cumsum(counts) - counts, counts)
    return row, ways[row] * (firsts[row] + nth) * SPACING_M


def _kernel(
    row: Array, fraction: Array, widths: Array, stretches: Array
) -> tuple[Array, Array, Array]:
    """The rows and weights [tap, sample], and whether a sample has all its rows in its stretch."""
    reach = int(np.ceil(_LOBES * widths.max(initial=1)))
    offsets = np.arange(1 - reach, reach + 1)[:, None]
    distances = ((offsets - fraction) / widths).astype(np.float32)
    inside = np.abs(distances) < _LOBES
    weights = np.sinc(distances) * np.sinc(distances / _LOBES) * inside
    wanted = row + offsets * inside
    taps = np.clip(wanted, 0, len(stretches) - 1)
    whole = ((taps == wanted) & (stretches[taps] == stretches[row])).all(axis=0)
    return taps, weights / sum(weights), whole
