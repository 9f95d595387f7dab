"""What drives the vehicle: the track under its axles, and traction."""

from collections.abc import Sequence

import torch
from torch import Tensor

from railcast.ride.samples import SPEED
from railcast_training.graph import Signal
from railcast_training.ride.default.delays import DelayLines
from railcast_training.ride.default.wiring import Sources

CANT, CURVATURE = "cant_mm", "curvature_per_km"
BALANCING_CANT_MM = 1500 / 9.81 / 3.6**2 / 1000  # at 1 km/h in a curve of 1 km
TRACK_SPAN, TRACK_STRIDE = 120, 3  # samples: 30 m is longer than a coach

TRACTION = "traction"  # a source of its own: noise in speed then reaches only the axis that it must
TRACTION_SPAN, TRACTION_STRIDE = 384, 16  # samples: all that the warm-up allows
TRACTION_LINES = 2


class Track(DelayLines):
    """From the inputs, speed first, to what the wheels feel. It learns where the axles are."""

    def __init__(
        self, runs: Sequence[Tensor], inputs: Sequence[str], wheels: list[Sources], look_ahead: int
    ) -> None:
        self._curve = [inputs.index(name) for name in (CANT, CURVATURE) if name in inputs]
        sources = [frozenset([name]) for name in inputs[1:]]
        if len(self._curve) == 2:
            sources.append(frozenset([SPEED, CANT, CURVATURE]))
        super().__init__(runs, sources, wheels, TRACK_SPAN + look_ahead, TRACK_STRIDE)

    def features(self, line: Signal) -> list[Signal]:
        """The inputs other than speed, and cant deficiency where they give it."""
        if len(self._curve) < 2:
            return [line[:, 1:]]
        speed, cant, curvature = (line[:, row : row + 1] for row in (0, *self._curve))
        return [line[:, 1:], speed * speed * curvature * BALANCING_CANT_MM - cant]


class Traction(DelayLines):
    """From speed to v·dv/ds. The lines are long, as over 30 m noise in speed outweighs the ride."""

    def __init__(self, speeds: Sequence[Tensor]) -> None:
        sources = [frozenset([SPEED, TRACTION])]
        super().__init__(speeds, sources, sources * TRACTION_LINES, TRACTION_SPAN, TRACTION_STRIDE)
        # They begin as means of the latest quarter and the latest half.
        age = torch.linspace(1, 0, self.taps.free.shape[1])
        recent = (torch.tensor([[0.25], [0.5]]) - age).clamp(min=0)
        self.taps.free.data = recent / recent.sum(1, keepdim=True)

    def features(self, line: Signal) -> list[Signal]:
        now, before = line[:, :, TRACTION_STRIDE:], line[:, :, :-TRACTION_STRIDE]
        return [now * (now - before)]
