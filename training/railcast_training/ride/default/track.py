"""The first clock, distance: delay lines that learn where the axles are."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from railcast.ride.samples import SPEED
from railcast_training.graph import Graph, Signal, Value
from railcast_training.ride.data import Recording, Scaling
from railcast_training.ride.default.clock import FASTEST_KMH, SLOWEST_KMH
from railcast_training.ride.default.wiring import Sources, Wires

TRACTION = "traction"  # a source of its own: noise in speed then reaches only the axis that it must
TRACTION_BASE = 16  # samples
CANT, CURVATURE = "cant_mm", "curvature_per_km"
BALANCING_CANT_MM = 1500 / 9.81 / 3.6**2 / 1000  # at 1 km/h in a curve of 1 km
SPAN = 120  # samples: 30 m, which is longer than a coach
STRIDE = 3  # samples from one tap to the next; each tap reads their mean
LIMIT_SIGMAS = 50


class Track(nn.Module):
    """From the inputs, speed first, to what the wheels feel."""

    def __init__(
        self,
        inputs: Sequence[str],
        training: Sequence[Recording],
        wheels: Sequence[Sources],
        look_ahead: int,
    ) -> None:
        super().__init__()
        curving = [name for name in (CANT, CURVATURE) if name in inputs]
        self.curve = [inputs.index(name) for name in curving] if len(curving) == 2 else []
        sources = [{name} for name in inputs[1:]] + [{SPEED, TRACTION}]
        sources += [{SPEED, *curving}] if self.curve else []
        taps = (SPAN + look_ahead) // STRIDE
        self.delays = TRACTION_BASE + taps * STRIDE
        self.taps = Wires([frozenset(each) for each in sources for _ in range(taps)], wheels, 0.2)

        scaling = Scaling.fit(training, inputs)
        self.low = torch.tensor(scaling.mean - LIMIT_SIGMAS * scaling.spread)[:, None]
        self.high = torch.tensor(scaling.mean + LIMIT_SIGMAS * scaling.spread)[:, None]
        self.low[0], self.high[0] = SLOWEST_KMH, FASTEST_KMH
        runs = (self.limit(torch.tensor(stretch.stack(inputs))[None]) for stretch in training)
        features = torch.cat([self._features(run)[0] for run in runs], dim=1)
        spread, self.mean = torch.std_mean(features, dim=1, keepdim=True)
        self.scale = torch.where(spread > 0, 1 / spread, 0)  # what never varied stays unheard

    def limit(self, samples: Tensor) -> Tensor:
        return samples.clamp(self.low, self.high)

    def forward(self, samples: Tensor) -> Tensor:
        """[batch, input, sample] to [batch, wheel, 1 + sample], led by the sample before.

        A cold start takes the first sample to have always held, so a curve is not a sudden step.
        """
        line = functional.pad(samples, (self.delays, 0), mode="replicate")
        features = functional.avg_pool1d(self._features(line) - self.mean, STRIDE, stride=1)
        return functional.conv1d(features, self._kernel(), dilation=STRIDE)

    def lower(self, graph: Graph, samples: Value) -> tuple[Value, Value]:
        """`forward` in a graph, and whether each row starts cold."""
        past = graph.memory("track", len(self.low), self.delays)
        cold = graph.Equal(past[:, :1, :1], 0.0)  # a remembered speed is never zero
        line = graph.Concat(graph.Where(cold, samples[:, :, :1], past), samples, axis=2)
        graph.remember(past, line[:, :, -self.delays :])
        features = graph.Concat(*_features(line, self.curve), axis=1) - self.mean
        # ONNX Runtime has its fast kernels only for convolutions in two dimensions.
        image = graph.AveragePool(graph.Unsqueeze(features, [2]), kernel_shape=[1, STRIDE])
        wheels = graph.Conv(image, self._kernel()[:, :, None], dilations=[1, STRIDE])
        return graph.Squeeze(wheels, [2]), cold

    def _features(self, line: Tensor) -> Tensor:
        return torch.cat(_features(line, self.curve), dim=1)

    def _kernel(self) -> Tensor:
        return torch.unflatten(self.taps.weight, 1, (len(self.mean), -1)) * self.scale


def _features(line: Signal, curve: Sequence[int]) -> list[Signal]:
    """The inputs other than speed, v·dv/ds, and cant deficiency where the inputs give it."""
    speed = line[:, :1, TRACTION_BASE:]
    features = [line[:, 1:, TRACTION_BASE:], speed * (speed - line[:, :1, :-TRACTION_BASE])]
    if curve:
        cant, curvature = (line[:, row : row + 1, TRACTION_BASE:] for row in curve)
        features.append(speed * speed * curvature * BALANCING_CANT_MM - cant)
    return features
