"""Dates and names that a depot writes once for several rows, as merged cells are saved."""

from collections.abc import Iterator

import polars as pl

from railcast.files.aside import FEW
from railcast.files.columns import Columns
from railcast.files.notes import listed

_WITHIN_TRAIN = ("car", "bogie", "axle")


def filled_chunks(columns: Columns) -> Iterator[pl.DataFrame]:
    """The table's rows. In a column that is mostly blank, a blank repeats the cell above it."""
    sources = columns.sources
    when = "date" if "date" in sources else "time"
    merged = [name for name in (when, "train", *_WITHIN_TRAIN) if _is_merged(columns, name)]
    if not merged:
        yield from columns.chunks(columns.notes)
        return
    headers = listed(sources[name].header for name in merged)
    columns.notes.add(f"blank cells in {headers} were read as the cell above")
    above = pl.DataFrame()
    for chunk in columns.chunks(columns.notes):
        rows = pl.concat([above, chunk], how="diagonal_relaxed")
        for name in merged:
            cells = pl.col(str(sources[name].index)).forward_fill()
            if name in _WITHIN_TRAIN:  # another train may have no cars or bogies
                cells = cells.over(pl.col(str(sources["train"].index)).rle_id())
            rows = rows.with_columns(cells)
        above = rows.tail(1)
        yield rows.tail(len(chunk))


def _is_merged(columns: Columns, name: str) -> bool:
    if name not in columns.sources:
        return False
    blank = columns.sources[name].cells(columns.head).is_null()
    return blank.sum() >= max(len(blank) / 2, FEW) and not blank[0]
