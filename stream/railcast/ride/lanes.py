"""The fourth stage: motion goes from distance into time, where it is judged.

Predicted and measured motion share a lane, and so a clock, unless a what-if speed parts them.
"""

from typing import NamedTuple

import msgspec
import numpy as np

from railcast.alerts import Source
from railcast.common import Array
from railcast.ride.agreement import Agreement, compare
from railcast.ride.clock import Clock, Motion, resample
from railcast.ride.comfort import ComfortState, find_discomfort, gather
from railcast.ride.indices import ComfortRow
from railcast.ride.layout import Layout
from railcast.ride.model import RideCard
from railcast.ride.outputs import Flag
from railcast.ride.peaks import PeakMeter, PeakState
from railcast.ride.prediction import Prediction, raise_flag
from railcast.ride.profile import RideProfile
from railcast.ride.samples import AXES, POSITION, Block
from railcast.ride.sensors import Screened
from railcast.ride.spells import END, Spell, follow


class Lane(msgspec.Struct, frozen=True):
    sources: list[Source]
    clock: Clock
    comfort: ComfortState
    peaks: PeakState | None = None
    defects: list[Spell] = msgspec.field(default_factory=list)  # open, and judged tick by tick
    stretches: list[Spell] = msgspec.field(default_factory=list)  # open, and judged by the block


class Past(msgspec.Struct, frozen=True):
    """The latest blocks, which still count after a break."""

    cc: dict[Source, Array] = msgspec.field(default_factory=dict)
    agreement: Agreement = msgspec.field(default_factory=dict)


class Judged(NamedTuple):
    comfort: list[ComfortRow]
    spells: list[Spell]  # those that opened, grew or closed


def open_lanes(layout: Layout, trail: Block, start: int) -> list[Lane]:
    start_m = float(trail.channels[POSITION][start - trail.start])
    return [Lane(group, Clock(start), ComfortState(start, start_m)) for group in grouped(layout)]


def grouped(layout: Layout) -> list[list[Source]]:
    if layout.what_if_kmh or not layout.sources:
        return [[source] for source in layout.sources]
    return [layout.sources]


def motion_of(
    sources: list[Source], layout: Layout, screened: Screened, span: slice, prediction: Prediction
) -> Motion:
    """The samples of `span` as a lane takes them."""
    speed = screened.values[0, span]
    signals = np.full((len(sources), len(AXES), len(speed)), np.nan, np.float32)
    flags = np.empty((len(sources), len(speed)), np.uint16)
    if "predicted" in sources:
        signals[0], flags[0] = prediction.signals, prediction.flags
    if "measured" in sources:
        signals[-1], flags[-1] = _measured(layout, screened, span)
        flags[-1] |= prediction.flags & Flag.GAP.value
    if layout.what_if_kmh and "predicted" in sources:
        return Motion(signals, flags, np.full_like(speed, layout.what_if_kmh))
    if screened.dead is not None:  # without speed there is no time
        signals[..., screened.dead[0, span]] = np.nan
        raise_flag(flags, Flag.DEAD_INPUT, screened.dead[:1, span])
    return Motion(signals, flags, speed)


def _measured(layout: Layout, screened: Screened, span: slice) -> tuple[Array, Array]:
    body = screened.values[layout.body_rows, span]
    flags = np.zeros(body.shape[1], np.uint16)
    if screened.dead is not None:
        dead = screened.dead[layout.body_rows, span]
        body[dead] = np.nan
        raise_flag(flags, Flag.DEAD_INPUT, dead)
    if screened.stuck is not None:
        raise_flag(flags, Flag.STUCK_INPUT, screened.stuck[layout.body_rows, span])
    if len(body) == len(AXES):
        return body, flags
    signals = np.full((len(AXES), len(flags)), np.nan, np.float32)
    signals[layout.measured] = body
    return signals, flags | Flag.ABSENT_AXIS.value


class Judge:
    def __init__(self, profile: RideProfile, card: RideCard) -> None:
        self._profile, self._card = profile, card
        self._meter = PeakMeter(profile.acceleration)

    def step(
        self, lane: Lane, past: Past, motion: Motion, trail: Block, final: bool
    ) -> tuple[Lane, Past, Judged]:
        clock, ticks, samples = resample(lane.clock, motion, final)
        peaks, comfort = lane.peaks, lane.comfort
        rows: list[ComfortRow] = []
        defects: list[Spell] = []
        stretches: list[Spell] = []
        if len(ticks):
            peaks, readings = self._meter.read(peaks, ticks.signals)
            defects += self._meter.find(readings, lane.sources, ticks, samples, trail)
            comfort, cc, blocks = gather(comfort, past.cc, lane.sources, ticks, samples, trail)
            if blocks:
                rows = [row for block in zip(*blocks.rows, strict=True) for row in block]
                agreement = past.agreement
                if len(lane.sources) > 1 and not self._card.reference_coach:
                    agreement, stretches = compare(self._card, agreement, blocks, trail)
                stretches += find_discomfort(self._profile.comfort, blocks, trail)
                past = Past(cc, agreement)
        defects, changed = follow(lane.defects, defects, END if final else clock.sample)
        stretches, also = follow(lane.stretches, stretches, END if final else comfort.start)
        lane = Lane(lane.sources, clock, comfort, peaks, defects, stretches)
        return lane, past, Judged(rows, changed + also)
