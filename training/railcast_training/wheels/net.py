"""The default wheel model: one LSTM for all wheels, which corrects each size's trend."""

from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from railcast.wheels.features import STEP_FEATURES, STEPS, SUMMARY_FEATURES, TREND_FEATURES
from railcast.wheels.model import HORIZONS_DAYS, QUANTILES
from railcast.wheels.readings import QUANTITIES
from railcast_training.graph import Graph, Value

MEMORY, WIDTH = 24, 192
_SIZES, _HORIZONS = len(QUANTITIES), len(HORIZONS_DAYS)

DAYS = torch.tensor(HORIZONS_DAYS, dtype=torch.float32)
# Row n is the days of each horizon that fall in the nth stretch between horizons.
_RAMPS = (DAYS - DAYS[:-1, None]).clamp(torch.zeros(1), DAYS.diff()[:, None])
_RATE_DOUBT = 0.2  # the share of the rate that one unit of error stands for
_ONNX_GATES = np.arange(4 * MEMORY).reshape(4, MEMORY)[[0, 3, 1, 2]].ravel()


def error_unit(trend: Tensor) -> Tensor:
    """The size of error to expect [wheel, quantity, horizon], in mm."""
    return trend[..., 2:3] + trend[..., 3:] * _RATE_DOUBT * DAYS


class WearNet(nn.Module):
    """Gives the change in each size [wheel, quantity, horizon, quantile], in order by design."""

    widening: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(STEP_FEATURES, MEMORY, batch_first=True)
        self.first = nn.Linear(MEMORY + SUMMARY_FEATURES, WIDTH)
        self.second = nn.Linear(WIDTH, WIDTH)
        self.head = nn.Linear(WIDTH, _SIZES * len(QUANTILES) * _HORIZONS)
        nn.init.zeros_(self.head.weight)  # so training starts from the trend
        nn.init.zeros_(self.head.bias)
        self.register_buffer("widening", torch.ones(_SIZES, _HORIZONS))  # set by calibration

    def forward(self, steps: Tensor, summary: Tensor, trend: Tensor) -> Tensor:
        _, (memory, _) = self.lstm(steps)
        hidden = nn.functional.silu(self.first(torch.cat([memory[0], summary], dim=1)))
        hidden = hidden + nn.functional.silu(self.second(hidden))
        raw = self.head(hidden).reshape(-1, _SIZES, len(QUANTILES) * _HORIZONS)
        offset, rate, size_unit, rate_unit = trend.split(1, dim=2)
        middle = offset + size_unit * raw[..., :1]
        middle = middle + (rate + rate_unit * raw[..., 1:_HORIZONS]) @ _RAMPS
        below, above = nn.functional.softplus(raw[..., _HORIZONS:]).split(_HORIZONS, dim=2)
        unit = error_unit(trend) * self.widening
        return torch.stack([middle - below * unit, middle, middle + above * unit], dim=3)

    def graph(self) -> onnx.ModelProto:
        """`forward` in ONNX. The weights are its first constants, where `load` finds them."""
        g = Graph()
        weights = {name: g.Identity(values) for name, values in self.state_dict().items()}
        steps = g.input("steps", ["wheel", STEPS, STEP_FEATURES])
        summary = g.input("summary", ["wheel", SUMMARY_FEATURES])
        trend = g.input("trend", ["wheel", _SIZES, TREND_FEATURES])

        def gates(name: str) -> Value:
            return g.Unsqueeze(g.Gather(weights[f"lstm.{name}_l0"], _ONNX_GATES), [0])

        def linear(name: str, x: Value) -> Value:
            return g.Gemm(x, weights[f"{name}.weight"], weights[f"{name}.bias"], transB=1)

        def silu(x: Value) -> Value:
            return x * g.Sigmoid(x)

        lstm = (
            gates("weight_ih"),
            gates("weight_hh"),
            g.Concat(gates("bias_ih"), gates("bias_hh"), axis=1),
        )
        _, memory = g.apply("LSTM", steps.permute(1, 0, 2), *lstm, results=2, hidden_size=MEMORY)
        hidden = silu(linear("first", g.Concat(g.Squeeze(memory, [0]), summary, axis=1)))
        hidden = hidden + silu(linear("second", hidden))
        raw = g.Reshape(linear("head", hidden), [0, _SIZES, -1])
        offset, rate, size_unit, rate_unit = (trend[:, :, n : n + 1] for n in range(TREND_FEATURES))
        middle = offset + size_unit * raw[:, :, :1]
        middle = middle + (rate + rate_unit * raw[:, :, 1:_HORIZONS]) @ _RAMPS
        widths = g.Softplus(raw[:, :, _HORIZONS:])
        unit = (size_unit + rate_unit * (_RATE_DOUBT * DAYS)) * weights["widening"]
        band = (
            middle - widths[:, :, :_HORIZONS] * unit,
            middle,
            middle + widths[:, :, _HORIZONS:] * unit,
        )
        change = g.Concat(*(g.Unsqueeze(quantile, [3]) for quantile in band), axis=3)
        g.output("change", change, ["wheel", _SIZES, _HORIZONS, len(QUANTILES)])
        return g.model()

    @classmethod
    def load(cls, path: Path) -> "WearNet":
        net = cls()
        constants = map(onnx.numpy_helper.to_array, onnx.load(path).graph.initializer)
        net.load_state_dict(dict(zip(net.state_dict(), map(torch.tensor, constants), strict=False)))
        return net
