"""The depot's plan: for each wheelset, the limit that binds first and what the lathe must do."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from railcast.common import Array
from railcast.wheels.forecast import Outlook
from railcast.wheels.layout import DIAMETER, SIDES, THICKNESS, Layout, Place
from railcast.wheels.limits import Check, DifferenceCheck
from railcast.wheels.model import HORIZONS_DAYS
from railcast.wheels.profile import Profile
from railcast.wheels.readings import QUANTITIES
from railcast.wheels.settings import WheelSettings

WORKLIST = pl.Schema(
    {
        **dict.fromkeys(("train", "car", "bogie", "axle", "action"), pl.String()),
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
WHEELSET = ("train", "car", "bogie", "axle")


class _Due(NamedTuple):
    """A limit that a wheelset will reach. The least of them binds first."""

    pending: bool  # not yet breached
    likely: float
    earliest: float
    is_difference: bool
    headroom: float
    check: int
    group: int
    value: float
    limit: float


def plan(
    train: str,
    layout: Layout,
    checks: Sequence[Check],
    outlook: Outlook,
    day: int,
    breached: Collection[tuple[str, Place]],
    profile: Profile,
    settings: WheelSettings,
) -> pl.DataFrame:
    """A row for each of a train's wheelsets, as it stands on `day`."""
    fan = outlook.assessed_fan(day)
    binding = _binding_limits(checks, fan, breached)
    rows = []
    for wheelset, place in enumerate(layout.axle.places):
        row: dict[str, object] = dict(zip(WHEELSET, (train, *place), strict=False), breached=False)
        if due := binding.get(wheelset):
            check = checks[due.check]
            sizes = _sizes_after(fan[1], due.likely if np.isfinite(due.likely) else due.earliest)
            row |= _when(due, check, day, outlook.km_a_day)
            row |= _work(wheelset, check, sizes, layout, profile, settings)
        rows.append(row)
    return pl.DataFrame(rows, WORKLIST)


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


def _binding_limits(
    checks: Sequence[Check], fan: Array, breached: Collection[tuple[str, Place]]
) -> dict[int, _Due]:
    binding: dict[int, _Due] = {}
    for number, check in enumerate(checks):
        earliest, likely, _ = check.days_to_limit(fan)
        value, limit = check.value(fan[1, 0]), check.limit(fan[1, 0])
        past = np.array([(check.rule, place) in breached for place in check.groups.places])
        earliest[past] = likely[past] = 0
        headroom = -check.excess(value, limit)
        for n in np.flatnonzero(np.isfinite(earliest)):
            due = _Due(
                not past[n],
                likely[n],
                earliest[n],
                check.scope != "wheel",
                headroom[n],
                number,
                n,
                value[n],
                limit[n],
            )
            for wheelset in _to_be_cut(check, due, fan[1]):
                binding[wheelset] = min(due, binding.get(wheelset, due))
    return binding


def _to_be_cut(check: Check, due: _Due, likely_sizes: Array) -> set[int]:
    """A difference between wheelsets is mended by cutting the larger ones."""
    wheels = np.flatnonzero(check.groups.of_wheel == due.group)
    if len(wheels) > len(SIDES):
        sizes = check.members(_sizes_after(likely_sizes, due.likely))[wheels]
        wheels = wheels[sizes >= np.fmin(np.fmin.reduce(sizes) + due.limit, np.fmax.reduce(sizes))]
    return set((wheels // len(SIDES)).tolist())


def _sizes_after(likely_sizes: Array, days: float) -> Array:
    place = np.interp(days, HORIZONS_DAYS, range(len(HORIZONS_DAYS)))
    start, end = likely_sizes[int(place)], likely_sizes[int(np.ceil(place))]
    return np.asarray(start + place % 1 * (end - start))


def _when(due: _Due, check: Check, day: int, km_a_day: float) -> dict[str, object]:
    row: dict[str, object] = {
        "breached": not due.pending,
        "rule": check.rule,
        "quantity": QUANTITIES[check.quantity],
        "side": check.groups.places[due.group].side,
        "value_mm": _rounded(due.value, 2),
        "limit_mm": due.limit,
    }
    for name, days in (("earliest", due.earliest), ("likely", due.likely)):
        if np.isfinite(days):
            km = None if np.isnan(km_a_day) else int(round(days * km_a_day, -2))
            row |= {f"{name}_date": day + int(days), f"{name}_days": int(days), f"{name}_km": km}
    return row


def _work(
    wheelset: int,
    check: Check,
    sizes: Array,
    layout: Layout,
    profile: Profile,
    settings: WheelSettings,
) -> dict[str, object]:
    """The cut that restores both flanges and leaves both wheels alike, and whom it drags in."""
    diameters, first_wheel = sizes[..., DIAMETER], wheelset * len(SIDES)
    own = diameters[wheelset]
    thinnest, _ = profile.limits(QUANTITIES[THICKNESS], own)
    lacking = thinnest + settings.flange_reserve_mm - sizes[wheelset, :, THICKNESS]
    cuts = np.fmax(lacking * settings.cut_per_flange_mm, settings.least_cut_mm)
    after = np.fmin.reduce(own - cuts)
    if isinstance(check, DifferenceCheck) and check.quantity == DIAMETER:
        together = check.groups.of_wheel == check.groups.of_wheel[first_wheel]
        after = np.fmin(after, np.fmin.reduce(diameters.ravel()[together]) + check.most / 2)
    cut = np.fmax(np.fmax.reduce(own) - after, cuts.max())

    least = np.nan if profile.misfits(np.fmax.reduce(own)) else profile.least_diameter_mm
    worn_out = after < least
    if worn_out:
        cut, after = np.nan, profile.new_diameter_mm
    apart = np.fmax.reduce(np.abs(diameters - after), axis=1)
    dragged = np.zeros(len(diameters), bool)
    most = profile.differences
    for scope, limit in (("bogie", most.bogie_diameter_mm), ("car", most.car_diameter_mm)):
        if getattr(layout.axle.places[wheelset], scope) is not None:
            group = getattr(layout, scope).of_wheel[:: len(SIDES)]
            dragged |= (group == group[wheelset]) & (apart > limit)
    dragged &= worn_out | (np.fmax.reduce(diameters, axis=1) > after)
    partners = [str(layout.axle.places[n]) for n in np.flatnonzero(dragged) if n != wheelset]
    return {
        "action": "replace" if worn_out else "turn",
        "cut_mm": _rounded(cut, 1),
        "diameter_after_mm": _rounded(after, 1),
        "partners": PARTNER_SEPARATOR.join(partners) or None,
    }


def _rounded(value: float, decimals: int) -> float | None:
    return None if np.isnan(value) else round(float(value), decimals)
