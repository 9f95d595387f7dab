"""All that is kept of a train. It is bounded, and holds nothing that belongs to one model."""

from datetime import datetime

import msgspec
import numpy as np
import polars as pl

from railcast.alerts import WheelAlert
from railcast.wheels.breaches import Episode
from railcast.wheels.history import History
from railcast.wheels.layout import DAY_S, WHEELSET, Place, in_order, time_of
from railcast.wheels.mileage import Odometer
from railcast.wheels.recent import Recent

FORMAT = 1

_NAMES = WHEELSET[1:]


class TrainState(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    train: str
    revision: int = 0  # counts the rows received
    wheelsets: list[Place] = []

    recent: Recent = msgspec.field(default_factory=Recent.empty)  # a late reading may yet change
    history: History = msgspec.field(default_factory=lambda: History.blank(0))  # before those
    episodes: list[Episode] = []  # still open where the history ends
    odometer: Odometer = msgspec.field(default_factory=Odometer.empty)

    alerts: list[WheelAlert] = []  # as last published, so that each can be resolved

    @property
    def last_reading(self) -> datetime | None:
        return time_of(self.recent.second.max()) if len(self.recent.second) else None

    @property
    def firing(self) -> list[WheelAlert]:
        return [alert for alert in self.alerts if alert.state == "firing"]

    def adding(self, readings: pl.DataFrame) -> "TrainState":
        """With screened `readings` among the recent ones, and room for any new wheelset."""
        named = readings.select(_NAMES).with_row_index("row").group_by(_NAMES).agg("row")
        found = [Place(*names) for names in named.select(_NAMES).iter_rows()]
        state = self if set(found) <= set(self.wheelsets) else self._widened(found)
        numbers = np.array([state.wheelsets.index(place) for place in found], int)
        wheelset = np.empty(len(readings), int)
        for number, rows in zip(numbers, named["row"], strict=True):
            wheelset[rows.to_numpy()] = number
        return msgspec.structs.replace(
            state,
            recent=state.recent.adding(readings, wheelset),
            odometer=state.odometer.adding(readings),
        )

    def forgetting_before(self, day: int) -> "TrainState":
        """Without what no later step needs, now that the history reaches up to `day`."""
        since = time_of(day * DAY_S)
        return msgspec.structs.replace(
            self,
            recent=self.recent.part(self.recent.second >= day * DAY_S),
            odometer=self.odometer.needed_from(day),
            alerts=[each for each in self.alerts if each.state == "firing" or each.time >= since],
        )

    def _widened(self, found: list[Place]) -> "TrainState":
        wheelsets = in_order({*self.wheelsets, *found})
        places = np.array([wheelsets.index(place) for place in self.wheelsets], int)
        return msgspec.structs.replace(
            self,
            wheelsets=wheelsets,
            recent=self.recent.renumbered(places),
            history=self.history.widened(places, len(wheelsets)),
        )
