"""Spells: stretches of track over which a rule is broken. A spell is what one alert is about."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import msgspec
import numpy as np

from railcast.alerts import RideKind, Severity, Source
from railcast.common import Array
from railcast.ride.samples import POSITION, PRECISE, SPACING_M, Block

CELL_M = 25  # an alert's id names the cell where it starts
CELL = round(CELL_M / SPACING_M)  # no spell ends on less quiet, so no two start in one cell
END = 2**62  # the sample index by which every spell is over


class Finding(msgspec.Struct, frozen=True, kw_only=True):
    """What is wrong, at its worst."""

    kind: RideKind
    rule: str
    source: Source
    severity: Severity
    what: str  # the opening words of the alert's summary
    axis: str | None = None
    level: str | None = None
    rank: int = 0  # of the level
    value: float | None = None
    limit: float | None = None
    unit: str = ""
    speed_kmh: float | None = None
    out_of_range: bool = False

    @property
    def badness(self) -> tuple[int, float]:
        return self.rank, self.value or 0


class Spell(msgspec.Struct, frozen=True, kw_only=True):
    finding: Finding
    first: int  # these four are sample indices
    peak: int
    last: int
    until: int  # the spell goes on if its rule is broken again by here
    start_m: float
    end_m: float
    place: dict[str, float]  # position, time, latitude and longitude of the peak, where known
    closed: bool = False

    def grown(self, later: "Spell") -> "Spell":
        worst = later if later.finding.badness > self.finding.badness else self
        return msgspec.structs.replace(
            worst,
            first=self.first,
            start_m=self.start_m,
            last=later.last,
            end_m=later.end_m,
            until=max(self.until, later.until),
        )


def locate(
    finding: Finding,
    trail: Block,
    *,
    first: int,
    peak: int,
    last: int,
    until: int,
    start_m: float | None = None,
) -> Spell:
    """Put a finding on the line. `start_m` is for one that began before it could be seen."""
    position = trail.channels[POSITION]
    known = (name for name in PRECISE if name in trail.channels)
    place = {name: float(trail.channels[name][peak - trail.start]) for name in known}
    return Spell(
        finding=finding,
        first=first,
        peak=peak,
        last=last,
        until=until,
        start_m=float(position[first - trail.start]) if start_m is None else start_m,
        end_m=float(position[last - trail.start]),
        place={name: value for name, value in place.items() if np.isfinite(value)},
    )


def bursts(samples: Array, until: Array) -> list[slice]:
    """Group breaches, at least one, wherever each comes before the `until` of an earlier one."""
    lulls = np.flatnonzero(samples[1:] > np.maximum.accumulate(until)[:-1]) + 1
    return [slice(begin, end) for begin, end in pairwise([0, *lulls.tolist(), len(samples)])]


def follow(
    ongoing: Sequence[Spell], found: Iterable[Spell], now: int
) -> tuple[list[Spell], list[Spell]]:
    """Add what was `found` before sample `now`: the spells still open, and those that changed."""
    spells = {(spell.finding.rule, spell.finding.source): spell for spell in ongoing}
    over, changed = [], set()
    for spell in found:
        key = spell.finding.rule, spell.finding.source
        earlier = spells.get(key)
        if earlier and spell.first > earlier.until:
            over.append(earlier)
        spells[key] = earlier.grown(spell) if earlier and spell.first <= earlier.until else spell
        changed.add(key)
    over += [spell for spell in spells.values() if now > spell.until]
    still = {key: spell for key, spell in spells.items() if now <= spell.until}
    closed = [msgspec.structs.replace(spell, closed=True) for spell in over]
    return list(still.values()), closed + [spell for key, spell in still.items() if key in changed]
