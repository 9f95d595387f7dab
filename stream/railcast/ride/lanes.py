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
from railcast.ride.comfort import Blocks, ComfortState, History, gather
from railcast.ride.discomfort import find_discomfort
from railcast.ride.indices import ComfortRow
from railcast.ride.model import RideCard
from railcast.ride.outputs import Flag, raise_flag
from railcast.ride.peaks import PeakMeter, PeakState
from railcast.ride.prediction import Prediction
from railcast.ride.profile import RideProfile
from railcast.ride.samples import AXES, Block
from railcast.ride.sensors import Screened
from railcast.ride.spells import END, Spell, follow
from railcast.ride.trail import position_of


class Lane(msgspec.Struct, frozen=True):
    sources: list[Source]
    clock: Clock
    comfort: ComfortState
    peaks: PeakState | None = None
    defects: list[Spell] = msgspec.field(default_factory=list)  # open, and judged tick by tick
    stretches: list[Spell] = msgspec.field(default_factory=list)  # open, and judged by the block


class Past(msgspec.Struct, frozen=True):
    """What the latest blocks showed, which still counts after a break."""

    comfort: History = msgspec.field(default_factory=dict)
    agreement: Agreement = msgspec.field(default_factory=dict)


class Verdict(NamedTuple):
    comfort: list[ComfortRow]
    spells: list[Spell]  # those that opened, grew or closed


class Judge:
    def __init__(self, profile: RideProfile, card: RideCard) -> None:
        self._profile, self._card = profile, card
        self._meter = PeakMeter(profile.acceleration)

    def step(
        self, lanes: list[Lane], past: Past, screened: Screened, prediction: Prediction, final: bool
    ) -> tuple[list[Lane], Past, Verdict]:
        verdict = Verdict([], [])
        if screened.count and [lane.sources for lane in lanes] != screened.layout.lanes:
            for lane in lanes:  # a source has come or gone
                verdict.spells.extend(follow(lane.defects + lane.stretches, [], END)[1])
            lanes = [_open(sources, screened) for sources in screened.layout.lanes]
        advanced = []
        for lane in lanes:
            motion = _motion(lane.sources, screened, prediction)
            lane, past, (rows, spells) = self._advance(lane, past, motion, screened.trail, final)
            advanced.append(lane)
            verdict.comfort.extend(rows)
            verdict.spells.extend(spells)
        return advanced, past, verdict

    def _advance(
        self, lane: Lane, past: Past, motion: Motion, trail: Block, final: bool
    ) -> tuple[Lane, Past, Verdict]:
        clock, ticks = resample(lane.clock, motion, final)
        peaks, comfort, rows = lane.peaks, lane.comfort, []
        defects: list[Spell] = []
        stretches: list[Spell] = []
        if len(ticks):
            peaks, readings = self._meter.read(peaks, ticks.signals)
            defects += self._meter.find(readings, lane.sources, ticks, trail)
            comfort, history, blocks = gather(comfort, past.comfort, lane.sources, ticks, trail)
            if blocks:
                agreement, stretches = self._compare(past.agreement, lane, blocks, trail)
                stretches += find_discomfort(self._profile.comfort, blocks, trail)
                past, rows = Past(history, agreement), [row for rows in blocks.rows for row in rows]
        defects, changed = follow(lane.defects, defects, END if final else clock.sample)
        stretches, also = follow(lane.stretches, stretches, END if final else comfort.start)
        lane = Lane(lane.sources, clock, comfort, peaks, defects, stretches)
        return lane, past, Verdict(rows, changed + also)

    def _compare(
        self, agreement: Agreement, lane: Lane, blocks: Blocks, trail: Block
    ) -> tuple[Agreement, list[Spell]]:
        """Only a model of this very vehicle, at the speed it ran, should match its sensors."""
        if len(lane.sources) == 1 or self._card.reference_coach:
            return agreement, []
        return compare(self._card, agreement, blocks, trail)


def _open(sources: list[Source], screened: Screened) -> Lane:
    start_m = position_of(screened.trail, screened.start)
    return Lane(sources, Clock(screened.start), ComfortState(screened.start, start_m))


def _motion(sources: list[Source], screened: Screened, prediction: Prediction) -> Motion:
    """The samples that are due, as a lane takes them."""
    signals = np.full((len(sources), len(AXES), screened.count), np.nan, np.float32)
    flags = np.empty((len(sources), screened.count), np.uint16)
    if "predicted" in sources:
        signals[0], flags[0] = prediction.signals, prediction.flags
    if "measured" in sources:
        flags[-1] = prediction.flags & Flag.GAP.value
        signals[-1, screened.layout.measured] = _measured(screened, flags[-1])
    if "predicted" in sources and screened.layout.what_if_kmh:
        return Motion(signals, flags, np.full(screened.count, screened.layout.what_if_kmh, "f4"))
    if screened.dead is not None:  # without speed there is no time
        signals[..., screened.dead[0, screened.due]] = np.nan
        raise_flag(flags, Flag.DEAD_INPUT, screened.dead[:1, screened.due])
    return Motion(signals, flags, screened.values[0, screened.due])


def _measured(screened: Screened, flags: Array) -> Array:
    """The body's channels, whose faults are added to `flags`."""
    body = screened.layout.body_rows, screened.due
    signals = screened.values[body]
    if screened.dead is not None:
        signals[screened.dead[body]] = np.nan
        raise_flag(flags, Flag.DEAD_INPUT, screened.dead[body])
    if screened.stuck is not None:
        raise_flag(flags, Flag.STUCK_INPUT, screened.stuck[body])
    if len(signals) < len(AXES):
        flags |= Flag.ABSENT_AXIS.value
    return signals
