"""The paper's comparison of structures and trainers, with the closed loop beside its scores."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

from railcast.common import Array, Progress, quietly
from railcast.errors import InputError
from railcast.ride.samples import SPACING_M, SPEED
from railcast_training.ride.data import SHORTEST, Recording, column, split_at_holes
from railcast_training.ride.evaluate import curve_bias
from railcast_training.ride.paper.narx import named
from railcast_training.ride.paper.selection import Selection, select_inputs
from railcast_training.ride.paper.train import (
    FEED_FORWARD,
    RIDE_STRUCTURES,
    PaperModel,
    last_sample,
    train_narx,
)
from railcast_training.ride.paper.trainers import TRAINERS
from railcast_training.ride.scores import TAPS, fit_fir
from railcast_training.ride.task import WARM_UP, Task, plan

CLOSE = 1.01  # an MSE within this factor of a better one is "very close"
LAG_M = TAPS * SPACING_M
WHO = ("structure", "trainer")
LINEAR, LAST_SAMPLE = "linear filter", "last sample"

Predict: TypeAlias = Callable[[Recording], Array]
Row: TypeAlias = dict[str, object]


class Entrant(NamedTuple):
    structure: str
    trainer: str
    seconds: float
    closed_loop: Predict | None
    one_step: Predict

    @property
    def who(self) -> Row:
        return {"structure": self.structure, "trainer": self.trainer}


@dataclass(frozen=True)
class RideComparison:
    """The first three tables have the same rows, and average their scores over the axes."""

    ranking: pl.DataFrame  # on validation stretches
    training: pl.DataFrame
    return_run: pl.DataFrame  # empty without one
    scores: pl.DataFrame  # all of the above, axis by axis
    offsets: pl.DataFrame  # the mean bias in steady curves: on the return run, or else validation
    selection: pl.DataFrame
    lagged_selection: pl.DataFrame
    findings: list[str]


def compare_ride(
    runs: Sequence[Recording],
    return_run: Recording | None = None,
    *,
    structures: Sequence[str] | None = None,
    trainers: Sequence[str] | None = None,
    minutes: float = 3.0,
    inputs: Sequence[str] | None = None,
    targets: Mapping[str, str] | None = None,
    seed: int = 0,
    progress: Progress = quietly,
) -> RideComparison:
    """Train each structure with each trainer (by default, all) for an equal part of `minutes`."""
    structures = _chosen(RIDE_STRUCTURES, structures, "structure")
    trainers = _chosen(TRAINERS, trainers, "trainer")
    task = plan(runs, inputs, targets)
    data = {"training": task.training, "validation": task.validation}
    if return_run is not None:
        data["return"] = _stretches(return_run, task)

    entrants = [*_nets(task, structures, trainers, minutes, seed, progress), *_baselines(task)]
    scores = pl.DataFrame([row for each in entrants for row in _scores(each, task, data)])
    order = ranked(_summary(scores, "validation")).select("rank", *WHO)
    ranking, training, back = (
        order.join(_summary(scores, name), WHO, maintain_order="left")
        for name in ("validation", "training", "return")
    )
    unseen = data.get("return", task.validation)
    plain, lagged = select_inputs(task), select_inputs(task, LAG_M)
    return RideComparison(
        ranking=ranking,
        training=training,
        return_run=back,
        scores=scores,
        offsets=pl.DataFrame([row for each in entrants for row in _offset(each, task, unseen)]),
        selection=plain.table,
        lagged_selection=lagged.table,
        findings=[*task.findings, *_best(ranking), _selected(task, plain, lagged)],
    )


def ranked(table: pl.DataFrame) -> pl.DataFrame:
    """As the paper ranks: by MSE, and where that is very close by R and then MAE."""
    table = table.sort("closed_mse", nulls_last=True, maintain_order=True)
    leader, leaders = -np.inf, []
    for mse in table["closed_mse"].fill_null(np.inf):
        leader = mse if mse > CLOSE * leader else leader
        leaders.append(leader)
    keys = pl.Series(leaders), -pl.col("closed_r"), "closed_mae"
    table = table.sort(keys, nulls_last=True, maintain_order=True)
    rank = pl.when(pl.col("closed_mse").is_not_null()).then(pl.row_index() + 1)
    return table.select(rank.alias("rank"), pl.all())


def _chosen(choices: Mapping[str, object], names: Sequence[str] | None, kind: str) -> list[str]:
    return list({name: named(choices, name, kind) for name in names or choices})


def _stretches(run: Recording, task: Task) -> list[Recording]:
    names = [*task.inputs, *task.targets.values()]
    if absent := [name for name in names if name not in run.channels]:
        raise InputError(f"{run.name}: there is no column {absent[0]}, which training used")
    if stretches := split_at_holes([run], names):
        return stretches
    raise InputError(f"{run.name}: no {SHORTEST * SPACING_M:g} m of it is free of holes")


def _nets(
    task: Task,
    structures: list[str],
    trainers: list[str],
    minutes: float,
    seed: int,
    progress: Progress,
) -> Iterator[Entrant]:
    """A structure with a feed-forward path shares its net with the one without."""
    bare = dict.fromkeys(name.removesuffix(FEED_FORWARD) for name in structures)
    jobs = list(product(bare, trainers))
    for done, (name, trainer) in enumerate(jobs):
        started = time.thread_time()
        narx = train_narx(task, name, trainer, 60 * minutes / len(jobs), seed, quietly)
        seconds = time.thread_time() - started
        one_step = PaperModel.one_step(narx, task).predict
        for structure in (name, name + FEED_FORWARD):
            if structure in structures:
                closed_loop = PaperModel.closed_loop(narx, task, structure).predict
                yield Entrant(structure, trainer, seconds, closed_loop, one_step)
        progress((done + 1) / len(jobs))


def _baselines(task: Task) -> Iterator[Entrant]:
    started = time.thread_time()
    fir = fit_fir(map(task.arrays, task.training))
    seconds = time.thread_time() - started

    def linear(stretch: Recording) -> Array:
        return fir.predict(stretch.stack(task.inputs))

    yield Entrant(LINEAR, "", seconds, linear, linear)
    yield Entrant(LAST_SAMPLE, "", 0.0, None, partial(last_sample, task))


def _scores(entrant: Entrant, task: Task, data: Mapping[str, list[Recording]]) -> Iterator[Row]:
    ways = {"closed": entrant.closed_loop, "one_step": entrant.one_step}
    for name, stretches in data.items():
        part = replace(task, validation=stretches)
        scores = {way: part.score(predict) for way, predict in ways.items() if predict}
        for axis in task.targets:
            row = entrant.who | {"seconds": entrant.seconds, "data": name, "axis": axis}
            for way, by_axis in scores.items():
                row |= {f"{way}_{index}": x for index, x in asdict(by_axis[axis]).items()}
            yield row


def _summary(scores: pl.DataFrame, data: str) -> pl.DataFrame:
    indices = [f"{way}_{index}" for way in ("closed", "one_step") for index in ("mse", "mae", "r")]
    rows = scores.filter(data=data).fill_nan(None).group_by(WHO, maintain_order=True)
    return rows.agg(pl.first("seconds"), pl.mean(*indices))


def _offset(entrant: Entrant, task: Task, stretches: list[Recording]) -> Iterator[Row]:
    """One row, or none where there is no steady curve to be found."""
    names = set.intersection(*(set(stretch.channels) for stretch in stretches))
    if not entrant.closed_loop or SPEED not in names:
        return
    free_runs = [entrant.closed_loop(stretch) for stretch in stretches]
    for free_run in free_runs:
        free_run[:, :WARM_UP] = np.nan  # which also parts one stretch's curves from the next's
    run = Recording("", {name: column(stretches, name) for name in names})
    predicted = dict(zip(task.targets, np.hstack(free_runs), strict=True))
    measured = {axis: run.channels[name] for axis, name in task.targets.items()}
    if axes := list(curve_bias(predicted, measured, run)):
        bias = {f"{each['axis']}_ms2": each["bias_ms2"] for each in axes}
        yield entrant.who | {"curves": axes[0]["curves"]} | bias


def _best(ranking: pl.DataFrame) -> Iterator[str]:
    nets = ranking.filter(pl.col("trainer") != "")
    best, least = nets.row(0, named=True), nets["one_step_mse"].to_numpy().min()
    linear = ranking.filter(structure=LINEAR)["closed_mse"].item()
    last = ranking.filter(structure=LAST_SAMPLE)["one_step_mse"].item()
    yield (
        f"The best net in closed loop is {best['structure']} by {best['trainer']}: validation MSE "
        f"{best['closed_mse']:.3g}, against {linear:.3g} for a linear filter."
    )
    yield (
        f"One step ahead the least MSE is {least:.3g}, against {last:.3g} for repeating the last "
        "sample. Only the closed loop predicts."
    )


def _selected(task: Task, plain: Selection, lagged: Selection) -> str:
    at_once, late = (", ".join(each.inputs) or "nothing" for each in (plain, lagged))
    return (
        f"Correlation selects {at_once}; over {LAG_M:g} m of lags, {late}. "
        f"The nets were given all {len(task.inputs)} candidates."
    )
