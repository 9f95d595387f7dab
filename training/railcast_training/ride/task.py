"""How every ride training begins and ends: what to learn from, and how the result has done."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from railcast.common import Array
from railcast.errors import InputError, ModelError
from railcast.ride.model import RideModel
from railcast.ride.samples import BODY, GEOMETRY, SPACING_M, SPEED
from railcast_training.ride.data import (
    SHORTEST,
    Recording,
    column,
    hold_out,
    kilometres,
    split_at_holes,
    varying,
)
from railcast_training.ride.scores import Scores, fit_fir, score

WARM_UP_M = 100.0
WARM_UP = round(WARM_UP_M / SPACING_M)
LEAST_KM = 0.6
ENOUGH_KM = 10.0
BASELINE_KM = 100  # a linear filter learns no more from more
CLEARLY_BETTER = 0.95  # of the baseline's error


@dataclass(frozen=True)
class Task:
    inputs: list[str]  # speed is first, where it is one
    targets: dict[str, str]  # each axis, and the column that measured it
    training: list[Recording]
    validation: list[Recording]
    trained_on: str
    findings: list[str]

    def arrays(self, stretch: Recording) -> tuple[Array, Array]:
        """[input, sample] and [axis, sample]."""
        return stretch.stack(self.inputs), stretch.stack(list(self.targets.values()))

    def score(self, predict: Callable[[Recording], Array]) -> dict[str, Scores]:
        """Each axis on the held-out stretches, after the warm-up.

        `predict` gives [axis, sample] from a stretch's start; a look-ahead leaves it short.
        """
        pairs = [(predict(stretch), self.arrays(stretch)[1]) for stretch in self.validation]
        predicted = np.hstack([ours[:, WARM_UP:] for ours, _ in pairs])
        measured = np.hstack([theirs[:, WARM_UP : ours.shape[1]] for ours, theirs in pairs])
        return dict(zip(self.targets, map(score, predicted, measured), strict=True))


@dataclass(frozen=True)
class Verdict:
    scores: dict[str, float]  # for the card
    table: pl.DataFrame
    findings: list[str]


@dataclass(frozen=True)
class TrainedRide:
    model: RideModel
    table: pl.DataFrame
    findings: list[str]


def plan(
    runs: Sequence[Recording],
    inputs: Sequence[str] | None = None,
    targets: Mapping[str, str] | None = None,
    *,
    needs_speed: bool = False,
) -> Task:
    """By default, learn each measured body axis from speed and the geometry that is there."""
    source = ", ".join(dict.fromkeys(run.name for run in runs))
    _require(runs, [*(inputs or ()), *(targets or {}).values(), *[SPEED] * needs_speed])
    wanted = sorted(dict.fromkeys(inputs or (SPEED, *GEOMETRY)), key=lambda name: name != SPEED)
    targets = targets or BODY
    if leaks := [name for name in wanted if name in targets.values()]:
        raise InputError(f"{source}: {leaks[0]} is to be predicted, so it cannot be an input")

    live = varying(runs, [*wanted, *targets.values()])
    findings = [
        f"{name} is left out: it is constant, empty, or absent from some runs."
        for name in [*wanted, *targets.values()]
        if name not in live and name != SPEED and any(name in run.channels for run in runs)
    ]
    chosen = [SPEED] * needs_speed + [name for name in wanted if name in live]
    chosen = list(dict.fromkeys(chosen))
    measured = {axis: name for axis, name in targets.items() if name in live}
    if not measured:
        names = ", ".join(targets.values())
        raise ModelError(f"{source}: nothing to learn: each of {names} is constant or absent")
    if not set(wanted) & set(live):
        raise ModelError(f"{source}: nothing to learn from: every input is constant or absent")

    training, validation = _usable(runs, source, [*chosen, *measured.values()])
    if (km := kilometres(training + validation)) < ENOUGH_KM:
        findings.append(
            f"Only {km:.1f} km is usable, which is too little to trust the model or its scores "
            f"far. Record {ENOUGH_KM:g} km or more, at the speeds that matter."
        )
    speeds = "" if SPEED not in chosen else f" at {_speed_range(column(training, SPEED))}"
    return Task(
        chosen, measured, training, validation, f"{km:.1f} km of {source}{speeds}", findings
    )


def linear_baseline(task: Task) -> dict[str, Scores]:
    """The held-out scores of a least-squares filter."""
    every = int(kilometres(task.training) // BASELINE_KM) + 1
    fir = fit_fir(task.arrays(stretch) for stretch in task.training[::every])
    return task.score(lambda stretch: fir.predict(stretch.stack(task.inputs)))


def judge(scores: Mapping[str, Scores], baseline: Mapping[str, Scores]) -> Verdict:
    """A model's held-out scores beside the linear baseline's."""
    rows = [
        (axis, ours.nrmse, baseline[axis].nrmse, ours.mae, ours.r) for axis, ours in scores.items()
    ]
    return Verdict(
        {f"nrmse_{axis}": round(ours, 4) for axis, ours, *_ in rows if np.isfinite(ours)},
        pl.DataFrame(rows, ["axis", "nrmse", "linear_nrmse", "mae_ms2", "r"], orient="row"),
        [
            f"On the {axis} axis the model is no better than a linear filter: "
            f"NRMSE {ours:.3f} against {linear:.3f}."
            for axis, ours, linear, *_ in rows
            if not ours < CLEARLY_BETTER * min(linear, 1)
        ],
    )


def _require(runs: Sequence[Recording], names: Sequence[str]) -> None:
    for run in runs:
        if absent := [name for name in names if name not in run.channels]:
            hint = "; give --speed" if absent[0] == SPEED else ""
            raise InputError(f"{run.name}: there is no column {absent[0]}{hint}")


def _usable(
    runs: Sequence[Recording], source: str, names: Sequence[str]
) -> tuple[list[Recording], list[Recording]]:
    stretches = split_at_holes(runs, names)
    km = kilometres(stretches)
    training, validation = (
        [stretch for stretch in part if len(stretch) >= SHORTEST * 3 // 4]
        for part in (hold_out(stretches) if km >= LEAST_KM else ([], []))
    )
    if training and validation:
        return training, validation
    gaps = {name: np.isnan(column(runs, name)).mean() for name in names}
    worst = max(gaps, key=gaps.__getitem__)
    raise ModelError(
        f"{source}: too little data: {km:.2f} km lies in unbroken stretches of "
        f"{SHORTEST * SPACING_M:g} m or more, and training needs at least {LEAST_KM:g} km"
        + (f"; {worst} is missing from {gaps[worst]:.1%} of samples" if gaps[worst] else "")
    )


def _speed_range(speeds: Array) -> str:
    return (
        " to ".join(dict.fromkeys(f"{kmh:.0f}" for kmh in (speeds.min(), speeds.max()))) + " km/h"
    )
