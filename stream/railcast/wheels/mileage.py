"""How far a train has run. Wheels wear by the kilometre, so idle days should not count."""

import msgspec
import numpy as np
import polars as pl

from railcast.common import Array

SPAN_DAYS = 730  # over which a usual day's running is taken
MOST_KM_A_DAY = 4000.0
MOST_TIMES_USUAL = 4.0  # a greater step is a glitch or a new odometer


class Odometer(msgspec.Struct, frozen=True):
    """The highest odometer reading of each day."""

    day: Array
    km: Array

    @classmethod
    def empty(cls) -> "Odometer":
        return cls(np.empty(0, np.int32), np.empty(0))

    def adding(self, readings: pl.DataFrame) -> "Odometer":
        km = readings["odometer_km"].to_numpy()
        read = np.isfinite(km)
        if not read.any():
            return self
        day = readings["time"].dt.epoch("d").to_numpy()
        days, number = np.unique(np.concatenate([self.day, day[read]]), return_inverse=True)
        highest = np.full(len(days), -np.inf)
        np.maximum.at(highest, number, np.concatenate([self.km, km[read]]))
        return Odometer(days, highest)

    def needed_from(self, day: int) -> "Odometer":
        """Without what no mileage from `day` on will use."""
        kept = self.day > day - SPAN_DAYS
        return Odometer(self.day[kept], self.km[kept])

    def mileage(self, until: int) -> "Mileage":
        known = (self.day > until - SPAN_DAYS) & (self.day <= until)
        days, km = self.day[known], np.diff(self.km[known])
        gaps = np.diff(days)
        daily = km / gaps
        running = daily[(daily > 0) & (daily < MOST_KM_A_DAY)]
        if not len(running):
            return Mileage(np.zeros(1), np.zeros(1), np.nan)
        sound = (daily >= 0) & (daily < MOST_TIMES_USUAL * np.median(running))
        km_a_day = km[sound].sum() / gaps[sound].sum()
        gained = np.where(sound, km / km_a_day - gaps, 0)
        return Mileage(days, np.concatenate([[0], gained.cumsum()]), km_a_day)


class Mileage(msgspec.Struct, frozen=True):
    day: Array
    gained: Array  # days of usual running, over and above the days that passed
    km_a_day: float  # NaN with no odometer

    def service(self, day: Array | float) -> Array:
        """A clock that counts days of usual running. With no odometer it is the calendar."""
        return np.asarray(day + np.interp(day, self.day, self.gained))
