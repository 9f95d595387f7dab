"""Recorded runs, prepared for training: cut at every hole, and split into held-out stretches."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl
from scipy.ndimage import grey_opening, median_filter

from railcast.common import Array
from railcast.ride.layout import RESTLESS
from railcast.ride.model import Input
from railcast.ride.samples import POSITION, SPACING_M, Block, channel_dtype, join
from railcast.ride.sensors import LARGEST, LASTING

SHORTEST = 800  # samples: a stretch must outlast a model's warm-up to teach or test it
SPIKE_SIGMAS = 8
SPIKE_WINDOW = 5
# No track or vehicle gives more than this, so it is a sentinel or a failed sensor.
IMPOSSIBLE = {"mm": 999.0, "ms2": 999.0, "kmh": 700.0, "per_km": 99.0}
UNITS = {"mm": "mm", "ms2": "m/s²", "kmh": "km/h", "per_km": "1/km"}
HELD_OUT_SHARE = 0.12
FOLD = 32_000  # samples: each 8 km gives one held-out stretch, so they sample the whole run


@dataclass(frozen=True)
class Recording:
    """A run, or a stretch of one, in memory: an array per channel, NaN where a value is missing."""

    name: str
    channels: dict[str, Array]

    @classmethod
    def from_blocks(cls, name: str, blocks: Iterable[Block]) -> "Recording":
        return cls(name, join(list(blocks)).channels)

    @classmethod
    def from_frame(cls, name: str, frame: pl.DataFrame) -> "Recording":
        """From a table in Railcast's columns, with a row every 0.25 m."""
        numeric = (column for column in frame if column.dtype.is_numeric())
        return cls(name, {c.name: c.to_numpy().astype(channel_dtype(c.name)) for c in numeric})

    def __len__(self) -> int:
        return len(self.channels[POSITION])

    def __getitem__(self, span: slice) -> "Recording":
        return Recording(self.name, {name: values[span] for name, values in self.channels.items()})

    def stack(self, names: Sequence[str]) -> Array:
        """The named channels as [channel, sample]."""
        return np.stack([self.channels[name] for name in names], dtype=np.float32)


@dataclass(frozen=True)
class Scaling:
    """Each channel's mean and standard deviation. Fit it to the training stretches alone."""

    mean: Array
    spread: Array

    @classmethod
    def fit(cls, stretches: Sequence[Recording], names: Sequence[str]) -> "Scaling":
        columns = (column(stretches, name).astype(np.float64) for name in names)
        mean, spread = np.array([(each.mean(), each.std() or 1) for each in columns], np.float32).T
        return cls(mean, spread)


def column(recordings: Sequence[Recording], name: str) -> Array:
    """One channel of all the recordings, end to end: for statistics, not for filtering."""
    return np.concatenate([recording.channels[name] for recording in recordings])


def kilometres(recordings: Sequence[Recording]) -> float:
    return sum(map(len, recordings)) * SPACING_M / 1000


def varying(recordings: Sequence[Recording], names: Iterable[str]) -> list[str]:
    """Those of `names` that every recording has, less the constant and the empty ones."""
    shared = [name for name in names if all(name in each.channels for each in recordings)]
    return [name for name in shared if _varies(column(recordings, name))]


def split_at_holes(
    recordings: Sequence[Recording], names: Sequence[str], shortest: int = SHORTEST
) -> list[Recording]:
    """The stretches of unbroken track on which every named channel is present and normal."""
    stretches = []
    for recording in recordings:
        sound = np.logical_and.reduce([_normal(name, recording.channels[name]) for name in names])
        joined = sound[:-1] & sound[1:] & _unbroken(recording.channels[POSITION])
        edges = [0, *np.flatnonzero(~joined) + 1, len(recording)]
        stretches += [recording[a:b] for a, b in pairwise(edges) if b - a >= shortest]
    return stretches


def hold_out(
    stretches: Sequence[Recording], share: float = HELD_OUT_SHARE
) -> tuple[list[Recording], list[Recording]]:
    """Training and validation stretches: the last `share` of about every 8 km is held out."""
    total = sum(map(len, stretches))
    fold = total / max(round(total / FOLD), 1)
    held = min(max(share * fold, SHORTEST), fold / 2)
    ends = np.arange(fold, total + 1, fold)
    cuts = np.column_stack([ends - held, ends]).ravel().round().astype(int)
    parts: tuple[list[Recording], list[Recording]] = [], []
    start = 0
    for stretch in stretches:
        stop = start + len(stretch)
        for a, b in pairwise([start, *cuts[(cuts > start) & (cuts < stop)], stop]):
            parts[np.searchsorted(cuts, a, "right") % 2].append(stretch[a - start : b - start])
        start = stop
    return parts


def trained_ranges(stretches: Sequence[Recording], names: Sequence[str]) -> list[Input]:
    """The named inputs as a model's card lists them."""
    columns = ((name, column(stretches, name)) for name in names)
    return [
        Input(name, UNITS.get(_suffix(name), ""), float(values.min()), float(values.max()))
        for name, values in columns
    ]


def _suffix(name: str) -> str:
    return next((suffix for suffix in UNITS if name.endswith(f"_{suffix}")), "")


def _varies(values: Array) -> bool:
    finite = values[np.isfinite(values)]
    return bool(finite.size and finite.min() < finite.max())


def _normal(name: str, values: Array) -> Array:
    """False where a value is missing, impossible, stuck, or a spike far from its neighbours."""
    possible = np.abs(values) < IMPOSSIBLE.get(_suffix(name), LARGEST)
    if name in RESTLESS:
        possible[1:] &= ~grey_opening(values[1:] == values[:-1], (LASTING,), mode="constant")
    if _varies(kept := values[possible].astype(np.float64)):
        jump = np.abs(kept - median_filter(kept, SPIKE_WINDOW, mode="mirror"))
        possible[possible] = jump <= SPIKE_SIGMAS * kept.std()
    return possible


def _unbroken(position: Array) -> Array:
    """Whether each sample leads on to the next: by one spacing, and without turning back."""
    steps = np.diff(position)
    regular = np.isclose(np.abs(steps), SPACING_M, atol=SPACING_M / 10)
    regular[1:] &= ~regular[:-1] | (steps[1:] * steps[:-1] > 0)
    return regular
