"""A train's outlook: where the model expects each size to go, read off for any day."""

from typing import NamedTuple

import numpy as np
import polars as pl

from railcast.common import Array
from railcast.wheels.features import describe
from railcast.wheels.history import History
from railcast.wheels.layout import SIDES, Layout, date_of, name_frame
from railcast.wheels.mileage import Odometer
from railcast.wheels.model import HORIZONS_DAYS, QUANTILES, WheelModel
from railcast.wheels.readings import QUANTITIES, WHEEL
from railcast.wheels.tracker import Tracker
from railcast.wheels.trends import Trend

FORECAST = pl.Schema(
    {
        **dict.fromkeys((*WHEEL, "quantity"), pl.String()),
        "horizon_days": pl.Int64(),
        **dict.fromkeys(QUANTILES, pl.Float64()),
        "as_of": pl.Date(),
    }
)
DECIMALS = 3


class Outlook(NamedTuple):
    tracker: Tracker
    change: Array  # [quantile, horizon, wheelset, side, quantity], from each size's latest reading
    trend: Trend
    km_a_day: float

    def fan(self, day: int) -> Array:
        """Sizes [quantile, horizon, wheelset, side, quantity], with horizons counted from `day`."""
        ahead = HORIZONS_DAYS[:, None, None, None] + np.nan_to_num(day - self.tracker.seen)
        knot = np.searchsorted(HORIZONS_DAYS[1:-1], ahead)  # the last stretch runs on
        share = (ahead - HORIZONS_DAYS[knot]) / np.diff(HORIZONS_DAYS)[knot]
        start, end = (np.take_along_axis(self.change, at[None], 1) for at in (knot, knot + 1))
        return np.asarray(self.tracker.size + np.sort(start + share * (end - start), axis=0))

    def assessed_fan(self, day: int) -> Array:
        """The fan without the sizes that the lathe has changed since they were last read."""
        return np.where(np.isnan(self.tracker.level), np.nan, self.fan(day))

    def table(self, train: str, layout: Layout, day: int) -> pl.DataFrame:
        """A row for each size that has ever been read and each horizon."""
        fan = np.moveaxis(self.fan(day), 1, -1).round(DECIMALS)
        known = ~np.isnan(fan[0])
        wheelset, side, quantity, horizon = np.nonzero(known)
        return name_frame(train, layout.axle.places)[wheelset].with_columns(
            side=pl.Series(SIDES).gather(side),
            quantity=pl.Series(QUANTITIES).gather(quantity),
            horizon_days=pl.Series(HORIZONS_DAYS[horizon]),
            **{name: pl.Series(sizes[known]) for name, sizes in zip(QUANTILES, fan, strict=True)},
            as_of=pl.lit(date_of(day)),
        )


def look_ahead(model: WheelModel, history: History, odometer: Odometer, layout: Layout) -> Outlook:
    tracker = history.tracker
    mileage = odometer.mileage(tracker.day)
    features, trend = describe(history, mileage, layout)
    change = model.predict(features).reshape(
        *tracker.size.shape, len(HORIZONS_DAYS), len(QUANTILES)
    )
    return Outlook(tracker, change.transpose(4, 3, 0, 1, 2).astype(float), trend, mileage.km_a_day)
