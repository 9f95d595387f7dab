"""One fleet, in process: read it, step the engine for each train, write the results."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import polars as pl

from railcast.alerts import WheelAlert, gravity
from railcast.common import Progress, quietly
from railcast.config import Config
from railcast.files.formats import Paths
from railcast.files.outputs import staged, tabulate, write_alerts, write_csv
from railcast.files.readings import ReadingsFile, read_readings
from railcast.report.wheels import write_wheel_report
from railcast.wheels.engine import WheelEngine
from railcast.wheels.fleet import FleetOutputs, assess_fleet
from railcast.wheels.intake import reject, reject_future
from railcast.wheels.model import WheelModel

LONE_GAP = timedelta(days=180)
LONE_SHARE = 0.25  # of a usual day's readings
_LONE = "few, and long after all others, as if the date were mistyped; --as-of takes them in"


@dataclass(frozen=True)
class WheelResult:
    fleet: FleetOutputs
    alerts: list[WheelAlert]  # worst first
    notes: list[str]  # what was not assessed


def open_wheels(
    paths: Paths, config: Config = Config(), model: Path | None = None
) -> tuple[ReadingsFile, WheelEngine]:
    """A fleet's readings, and an engine with `model` or else the configured one."""
    engine = WheelEngine(WheelModel(model or config.wheels.model), config.wheels)
    return read_readings(paths, config.files), engine


def assess_wheels(
    source: ReadingsFile,
    engine: WheelEngine,
    out: Path | str,
    as_of: date | None = None,
    progress: Progress = quietly,
) -> WheelResult:
    """Write the forecast, work list, alerts and report of a fleet into the folder `out`."""
    readings, future = reject_future(source.readings, datetime.now(UTC).replace(tzinfo=None))
    readings, lone = (readings, future.clear()) if as_of else _reject_lone_day(readings)
    fleet = assess_fleet(engine, readings, as_of, progress)
    alerts = sorted(fleet.alerts, key=gravity, reverse=True)
    set_aside = pl.concat([source.set_aside, future, lone, fleet.rejected], how="diagonal_relaxed")

    notes = [*fleet.notes, *source.notes]
    notes += [
        f"Train {train} has not been measured for {days} days."
        for train, days in fleet.unmeasured.select("train", "days").iter_rows()
    ]
    if len(lone):
        notes.append(f"The readings of {lone['time'][0]:%Y-%m-%d} were not used: {_LONE}.")
    if len(set_aside):
        notes.append(f"Values or readings set aside: {len(set_aside):,}, listed in set_aside.csv.")
    notes.append("Flats, cracks, out-of-roundness and track geometry limits are never assessed.")

    with staged(Path(out)) as folder:
        write_csv(fleet.forecast, folder / "forecast.csv")
        write_csv(fleet.worklist, folder / "worklist.csv")
        write_csv(fleet.lathe_load, folder / "lathe_load.csv")
        write_csv(fleet.turnings, folder / "turnings.csv")
        write_csv(set_aside, folder / "set_aside.csv")
        table = tabulate(alerts, WheelAlert)
        write_alerts(alerts, table, folder)
        write_wheel_report(folder / "report.html", engine, fleet, readings, table, notes)
    return WheelResult(fleet, alerts, notes)


def _reject_lone_day(readings: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The plan is as of the newest reading, so a slip in one year would age the whole fleet."""
    day, count = pl.col("time").dt.date(), pl.col("len")
    days = readings.select(day).group_by("time").len().sort("time")
    lone = days.filter(day == day.max(), day.diff() > LONE_GAP, count < LONE_SHARE * count.median())
    return reject(readings, day.is_in(lone["time"].implode()), _LONE)
