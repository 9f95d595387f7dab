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
from railcast.wheels.layout import SIDES, Place, known_day
from railcast.wheels.limits import Check
from railcast.wheels.track import Track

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


def follow_episodes(
    checks: Sequence[Check], track: Track, settled: int, ongoing: list[Episode]
) -> tuple[list[Episode], list[Episode]]:
    """Those open after the `settled` passes; and the breaches that ended, with all open now."""
    ended, carried = [], ongoing
    for part in (track.part(slice(settled)), track.part(slice(settled, None))):
        carried = ongoing
        if len(part.cut):
            found = [episode for check in checks for episode in _episodes(check, part, carried)]
            ended += [episode for episode in found if episode.ended]
            ongoing = [episode for episode in found if not episode.ended]
    return carried, ended + ongoing


def _episodes(check: Check, track: Track, ongoing: Sequence[Episode]) -> Iterator[Episode]:
    """What becomes of the `ongoing` ones in `track`, and those that open in it."""
    carried = {(each.kind, each.place): each for each in ongoing if each.rule == check.rule}
    reading = check.value(np.where(np.isnan(track.passes.sizes), track.size, track.passes.sizes))
    limit = check.limit(track.size)
    past = check.excess(reading, limit) > 0
    if not (carried or past.any()):
        return

    size = check.value(track.size)
    excess = check.excess(size, limit)
    doubt = check.groups.reduce(np.fmax, check.members(track.doubt))
    cut = check.groups.reduce(np.logical_or, np.repeat(track.cut, len(SIDES), axis=1))
    well_inside = ~past & (excess < -RECOVERY_MM - RECOVERY_SIGMAS * doubt)
    mended = well_inside | (cut & ~(excess > 0)) | np.isnan(limit)
    turned = check.latest_turning(track.turned)

    def latch(kind: Kind, opens: Array, closes: Array) -> Array:
        return _latch(opens, closes, [(kind, place) in carried for place in check.groups.places])

    def episode(kind: Kind, values: Array, group: int, start: int, stop: int) -> Episode:
        place, first = check.groups.places[group], max(start, 0)
        days = known_day(turned[first, group]), track.passes.day[first].item()
        opened = Episode(kind, check.rule, place, *days, limit[first, group].item())
        so_far = opened if start >= 0 else carried[kind, place]
        return _extend(so_far, check.sign, values[:, group], track.passes.second, first, stop)

    breached = latch("breach", past & (excess > doubt), mended)
    yield from (episode("breach", size, *span) for span in _spans(breached))
    if check.scope in ("wheel", "axle"):  # or one odd wheel would ask for its bogie and car too
        doubted = latch(
            "remeasure", past & (excess > -doubt) & ~breached[1:], mended | breached[1:]
        )
        still_open = (span for span in _spans(doubted) if span[2] == len(past))
        yield from (episode("remeasure", reading, *span) for span in still_open)


def _latch(opens: Array, closes: Array, was_open: list[bool]) -> Array:
    """Whether the latest event was an opening: [before the first pass and after each, group]."""
    opens, events = np.vstack([was_open, opens]), np.vstack([was_open, opens | closes])
    latest = np.maximum.accumulate(events * np.arange(len(events))[:, None])
    return np.take_along_axis(opens, latest, axis=0)


def _spans(is_open: Array) -> list[tuple[int, int, int]]:
    """Each run's group, the pass that opened it (-1 if an earlier one), and the next after it."""
    group, edge = np.nonzero(np.diff(is_open.T, prepend=False, append=False))
    return list(
        zip(group[::2].tolist(), (edge[::2] - 1).tolist(), (edge[1::2] - 1).tolist(), strict=True)
    )


def _extend(
    episode: Episode, sign: int, values: Array, seconds: Array, start: int, stop: int
) -> Episode:
    during = np.append(episode.value, values[start:stop].round(2))
    if worst := int(np.fmax(sign * during, -np.inf).argmax()):
        value, second = during[worst].item(), seconds[start + worst - 1].item()
        episode = msgspec.structs.replace(episode, value=value, second=second)
    if stop < len(values):
        return msgspec.structs.replace(episode, second=seconds[stop].item(), ended=True)
    return episode
