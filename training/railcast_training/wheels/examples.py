"""Training examples: what the engine would have seen on past days, and what happened next."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

from railcast.common import Array
from railcast.wheels.features import Features, describe
from railcast.wheels.intake import screen
from railcast.wheels.layout import Layout
from railcast.wheels.model import HORIZONS_DAYS
from railcast.wheels.readings import QUANTITIES
from railcast.wheels.replay import Past, follow_to
from railcast.wheels.state import TrainState
from railcast.wheels.tracking import Track, Tracker

HALF_WINDOW_DAYS = 12 + HORIZONS_DAYS / 20

Labeller: TypeAlias = Callable[[Tracker, Features], tuple[Array, Array]]
"""Gives the later sizes [wheel, quantity, horizon], NaN where unknown, and their errors."""


class Examples(NamedTuple):
    """A row for each wheel and origin. The first three are the model's `Features`."""

    steps: Array
    summary: Array
    trend: Array
    change: Array  # [row, quantity, horizon], NaN where it is not known
    error: Array  # the standard error of that

    @property
    def features(self) -> Features:
        return Features(*(values.astype(np.float32) for values in self[:3]))

    def part(self, rows: Array | slice) -> "Examples":
        return Examples(*(values[rows] for values in self))

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Hindsight:
    """Later sizes as the readings tell them: a line through those around each day.

    Only readings after the origin count, so a label shares no noise with its features; and only
    those before the next turning, so the lathe is never learned as wear.
    """

    def __init__(self, track: Track) -> None:
        self._days = track.passes.day
        good = track.good.reshape(len(self._days), -1)
        day = (self._days - self._days[0])[:, None]
        size = np.where(good, track.passes.sizes.reshape(good.shape), 0)
        terms = np.stack([good, good * day, good * day**2, size, size * day], axis=-1)
        self._sums = np.pad(terms.cumsum(axis=0), ((1, 0), (0, 0), (0, 0)))
        self._fresh = np.vstack([track.fresh.reshape(good.shape), np.ones_like(good[:1])])
        cadence = np.ptp(self._days) / np.maximum(good.sum(axis=0) - 1, 1)
        self._half_window = np.maximum(HALF_WINDOW_DAYS, 0.6 * cadence[:, None])

    def __call__(self, tracker: Tracker, features: Features) -> tuple[Array, Array]:
        _, rate, _, rate_unit = features.trend.reshape(-1, 4, 1).transpose(1, 0, 2)
        noise = np.broadcast_to(tracker.noise, tracker.size.shape).reshape(-1, 1)
        day = np.nan_to_num(tracker.seen).reshape(-1, 1) + HORIZONS_DAYS
        origin = np.searchsorted(self._days, tracker.day, side="right")
        end = origin + self._fresh[origin:].argmax(axis=0)[:, None]
        first, last = (
            np.clip(np.searchsorted(self._days, day + reach), origin, end)
            for reach in (-self._half_window, self._half_window)
        )
        sizes = np.arange(len(day))[:, None]
        count, *sums = np.moveaxis(self._sums[last, sizes] - self._sums[first, sizes], -1, 0)
        count = np.where(count, count, np.nan)
        x, xx, y, xy = sums / count
        strength = noise / np.maximum(rate_unit, 1e-6) ** 2
        spread = count * (xx - x * x) + strength
        slope = (count * (xy - x * y) + strength * rate) / spread
        reach = day - self._days[0] - x
        label, error = y + slope * reach, np.sqrt(noise * (1 / count + reach**2 / spread))
        shape = (-1, len(QUANTITIES), len(HORIZONS_DAYS))
        return label.reshape(shape), error.reshape(shape)


class Lookback(NamedTuple):
    """A train's whole record, followed from the start with a pause at each origin."""

    state: TrainState
    past: Past

    @classmethod
    def of(cls, train: str, readings: pl.DataFrame, origins: Array) -> "Lookback | None":
        """`origins` are shares of the record, from 0 to 1. None if no reading can be used."""
        state = TrainState(train=train).adding(screen(readings, None)[0])
        if not state.wheelsets:
            return None
        passes = state.recent.passes(state.wheelsets)
        days = passes.day[0] + origins * np.ptp(passes.day)
        stops = np.searchsorted(passes.day, days, side="right").tolist()
        return cls(state, follow_to(state.history, passes, stops))

    def examples(self, label: Labeller) -> Iterator[Examples]:
        layout = Layout.of(self.state.wheelsets)
        for history in self.past.histories.values():
            tracker = history.tracker
            features, _ = describe(history, self.state.odometer.mileage(tracker.day), layout)
            later, error = label(tracker, features)
            known = np.where(np.isnan(tracker.level), np.nan, tracker.size)
            change = later - known.reshape(-1, len(QUANTITIES), 1)
            steps, summary = (
                values.astype(np.float16) for values in features[:2]
            )  # half the memory
            labels = (values.astype(np.float32) for values in (change, np.nan_to_num(error)))
            rows = ~np.isnan(change).all(axis=(1, 2))
            yield Examples(steps, summary, features.trend, *labels).part(rows)
