"""The model runs again round a defect, to find its cause and a speed at which it passes."""

from math import ceil
from typing import NamedTuple

import numpy as np

from railcast.common import Array
from railcast.ride.clock import Clock, Motion, resample
from railcast.ride.layout import Layout
from railcast.ride.model import RideModel
from railcast.ride.peaks import PeakMeter
from railcast.ride.prediction import model_inputs, warm_up
from railcast.ride.profile import AccelerationRule
from railcast.ride.samples import AXES, SPEED, Block
from railcast.ride.sensors import screen
from railcast.ride.spells import CELL

GRID_KMH = 10
BEFORE = 160  # samples judged before the peak, as at a lower speed it comes nearer its cause
AFTER = CELL  # and after it: as many as have always come by the time that its alert closes
BATCH = 6  # speeds tried at once, from the lowest up


class Advice(NamedTuple):
    blamed_channel: str | None = None
    speed_kmh: float | None = None
    no_speed_passes: bool = False
    rationed: bool = False  # none is given, because worse defects have had the time


class Rerun:
    """A trial passes if it keeps under every level of `rule`."""

    def __init__(self, model: RideModel, rule: AccelerationRule) -> None:
        self.rule, self._model, self._meter = rule, model, PeakMeter([rule])
        inputs = [channel.name for channel in model.card.inputs]
        self._suspects = {n: inputs.index(n) for n in model.card.axes[rule.axis] if n != SPEED}

    def span(self, peak: int) -> tuple[int, int]:
        """The samples that are needed, as a start and a stop."""
        return peak - BEFORE - warm_up(self._model), peak + AFTER + self._model.card.look_ahead

    def advise(self, window: Block, peak: int, speed: float) -> Advice:
        layout = Layout(self._model.card, window.channels, speed)
        row = layout.speed_input
        trained = row is None or layout.low[row, 0] <= speed <= layout.high[row, 0]
        if not trained or AXES.index(self.rule.axis) not in layout.predicted:
            return Advice()
        inputs = model_inputs(screen(layout, window, window.start, window.stop))
        judged = max(peak - BEFORE - window.start, warm_up(self._model))
        blamed = self._blame(inputs, speed, judged)
        if row is None:
            return Advice(blamed)
        lowest = max(ceil(layout.low[row, 0] / GRID_KMH), 1) * GRID_KMH
        grid = np.arange(lowest, speed, GRID_KMH, dtype=float)
        passing = self._count_passing(inputs, row, grid, judged)
        if not passing:
            return Advice(blamed, no_speed_passes=True)
        return Advice(blamed, float(grid[passing - 1]))

    def _blame(self, inputs: Array, speed: float, judged: int) -> str:
        """The channel that lowers the peak the most by being made perfect."""
        trials = np.repeat(inputs[None], len(self._suspects), axis=0)
        trials[np.arange(len(trials)), [*self._suspects.values()]] = 0
        return [*self._suspects][np.argmin(self._excess(self._predict(trials), speed, judged))]

    def _count_passing(self, inputs: Array, row: int, grid: Array, judged: int) -> int:
        """How many of the speeds pass before one fails: a higher one might pass, but is no use."""
        for begin in range(0, len(grid), BATCH):
            speeds = grid[begin : begin + BATCH]
            trials = np.repeat(inputs[None], len(speeds), axis=0)
            trials[:, row] = speeds[:, None]
            for n, predicted in enumerate(self._predict(trials)):
                if self._excess(predicted[None], speeds[n], judged)[0] >= 1:
                    return begin + n
        return len(grid)

    def _predict(self, trials: Array) -> Array:
        card = self._model.card
        _, outputs = self._model.step(self._model.at_rest(len(trials)), trials)
        return outputs[:, [*card.axes].index(self.rule.axis), card.look_ahead :]

    def _excess(self, predicted: Array, speed: float, judged: int) -> Array:
        """Each trial's highest reading from sample `judged` on, as a share of its limit."""
        flags, speeds = np.zeros(predicted.shape, np.uint16), np.full(predicted.shape[1], speed)
        _, ticks = resample(Clock(0), Motion(predicted[:, None], flags, speeds), final=True)
        _, readings = self._meter.read(None, ticks.signals.repeat(len(AXES), axis=1))
        excess = (readings / self._meter.lowest_limits)[..., ticks.samples >= judged]
        return np.asarray(excess.max(axis=(1, 2), initial=0))
