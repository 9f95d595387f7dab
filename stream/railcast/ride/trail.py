"""The trail: the latest raw samples of a leg, which every stage may look back on."""

from collections.abc import Iterable
from datetime import UTC, datetime
from math import isfinite

import msgspec
import numpy as np

from railcast.common import Array
from railcast.ride.samples import POSITION, Block, channel_dtype

LENGTH = 672  # samples: the longest warm-up, and the window round a defect that advice needs
LATEST_TIME = 2**32  # in seconds; anything later is not a time


class Place(msgspec.Struct, frozen=True):
    """Where and when a sample was taken, as far as the run says."""

    position_m: float
    time: datetime | None = None
    latitude: float | None = None
    longitude: float | None = None


def extend(trail: Block, block: Block) -> Block:
    """`trail` and then `block`. A channel that only one of them has is missing from the other."""
    earlier, later = trail.channels, block.channels
    if earlier.keys() != later.keys():
        earlier, later = _blanks(later, len(trail)) | earlier, _blanks(earlier, len(block)) | later
    channels = {name: np.concatenate((values, later[name])) for name, values in earlier.items()}
    return Block(trail.start, channels, trail.line, trail.track)


def trim(trail: Block, reported: int) -> Block:
    """Forget what lies too far behind the sample `reported`."""
    excess = max(reported - LENGTH - trail.start, 0)
    kept = trail.cut(excess)
    return detach(kept) if excess > LENGTH else kept


def detach(block: Block) -> Block:
    """A copy, so that state does not keep a large block alive through a view of it."""
    channels = {name: values.copy() for name, values in block.channels.items()}
    return Block(block.start, channels, block.line, block.track)


def position_of(trail: Block, sample: int) -> float:
    return float(trail.channels[POSITION][sample - trail.start])


def place_of(trail: Block, sample: int) -> Place:
    def known(name: str) -> float | None:
        values = trail.channels.get(name)
        if values is None or not isfinite(value := values[sample - trail.start]):
            return None
        return float(value)

    seconds = known("time")
    time = datetime.fromtimestamp(seconds, UTC) if seconds and 0 < seconds < LATEST_TIME else None
    return Place(position_of(trail, sample), time, known("latitude"), known("longitude"))


def _blanks(names: Iterable[str], samples: int) -> dict[str, Array]:
    return {name: np.full(samples, np.nan, channel_dtype(name)) for name in names}
