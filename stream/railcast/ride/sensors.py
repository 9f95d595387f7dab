"""The second stage: short holes in the channels are bridged, and faulty sensors are found."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from railcast.common import Array
from railcast.ride.layout import Layout
from railcast.ride.samples import POSITION, Block
from railcast.ride.sliding import trailing
from railcast.ride.spells import Finding, Spell, bursts, locate

LARGEST = 1e8  # anything beyond is a sentinel or an overflow, and as good as missing
BRIDGED = 4  # samples; a channel that is missing for longer is dead
LASTING = 400  # samples that show a channel to be stuck, or cant to oppose curvature
OPPOSED = -2.0  # cant in mm × curvature per km, below which noise cannot be the cause


class Screened(NamedTuple):
    """The layout's channels as [row, sample], and masks that are None where nothing is amiss."""

    values: Array  # a missing value repeats the last good one for a while; after that it is NaN
    missing: Array | None
    dead: Array | None
    stuck: Array | None
    opposite_cant: Array | None  # [sample]


def screen(layout: Layout, trail: Block) -> Screened:
    values = np.array([trail.channels[name] for name in layout.names], np.float32)
    np.abs(values[0], out=values[0])  # speed, which may have a sign when reversing
    missing = dead = None
    if not (values.min() > -LARGEST and values.max() < LARGEST):
        missing = ~(np.abs(values) < LARGEST)
        values[missing] = np.nan
        dead = _lasting(missing, BRIDGED + 1)
    stuck = _stuck(values, layout.restless)
    if missing is not None:
        for row in np.flatnonzero(missing.any(axis=1)):
            _hold(values[row], missing[row])
    return Screened(values, missing, dead, stuck, _opposite_cant(values, layout.names))


def find_faults(layout: Layout, trail: Block, screened: Screened, span: slice) -> Iterator[Spell]:
    """The faults among the samples in `span` of the trail."""
    for rule, what, mask, delay in _faults(layout, screened):
        at = np.flatnonzero(mask[span]) + span.start
        finding = sensor_finding(rule, what)
        for burst in bursts(at, at + LASTING) if len(at) else ():
            first, last = (at[burst][[0, -1]] + trail.start).tolist()
            start_m = float(trail.channels[POSITION][max(first - delay - trail.start, 0)])
            until = last + LASTING
            yield locate(
                finding, trail, first=first, peak=first, last=last, until=until, start_m=start_m
            )


def sensor_finding(rule: str, what: str) -> Finding:
    return Finding(kind="sensor", rule=rule, source="measured", severity="warning", what=what)


def _faults(layout: Layout, screened: Screened) -> Iterator[tuple[str, str, Array, int]]:
    """Each fault's rule, its words, its mask, and the samples that it takes to show."""
    for fault, masks, delay in ("dead", screened.dead, BRIDGED), ("stuck", screened.stuck, LASTING):
        if masks is not None:
            for row in np.flatnonzero(masks.any(axis=1)):
                name = layout.names[row]
                yield f"{fault}-{name}", f"The sensor for {name} is {fault}", masks[row], delay
    if screened.opposite_cant is not None:
        what = "Cant and curvature have opposite signs"
        yield "opposite-cant", what, screened.opposite_cant, LASTING
    if not layout.sources:
        what = "Nothing is assessed, for want of the model's inputs or of body acceleration,"
        yield "not-assessed", what, np.ones(screened.values.shape[1], bool), 0


def _lasting(mask: Array, length: int) -> Array | None:
    """Where `mask` has held for `length` samples."""
    if np.count_nonzero(mask) < length:
        return None
    lasting = trailing(np.logical_and, mask, length)
    lasting[..., : length - 1] = False
    return lasting if lasting.any() else None


def _stuck(values: Array, restless: Array) -> Array | None:
    same = np.zeros(values.shape, bool)
    np.equal(values[:, 1:], values[:, :-1], out=same[:, 1:])
    return _lasting(same & restless, LASTING)


def _opposite_cant(values: Array, names: list[str]) -> Array | None:
    if "cant_mm" not in names or "curvature_per_km" not in names:
        return None
    product = values[names.index("cant_mm")] * values[names.index("curvature_per_km")]
    return _lasting(product < OPPOSED, LASTING)


def _hold(values: Array, missing: Array) -> None:
    index = np.arange(len(values))
    good = np.maximum.accumulate(np.where(missing, 0, index))
    values[:] = np.where(index - good <= LASTING, values[good], np.nan)
