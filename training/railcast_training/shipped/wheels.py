"""Rebuild the shipped wheel model from widely varied simulated fleets."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from rich.progress import track

from railcast.common import Array
from railcast.modelfile import SHIPPED
from railcast.wheels.features import SEASON
from railcast.wheels.fleet import by_train
from railcast.wheels.layout import day_of
from railcast.wheels.model import HORIZONS_DAYS, WheelModel
from railcast.wheels.readings import QUANTITIES
from railcast.wheels.tracker import Tracker
from railcast_training.shipped.cards import card_page
from railcast_training.simulate.fleet import Conditions, Fleet, simulate_fleet
from railcast_training.wheels.examples import Examples, Labeller, follow_record
from railcast_training.wheels.fit import (
    Recipe,
    calibrate,
    describe_net,
    export_wheels,
    fit,
    predict,
)
from railcast_training.wheels.net import WearNet
from railcast_training.wheels.scores import score

PURPOSE = """
Forecasts a wheel's diameter, flange thickness, flange height and qR up to a year ahead, if it is
not turned, as p10, p50 and p90. It has seen simulated fleets only: `railcast evaluate wheels` shows
how it does on yours, and `railcast train wheels` adapts it. The scores below are means over fleets
that range from daily trackside readings to hand readings every two months.
"""

TRAINING_SEEDS, HELD_OUT_SEEDS = range(1000, 1600), range(2000, 2060)
ORIGINS = 30  # on each fleet's one train: many fleets teach more than many trains of a few
WHEELS_AN_ORIGIN = 16
STEADY_EVERY = 4  # of the fleets
RECIPE = Recipe(steps=7000, rate=3e-3, jitters=(0.4, 0.15))


def build(path: Path) -> WheelModel:
    torch.manual_seed(0)
    net = WearNet()
    training, held_out = (
        simulate_examples(track(seeds, "Simulating")) for seeds in (TRAINING_SEEDS, HELD_OUT_SEEDS)
    )
    # Each line has its own seasons, so the date could only tell the net which fleet it is in.
    np.random.default_rng(0).shuffle(training.summary[:, SEASON])
    for _ in track(fit(net, training, RECIPE, seed=0), "Training", RECIPE.steps):
        pass
    scores = score(calibrate(net, predict(net, held_out), held_out), held_out)
    trained_on = f"{len(TRAINING_SEEDS)} simulated fleets, and no measured one"
    return export_wheels(net, describe_net(training, scores, trained_on, {}), path, held_out)


def simulate_examples(seeds: Iterable[int]) -> Examples:
    return Examples.joined([examples for seed in seeds for examples in _fleet_examples(seed)])


def _fleet_examples(seed: int) -> Iterator[Examples]:
    rng = np.random.default_rng(seed)
    fleet = simulate_fleet(_conditions(seed), seed=seed)
    for train, readings in by_train(fleet.readings):
        first, last = readings["time"].dt.epoch("d").sort().gather([0, -1])
        shares = np.append(rng.random(ORIGINS - 1) ** 1.3, 0)  # short records are the hardest
        if record := follow_record(train, readings, first + shares * (last - first)):
            for examples in record.examples(_truth(fleet)):
                yield examples.part(rng.permutation(examples.rows)[:WHEELS_AN_ORIGIN])


def _conditions(seed: int) -> Conditions:
    """Some lines wear steadily, each wheel at its own rate; the net must learn to tell them."""
    drawn = replace(Conditions.draw(seed), trains=1)
    if seed % STEADY_EVERY:
        return drawn
    settled = {
        "plateau_share": 1.0,
        "ageing": 1.0,
        "bedding_tread_mm": 0.0,
        "bedding_flange_mm": 0.0,
    }
    calm = {"season": 0.0, "drift": 0.02, "regime_changes_per_year": 0.0}
    wear = replace(drawn.wear, **settled, **calm, wheel_spread=2 * drawn.wear.wheel_spread)
    return replace(drawn, wear=wear)


def _truth(fleet: Fleet) -> Labeller:
    """A simulator knows the sizes that the lathe forestalled, so these labels are not censored."""

    def label(tracker: Tracker, start: Array) -> tuple[Array, Array]:
        seen = np.nan_to_num(start, nan=tracker.day).reshape(-1, len(QUANTITIES), 1)
        day = seen.astype(int) - day_of(fleet.conditions.start)
        sizes = fleet.sizes(np.arange(len(day))[:, None, None], day, HORIZONS_DAYS)
        own = np.einsum("wqhq->wqh", sizes)
        return own, np.zeros_like(own)

    return label


if __name__ == "__main__":
    page = card_page(build(SHIPPED / "wheels.onnx"), PURPOSE)
    (SHIPPED / "wheels.md").write_text(page, encoding="utf-8")
