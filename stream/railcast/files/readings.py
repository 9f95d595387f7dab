"""Reading a depot's wheel measurements and lathe logs into one table of readings."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from railcast.files.cells import each_distinct, read_labels, read_words
from railcast.files.columns import Columns, Source, note_absent_headers, open_columns
from railcast.files.dates import ORDERS, needs_order, read_times
from railcast.files.fields import SIDES, on_side, sideless
from railcast.files.formats import Paths, as_paths
from railcast.files.notes import Notes, listed
from railcast.files.settings import DateOrder, FileSettings, Layout
from railcast.files.table import ROW
from railcast.wheels.readings import PLAUSIBLE_MM, QUANTITIES, READINGS

SET_ASIDE = pl.Schema(
    {
        "file": pl.String(),
        "row": pl.Int64(),
        **dict.fromkeys(("column", "value", "reason"), pl.String()),
    }
)

_SIDE_WORDS = {side: (*words, f"{side}hand", f"{words[-1]}侧") for side, words in SIDES.items()}
# The columns that say whether a row follows a turning, and the words for no and yes in each.
_TURNED_WORDS = {
    "stage": {
        "no": ("before", "pre", "beforeturning", "镟前"),
        "yes": ("after", "post", "afterturning", "turned", "reprofiled", "镟后"),
    },
    "turned": {"no": ("no", "n", "false", "0"), "yes": ("yes", "y", "true", "1", "x", "turned")},
}
_NINES, _NEAR_MM = [999.0, 999.9, 999.99], 60  # sentinels, unless the wheels are near that size
_SENTINELS = [0.0, -1.0, 99.0, -99.0, 99.9, *_NINES, -999.0, 9999.0, -9999.0]
_ODOMETER_KM = (0.0, 5e7)
_FEW = 4  # this many bad cells may be slips, even in a short file


@dataclass(frozen=True)
class ReadingsFile:
    readings: pl.DataFrame  # as READINGS, in the order of the files
    set_aside: pl.DataFrame  # as SET_ASIDE: each cell that was not used, and why
    notes: list[str]


def read_readings(paths: Paths, settings: FileSettings = FileSettings()) -> ReadingsFile:
    """Read wheel readings and lathe logs. A bad cell is set aside; a bad column is refused."""
    sheets = [sheet for path in as_paths(paths) for sheet in _open_sheets(path, settings)]
    note_absent_headers(sheets, settings)
    tables = [_ReadingsTable(sheet) for sheet in sheets if not _lacking(sheet)]
    readings = pl.concat([chunk for table in tables for chunk in table.read()], rechunk=False)
    set_aside = pl.concat([table.set_aside for table in tables])
    notes = [line for sheet in sheets for line in sheet.notes]
    return ReadingsFile(readings, set_aside, notes + _lookalikes(readings))


def _open_sheets(path: Path, settings: FileSettings) -> list[Columns]:
    """The tables in a file, of which at least one holds readings."""
    sheets = open_columns(path, "readings", settings)
    if all(map(_lacking, sheets)):
        likeliest = max(sheets, key=lambda sheet: len(sheet.sources))
        raise likeliest.absent_error(_lacking(likeliest))
    for sheet in filter(_lacking, sheets):
        sheet.notes.add(f"skipped, as it has no column for {_lacking(sheet)}")
    return sheets


def _lacking(columns: Columns) -> str:
    """The columns that a table would need to hold readings."""
    names = columns.sources.keys()
    sized = any(name.endswith("_mm") for name in names)
    needs = {
        "time": bool(columns.time_sources),
        "train": "train" in names,
        "axle": "axle" in names,
        "any wheel size": sized or bool(names & {"turned", "turned_on"}),
        "side": "side" in names or not names & set(QUANTITIES),
    }
    return " or ".join(name for name, met in needs.items() if not met)


class _ReadingsTable:
    def __init__(self, columns: Columns) -> None:
        self._columns, self._sources = columns, columns.sources
        names = self._sources.keys()
        sided = [name for name in names if name != sideless(name)]
        if sided and names & set(QUANTITIES):
            raise columns.table.error(f"{listed(sided)} are for one side, but other sizes are not")
        self._row_per_wheel = "side" in names and not sided
        if "turned_on" in names and self._sources["turned_on"] not in columns.time_sources:
            columns.notes.add("turning dates were not used, as each row has a date of its own")
        self._aside = [SET_ASIDE.to_frame()]
        self._turned_words = self._turning_columns()
        middles = {name: self._middle(name) for name in names if name.endswith("_mm")}
        self._far_from_nines = [name for name, mm in middles.items() if abs(mm - 999) > _NEAR_MM]

    @property
    def set_aside(self) -> pl.DataFrame:
        return pl.concat(self._aside).sort("row", maintain_order=True)

    def read(self) -> list[pl.DataFrame]:
        columns = self._columns
        chunks, rows = [], 0
        for chunk in columns.chunks(columns.notes):
            chunks.append(self._readings(chunk))
            rows += len(chunk)
        aside = self.set_aside
        lost = aside.filter(pl.col("reason").str.ends_with("row dropped"))
        if not any(map(len, chunks)) or 2 * lost["row"].n_unique() >= max(rows, 2 * _FEW):
            _, row, column, value, reason = lost.row(0)
            cause = f"{value or ''!r} in {column!r} {reason.split(';')[0]}, like many after it"
            raise columns.table.error(cause, row)
        for reason, cells in aside.group_by("reason", maintain_order=True):
            first = f"{columns.table.place(cells['row'][0])}, {cells['value'][0] or ''!r}"
            columns.notes.count(f"set aside, as it {reason[0]}", len(cells), first)
        return chunks

    @cached_property
    def _date_order(self) -> DateOrder:
        """Any row may settle it, so this reads on until one does."""
        columns = self._columns
        wanted = {source.index: False for source in columns.time_sources}
        return columns.date_order(columns.table.chunks(wanted, Notes(columns.table.name)))

    def _turning_columns(self) -> list[str]:
        """Those that do speak of turning: a "State" may as well hold "OK" and "worn"."""
        columns, names = self._columns, []
        for name in filter(self._sources.__contains__, _TURNED_WORDS):
            cells, (no, yes) = self._sources[name].cells(columns.head), _TURNED_WORDS[name].values()
            if read_words(cells, _TURNED_WORDS[name]).count() or not cells.count():
                names.append(name)
            else:
                header = self._sources[name].header
                columns.notes.add(f"{header!r} says neither {no[0]} nor {yes[0]}, and was not used")
        return names

    def _readings(self, chunk: pl.DataFrame) -> pl.DataFrame:
        wheelsets = pl.DataFrame(
            {ROW: chunk[ROW], "time": self._times(chunk), "turned": self._turned(chunk)}
            | {
                name: self._required(chunk, name, self._labels(chunk, name))
                for name in ("train", "axle")
            }
            | {name: self._labels(chunk, name) for name in ("car", "bogie")}
            | {"odometer_km": self._values(chunk, "odometer_km", *_ODOMETER_KM)}
        )
        if layout := self._columns.settings.layout:
            wheelsets = self._with_layout(chunk, wheelsets, layout)
        if self._row_per_wheel:
            sides = read_words(self._sources["side"].cells(chunk), _SIDE_WORDS)
            sides = self._required(chunk, "side", sides, "is neither left nor right")
            wheels = wheelsets.with_columns(side=sides, **self._sizes(chunk, None))
        else:
            both = [
                wheelsets.with_columns(side=pl.lit(it), **self._sizes(chunk, it)) for it in SIDES
            ]
            wheels = pl.concat(both).sort(ROW, maintain_order=True)
        return wheels.drop_nulls(["time", "train", "axle", "side"]).select(READINGS.names())

    def _times(self, chunk: pl.DataFrame) -> pl.Series:
        columns, source = self._columns, self._columns.time_sources[0]
        cells = columns.time_cells(chunk)
        order = self._date_order if needs_order(cells) else ORDERS[0]
        times = read_times(cells, order)
        if times.has_nulls():
            unread = times.is_null().arg_true()
            other_way = read_times(cells[unread], ORDERS[order == ORDERS[0]])
            if len(swapped := unread.filter(other_way.is_not_null())):
                cause = f"is not {order}, as other dates or the config's `dates` are"
                raise columns.cell_error(chunk, source, swapped[0], cause)
            self._put_aside(chunk, source, unread, "is not a date; row dropped")
        return times

    def _turned(self, chunk: pl.DataFrame) -> pl.Series:
        is_log = self._columns.time_sources[0] is self._sources.get("turned_on")
        turned = pl.repeat(is_log, len(chunk), eager=True)
        for name in self._turned_words:
            source, words = self._sources[name], _TURNED_WORDS[name]
            said = read_words(source.cells(chunk), words)
            unknown = (said.is_null() & source.cells(chunk).is_not_null()).arg_true()
            reason = f"is neither {words['no'][0]} nor {words['yes'][0]}"
            self._put_aside(chunk, source, unknown, reason)
            turned = (said == "yes").fill_null(turned)
        return turned

    def _labels(self, chunk: pl.DataFrame, name: str) -> pl.Series:
        source = self._sources.get(name)
        return read_labels(source.cells(chunk)) if source else _nulls(chunk, pl.String())

    def _required(
        self, chunk: pl.DataFrame, name: str, values: pl.Series, fault: str = ""
    ) -> pl.Series:
        reason = f"{fault or f'names no {name}'}; row dropped"
        self._put_aside(chunk, self._sources[name], values.is_null().arg_true(), reason)
        return values

    def _sizes(self, chunk: pl.DataFrame, side: str | None) -> dict[str, pl.Series]:
        return {
            name: self._values(chunk, on_side(name, side) if side else name, *PLAUSIBLE_MM[name])
            for name in QUANTITIES
        }

    def _values(self, chunk: pl.DataFrame, name: str, low: float, high: float) -> pl.Series:
        if not (source := self._sources.get(name)):
            return _nulls(chunk, pl.Float64())
        written, unread = self._columns.read_numbers(chunk, source)
        self._put_aside(chunk, source, unread, "is not a number")
        written = written.cast(pl.Float64).fill_nan(None)
        values = source.convert(written)
        odd = (values < low) | (values > high)
        if name in self._far_from_nines:
            odd |= written.is_in(_NINES)
        if not odd.any():
            return values
        sentinel = odd & written.is_in(_SENTINELS)
        self._put_aside(chunk, source, sentinel.arg_true(), "stands for no reading")
        reason = f"cannot be {name}"
        self._put_aside(chunk, source, (odd & ~sentinel).arg_true(), reason)
        return values.set(odd, None)

    def _middle(self, name: str) -> float:
        """The median of a size's first values, if most of them could be a wheel's."""
        columns, source = self._columns, self._sources[name]
        written, unread = columns.read_numbers(columns.head, source)
        written = written.cast(pl.Float64)
        values = source.convert(written.filter(written.is_finite() & ~written.is_in(_SENTINELS)))
        if len(unread) > max(len(values), _FEW):
            raise columns.cell_error(columns.head, source, unread[0], "is not a number, like most")
        low, high = PLAUSIBLE_MM[sideless(name)]
        middle = float(np.median(values.to_numpy())) if len(values) else 0.0
        if (~values.is_between(low, high)).sum() > max(len(values) / 2, 1):
            finding = f"its values are about {middle:.4g} mm, and a wheel's are {low:g} to {high:g}"
            raise columns.unit_error(name, finding, columns.other_units(name, middle, low, high))
        return middle

    def _with_layout(self, chunk: pl.DataFrame, rows: pl.DataFrame, layout: Layout) -> pl.DataFrame:
        """Fill in the cars and bogies that the file does not give."""
        place = each_distinct(rows["axle"], _axle_numbers) - 1
        unplaced = (
            rows["axle"].is_not_null() & (place < 0).fill_null(True) & rows["bogie"].is_null()
        )
        if unplaced.any():
            cause = "is not an axle number from 1 up, which [files.layout] needs"
            raise self._columns.cell_error(
                chunk, self._sources["axle"], unplaced.arg_true()[0], cause
            )
        bogie = place // layout.axles_per_bogie
        return rows.with_columns(
            pl.col("car").fill_null((bogie // layout.bogies_per_car + 1).cast(pl.String)),
            pl.col("bogie").fill_null((bogie % layout.bogies_per_car + 1).cast(pl.String)),
        )

    def _put_aside(self, chunk: pl.DataFrame, source: Source, at: pl.Series, reason: str) -> None:
        if len(at):
            cells = source.cells(chunk)[at].cast(pl.String).str.replace(r"\.0$", "")
            listing = (self._columns.table.name, chunk[ROW][at], source.header, cells, reason)
            self._aside.append(
                pl.DataFrame(dict(zip(SET_ASIDE, listing, strict=True))).cast(SET_ASIDE)
            )


def _axle_numbers(labels: pl.Series) -> pl.Series:
    """The one number in each label, such as "9", "A09" or "L9-R9"."""
    numbers = labels.str.extract_all(r"[0-9]{1,9}").cast(pl.List(pl.Int64)).list.unique()
    return numbers.list.first().set(numbers.list.len() != 1, None)


def _nulls(chunk: pl.DataFrame, dtype: pl.DataType) -> pl.Series:
    return pl.repeat(None, len(chunk), dtype=dtype, eager=True)


def _lookalikes(readings: pl.DataFrame) -> list[str]:
    """Tell of trains such as "007" and "7", which a spreadsheet may have made of one."""
    names = readings.lazy().select(pl.col("train").unique()).collect()["train"].sort()
    alike = names.filter(names.str.to_lowercase().str.strip_chars_start("0").is_duplicated())
    return [f"trains {listed(alike)} look alike, but were kept apart"] if len(alike) else []
