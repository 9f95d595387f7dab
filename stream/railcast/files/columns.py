"""A table's columns bound to Railcast's: which is which, in what unit, and their values."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from railcast.errors import InputError
from railcast.files.cells import Numbers
from railcast.files.dates import with_clock
from railcast.files.fields import Job
from railcast.files.follow import Follow
from railcast.files.formats import open_tables
from railcast.files.headers import Claim, Header, Vocabulary
from railcast.files.notes import Notes, listed
from railcast.files.settings import Column, FileSettings
from railcast.files.table import ROW, Table
from railcast.files.units import parse_unit, units_like

HEAD_ROWS = 200  # they settle units and spacing, so following a file waits for this many


class Unmapped(InputError):
    """A table has no header for a column that is needed."""


@dataclass(frozen=True)
class Source:
    """The file's column behind one of Railcast's."""

    index: int
    header: str
    unit: str | None = None  # none for text, and for a column that Railcast does not know
    unit_assumed: bool = False
    scale: float = 1.0
    offset: float = 0.0

    def cells(self, chunk: pl.DataFrame) -> pl.Series:
        return chunk[str(self.index)]

    def convert(self, values: pl.Series) -> pl.Series:
        if self.scale == 1 and not self.offset:
            return values
        return values.cast(pl.Float64) * self.scale + self.offset


class Columns:
    """A table, read with one job's vocabulary. What must be settled is settled on its head."""

    def __init__(self, table: Table, vocabulary: Vocabulary, settings: FileSettings) -> None:
        self.table, self.settings, self.fields = table, settings, vocabulary.fields
        self.notes = Notes(table.name)
        self.sources = dict(self._bind(vocabulary))
        used = {source.index for source in self.sources.values()}
        self.unused = [
            Source(index, header)
            for index, header in enumerate(table.headers)
            if header and index not in used
        ]
        if familiar := [it.header for it in self.unused if vocabulary.looks_known(it.header)]:
            self.notes.add(
                f"not taken for any of Railcast's columns: {listed(familiar)};"
                " [files.columns] can map them"
            )

    @cached_property
    def head(self) -> pl.DataFrame:
        return self.table.head(HEAD_ROWS)

    @cached_property
    def numbers(self) -> Numbers:
        sample = [source.cells(self.head) for source in self.sources.values() if source.unit]
        sample = sample if len(sample) > 1 else self.head.get_columns()
        return Numbers(sample, self.settings, self.table.usual_decimal)

    def holds_numbers(self, source: Source) -> bool:
        cells = source.cells(self.head)
        if cells.dtype != pl.String:
            return cells.dtype.is_numeric()
        return self.numbers.unread(cells, self.numbers.read(cells)).is_empty()

    def chunks(self, notes: Notes, extra: Iterable[Source] = ()) -> Iterator[pl.DataFrame]:
        """The rows of every bound column, and of the numeric columns `extra`."""
        numeric = {
            it.index: bool(it.unit) and self.holds_numbers(it) for it in self.sources.values()
        }
        numeric |= {source.index: True for source in extra}
        return filter(len, self.table.chunks(numeric, notes, self.numbers.decimal))

    def read_numbers(self, chunk: pl.DataFrame, source: Source) -> tuple[pl.Series, pl.Series]:
        """A column's values as written, and the indices of the cells that are not numbers."""
        cells = source.cells(chunk)
        if not (cells.dtype.is_numeric() or cells.dtype == pl.String):
            raise self.table.error(f"{source.header!r} holds {cells.dtype}, not numbers")
        values = self.numbers.read(cells)
        unread = self.numbers.unread(cells, values)
        if len(unread) and source.unit:  # people type the unit beside the number
            cells = cells.str.strip_suffix(source.unit).str.strip_chars_end()
            values = self.numbers.read(cells)
            unread = self.numbers.unread(cells, values)
        if len(unread) and self.numbers.is_ambiguous(cells[unread[0]]):
            cause = 'may have a decimal or a thousands mark; set decimal = "," or "." under [files]'
            raise self.cell_error(chunk, source, unread[0], cause)
        return values, unread

    def read_strictly(self, chunk: pl.DataFrame, source: Source, notes: Notes) -> pl.Series:
        """A column's values in Railcast's unit, where text among them is a fault."""
        values, unread = self.read_numbers(chunk, source)
        if len(unread) and not self.settings.skip_bad_rows:
            remedy = "if it marks a missing value, add it to `missing` under [files]"
            raise self.cell_error(chunk, source, unread[0], f"is not a number; {remedy}")
        self.count(f"text in {source.header!r} read as missing", chunk, unread, notes)
        return source.convert(values)

    def count(self, what: str, chunk: pl.DataFrame, at: pl.Series, notes: Notes) -> None:
        if len(at):
            notes.count(what, len(at), self.table.place(chunk[ROW][at[0]]))

    def time_cells(self, chunk: pl.DataFrame) -> pl.Series:
        """The time as written, in one column or as a date and a time of day."""
        cells = [source.cells(chunk) for source in self.time_sources]
        return with_clock(*cells) if len(cells) > 1 else cells[0]

    @property
    def time_sources(self) -> list[Source]:
        sources = [self.sources[name] for name in ("date", "time") if name in self.sources]
        return sources or [source for name, source in self.sources.items() if name == "turned_on"]

    def cell_error(self, chunk: pl.DataFrame, source: Source, index: int, cause: str) -> InputError:
        cell = source.cells(chunk)[index]
        return self.table.error(f"{cell!r} in {source.header!r} {cause}", chunk[ROW][index])

    def unit_error(self, name: str, finding: str, units: Iterable[str]) -> InputError:
        """Refuse a column's values, suggesting the `units` in which they would make sense."""
        source = self.sources[name]
        likely = " or ".join(f'"{unit}"' for unit in units)
        remedy = f"unit = {likely}" if likely else "the right header and unit"
        return self.table.error(
            f"{source.header!r} cannot be in {source.unit}: {finding};"
            f" set {remedy} under [files.columns.{name}]"
        )

    def other_units(self, name: str, value: float, low: float, high: float) -> list[str]:
        """The units that would bring a converted `value` of this column between the bounds."""
        return [
            unit
            for unit, factor in units_like(self.fields[name].unit).items()
            if low <= value / abs(self.sources[name].scale) * factor <= high
        ]

    def absent_error(self, what: str) -> Unmapped:
        return Unmapped(
            f"{self.table.name}: no column for {what} among {listed(self.table.headers)}; name its"
            " header under [files.columns] (`railcast inspect` prints a config to start from)"
        )

    def _bind(self, vocabulary: Vocabulary) -> Iterator[tuple[str, Source]]:
        claimants: dict[str, list[tuple[Claim, int]]] = defaultdict(list)
        for index, header in enumerate(self.table.headers):
            for name, claim in vocabulary.claims(header).items():
                claimants[name].append((claim, index))
        for name in filter(claimants.__contains__, self.fields):
            best, index = min(claimants[name])
            rivals = [self.table.headers[i] for claim, i in claimants[name] if claim == best]
            if len(rivals) > 1:
                raise self.table.error(
                    f"{listed(rivals)} could each be {name}; give each column a header of its own,"
                    " and choose one under [files.columns]"
                )
            column = self.settings.column(name)
            # A unit or a sign that was set for some other header says nothing of this one.
            meant = best <= Claim.CONFIGURED or not column.headers
            yield name, self._source(name, index, column if meant else Column(), best)

    def _source(self, name: str, index: int, column: Column, claim: Claim) -> Source:
        text, own_unit = self.table.headers[index], self.fields[name].unit
        if not own_unit:
            return Source(index, text)
        header, factors = Header.parse(text), units_like(own_unit)
        # A last word such as the M of "Acc_M" is a unit only if it is one of the right kind.
        in_header = header.unit if header.bracket or header.unit in factors else None
        stated = parse_unit(column.unit or "") or parse_unit(self.table.units[index]) or in_header
        unit = stated or own_unit
        if unit not in factors:
            raise self.table.error(
                f"{text!r} is in {unit}, which {name} cannot be;"
                f" set the right header or unit under [files.columns.{name}]"
            )
        if in_header and unit != in_header:
            self.notes.add(f"{text!r} was read as {unit}, which overrides its header")
        assumed = not stated and claim != Claim.OWN_NAME
        return Source(index, text, unit, assumed, column.sign * factors[unit], column.offset)


def open_columns(
    path: Path, job: Job, settings: FileSettings, follow: Follow | None = None
) -> list[Columns]:
    """The table in a file, or each sheet of a workbook, bound to one job's columns."""
    settings = settings.with_mapping()
    vocabulary = Vocabulary(job, settings)
    tables = open_tables(path, settings, vocabulary, follow)
    return [Columns(table, vocabulary, settings) for table in tables]


def note_absent_headers(tables: list[Columns], settings: FileSettings) -> None:
    """Tell of columns that the user's own config maps and no file has: each may be a typo."""
    absent = [
        header
        for name in tables[0].fields
        if not any(name in table.sources for table in tables)
        for header in settings.column(name).headers
    ]
    if absent:
        tables[0].notes.add(f"the config maps {listed(absent)}, but there is no such header")
