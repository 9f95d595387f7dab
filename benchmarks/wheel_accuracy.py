"""Wheel forecasts, warnings and turning detection against their targets. All data is simulated.

python -m benchmarks.wheel_accuracy [shipped] [trained] [warnings] [turnings]
"""

import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.harness import figure
from railcast.files.readings import read_readings
from railcast.wheels.engine import WheelEngine
from railcast.wheels.fleet import assess_fleet, by_train
from railcast.wheels.layout import Layout, Place, day_of
from railcast.wheels.limits import checks
from railcast.wheels.model import WheelModel
from railcast.wheels.readings import QUANTITIES, WHEEL
from railcast.wheels.turnings import turnings
from railcast_training.simulate.fleet import Conditions, Fleet, simulate_fleet
from railcast_training.wheels.evaluate import backtest, origin_days
from railcast_training.wheels.examples import Record, follow_record
from railcast_training.wheels.lead_time import Subject, Timeline, summarise
from railcast_training.wheels.train import train_wheels
from tests.needs import OUTSIDE_DATA

FLEET_SIM = OUTSIDE_DATA / "fleet-sim"
BEST_BASELINE_MM = [  # fleet-sim's own figures, by quantity, at 30, 90, 180 and 365 days
    [0.187, 0.424, 0.839, 1.735],
    [0.135, 0.234, 0.352, 0.624],
    [0.079, 0.181, 0.369, 0.776],
    [0.131, 0.219, 0.384, 0.740],
]
UNSEEN_SEEDS = range(3000, 3040)  # of fleets that nothing was trained or tuned on
READINGS_LATE = 3  # a turning counts as found within this many readings


def shipped() -> None:
    ratios, coverage = _score(WheelModel())
    figure("shipped model on fleet-sim: ratio", ratios.mean(), at_most=0.7)
    figure("  true sizes within p10 to p90", 100 * coverage, "%", at_least=70, at_most=90)


def trained() -> None:
    started = time.process_time()
    with TemporaryDirectory() as folder:
        model = train_wheels(_fleet_sim(), Path(folder, "wheels.onnx")).model
    figure("training on fleet-sim, CPU time", time.process_time() - started, "s", at_most=300)
    ratios, coverage = _score(model)
    figure("  ratio", ratios.mean(), at_most=0.35)
    figure("  worst cell", ratios.max(), at_most=0.6)
    figure("  true sizes within p10 to p90", 100 * coverage, "%", at_least=75, at_most=85)


def warnings() -> None:
    """Judged by when the true sizes passed the limits, not by the readings."""
    engine = WheelEngine(WheelModel())
    default = [simulate_fleet(Conditions(trains=3), seed=seed) for seed in UNSEEN_SEEDS[:3]]
    varied = [fleet for fleet in _varied(trains=1) if _suits_metro_profile(fleet)]
    for name, fleets in (("default", default), ("varied", varied)):
        timelines = [timeline for fleet in fleets for timeline in _timelines(engine, fleet)]
        row = summarise(timelines, engine.settings.warning_days).row(0, named=True)
        warned = (
            f"{name} fleets: warned 30 days ahead, of {row['breaches'] - row['sudden']} breaches"
        )
        figure(warned, 100 * row["warned_share"], "%", at_least=95)
        false = f"  false alarms, of {row['warnings'] - row['unknown']} warnings"
        figure(false, 100 * row["false_share"], "%", at_most=5)


def found_turnings() -> None:
    counts = {True: np.zeros(4), False: np.zeros(4)}
    for fleet in _varied(trains=3):
        for _, _, record in _records(fleet):
            counts[QUANTITIES[0] in fleet.conditions.gauge.quantities] += _match(fleet, record)
    for has_diameter, (true, hits, found, false) in counts.items():
        name = f"turnings found, of {true:.0f}, {'with' if has_diameter else 'without'} diameters"
        figure(name, 100 * hits / true, "%", at_least=99)
        figure("  found, but never made", 100 * false / found, "%")


def _fleet_sim() -> pl.DataFrame:
    return read_readings([FLEET_SIM / "readings.parquet"]).readings


