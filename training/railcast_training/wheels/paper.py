"""The wheel-wear paper's experiment: an LSTM, a GRU and a BP net for each size of each wheel.

docs/wheel-paper.md has the results, and what was chosen where the paper is silent.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
import torch
from scipy import ndimage
from torch import Tensor, nn

from railcast.common import Array, Progress, quietly
from railcast.errors import InputError
from railcast.wheels.engine import WheelEngine
from railcast.wheels.fleet import assess_fleet
from railcast.wheels.intake import screen
from railcast.wheels.layout import DAY_S, SIDES
from railcast.wheels.model import WheelModel
from railcast.wheels.readings import QUANTITIES, WHEEL

WINDOW, DROPOUT, LEARNING_RATE, EPOCHS, TRAINING_SHARE = 7, 0.2, 0.01, 100, 0.8  # the paper's
UNITS, BATCH = 32, 32
MONTH_DAYS, YEAR_DAYS = 30, 365
OUTLIER_SIGMAS, LEAST_OUTLIER_MM = 4, 0.5
FEWEST_READINGS = 5 * WINDOW
CANDIDATE_TRAINS = 10
WHEELSET = WHEEL[:-1]


@dataclass(frozen=True)
class WheelComparison:
    """RMSE and MAE in mm and MAPE in per cent, for each side; a row for each quantity and model."""

    one_step: pl.DataFrame
    year_ahead: pl.DataFrame
    findings: list[str]


@dataclass(frozen=True)
class Series:
    """One quantity of one wheel, reading by reading."""

    side: str
    quantity: str
    day: Array
    life: Array  # how many turnings came before
    measured: Array  # NaN where missing or an outlier
    repaired: Array

    @property
    def split(self) -> int:
        return round(TRAINING_SHARE * len(self.day))

    @property
    def ahead(self) -> Array:
        """Days from the split to each later reading; NaN after a year, or after a turning."""
        days = self.day[self.split :] - self.day[self.split - 1]
        unturned = self.life[self.split :] == self.life[self.split - 1]
        return np.where(unturned & (days <= YEAR_DAYS), days, np.nan)


class Forecast(NamedTuple):
    """Of each reading after the split."""

    one_step: Array  # from the readings before it
    rolled: Array  # from the readings before the split


class Recurrent(nn.Module):
    """The paper's three layers: recurrent, dropout and dense."""

    def __init__(self, layer: type[nn.LSTM | nn.GRU]) -> None:
        super().__init__()
        self.recurrent = layer(1, UNITS, batch_first=True)
        self.head = nn.Sequential(nn.Dropout(DROPOUT), nn.Linear(UNITS, 1))

    def forward(self, windows: Tensor) -> Tensor:
        following: Tensor = self.head(self.recurrent(windows[..., None])[0][:, -1])
        return following


def back_propagation() -> nn.Module:
    hidden = nn.Linear(WINDOW, UNITS)
    return nn.Sequential(hidden, nn.Tanh(), nn.Dropout(DROPOUT), nn.Linear(UNITS, 1))


NETS: dict[str, Callable[[], nn.Module]] = {
    "LSTM": partial(Recurrent, nn.LSTM),
    "GRU": partial(Recurrent, nn.GRU),
    "BP": back_propagation,
}


