"""Train a wheel model on a fleet's own readings.

Training starts from the shipped model, since a fleet's history is short and the lathe hides what
its most worn wheels would have done. Four nets are trained, each without a quarter of the trains
and a quarter of the time, and averaged. Each is judged, and the band calibrated, on the trains and
the time that it never saw: trains share their weather, so holding out trains alone would flatter.
"""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import torch

from railcast.common import Array, Progress, quietly
from railcast.errors import ModelError
from railcast.modelfile import SHIPPED
from railcast.wheels.fleet import by_train
from railcast.wheels.history import PERIOD_DAYS
from railcast.wheels.model import HORIZONS_DAYS, WheelModel
from railcast.wheels.readings import QUANTITIES, WHEEL
from railcast.wheels.tracker import RESTORED
from railcast_training.wheels import fit
from railcast_training.wheels.examples import Examples, follow_record
from railcast_training.wheels.hindsight import Hindsight
from railcast_training.wheels.net import WearNet
from railcast_training.wheels.scores import FEWEST_TO_CALIBRATE, mean_error, score

FOLDS, LEAST_FOLD_SHARE = 4, 0.1
RECIPE, MOST_EPOCHS = fit.Recipe(steps=1500, rate=2e-3, jitters=(1.2, 0.15)), 10  # for each fold
MOST_EXAMPLES, FEWEST_EXAMPLES = 150_000, 200
PREPARING = 0.15  # of the time


@dataclass(frozen=True)
class TrainedWheels:
    model: WheelModel
    scores: pl.DataFrame  # on held-out trains, by quantity and horizon
    findings: list[str]


def train_wheels(
    readings: pl.DataFrame,
    out: Path,
    *,
    seed: int = 0,
    trained_on: str | None = None,
    progress: Progress = quietly,
) -> TrainedWheels:
    trains = list(_examples_by_train(readings, lambda done: progress(PREPARING * done)))
    usable = sum((~np.isnan(each.change[..., 1:])).any((1, 2)).sum() for each in trains)
    if usable < FEWEST_EXAMPLES:
        raise ModelError(
            f"too little history to train on: {usable} of the {FEWEST_EXAMPLES} examples needed, "
            "each a wheel read again a month or more later with no turning between; "
            "use the shipped model"
        )
    examples, folds = Examples.joined(trains), _folds(trains)
    shipped = WearNet.load(SHIPPED / "wheels.onnx")
    net, predicted, held_out = _cross_fit(
        shipped, examples, folds, seed, lambda done: progress(PREPARING + (1 - PREPARING) * done)
    )
    before = fit.predict(shipped, held_out)

    findings = list(_shortcomings(held_out, folds))
    if mean_error(predicted, held_out) >= mean_error(before, held_out):
        net, predicted = shipped, before
        findings.append(
            "Training did no better than the shipped model on held-out data, "
            "so this is the shipped model with its band calibrated to the fleet."
        )
    scores = score(fit.calibrate(net, predicted, held_out), held_out)
    scores = scores.insert_column(-1, score(before, held_out)["mae_mm"].alias("shipped_mae_mm"))
    first, last = readings.select(a=pl.min("time"), b=pl.max("time")).row(0)
    trained_on = trained_on or (
        f"readings of {len(trains)} trains from {first:%F} to {last:%F}, after simulated fleets"
    )
    card = fit.describe_net(examples, scores, trained_on, _usual_wear(examples))
    return TrainedWheels(fit.export_wheels(net, card, out, examples), scores, findings)


def _examples_by_train(readings: pl.DataFrame, progress: Progress) -> Iterator[Examples]:
    wheel_days = readings.group_by(WHEEL).agg(days=pl.max("time") - pl.min("time"))["days"]
    stride = max(PERIOD_DAYS - 2, int(wheel_days.dt.total_days().sum()) // MOST_EXAMPLES)
    for number, (train, rows) in enumerate(by_train(readings, progress)):
        days = rows["time"].dt.epoch("d").drop_nulls().to_numpy()
        origins = np.arange(days.min() + number % stride, days.max(), stride)
        if record := follow_record(train, rows, np.append(origins, days.min())):
            examples = Examples.joined(list(record.examples(Hindsight(record.track).later)))
            if examples.rows:
                yield examples


def _folds(trains: list[Examples]) -> Array:
    """Each example's fold [2, row]: by its time, and by its train where there are enough."""
    by_time = np.concatenate([np.arange(each.rows) * FOLDS // each.rows for each in trains])
    by_train = np.repeat(np.arange(len(trains)) % FOLDS, [each.rows for each in trains])
    even = np.bincount(by_train, minlength=FOLDS).min() >= LEAST_FOLD_SHARE * len(by_train)
    return np.stack([by_time, by_train if even else by_time])


def _cross_fit(
    start: WearNet, examples: Examples, folds: Array, seed: int, progress: Progress
) -> tuple[WearNet, Array, Examples]:
    """The mean of the folds' nets; what each predicted for its held-out examples; and those."""
    weights, predicted, held_out = [], [], []
    for fold in range(FOLDS):
        net, training = copy.deepcopy(start), examples.part((folds != fold).all(axis=0))
        steps = min(1 + MOST_EPOCHS * training.rows // fit.BATCH, RECIPE.steps)
        for step in fit.fit(net, training, RECIPE._replace(steps=steps), seed + fold):
            progress((fold + step / steps) / FOLDS)
        weights.append(torch.nn.utils.parameters_to_vector(net.parameters()))
        held_out.append(examples.part((folds == fold).all(axis=0)))
        predicted.append(fit.predict(net, held_out[-1]))
    torch.nn.utils.vector_to_parameters(torch.stack(weights).mean(dim=0), net.parameters())
    return net, np.concatenate(predicted), Examples.joined(held_out)


def _usual_wear(examples: Examples) -> dict[str, float]:
    """The fleet's median rates, by which a whole train can be seen to wear too fast."""
    return {
        QUANTITIES[n]: round(float(np.median(-RESTORED[n] * rates)), 5)
        for n, rates in fit.trend_rates(examples).items()
    }


def _shortcomings(examples: Examples, folds: Array) -> Iterator[str]:
    if np.array_equal(*folds):
        yield "Too few trains to hold any out: only stretches of time were, so the scores flatter."
    enough = (~np.isnan(examples.change)).sum(axis=0) >= FEWEST_TO_CALIBRATE
    for name, learned in zip(QUANTITIES, enough, strict=True):
        if not learned[1:].any():
            yield f"Too few readings of {name}: its forecasts cannot be calibrated on this fleet."
        elif not learned[-1]:
            yield (
                f"The history shows {name} at most {HORIZONS_DAYS[learned][-1]} days ahead without "
                "a turning: longer forecasts are neither trained nor calibrated on this fleet."
            )