def _score(model: WheelModel) -> tuple[np.ndarray, float]:
    """Each cell's error over the best baseline's, and the share of true sizes in the band."""
    truth = pl.read_csv(FLEET_SIM / "truth.csv", schema_overrides=dict.fromkeys(WHEEL, pl.String))
    truth = truth.unpivot(QUANTITIES, index=[*WHEEL, "horizon_days"], variable_name="quantity")
    forecast = assess_fleet(WheelEngine(model), _fleet_sim()).forecast
    cases = truth.join(forecast, [*WHEEL, "horizon_days", "quantity"])
    assert len(cases) == len(truth)
    errors = (
        cases.group_by(pl.col("quantity").cast(pl.Enum(QUANTITIES)), "horizon_days")
        .agg(mae=(pl.col("p50") - pl.col("value")).abs().mean())
        .sort("quantity", "horizon_days")["mae"]
        .to_numpy()
        .reshape(len(QUANTITIES), -1)
    )
    for name, row in zip(QUANTITIES, errors, strict=True):
        print(f"    MAE of {name:<20}", " / ".join(f"{mm:.3f}" for mm in row))
    coverage = cases.select(pl.col("value").is_between("p10", "p90").mean()).item()
    return errors / BEST_BASELINE_MM, coverage


def _varied(trains: int) -> Iterator[Fleet]:
    for seed in UNSEEN_SEEDS:
        yield simulate_fleet(replace(Conditions.draw(seed), trains=trains), seed=seed)


def _suits_metro_profile(fleet: Fleet) -> bool:
    return fleet.conditions.depot.new_diameter_mm == 840


def _records(fleet: Fleet) -> Iterator[tuple[pl.DataFrame, np.ndarray, Record]]:
    for train, readings in by_train(fleet.readings):
        origins = origin_days(readings, stride=10)
        yield readings, origins, follow_record(train, readings, origins)


def _timelines(engine: WheelEngine, fleet: Fleet) -> Iterator[Timeline]:
    """The engine's warnings, with the true breaches and turnings."""
    start = day_of(fleet.conditions.start)
    for readings, origins, record in _records(fleet):
        _, timeline = backtest(engine, record, readings, origins)
        train, wheelsets = record.state.train, record.state.wheelsets
        timeline.turnings = _events(fleet.turnings.filter(train=train))
        days = np.arange(timeline.first, timeline.last + 1)
        wheels = np.flatnonzero(fleet.wheels["train"] == train).reshape(-1, 2)
        sizes = fleet.sizes(wheels, days[:, None, None] - start)
        sizes[..., ~np.isin(QUANTITIES, fleet.conditions.gauge.quantities)] = np.nan
        timeline.breaches = {}
        for check in checks(engine.profile, Layout.of(wheelsets)):
            past = check.excess(check.value(sizes), check.limit(sizes)) > 0
            for n, group in np.argwhere(np.diff(past, axis=0, prepend=False) & past):
                subject = Subject(check.rule, check.groups.places[group])
                timeline.breaches[f"{subject}{n}"] = subject, days[n]
        yield timeline


def _events(found: pl.DataFrame) -> list[tuple[Place, int]]:
    rows = found.select("car", "bogie", "axle", "date").iter_rows()
    return [(Place(*names), day_of(date)) for *names, date in rows]


def _match(fleet: Fleet, record: Record) -> tuple[int, int, int, int]:
    """True turnings with readings on both sides, those found, all found, and those falsely."""
    train, track = record.state.train, record.track
    days = np.unique(track.passes.day[track.good.any(axis=(1, 2, 3))])
    true, found = (
        {(place, np.searchsorted(days, day)) for place, day in _events(frame)}
        for frame in (
            fleet.turnings.filter(train=train),
            turnings(train, Layout.of(record.state.wheelsets), track),
        )
    )

    def matched(events: set, others: set) -> int:
        slips = range(-READINGS_LATE, READINGS_LATE + 1)
        return sum(any((place, n + slip) in others for slip in slips) for place, n in events)

    visible = {(place, n) for place, n in true if 0 < n < len(days)}
    return len(visible), matched(visible, found), len(found), len(found) - matched(found, true)


PARTS = {"shipped": shipped, "trained": trained, "warnings": warnings, "turnings": found_turnings}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
