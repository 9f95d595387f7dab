"""What a step of the ride engine gives back."""

from enum import IntFlag

import msgspec

from railcast.alerts import RideAlert
from railcast.ride.indices import ComfortRow
from railcast.ride.samples import Block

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


def describe_flags(flags: int) -> str:
    """Flags in words, as `warm_up gap`."""
    return " ".join(str(flag.name).lower() for flag in Flag(flags))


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
    counts: Counts
