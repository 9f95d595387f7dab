"""What the model sees of a wheel: its trend, and the evidence against that trend.

Evidence is given in units of the trend's own error and rate, so that one model serves fleets that
wear fast or slowly and are measured well or badly.
"""

from typing import NamedTuple

import numpy as np

from railcast.common import Array
from railcast.wheels.history import PERIOD_DAYS, PERIODS, History
from railcast.wheels.layout import SIDES, YEAR_DAYS, Layout
from railcast.wheels.mileage import Mileage
from railcast.wheels.readings import QUANTITIES
from railcast.wheels.tracker import USUAL_RATE, Tracker
from railcast.wheels.trends import SPANS_DAYS, Means, Trend, fit_trend, period_means

STEPS, PERIODS_A_STEP = 13, 2  # the LSTM reads a little over a year, to see the seasons
STEP_FEATURES, SUMMARY_FEATURES, TREND_FEATURES = 32, 194, 4
SEASON = slice(-2, None)  # in the summary

TYPICAL_MM = np.array([0.0, 30.0, 30.0, 8.5])
SIZE_SPREAD_MM = np.array([np.inf, 2.0, 2.0, 2.0])  # a diameter would only name the fleet
AGE_CLASS = np.log2(np.arange(2 * PERIODS) + 1).astype(int)  # by periods since a fresh start
AGES_AHEAD = np.array([0, 2, 6, 16])  # periods
STALEST_DAYS = 60  # training has too few staler readings to learn from
USE_SPANS_DAYS = np.array([10, 40, 160])

_PERIOD = np.arange(PERIODS)[:, None, None, None]


class Features(NamedTuple):
    """The graph's inputs. A size that was never read has zeros."""

    steps: Array  # [wheel, step, feature], oldest first
    summary: Array  # [wheel, feature]
    trend: Array  # [wheel, quantity, feature]: offset, rate, size unit and rate unit


class _Moves(NamedTuple):
    """From each period's mean back to the one before it in its stretch; zeros where none is."""

    days: Array
    size: Array


def describe(history: History, mileage: Mileage, layout: Layout) -> tuple[Features, Trend]:
    tracker = history.tracker
    means = period_means(history, mileage)
    trend = fit_trend(means, tracker.noise, layout)
    moves = _moves(means)
    summary = [
        *_slope_evidence(trend, tracker.noise),
        _level_evidence(trend, tracker, means),
        _age_evidence(trend, history.periods.fresh, moves),
    ]

    def by_wheel(values: Array) -> Array:
        """From [..., wheelset, side, quantity] to [wheel, ..., quantity]."""
        known = np.where(np.isnan(tracker.size), 0, values).astype(np.float32)
        return np.moveaxis(known.reshape(*known.shape[:-3], -1, len(QUANTITIES)), -2, 0)

    wheels = len(layout.wheel.places)
    features = Features(
        by_wheel(_steps(trend, means, moves, tracker.noise)).reshape(wheels, STEPS, -1),
        np.hstack([by_wheel(np.vstack(summary)).reshape(wheels, -1), _service(tracker, mileage)]),
        by_wheel(np.stack(trend[:TREND_FEATURES])).swapaxes(1, 2).copy(),
    )
    return features, trend


def _slope_evidence(trend: Trend, noise: Array) -> list[Array]:
    """At each span: how the wheel's and its peers' slopes differ from the trend, and how surely."""
    strength = noise / trend.rate_unit**2
    slopes = np.vstack([each.towards(trend.rate, strength) for each in (trend.own, *trend.peers)])
    sureness = trend.own.sxx / (trend.own.sxx + 4 * strength)
    return [np.arcsinh(2 * (slopes - trend.rate) / trend.rate_unit), sureness]


