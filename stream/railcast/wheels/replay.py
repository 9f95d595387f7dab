"""Run the tracker over a train's recent readings, and settle those that nothing can now precede."""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from railcast.wheels.history import PERIOD_DAYS, History
from railcast.wheels.intake import LATE_DAYS
from railcast.wheels.recent import Passes
from railcast.wheels.tracking import Track


class Past(NamedTuple):
    track: Track
    histories: dict[int, History]  # by the number of passes taken in


class Replay(NamedTuple):
    track: Track  # of all the passes
    settled: int  # how many of them
    history: History  # after the settled ones
    reviews: list[History]  # after the first day with readings in each period since
    now: History


def replay(history: History, passes: Passes) -> Replay:
    # The tracker looks one pass ahead, so the last day that is safe from late readings stays open.
    safe = passes.day[passes.day < passes.day[-1] - LATE_DAYS]
    settled = int(np.searchsorted(passes.day, safe[-1])) if len(safe) else 0

    periods = np.append(history.tracker.day, passes.day) // PERIOD_DAYS
    review_days = passes.day[settled:][np.diff(periods)[settled:] > 0]
    reviews = np.searchsorted(passes.day, review_days, side="right").tolist()

    track, histories = follow_to(history, passes, [settled, *reviews])
    now = histories[len(passes.day)]
    return Replay(
        track, settled, histories.get(settled, history), [histories[n] for n in reviews], now
    )


def follow_to(history: History, passes: Passes, stops: Iterable[int]) -> Past:
    """Follow all `passes`, and keep the history as it stands after each number in `stops`."""
    histories, tracks = {}, []
    for start, stop in pairwise(sorted({0, *stops, len(passes.day)})):
        history, track = history.after(passes, start, stop)
        histories[stop] = history
        tracks.append(track[1:])
    return Past(Track(passes, *map(np.concatenate, zip(*tracks, strict=True))), histories)