def compare_wheels(
    readings: pl.DataFrame,
    *,
    wheelsets: int = 2,
    epochs: int = EPOCHS,
    seed: int = 0,
    progress: Progress = quietly,
) -> WheelComparison:
    """The paper's table, over the `wheelsets` that run longest after the split without turning."""
    chosen = sorted(_wheelsets(readings), key=_reach, reverse=True)[:wheelsets]
    every_series, errors = [series for wheelset in chosen for series in wheelset], []
    for done, series in enumerate(every_series, 1):
        forecasts = {"last reading": _last_reading(series), "straight line": _line(series)}
        forecasts |= {name: _learn(build, series, epochs, seed) for name, build in NETS.items()}
        errors += [_errors(series, name, forecast) for name, forecast in forecasts.items()]
        progress(done / len(every_series))
    pooled = pl.concat(errors)
    one_step, year_ahead = _table(pooled, "one_step"), _table(pooled, "rolled")
    findings = [
        f"Wheelsets scored: {len(chosen)}, on the last 20% of their readings, outliers aside.",
        f"Rolled forecasts reach {_reach(every_series):.0f} days, and stop at the next turning.",
        _verdict("One step ahead", one_step),
        _verdict("Rolled forward", year_ahead),
    ]
    return WheelComparison(one_step, year_ahead, findings)


def repair(day: Array, sizes: Array) -> Array:
    """Equation 12: a NaN becomes the size before it, plus the mean change a month either side."""
    sound = np.flatnonzero(~np.isnan(sizes))
    changes = np.diff(sizes[sound]) / np.diff(sound)
    began, ended = day[sound[:-1]], day[sound[1:]]
    repaired = sizes.copy()
    repaired[: sound[0]] = sizes[sound[0]]
    for t in np.flatnonzero(np.isnan(repaired)):
        before = changes[(began >= day[t] - MONTH_DAYS) & (sound[1:] < t)]
        after = changes[(ended <= day[t] + MONTH_DAYS) & (sound[:-1] > t)]
        repaired[t] = repaired[t - 1] + sum(m.mean() for m in (before, after) if m.size) / 2
    return repaired


def without_outliers(sizes: Array) -> Array:
    """NaN in place of each size far from the median about it. A turning moves the median too."""
    read = ~np.isnan(sizes)
    off = np.zeros(len(sizes))
    off[read] = sizes[read] - ndimage.median_filter(sizes[read], WINDOW, mode="mirror")
    noise = np.median(np.abs(np.diff(sizes[read]))) / 0.954  # σ, were the noise Gaussian
    return np.where(np.abs(off) > max(OUTLIER_SIGMAS * noise, LEAST_OUTLIER_MM), np.nan, sizes)


def _wheelsets(readings: pl.DataFrame) -> Iterator[list[Series]]:
    """Each wheelset of the trains that are read most, with the turnings that Railcast finds."""
    enough = pl.max_horizontal(pl.col(QUANTITIES).count()).over(WHEEL) >= FEWEST_READINGS
    sized = pl.any_horizontal(pl.col(QUANTITIES).is_not_null())
    usable = screen(readings, None)[0].filter(sized, enough)
    trains = usable.group_by("train").len().top_k(CANDIDATE_TRAINS, by=["len", "train"])
    usable = usable.join(trains, "train", "semi").unique().filter(enough)
    if usable.is_empty():
        raise InputError(f"the paper's method needs a wheel with {FEWEST_READINGS} readings")
    engine = WheelEngine(WheelModel())
    turnings = assess_fleet(engine, readings.join(trains, "train", "semi")).turnings
    for rows in usable.sort(*WHEEL, "time", "turned", *QUANTITIES).partition_by(WHEELSET):
        turned = turnings.join(rows.head(1), WHEELSET, "semi", nulls_equal=True)["date"].sort()
        yield [series for wheel in rows.partition_by("side") for series in _series(wheel, turned)]


def _series(wheel: pl.DataFrame, turned: pl.Series) -> Iterator[Series]:
    day = wheel["time"].dt.epoch("s").to_numpy() / DAY_S
    life = np.searchsorted(turned.dt.epoch("d"), day, "right")
    for quantity in QUANTITIES:
        if wheel[quantity].count() >= FEWEST_READINGS:
            measured = without_outliers(wheel[quantity].to_numpy())
            yield Series(wheel["side"][0], quantity, day, life, measured, repair(day, measured))


def _reach(every_series: list[Series]) -> float:
    return max(float(np.nan_to_num(series.ahead).max()) for series in every_series)