def _level_evidence(trend: Trend, tracker: Tracker, means: Means) -> Array:
    size = tracker.size + trend.offset
    first = means.current.argmax(axis=0)[None]
    began, began_at = (np.take_along_axis(each, first, 0)[0] for each in (means.day, means.size))
    evidence = [
        *np.arcsinh((trend.offsets[1:] - trend.offset) / trend.size_unit),
        np.ones_like(size),  # the size has been read
        np.arcsinh(trend.offset / trend.size_unit),
        np.arcsinh((tracker.rate - trend.rate) / trend.rate_unit),
        trend.rate / trend.rate_unit,
        np.log(trend.rate_unit / np.abs(USUAL_RATE)),
        np.broadcast_to(np.log(tracker.noise / 0.1) / 4, size.shape),
        np.log1p(trend.readings) / 2 - 1,
        (size - TYPICAL_MM) / SIZE_SPREAD_MM,
        np.arcsinh(np.nan_to_num(size - size[:, ::-1])),
        np.arcsinh(trend.offset - began_at),
        np.log1p(np.maximum(-began, 0) / 30) - 1.5,
        np.log1p(np.minimum(tracker.day - tracker.seen, STALEST_DAYS) / 10),
    ]
    return np.stack(evidence)


def _age_evidence(trend: Trend, fresh: Array, moves: _Moves) -> Array:
    """How the train's wheels wore at this wheel's age since turning, and at the ages it will be."""
    age = _PERIOD - np.maximum.accumulate(np.where(fresh, _PERIOD, -PERIODS // 2), axis=0)
    quantity = np.arange(len(QUANTITIES))
    cell = (AGE_CLASS[age] * len(QUANTITIES) + quantity).ravel()
    cells = (AGE_CLASS[-1] + 1) * len(QUANTITIES)
    days, size = (np.bincount(cell, x.ravel(), cells).reshape(-1, len(QUANTITIES)) for x in moves)
    ahead = AGE_CLASS[age[-1] + AGES_AHEAD[:, None, None, None]], quantity
    prior_days = 8 * PERIOD_DAYS
    rates = (size[ahead] + prior_days * trend.rate) / (days[ahead] + prior_days)
    change = np.diff(rates, axis=0, prepend=[trend.rate])
    return np.asarray(np.arcsinh(2 * change / trend.rate_unit))


def _moves(means: Means) -> _Moves:
    sizes = means.day[0].size
    filled = means.readings > 0
    earlier = np.roll(np.maximum.accumulate(_PERIOD * filled, axis=0), 1, axis=0)
    earlier[0] = 0
    at = earlier * sizes + np.arange(sizes).reshape(filled.shape[1:])
    paired = filled & filled.take(at) & (means.stretch.take(at) == means.stretch)
    return _Moves(*((values - values.take(at)) * paired for values in (means.day, means.size)))


def _steps(trend: Trend, means: Means, moves: _Moves, noise: Array) -> Array:
    """[period, feature, ...]: how far it was off the trend, and how wheel and train wore in it."""
    recent = slice(-STEPS * PERIODS_A_STEP, None)
    readings, day, size, _, current = (values[recent] for values in means)
    days, moved = (values[recent] for values in moves)
    error = np.sqrt(noise / np.maximum(readings, 1))
    off_trend = (size - trend.offset - trend.rate * day) / np.hypot(
        error, trend.rate_unit * day / 4
    )
    excess = (moved - trend.rate * days) / trend.rate_unit
    own = excess / (days + PERIOD_DAYS + error / trend.rate_unit)
    train = excess.sum((1, 2), keepdims=True) / (days.sum((1, 2), keepdims=True) + PERIOD_DAYS)
    series = np.broadcast_arrays(current, off_trend * current, own, 2 * train)
    return np.arcsinh(np.stack(series, axis=1, dtype=np.float32))


def _service(tracker: Tracker, mileage: Mileage) -> Array:
    """[wheel, feature]: the time since the lathe, how hard the train has run, and the season."""
    now = mileage.service(tracker.day)
    age = np.repeat(now - mileage.service(tracker.turned), len(SIDES))
    own = np.nan_to_num([np.isnan(age), *np.exp(-age / SPANS_DAYS[:, None])])
    use = (now - mileage.service(tracker.day - USE_SPANS_DAYS)) / USE_SPANS_DAYS - 1
    angle = 2 * np.pi * tracker.day / YEAR_DAYS
    common = [*np.arcsinh(3 * use), np.isnan(mileage.km_a_day), np.sin(angle), np.cos(angle)]
    return np.hstack([own.T, np.tile(common, (len(age), 1))], dtype=np.float32)
