"""How a train's numbers are laid out: arrays are [wheelset, side, quantity], times are days."""

import re
from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from railcast.common import Array

WHEELSET = ("train", "car", "bogie", "axle")
SIDES = ("left", "right")
DIAMETER, THICKNESS, HEIGHT, QR = range(4)  # places in QUANTITIES
NAMES = ("diameter", "flange thickness", "flange height", "qR")

EPOCH = datetime(1970, 1, 1)
DAY_S = 86_400
YEAR_DAYS = 365.25

Scope = Literal["wheel", "axle", "bogie", "car"]


class Place(NamedTuple):
    """A wheel; or a wheelset, a bogie or a car, where the narrower names are None."""

    car: str | None = None
    bogie: str | None = None
    axle: str | None = None
    side: str | None = None

    def __str__(self) -> str:
        named = [
            f"{field} {name}" for field, name in zip(self._fields, self[:3], strict=False) if name
        ]
        return " ".join([*named, self.side] if self.side else named)


class Groups(NamedTuple):
    """A train's wheels in runs that share a place. Arrays end with an axis of wheels."""

    places: list[Place]
    starts: Array  # each group's first wheel
    of_wheel: Array

    def reduce(self, function: np.ufunc, values: Array) -> Array:
        if len(self.starts) == len(self.of_wheel):
            return values
        return function.reduceat(values, self.starts, axis=-1)


class Layout(NamedTuple):
    """A train's wheels, grouped in each way that matters."""

    train: Groups
    car: Groups
    bogie: Groups
    axle: Groups
    wheel: Groups

    @classmethod
    def of(cls, wheelsets: Sequence[Place]) -> "Layout":
        """`wheelsets` are in order."""
        wheels = [(*wheelset[:3], side) for wheelset in wheelsets for side in SIDES]
        return cls(*(_group([wheel[:depth] for wheel in wheels]) for depth in range(5)))


def _group(wheels: Sequence[tuple[str | None, ...]]) -> Groups:
    numbers = {names: number for number, names in enumerate(dict.fromkeys(wheels))}
    of_wheel = np.array([numbers[names] for names in wheels], int)
    starts = np.flatnonzero(np.diff(of_wheel, prepend=-1))
    return Groups([Place(*names) for names in numbers], starts, of_wheel)


def in_order(wheelsets: Iterable[Place]) -> list[Place]:
    """Sort as a person would, with car 2 before car 10."""

    def key(place: Place) -> list[tuple[str, str]]:
        return [
            (re.sub(r"\d+", lambda n: n[0].zfill(12), name or ""), repr(name)) for name in place
        ]

    return sorted(wheelsets, key=key)


def name_frame(train: str, wheelsets: Sequence[Place]) -> pl.DataFrame:
    """The columns that name each wheelset."""
    rows = [(train, *wheelset[:3]) for wheelset in wheelsets]
    schema = dict.fromkeys(WHEELSET, pl.String)
    return pl.DataFrame(rows, schema, orient="row")


def by_wheel(values: Array) -> Array:
    """Join the last two axes, wheelset and side, into one of wheels."""
    return values.reshape(*values.shape[:-2], values.shape[-2] * len(SIDES))


def mean(values: Array, axis: int | tuple[int, ...]) -> Array:
    """The mean of the values that are known; NaN, with no warning, where none is."""
    known = (~np.isnan(values)).sum(axis)
    return np.asarray(np.nansum(values, axis) / np.where(known, known, np.nan))


def day_of(moment: date) -> int:
    return moment.toordinal() - EPOCH.toordinal()


def known_day(day: float) -> int | None:
    return None if np.isnan(day) else int(day)


def date_of(day: float) -> date:
    return time_of(int(day) * DAY_S).date()


def time_of(second: int) -> datetime:
    return EPOCH + timedelta(seconds=int(second))
