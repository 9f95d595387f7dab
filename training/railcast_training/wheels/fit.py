"""Fit the net to examples, calibrate its band, score it and export it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import torch
from scipy import stats
from torch import Tensor

from railcast.common import Array, Progress, quietly
from railcast.wheels.layout import YEAR_DAYS
from railcast.wheels.model import HORIZONS_DAYS, WheelCard, WheelModel
from railcast.wheels.readings import QUANTITIES
from railcast_training.export import Trial, export
from railcast_training.wheels.examples import Examples
from railcast_training.wheels.net import MEMORY, WIDTH, WearNet, error_unit

BATCH = 256
WEIGHT_DECAY = 0.1
WARM_UP = 0.05  # of the steps
BAND = 0.8  # from p10 to p90
BAND_SIGMAS = float(stats.norm.ppf(0.5 + BAND / 2))
WIDENING = (0.5, 4.0)  # the most that calibration may change a band
FEWEST_TO_CALIBRATE = 100
SCORED_DAYS = (30, 90, 180, 365)
_PIECE = 8192


def fit(
    net: WearNet,
    examples: Examples,
    steps: int,
    rate: float,
    seed: int,
    progress: Progress = quietly,
) -> None:
    rng = np.random.default_rng(seed)
    optimiser = torch.optim.AdamW(net.parameters(), rate, weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (WARM_UP * steps), 1 - step / steps)
    )
    for step in range(1, steps + 1):
        batch = examples.part(rng.integers(len(examples.change), size=BATCH))
        *features, change, error = (torch.tensor(values).float() for values in batch)
        optimiser.zero_grad()
        _loss(net(*features), change, error, error_unit(features[-1])).backward()
        torch.nn.utils.clip_grad_norm_(net.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        progress(step / steps)


def _loss(predicted: Tensor, change: Tensor, error: Tensor, unit: Tensor) -> Tensor:
    """Pinball loss. A label's own error is added to the band, which is left for the true size."""
    low, middle, high = predicted.unbind(-1)
    known = ~change.isnan()
    scale = torch.hypot(unit, error) + 1e-6
    miss = (change.nan_to_num() - middle) / scale
    loss = torch.nn.functional.smooth_l1_loss(
        miss, torch.zeros_like(miss), reduction="none", beta=0.2
    )
    for half_width, beyond in ((high - middle, miss.detach()), (middle - low, -miss.detach())):
        over = beyond - torch.hypot(half_width, BAND_SIGMAS * error + 1e-6) / scale
        loss = loss + over.relu() - (1 - BAND) / 2 * over
    return (loss * known).mean()


def predict(net: WearNet, examples: Examples) -> Array:
    pieces = (examples.part(slice(n, n + _PIECE)) for n in range(0, len(examples.change), _PIECE))
    with torch.no_grad():
        return torch.cat([net(*map(torch.tensor, piece.features)) for piece in pieces]).numpy()


def in_band(predicted: Array, actual: Array, error: Array, widening: float = 1.0) -> Array:
    """Whether `actual`, known only to within `error`, agrees with the band [..., quantile]."""
    low, middle, high = np.moveaxis(predicted, -1, 0)
    half_width = np.where(actual > middle, high - middle, middle - low)
    return np.asarray(abs(actual - middle) <= np.hypot(widening * half_width, BAND_SIGMAS * error))


def calibrate(net: WearNet, predicted: Array, held_out: Examples) -> Array:
    """Scale each band until it holds its share of `held_out`. Returns `predicted` so scaled."""
    widening = np.ones(net.widening.shape, np.float32)
    for cell, sample in _cells(predicted, held_out):
        if len(sample[0]) >= FEWEST_TO_CALIBRATE:
            tried = np.geomspace(*WIDENING, 40)
            shares = [in_band(*sample, factor).mean() for factor in tried]
            widening[cell] = np.interp(BAND, shares, tried)
    net.widening *= torch.tensor(widening)
    middle = predicted[..., 1:2]
    return np.asarray(middle + (predicted - middle) * widening[..., None])


def score(predicted: Array, held_out: Examples) -> pl.DataFrame:
    """By quantity and horizon: the mean absolute error, the bare trend's, and the band's share."""
    trend = held_out.trend[..., :1] + held_out.trend[..., 1:2] * HORIZONS_DAYS
    trend_miss = np.abs(trend - held_out.change)
    return pl.DataFrame(
        {
            "quantity": QUANTITIES[cell[0]],
            "horizon_days": HORIZONS_DAYS[cell[1]],
            "examples": len(actual),
            "mae_mm": np.abs(band[:, 1] - actual).mean(),
            "trend_mae_mm": np.nanmean(trend_miss[:, *cell]),
            "coverage": in_band(band, actual, error).mean(),
        }
        for cell, (band, actual, error) in _cells(predicted, held_out)
    )


def _cells(
    predicted: Array, examples: Examples
) -> Iterator[tuple[tuple[int, ...], tuple[Array, Array, Array]]]:
    """For each quantity and horizon with labels: the predictions, the labels and their errors."""
    for cell in np.ndindex(examples.change.shape[1:]):
        known = ~np.isnan(examples.change[:, *cell])
        if known.any():
            yield (
                cell,
                (
                    predicted[known, *cell],
                    examples.change[known, *cell],
                    examples.error[known, *cell],
                ),
            )


def export_wheels(net: WearNet, card: WheelCard, path: Path, examples: Examples) -> WheelModel:
    def trials(model: WheelModel) -> Iterator[Trial]:
        for wheels in (1, 7, 500):
            batch = examples.part(slice(wheels))
            yield Trial(f"{wheels} wheels", model.predict(batch.features), predict(net, batch))

    return export(net.graph(), card, path, WheelModel, trials)


def describe_net(
    examples: Examples, scores: pl.DataFrame, trained_on: str, usual_wear: dict[str, float]
) -> WheelCard:
    """The card of a net that was trained on `examples` and has these held-out `scores`."""
    rates = {
        name: examples.trend[known, n, 1] * YEAR_DAYS
        for n, name in enumerate(QUANTITIES)
        if (known := ~np.isnan(examples.change[:, n]).all(axis=1)).any()
    }
    figures = {
        f"{name} MAE at {days} days": round(mae, 3)
        for name, days, mae in scores.select("quantity", "horizon_days", "mae_mm").iter_rows()
        if days in SCORED_DAYS
    }
    if len(scores):
        figures["share within p10 to p90"] = round(float(np.mean(scores["coverage"].to_numpy())), 3)
    return WheelCard(
        structure=f"LSTM of {MEMORY} units and two layers of {WIDTH}, pooled over all wheels",
        trained_on=trained_on,
        scores=figures,
        usual_wear_mm_a_day=usual_wear,
        horizons_days=HORIZONS_DAYS.tolist(),
        trained_mm_a_year={
            name: np.percentile(rate, (1, 99)).round(2).tolist() for name, rate in rates.items()
        },
    )
