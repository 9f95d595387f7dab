"""What a step of the ride engine gives back."""

from collections.abc import Iterator
from enum import IntFlag

import msgspec
import numpy as np

from railcast.alerts import RideAlert
from railcast.common import Array
from railcast.ride.indices import ComfortRow
from railcast.ride.model import RideCard
from railcast.ride.samples import SPACING_M, SPEED, Block, join

FLAGS = "flags"  # the channel of the predictions that holds each sample's `Flag`s


class Flag(IntFlag):
    """Why a sample is to be doubted."""

    WARM_UP = 1
    GAP = 2  # the first sample after a break in the track or in the stream
    MISSING_INPUT = 4
    DEAD_INPUT = 8  # missing for too long to be bridged
    STUCK_INPUT = 16
    SPEED_OUT_OF_RANGE = 32
    INPUT_OUT_OF_RANGE = 64
    OPPOSITE_CANT = 128
    ABSENT_AXIS = 256


OUT_OF_RANGE = int(Flag.SPEED_OUT_OF_RANGE | Flag.INPUT_OUT_OF_RANGE)


def raise_flag(flags: Array, flag: Flag, masks: Array) -> None:
    """Set `flag` on the samples where any of `masks` [mask, sample] holds."""
    flags |= masks.any(axis=0) * np.uint16(flag)


def describe_flags(flags: int) -> str:
    """Flags in words, as `warm_up gap`."""
    return " ".join(str(flag.name).lower() for flag in Flag(flags))


def count_out_of_range(flags: Array) -> Array:
    """How many samples are out of range in speed, and how many in any other input."""
    kinds = (Flag.SPEED_OUT_OF_RANGE, Flag.INPUT_OUT_OF_RANGE)
    return np.array([np.count_nonzero(flags & int(kind)) for kind in kinds])


def describe_out_of_range(card: RideCard, counts: Array) -> Iterator[str]:
    speed_m, other_m = counts * SPACING_M
    if speed_m:
        trained = next(channel for channel in card.inputs if channel.name == SPEED)
        yield (
            f"Speed is outside the model's trained {trained.low:.0f} to {trained.high:.0f} km/h "
            f"over {speed_m:,.0f} m. Predictions there are less sure, and get no advisory speed."
        )
    if other_m:
        yield f"Input other than speed is outside the model's trained range over {other_m:,.0f} m."


class Counts(msgspec.Struct, frozen=True):
    """What became of a block's samples."""

    accepted: int = 0
    repeated: int = 0  # seen before, and dropped
    conflicting: int = 0  # seen before with other values; the first stand
    late: int = 0  # came after they were given up as missing, and dropped
    missing: int = 0  # skipped between the block before and this one


class RideOutputs(msgspec.Struct, frozen=True):
    """Repeats are told by `start` in predictions, and by `source` and `start` in comfort."""

    predictions: list[Block]  # they trail the input by the look-ahead; one, but for a gap
    comfort: list[ComfortRow]
    alerts: list[RideAlert]
    counts: Counts = Counts()


def merge(parts: list[RideOutputs], counts: Counts) -> RideOutputs:
    """The outputs of a step's parts as one, with as few blocks as can hold the predictions."""
    runs: list[list[Block]] = []
    for block in (block for part in parts for block in part.predictions):
        if runs and _continues(runs[-1][-1], block):
            runs[-1].append(block)
        elif len(block) or block.last:
            runs.append([block])
    return RideOutputs(
        [join(run) if len(run) > 1 else run[0] for run in runs],
        [row for part in parts for row in part.comfort],
        [alert for part in parts for alert in part.alerts],
        counts,
    )


def _continues(earlier: Block, later: Block) -> bool:
    same = (earlier.line, earlier.track, earlier.stop) == (later.line, later.track, later.start)
    return same and earlier.channels.keys() == later.channels.keys()
