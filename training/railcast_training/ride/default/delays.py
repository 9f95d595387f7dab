"""The first clock, distance: learned delay lines over features of the latest samples."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from railcast_training.graph import Graph, Signal, Value
from railcast_training.ride.default.wiring import Sources, Wires


class DelayLines(nn.Module, ABC):
    """Taps are `stride` samples apart, and each reads the mean of as many.

    A cold start takes the first sample to have always held, so a curve is not a sudden step.
    """

    def __init__(
        self,
        runs: Iterable[Tensor],
        features: Sequence[Sources],
        outputs: Sequence[Sources],
        span: int,
        stride: int,
    ) -> None:
        """`runs` give the scaling. `features` and `outputs` name the sources of each."""
        super().__init__()
        self.sources, self.stride, taps = list(outputs), stride, span // stride
        self.taps = Wires([each for each in features for _ in range(taps)], outputs, 0.2)
        pooled = []
        for run in runs:
            pooled.append(self._pooled(run)[0])
            self.channels, self.delays = run.shape[1], run.shape[2] - pooled[-1].shape[1]
        self.delays += (taps - 1) * stride + 1
        spread, self.mean = torch.std_mean(torch.cat(pooled, dim=1), dim=1, keepdim=True)
        self.scale = torch.where(spread > 0, 1 / spread, 0)  # what never varied stays unheard

    @abstractmethod
    def features(self, line: Signal) -> list[Signal]:
        """From [batch, channel, sample], in torch or in a graph; they may be shorter."""

    def forward(self, samples: Tensor) -> Tensor:
        """[batch, channel, sample] to [batch, output, 1 + sample], led by the sample before."""
        line = functional.pad(samples, (self.delays, 0), mode="replicate")
        return functional.conv1d(
            self._pooled(line) - self.mean, self._kernel(), dilation=self.stride
        )

    def lower(self, graph: Graph, name: str, samples: Value) -> tuple[Value, Value]:
        """`forward` in a graph, and whether each row starts cold. Speed is the first channel."""
        past = graph.memory(name, self.channels, self.delays)
        cold = graph.Equal(past[:, :1, :1], 0.0)  # a remembered speed is never zero
        line = graph.Concat(graph.Where(cold, samples[:, :, :1], past), samples, axis=2)
        graph.remember(past, line[:, :, -self.delays :])
        features = graph.Concat(*self.features(line), axis=1) - self.mean
        # ONNX Runtime has its fast kernels only for convolutions in two dimensions.
        image = graph.AveragePool(graph.Unsqueeze(features, [2]), kernel_shape=[1, self.stride])
        outputs = graph.Conv(image, self._kernel()[:, :, None], dilations=[1, self.stride])
        return graph.Squeeze(outputs, [2]), cold

    def _pooled(self, line: Tensor) -> Tensor:
        return functional.avg_pool1d(torch.cat(self.features(line), dim=1), self.stride, stride=1)

    def _kernel(self) -> Tensor:
        return torch.unflatten(self.taps.weight, 1, (len(self.mean), -1)) * self.scale
