"""A table in any format, as headers and chunks of rows that know their place in the file."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from railcast.errors import InputError
from railcast.files.headers import SEARCH_ROWS, Vocabulary, is_units_row, trimmed
from railcast.files.notes import Notes

ROW = "row"  # the column that numbers a chunk's rows as the user's editor does
CHUNK_ROWS = 2**17

_PADDING = " \t\n\0\xa0\u3000\ufeff"


class Table(ABC):
    """Headers may be blank or repeated, so a chunk names its columns "0", "1" and so on."""

    row_word = "row"
    usual_decimal: str | None = "."  # what the format suggests where the numbers do not tell

    def __init__(self, path: Path, sheet: str | None = None) -> None:
        self.path = path
        self.name = f"{path}, sheet {sheet!r}" if sheet else str(path)
        self.headers: list[str] = []
        self.units: list[str] = []  # from a row below the header, if there is one
        self.fraction_read = 0.0

    @abstractmethod
    def chunks(
        self, columns: Mapping[int, bool], notes: Notes, decimal: str | None = None
    ) -> Iterator[pl.DataFrame]:
        """The rows, from the first. `columns` maps each wanted one to whether it holds numbers.

        That is a hint, for speed: any column of any chunk may come as text.
        """

    def head(self, count: int) -> pl.DataFrame:
        """The first rows that are not blank, with every column."""
        chunks = []
        columns = dict.fromkeys(range(len(self.headers)), False)
        for chunk in self.chunks(columns, Notes(self.name)):
            chunks.append(chunk)
            if sum(map(len, chunks)) >= count:
                break
        if not sum(map(len, chunks)):
            raise self.error("there are no rows of data")
        return pl.concat(chunks).head(count)

    def place(self, row: int) -> str:
        return f"{self.row_word} {row}"

    def error(self, cause: str, row: int | None = None) -> InputError:
        where = self.name if row is None else f"{self.name}, {self.place(row)}"
        return InputError(f"{where}: {cause}")

    def _take_header(self, rows: Sequence[Sequence[str]], index: int) -> int:
        """Take the header at `index` and any units below it; return the number of rows so used."""
        self.headers = [" ".join(cell.split()) for cell in trimmed(rows[index])]
        below = rows[index + 1] if index + 1 < len(rows) else []
        units = [cell.strip() for cell in below] if is_units_row(below) else []
        self.units = units + [""] * (len(self.headers) - len(units))
        return index + 1 + bool(units)

    def _without_filler(self, chunk: pl.DataFrame) -> pl.DataFrame:
        """Trim text, and drop blank rows and the repeated headers of files joined end to end."""
        columns = chunk.drop(ROW).get_columns()
        texts = [cells for cells in columns if cells.dtype == pl.String]
        chunk = chunk.with_columns(_stripped(cells) for cells in texts)
        if len(texts) == len(columns):
            is_header = (
                pl.col(it.name).fill_null("") == self.headers[int(it.name)] for it in texts
            )
            chunk = chunk.remove(pl.all_horizontal(is_header))
        if all(chunk[cells.name].has_nulls() for cells in columns):
            chunk = chunk.remove(pl.all_horizontal(pl.exclude(ROW).is_null()))
        return chunk


def _stripped(cells: pl.Series) -> pl.Series:
    cells = cells.str.strip_chars(_PADDING)
    return cells.set(blank, None) if (blank := cells == "").any() else cells


class ParquetTable(Table):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._scan = pl.scan_parquet(path, glob=False, low_memory=True)
        with self._intact():
            self.headers = [name.strip() for name in self._scan.collect_schema()]
            self._height = self._scan.select(pl.len()).collect().item()
        self.units = [""] * len(self.headers)

    def chunks(
        self, columns: Mapping[int, bool], notes: Notes, decimal: str | None = None
    ) -> Iterator[pl.DataFrame]:
        scan = self._scan.select(pl.nth(index).alias(str(index)) for index in columns)
        scan = scan.with_columns(pl.col(pl.Categorical, pl.Enum, pl.Null).cast(pl.String))
        start, size = 0, 2**12  # small at first, for callers that want only the head
        while start < self._height:
            with self._intact():
                chunk = scan.slice(start, size).collect().with_row_index(ROW, start + 1)
            start, size = start + size, 4 * CHUNK_ROWS
            self.fraction_read = min(start / self._height, 1.0)
            yield from map(self._without_filler, chunk.iter_slices(CHUNK_ROWS))

    @contextmanager
    def _intact(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, OSError) as error:
            raise self.error("the Parquet file is damaged or incomplete") from error


class SheetTable(Table):
    """One sheet of a workbook. Every cell comes as text, with dates in ISO order."""

    def __init__(self, path: Path, sheet: str, cells: pl.DataFrame, vocabulary: Vocabulary) -> None:
        super().__init__(path, sheet)
        rows = cells.head(SEARCH_ROWS).fill_null("").rows() or [()]
        _, index = vocabulary.find_header(rows)
        used = self._take_header(rows, index)
        cells.columns = [str(index) for index in range(cells.width)]
        self._cells = cells.with_row_index(ROW, 1)[used:]
        self.has_rows = bool(self.headers) and not self._cells.is_empty()

    def chunks(
        self, columns: Mapping[int, bool], notes: Notes, decimal: str | None = None
    ) -> Iterator[pl.DataFrame]:
        cells = self._cells.select(ROW, *map(str, columns))
        for start in range(0, len(cells), CHUNK_ROWS):
            self.fraction_read = min((start + CHUNK_ROWS) / len(cells), 1.0)
            yield self._without_filler(cells.slice(start, CHUNK_ROWS))
