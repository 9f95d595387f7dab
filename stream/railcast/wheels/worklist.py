"""The depot's plan: for each wheelset, the limit that binds first and what the lathe must do."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from railcast.common import Array
from railcast.wheels.assessment import Assessment
from railcast.wheels.lathe import job_for
from railcast.wheels.layout import SIDES, WHEELSET, Place
from railcast.wheels.limits import Check
from railcast.wheels.model import HORIZONS_DAYS
from railcast.wheels.readings import QUANTITIES

WORKLIST = pl.Schema(
    {
        **dict.fromkeys((*WHEELSET, "action"), pl.String()),
        "breached": pl.Boolean(),
        **dict.fromkeys(("rule", "quantity", "side"), pl.String()),
        **dict.fromkeys(("value_mm", "limit_mm"), pl.Float64()),
        **dict.fromkeys(("earliest_date", "likely_date"), pl.Date()),
        **dict.fromkeys(("earliest_days", "likely_days", "earliest_km", "likely_km"), pl.Int64()),
        **dict.fromkeys(("cut_mm", "diameter_after_mm"), pl.Float64()),
        "partners": pl.String(),
    }
)
PARTNER_SEPARATOR = "; "


class _Due(NamedTuple):
    """A limit that a wheel or a group will reach, and in how many days."""

    check: Check
    group: int
    breached: bool
    earliest: float
    likely: float
    value: float
    limit: float

    def urgency(self) -> tuple[float, ...]:
        """Least for the limit that binds first."""
        headroom = self.check.sign * (self.limit - self.value)
        return not self.breached, self.likely, self.earliest, self.check.scope != "wheel", headroom

    def sizes(self, fan: Array) -> Array:
        """The train's likely sizes on the day: the likely one, or failing that the earliest."""
        days = self.likely if np.isfinite(self.likely) else self.earliest
        place = np.interp(days, HORIZONS_DAYS, range(len(HORIZONS_DAYS)))
        start, end = fan[1, int(place)], fan[1, int(np.ceil(place))]
        return np.asarray(start + place % 1 * (end - start))


def plan(train: Assessment, day: int) -> pl.DataFrame:
    """A row for each of a train's wheelsets, as it stands on `day`."""
    fan = train.now.assessed_fan(day)
    binding: dict[int, _Due] = {}
    for due in sorted(_limits_due(train, fan), key=_Due.urgency):
        for wheelset in _to_be_cut(due, fan):
            binding.setdefault(wheelset, due)

    rows = []
    for wheelset, place in enumerate(train.layout.axle.places):
        row = {"train": train.name, **place._asdict(), "breached": False}
        if first := binding.get(wheelset):
            job = job_for(train, wheelset, first.check, first.sizes(fan))
            partners = PARTNER_SEPARATOR.join(map(str, job.partners)) or None
            row |= _when(first, day, train.now.km_a_day) | job._asdict() | {"partners": partners}
            if not np.isfinite(first.likely):  # only the edge of the band reaches the limit
                row["action"] = "watch"
        rows.append(row)
    return pl.DataFrame(rows, WORKLIST).with_columns(pl.col(pl.Float64).round(2).fill_nan(None))


def ranked(worklist: pl.DataFrame) -> pl.DataFrame:
    """Breaches first, a wheel's own ahead of differences and the deepest on top; then by date."""
    depth = pl.when("breached").then(-(pl.col("value_mm") - pl.col("limit_mm")).abs())
    keys = pl.when("breached").then(pl.col("side").is_null()), depth, "likely_days", "earliest_days"
    order = worklist.sort(keys, nulls_last=True, maintain_order=True)
    return order.with_row_index("rank", offset=1)


def lathe_load(worklist: pl.DataFrame) -> pl.DataFrame:
    """Wheelsets by the week, from Monday, in which each is first due or dragged in as a partner."""
    week = pl.col("likely_date").dt.truncate("1w").alias("week")
    jobs = worklist.drop_nulls("likely_date").with_columns(week)
    own = [str(Place(*names)) for names in jobs.select(WHEELSET[1:]).iter_rows()]
    due = jobs.select("week", "train", "action", wheelset=pl.Series(own, dtype=pl.String))
    dragged = jobs.drop_nulls("partners").select(
        "week",
        "train",
        action=pl.lit("partner"),
        wheelset=pl.col("partners").str.split(PARTNER_SEPARATOR),
    )
    visits = pl.concat([due, dragged.explode("wheelset")]).sort("week", maintain_order=True)
    counts = {"turnings": "turn", "partners": "partner", "replacements": "replace"}
    return (
        visits.unique(("train", "wheelset"), keep="first", maintain_order=True)
        .group_by("week", maintain_order=True)
        .agg(**{name: (pl.col("action") == action).sum() for name, action in counts.items()})
    )


def _limits_due(train: Assessment, fan: Array) -> Iterator[_Due]:
    for check in train.checks:
        breached = np.array([(check.rule, at) in train.breached for at in check.groups.places])
        earliest, likely, _ = np.where(breached, 0, check.days_to_limit(fan))
        value, limit = check.value(fan[1, 0]), check.limit(fan[1, 0])
        for n in np.flatnonzero(np.isfinite(earliest)).tolist():
            yield _Due(check, n, bool(breached[n]), earliest[n], likely[n], value[n], limit[n])


def _to_be_cut(due: _Due, fan: Array) -> set[int]:
    """A difference between wheelsets is mended by cutting the larger ones."""
    wheels = np.flatnonzero(due.check.groups.of_wheel == due.group)
    if len(wheels) > len(SIDES):
        sizes = due.check.members(due.sizes(fan))[wheels]
        wheels = wheels[sizes >= np.fmin(np.fmin.reduce(sizes) + due.limit, np.fmax.reduce(sizes))]
    return set((wheels // len(SIDES)).tolist())


def _when(due: _Due, day: int, km_a_day: float) -> dict[str, Any]:
    row = {
        "breached": due.breached,
        "rule": due.check.rule,
        "quantity": QUANTITIES[due.check.quantity],
        "side": due.check.groups.places[due.group].side,
        "value_mm": due.value,
        "limit_mm": due.limit,
    }
    for name, days in (("earliest", due.earliest), ("likely", due.likely)):
        if np.isfinite(days):
            km = None if np.isnan(km_a_day) else int(round(days * km_a_day, -2))
            row |= {f"{name}_date": day + int(days), f"{name}_days": int(days), f"{name}_km": km}
    return row
