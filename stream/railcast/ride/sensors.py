"""The second stage: short holes in the channels are bridged, and faulty sensors are found."""

from collections.abc import Iterator

import msgspec
import numpy as np

from railcast.common import Array
from railcast.ride.layout import Layout
from railcast.ride.samples import POSITION, Block
from railcast.ride.sliding import trailing
from railcast.ride.spells import Finding, Spell, bursts, locate
from railcast.ride.trail import Place, position_of

LARGEST = 1e8  # anything beyond is a sentinel or an overflow, and as good as missing
BRIDGED = 4  # samples; a channel that is missing for longer is dead
LASTING = 400  # samples that show a channel to be stuck, or cant to oppose curvature
OPPOSED = -2.0  # cant in mm × curvature per km, below which noise cannot be the cause


class Screened(msgspec.Struct, frozen=True):
    """The layout's channels over a trail, as [row, sample]. A mask is None if nothing is amiss."""

    layout: Layout
    trail: Block
    due: slice  # the samples of the trail that this step reports on
    values: Array  # a missing value repeats the last good one for a while; after that it is NaN
    missing: Array | None
    dead: Array | None
    stuck: Array | None
    opposite_cant: Array | None  # a single row

    @property
    def start(self) -> int:
        """The index in the run of the first sample that is due."""
        return int(self.trail.start + self.due.start)

    @property
    def count(self) -> int:
        return int(self.due.stop - self.due.start)


def screen(layout: Layout, trail: Block, start: int, stop: int) -> Screened:
    values = np.array([trail.channels[name] for name in layout.names], np.float32)
    np.abs(values[0], out=values[0])  # speed, which may have a sign when reversing
    missing = dead = None
    if not np.vdot(values, values) < LARGEST**2:  # one pass, which NaN fails too
        missing = ~(np.abs(values) < LARGEST)
        values[missing] = np.nan
        dead = _lasting(missing, BRIDGED + 1)
    stuck = _stuck(values, trail.channels[POSITION], layout)
    if missing is not None:
        for row in np.flatnonzero(missing.any(axis=1)):
            _hold(values[row], missing[row])
    due = slice(start - trail.start, stop - trail.start)
    return Screened(layout, trail, due, values, missing, dead, stuck, _opposed(values, layout))


def find_faults(screened: Screened) -> Iterator[Spell]:
    trail = screened.trail
    for finding, mask, delay in _faults(screened):
        samples = np.flatnonzero(mask[screened.due]) + screened.start
        for burst in bursts(samples, samples + LASTING):
            first, last = samples[burst][[0, -1]].tolist()
            start_m = position_of(trail, max(first - delay, trail.start))
            yield locate(finding, trail, first, first, last, last + LASTING, start_m)


def loss(start: int, stop: int, start_m: float, end_m: float) -> Spell:
    """Samples that never came leave track that nobody has assessed."""
    finding = _finding("lost-samples", f"{stop - start} samples were lost")
    return Spell(finding, start, start, stop, stop, start_m, end_m, Place(start_m), closed=True)


def _faults(screened: Screened) -> Iterator[tuple[Finding, Array, int]]:
    """Each fault, its mask, and the samples that it takes to show."""
    for fault, masks, delay in ("dead", screened.dead, BRIDGED), ("stuck", screened.stuck, LASTING):
        if masks is None:
            continue
        for name, mask in zip(screened.layout.names, masks, strict=True):
            if mask.any():
                yield _finding(f"{fault}-{name}", f"The sensor for {name} is {fault}"), mask, delay
    if screened.opposite_cant is not None:
        finding = _finding("opposite-cant", "Cant and curvature have opposite signs")
        yield finding, screened.opposite_cant[0], LASTING
    if not screened.layout.lanes:
        what = "With neither the model's inputs nor body acceleration, nothing is assessed"
        yield _finding("not-assessed", what), np.ones(len(screened.trail), bool), 0


def _finding(rule: str, what: str) -> Finding:
    return Finding(kind="sensor", rule=rule, source="measured", severity="warning", what=what)


def _lasting(mask: Array, length: int) -> Array | None:
    """Where a row of `mask` has held for `length` samples."""
    if np.count_nonzero(mask) < length:
        return None
    lasting = trailing(np.logical_and, mask, length)
    lasting[:, : length - 1] = False
    return lasting if lasting.any() else None


def _stuck(values: Array, position: Array, layout: Layout) -> Array | None:
    probes = values[:, :: LASTING // 4]  # a cheap first look: a stuck channel has three alike
    alike = (probes[:, 1:] == probes[:, :-1]) & layout.restless
    alike[0] = probes[0, 1:] == 0
    if not np.count_nonzero(alike[:, 1:] & alike[:, :-1]):
        return None
    unchanged = np.zeros(values.shape, bool)
    np.equal(values[:, 1:], values[:, :-1], out=unchanged[:, 1:])
    unchanged &= layout.restless
    unchanged[0, 1:] = (values[0, 1:] == 0) & (np.diff(position) != 0)  # no speed, yet moving
    return _lasting(unchanged, LASTING)


def _opposed(values: Array, layout: Layout) -> Array | None:
    if "cant_mm" not in layout.names or "curvature_per_km" not in layout.names:
        return None
    product = values[layout.names.index("cant_mm")] * values[layout.names.index("curvature_per_km")]
    return _lasting(product[None] < OPPOSED, LASTING)


def _hold(values: Array, missing: Array) -> None:
    index = np.arange(len(values))
    good = np.maximum.accumulate(np.where(missing, 0, index))
    values[:] = np.where(index - good <= LASTING, values[good], np.nan)
