"""What an inspection vehicle streams: named channels, sampled every 0.25 m."""

from collections.abc import Sequence

import msgspec
import numpy as np

from railcast.common import Array

SPACING_M = 0.25

POSITION = "position_m"
SPEED = "speed_kmh"
GEOMETRY = (
    "level_left_mm",
    "level_right_mm",
    "alignment_left_mm",
    "alignment_right_mm",
    "gauge_mm",
    "cross_level_mm",
    "twist_mm",
    "cant_mm",
    "curvature_per_km",
)
AXES = ("vertical", "lateral", "longitudinal")
BODY = {axis: f"body_{axis}_ms2" for axis in AXES}
PREDICTED = {axis: f"predicted_{axis}_ms2" for axis in AXES}
BOGIE = ("bogie_vertical_ms2", "bogie_lateral_ms2")

# These need float64 (`time` is seconds since 1970, UTC); every other channel is float32.
PRECISE = (POSITION, "time", "latitude", "longitude")
_DOUBLE, _SINGLE = np.dtype("<f8"), np.dtype("<f4")


def channel_dtype(name: str) -> np.dtype:
    return _DOUBLE if name in PRECISE else _SINGLE


class Run(msgspec.Struct, frozen=True):
    """One journey of one vehicle."""

    vehicle: str
    name: str
    what_if_kmh: float | None = None  # predict for this speed in place of the recorded one


class Block(msgspec.Struct, frozen=True):
    """Consecutive samples of a run, in travel order, as one array per channel.

    NaN is a missing value. `position_m` is the user's own chainage, always present and finite.
    It moves by 0.25 m a sample, up or down; any other step, or a reversal, is a break in the track.
    """

    start: int  # the index in the run of the first sample
    channels: dict[str, Array]
    line: str | None = None
    track: str | None = None
    last: bool = False  # the end marker: the run ends after these samples, if there are any

    def __len__(self) -> int:
        return len(self.channels[POSITION])

    @property
    def stop(self) -> int:
        return self.start + len(self)

    def cut(self, begin: int, end: int | None = None) -> "Block":
        """The samples from `begin` to `end`, counted from the start of this block."""
        length = len(self)
        end = length if end is None else min(end, length)
        channels = {name: values[begin:end] for name, values in self.channels.items()}
        last = self.last and end == length
        return Block(self.start + min(begin, end), channels, self.line, self.track, last)

    def pieces(self, size: int) -> list["Block"]:
        """The same samples in blocks of at most `size`."""
        return [self.cut(begin, begin + size) for begin in range(0, max(len(self), 1), size)]


def join(blocks: Sequence[Block]) -> Block:
    """Consecutive blocks with the same channels, as one."""
    first = blocks[0]
    channels = {
        name: np.concatenate([block.channels[name] for block in blocks]) for name in first.channels
    }
    return Block(first.start, channels, first.line, first.track, blocks[-1].last)
