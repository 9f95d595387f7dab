"""An inspection run: the reference coach over a track, as its sensors would record it."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from railcast.common import Array, Progress, quietly
from railcast.errors import InputError
from railcast.ride.samples import BODY, BOGIE, POSITION, SPACING_M, SPEED
from railcast_training.simulate import dynamics
from railcast_training.simulate.coach import SENSORS, Damper, reference_coach
from railcast_training.simulate.track import RAIL_SPACING_MM, SPEED_KMH, simulate_track

SETTLING_S = 6.0
PIECE = 20_000  # samples between reports of progress

# White noise, as a standard deviation in each column's unit.
NOISE = {
    SPEED: 0.02,
    **{f"{kind}_{side}_mm": 0.03 for kind in ("level", "alignment") for side in ("left", "right")},
    **dict.fromkeys(("gauge_mm", "cross_level_mm", "twist_mm", "cant_mm"), 0.05),
    "curvature_per_km": 0.001,
    **dict.fromkeys(BODY.values(), 0.002),
    **dict.fromkeys(BOGIE, 0.01),
}


class Failure(NamedTuple):
    """The leading bogie's dampers of one kind give no force from this distance into the run."""

    damper: Damper
    after_m: float


def simulate_run(
    km: float,
    *,
    seed: int,
    failure: Failure | None = None,
    progress: Progress = quietly,
    **line: Any,
) -> pl.DataFrame:
    """A recorded run in Railcast's columns. `line` goes to `simulate_track`."""
    track = simulate_track(km, seed=seed, **line)
    return add_noise(run_coach(track, failure=failure, progress=progress), seed=seed)


def run_coach(
    track: pl.DataFrame, *, failure: Failure | None = None, progress: Progress = quietly
) -> pl.DataFrame:
    """`track`, with the true accelerations as the leading axle passes each row.

    The coach feels speed, cant, curvature and each rail's level and alignment. Gauge, cross-level
    and twist follow from the rails, so their columns are not read. It would feel sensor noise
    too, so give it the true track.
    """
    speed = track[SPEED].to_numpy().astype(float) / 3.6
    geometry = _geometry(track)
    if not (np.isfinite(geometry).all() and (speed * 3.6 >= SPEED_KMH[0] / 2).all()):
        raise InputError("the simulated coach needs a track without holes, and must keep moving")
    coach = reference_coach()
    # The coach eases on to the first row's geometry, and settles there before the run starts.
    tail = int(coach.behind.max()) + 2
    settling = tail + round(SETTLING_S * speed[0] / SPACING_M)
    geometry = np.pad(geometry, ((settling, 1), (0, 0)), mode="edge")
    geometry = np.pad(geometry, ((settling, 0), (0, 0)), mode="linear_ramp")
    start, end = 2 * settling, len(geometry) - 1
    speed = np.pad(speed, (start, 1), mode="edge")

    stages = [(coach, tail, end)]
    if failure:
        fails = int(np.clip(start + failure.after_m / SPACING_M, start, end))
        stages = [(coach, tail, fails), (reference_coach(failure.damper), fails, end)]
    motion, readings = dynamics.at_rest(coach), []
    for vehicle, first, last in stages:
        for begin in range(first, last, PIECE):
            stop = min(begin + PIECE, last)
            readings.append(dynamics.advance(vehicle, motion, geometry, speed, begin, stop))
            progress(stop / end)
    accelerations = np.concatenate(readings)[start - tail :]
    return track.with_columns(**dict(zip(SENSORS, accelerations.T, strict=True)))


def add_noise(run: pl.DataFrame, *, seed: int) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    return run.with_columns(
        (run[name] + rng.normal(0, NOISE[name], len(run))).cast(pl.Float32)
        for name in run.columns
        if name != POSITION
    )


def _geometry(track: pl.DataFrame) -> Array:
    def rails(kind: str) -> Array:
        return track.select(f"{kind}_left_mm", f"{kind}_right_mm").to_numpy().T.astype(float)

    level, alignment = rails("level"), rails("alignment")
    geometry = np.zeros((len(track), dynamics.COORDINATES[1]))
    geometry[:, dynamics.LEVEL] = level.mean(axis=0) / 1000
    geometry[:, dynamics.CROSS_LEVEL] = (level[0] - level[1]) / RAIL_SPACING_MM
    geometry[:, dynamics.ALIGNMENT] = alignment.mean(axis=0) / 1000
    geometry[:, dynamics.GAUGE] = (alignment[0] - alignment[1]) / 1000
    geometry[:, dynamics.CURVATURE] = track["curvature_per_km"].to_numpy() / 1000
    geometry[:, dynamics.CANT] = track["cant_mm"].to_numpy() / RAIL_SPACING_MM
    return geometry
