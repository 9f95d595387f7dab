"""From samples every 0.25 m to the ticks of a clock, and back, by linear interpolation.

Time is counted in ticks, in float64. Its steps are float32, so their sums are exact, and ticks
fall in the same places however a run is cut into blocks.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from railcast.ride.samples import SPACING_M
from railcast_training.graph import Graph, Value

SLOWEST_KMH = 15.0  # a crawl is timed as this speed, which bounds the ticks that a sample makes
FASTEST_KMH = 400.0
LEAST_RATE_HZ = 72
SLOW_SHARE = 0.125


@dataclass(frozen=True)
class Clock:
    rate_hz: int

    @classmethod
    def suiting(cls, speeds: Tensor) -> "Clock":
        """Ticks are what inference pays for: allow one in two samples, except on slow track."""
        slow_kmh = float(np.quantile(speeds.numpy(), SLOW_SHARE))
        return cls(max(round(slow_kmh / 3.6 / SPACING_M / 2), LEAST_RATE_HZ))

    @property
    def tick_kmh(self) -> float:
        """The speed that makes one tick a sample."""
        return self.rate_hz * SPACING_M * 3.6

    @property
    def latency(self) -> int:
        """How many samples an output waits, to be sure of the tick that follows it."""
        return math.floor(FASTEST_KMH / self.tick_kmh) + 1


class Ticks:
    """The ticks of whole runs, from `speed` [batch, sample]. Faster runs are padded at the end."""

    def __init__(self, clock: Clock, speed: Tensor) -> None:
        steps = torch.tensor(clock.tick_kmh) / speed
        times = steps.double().cumsum(1)
        ticks = torch.arange(times.max().item() + 1, dtype=torch.double).repeat(len(speed), 1)
        self._following = torch.searchsorted(times[:, :-1].contiguous(), ticks, right=True)
        step = steps.gather(1, self._following)
        self._early = (times.gather(1, self._following) - ticks).float().clamp(min=0) / step
        self._outputs = torch.nn.functional.pad(times, (clock.latency, 0))[:, : -clock.latency]
        self.pace = step.T[..., None]  # [tick, batch, 1], in ticks a sample

    def to_time(self, signals: Tensor) -> Tensor:
        """[batch, channel, 1 + sample], led by the sample before, to [tick, batch, channel]."""
        return _interpolate(signals.permute(2, 0, 1), self._following, 1 - self._early)

    def to_distance(self, signals: Tensor) -> Tensor:
        """[tick, batch, channel] to [batch, channel, sample], late by the clock's latency."""
        times = self._outputs
        return _interpolate(signals, times.long(), times.frac().float()).permute(1, 2, 0)


class BlockTicks:
    """`Ticks` in a graph, for one block of a stream, from `speed` [batch, 1, sample].

    The clock's memory is the times of the last few samples, counted from the next tick.
    """

    def __init__(self, graph: Graph, clock: Clock, speed: Value) -> None:
        self._graph, self._clock = graph, clock
        past = graph.memory("clock", 1, clock.latency, dtype=np.float64)
        steps = graph.Div(clock.tick_kmh, speed)
        times = graph.CumSum(steps.astype(np.float64), 2) + past[:, :, -1:]
        line = graph.Concat(past, times, axis=2)
        passed = graph.Ceil(times).astype(np.int64)  # how many ticks come before each sample
        self._count = passed[:, :, -1:]
        graph.remember(past, line[:, :, -clock.latency :] - self._count.astype(np.float64))

        # ONNX has no sorted search, but the running sum of a histogram is one.
        ticks = graph.Range(0, graph.ReduceMax(self._count, keepdims=0) + 1, 1)
        passed = passed[:, :, :-1]
        zeros, ones = self._count * 0 * ticks, graph.Clip(passed, 1, 1)
        histogram = graph.ScatterElements(zeros, passed, ones, axis=2, reduction="add")
        following = graph.CumSum(histogram, 2)
        step = graph.GatherElements(steps, following, axis=2)
        early = graph.GatherElements(times, following, axis=2) - ticks.astype(np.float64)
        self._early = (early.astype(np.float32) / step).permute(0, 2, 1)
        self._following = following.permute(0, 2, 1)
        self._outputs = line[:, :, : -clock.latency]
        self.pace = step.permute(2, 0, 1)
        self.count = graph.Reshape(self._count, [-1]).astype(np.int32)

    def to_time(self, signals: Value) -> Value:
        rows = signals.permute(0, 2, 1)
        before, after = (
            self._graph.GatherND(rows, place, batch_dims=1)
            for place in (self._following, self._following + 1)
        )
        return (after + (before - after) * self._early).permute(1, 0, 2)

    def to_distance(self, signals: Value, channels: int) -> Value:
        graph = self._graph
        kept = math.ceil(self._clock.latency * self._clock.tick_kmh / SLOWEST_KMH) + 1
        past = graph.memory("outputs", channels, kept)
        line = graph.Concat(past, signals.permute(1, 2, 0), axis=2)

        def read(places: Value, offsets: list[int]) -> Value:
            return graph.GatherElements(line, places + np.tile(offsets, (channels, 1)), axis=2)

        graph.remember(past, read(self._count, list(range(kept))))
        whole = graph.Floor(self._outputs)
        places, share = whole.astype(np.int64), (self._outputs - whole).astype(np.float32)
        before, after = read(places, [kept]), read(places, [kept + 1])
        return before + (after - before) * share


def _interpolate(signals: Tensor, before: Tensor, share: Tensor) -> Tensor:
    """`signals` [place, batch, channel] at the places `before + share` [batch, new place]."""
    _, batch, channels = signals.shape
    rows = signals.reshape(-1, channels)
    index = (before.T * batch + torch.arange(batch)).flatten()
    first, second = rows.index_select(0, index), rows.index_select(0, index + batch)
    return first.lerp(second, share.T.reshape(-1, 1)).view(-1, batch, channels)
