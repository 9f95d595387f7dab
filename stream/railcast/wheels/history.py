"""A train's cleaned past in bounded form: the tracker, and two years of half-monthly means."""

from itertools import pairwise

import msgspec
import numpy as np

from railcast.common import Array
from railcast.wheels.layout import SIDES
from railcast.wheels.readings import QUANTITIES
from railcast.wheels.track import Track
from railcast.wheels.tracker import Tracker

PERIOD_DAYS = 15
PERIODS = 48
UM = 1000  # in a mm. Sums are whole micrometres, so the batching of readings cannot show in them.


class Periods(msgspec.Struct, frozen=True):
    """Sums of good readings [period, wheelset, side, quantity]; the last period is the newest."""

    count: Array
    days: Array  # from the start of the period
    size_um: Array
    fresh: Array  # the size began afresh here, and the sums hold only what came since

    @classmethod
    def blank(cls, wheelsets: int) -> "Periods":
        shape = (PERIODS, wheelsets, len(SIDES), len(QUANTITIES))
        return cls(*(np.zeros(shape, kind) for kind in (np.uint8, np.uint16, np.int32, bool)))

    def adding(self, track: Track, elapsed: int) -> "Periods":
        """Move on by `elapsed` periods, to that of the track's last pass, and add the track."""
        periods = Periods.blank(self.count.shape[1])
        for moved, old in zip(periods.arrays, self.arrays, strict=True):
            moved[: max(PERIODS - elapsed, 0)] = old[elapsed:]
        number, offset = np.divmod(track.passes.day, PERIOD_DAYS)
        place = number - number[-1] + PERIODS - 1
        for period in np.unique(place[place >= 0]):
            within = slice(*np.searchsorted(place, (period, period + 1)))
            starts = track.fresh[within].cumsum(axis=0)
            fresh, good = starts[-1] > 0, track.good[within] & (starts == starts[-1])
            sizes = np.rint(np.where(good, track.passes.sizes[within], 0) * UM)
            added = (good, good * offset[within, None, None, None], sizes, fresh[None])
            for sums, values in zip(periods.arrays, added, strict=True):
                sums[period] = sums[period] * ~fresh + values.sum(axis=0)
        return periods

    @property
    def arrays(self) -> tuple[Array, ...]:
        return msgspec.structs.astuple(self)


class History(msgspec.Struct, frozen=True):
    tracker: Tracker
    periods: Periods

    @classmethod
    def blank(cls, wheelsets: int) -> "History":
        return cls(Tracker.blank(wheelsets), Periods.blank(wheelsets))

    def widened(self, places: Array, wheelsets: int) -> "History":
        """The same history in a longer train, with wheelset n now at `places[n]`."""
        periods = Periods.blank(wheelsets)
        for wider, old in zip(periods.arrays, self.periods.arrays, strict=True):
            wider[:, places] = old
        return History(self.tracker.widened(places, wheelsets), periods)

    def along(self, track: Track, trackers: dict[int, Tracker]) -> dict[int, "History"]:
        """The history after each of these numbers of the track's passes."""
        histories, history = {}, self
        for start, stop in pairwise([0, *sorted(trackers)]):
            elapsed = trackers[stop].day // PERIOD_DAYS - history.tracker.day // PERIOD_DAYS
            periods = history.periods.adding(track.part(slice(start, stop)), elapsed)
            histories[stop] = history = History(trackers[stop], periods)
        return histories
