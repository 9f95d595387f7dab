"""A wheel model: from each wheel's features to how its sizes will change if it is not turned.

The graph takes the three arrays of `Features` and gives `change` [wheel, quantity, horizon,
quantile]: mm from the tracker's size, so many days after the size's latest good reading.
"""

import numpy as np

from railcast.common import Array
from railcast.modelfile import Card, ModelFile
from railcast.wheels.features import Features

HORIZONS_DAYS = np.array([0, 30, 60, 90, 180, 270, 365])
QUANTILES = ("p10", "p50", "p90")


class WheelCard(Card, frozen=True, kw_only=True, tag="wheels"):
    horizons_days: list[int]
    trained_mm_a_year: dict[str, list[float]]  # each quantity trained on, and its range of rates
    usual_wear_mm_a_day: dict[str, float]  # empty unless it was trained on the user's own fleet


class WheelModel(ModelFile[WheelCard]):
    job = "wheels"
    card_type = WheelCard

    def predict(self, features: Features) -> Array:
        change: Array = self.session.run(None, features._asdict())[0]
        return change
