"""A statistical trend for each size: a line through its recent means.

The slope is drawn towards that of the wheel's axle, bogie and train by as much as noise leaves it
in doubt. Slopes are only ever taken between fresh starts, so a turning never counts as wear.
"""

from typing import NamedTuple

import numpy as np

from railcast.common import Array
from railcast.wheels.history import PERIOD_DAYS, PERIODS, UM, History
from railcast.wheels.layout import SIDES, Groups, Layout
from railcast.wheels.mileage import Mileage
from railcast.wheels.tracker import USUAL_RATE

SPANS_DAYS = np.array([25.0, 80.0, 250.0])  # over which the weight of a reading falls by e
SHORT, MEDIUM, WHOLE = 0, 1, -1  # places among the spans; the last is all the history
LEAST_RATE = np.array([0.002, 0.001, 0.001, 0.001])  # mm a day
FLEET_SPREAD = np.array([0.01, 0.005, 0.005, 0.005])  # of rates between fleets, mm a day
PEER_SPREAD = 0.3  # of rates within a train, as a share
LEVEL_DOUBT_DAYS = 5.0  # a level is in doubt by this much wear, however well it is measured
_TINY = 1e-9


class Means(NamedTuple):
    """Each period's mean [period, wheelset, side, quantity], seen from the latest good reading."""

    readings: Array
    day: Array  # of service
    size: Array
    stretch: Array  # numbers the runs between fresh starts
    current: Array  # has readings, and is of the latest stretch


class Slopes(NamedTuple):
    """Least-squares sums [span, wheelset, side, quantity]."""

    sxx: Array
    sxy: Array

    def towards(self, prior: Array, strength: Array) -> Array:
        return np.asarray((self.sxy + strength * prior) / (self.sxx + strength))

    def by_side(self, groups: Groups) -> "Slopes":
        """With each wheel's sums joined to those on its side of its group."""
        total = np.add.reduceat(np.stack(self), groups.starts // len(SIDES), axis=2)
        return Slopes(*total[:, :, groups.of_wheel[:: len(SIDES)]])

    def both_sides(self) -> "Slopes":
        return Slopes(*(sums + sums[:, :, ::-1] for sums in self))


class Trend(NamedTuple):
    """Arrays are [wheelset, side, quantity], in mm and days, unless they say."""

    offset: Array  # of the line from the tracker's size
    rate: Array
    size_unit: Array  # the error to expect of the offset
    rate_unit: Array  # the scale of the size's wear
    offsets: Array  # [span, ...]
    readings: Array  # behind the offset
    own: Slopes
    peers: list[Slopes]


def period_means(history: History, mileage: Mileage) -> Means:
    tracker, periods = history.tracker, history.periods
    readings = periods.count.astype(float)
    divisor = np.maximum(readings, 1)
    starts = (np.arange(1 - PERIODS, 1) + tracker.day // PERIOD_DAYS) * PERIOD_DAYS
    day = mileage.service(starts[:, None, None, None] + periods.days / divisor)
    day = np.where(readings, day - mileage.service(tracker.seen), 0)
    size = np.where(readings, periods.size_um / UM / divisor - tracker.size, 0)
    stretch = periods.fresh.cumsum(axis=0)
    return Means(readings, day, size, stretch, (stretch == stretch[-1]) & (readings > 0))


def fit_trend(means: Means, noise: Array, layout: Layout) -> Trend:
    readings, day, size, recent = _recent_lines(means)
    own = Slopes(*(np.vstack([a, [b]]) for a, b in zip(recent, _whole_slope(means), strict=True)))
    one_side = [own.by_side(layout.bogie), own.by_side(layout.train)]
    axle, bogie, train = (slopes.both_sides() for slopes in (own, *one_side))

    usual = train.towards(USUAL_RATE, noise / FLEET_SPREAD**2)[WHOLE]
    strength = noise / ((PEER_SPREAD * usual) ** 2 + LEAST_RATE**2)
    shared = axle.towards(bogie.towards(usual, strength), strength)
    lasting = own.towards(shared, 4 * strength)[WHOLE]
    slopes = own.towards(axle.towards(lasting, strength / 4), strength)[:WHOLE]

    rate = (slopes[MEDIUM] + lasting) / 2
    rate_unit = np.sqrt((rate**2 + slopes[SHORT] ** 2 + usual**2) / 3 + LEAST_RATE**2)
    size_unit = np.sqrt(noise / np.maximum(readings[SHORT], 1)) + LEVEL_DOUBT_DAYS * rate_unit
    offsets = size - slopes * day
    peers = [axle, bogie, train, *one_side]
    return Trend(offsets[SHORT], rate, size_unit, rate_unit, offsets, readings[SHORT], own, peers)


def _recent_lines(means: Means) -> tuple[Array, Array, Array, Slopes]:
    """At each span, the current stretch's weight, its centre in day and size, and its slope."""
    fading = np.exp(np.minimum(means.day, 0) / SPANS_DAYS[:, None, None, None, None])
    day, size = means.day, means.size
    terms = means.readings * means.current * np.stack([day**0, day, size, day * day, day * size])
    weight, x, y, xx, xy = np.einsum("sp...,tp...->ts...", fading, terms)
    day, size = x / np.maximum(weight, _TINY), y / np.maximum(weight, _TINY)
    return weight, day, size, Slopes(np.maximum(xx - x * day, 0), xy - x * size)


def _whole_slope(means: Means) -> Slopes:
    """One slope for all of a size's stretches, each about its own centre."""
    sizes = means.day[0].size
    stretch = means.stretch * sizes + np.arange(sizes).reshape(means.day.shape[1:])
    readings = np.bincount(stretch.ravel(), means.readings.ravel())
    days = np.bincount(stretch.ravel(), (means.readings * means.day).ravel())
    centred = means.day - (days / np.maximum(readings, 1))[stretch]
    weighted = means.readings * centred
    return Slopes((weighted * centred).sum(axis=0), (weighted * means.size).sum(axis=0))
