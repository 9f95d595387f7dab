"""What a model can make of the channels that a run has."""

from collections.abc import Collection

import numpy as np

from railcast.alerts import Source
from railcast.ride.model import RideCard
from railcast.ride.samples import AXES, BODY, BOGIE, PRECISE, SPEED

RANGE_MARGIN = 0.02  # of a trained range, so that noise at its edge is not flagged

# Only these can be told to be stuck: speed, cant and curvature are rightly constant, and a gauge
# or a twist recorded in coarse steps can be.
_RAILS = ("level_left_mm", "level_right_mm", "alignment_left_mm", "alignment_right_mm")
RESTLESS = frozenset([*_RAILS, "cross_level_mm", *BODY.values(), *BOGIE])


class Layout:
    """The channels in use are the rows of a matrix, speed first. This says which row is what."""

    def __init__(self, card: RideCard, channels: Collection[str], what_if: float | None) -> None:
        self.what_if_kmh = what_if
        needs = {axis: names for axis, names in card.axes.items() if {*names} <= {*channels}}
        measures = [name for name in BODY.values() if name in channels]
        self.predicted = [n for n, axis in enumerate(AXES) if axis in needs]
        self.measured = np.flatnonzero([name in measures for name in BODY.values()])
        self.lanes = _lanes(bool(needs), bool(measures), what_if)

        # With nothing to assess, say at least which of the channels are dead.
        used = {*measures}.union(*needs.values()) or {*channels} - {*PRECISE}
        self.names = [SPEED, *sorted(used - {SPEED})]
        self.restless = np.array([[name in RESTLESS] for name in self.names])
        self.body_rows = np.array([self.names.index(name) for name in measures], int)
        # [axis, row]: whether the row, as recorded, goes into the axis's prediction
        self.reach = np.array([np.isin(self.names, needs.get(axis, [])) for axis in AXES])
        self.reach[:, 0] &= what_if is None

        inputs = [channel.name for channel in card.inputs]
        self.input_rows = np.array([self.names.index(n) if n in used else 0 for n in inputs])
        self.absent_inputs = [n for n, name in enumerate(inputs) if name not in used]
        self.speed_input = inputs.index(SPEED) if SPEED in inputs else None
        self.output_rows = np.array([[*card.axes].index(a) if a in needs else 0 for a in AXES])

        low, high = np.array([[[n.low], [n.high]] for n in card.inputs], "f4").swapaxes(0, 1)
        self.neutral = np.zeros_like(low).clip(
            low, high
        )  # fed where no reported axis depends on it
        margin = RANGE_MARGIN * (high - low)
        self.low, self.high = low - margin, high + margin


def _lanes(predicted: bool, measured: bool, what_if: float | None) -> list[list[Source]]:
    """The sources, grouped by the clock that they run on."""
    present: dict[Source, bool] = {"predicted": predicted, "measured": measured}
    sources = [source for source in present if present[source]]
    return [[source] for source in sources] if what_if or not sources else [sources]
