"""A train's cleaned past in bounded form: the tracker, and two years of half-monthly means."""

import msgspec
import numpy as np

from railcast.common import Array
from railcast.wheels.layout import SIDES
from railcast.wheels.readings import QUANTITIES
from railcast.wheels.recent import Passes
from railcast.wheels.tracking import Track, Tracker, follow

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
        for n in np.flatnonzero(place >= 0):
            good, fresh = track.good[n], track.fresh[n]
            sizes = np.rint(np.where(good, track.passes.sizes[n], 0) * UM)
            added = (good, good * offset[n], sizes, fresh)
            for sums, values in zip(periods.arrays, added, strict=True):
                sums[place[n]] = sums[place[n]] * ~fresh + values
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

    def after(self, passes: Passes, start: int, stop: int) -> tuple["History", Track]:
        """The history once `passes[start:stop]`, at least one, have been taken in."""
        tracker, track = follow(self.tracker, passes, start, stop)
        elapsed = tracker.day // PERIOD_DAYS - self.tracker.day // PERIOD_DAYS
        return History(tracker, self.periods.adding(track, elapsed)), track
