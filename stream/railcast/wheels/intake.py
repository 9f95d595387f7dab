"""The way in: which readings can be used, and why the others cannot."""

from datetime import date, datetime, timedelta

import polars as pl

from railcast.wheels.layout import SIDES
from railcast.wheels.readings import PLAUSIBLE_MM, QUANTITIES, READINGS

LATE_DAYS = 60  # a reading this much older than its train's newest still takes its proper place
CLOCK_SLACK = timedelta(days=1)  # a time without a zone may be ahead of UTC

_TIME = pl.col("time")
_SIZES = pl.col(QUANTITIES)


def reject_future(readings: pl.DataFrame, now: datetime) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Split off readings dated after `now` (UTC): one of them would make all others look late."""
    future = pl.col("time") > now.replace(tzinfo=None) + CLOCK_SLACK
    return reject(readings, future, "dated in the future")


def reject(
    readings: pl.DataFrame, fault: pl.Expr, reason: str
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows without `fault`, and those with it. A fleet's history is not copied for none."""
    rejected = readings.filter(fault).with_columns(reason=pl.lit(reason))
    return readings.remove(fault) if len(rejected) else readings, rejected


def until(readings: pl.DataFrame, as_of: date | None) -> pl.DataFrame:
    """The readings up to a moment, or up to the end of a day."""
    time = _TIME if isinstance(as_of, datetime) else _TIME.dt.date()
    return readings.remove(time > as_of) if as_of else readings


def screen(readings: pl.DataFrame, newest: datetime | None) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows to use, and those at fault with a reason. An impossible size costs only itself."""
    unplaced = _TIME.is_null() | pl.col("axle").is_null() | ~pl.col("side").is_in(SIDES)
    faults = {"needs a time, an axle and a side, left or right": unplaced.fill_null(True)}
    if newest:
        late = f"more than {LATE_DAYS} days older than the train's newest reading, of {newest:%F}"
        faults[late] = _TIME.dt.date() < newest.date() - timedelta(LATE_DAYS)
    unusable = pl.any_horizontal(faults.values())

    sizes = []
    for name, (low, high) in PLAUSIBLE_MM.items():
        size = pl.col(name).fill_nan(None)
        faults[f"{name} is outside {low:g} to {high:g}; left out"] = ~size.is_between(low, high)
        sizes.append(pl.when(size.is_between(low, high)).then(size))

    usable = (
        readings.lazy()
        .remove(unusable)
        .with_columns(*sizes, pl.col("turned").fill_null(False))
        .filter(pl.col("turned") | pl.any_horizontal(_SIZES.is_not_null()))
    )
    reason = pl.coalesce(pl.when(fault).then(pl.lit(text)) for text, fault in faults.items())
    rejected = readings.lazy().select(*READINGS, reason=reason).drop_nulls("reason")
    return usable.collect(engine="in-memory"), rejected.collect(engine="in-memory")
