"""The fifth stage: the model runs again round a defect, for its cause and a speed to pass it."""

from math import ceil
from typing import NamedTuple

import msgspec
import numpy as np

from railcast.common import Array
from railcast.ride.clock import Clock, Motion, resample
from railcast.ride.layout import Layout
from railcast.ride.model import RideModel
from railcast.ride.peaks import PeakMeter
from railcast.ride.prediction import model_inputs, warm_up
from railcast.ride.profile import AccelerationRule, RideProfile
from railcast.ride.samples import AXES, GEOMETRY, SPEED, Block
from railcast.ride.sensors import screen
from railcast.ride.spells import CELL, Spell
from railcast.ride.trail import detach

GRID_KMH = 10
BEFORE = 160  # samples judged before the peak, as at a lower speed it comes nearer its cause
AFTER = CELL  # and after it: as many as have always come by the time that its alert closes
BATCH = 6  # speeds tried at once, from the lowest up
HORIZON = 400_000  # samples, 100 km, over which the work is bounded


class Advice(NamedTuple):
    blamed_channel: str | None = None
    speed_kmh: float | None = None
    no_speed_passes: bool = False


class AdviceState(msgspec.Struct, frozen=True):
    # For each rule with an open alert, the input round its peak, which the trail may outrun.
    windows: dict[str, Block] = msgspec.field(default_factory=dict)
    # The latest defects that got advice: where each ended, and its value over the limit.
    advised: list[tuple[int, float]] = msgspec.field(default_factory=list)


