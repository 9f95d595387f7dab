"""How a file's rows lie along the track, and the faults in that which can be put right."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from railcast.common import Array
from railcast.files.notes import Notes
from railcast.ride.samples import POSITION, SPACING_M

# The spacings that a rounded position can hide: what odometers are built to trigger at.
STANDARD_M = (SPACING_M, 0.3048, 0.2, 0.5, 0.1, 0.125, 0.05, 0.3, 1 / 3, 0.4)
EXACT_M = 1e-5
REPEAT_ROWS = 4096  # how far back a row may have been written before

_COARSEST_ROUNDING_M = 1.7  # miles to three decimals
_FINEST_ROUNDING_M = 0.1  # single-precision kilometres grow this coarse along a line
_RULER_ROWS = 32  # enough rounded positions to show where a stretch starts, and which way it runs
_SCAN_ROWS = 8192


@dataclass(frozen=True)
class Spacing:
    step_m: float
    rounding_m: float = 0.0  # rows are evenly spaced, but their positions were rounded this much
    regular: bool = True

    @property
    def is_native(self) -> bool:
        return self.regular and abs(self.step_m - SPACING_M) < EXACT_M

    @classmethod
    def of(cls, positions: Array) -> "Spacing":
        steps = np.abs(np.diff(positions))
        moves = steps[steps > EXACT_M]
        if not len(moves):
            return cls(SPACING_M, regular=not len(steps))
        step = float(np.quantile(moves, 0.5, method="lower"))
        regular = bool(np.mean(np.abs(moves - step) < EXACT_M) > 0.9)
        as_written = cls(step, regular=regular)
        return as_written if as_written.is_native else _rounded(positions, steps) or as_written


def _rounded(positions: Array, steps: Array) -> Spacing | None:
    """Rounding leaves two sizes of step, and the true spacing lies between them."""
    sizes, counts = np.unique(steps.round(4), return_counts=True)
    if len(sizes) < 2:
        return None
    small, large = np.sort(sizes[np.argsort(-counts)[:2]])
    rounding = float(large - small) + 2e-4
    reaches = {
        step: max(_fit(part, step, rounding)[0] for part in (positions, positions[::-1]))
        for step in STANDARD_M
        if small + EXACT_M < step < large - EXACT_M and rounding < _COARSEST_ROUNDING_M
    }
    step = max(reaches, key=reaches.__getitem__, default=None)
    if step is None or reaches[step] < min(2 * _RULER_ROWS, len(positions)):
        return None
    return Spacing(step, max(rounding, _FINEST_ROUNDING_M))


def _fit(positions: Array, step: float, rounding: float) -> tuple[int, float]:
    """How many positions, from the first, are even steps once rounded; and that step, signed."""

    def reach(signed: float) -> int:
        errors = positions - signed * np.arange(len(positions))
        spread = np.maximum.accumulate(errors) - np.minimum.accumulate(errors)
        return int(np.count_nonzero(spread <= rounding))

    return max((reach(signed), signed) for signed in (step, -step))


def unround(frames: Iterable[pl.DataFrame], spacing: Spacing) -> Iterator[pl.DataFrame]:
    """Count even steps in place of rounded positions, for as long as the two agree."""
    ruler: _Ruler | None = None
    held = pl.DataFrame()
    for frame in _then_none(frames):
        held = held if frame is None else pl.concat([held, frame])
        written = held[POSITION].to_numpy() if len(held) else np.empty(0)
        counted, done = [], 0
        while done < len(written):
            if ruler is None:
                if frame is not None and len(written) - done < _RULER_ROWS:
                    break
                ruler = _Ruler(written[done : done + _RULER_ROWS], spacing)
            scanned = written[done : done + _SCAN_ROWS]
            counted.append(ruler.count(scanned))
            done += len(counted[-1])
            ruler = ruler if len(counted[-1]) == len(scanned) else None
        if done:
            yield held[:done].with_columns(pl.Series(POSITION, np.concatenate(counted)))
            held = held[done:]


class _Ruler:
    """Even steps laid along one stretch of rounded positions."""

    def __init__(self, first: Array, spacing: Spacing) -> None:
        self._rounding = spacing.rounding_m
        reach, self._step = _fit(first, spacing.step_m, self._rounding)
        origins = first[:reach] - self._step * np.arange(reach)
        self._low, self._high = origins.min(), origins.max()
        middle = (self._low + self._high) / 2
        # Samples mostly fall on multiples of their spacing; prefer that if the rounding allows it.
        multiple = spacing.step_m * np.floor(middle / spacing.step_m + 0.5 - EXACT_M)
        leeway = (self._rounding - (self._high - self._low)) / 2
        self._origin = multiple if abs(multiple - middle) <= leeway else middle
        self._counted = 0

    def count(self, written: Array) -> Array:
        """The true positions of the next rows, up to the first that is off this ruler."""
        along = self._step * (self._counted + np.arange(len(written)))
        low = np.minimum(np.minimum.accumulate(written - along), self._low)
        high = np.maximum(np.maximum.accumulate(written - along), self._high)
        reach = np.count_nonzero(high - low <= self._rounding)
        self._low, self._high, self._counted = low[-1], high[-1], self._counted + int(reach)
        return np.asarray(self._origin + along[:reach]).round(6)


def drop_repeats(
    frames: Iterable[pl.DataFrame], compared: list[str], notes: Notes
) -> Iterator[pl.DataFrame]:
    """Drop rows that do not move on, and stretches that were written twice."""
    recent = pl.DataFrame()
    for frame in frames:
        rows = pl.concat([recent, frame.select(compared)])
        steps = np.diff(rows[POSITION].to_numpy())
        if not ((steps > 0).all() or (steps < 0).all()):
            repeated = _find_repeats(rows)[len(recent) :]
            if repeated.any():
                first = frame[POSITION].filter(repeated)[0]
                notes.count("repeated rows dropped", int(repeated.sum()), f"{first:.2f} m")
                frame = frame.filter(~repeated)
        recent = rows.tail(REPEAT_ROWS + 1)
        yield frame


def _find_repeats(rows: pl.DataFrame) -> pl.Series:
    index = pl.col("index")
    twin = index.shift().over("hash")
    twin = pl.when(index - twin <= REPEAT_ROWS).then(twin)
    # A vehicle that reverses may measure the same again too, but in the opposite order.
    copied = twin.is_not_null() & twin.shift().ne_missing(twin + 1)
    standing = (pl.col(POSITION).diff() == 0).fill_null(False)
    return (
        rows.with_columns(hash=rows.hash_rows())
        .with_row_index()
        .select(copied | standing)
        .to_series()
    )


def _then_none(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame | None]:
    yield from frames
    yield None
