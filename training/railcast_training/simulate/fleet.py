"""A fleet of wheels that wear, are turned and are measured; and the truth behind the readings."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np
import polars as pl

from railcast.common import Array
from railcast.errors import ConfigError
from railcast.wheels.readings import QUANTITIES, READINGS, WHEEL
from railcast_training.simulate.depot import Depot, maintain
from railcast_training.simulate.gauge import Gauge, draw_visits, misread
from railcast_training.simulate.wear import (
    DIAMETER,
    KM,
    YEAR_DAYS,
    Wear,
    draw_exposure,
    worn_sizes,
)

FUTURE_DAYS = 366  # the truth reaches this far beyond the readings
MOST_WHEEL_YEARS = 200_000
WORKING_HOURS = (5, 23)
PIECE = 1 << 15  # sizes worked out at a time, which keeps them in cache


@dataclass(frozen=True)
class Conditions:
    trains: int = 10
    cars: int = 4  # in each train, with eight wheels each
    years: float = 4.0
    start: datetime = datetime(2020, 1, 1)
    wear: Wear = field(default_factory=Wear)
    depot: Depot = field(default_factory=Depot)
    gauge: Gauge = field(default_factory=Gauge)

    @classmethod
    def draw(cls, seed: int) -> Self:
        """Conditions from anywhere in the range that railways report, and somewhat beyond."""
        rng = np.random.default_rng(seed)
        trains, cars, years = int(rng.integers(3, 11)), int(rng.integers(1, 5)), rng.uniform(2, 5)
        return cls(trains, cars, years, cls.start, Wear.draw(rng), Depot.draw(rng), Gauge.draw(rng))

    @property
    def days(self) -> int:
        return round(self.years * YEAR_DAYS)


class Fleet:
    """`readings` is what a depot would hold. Everything else is what only a simulator knows."""

    def __init__(self, conditions: Conditions, seed: int) -> None:
        self.conditions = conditions
        line, depot, gauge = np.random.default_rng(seed).spawn(3)
        days, trains, cars = conditions.days, conditions.trains, conditions.cars
        self.wheels = _name_wheels(trains, cars)
        self._exposure = draw_exposure(conditions.wear, line, days + FUTURE_DAYS, trains, cars)
        self._lives, self._exchanged = maintain(
            conditions.depot, conditions.wear, self._exposure[:days], trains, depot
        )
        self.readings = self._measure(gauge)

    def sizes(self, wheel: Array, day: Array, horizon_days: Array | int = 0) -> Array:
        """True [..., quantity], `horizon_days` after `day` if the wheel is not turned meanwhile.

        `wheel` is a row of `wheels`, and `day` counts from the start. The arguments broadcast.
        """
        shape = np.broadcast(wheel, day, horizon_days).shape
        wheel, day, until = map(np.ravel, np.broadcast_arrays(wheel, day, day + horizon_days))
        span = len(self._exposure) + 1
        begun = self._lives.wheel * span + self._lives.day
        sizes = np.empty((len(wheel), len(QUANTITIES)))
        for begin in range(0, len(wheel), PIECE):
            at = slice(begin, begin + PIECE)
            life = self._lives.take(np.searchsorted(begun, wheel[at] * span + day[at], "right") - 1)
            sizes[at] = worn_sizes(self.conditions.wear, life, self._exposure[until[at], wheel[at]])
        return sizes.reshape(*shape, len(QUANTITIES))

    def truth(self, when: pl.DataFrame, horizon_days: int = 0) -> pl.DataFrame:
        """`sizes` as columns of `when`, whose rows each name a wheel and a `time`."""
        rows = when.join(self.wheels.with_row_index(), WHEEL, "left", maintain_order="left")
        day = (rows["time"].cast(pl.Datetime("us")) - self.conditions.start).dt.total_days()
        sizes = self.sizes(rows["index"].to_numpy().astype(int), day.to_numpy(), horizon_days)
        return when.with_columns(**dict(zip(QUANTITIES, sizes.T, strict=True)))

    @cached_property
    def turnings(self) -> pl.DataFrame:
        """A row for each wheelset that was turned or exchanged, at the start of its `date`."""
        cuts = np.flatnonzero((self._lives.day >= 0) & (self._lives.wheel % 2 == 0))
        wheel, day = self._lives.wheel[cuts], self._lives.day[cuts]
        return (
            self.wheels[wheel]
            .drop("side")
            .with_columns(
                date=self._time(day).dt.date(),
                kind=np.where(self._exchanged[cuts], "exchange", "turning"),
                diameter_before_mm=self.sizes(wheel, day - 1, 1)[:, DIAMETER],
                diameter_after_mm=self._lives.sizes[cuts, DIAMETER],
            )
        )

    def _measure(self, rng: np.random.Generator) -> pl.DataFrame:
        gauge, per_train = self.conditions.gauge, len(self.wheels) // self.conditions.trains
        km = self._exposure[: self.conditions.days, ::per_train, KM]
        day, train = draw_visits(gauge, np.diff(km, axis=0, prepend=0) > 0, rng)
        wheel = train[:, None] * per_train + np.arange(per_train)
        read = misread(gauge, self.sizes(wheel, day[:, None]), day, rng)
        odometer = np.round(km[day, train] + rng.uniform(0, 1e6, self.conditions.trains)[train])
        moment = day + rng.uniform(*WORKING_HOURS, len(day)) / 24
        readings: pl.DataFrame = self.wheels[wheel.ravel()].with_columns(
            *pl.DataFrame(read.reshape(-1, len(QUANTITIES)), QUANTITIES, orient="row").fill_nan(
                None
            ),
            time=self._time(np.repeat(moment, per_train)),
            odometer_km=np.repeat(odometer, per_train) if gauge.odometer else None,
            turned=False,
        )
        if gauge.lathe_log:
            cuts = self._lives.take(self._lives.day >= 0)
            log = self.wheels[cuts.wheel].with_columns(time=self._time(cuts.day), turned=True)
            readings = pl.concat([readings, log], how="diagonal").sort("time", maintain_order=True)
        return readings.select(READINGS.names()).cast(READINGS)

    def _time(self, day: Array) -> pl.Series:
        seconds = np.round(day * 86_400).astype("timedelta64[s]")
        return pl.Series(np.datetime64(self.conditions.start, "us") + seconds)


def simulate_fleet(conditions: Conditions | None = None, *, seed: int) -> Fleet:
    conditions = conditions or Conditions()
    wheel_years = conditions.trains * conditions.cars * 8 * conditions.years
    if (
        min(conditions.trains, conditions.cars, conditions.days) < 1
        or wheel_years > MOST_WHEEL_YEARS
    ):
        raise ConfigError(
            f"a fleet needs a train, a car and a day, and at most {MOST_WHEEL_YEARS:,} wheel-years"
        )
    return Fleet(conditions, seed)


def _name_wheels(trains: int, cars: int) -> pl.DataFrame:
    """Axles are numbered 1 to 4 along their car."""
    places = product(range(1, trains + 1), range(1, cars + 1), range(4), ("left", "right"))
    rows = [
        (f"T{train:02}", str(car), str(axle // 2 + 1), str(axle + 1), side)
        for train, car, axle, side in places
    ]
    return pl.DataFrame(rows, WHEEL, orient="row")
