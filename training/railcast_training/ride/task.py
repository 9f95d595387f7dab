"""How every ride training begins and ends: what to learn from, and how the result has done."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from railcast.common import Array
from railcast.errors import ConfigError, InputError, ModelError
from railcast.ride.model import RideModel
from railcast.ride.samples import AXES, BODY, GEOMETRY, SPACING_M, SPEED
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
NOTABLE_LOSS = 0.1
BASELINE_KM = 100  # a linear filter learns no more from more
CLEARLY_BETTER = 0.95  # of the baseline's error


@dataclass(frozen=True)
class Task:
    inputs: list[str]  # speed is first, where it is needed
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
    speed = [SPEED] if needs_speed else []
    _require(runs, [*(inputs or ()), *(targets or {}).values(), *speed])
    wanted, targets = inputs or (SPEED, *GEOMETRY), targets or BODY
    live = varying(runs, [*wanted, *targets.values()])
    _refuse_the_unlearnable(source, wanted, targets, live)
    chosen = list(dict.fromkeys([*speed, *(name for name in wanted if name in live)]))
    measured = {axis: name for axis, name in targets.items() if name in live}
    training, validation = _usable(runs, source, [*chosen, *measured.values()])

    km = kilometres(training + validation)
    speeds = f" at {_speed_range(column(training, SPEED))}" if SPEED in chosen else ""
    dropped = [name for name in [*wanted, *targets.values()] if name not in [*live, *chosen]]
    findings = list(_findings(runs, dropped, km))
    trained_on = f"{km:.1f} km of {source}{speeds}"
    return Task(chosen, measured, training, validation, trained_on, findings)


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


def _refuse_the_unlearnable(
    source: str, inputs: Sequence[str], targets: Mapping[str, str], live: Sequence[str]
) -> None:
    if not set(targets) <= set(AXES):
        raise ConfigError(f"the axes to predict must be among {', '.join(AXES)}")
    if leaks := [name for name in inputs if name in targets.values()]:
        raise InputError(f"{source}: {leaks[0]} is to be predicted, so it cannot be an input")
    if not set(targets.values()) & set(live):
        names = ", ".join(targets.values())
        raise ModelError(f"{source}: nothing to learn: each of {names} is constant or absent")
    if not set(inputs) & set(live):
        raise ModelError(f"{source}: nothing to learn from: every input is constant or absent")


def _findings(runs: Sequence[Recording], dropped: Sequence[str], km: float) -> Iterator[str]:
    for name in dropped:
        if any(name in run.channels for run in runs):
            yield f"{name} is left out: it is constant, empty, or absent from some runs."
    if (lost := 1 - km / kilometres(runs)) > NOTABLE_LOSS:
        yield f"{lost:.0%} of the track is left out, for missing or abnormal samples or breaks."
    if km < ENOUGH_KM:
        yield (
            f"Only {km:.1f} km is usable, which is too little to trust the model or its scores "
            f"far. Record {ENOUGH_KM:g} km or more, at the speeds that matter."
        )


def _usable(
    runs: Sequence[Recording], source: str, names: Sequence[str]
) -> tuple[list[Recording], list[Recording]]:
    stretches = split_at_holes(runs, names)
    km = kilometres(stretches)
    training, validation = (
        [stretch for stretch in part if len(stretch) >= WARM_UP * 3 // 2]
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
