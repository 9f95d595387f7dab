"""Rebuild the shipped wheel model from widely varied simulated fleets."""

import dataclasses
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch

from railcast.common import Array
from railcast.modelfile import SHIPPED
from railcast.wheels.features import Features
from railcast.wheels.fleet import by_train
from railcast.wheels.layout import day_of
from railcast.wheels.model import HORIZONS_DAYS, WheelModel
from railcast.wheels.readings import QUANTITIES
from railcast.wheels.tracking import Tracker
from railcast_training.simulate.fleet import Conditions, Fleet, simulate_fleet
from railcast_training.wheels.examples import Examples, Labeller, Lookback
from railcast_training.wheels.fit import calibrate, describe_net, export_wheels, fit, predict, score
from railcast_training.wheels.net import WearNet

TRAINING_SEEDS, HELD_OUT_SEEDS = range(1000, 1600), range(2000, 2060)
ORIGINS = 30  # on each fleet's one train: many fleets teach more than many trains of a few
WHEELS_AN_ORIGIN = 16
STEPS, RATE = 20_000, 3e-3


def build(path: Path) -> WheelModel:
    torch.manual_seed(0)
    net = WearNet()
    training, held_out = simulate_examples(TRAINING_SEEDS), simulate_examples(HELD_OUT_SEEDS)
    fit(net, training, STEPS, RATE, seed=0)
    scores = score(calibrate(net, predict(net, held_out), held_out), held_out)
    trained_on = f"{len(TRAINING_SEEDS)} simulated fleets, and no measured one"
    return export_wheels(net, describe_net(training, scores, trained_on, {}), path, held_out)


def simulate_examples(seeds: Iterable[int]) -> Examples:
    return Examples.joined([examples for seed in seeds for examples in _fleet_examples(seed)])


def _fleet_examples(seed: int) -> Iterator[Examples]:
    rng = np.random.default_rng(seed)
    fleet = simulate_fleet(dataclasses.replace(Conditions.draw(seed), trains=1), seed=seed)
    for train, readings in by_train(fleet.readings):
        origins = np.append(rng.random(ORIGINS - 1) ** 1.3, 0)  # short records are the hardest
        if lookback := Lookback.of(train, readings, origins):
            for examples in lookback.examples(_truth(fleet)):
                yield examples.part(rng.permutation(len(examples.change))[:WHEELS_AN_ORIGIN])


def _truth(fleet: Fleet) -> Labeller:
    """A simulator knows the sizes that the lathe forestalled, so these labels are not censored."""

    def label(tracker: Tracker, _: Features) -> tuple[Array, Array]:
        seen = np.nan_to_num(tracker.seen, nan=tracker.day).reshape(-1, len(QUANTITIES), 1)
        day = seen.astype(int) - day_of(fleet.conditions.start)
        sizes = fleet.sizes(np.arange(len(day))[:, None, None], day, HORIZONS_DAYS)
        own = np.einsum("wqhq->wqh", sizes)
        return own, np.zeros_like(own)

    return label


if __name__ == "__main__":
    build(SHIPPED / "wheels.onnx")
