"""Weights that keep each axis to its own inputs, so that it can run without the others."""

from collections.abc import Mapping, Sequence
from itertools import cycle, islice
from typing import TypeAlias

import torch
from torch import Tensor, nn

Sources: TypeAlias = frozenset[str]
"""The inputs that a signal may depend on."""

# A layer's units are dealt out in this order. Lateral motion is the least linear, and gets most.
DEAL = (
    *("lateral", "vertical", "lateral", "longitudinal"),
    *("lateral", "vertical", "lateral", "lateral"),
)


def deal(axes: Mapping[str, Sources], units: int) -> list[Sources]:
    """The sources of each unit of a layer."""
    return [axes[axis] for axis in islice(cycle(axis for axis in DEAL if axis in axes), units)]


class Wires(nn.Module):
    """A linear map in which a unit reads only the signals whose sources are among its own."""

    def __init__(
        self, signals: Sequence[Sources], units: Sequence[Sources], gain: float = 0.6
    ) -> None:
        super().__init__()
        self.mask = torch.tensor([[signal <= unit for signal in signals] for unit in units]).float()
        fan_in = self.mask.sum(1, keepdim=True).clamp(min=1)
        self.free = nn.Parameter(torch.randn(self.mask.shape) * gain / fan_in.sqrt())

    @property
    def weight(self) -> Tensor:
        """[unit, signal]"""
        return self.free * self.mask

    def forward(self, signals: Tensor) -> Tensor:
        return signals @ self.weight.T
