"""A column of wheel sizes or odometer readings, cleared of sentinels and slips."""

import numpy as np
import polars as pl

from railcast.files.aside import FEW, SetAside
from railcast.files.columns import Columns
from railcast.files.fields import sideless
from railcast.wheels.readings import PLAUSIBLE_MM

_POSSIBLE = PLAUSIBLE_MM | {"odometer_km": (0.0, 5e7)}
_NINES, _NEAR_MM = [999.0, 999.9, 999.99], 60  # sentinels, unless the wheels are near that size
_SENTINELS = [0.0, -1.0, 99.0, -99.0, 99.9, *_NINES, -999.0, 9999.0, -9999.0]


class Sizes:
    def __init__(self, columns: Columns, name: str) -> None:
        self._columns, self._name, self._source = columns, name, columns.sources[name]
        self._low, self._high = _POSSIBLE[sideless(name)]
        is_size = sideless(name) in PLAUSIBLE_MM
        self._nines_are_sentinels = is_size and abs(self._usual_mm() - _NINES[0]) > _NEAR_MM

    def read(self, chunk: pl.DataFrame, aside: SetAside) -> pl.Series:
        written, unread = self._written(chunk)
        aside.cells(chunk, self._source, unread, "is not a number")
        values = self._source.convert(written)
        odd = ~values.is_between(self._low, self._high)
        if self._nines_are_sentinels:
            odd |= written.is_in(_NINES)
        if not odd.any():
            return values
        sentinel = odd & written.is_in(_SENTINELS)
        aside.cells(chunk, self._source, sentinel.arg_true(), "stands for no reading")
        aside.cells(chunk, self._source, (odd & ~sentinel).arg_true(), f"cannot be {self._name}")
        return values.set(odd, None)

    def _written(self, chunk: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
        written, unread = self._columns.read_numbers(chunk, self._source)
        return written.cast(pl.Float64).fill_nan(None), unread

    def _usual_mm(self) -> float:
        """The median of the first values. If most could not be a wheel's, the column is refused."""
        columns, name, low, high = self._columns, self._name, self._low, self._high
        written, unread = self._written(columns.head)
        values = self._source.convert(written.filter(~written.is_in(_SENTINELS)))
        if len(unread) > max(len(values), FEW):
            cause = "is not a number, like most below it"
            raise columns.cell_error(columns.head, self._source, unread[0], cause)
        middle = float(np.quantile(values, 0.5, method="lower")) if len(values) else 0.0
        if (~values.is_between(low, high)).sum() > max(len(values) / 2, 1):
            finding = f"its values are about {middle:.4g} mm, and a wheel's are {low:g} to {high:g}"
            raise columns.unit_error(name, finding, columns.other_units(name, middle, low, high))
        return middle
