"""The paper's choice of inputs: by Pearson's and Spearman's correlation with each axis."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import stats

from railcast.common import Array
from railcast.ride.samples import SPACING_M
from railcast_training.ride.data import column
from railcast_training.ride.task import Task

WEAKEST, STRONGEST = 0.1, 0.9
DUPLICATE = 0.99  # two inputs correlated as closely as this say the same thing
SELECTED = "selected"


@dataclass(frozen=True)
class Selection:
    table: pl.DataFrame  # axis, input, lag_m, pearson, spearman, verdict; the strongest first
    inputs: list[str]  # those that any axis selects, each once


def select_inputs(task: Task, lag_m: float = 0.0) -> Selection:
    """Judge each of the task's inputs against each axis, on its training stretches.

    A vehicle answers late, so each is judged at its best delay up to `lag_m`. The paper's is 0.
    """
    candidates, lags = task.inputs, range(round(lag_m / SPACING_M) + 1)
    values, ranks = _standardised(task, np.asarray), _standardised(task, stats.rankdata)
    by_lag = np.stack([_correlations(each, len(candidates), lags) for each in (values, ranks)], -1)
    strength = np.abs(by_lag).max(axis=-1)  # [lag, axis, candidate]
    lag, strength = strength.argmax(axis=0), strength.max(axis=0)
    wanted = (strength >= WEAKEST) & (strength <= STRONGEST)
    alike = np.abs(np.cov(np.hstack(values))) >= DUPLICATE
    twins = _twins(np.where(wanted, strength, 0).max(axis=0), alike)

    def verdict(axis: int, candidate: int) -> str:
        if not wanted[axis, candidate]:
            return "too like the target" if strength[axis, candidate] > STRONGEST else "too weak"
        return f"duplicate of {candidates[twins[candidate]]}" if candidate in twins else SELECTED

    rows = [
        (axis, candidates[c], lag[a, c] * SPACING_M, *by_lag[lag[a, c], a, c], verdict(a, c))
        for a, axis in enumerate(task.targets)
        for c in np.argsort(-strength[a], kind="stable")
    ]
    columns = ["axis", "input", "lag_m", "pearson", "spearman", "verdict"]
    table = pl.DataFrame(rows, columns, orient="row")
    selected = set(table.filter(verdict=SELECTED)["input"])
    return Selection(table, [name for name in candidates if name in selected])


def _standardised(task: Task, transform: Callable[[Array], Array]) -> list[Array]:
    """Each stretch's inputs and then targets, transformed and standardised over all of them."""
    names = [*task.inputs, *task.targets.values()]
    columns = (transform(column(task.training, name)).astype(float) for name in names)
    channels = np.stack([(each - each.mean()) / (each.std() or 1) for each in columns])
    return np.split(channels, np.cumsum([len(each) for each in task.training])[:-1], axis=1)


def _correlations(stretches: Sequence[Array], inputs: int, lags: range) -> Array:
    """[lag, target, input], pairing samples only within a stretch."""
    sums = [sum(s[inputs:, lag:] @ s[:inputs, : -lag or None].T for s in stretches) for lag in lags]
    means: Array = np.array(sums) / sum(s.shape[1] for s in stretches)
    return means


def _twins(strength: Array, alike: Array) -> dict[int, int]:
    """For each input that repeats a stronger one, which that is."""
    kept: list[int] = []
    twins = {}
    for candidate in np.argsort(-strength, kind="stable"):
        if originals := [other for other in kept if alike[candidate, other]]:
            twins[candidate] = originals[0]
        else:
            kept.append(candidate)
    return twins
