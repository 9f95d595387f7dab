"""Advice and drift alerts against the multibody simulator."""

from typing import get_args

import numpy as np

from benchmarks.harness import figure
from railcast.ride.engine import RideEngine
from railcast.ride.model import RideModel
from railcast_training.simulate.coach import Damper
from railcast_training.simulate.run import Failure, simulate_run
from tests.ride.runs import ride
from tests.ride.simulated import as_block, as_own_model, defective_track, try_advice

DEFECTS = 50
SPEED_BANDS = (60, 120), (120, 200), (200, 320)
FAILS_AT_M = 4000


def advice(engine: RideEngine) -> None:
    tried = (try_advice(engine, defective_track(seed)) for seed in range(DEFECTS))
    trials = [trial for trial in tried if trial]
    error = np.array([(trial.advised_kmh or 0) - (trial.true_kmh or 0) for trial in trials])
    figure("defects of level II or above", len(trials))
    figure(
        "the same channel blamed", 100 * np.mean([t.blamed == t.true_cause for t in trials]), "%"
    )
    figure("the same advisory speed", 100 * np.mean(error == 0), "%")
    figure("advisory speed within 10 km/h", 100 * np.mean(abs(error) <= 10), "%")
    figure("advisory speed too high", 100 * np.mean(error > 0), "%")
    figure("worst peak at or below the advised speed", max(t.worst_share for t in trials), "× II")


def drift() -> None:
    engine = as_own_model()
    for damper in None, *get_args(Damper):
        for seed, band in enumerate(SPEED_BANDS):
            failure = Failure(damper, FAILS_AT_M) if damper else None
            run = as_block(simulate_run(15, seed=seed, failure=failure, speed_kmh=band))
            found = [a for a in ride(engine, run).alerts() if a.rule.endswith("agreement")]
            said = ", ".join(f"{a.axis} {a.kind} at {a.start_m:.0f} m" for a in found)
            print(f"failed damper {damper}, {band[0]} to {band[1]} km/h: {said or 'no alert'}")


if __name__ == "__main__":
    advice(RideEngine(RideModel()))
    drift()
