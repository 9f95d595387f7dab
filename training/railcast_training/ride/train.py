"""Train the default ride model on recorded runs, and export it."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import torch

from railcast.common import Progress, quietly
from railcast.errors import ConfigError
from railcast.ride.model import RideCard
from railcast.ride.samples import SPACING_M
from railcast_training.export import export_ride, require_writable
from railcast_training.ride.data import Recording, kilometres, trained_ranges
from railcast_training.ride.default import fit
from railcast_training.ride.default.net import TwoClockTsf
from railcast_training.ride.task import WARM_UP_M, Task, TrainedRide, judge, linear_baseline, plan

LONGEST_LOOK_AHEAD_M = 30
CLOSING_S, CLOSING_S_PER_KM = 2.0, 0.1  # kept back for export, and for scoring each held-out km


def train_ride(
    runs: Sequence[Recording],
    out: Path,
    *,
    minutes: float = 5.0,
    inputs: Sequence[str] | None = None,
    targets: Mapping[str, str] | None = None,
    look_ahead_m: float = 0.0,
    seed: int = 0,
    progress: Progress = quietly,
) -> TrainedRide:
    """Learn the vehicle that recorded `runs`, within `minutes` by the clock.

    `inputs` default to the geometry columns that are there, and speed is always one. `targets`
    names each axis's column, by default the body accelerations that were measured. `look_ahead_m`
    is how far the leading axle runs ahead of the geometry sensor.
    """
    deadline = fit.now() + 60 * minutes
    if not 0 <= look_ahead_m <= LONGEST_LOOK_AHEAD_M:
        raise ConfigError(f"the look-ahead must be from 0 to {LONGEST_LOOK_AHEAD_M} m")
    task = plan(runs, inputs, targets, needs_speed=True)
    axes = dict.fromkeys(task.targets, task.inputs)
    look_ahead = round(look_ahead_m / SPACING_M)
    return train_task(
        task, axes, out, deadline, look_ahead=look_ahead, seed=seed, progress=progress
    )


def train_task(
    task: Task,
    axes: dict[str, list[str]],
    out: Path,
    deadline: float,
    *,
    look_ahead: int = 0,
    reference_coach: bool = False,
    seed: int = 0,
    progress: Progress = quietly,
) -> TrainedRide:
    """`train_ride` for a planned task, in which each of `axes` reads only the inputs it names."""
    require_writable(out)
    baseline = linear_baseline(task)
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        net = TwoClockTsf(task, axes, look_ahead)
    closing = CLOSING_S + CLOSING_S_PER_KM * kilometres(task.validation)
    fit.fit(net, task, deadline - closing, seed, progress)

    verdict = judge(task.score(partial(fit.predict, net, task)), baseline)
    card = RideCard(
        structure=f"two-clock TSF at {net.clock.rate_hz} Hz",
        trained_on=task.trained_on,
        scores=verdict.scores,
        inputs=trained_ranges(task.training, task.inputs),
        axes=axes,
        feedback="closed loop",
        look_ahead=net.look_ahead,
        warm_up_m=WARM_UP_M,
        reference_coach=reference_coach,
    )
    example = max(task.training, key=len).stack(task.inputs)
    model = export_ride(net, net.lower(), card, out, example)
    return TrainedRide(model, verdict.table, task.findings + verdict.findings)