class Adviser:
    def __init__(self, model: RideModel, profile: RideProfile, per_100_km: int) -> None:
        self._model, self._per_100_km = model, per_100_km
        self._inputs = [channel.name for channel in model.card.inputs]
        # What the model reads beside the track would itself change with the speed.
        supported = {a for a, names in model.card.axes.items() if {*names} <= {SPEED, *GEOMETRY}}
        self._rules = {
            rule.name: msgspec.structs.replace(rule, levels=levels)
            for rule in profile.acceleration
            if rule.axis in supported and (levels := [n for n in rule.levels if n.advise])
        }
        self._meters = {name: PeakMeter([rule]) for name, rule in self._rules.items()}

    def step(
        self,
        state: AdviceState,
        changed: list[Spell],
        ongoing: list[Spell],
        trail: Block,
        first: int,
    ) -> tuple[AdviceState, list[tuple[Spell, Advice]]]:
        """Each spell that changed, with its advice, on a leg that began at sample `first`."""
        if not (changed or ongoing):
            return state, []
        advised, results = state.advised, []
        # In the order that they end, so that the cuts cannot change which of them get advice.
        for spell in sorted(changed, key=lambda spell: (spell.until, spell.subject)):
            advice = Advice()
            if spell.closed and self._calls_for_advice(spell):
                advised, granted = self._ration(advised, spell)
                if granted and (window := self._window(state, spell, trail, first)):
                    advice = self._advise(spell, window)
            results.append((spell, advice))
        windows = {
            spell.finding.rule: window
            for spell in filter(self._calls_for_advice, ongoing)
            if (window := self._window(state, spell, trail, first))
        }
        return AdviceState(windows, advised), results

    def _calls_for_advice(self, spell: Spell) -> bool:
        rule = self._rules.get(spell.finding.rule)
        levels = [level.name for level in rule.levels] if rule else []
        return spell.finding.source == "predicted" and spell.finding.level in levels

    def _window(self, state: AdviceState, spell: Spell, trail: Block, first: int) -> Block | None:
        """The input round the peak; None only if it was lost to a change of model or profile."""
        begin = max(spell.peak - BEFORE - warm_up(self._model), first)
        if begin < trail.start:
            return state.windows.get(spell.finding.rule)
        end = spell.peak + AFTER + self._model.card.look_ahead
        return detach(trail.cut(begin - trail.start, end - trail.start))

    def _ration(
        self, advised: list[tuple[int, float]], spell: Spell
    ) -> tuple[list[tuple[int, float]], bool]:
        """Advise on a defect if it ranks among the worst of the last 100 km."""
        excess = (spell.finding.value or 0) / self._rules[spell.finding.rule].levels[0].limit
        recent = [(end, other) for end, other in advised if end > spell.until - HORIZON]
        worse = sum(other >= excess for _, other in recent)
        # Once the allowance is spent the bar rises, until only a new worst defect clears it; and
        # there is an end even to those.
        allowance, spent = self._per_100_km, len(recent)
        if worse >= max(min(allowance, 2 * allowance - spent), 1) or spent >= 3 * allowance:
            return recent, False
        return [*recent, (spell.until, excess)], True

    def _advise(self, spell: Spell, window: Block) -> Advice:
        rule, speed = self._rules[spell.finding.rule], spell.finding.speed_kmh
        layout = Layout(self._model.card, window.channels, speed)
        if speed is None or AXES.index(rule.axis) not in layout.predicted:
            return Advice()
        row = layout.speed_input
        if row is not None and not layout.low[row, 0] <= speed <= layout.high[row, 0]:
            return Advice()
        inputs = model_inputs(screen(layout, window, window.start, window.stop))
        judged = max(spell.peak - BEFORE - window.start, warm_up(self._model))
        blamed = self._blame(rule, inputs, speed, judged)
        if row is None:
            return Advice(blamed)
        lowest = max(ceil(layout.low[row, 0] / GRID_KMH), 1) * GRID_KMH
        grid = np.arange(lowest, speed, GRID_KMH, dtype=float)
        passing = self._count_passing(rule, inputs, row, grid, judged)
        if not passing:
            return Advice(blamed, no_speed_passes=True)
        return Advice(blamed, float(grid[passing - 1]))

    def _blame(
        self, rule: AccelerationRule, inputs: Array, speed: float, judged: int
    ) -> str | None:
        """The channel whose making perfect lowers the peak the most."""
        suspects = [name for name in self._model.card.axes[rule.axis] if name != SPEED]
        trials = np.repeat(inputs[None], len(suspects), axis=0)
        for trial, name in zip(trials, suspects, strict=True):
            trial[self._inputs.index(name)] = 0
        excess = self._excess(rule, self._predict(rule, trials), speed, judged)
        return suspects[np.argmin(excess)]

    def _count_passing(
        self, rule: AccelerationRule, inputs: Array, row: int, grid: Array, judged: int
    ) -> int:
        """How many of the speeds pass before one fails: a higher one might pass, but is no use."""
        for begin in range(0, len(grid), BATCH):
            speeds = grid[begin : begin + BATCH]
            trials = np.repeat(inputs[None], len(speeds), axis=0)
            trials[:, row] = speeds[:, None]
            for n, predicted in enumerate(self._predict(rule, trials)):
                if self._excess(rule, predicted[None], speeds[n], judged)[0] >= 1:
                    return begin + n
        return len(grid)

    def _predict(self, rule: AccelerationRule, trials: Array) -> Array:
        card = self._model.card
        _, outputs = self._model.step(self._model.at_rest(len(trials)), trials)
        return outputs[:, list(card.axes).index(rule.axis), card.look_ahead :]

    def _excess(self, rule: AccelerationRule, predicted: Array, speed: float, judged: int) -> Array:
        """Each trial's highest reading from sample `judged` on, as a share of its limit."""
        trials, length = predicted.shape
        flags = np.zeros((trials, length), np.uint16)
        motion = Motion(predicted[:, None], flags, np.full(length, speed))
        _, ticks = resample(Clock(0), motion, final=True)
        meter = self._meters[rule.name]
        _, readings = meter.read(
            None, np.broadcast_to(ticks.signals, (trials, len(AXES), len(ticks)))
        )
        excess = (readings / meter.lowest_limits)[..., ticks.samples >= judged]
        return np.asarray(excess.max(axis=(1, 2), initial=0))
