"""The report of a fleet's wheels."""

from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from railcast.common import Array
from railcast.report.charts import Chart, Guide, Series
from railcast.report.page import write_page
from railcast.wheels.engine import WheelEngine
from railcast.wheels.fleet import FleetOutputs
from railcast.wheels.layout import SIDES, WHEELSET
from railcast.wheels.readings import PLAUSIBLE_MM, QUANTITIES

URGENT = 6  # wheelsets that get charts
SHOWN_DAYS = 730  # of their past
YEAR_DAYS = 365.2425
GRADES = ("not within a year", "within a year", "within 90 days", "within 30 days", "past a limit")
NAMES = dict(zip(QUANTITIES, ("Diameter", "Flange thickness", "Flange height", "qR"), strict=True))
WORK_COLUMNS = (
    *("rank", *WHEELSET, "action", "rule", "side", "value_mm", "limit_mm"),
    *("earliest_date", "likely_date", "likely_km", "cut_mm", "partners"),
)


def write_wheel_report(
    path: Path,
    engine: WheelEngine,
    fleet: FleetOutputs,
    readings: pl.DataFrame,
    alerts: pl.DataFrame,
    notes: Sequence[str],
) -> None:
    graded = fleet.worklist.with_columns(grade=_grade(pl.col("likely_days")))
    urgent = fleet.worklist.drop_nulls("action").head(URGENT)
    write_page(
        path,
        "wheels.html",
        title=f"Wheel wear as of {fleet.as_of}",
        engine=engine,
        fleet=fleet,
        notes=notes,
        grades=GRADES,
        counts=dict(graded["grade"].value_counts().iter_rows()),
        worklist=work_due(fleet.worklist),
        trains=_fleet_map(graded),
        weeks=fleet.lathe_load.upsample("week", every="1w").fill_null(0),
        alerts=alerts.filter(state="firing").select("severity", "kind", "summary"),
        urgent=[
            (row, list(_histories(row, engine, fleet, readings)))
            for row in urgent.iter_rows(named=True)
        ],
    )


def work_due(worklist: pl.DataFrame) -> pl.DataFrame:
    """The rows and columns of the work list that a planner reads first."""
    due = worklist.drop_nulls("action")
    return due.select(name for name in WORK_COLUMNS if due[name].is_not_null().any())


def _grade(days: pl.Expr) -> pl.Expr:
    nearness = sum(((days <= within).fill_null(False) for within in (365, 90, 30)), pl.lit(0))
    return pl.when("breached").then(len(GRADES) - 1).otherwise(nearness)


def _fleet_map(graded: pl.DataFrame) -> dict[str, list[dict[str, Any]]]:
    """Each train's wheelsets in order along it, so that axle 10 follows axle 9."""
    order = [
        key
        for name in WHEELSET[1:]
        for key in (pl.col(name).str.extract(r"(\d{1,9})").cast(int), pl.col(name))
    ]
    trains = graded.sort("train", *order).group_by("train", maintain_order=True)
    return {str(train): rows.to_dicts() for (train,), rows in trains}


def _histories(
    wheelset: dict[str, Any], engine: WheelEngine, fleet: FleetOutputs, readings: pl.DataFrame
) -> Iterator[Chart]:
    """For each quantity: the readings, the turnings, the forecast fan and the limits."""
    mine = [pl.col(name).eq_missing(wheelset[name]) for name in WHEELSET]
    forecast = fleet.forecast.filter(mine).sort("horizon_days")
    past = readings.filter(mine).with_columns(day=_days(pl.col("time"), fleet.as_of))
    past = past.filter(pl.col("day") < 1).filter(pl.col("day") > pl.col("day").max() - SHOWN_DAYS)
    cuts = fleet.turnings.filter(mine).select("kind", _days(pl.col("date"), fleet.as_of))
    origin = fleet.as_of.year + (fleet.as_of.timetuple().tm_yday - 1) / YEAR_DAYS

    def years(days: pl.Series) -> Array:
        return (origin + days / YEAR_DAYS).to_numpy()

    cuts = cuts.filter(pl.col("date") >= past["day"].min())
    events = [Guide(kind, at) for kind, at in zip(cuts["kind"], years(cuts["date"]), strict=True)]
    now = forecast.filter(horizon_days=0).group_by("quantity").agg(pl.col("p50").min())
    sizes = dict(now.drop_nulls().iter_rows())
    for quantity in (name for name in QUANTITIES if name in sizes):
        series = []
        for side in SIDES:
            read = past.filter(pl.col(quantity).is_between(*PLAUSIBLE_MM[quantity]), side=side)
            fan = forecast.filter(quantity=quantity, side=side)
            ahead = years(fan["horizon_days"])
            series += [
                Series(side, side, years(read["day"]), read[quantity].to_numpy(), "dots"),
                Series("", side, ahead, fan.select("p10", "p90").to_numpy().T, "band"),
                Series("", side, ahead, fan["p50"].to_numpy()),
            ]
        limits = np.ravel(engine.profile.limits(quantity, sizes.get("diameter_mm", np.nan)))
        guides = [Guide(f"limit {at:g}", at) for at in limits[np.isfinite(limits)]]
        yield Chart(f"{NAMES[quantity]}, mm", series, limits=guides, events=events, x_label=_month)


def _days(time: pl.Expr, origin: date) -> pl.Expr:
    return (time.cast(pl.Datetime) - pl.lit(origin).cast(pl.Datetime)).dt.total_days(
        fractional=True
    )


def _month(year: float) -> str:
    whole, month = divmod(round(year * 12), 12)
    return f"{whole}-{month + 1:02}"
