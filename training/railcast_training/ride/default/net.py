"""The whole net. Each part has `forward`, for training, and `lower`, which writes it in a graph.

samples ─▶ Track, Traction ─▶ to time ─▶ Suspension ─▶ Tsf ─▶ to distance ─▶ predicted
"""

from collections.abc import Mapping, Sequence

import onnx
import torch
from torch import Tensor, nn

from railcast.ride.samples import SPEED
from railcast_training.graph import Graph
from railcast_training.ride.data import Scaling, column
from railcast_training.ride.default.clock import FASTEST_KMH, SLOWEST_KMH, BlockTicks, Clock, Ticks
from railcast_training.ride.default.suspension import SpeedBasis, Suspension
from railcast_training.ride.default.track import TRACTION, Track, Traction
from railcast_training.ride.default.tsf import Tsf
from railcast_training.ride.default.wiring import deal
from railcast_training.ride.task import Task

WHEELS = 16
LIMIT_SIGMAS = 50
GREATEST_MS2 = 30.0


class TwoClockTsf(nn.Module):
    """`axes` names each axis's inputs. `look_ahead` is the user's, in samples."""

    def __init__(self, task: Task, axes: Mapping[str, Sequence[str]], look_ahead: int) -> None:
        super().__init__()
        speeds = torch.tensor(column(task.training, SPEED)).clamp(SLOWEST_KMH, FASTEST_KMH)
        self.clock = Clock.suiting(speeds)
        self.look_ahead = look_ahead + self.clock.latency
        self.speed = SpeedBasis(self.clock.tick_kmh / speeds)
        self.spread = torch.tensor(Scaling.fit(task.training, [*task.targets.values()]).spread)[
            :, None
        ]

        sources = {
            axis: frozenset([*names, TRACTION] if axis == "longitudinal" else names)
            for axis, names in axes.items()
        }
        scaling = Scaling.fit(task.training, task.inputs)
        self.low = torch.tensor(scaling.mean - LIMIT_SIGMAS * scaling.spread)[:, None]
        self.high = torch.tensor(scaling.mean + LIMIT_SIGMAS * scaling.spread)[:, None]
        self.low[0], self.high[0] = SLOWEST_KMH, FASTEST_KMH
        stacks = (torch.tensor(stretch.stack(task.inputs)) for stretch in task.training)
        runs = [stack.clamp(self.low, self.high)[None] for stack in stacks]

        self.track = Track(runs, task.inputs, deal(sources, WHEELS), look_ahead)
        self.traction = Traction([run[:, :1] for run in runs])
        drives = self.track.sources + self.traction.sources
        self.suspension = Suspension(self.clock, self.speed, drives, sources)
        self.tsf = Tsf(self.suspension.sources, sources)

    def forward(self, samples: Tensor) -> Tensor:
        """Whole runs from a cold start: [batch, input, sample] to [batch, axis, sample]."""
        samples = samples.clamp(self.low, self.high)
        ticks = Ticks(self.clock, samples[:, 0])
        drives = torch.cat([self.track(samples), self.traction(samples[:, :1])], dim=1)
        signals = self.suspension(self.speed(ticks.pace), ticks.to_time(drives))
        predicted = ticks.to_distance(self.tsf(signals)) * self.spread
        return predicted.clamp(-GREATEST_MS2, GREATEST_MS2)

    @torch.no_grad()
    def lower(self) -> onnx.ModelProto:
        """`forward`, on one block of a stream."""
        graph, axes = Graph(), len(self.spread)
        samples = graph.input("samples", ["batch", len(self.low), "sample"])
        samples = graph.Min(graph.Max(samples, self.low), self.high)
        ticks = BlockTicks(graph, self.clock, samples[:, :1])
        wheels, cold = self.track.lower(graph, "track", samples)
        traction, _ = self.traction.lower(graph, "traction", samples[:, :1])
        drives = ticks.to_time(graph.Concat(wheels, traction, axis=1))
        speed = self.speed.lower(graph, ticks.pace)
        signals = self.suspension.lower(graph, speed, drives, ticks.count, cold.permute(1, 0, 2))
        outputs = self.tsf.lower(graph, signals, ticks.count)
        predicted = ticks.to_distance(outputs, axes) * self.spread
        predicted = graph.Clip(predicted, -GREATEST_MS2, GREATEST_MS2)
        graph.output("predicted", predicted, ["batch", axes, "sample"])
        return graph.model()
