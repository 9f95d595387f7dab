"""Limits that the readings show to be passed, and readings that want a second look.

Both open on a reading past the limit. It is a breach if the tracked size is past the limit by more
than its doubt. Both stay open until the size is well back inside, so noise cannot make them flap.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec
import numpy as np

from railcast.common import Array
from railcast.wheels.layout import Place, known_day
from railcast.wheels.limits import Check
from railcast.wheels.tracking import Track

RECOVERY_MM = 0.25
RECOVERY_SIGMAS = 2.0

Kind = Literal["breach", "remeasure"]


class Episode(msgspec.Struct, frozen=True, array_like=True):
    """A stay past a limit."""

    kind: Kind
    rule: str
    place: Place
    turned: int | None  # the day of the latest turning known when it opened
    opened: int  # a day
    limit: float
    value: float = math.nan  # the worst
    second: int = 0  # of the worst value, or of the end
    ended: bool = False


def find_episodes(check: Check, track: Track, ongoing: Sequence[Episode]) -> Iterator[Episode]:
    """All that open or end in `track`, in order, and what has become of the `ongoing` ones."""
    readings = np.where(np.isnan(track.passes.sizes), track.size, track.passes.sizes)
    reading, limit = check.value(readings), check.limit(track.size)
    past = check.excess(reading, limit) > 0
    carried = {(each.kind, each.place): each for each in ongoing if each.rule == check.rule}
    places = {place for _, place in carried}
    watched = past.any(axis=0) | [place in places for place in check.groups.places]
    if not watched.any():
        return

    size = check.value(track.size)
    excess = check.excess(size, limit)
    doubt = check.groups.reduce(np.fmax, check.members(track.doubt))
    cut = check.groups.reduce(np.logical_or, np.repeat(track.cut, 2, axis=1))
    well_inside = ~past & (excess < -RECOVERY_MM - RECOVERY_SIGMAS * doubt)
    mended = well_inside | (cut & ~(excess > 0)) | np.isnan(limit)
    turned = check.latest_turning(track.turned)

    for n in np.flatnonzero(watched):
        place = check.groups.places[n]
        opens, closes = past[:, n] & (excess[:, n] > doubt[:, n]), mended[:, n]
        stages: list[tuple[Kind, Array]] = [("breach", size), ("remeasure", reading)]
        # One odd wheel would ask again for its bogie and its car.
        for kind, values in stages[: 2 if check.scope in ("wheel", "axle") else 1]:
            episode = carried.get((kind, place))
            is_open = _latch(opens, closes, episode is not None)
            for start, stop in _spans(is_open, episode is not None):
                if episode is None:
                    days = known_day(turned[start, n]), track.passes.day[start].item()
                    episode = Episode(kind, check.rule, place, *days, limit[start, n].item())
                yield _extend(episode, check.sign, values[:, n], track.passes.second, start, stop)
                episode = None
            opens = past[:, n] & (excess[:, n] > -doubt[:, n]) & ~is_open
            closes = closes | is_open


def _latch(opens: Array, closes: Array, was_open: bool) -> Array:
    """Whether the latest event up to each pass was an opening."""
    latest = np.maximum.accumulate(np.where(opens | closes, np.arange(len(opens)), -1))
    return np.where(latest < 0, was_open, opens[latest])


def _spans(is_open: Array, was_open: bool) -> Iterator[tuple[int, int]]:
    padded = np.concatenate([[was_open], is_open, [False]])
    edges = [0] * was_open + np.flatnonzero(padded[1:] != padded[:-1]).tolist()
    return zip(edges[::2], edges[1::2], strict=True)


def _extend(
    episode: Episode, sign: int, values: Array, seconds: Array, start: int, stop: int
) -> Episode:
    during = np.append(episode.value, values[start:stop].round(2))
    if worst := int(np.nanargmax(sign * during)):
        value, second = during[worst].item(), seconds[start + worst - 1].item()
        episode = msgspec.structs.replace(episode, value=value, second=second)
    if stop < len(values):
        return msgspec.structs.replace(episode, second=seconds[stop].item(), ended=True)
    return episode
