"""The second clock, time: from what the wheels feel to the signals that drive the TSF.

Forces and modes take turns, as in a vehicle: wheel and rail, then springs, then dampers and stops.
Every force reads all the signals before it, and the TSF reads them all, so a linear path runs from
the wheels to the output.
"""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from railcast.ride.samples import SPEED
from railcast_training.graph import Graph, Value
from railcast_training.ride.default.clock import Clock
from railcast_training.ride.default.modes import Modes
from railcast_training.ride.default.wiring import Sources, Wires, deal

SPEED_KNOTS = 5
STEEPEST = 2.0  # in log speed; gentle steps carry their trend on to speeds not trained for
FURTHEST = 1.3  # times the trained speeds, or over them; a narrow range has less trend to carry
SATURATED = 20.0  # tanh of this is exactly 1
CONTACT_FORCES = 16
STAGES = ((13, 24), (6, 16))  # modes, then forces


class SpeedBasis:
    """Signals of speed: a constant 1, then soft steps over the trained range and just past it."""

    def __init__(self, paces: Tensor) -> None:
        least, most = paces.min().item(), paces.max().item()
        reach = min(math.sqrt(most / least), FURTHEST)
        self.range = least / reach, most * reach
        knots = torch.linspace(math.log(least), math.log(most), SPEED_KNOTS)
        slope = 1 / max(float(knots[1] - knots[0]), 1 / STEEPEST)
        self.slopes = torch.tensor([[0.0] + [slope] * SPEED_KNOTS])
        self.offsets = torch.cat([torch.tensor([SATURATED]), -slope * knots])
        self.sources = [frozenset([SPEED])] * len(self.offsets)

    def __call__(self, pace: Tensor) -> Tensor:
        return torch.tanh(pace.clamp(*self.range).log() @ self.slopes + self.offsets)

    def lower(self, graph: Graph, pace: Value) -> Value:
        return graph.Tanh(graph.Log(graph.Clip(pace, *self.range)) @ self.slopes + self.offsets)


class Forces(nn.Module):
    """Units of tanh(a) · b. They saturate as dampers do, yet still grow with very rough track."""

    def __init__(self, signals: Sequence[Sources], units: Sequence[Sources]) -> None:
        super().__init__()
        self.sources = list(units)
        self.bend, self.size = Wires(signals, units), Wires(signals, units)
        self.size.free.data[:, 0] = 1  # the first signal is constant: begin as plain tanh units

    def forward(self, signals: Tensor) -> Tensor:
        return torch.tanh(self.bend(signals)).mul(self.size(signals))

    def lower(self, graph: Graph, signals: Value) -> Value:
        return graph.Tanh(signals @ self.bend.weight.T) * (signals @ self.size.weight.T)


class Suspension(nn.Module):
    def __init__(
        self, clock: Clock, speed: SpeedBasis, wheels: list[Sources], axes: Mapping[str, Sources]
    ) -> None:
        super().__init__()
        self.gains = Wires(speed.sources, wheels, gain=0)
        self.gains.free.data[:, 0] = 1
        self.contact = Forces(speed.sources + wheels, deal(axes, CONTACT_FORCES))
        newest = wheels + self.contact.sources
        self.sources = speed.sources + newest
        self.stages = []
        for mode_count, force_count in STAGES:
            modes = Modes(clock, newest, deal(axes, mode_count))
            forces = Forces(self.sources + modes.sources, deal(axes, force_count))
            newest = forces.sources
            self.sources += modes.sources + newest
            self.stages.append((modes, forces))
        self.layers = nn.ModuleList(layer for stage in self.stages for layer in stage)

    def forward(self, speed: Tensor, wheels: Tensor) -> Tensor:
        """All are [tick, batch, signal]."""
        wheels = wheels * self.gains(speed)
        newest = torch.cat([wheels, self.contact(torch.cat([speed, wheels], dim=2))], dim=2)
        earlier = speed
        for modes, forces in self.stages:
            earlier = torch.cat([earlier, newest, modes(newest)], dim=2)
            newest = forces(earlier)
        return torch.cat([earlier, newest], dim=2)

    def lower(self, graph: Graph, speed: Value, wheels: Value, steps: Value, cold: Value) -> Value:
        wheels = wheels * (speed @ self.gains.weight.T)
        contact = self.contact.lower(graph, graph.Concat(speed, wheels, axis=2))
        earlier, newest = speed, graph.Concat(wheels, contact, axis=2)
        for stage, (modes, forces) in enumerate(self.stages):
            motion = modes.lower(graph, f"modes_{stage}", newest, steps, cold)
            earlier = graph.Concat(earlier, newest, motion, axis=2)
            newest = forces.lower(graph, earlier)
        return graph.Concat(earlier, newest, axis=2)