def _last_reading(series: Series) -> Forecast:
    last = series.repaired[series.split - 1 : -1]
    return Forecast(last, np.full_like(last, last[0]))


def _line(series: Series) -> Forecast:
    """Least squares since the last turning; level until there is a window of readings."""

    def extend(known: int, days: Array) -> Array:
        since = np.flatnonzero(series.life[:known] == series.life[known - 1])
        sloped, origin = len(np.unique(series.day[since])) >= WINDOW, series.day[known - 1]
        line = np.polyfit(series.day[since] - origin, series.repaired[since], int(sloped))
        return np.polyval(line, days - origin)

    one_step = [extend(t, series.day[t]) for t in range(series.split, len(series.day))]
    return Forecast(np.array(one_step), extend(series.split, series.day[series.split :]))


def _learn(build: Callable[[], nn.Module], series: Series, epochs: int, seed: int) -> Forecast:
    """Train a net on the first 80%. Rolled forward, it is fed its own forecasts."""
    training = series.repaired[: series.split]
    low, span = training.min(), np.ptp(training) or 1.0
    scaled = torch.tensor((series.repaired - low) / span, dtype=torch.float32)
    windows, following = scaled[:-1].unfold(0, WINDOW, 1), scaled[WINDOW:, None]
    split = series.split - WINDOW
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        net = build()
        _train(net, windows[:split], following[:split], epochs)
    with torch.no_grad():
        one_step, rolled = net(windows[split:])[:, 0], windows[split]
        for _ in one_step:
            rolled = torch.cat([rolled, net(rolled[None, -WINDOW:])[0]])
    return Forecast(low + span * one_step.numpy(), low + span * rolled[WINDOW:].numpy())


def _train(net: nn.Module, windows: Tensor, following: Tensor, epochs: int) -> None:
    optimiser = torch.optim.Adam(net.parameters(), LEARNING_RATE, fused=True)
    for _ in range(epochs):
        for batch in torch.randperm(len(windows)).split(BATCH):
            optimiser.zero_grad()
            nn.functional.mse_loss(net(windows[batch]), following[batch]).backward()
            optimiser.step()
    net.eval()


def _errors(series: Series, model: str, forecast: Forecast) -> pl.DataFrame:
    """A row for each scored reading. No forecast answers for a turning that was yet to come."""
    measured = series.measured[series.split :]
    unturned = np.diff(series.life[series.split - 1 :]) == 0
    columns = {
        "quantity": series.quantity,
        "model": model,
        "side": series.side,
        "measured": measured,
        "one_step": np.where(unturned, forecast.one_step - measured, np.nan),
        "rolled": np.where(np.isfinite(series.ahead), forecast.rolled - measured, np.nan),
    }
    return pl.DataFrame(columns, nan_to_null=True)


def _table(errors: pl.DataFrame, horizon: str) -> pl.DataFrame:
    scores = {}
    for side in SIDES:
        error = pl.when(pl.col("side") == side).then(pl.col(horizon).abs())
        scores[f"{side}_rmse"] = error.pow(2).mean().sqrt()
        scores[f"{side}_mae"] = error.mean()
        scores[f"{side}_mape"] = 100 * (error / pl.col("measured")).mean()
    table = errors.group_by("quantity", "model", maintain_order=True).agg(**scores)
    return table.sort(pl.col("quantity").cast(pl.Enum(QUANTITIES)), maintain_order=True)


def _verdict(horizon: str, table: pl.DataFrame) -> str:
    mae = pl.mean_horizontal(f"{side}_mae" for side in SIDES)
    best = table.filter(mae.rank("ordinal").over("quantity") == 1)
    winners = ", ".join(f"{model} for {quantity}" for quantity, model, *_ in best.rows())
    return f"{horizon}, the least MAE: {winners or 'none, as no reading could be scored'}."
