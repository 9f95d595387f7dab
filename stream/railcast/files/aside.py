"""The cells of a table of readings that were not used, each with its reason."""

import polars as pl

from railcast.files.columns import Columns, Source
from railcast.files.table import ROW

SET_ASIDE = pl.Schema(
    {"file": pl.String(), "row": pl.Int64()}
    | dict.fromkeys(("column", "value", "reason"), pl.String())
)
FEW = 4  # this many bad cells may be slips, even in a short file

_DROPPED = "; row dropped"


class SetAside:
    def __init__(self, columns: Columns) -> None:
        self._table, self._notes = columns.table, columns.notes
        self._listings = [SET_ASIDE.to_frame()]

    def cells(self, chunk: pl.DataFrame, source: Source, at: pl.Series, reason: str) -> None:
        if len(at):
            values = source.cells(chunk)[at].cast(pl.String).str.replace(r"\.0$", "")
            parts = (self._table.name, chunk[ROW][at], source.header, values, reason)
            listing = pl.DataFrame(dict(zip(SET_ASIDE, parts, strict=True)))
            self._listings.append(listing.cast(SET_ASIDE))

    def rows_without(
        self, values: pl.Series, chunk: pl.DataFrame, source: Source, reason: str
    ) -> None:
        """List the rows that are of no use because one of `values` is null."""
        self.cells(chunk, source, values.is_null().arg_true(), reason + _DROPPED)

    def close(self, rows: int) -> pl.DataFrame:
        """The whole list, which is also noted; unless so many rows went that the file is wrong."""
        listing = pl.concat(self._listings).sort("row", maintain_order=True)
        dropped = listing.filter(pl.col("reason").str.ends_with(_DROPPED))
        if dropped["row"].n_unique() >= min(rows, max(rows / 2, FEW)):
            _, row, column, value, reason = dropped.row(0)
            cause = f"{value or ''!r} in {column!r} {reason.removesuffix(_DROPPED)}"
            raise self._table.error(f"{cause}, and half the rows or more are no better", row)
        for (reason,), cells in listing.group_by("reason", maintain_order=True):
            first = f"{self._table.place(cells['row'][0])}, {cells['value'][0] or ''!r}"
            self._notes.count(f"set aside, as it {reason}", len(cells), first)
        return listing
