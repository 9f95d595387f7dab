"""Opening a file as tables. Its first bytes give its format; its name does not count."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import fastexcel
import polars as pl

from railcast.errors import InputError
from railcast.files.follow import Follow
from railcast.files.headers import Vocabulary
from railcast.files.notes import listed
from railcast.files.settings import FileSettings
from railcast.files.table import ParquetTable, SheetTable, Table
from railcast.files.text import GZIP, TextTable

Paths: TypeAlias = str | PathLike[str] | Sequence[str | PathLike[str]]

_PARQUET = b"PAR1"
_THREE_DECIMALS = r"^-?[1-9]\d{0,2}\.\d{3}$"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def as_paths(paths: Paths) -> list[Path]:
    if isinstance(paths, str | PathLike):
        return [Path(paths)]
    if not paths:
        raise InputError("no file was given")
    return [Path(path) for path in paths]


def open_tables(
    path: Path, settings: FileSettings, vocabulary: Vocabulary, follow: Follow | None = None
) -> list[Table]:
    """The table in a file, or one for each sheet of a workbook."""
    magic = b"" if follow and not path.exists() else _magic(path)
    if follow and magic.startswith((_PARQUET, *_WORKBOOKS, GZIP)):
        raise InputError(f"{path}: only a plain text file can be followed")
    if magic == _PARQUET:
        return [ParquetTable(path)]
    if magic in _WORKBOOKS:
        return _open_sheets(path, settings.sheet, vocabulary)
    return [TextTable(path, settings, vocabulary, follow)]


def _magic(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: a folder or a pipe, where a file is needed")
        with path.open("rb") as file:
            return file.read(len(_PARQUET))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def _open_sheets(path: Path, wanted: str | None, vocabulary: Vocabulary) -> list[Table]:
    try:
        book = fastexcel.read_excel(path.read_bytes())
        if wanted and wanted not in book.sheet_names:
            raise InputError(f"{path}: no sheet {wanted!r}; there are {listed(book.sheet_names)}")
        sheets = [
            SheetTable(path, name, _as_text(book, sheet), vocabulary)
            for name in ([wanted] if wanted else book.sheet_names)
            if (sheet := _load(book, name, "string")).visible == "visible" or wanted
        ]
    except fastexcel.FastExcelError as error:
        raise InputError(f"{path}: not a workbook, or a damaged or locked one") from error
    if not any(sheet.has_rows for sheet in sheets):
        raise InputError(f"{path}: there are no rows of data")
    return [sheet for sheet in sheets if sheet.has_rows]


def _load(book: fastexcel.ExcelReader, name: str, dtype: fastexcel.DType) -> fastexcel.ExcelSheet:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)


def _as_text(book: fastexcel.ExcelReader, sheet: fastexcel.ExcelSheet) -> pl.DataFrame:
    """A sheet's cells, with the number 1.234 as "1.2340" so that it cannot pass for a thousand."""
    cells = sheet.to_polars()
    if not any(column.str.contains(_THREE_DECIMALS).any() for column in cells):
        return cells
    truths = _load(book, sheet.name, "boolean").to_polars()  # a number has one, and text has none
    return cells.select(
        column.zip_with(truths[column.name].is_null(), column.str.replace(_THREE_DECIMALS, "${0}0"))
        for column in cells
    )
