"""A ride model: a causal stream function, whatever its structure.

The graph takes `samples` [batch, input, sample], finite and in the card's units, and gives
`predicted` [batch, axis, sample]. Each further input is a delay buffer or a feedback state: it
starts as zeros, and the output in the same place is its next value. So the loop closes inside the
graph, and a whole block costs one call.
"""

from typing import Literal, TypeAlias

import msgspec
import numpy as np

from railcast.common import Array
from railcast.modelfile import Card, ModelFile
from railcast.ride.samples import SPACING_M

Memory: TypeAlias = dict[str, Array]

_DTYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(int64)": np.int64}


class Input(msgspec.Struct, frozen=True):
    """A channel that a model reads, and the range that it was trained on."""

    name: str
    unit: str
    low: float
    high: float


class RideCard(Card, frozen=True, kw_only=True, tag="ride"):
    inputs: list[Input]
    axes: dict[str, list[str]]  # in output order: each axis, and the only inputs that reach it
    feedback: Literal["none", "closed loop", "one step ahead"]
    spacing_m: float = SPACING_M
    look_ahead: int = 0  # output n is the prediction for sample n - look_ahead
    warm_up_m: float  # how far a start or a break still shows in the predictions; at most 100
    reference_coach: bool = False  # trained on the simulated coach, not on the user's vehicle


class RideModel(ModelFile[RideCard]):
    job = "ride"
    card_type = RideCard

    def at_rest(self, batch: int = 1) -> Memory:
        """The memory that a run starts with."""
        return {
            buffer.name: np.zeros((batch, *buffer.shape[1:]), _DTYPES[buffer.type])
            for buffer in self.session.get_inputs()[1:]
        }

    def step(self, memory: Memory, samples: Array) -> tuple[Memory, Array]:
        """Advance by `samples` [batch, input, sample], of which there is at least one."""
        predicted, *buffers = self.session.run(None, {"samples": samples, **memory})
        return dict(zip(memory, buffers, strict=True)), predicted
