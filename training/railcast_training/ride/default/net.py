"""The whole net, once in torch for training and once as a graph for streams.

    samples ─▶ delay lines in distance ─▶ clock ─▶ forces and modes in turn ─▶ TSF ─▶ distance

Every layer reads all the signals before it, so a linear path runs from the wheels to the output.
"""

import math
from collections.abc import Mapping, Sequence

import onnx
import torch
from torch import Tensor, nn

from railcast.ride.samples import SPEED
from railcast_training.graph import Graph
from railcast_training.ride.data import Recording, column
from railcast_training.ride.default.clock import FASTEST_KMH, SLOWEST_KMH, BlockTicks, Clock, Ticks
from railcast_training.ride.default.suspension import Forces, Modes
from railcast_training.ride.default.track import TRACTION, Track
from railcast_training.ride.default.wiring import Wires, deal
from railcast_training.ride.feedback import closed_loop, lower_closed_loop

WHEELS = 16
CONTACT_FORCES = 16
STAGES = ((13, 24), (6, 16))  # modes, forces
TSF_UNITS = 6
FEEDBACK_LAGS = 2
LOOP_GAIN = 0.8  # at most, so an error in the fed-back outputs always dies away
SPEED_KNOTS = 5
LEAST_RATE_HZ = 72
GREATEST_MS2 = 30.0
SATURATED = 20.0  # tanh of this is exactly 1


