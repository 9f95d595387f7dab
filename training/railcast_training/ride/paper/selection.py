"""The paper's choice of inputs: by Pearson's and Spearman's correlation with each axis."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import stats

from railcast.common import Array
from railcast.ride.samples import SPACING_M
from railcast_training.ride.data import Recording, column

WEAKEST, STRONGEST = 0.1, 0.9
DUPLICATE = 0.99  # two inputs correlated as closely as this say the same thing
SELECTED = "selected"


@dataclass(frozen=True)
class Selection:
    table: pl.DataFrame  # axis, input, lag_m, pearson, spearman, verdict; the strongest first
    inputs: list[str]  # those that any axis selects, each once


def select_inputs(
    stretches: Sequence[Recording],
    candidates: Sequence[str],
    targets: Mapping[str, str],
    lag_m: float = 0.0,
) -> Selection:
    """Judge each candidate against each axis's column in `targets`, over unbroken `stretches`.

    A vehicle answers late, so each is judged at its best delay up to `lag_m`. The paper's is 0.
    """
    names, lags = [*candidates, *targets.values()], range(round(lag_m / SPACING_M) + 1)
    values, ranks = (
        _standard(stretches, names, np.asarray),
        _standard(stretches, names, stats.rankdata),
    )
    by_lag = np.stack([_correlations(each, len(candidates), lags) for each in (values, ranks)], -1)
    strength = np.abs(by_lag).max(axis=-1)  # [lag, axis, candidate]
    best_lag, strength = strength.argmax(axis=0), strength.max(axis=0)
    wanted = (strength >= WEAKEST) & (strength <= STRONGEST)
    alike = np.abs(np.corrcoef(np.hstack(values))) >= DUPLICATE
    twins = _twins(np.where(wanted, strength, 0).max(axis=0), alike)

    def verdict(axis: int, candidate: int) -> str:
        if not wanted[axis, candidate]:
            return "too like the target" if strength[axis, candidate] > STRONGEST else "too weak"
        return f"duplicate of {names[twins[candidate]]}" if candidate in twins else SELECTED

    rows = [
        (axis, names[c], best_lag[a, c] * SPACING_M, *by_lag[best_lag[a, c], a, c], verdict(a, c))
        for a, axis in enumerate(targets)
        for c in np.argsort(-strength[a], kind="stable")
    ]
    columns = ["axis", "input", "lag_m", "pearson", "spearman", "verdict"]
    table = pl.DataFrame(rows, columns, orient="row")
    selected = set(table.filter(verdict=SELECTED)["input"])
    return Selection(table, [name for name in candidates if name in selected])


def _standard(
    stretches: Sequence[Recording], names: Sequence[str], transform: Callable[[Array], Array]
) -> list[Array]:
    """Each stretch as [channel, sample], transformed and standardised over all of them."""
    channels = [stats.zscore(transform(column(stretches, name)).astype(float)) for name in names]
    return np.split(
        np.stack(channels), np.cumsum([len(each) for each in stretches[:-1]], dtype=int), axis=1
    )


def _correlations(stretches: Sequence[Array], inputs: int, lags: range) -> Array:
    """[lag, target, input], pairing samples only within a stretch."""
    pairs = (
        [(s[inputs:, lag:], s[:inputs, : max(s.shape[1] - lag, 0)]) for s in stretches]
        for lag in lags
    )
    samples = sum(s.shape[1] for s in stretches)
    return np.stack([sum(y @ x.T for y, x in each) for each in pairs]) / samples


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
