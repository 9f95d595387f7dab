"""A run's position as exports write it: 98250.5, 98.2505, K98+250.5, or 98 and 250.5."""

import math

import polars as pl

from railcast.files.columns import Columns
from railcast.files.notes import Notes
from railcast.ride.samples import POSITION

METRES_EACH = {"position_km": 1e3, POSITION: 1.0}

_POST_AND_METRES = r"^\p{L}{0,3} ?([0-9]+) ?\+ ?([0-9]+(?:[.,][0-9]*)?)$"


class Chainage:
    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self.names = [name for name in METRES_EACH if name in columns.sources]
        if not self.names:
            raise columns.absent_error(POSITION)
        if len(self.names) > 1 and not self._adds_up():
            self.names = [POSITION]

    def read(self, chunk: pl.DataFrame, notes: Notes) -> pl.Series:
        """Metres, to the micrometre, so that every spelling of a place gives the same number."""
        *kilometres, metres = (self._metres(chunk, name, notes) for name in self.names)
        for km in kilometres:  # some files count their metres on past each kilometre post
            metres = metres.zip_with(metres // 1e3 * 1e3 == km, km + metres)
        return metres.round(6)

    def _adds_up(self) -> bool:
        """Whether the two columns are whole kilometres and metres, and not two positions."""
        columns = self._columns
        km, metres = (columns.sources[name] for name in self.names)
        if km.index == metres.index:
            return False
        posts = self._metres(columns.head, self.names[0], Notes(columns.table.name))
        if not (whole := (posts.round(6) % 1e3 == 0).all()):
            columns.notes.add(f"the position is {metres.header!r}; {km.header!r} was not used")
        return whole

    def _metres(self, chunk: pl.DataFrame, name: str, notes: Notes) -> pl.Series:
        source = self._columns.sources[name]
        cells = source.cells(chunk)
        posted = None
        if cells.dtype == pl.String and source.unit in ("m", "km"):
            km, metres = cells.str.extract_groups(_POST_AND_METRES).struct.unnest()
            posted = km.cast(pl.Float64) * 1e3 + metres.str.replace(",", ".").cast(pl.Float64)
            posted = posted * math.copysign(1, source.scale) + source.offset * METRES_EACH[name]
            chunk = chunk.with_columns(cells.set(km.is_not_null(), None))
        plain = self._columns.read_strictly(chunk, source, notes).cast(pl.Float64)
        plain *= METRES_EACH[name]
        return plain if posted is None else plain.fill_null(posted)
