"""Cells as people and spreadsheets write them, read as numbers and labels."""

from collections.abc import Callable, Iterable, Mapping

import polars as pl

from railcast.files.settings import FileSettings

_MISSING = (
    r"(?i)^([-+]?(nan|inf|infinity)|n\.?/?a\.?|null|none|nil|missing|[-–—?./*]+|\\N|#[A-Z].*)$"
)
_NOWHERE = pl.Series(dtype=pl.UInt32)
_GROUPS = r"^[-+]?[1-9]\d{0,2}"
# With each decimal mark: a number that may have thousands marks, and what those are.
_SPELLINGS = {
    ".": (rf"{_GROUPS}([, ']\d{{3}})+(\.\d*)?$|^[-+]?\d*\.?\d*([eE][-+]?\d+)?$", "[, ']"),
    ",": (rf"{_GROUPS}([. ']\d{{3}})+(,\d*)?$|^[-+]?\d*,?\d*([eE][-+]?\d+)?$", "[. ']"),
}


def each_distinct(cells: pl.Series, read: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`read(cells)`, at the cost of reading each distinct cell once."""
    distinct = cells.unique()
    values = read(distinct)
    if values.equals(distinct, check_dtypes=True):
        return cells
    return cells.replace_strict(distinct, values, return_dtype=values.dtype).cast(values.dtype)


def is_missing(cells: pl.Series, settings: FileSettings) -> pl.Series:
    """Which text cells say, in one way or another, that there is no value."""
    own = [word for word in settings.missing if isinstance(word, str)]
    return (cells.str.contains(_MISSING) | cells.is_in(own)).fill_null(True)


def read_labels(cells: pl.Series) -> pl.Series:
    """Identifiers as written, leading zeros and all; but a spreadsheet's 12.0 is 12."""

    def read(distinct: pl.Series) -> pl.Series:
        text = distinct.cast(pl.String).str.normalize("NFC").str.replace(r"^(\d+)[.,]0$", "$1")
        return text.set(text.str.contains(r"(?i)^(nan|n/a|null|-|#N/A)$"), None)

    return each_distinct(cells, read)


def read_words(cells: pl.Series, words: Mapping[str, Iterable[str]]) -> pl.Series:
    """The key whose words hold each cell, whatever its case; null if there is none."""
    meanings = {word: key for key, spellings in words.items() for word in spellings}

    def read(distinct: pl.Series) -> pl.Series:
        text = read_labels(distinct).str.normalize("NFKC").str.to_lowercase()
        return text.str.replace_all(r"[\W_]", "").replace_strict(meanings, default=None)

    return each_distinct(cells, read)


class Numbers:
    """Reads one file's numbers. "1,234" and "1.234" are read only once the decimal mark is known.

    The config settles the mark, or else the file's first rows do, by numbers that can be read in
    only one way.
    """

    def __init__(
        self, sample: Iterable[pl.Series], settings: FileSettings, usual: str | None
    ) -> None:
        self._settings = settings
        texts = [cells for cells in sample if cells.dtype == pl.String]
        ways = _both_ways(pl.concat([pl.Series(dtype=pl.String), *texts]).unique())
        shown = [
            mark
            for mark, other in (".,", ",.")
            if (ways[mark].is_not_null() & ways[other].is_null()).any()
        ]
        self._mark = settings.decimal or (shown[0] if len(shown) == 1 else None)
        self.decimal = self._mark or (None if shown else usual)
        self._sentinels = (
            pl.Series([str(word) for word in settings.missing], dtype=pl.String)
            .cast(pl.Float64, strict=False)
            .drop_nulls()
        )

    def read(self, cells: pl.Series) -> pl.Series:
        """Floats; null for a missing value, and for a cell that `unread` then finds."""
        if cells.dtype != pl.String:
            values = cells if cells.dtype == pl.Float32 else cells.cast(pl.Float64)
        elif self.decimal == ".":
            values = cells.cast(pl.Float64, strict=False)
            if values.null_count() > cells.null_count():
                values = values.fill_null(self._read_text(cells.set(values.is_not_null(), None)))
        else:
            values = self._read_text(cells)
        if len(self._sentinels):
            values = values.set(values.is_in(self._sentinels.cast(values.dtype).implode()), None)
        return values

    def unread(self, cells: pl.Series, values: pl.Series) -> pl.Series:
        """The indices of the cells that hold something, but gave no value."""
        if cells.dtype != pl.String or values.null_count() == cells.null_count():
            return _NOWHERE
        indices = (values.is_null() & cells.is_not_null()).arg_true()
        suspects = cells[indices]
        is_sentinel = self._read_text(suspects).is_not_null()
        return indices.filter(~is_missing(suspects, self._settings) & ~is_sentinel)

    def is_ambiguous(self, cell: str) -> bool:
        """Whether a cell was left unread only for want of a decimal mark."""
        return _both_ways(pl.Series([cell])).drop_nulls().height == 1

    def _read_text(self, cells: pl.Series) -> pl.Series:
        def read(distinct: pl.Series) -> pl.Series:
            point, comma = pl.nth(0), pl.nth(1)
            in_doubt = (point != comma).fill_null(False)
            settled = {".": point, ",": comma, None: None}[self._mark]
            chosen = pl.when(in_doubt).then(settled).otherwise(pl.coalesce(point, comma))
            return _both_ways(distinct).select(chosen).to_series()

        return each_distinct(cells, read)


def _both_ways(cells: pl.Series) -> pl.DataFrame:
    """What each cell is worth with each decimal mark; null where that mark cannot be meant."""
    text = cells.str.normalize("NFKC").str.replace("[−–]", "-").str.replace("^([^-]+)-$", "-$1")
    return pl.DataFrame(
        {
            mark: text.set(~text.str.contains(number), None)
            .str.replace_all(thousands, "")
            .str.replace(",", ".", literal=True)
            .cast(pl.Float64, strict=False)
            for mark, (number, thousands) in _SPELLINGS.items()
        }
    )
