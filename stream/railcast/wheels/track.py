"""Run trackers over passes, and keep what they made of each.

A pass costs about a hundred small array operations whatever their size, so trains of one length
are stacked and followed together. Nothing passes between them.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from railcast.common import Array
from railcast.wheels.layout import DIAMETER
from railcast.wheels.recent import Passes
from railcast.wheels.tracker import Tracker


class Track(NamedTuple):
    """Arrays are [pass, wheelset, side, quantity] unless they say."""

    passes: Passes
    size: Array  # the best estimate so far; NaN if not read since the lathe
    doubt: Array  # how far that may be off; infinite if it needs a second reading, NaN if not read
    good: Array
    fresh: Array
    before: Array  # [pass, wheelset, side]: the diameter known before the pass
    cut: Array  # [pass, wheelset]: found to have been on the lathe
    turned: Array  # [pass, wheelset]: the day of the latest turning

    def part(self, which: slice) -> "Track":
        return Track(self.passes.part(which), *(values[which] for values in self[1:]))


class Leg(NamedTuple):
    """A train to follow, and after how many passes its tracker is wanted."""

    tracker: Tracker
    passes: Passes
    stops: Collection[int]


def follow(legs: Sequence[Leg]) -> list[tuple[Track, dict[int, Tracker]]]:
    """Each leg's track, and its tracker at each stop."""
    alike = defaultdict(list)
    for number, leg in enumerate(legs):
        passes, wheelsets = leg.passes.marked.shape
        alike[passes.bit_length(), wheelsets].append(number)
    followed: dict[int, tuple[Track, dict[int, Tracker]]] = {}
    for numbers in alike.values():
        followed |= dict(zip(numbers, _follow_stacked([legs[n] for n in numbers]), strict=True))
    return [followed[number] for number in range(len(legs))]


def _follow_stacked(legs: Sequence[Leg]) -> list[tuple[Track, dict[int, Tracker]]]:
    tracker = Tracker.stack([leg.tracker for leg in legs])
    days = _side_by_side([leg.passes.day[:, None].astype(float) for leg in legs], np.nan)
    sizes = _side_by_side([leg.passes.sizes for leg in legs], np.nan)
    marked = _side_by_side([leg.passes.marked for leg in legs], False)
    rows = []
    kept: list[dict[int, Tracker]] = [{} for _ in legs]
    for n in range(len(days) - 1):
        tracker.coast(days[n])
        before = tracker.size[..., DIAMETER].copy()
        cut = tracker.turn(marked[n], sizes[n], sizes[n + 1])
        good, fresh = tracker.read(sizes[n])
        # A wheel's first reading is all that is known of it, so it stands.
        variance = np.where(good & ~tracker.unconfirmed, tracker.level_variance * ~fresh, np.inf)
        rows.append(
            (tracker.current_size, variance, good, fresh, before, cut, tracker.turned.copy())
        )
        for train, leg in enumerate(legs):
            if n + 1 in leg.stops:
                kept[train][n + 1] = tracker.unstack(train)

    stacked = [np.array(column) for column in zip(*rows, strict=True)]
    tracks = []
    for train, (_, passes, _) in enumerate(legs):
        size, variance, *rest = (column[: len(passes.day), train] for column in stacked)
        doubt = np.where(np.isnan(passes.sizes), np.nan, np.sqrt(variance))
        tracks.append(Track(passes, size, doubt, *rest))
    return list(zip(tracks, kept, strict=True))


def _side_by_side(trains: Sequence[Array], filler: float) -> Array:
    """[pass, train, ...], filled out to one pass more than the longest."""
    longest = max(map(len, trains))
    joined = np.full((longest + 1, len(trains), *trains[0].shape[1:]), filler)
    for number, values in enumerate(trains):
        joined[: len(values), number] = values
    return joined
