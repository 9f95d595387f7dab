"""What Railcast makes of some files, and a config to start from for what it does not."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

import polars as pl

from railcast.errors import InputError
from railcast.files.columns import Columns, open_columns
from railcast.files.fields import Field, Job, sideless
from railcast.files.formats import Paths, as_paths
from railcast.files.readings import read_readings
from railcast.files.run import open_run
from railcast.files.settings import FileSettings
from railcast.ride.model import RideCard
from railcast.ride.samples import POSITION, SPACING_M, SPEED
from railcast.wheels.readings import QUANTITIES, WHEEL

_JOBS: tuple[Job, ...] = ("run", "readings")


@dataclass
class Inspection:
    columns: dict[str, pl.DataFrame]  # for each table: its headers, and what each was read as
    config: str  # TOML; empty if every column was understood
    findings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problem: InputError | None = None  # why the files cannot be read as they stand


def inspect_files(paths: Paths, settings: FileSettings, card: RideCard) -> Inspection:
    """Read a run or wheel readings to the end. `card` is the ride model to hold a run against."""
    files = as_paths(paths)
    job = max(_JOBS, key=lambda job: _columns_known(files[0], job, settings))
    tables = [table for path in files for table in open_columns(path, job, settings)]
    inspection = Inspection({it.table.name: _listing(it) for it in tables}, _config(tables))
    try:
        if job == "run":
            inspection.findings, inspection.notes = _survey_run(files, settings, card)
        else:
            inspection.findings, inspection.notes = _survey_readings(files, settings)
    except InputError as problem:
        inspection.problem = problem
    return inspection


def _columns_known(path: Path, job: Job, settings: FileSettings) -> int:
    return max(len(table.sources) for table in open_columns(path, job, settings))


def _listing(columns: Columns) -> pl.DataFrame:
    bound = [*columns.sources.items(), *(("not used", source) for source in columns.unused)]
    rows = [
        (
            source.header,
            name,
            f"{source.unit or ''}{' (assumed)' if source.unit_assumed else ''}",
            str(next(iter(source.cells(columns.head).drop_nulls()), "")),
        )
        for name, source in sorted(bound, key=lambda pair: pair[1].index)
    ]
    return pl.DataFrame(rows, ["header", "read as", "unit", "first value"], orient="row")


def _survey_run(
    paths: list[Path], settings: FileSettings, card: RideCard
) -> tuple[list[str], list[str]]:
    run = open_run(paths, settings, channels=[channel.name for channel in card.inputs])
    ends = []
    for block in run.blocks():
        ends += [*block.channels[POSITION][:1], *block.channels[POSITION][-1:]]
    findings = [
        f"A run of {block.stop * SPACING_M / 1e3:,.3f} km ({block.stop:,} samples),"
        f" from {ends[0]:.2f} m to {ends[-1]:.2f} m.",
        f"Rows are {run.parts[0].tables[0].spacing.step_m:.4g} m apart.",
        f"Vehicle {run.run.vehicle!r}, run {run.run.name!r}.",
    ]
    alive = set(run.channels) - set(run.survey.dead)
    for axis, inputs in card.axes.items():
        lacking = [name for name in inputs if name not in alive and name != SPEED]
        verdict = "can be predicted" + (", given --speed" if SPEED in set(inputs) - alive else "")
        verdict = f"cannot be predicted without {', '.join(lacking)}" if lacking else verdict
        findings.append(f"Ride model: {axis} acceleration {verdict}.")
    return findings, run.notes


def _survey_readings(paths: list[Path], settings: FileSettings) -> tuple[list[str], list[str]]:
    file = read_readings(paths, settings)
    readings = file.readings
    first, last = readings.select(pl.min("time").dt.date(), last=pl.max("time").dt.date()).row(0)
    measured = [name for name in QUANTITIES if readings[name].count()]
    findings = [
        f"Readings: {len(readings):,}, from {first} to {last}.",
        f"Trains: {readings['train'].n_unique():,}. Wheels: {readings.n_unique(WHEEL):,}.",
        f"Rows that follow a turning: {readings['turned'].sum():,}."
        f" Cells set aside: {len(file.set_aside):,}.",
        f"Wheel model: can forecast {', '.join(measured) or 'nothing without sizes'}.",
    ]
    if not readings["bogie"].count():
        findings.append("No bogies: if axles are numbered along the train, set [files.layout].")
    return findings, file.notes


def _config(tables: list[Columns]) -> str:
    """Assumed units as settings to check, and a commented line for each column not found."""
    unused = list(dict.fromkeys(it.header for table in tables for it in table.unused))
    sources = {name: source for table in tables for name, source in table.sources.items()}
    lines = [
        f'{name} = {{ header = {_quoted(it.header)}, unit = "{it.unit}" }}  # check the unit'
        for name, it in sources.items()
        if it.unit_assumed and name not in tables[0].settings.columns
    ]
    if unused:
        lines.append(f"# Not used: {', '.join(map(_quoted, unused))}")
        lines.append('# Give each a name below; with a unit, as { header = "...", unit = "..." }.')
        lines += _blanks(tables[0].fields, set(sources), unused)
    return "\n".join(["[files.columns]", *lines]) if lines else ""


def _blanks(fields: dict[str, Field], found: set[str], unused: list[str]) -> Iterator[str]:
    """These give no unit, which would override the one in a header that is filled in."""
    # Another form of a column that was found is not wanted; its other side is.
    settled = found | {sideless(name) for name in found}
    settled |= {name for name in fields if sideless(name) in found}
    for twins in ({POSITION, "position_km"}, {"time", "date"}):
        settled |= twins if twins & found else set()
    headers = {header.casefold(): header for header in unused}
    for name in fields:
        if name not in settled:
            near = get_close_matches(fields[name].headers[0], headers, 1, cutoff=0.8)
            yield f"# {name} = {_quoted(headers[near[0]] if near else '')}"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
