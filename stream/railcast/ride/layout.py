"""What a model can make of the channels that a run has."""

from collections.abc import Collection

import numpy as np

from railcast.alerts import Source
from railcast.ride.model import RideCard
from railcast.ride.samples import AXES, BODY, BOGIE, PRECISE, SPEED

RANGE_MARGIN = 0.02  # of a trained range, so that noise at its edge is not flagged

# Speed, cant and curvature are rightly constant, and a coarse gauge or twist can be.
_RAILS = ("level_left_mm", "level_right_mm", "alignment_left_mm", "alignment_right_mm")
RESTLESS = frozenset([*_RAILS, "cross_level_mm", *BODY.values(), *BOGIE])


class Layout:
    """The channels in use are the rows of a matrix, speed first. This says which row is what."""

    def __init__(
        self, card: RideCard, channels: Collection[str], what_if_kmh: float | None
    ) -> None:
        self.what_if_kmh = what_if_kmh
        needs = {axis: names for axis, names in card.axes.items() if set(names) <= set(channels)}
        self.predicted = np.array([axis in needs for axis in AXES])
        self.measured = np.array([BODY[axis] in channels for axis in AXES])
        self.sources: list[Source] = []
        if self.predicted.any():
            self.sources.append("predicted")
        if self.measured.any():
            self.sources.append("measured")

        used = {*BODY.values()}.union(*needs.values())
        if not self.sources:  # then say at least which of the channels are dead
            used = set(channels) - set(PRECISE)
        self.names = [SPEED, *sorted(used.intersection(channels) - {SPEED})]
        self.restless = np.array([[name in RESTLESS] for name in self.names])

        recorded = [name for name in self.names if name != SPEED or what_if_kmh is None]
        self.reach = np.array(  # [axis, row]: whether the row goes into the axis's prediction
            [
                [name in recorded and name in needs.get(axis, ()) for name in self.names]
                for axis in AXES
            ]
        )
        self.body_rows = [self.names.index(name) for name in BODY.values() if name in channels]
        self.output_rows = [list(card.axes).index(axis) if axis in needs else 0 for axis in AXES]

        inputs = [channel.name for channel in card.inputs]
        self.input_rows = [self.names.index(name) if name in self.names else 0 for name in inputs]
        self.absent_inputs = [n for n, name in enumerate(inputs) if name not in self.names]
        self.speed_input = inputs.index(SPEED) if SPEED in inputs else None
        low, high = np.array([[[c.low], [c.high]] for c in card.inputs], np.float32).swapaxes(0, 1)
        self.neutral = np.zeros_like(low).clip(low, high)  # stands in for input that no reported axis sees
        margin = RANGE_MARGIN * (high - low)
        self.low, self.high = low - margin, high + margin
