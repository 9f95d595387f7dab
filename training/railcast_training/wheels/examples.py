"""Training examples: what the engine would have seen on past days, and what happened next."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

from railcast.common import Array
from railcast.wheels.features import Features, describe
from railcast.wheels.history import History
from railcast.wheels.intake import screen
from railcast.wheels.layout import Layout
from railcast.wheels.readings import QUANTITIES
from railcast.wheels.state import TrainState
from railcast.wheels.track import Leg, Track, follow
from railcast.wheels.tracker import Tracker

Labeller: TypeAlias = Callable[[Tracker, Array], tuple[Array, Array]]
"""From each size's start day to its sizes [wheel, quantity, horizon] and their errors."""


class Examples(NamedTuple):
    """A row for each wheel and origin. The first three are the model's `Features`."""

    steps: Array
    summary: Array
    trend: Array
    change: Array  # [row, quantity, horizon], NaN where it is not known
    error: Array  # the standard error of that

    @property
    def rows(self) -> int:
        return len(self.change)

    @property
    def features(self) -> Features:
        return Features(*(values.astype(np.float32) for values in self[:3]))

    def part(self, rows: Array | slice) -> "Examples":
        return Examples(*(values[rows] for values in self))

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Record(NamedTuple):
    """A train's readings, followed from the start by the engine's own code."""

    state: TrainState
    track: Track
    histories: dict[int, History]  # at each origin, by the number of passes until then

    def examples(self, label: Labeller) -> Iterator[Examples]:
        """Those of each origin in turn."""
        layout = Layout.of(self.state.wheelsets)
        for history in self.histories.values():
            tracker = history.tracker
            features, _ = describe(history, self.state.odometer.mileage(tracker.day), layout)
            later, error = label(tracker, tracker.seen)
            change = later - tracker.current_size.reshape(-1, len(QUANTITIES), 1)
            inputs = [values.astype(np.float16) for values in features[:2]]  # half the memory
            labels = [values.astype(np.float32) for values in (change, np.nan_to_num(error))]
            yield Examples._make([*inputs, features.trend, *labels]).part(
                ~np.isnan(change).all((1, 2))
            )


def follow_record(train: str, readings: pl.DataFrame, origins: Array) -> Record | None:
    """Keep the history as it stood on each of the days `origins`. None if no reading is usable."""
    state = TrainState(train=train).adding(screen(readings, None)[0])
    if not state.wheelsets:
        return None
    passes = state.recent.passes(len(state.wheelsets))
    stops = set(np.searchsorted(passes.day, origins, side="right").tolist())
    [(track, trackers)] = follow([Leg(state.history.tracker, passes, stops)])
    return Record(state, track, state.history.along(track, trackers))
