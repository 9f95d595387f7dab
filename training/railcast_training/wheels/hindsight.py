"""What a size really was on some day, as far as the readings around that day can tell."""

from typing import NamedTuple

import numpy as np

from railcast.common import Array
from railcast.wheels.model import HORIZONS_DAYS
from railcast.wheels.readings import QUANTITIES
from railcast.wheels.track import Track
from railcast.wheels.tracker import Tracker
from railcast.wheels.trends import LEAST_RATE

HALF_WINDOW_DAYS = 12 + HORIZONS_DAYS / 20
HALF_WINDOW_GAPS = 0.6  # so that even a monthly record has a reading in each window


class Line(NamedTuple):
    """Least-squares sums of some readings, about their centre; NaN where there are none."""

    readings: Array
    day: Array
    size: Array
    sxx: Array
    sxy: Array


class Hindsight:
    """Lines through any run of a train's good readings. Arrays begin with an axis of sizes."""

    def __init__(self, track: Track) -> None:
        self.days = track.passes.day
        good = track.good.reshape(len(self.days), -1)
        day = (self.days - self.days[0])[:, None]
        size = np.where(good, track.passes.sizes.reshape(good.shape), 0)
        terms = np.stack([good, good * day, size, good * day**2, size * day])
        self._sums = np.pad(terms.cumsum(axis=1), ((0, 0), (1, 0), (0, 0)))
        self._fresh = np.vstack([track.fresh.reshape(good.shape), np.ones_like(good[:1])])
        gap = np.ptp(self.days) / np.maximum(good.sum(axis=0) - 1, 1)
        self._half_window = np.maximum(HALF_WINDOW_DAYS, HALF_WINDOW_GAPS * gap[:, None])

    def later(self, tracker: Tracker, start: Array) -> tuple[Array, Array]:
        """Sizes [wheel, quantity, horizon] after each one's `start` day, and their errors.

        Only readings that `tracker` has not seen count, so these share no noise with a forecast;
        and only those before the next turning, so the lathe is never taken for wear.
        """
        rate, noise, scale, start = (
            np.broadcast_to(values, tracker.size.shape).reshape(-1, 1)
            for values in (tracker.rate, tracker.noise, np.hypot(tracker.rate, LEAST_RATE), start)
        )
        day = np.nan_to_num(start) + HORIZONS_DAYS
        origin = self.passes_until(tracker.day)
        end = origin + self._fresh[origin:].argmax(axis=0)[:, None]
        window = np.searchsorted(self.days, [day - self._half_window, day + self._half_window])
        line = self._line(*np.clip(window, origin, end))
        strength = noise / scale**2  # of the tracker's rate, which serves where readings are few
        slope = (line.sxy + strength * rate) / (line.sxx + strength)
        reach = day - line.day
        variance = noise * (1 / line.readings + reach**2 / (line.sxx + strength))
        shape = (-1, len(QUANTITIES), len(HORIZONS_DAYS))
        return (line.size + slope * reach).reshape(shape), np.sqrt(variance).reshape(shape)

    def since_turning(self, day: int) -> Line:
        """Each size's line from its latest fresh start up to `day`."""
        end = self.passes_until(day)
        start = end - 1 - self._fresh[:end][::-1].argmax(axis=0)
        return self._line(start[:, None], end)

    def last_reading(self, day: int) -> Array:
        readings = self._sums[0, : self.passes_until(day) + 1]
        end = np.maximum(readings.argmax(axis=0), 1)[:, None]
        return self._line(end - 1, end).size

    def passes_until(self, day: int) -> int:
        return int(np.searchsorted(self.days, day, side="right"))

    def _line(self, start: Array, end: Array | int) -> Line:
        size = np.arange(self._sums.shape[2])[:, None]
        readings, *sums = self._sums[:, end, size] - self._sums[:, start, size]
        readings = np.where(readings, readings, np.nan)
        x, y, xx, xy = sums / readings
        return Line(readings, x + self.days[0], y, readings * (xx - x * x), readings * (xy - x * y))
