"""A user's own model against measured acceleration: a lasting disagreement means a fault."""

from typing import TypeAlias

import msgspec
import numpy as np

from railcast.alerts import RideKind
from railcast.common import Array
from railcast.ride.comfort import Blocks
from railcast.ride.model import RideCard
from railcast.ride.samples import AXES, Block
from railcast.ride.spells import Finding, Spell, locate

COMPARED = AXES[:2]  # longitudinal acceleration is mostly traction and gradient
WINDOW = 10  # blocks that can be compared, of which ...
LASTING = 8  # ... this many must disagree
QUIET = 8_000  # samples of agreement that end an alert
TOLERANCE = 0.25  # error as a share of the prediction, for a model that is at least ...
SCORE_FACTOR = 2.5  # ... this much better than that on held-out data
NOISE_MS2 = 0.02  # an error this small is never a fault
OFFSET_MS2 = 0.2  # nor is an offset this small
UNRELATED, ALIKE = 0.1, 0.98  # correlations; outside them it is the sensor that is wrong
BROKEN = 2  # times the allowed error: more than wear or load would explain

CAUSES: dict[RideKind, str] = {
    "sensor": "Suspect the sensor",
    "suspension": "Suspect the suspension",
    "drift": "The vehicle has drifted from its model",
}


class Comparison(msgspec.Struct, frozen=True, array_like=True):
    """One axis over one block: variances and covariance, and the difference of the means."""

    predicted: float
    measured: float
    shared: float
    offset: float

    @property
    def error(self) -> float:
        return float(max(self.predicted + self.measured - 2 * self.shared, 0) ** 0.5)


Agreement: TypeAlias = dict[str, list[Comparison]]  # each axis's latest


def compare(
    card: RideCard, agreement: Agreement, blocks: Blocks, trail: Block
) -> tuple[Agreement, list[Spell]]:
    """`blocks` has both sources, predicted first."""
    agreement, spells = dict(agreement), []
    for n, axis in enumerate(COMPARED):
        tolerance = max(TOLERANCE, SCORE_FACTOR * card.scores.get(f"nrmse_{axis}", 0))
        usable = np.logical_and(*blocks.sound[:, n])
        for block, comparison in enumerate(_comparisons(blocks.raw[:, n])):
            row, last = blocks.rows[block][0], blocks.last[block]
            if not usable[block] or row.out_of_range:
                continue
            window = agreement[axis] = [*agreement.get(axis, ()), comparison][-WINDOW:]
            if not _disagrees(comparison, tolerance):
                continue
            if sum(_disagrees(earlier, tolerance) for earlier in window) >= LASTING:
                finding = _diagnose(axis, window, tolerance, row.speed_kmh)
                spells.append(
                    locate(finding, trail, row.start, last, last, last + QUIET, row.start_m)
                )
    return agreement, spells


def _comparisons(signals: Array) -> list[Comparison]:
    means = signals.mean(axis=-1, keepdims=True)
    predicted, measured = signals - means
    pairs = (predicted, predicted), (measured, measured), (predicted, measured)
    moments = [np.vecdot(*pair) / signals.shape[-1] for pair in pairs]
    return [Comparison(*row) for row in np.column_stack([*moments, means[1] - means[0]]).tolist()]


def _allowed(comparison: Comparison, tolerance: float) -> float:
    return float(max(tolerance * comparison.predicted**0.5, NOISE_MS2))


def _disagrees(comparison: Comparison, tolerance: float) -> bool:
    too_far = comparison.error > _allowed(comparison, tolerance)
    return too_far or abs(comparison.offset) > OFFSET_MS2


def _diagnose(
    axis: str, window: list[Comparison], tolerance: float, speed: float | None
) -> Finding:
    lasting = [msgspec.structs.astuple(block) for block in window if _disagrees(block, tolerance)]
    mean = Comparison(*np.mean(lasting, axis=0).tolist())
    value, limit = mean.error, _allowed(mean, tolerance)
    spread = (mean.predicted * mean.measured) ** 0.5
    kind: RideKind
    if abs(mean.offset) > OFFSET_MS2:
        kind, value, limit = "sensor", abs(mean.offset), OFFSET_MS2
    elif not UNRELATED * spread < abs(mean.shared) < ALIKE * spread:
        kind = "sensor"
    else:
        kind = "suspension" if value > BROKEN * limit else "drift"
    return Finding(
        kind=kind,
        rule=f"{axis}-agreement",
        source="measured",
        severity="warning",
        what=f"{CAUSES[kind]}: a lasting {axis} error",
        axis=axis,
        value=value,
        limit=round(limit, 3),
        unit="m/s²",
        speed_kmh=speed,
    )
