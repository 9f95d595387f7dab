"""The multibody simulator as the judge of the engine's advice and of its drift alerts."""

from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import replace

from railcast.ride.engine import RideEngine
from railcast.ride.model import RideModel
from railcast.ride.samples import BODY
from railcast_training.simulate.run import run_coach
from railcast_training.simulate.track import simulate_track
from tests.ride.runs import RAILS, block_of, ride

DEFECT_M = 200
LEVEL_II = {"vertical": 1.5, "lateral": 0.9}


class Trial(NamedTuple):
    """What the engine advised for a defect, beside what the simulator shows."""

    advised_kmh: float | None
    true_kmh: float | None
    blamed: str | None
    true_cause: str
    worst_share: float  # of level II, at the advised speed and below


def as_block(frame):
    return block_of(**{column.name: column.to_numpy() for column in frame})


def as_own_model():
    """The shipped model is the simulated coach's own, so it can stand for a user's."""
    model = RideModel()
    model.card = replace(model.card, reference_coach=False)
    return RideEngine(model)


def defective_track(seed):
    """Good straight track with one bump, in one rail and by half as much in the other."""
    random = np.random.default_rng(seed)
    speed, length_m, mm = random.uniform([160, 10, 10], [330, 30, 20])
    rail = random.integers(len(RAILS))
    mm *= 2 if RAILS[rail].startswith("level") else 1
    track = simulate_track(
        0.35, seed=seed, speed_kmh=(speed, speed), defects_per_km=0, curves=False
    )
    offset = ((pl.col("position_m") - DEFECT_M) / length_m).clip(-0.5, 0.5)
    bump = mm * (np.pi * offset).cos() ** 2
    return track.with_columns(pl.col(RAILS[rail]) + bump, pl.col(RAILS[rail ^ 1]) + bump / 2)


def try_advice(engine, track):
    """None if the track raises no alert that calls for advice."""
    alerts = [a for a in ride(engine, as_block(track)).alerts("acceleration") if a.level != "I"]
    if not alerts:
        return None
    alert = max(alerts, key=lambda alert: alert.value / LEVEL_II[alert.axis])

    def share(track):
        body = run_coach(track).select("position_m", "speed_kmh", BODY[alert.axis])
        peaks = ride(engine, as_block(body)).alerts("acceleration")
        return max((peak.value for peak in peaks), default=0) / LEVEL_II[alert.axis]

    def sway(track):
        return run_coach(track)[BODY[alert.axis]].abs().max()

    speeds = np.arange(40.0, alert.speed_kmh, 10)
    shares = np.maximum.accumulate([share(track.with_columns(speed_kmh=v)) for v in speeds])
    return Trial(
        alert.advisory_speed_kmh,
        max(speeds[shares < 1], default=None),
        alert.blamed_channel,
        min(RAILS, key=lambda rail: sway(track.with_columns(pl.col(rail) * 0))),
        max(shares[speeds <= (alert.advisory_speed_kmh or 0)], default=0),
    )
