"""Backtest a model on a fleet's own history.

The engine is given each train's readings up to one origin after another, just as it would have had
them. Its forecasts and alerts are then set against what the later readings show.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from railcast.common import Array, Progress, quietly
from railcast.errors import InputError
from railcast.wheels.engine import WheelEngine
from railcast.wheels.fleet import by_train
from railcast.wheels.layout import SIDES, Layout, Place, date_of, day_of, name_frame
from railcast.wheels.model import HORIZONS_DAYS, QUANTILES
from railcast.wheels.readings import QUANTITIES, WHEEL
from railcast.wheels.turnings import turnings
from railcast_training.wheels.examples import Record, follow_record
from railcast_training.wheels.hindsight import Hindsight
from railcast_training.wheels.lead_time import Timeline, summarise
from railcast_training.wheels.scores import SCORED_DAYS, in_band

STRIDE_DAYS = 30
MOST_TRAINS = 24
BASELINES = ("last_reading", "line", "fleet_rate")
_CASE = (*WHEEL, "quantity", "horizon_days", "as_of")


@dataclass(frozen=True)
class WheelEvaluation:
    errors: pl.DataFrame  # mean absolute errors in mm, and coverage, by quantity and horizon
    warnings: pl.DataFrame
    findings: list[str]


def evaluate_wheels(
    engine: WheelEngine, readings: pl.DataFrame, *, progress: Progress = quietly
) -> WheelEvaluation:
    names = readings["train"].unique().sort()
    chosen = names.gather_every(-(-len(names) // MOST_TRAINS) or 1)
    readings = readings.filter(pl.col("train").is_in(chosen.implode()))
    cases, timelines = [], []
    for train, rows in by_train(readings, progress):
        origins = origin_days(rows)
        if record := follow_record(train, rows, origins):
            forecasts, timeline = backtest(engine, record, rows, origins)
            cases.append(
                forecasts.join(pl.concat(_outcomes(record, origins)), _CASE, nulls_equal=True)
            )
            timelines.append(timeline)
    if not any(len(each) for each in cases):
        raise InputError(
            "too little history to backtest: no wheel was read again a month later, unturned"
        )

    findings = [
        "Errors are against smoothed later readings, so they include a little measuring noise.",
        f"The model was trained on {engine.model.card.trained_on}.",
    ]
    if engine.model.card.usual_wear_mm_a_day:
        findings.append("If these are the readings that it was trained on, the figures flatter it.")
    if len(chosen) < len(names):
        findings.append(f"{len(chosen)} of the {len(names)} trains were used.")
    warnings = summarise(timelines, engine.settings.warning_days)
    return WheelEvaluation(_errors(pl.concat(cases)), warnings, findings)


def origin_days(readings: pl.DataFrame, stride: int = STRIDE_DAYS) -> Array:
    """Every multiple of `stride` from the first reading to just past the last."""
    days = readings["time"].dt.epoch("d").drop_nulls().to_numpy()
    return np.arange(-(-days.min() // stride) * stride, days.max() + stride, stride)


def backtest(
    engine: WheelEngine, record: Record, readings: pl.DataFrame, origins: Array
) -> tuple[pl.DataFrame, Timeline]:
    """One train's forecasts from each origin, and the timeline of its alerts."""
    train, track = record.state.train, record.track
    timeline = Timeline(track.passes.day[0], track.passes.day[-1])
    found = turnings(train, Layout.of(record.state.wheelsets), track)
    for *names, date in found.select("car", "bogie", "axle", "date").iter_rows():
        timeline.turnings.append((Place(*names), day_of(date)))

    state, forecasts = engine.start(train), []
    batch = np.searchsorted(origins, readings["time"].dt.epoch("d").to_numpy())
    for number, origin in enumerate(origins):
        state, outputs = engine.step(state, readings.filter(batch == number), date_of(origin))
        forecasts.append(outputs.forecast)
        if state.last_reading:
            timeline.note(day_of(state.last_reading), outputs.alerts)
    return pl.concat(forecasts), timeline


def _outcomes(record: Record, origins: Array) -> Iterator[pl.DataFrame]:
    """For each origin: the sizes that followed, and what the baselines need."""
    hindsight = Hindsight(record.track)
    names = name_frame(record.state.train, record.state.wheelsets)
    for part in ({"side": SIDES}, {"quantity": QUANTITIES}, {"horizon_days": HORIZONS_DAYS}):
        names = names.join(pl.DataFrame(part), how="cross", maintain_order="left_right")
    for origin in origins[origins >= hindsight.days[0]]:
        tracker = record.histories[hindsight.passes_until(origin)].tracker
        actual, error = hindsight.later(tracker, origin)
        line = hindsight.since_turning(origin)
        slope = line.sxy / np.where(line.sxx > 1, line.sxx, np.nan)
        ahead = origin + HORIZONS_DAYS
        columns = {
            "actual": actual.reshape(len(slope), -1),
            "error": error.reshape(len(slope), -1),
            "last_reading": hindsight.last_reading(origin),
            "line": line.size + np.nan_to_num(slope) * (ahead - line.day),
            "slope": slope,
            "level": tracker.current_size.reshape(-1, 1),
            "ahead": ahead - tracker.seen.reshape(-1, 1),
        }
        values = (each.ravel() for each in np.broadcast_arrays(*columns.values()))
        frame = names.with_columns(**dict(zip(columns, values, strict=True)), as_of=date_of(origin))
        known = frame.fill_nan(None).drop_nulls(["actual", "level"])
        yield known.filter(pl.col("horizon_days").is_in(SCORED_DAYS))


def _errors(cases: pl.DataFrame) -> pl.DataFrame:
    usual = pl.col("slope").median().over("as_of", "quantity").fill_null(0)
    cases = cases.with_columns(
        model="p50",
        fleet_rate=pl.col("level") + usual * pl.col("ahead"),
        covered=in_band(
            cases.select(QUANTILES).to_numpy(), *cases.select("actual", "error").to_numpy().T
        ),
    )
    misses = (pl.col("model", *BASELINES) - pl.col("actual")).abs().mean().name.suffix("_mm")
    return (
        cases.group_by("quantity", "horizon_days")
        .agg(pl.len().alias("cases"), misses, coverage=pl.mean("covered"))
        .sort(pl.col("quantity").cast(pl.Enum(QUANTITIES)), "horizon_days")
    )
