"""Reading a depot's wheel measurements and lathe logs into one table of readings."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from railcast.files.aside import SetAside
from railcast.files.cells import each_distinct, read_labels, read_words
from railcast.files.columns import Columns, note_absent_headers, open_columns
from railcast.files.dates import ORDERS, find_order, needs_order, read_times
from railcast.files.fields import SIDES, on_side, sideless
from railcast.files.formats import Paths, as_paths
from railcast.files.merged import filled_chunks
from railcast.files.notes import Notes, listed
from railcast.files.settings import DateOrder, FileSettings, Layout
from railcast.files.sizes import Sizes
from railcast.files.table import ROW
from railcast.wheels.layout import WHEELSET
from railcast.wheels.readings import QUANTITIES, READINGS, WHEEL

_SIDE_WORDS = {side: (*words, f"{side}hand", f"{words[-1]}侧") for side, words in SIDES.items()}
# The columns that say whether a row follows a turning, and the words for no and yes in each.
_TURNED_WORDS = {
    "stage": {
        "no": ("before", "pre", "beforeturning", "镟前"),
        "yes": ("after", "post", "afterturning", "turned", "reprofiled", "镟后"),
    },
    "turned": {"no": ("no", "n", "false", "0"), "yes": ("yes", "y", "true", "1", "x", "turned")},
}
_GROWTH_MM = 3  # more than any gauge's noise
_GROWING_SHARE = 0.1  # of a table's first rows; more than its odd readings
_ROWS_TRIED = 20_000


@dataclass(frozen=True)
class ReadingsFile:
    readings: pl.DataFrame  # as READINGS, in the order of the files
    set_aside: pl.DataFrame  # file, row, column, value, reason: each cell that was not used
    notes: list[str]


def read_readings(paths: Paths, settings: FileSettings = FileSettings()) -> ReadingsFile:
    """Read wheel readings and lathe logs. A bad cell is set aside; a bad column is refused."""
    sheets = [sheet for path in as_paths(paths) for sheet in _open_sheets(path, settings)]
    note_absent_headers(sheets, settings)
    tables = [_ReadingsTable(sheet).read() for sheet in sheets if not _lacking(sheet)]
    readings, set_aside = (pl.concat(parts, rechunk=False) for parts in zip(*tables, strict=True))
    notes = [line for sheet in sheets for line in sheet.notes]
    return ReadingsFile(readings, set_aside, notes + _lookalikes(readings) + _strays(readings))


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
        self._aside = SetAside(columns)
        self._sizes = {name: Sizes(columns, name) for name, it in self._sources.items() if it.unit}
        sided = [name for name in self._sizes if name != sideless(name)]
        if sided and self._sizes.keys() & set(QUANTITIES):
            raise columns.table.error(f"{listed(sided)} are for one side, but other sizes are not")
        self._row_per_wheel = "side" in self._sources and not sided
        self._is_lathe_log = self._sources.get("turned_on") in columns.time_sources
        if "turned_on" in self._sources and not self._is_lathe_log:
            columns.notes.add("turning dates were not used, as each row has a date of its own")
        self._turning_columns = list(filter(self._tells_of_turning, _TURNED_WORDS))

    def read(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The readings, and what was set aside."""
        readings, rows = [], 0
        for chunk in filled_chunks(self._columns):
            # With columns cut in different places, any later filter would copy the whole table.
            readings.append(self._readings(chunk).rechunk())
            rows += len(chunk)
        if not rows:
            raise self._columns.table.error("there are no rows of readings")
        self._check_names(readings[0].head(_ROWS_TRIED))
        return pl.concat(readings, rechunk=False), self._aside.close(rows)

    def _check_names(self, readings: pl.DataFrame) -> None:
        """Without their car, the first axles of all cars would pass for one wheelset."""
        growth = pl.col("diameter_mm").diff().over(*WHEEL, "time", "turned")
        grown = readings.filter(growth > _GROWTH_MM)
        if len(grown) > max(_GROWING_SHARE * len(readings), 1):
            first = grown.row(0, named=True)
            raise self._columns.table.error(
                f"different wheels go by one name, such as train {first['train']!r} axle"
                f" {first['axle']!r} {first['side']}, which has several diameters on"
                f" {first['time']:%Y-%m-%d}; name the car and bogie columns under [files.columns]"
            )

    def _readings(self, chunk: pl.DataFrame) -> pl.DataFrame:
        wheelsets = chunk.select(
            ROW,
            time=self._times(chunk),
            turned=self._turned(chunk),
            odometer_km=self._values(chunk, "odometer_km"),
            **{name: self._labels(chunk, name) for name in ("train", "car", "bogie", "axle")},
        )
        for name in ("train", "axle"):
            self._aside.rows_without(
                wheelsets[name], chunk, self._sources[name], f"names no {name}"
            )
        if layout := self._columns.settings.layout:
            wheelsets = self._with_layout(chunk, wheelsets, layout)
        if self._row_per_wheel:
            sizes = {name: self._values(chunk, name) for name in QUANTITIES}
            wheels = wheelsets.with_columns(side=self._sides(chunk), **sizes)
        else:
            both = [wheelsets.with_columns(**self._one_side(chunk, side)) for side in SIDES]
            wheels = pl.concat(both).sort(ROW, maintain_order=True)
        return wheels.drop_nulls(["time", "train", "axle", "side"]).select(READINGS.names())

    def _labels(self, chunk: pl.DataFrame, name: str) -> pl.Series | pl.Expr:
        source = self._sources.get(name)
        return read_labels(source.cells(chunk)) if source else pl.lit(None, pl.String)

    def _values(self, chunk: pl.DataFrame, name: str) -> pl.Series | pl.Expr:
        sizes = self._sizes.get(name)
        return sizes.read(chunk, self._aside) if sizes else pl.lit(None, pl.Float64)

    def _sides(self, chunk: pl.DataFrame) -> pl.Series:
        sides = read_words(self._sources["side"].cells(chunk), _SIDE_WORDS)
        self._aside.rows_without(sides, chunk, self._sources["side"], "is neither left nor right")
        return sides

    def _one_side(self, chunk: pl.DataFrame, side: str) -> dict[str, pl.Series | pl.Expr]:
        sizes = {name: self._values(chunk, on_side(name, side)) for name in QUANTITIES}
        return sizes | {"side": pl.lit(side)}

    def _times(self, chunk: pl.DataFrame) -> pl.Series:
        columns, source = self._columns, self._columns.time_sources[0]
        cells = columns.time_cells(chunk)
        order = self._date_order if needs_order(cells) else ORDERS[0]
        times = read_times(cells, order)
        if times.has_nulls():
            other_way = read_times(cells, ORDERS[order == ORDERS[0]])
            if len(swapped := (times.is_null() & other_way.is_not_null()).arg_true()):
                cause = f"is not {order}, as other dates or the config's `dates` are"
                raise columns.cell_error(chunk, source, swapped[0], cause)
            self._aside.rows_without(times, chunk, source, "is not a date")
        return times

    @cached_property
    def _date_order(self) -> DateOrder:
        """Failing the config, any row may settle it, so this reads on until one does."""
        columns, table = self._columns, self._columns.table
        if columns.settings.dates:
            return columns.settings.dates
        chunks = table.chunks({it.index: False for it in columns.time_sources}, Notes(table.name))
        order, doubtful = find_order(map(columns.time_cells, chunks))
        if doubtful:
            raise table.error(
                f"no date shows whether {doubtful!r} in {columns.time_sources[0].header!r} has its"
                ' day or its month first; set dates = "day first" or "month first" under [files]'
            )
        return order or ORDERS[0]

    def _tells_of_turning(self, name: str) -> bool:
        """A column called "State" may as well hold "OK" and "worn"."""
        if not (source := self._sources.get(name)):
            return False
        cells = source.cells(self._columns.head)
        tells = read_words(cells, _TURNED_WORDS[name]).count() > 0 or not cells.count()
        if not tells:
            self._columns.notes.add(f"{source.header!r} {_neither(name)}, and was not used")
        return tells

    def _turned(self, chunk: pl.DataFrame) -> pl.Series:
        turned = pl.repeat(self._is_lathe_log, len(chunk), eager=True)
        for name in self._turning_columns:
            cells = self._sources[name].cells(chunk)
            said = read_words(cells, _TURNED_WORDS[name])
            unknown = (said.is_null() & cells.is_not_null()).arg_true()
            self._aside.cells(chunk, self._sources[name], unknown, _neither(name))
            turned = (said == "yes").fill_null(turned)
        return turned

    def _with_layout(self, chunk: pl.DataFrame, rows: pl.DataFrame, layout: Layout) -> pl.DataFrame:
        """Fill in the cars and bogies that the file does not give."""
        axles, source = rows["axle"], self._sources["axle"]
        place = each_distinct(axles, _axle_numbers) - 1
        unplaced = axles.is_not_null() & (place < 0).fill_null(True) & rows["bogie"].is_null()
        if unplaced.any():
            cause = "is not an axle number from 1 up, which [files.layout] needs"
            raise self._columns.cell_error(chunk, source, unplaced.arg_true()[0], cause)
        bogie = place // layout.axles_per_bogie
        return rows.with_columns(
            pl.col("car").fill_null((bogie // layout.bogies_per_car + 1).cast(pl.String)),
            pl.col("bogie").fill_null((bogie % layout.bogies_per_car + 1).cast(pl.String)),
        )


def _neither(name: str) -> str:
    return f"says neither {_TURNED_WORDS[name]['no'][0]} nor {_TURNED_WORDS[name]['yes'][0]}"


def _axle_numbers(labels: pl.Series) -> pl.Series:
    """The one number in each label, such as "9", "A09" or "L9-R9"."""
    numbers = labels.str.extract_all(r"[0-9]{1,9}").cast(pl.List(pl.Int64)).list.unique()
    return numbers.list.first().set(numbers.list.len() != 1, None)


def _lookalikes(readings: pl.DataFrame) -> list[str]:
    """Tell of trains such as "007" and "7", which a spreadsheet may have made of one."""
    names = readings.lazy().select(pl.col("train").unique()).collect()["train"].sort()
    alike = names.filter(names.str.to_lowercase().str.strip_chars_start("0").is_duplicated())
    return [f"trains {listed(alike)} look alike, but were kept apart"] if len(alike) else []


def _strays(readings: pl.DataFrame) -> list[str]:
    """Tell of a lathe log that names wheelsets otherwise than the readings do."""
    sized = pl.any_horizontal(pl.col(QUANTITIES).is_not_null())
    logged = readings.filter("turned").remove(sized).select(WHEELSET).unique().sort(WHEELSET)
    if logged.is_empty():
        return []
    measured = readings.lazy().filter(sized).select(WHEELSET).unique().collect()
    strays = logged.join(measured, WHEELSET, "anti", nulls_equal=True)
    if measured.is_empty() or strays.is_empty():
        return []
    names = listed(" / ".join(filter(None, wheelset)) for wheelset in strays.iter_rows())
    return [f"turnings are logged for wheelsets that no reading names in the same way: {names}"]
