"""The last layer: a TSF net with a feed-forward path, whose loop cannot run away."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from railcast_training.graph import Graph, Value
from railcast_training.ride.default.wiring import Sources, Wires, deal
from railcast_training.ride.feedback import closed_loop, lower_closed_loop

UNITS = 6
FEEDBACK_LAGS = 2
LOOP_GAIN = 0.8  # at most, so an error in the fed-back outputs always dies away


class Tsf(nn.Module):
    def __init__(self, signals: Sequence[Sources], axes: Mapping[str, Sources]) -> None:
        super().__init__()
        units, outputs = deal(axes, UNITS), list(axes.values())
        self.drive, self.bypass = Wires(signals, units), Wires(signals, outputs, gain=0.06)
        self.feedback = Wires(outputs * FEEDBACK_LAGS, units, gain=0.25)
        self.readout = Wires(units, outputs, gain=0.15)

    def forward(self, signals: Tensor) -> Tensor:
        """[tick, batch, signal] to [tick, batch, axis]."""
        driven = signals @ self._entry()
        return closed_loop(driven[..., :UNITS], driven[..., UNITS:], *self._loop())

    def lower(self, graph: Graph, signals: Value, steps: Value) -> Value:
        # Multiplied outside the operator, which would spend four gates' work on every signal.
        entry = self._entry()
        picks = torch.eye(entry.shape[1], entry.shape[1] + 1)
        drive, bypass = picks[:UNITS], picks[UNITS:]
        return lower_closed_loop(graph, signals @ entry, drive, bypass, *self._loop(), steps)

    def _entry(self) -> Tensor:
        """From the signals to the drive, and then the bypass."""
        return torch.cat([self.drive.weight, self.bypass.weight]).T

    def _loop(self) -> tuple[Tensor, Tensor]:
        """The feedback and readout weights, held to `LOOP_GAIN`."""
        feedback, readout = self.feedback.weight, self.readout.weight
        gain = (readout.abs() @ feedback.abs()).sum(1).max()
        feedback = feedback * LOOP_GAIN / gain.clamp(min=LOOP_GAIN)
        return feedback.unflatten(1, (FEEDBACK_LAGS, -1)), readout
