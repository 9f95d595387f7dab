"""Fit the net to examples, calibrate its band, and export it with its card."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import torch
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from railcast.common import Array
from railcast.wheels.layout import YEAR_DAYS
from railcast.wheels.model import HORIZONS_DAYS, WheelCard, WheelModel
from railcast.wheels.readings import QUANTITIES
from railcast_training.export import Trial, export
from railcast_training.wheels.examples import Examples
from railcast_training.wheels.net import MEMORY, WIDTH, WearNet, error_unit
from railcast_training.wheels.scores import BAND, BAND_SIGMAS, needed_widening

BATCH = 256
WEIGHT_DECAY = 0.3
WARM_UP = 0.05  # of the steps
_PIECE = 8192
_TINY_MM = 1e-6


class Recipe(NamedTuple):
    steps: int
    rate: float
    # The most noise added to the steps and to the summary, lest the net learn its trains by heart.
    jitters: tuple[float, float]


def fit(net: WearNet, examples: Examples, recipe: Recipe, seed: int) -> Iterator[int]:
    """Train `net`, yielding the number of steps done after each."""
    steps, rate, jitters = recipe
    rng, generator = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
    optimiser = torch.optim.AdamW(net.parameters(), rate, weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (WARM_UP * steps), 1 - step / steps)
    )
    for step in range(1, steps + 1):
        batch = examples.part(rng.integers(examples.rows, size=BATCH))
        *features, change, error = (torch.from_numpy(values).float() for values in batch)
        for values, jitter in zip(features, jitters, strict=False):
            values += torch.empty_like(values).uniform_(-jitter, jitter, generator=generator)
        optimiser.zero_grad()
        _loss(net(*features), change, error, error_unit(features[-1])).backward()
        torch.nn.utils.clip_grad_norm_(net.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        yield step


def _loss(predicted: Tensor, change: Tensor, error: Tensor, unit: Tensor) -> Tensor:
    """Pinball loss. A label's own error is added to the band, which is left for the true size."""
    low, middle, high = predicted.unbind(-1)
    scale = torch.hypot(unit, error) + _TINY_MM
    miss = (change.nan_to_num() - middle) / scale
    loss = smooth_l1_loss(miss, torch.zeros_like(miss), reduction="none", beta=0.2)
    for half_width, beyond in ((high - middle, miss.detach()), (middle - low, -miss.detach())):
        over = beyond - torch.hypot(half_width, BAND_SIGMAS * error + _TINY_MM) / scale
        loss = loss + over.relu() - (1 - BAND) / 2 * over
    return (loss * ~change.isnan()).mean()


def predict(net: WearNet, examples: Examples) -> Array:
    starts = range(0, max(examples.rows, 1), _PIECE)
    pieces = (examples.part(slice(start, start + _PIECE)) for start in starts)
    with torch.no_grad():
        return torch.cat([net(*map(torch.from_numpy, piece.features)) for piece in pieces]).numpy()


def calibrate(net: WearNet, predicted: Array, held_out: Examples) -> Array:
    """Scale the net's bands to suit `held_out`. Returns `predicted`, scaled alike."""
    widening = needed_widening(predicted, held_out)
    net.widening *= torch.from_numpy(widening)
    middle = predicted[..., 1:2]
    return np.asarray(middle + (predicted - middle) * widening[..., None])


def trend_rates(examples: Examples) -> dict[int, Array]:
    """In mm a day, for each quantity that has labels."""
    labelled = ~np.all(np.isnan(examples.change), axis=2)
    return {n: examples.trend[rows, n, 1] for n, rows in enumerate(labelled.T) if rows.any()}


def describe_net(
    examples: Examples, scores: pl.DataFrame, trained_on: str, usual_wear: dict[str, float]
) -> WheelCard:
    """The card of a net that was trained on `examples` and has these held-out `scores`."""
    errors = scores.select("quantity", "horizon_days", "mae_mm").iter_rows()
    figures = {f"{name} MAE at {days} days": round(mae, 3) for name, days, mae in errors}
    figures["share within p10 to p90"] = round(scores["coverage"].to_numpy().mean().item(), 3)
    return WheelCard(
        structure=f"an LSTM of {MEMORY} units and two layers of {WIDTH}, pooled over all wheels",
        trained_on=trained_on,
        scores=figures,
        horizons_days=HORIZONS_DAYS.tolist(),
        trained_mm_a_year={
            QUANTITIES[n]: np.percentile(rates.astype(float) * YEAR_DAYS, (1, 99)).round(2).tolist()
            for n, rates in trend_rates(examples).items()
        },
        usual_wear_mm_a_day=usual_wear,
    )


def export_wheels(net: WearNet, card: WheelCard, path: Path, examples: Examples) -> WheelModel:
    def trials(model: WheelModel) -> Iterator[Trial]:
        for wheels in (1, 7, 500):
            batch = examples.part(slice(wheels))
            yield Trial(f"{wheels} wheels", model.predict(batch.features), predict(net, batch))

    return export(net.graph(), card, path, WheelModel, trials)
