"""Small trains with wear that a test can state in one line."""

from datetime import datetime, timedelta
from functools import cache

import numpy as np
import polars as pl

from railcast.alerts import newest
from railcast.wheels.engine import WheelEngine
from railcast.wheels.model import WheelModel
from railcast.wheels.readings import QUANTITIES, READINGS
from railcast.wheels.settings import WheelSettings

START = datetime(2024, 1, 1)
NEW = {"diameter_mm": 835.0, "flange_thickness_mm": 31.0, "flange_height_mm": 28.3, "qr_mm": 10.0}
WEAR = dict(zip(QUANTITIES, (-0.008, -0.002, 0.004, -0.0015), strict=True))  # mm a day
NOISE = dict(zip(QUANTITIES, (0.2, 0.1, 0.1, 0.12), strict=True))

DAY = (pl.col("time") - START).dt.total_days()
FIRST_AXLE = (pl.col("car") == "1") & (pl.col("axle") == "1")
FIRST_WHEEL = FIRST_AXLE & (pl.col("side") == "left")

shipped_model = cache(WheelModel)


def engine(**settings):
    return WheelEngine(shipped_model(), WheelSettings(**settings))


def on(day):
    return (START + timedelta(day)).date()


def train(days, *, cars=1, name="T1", noise=1.0, seed=0):
    """Healthy wheels read on each of `days`, running 400 km a day."""
    wheels = [
        (name, str(car), str(axle // 2 + 1), str(axle + 1), side)
        for car in range(1, cars + 1)
        for axle in range(4)
        for side in ("left", "right")
    ]
    times = pl.DataFrame({"time": [START + timedelta(day) for day in days]}, {"time": pl.Datetime})
    names = pl.DataFrame(wheels, ["train", "car", "bogie", "axle", "side"], orient="row")
    rows = times.join(names, how="cross", maintain_order="left_right")
    errors = np.random.default_rng(seed).normal(0, noise, (len(QUANTITIES), len(rows)))
    sizes = {
        name: (NEW[name] + WEAR[name] * DAY + NOISE[name] * pl.Series(error)).round(2)
        for name, error in zip(QUANTITIES, errors, strict=True)
    }
    return rows.with_columns(**sizes, odometer_km=400 * DAY, turned=False).cast(READINGS)


def shift(readings, where, **by):
    """Add to the sizes of some rows."""
    return readings.with_columns(
        pl.when(where).then(pl.col(name) + change).otherwise(name) for name, change in by.items()
    )


def thinning(readings, mm_a_day, where=FIRST_WHEEL):
    return shift(readings, where, flange_thickness_mm=-mm_a_day * DAY)


def turn(readings, day, where=FIRST_AXLE, cut=3.0):
    """Take `cut` off the diameter on `day`, and the flange's height back to new."""
    height = -WEAR["flange_height_mm"] * day
    return shift(readings, where & (day <= DAY), diameter_mm=-cut, flange_height_mm=height)


def assess(readings, as_of=None, **settings):
    wheels = engine(**settings)
    return wheels.step(wheels.start("T1"), readings, as_of)[1]


def stream(batches, **settings):
    """The last state, the last outputs and all alerts, in the order that they were published."""
    wheels, alerts = engine(**settings), []
    state = wheels.start("T1")
    for batch in batches:
        state, outputs = wheels.step(state, batch)
        alerts += outputs.alerts
    return state, outputs, alerts


def firing(alerts):
    return {(alert.kind, alert.rule) for alert in newest(alerts) if alert.state == "firing"}


def forecast_of(outputs, quantity, horizon_days, where=FIRST_WHEEL):
    rows = outputs.forecast.filter(where, quantity=quantity, horizon_days=horizon_days)
    return rows.row(0, named=True)