class TwoClockTsf(nn.Module):
    """`axes` names each axis's inputs, and `spread` is each one's size in m/s²."""

    def __init__(
        self,
        inputs: Sequence[str],
        axes: Mapping[str, Sequence[str]],
        spread: Tensor,
        training: Sequence[Recording],
        look_ahead: int = 0,
    ) -> None:
        super().__init__()
        speeds = torch.tensor(column(training, SPEED)).clamp(SLOWEST_KMH, FASTEST_KMH)
        self.clock = _clock_for(speeds)
        self.look_ahead = look_ahead + self.clock.latency
        self.spread = spread[:, None]
        self.paces = [self.clock.tick_kmh / speed.item() for speed in (speeds.max(), speeds.min())]
        self.slopes, self.offsets = _speed_basis(*self.paces)

        sources = {
            axis: frozenset([*names, TRACTION] if axis == "longitudinal" else names)
            for axis, names in axes.items()
        }
        newest = deal(sources, WHEELS)
        signals = [frozenset([SPEED])] * len(self.slopes)
        self.track = Track(inputs, training, newest, look_ahead)
        self.gains = Wires(signals, newest, gain=0)
        self.gains.free.data[:, 0] = 1
        self.contact = Forces(signals + newest, deal(sources, CONTACT_FORCES))
        newest = newest + self.contact.sources
        signals += newest
        self.stages = []
        for mode_count, force_count in STAGES:
            modes = Modes(self.clock, newest, deal(sources, mode_count))
            forces = Forces(signals + modes.sources, deal(sources, force_count))
            newest = forces.sources
            signals += modes.sources + newest
            self.stages.append((modes, forces))
        self.layers = nn.ModuleList(layer for stage in self.stages for layer in stage)

        units, outputs = deal(sources, TSF_UNITS), list(sources.values())
        self.drive, self.bypass = Wires(signals, units), Wires(signals, outputs, gain=0.06)
        self.feedback = Wires(outputs * FEEDBACK_LAGS, units, gain=0.25)
        self.readout = Wires(units, outputs, gain=0.15)

    def forward(self, samples: Tensor) -> Tensor:
        """Whole runs from a cold start: [batch, input, sample] to [batch, axis, sample]."""
        samples = self.track.limit(samples)
        ticks = Ticks(self.clock, samples[:, 0])
        speed = torch.tanh(ticks.pace.clamp(*self.paces).log() * self.slopes + self.offsets)
        wheels = ticks.to_time(self.track(samples)) * self.gains(speed)
        newest = torch.cat([wheels, self.contact(torch.cat([speed, wheels], dim=2))], dim=2)
        signals = [speed, newest]
        for modes, forces in self.stages:
            known = torch.cat([*signals, modes(newest)], dim=2)
            newest = forces(known)
            signals = [known, newest]
        driven = torch.cat(signals, dim=2) @ self._entry()
        outputs = closed_loop(driven[..., :TSF_UNITS], driven[..., TSF_UNITS:], *self._loop())
        return (ticks.to_distance(outputs) * self.spread).clamp(-GREATEST_MS2, GREATEST_MS2)

    @torch.no_grad()
    def lower(self) -> onnx.ModelProto:
        """`forward`, line for line, on one block of a stream."""
        graph, axes = Graph(), len(self.spread)
        samples = graph.input("samples", ["batch", len(self.track.low), "sample"])
        samples = graph.Min(graph.Max(samples, self.track.low), self.track.high)
        ticks = BlockTicks(graph, self.clock, samples[:, :1])
        pace = graph.Log(graph.Clip(ticks.pace, *self.paces))
        speed = graph.Tanh(pace @ self.slopes[None] + self.offsets)
        wheels, cold = self.track.lower(graph, samples)
        wheels = ticks.to_time(wheels) * (speed @ self.gains.weight.T)
        contact = self.contact.lower(graph, graph.Concat(speed, wheels, axis=2))
        newest = graph.Concat(wheels, contact, axis=2)
        signals, cold = [speed, newest], cold.permute(1, 0, 2)
        for stage, (modes, forces) in enumerate(self.stages):
            motion = modes.lower(graph, f"modes_{stage}", newest, ticks.count, cold)
            known = graph.Concat(*signals, motion, axis=2)
            newest = forces.lower(graph, known)
            signals = [known, newest]
        driven = graph.Concat(*signals, axis=2) @ self._entry()
        drive, bypass = torch.eye(TSF_UNITS + axes, TSF_UNITS + axes + 1).split([TSF_UNITS, axes])
        outputs = lower_closed_loop(graph, driven, drive, bypass, *self._loop(), ticks.count)
        predicted = ticks.to_distance(outputs, axes) * self.spread
        predicted = graph.Clip(predicted, -GREATEST_MS2, GREATEST_MS2)
        graph.output("predicted", predicted, ["batch", axes, "sample"])
        return graph.model()

    def _entry(self) -> Tensor:
        """From the signals to the TSF's drive, and then its bypass."""
        return torch.cat([self.drive.weight, self.bypass.weight]).T

    def _loop(self) -> tuple[Tensor, Tensor]:
        """The feedback and readout weights, held to `LOOP_GAIN`."""
        feedback, readout = self.feedback.weight, self.readout.weight
        gain = (readout.abs() @ feedback.abs()).sum(1).max()
        feedback = feedback * LOOP_GAIN / gain.clamp(min=LOOP_GAIN)
        return feedback.unflatten(1, (FEEDBACK_LAGS, -1)), readout


def _clock_for(speeds: Tensor) -> Clock:
    """Ticks are what inference pays for, so allow one to two samples on most of the track."""
    slow_kmh = speeds.kthvalue(len(speeds) // 8 + 1).values.item()
    return Clock(max(round(slow_kmh / Clock(2).tick_kmh), LEAST_RATE_HZ))


def _speed_basis(fastest: float, slowest: float) -> tuple[Tensor, Tensor]:
    """Slopes and offsets in log pace that make tanh give 1, then soft steps across the range."""
    knots = torch.linspace(math.log(fastest), math.log(slowest), SPEED_KNOTS)
    slope = 1 / max(float(knots[1] - knots[0]), 0.1)
    slopes = torch.tensor([0.0] + [slope] * SPEED_KNOTS)
    return slopes, torch.cat([torch.tensor([SATURATED]), -slope * knots])
