"""A whole fleet at once: each train through the engine, and the outputs joined for the depot."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date

import polars as pl

from railcast.alerts import WheelAlert
from railcast.common import Progress, quietly
from railcast.errors import InputError
from railcast.wheels.engine import WheelEngine
from railcast.wheels.intake import until
from railcast.wheels.worklist import lathe_load, ranked

BATCH_ROWS = 400_000  # enough trains to stack well, in about 200 MB


@dataclass(frozen=True)
class FleetOutputs:
    as_of: date
    forecast: pl.DataFrame
    worklist: pl.DataFrame
    lathe_load: pl.DataFrame
    alerts: list[WheelAlert]
    turnings: pl.DataFrame
    unmeasured: pl.DataFrame
    not_assessed: pl.DataFrame
    rejected: pl.DataFrame

    @property
    def notes(self) -> list[str]:
        """One line for each thing that was not assessed, however many trains it concerns."""
        groups = self.not_assessed.group_by("what", "reason", maintain_order=True).agg("train")
        return [
            f"Not assessed on {trains[0] if len(trains) == 1 else f'{len(trains)} trains'}: "
            f"{what}, since {reason}."
            for what, reason, trains in groups.iter_rows()
        ]


def assess_fleet(
    engine: WheelEngine,
    readings: pl.DataFrame,
    as_of: date | None = None,
    progress: Progress = quietly,
) -> FleetOutputs:
    """Horizons count from `as_of`, by default the day of the newest reading."""
    times = until(readings.select("time"), as_of)["time"]
    if times.is_empty():
        raise InputError(f"there are no wheel readings{f' up to {as_of}' if as_of else ''}")
    day = pl.Series([as_of] if as_of else [times.max()]).cast(pl.Date).item()

    steps, last_readings = [], {}
    for batch in _batches(by_train(readings, progress)):
        started = [(engine.start(train), rows) for train, rows in batch]
        for state, outputs in engine.step_each(started, as_of or day):
            steps.append(outputs)
            if state.last_reading:
                last_readings[state.train] = state.last_reading

    def joined(name: str) -> pl.DataFrame:
        frames: list[pl.DataFrame] = [getattr(outputs, name) for outputs in steps]
        return pl.concat(frames)

    worklist = ranked(joined("worklist"))
    unmeasured = (
        pl.DataFrame(
            list(last_readings.items()),
            {"train": pl.String, "last_reading": pl.Datetime},
            orient="row",
        )
        .with_columns(days=(day - pl.col("last_reading").dt.date()).dt.total_days())
        .filter(pl.col("days") > engine.settings.unmeasured_days)
        .sort("last_reading", "train")
    )
    return FleetOutputs(
        day,
        joined("forecast"),
        worklist,
        lathe_load(worklist),
        [alert for outputs in steps for alert in outputs.alerts],
        joined("turnings"),
        unmeasured,
        joined("not_assessed"),
        joined("rejected"),
    )


def by_train(
    readings: pl.DataFrame, progress: Progress = quietly
) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each train's rows in turn. Only one train's are ever copied."""
    trains = (
        readings.select("train").with_row_index("rows").group_by("train").agg("rows").sort("train")
    )
    for done, (train, rows) in enumerate(zip(trains["train"], trains["rows"], strict=True), 1):
        yield train, readings[rows]
        progress(done / len(trains))


def _batches(
    trains: Iterable[tuple[str, pl.DataFrame]],
) -> Iterator[list[tuple[str, pl.DataFrame]]]:
    batch, rows = [], 0
    for train in trains:
        batch.append(train)
        rows += len(train[1])
        if rows >= BATCH_ROWS:
            yield batch
            batch, rows = [], 0
    yield batch
