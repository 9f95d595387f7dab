"""Which of a train's recent readings can be settled for good, and when its alerts are reviewed."""

from typing import NamedTuple

import numpy as np

from railcast.wheels.history import PERIOD_DAYS
from railcast.wheels.intake import LATE_DAYS
from railcast.wheels.recent import Passes


class Stops(NamedTuple):
    """Each is a number of passes."""

    settled: int  # no late reading can come among or just after these
    reviews: list[int]  # the end of the first day with readings in each period since
    end: int

    @classmethod
    def among(cls, passes: Passes, previous_day: int) -> "Stops":
        # The tracker looks one pass ahead, so the last day that is safe from late readings is kept.
        safe = passes.day[passes.day < passes.day[-1] - LATE_DAYS]
        settled = int(np.searchsorted(passes.day, safe[-1])) if len(safe) else 0
        new_period = np.diff(np.append(previous_day, passes.day) // PERIOD_DAYS) > 0
        review_days = passes.day[settled:][new_period[settled:]]
        reviews = np.searchsorted(passes.day, review_days, side="right").tolist()
        return cls(settled, reviews, len(passes.day))

    @property
    def all(self) -> set[int]:
        return {self.settled, *self.reviews, self.end}
