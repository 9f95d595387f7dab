"""Several sensors' files of one run, joined on position as they stream."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import polars as pl

from railcast.common import Array
from railcast.files.channels import Labels, RunTable
from railcast.files.notes import Notes
from railcast.ride.samples import GEOMETRY, POSITION, PRECISE, SPACING_M, SPEED

_LEG_M = 2.0**26  # longer than any chainage


class Sensors:
    """Tables of one stretch of a run. The geometry gives the samples; the rest add channels."""

    def __init__(self, first: RunTable) -> None:
        self.tables = [first]
        self._join_notes: list[Notes] = []

    @property
    def channels(self) -> list[str]:
        return list(dict.fromkeys(name for table in self.tables for name in table.channels))

    @property
    def notes(self) -> list[str]:
        return [*chain(*(table.notes for table in self.tables), *self._join_notes)]

    def lacks(self, table: RunTable) -> bool:
        """Whether `table` is from another sensor: one that measured none of the same things."""
        return not _measurements(table) & set(self.channels)

    def add(self, table: RunTable) -> None:
        self.tables.append(table)
        self.tables.sort(key=lambda table: set(GEOMETRY).isdisjoint(table.known))

    def samples(self) -> Iterator[tuple[Labels, pl.DataFrame]]:
        first, *others = self.tables
        route = _Route(first.rising)
        self._join_notes = [Notes(table.columns.table.name) for table in others]
        lookups = [_Lookup(*pair, first) for pair in zip(others, self._join_notes, strict=True)]
        for labels, frame in first.samples():
            if lookups:
                along = route.advance(frame[POSITION].to_numpy())
                for lookup in lookups:
                    frame = lookup.add_to(frame, along)
            yield labels, frame
        for lookup in lookups:
            lookup.finish()


def _measurements(table: RunTable) -> set[str]:
    shared = {*PRECISE, SPEED}
    return (
        set(table.known) - shared
        or set(table.channels) - shared
        or set(table.channels) - {POSITION}
    )


class _Route:
    """Chainage as a number that only grows: a new leg starts wherever chainage goes back."""

    def __init__(self, rising: bool) -> None:
        self._sign = 1 if rising else -1
        self._last, self._leg = -np.inf, 0

    def advance(self, positions: Array) -> Array:
        forward = self._sign * positions
        legs = self._leg + np.cumsum(np.diff(forward, prepend=self._last) <= 0)
        self._last, self._leg = forward[-1], legs[-1]
        return np.asarray(legs * _LEG_M + forward)


class _Lookup:
    """Another sensor's samples, read just far enough ahead of the first table's."""

    def __init__(self, table: RunTable, notes: Notes, first: RunTable) -> None:
        self._table, self._notes, self._other = table.columns.table, notes, first.columns.table.name
        if table.rising != first.rising:
            raise self._table.error(f"runs the opposite way to {self._other}, so is not of its run")
        self._frames, self._route = table.samples(), _Route(table.rising)
        self._rows, self._along = pl.DataFrame(), np.empty(0)
        self._matched = False

    def add_to(self, frame: pl.DataFrame, along: Array) -> pl.DataFrame:
        """`frame` with this sensor's nearest sample beside each of its own; NaN where none is."""
        self._read(along[0] - SPACING_M, along[-1])
        nearest = np.searchsorted(self._along, along - SPACING_M / 2).clip(max=len(self._along) - 1)
        found = np.abs(self._along[nearest] - along) <= SPACING_M / 2
        self._matched |= bool(found.any())
        if not found.all():
            first = f"{frame[POSITION].filter(~found)[0]:.2f} m"
            self._notes.count(f"samples of {self._other} that it lacks", int((~found).sum()), first)
        added = self._rows.drop(frame.columns, strict=False)
        return frame.with_columns(
            pl.Series(column.name, np.where(found, column.to_numpy()[nearest], np.nan))
            for column in added
        )

    def finish(self) -> None:
        if not self._matched:
            raise self._table.error(f"has no position in common with {self._other}")

    def _read(self, start: float, end: float) -> None:
        while not (len(self._along) and self._along[-1] >= end):
            if (more := next(self._frames, None)) is None:
                break
            passed = max(int(np.searchsorted(self._along, start)) - 1, 0)
            along = self._route.advance(more[1][POSITION].to_numpy())
            self._rows = pl.concat([self._rows[passed:], more[1]], rechunk=True)
            self._along = np.concatenate([self._along[passed:], along])
        if not len(self._along):
            self.finish()
