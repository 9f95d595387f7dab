"""Spells: stretches of track over which a rule is broken. A spell is what one alert is about."""

from collections.abc import Sequence
from itertools import pairwise

import msgspec
import numpy as np

from railcast.alerts import RideKind, Severity, Source
from railcast.common import Array
from railcast.ride.samples import SPACING_M, Block
from railcast.ride.trail import Place, place_of, position_of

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


class Spell(msgspec.Struct, frozen=True):
    finding: Finding
    first: int  # these four are sample indices
    peak: int
    last: int
    until: int  # the spell goes on if its rule is broken again by here
    start_m: float
    end_m: float
    place: Place  # of the peak
    closed: bool = False

    @property
    def subject(self) -> tuple[str, Source]:
        return self.finding.rule, self.finding.source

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
    finding: Finding, trail: Block, first: int, peak: int, last: int, until: int, start_m: float
) -> Spell:
    """Put a finding on the line. It may have started before the trail does."""
    end_m, place = position_of(trail, last), place_of(trail, peak)
    return Spell(finding, first, peak, last, until, start_m, end_m, place)


def bursts(samples: Array, until: Array) -> list[slice]:
    """Group breaches wherever each comes by the `until` of an earlier one."""
    starts = np.flatnonzero(samples > np.maximum.accumulate(np.append(-1, until))[:-1])
    return [slice(begin, end) for begin, end in pairwise([*starts.tolist(), len(samples)])]


def follow(
    ongoing: Sequence[Spell], found: Sequence[Spell], now: int
) -> tuple[list[Spell], list[Spell]]:
    """Add what was `found` before sample `now`: the spells still open, and those that changed."""
    if not (ongoing or found):
        return [], []
    latest = {spell.subject: spell for spell in ongoing}
    over = []
    for spell in found:
        earlier = latest.get(spell.subject)
        if earlier and spell.first <= earlier.until:
            spell = earlier.grown(spell)
        elif earlier:
            over.append(earlier)
        latest[spell.subject] = spell
    over += [spell for spell in latest.values() if now > spell.until]
    still = [spell for spell in latest.values() if now <= spell.until]
    closed = [msgspec.structs.replace(spell, closed=True) for spell in over]
    return still, closed + [spell for spell in still if spell not in ongoing]
