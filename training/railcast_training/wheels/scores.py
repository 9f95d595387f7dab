"""How good a wheel forecast is, against labels that are themselves a little uncertain."""

from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import polars as pl

from railcast.common import Array
from railcast.wheels.model import HORIZONS_DAYS
from railcast.wheels.readings import QUANTITIES
from railcast_training.wheels.examples import Examples

SCORED_DAYS = (30, 90, 180, 365)
BAND = 0.8  # from p10 to p90
BAND_SIGMAS = NormalDist().inv_cdf(0.5 + BAND / 2)

WIDENINGS = np.geomspace(0.5, 4, 40)  # that calibration tries
FEWEST_TO_CALIBRATE = 100


class _Cell(NamedTuple):
    """The labelled examples of one quantity at one horizon."""

    band: Array
    actual: Array
    error: Array


def in_band(band: Array, actual: Array, error: Array, widening: float = 1.0) -> Array:
    """Whether `actual`, known only to within `error`, agrees with `band` [case, quantile]."""
    low, middle, high = band.T
    half_width = np.where(actual > middle, high - middle, middle - low)
    return np.asarray(abs(actual - middle) <= np.hypot(widening * half_width, BAND_SIGMAS * error))


def needed_widening(predicted: Array, held_out: Examples) -> Array:
    """The factor [quantity, horizon] that makes each band hold its share of `held_out`."""
    widening = np.ones(predicted.shape[1:3], np.float32)
    for index, cell in _cells(predicted, held_out):
        if len(cell.actual) >= FEWEST_TO_CALIBRATE:
            shares = [in_band(*cell, factor).mean() for factor in WIDENINGS]
            widening[index] = np.interp(BAND, shares, WIDENINGS)
    return widening


def mean_error(predicted: Array, examples: Examples) -> float:
    """A geometric mean over quantities and horizons, so that each counts alike."""
    errors = [abs(cell.band[:, 1] - cell.actual).mean() for _, cell in _cells(predicted, examples)]
    return float(np.prod(np.power(errors, 1 / len(errors))))


def score(predicted: Array, held_out: Examples) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "quantity": QUANTITIES[quantity],
            "horizon_days": HORIZONS_DAYS[horizon],
            "examples": len(cell.actual),
            "mae_mm": abs(cell.band[:, 1] - cell.actual).mean(),
            "coverage": in_band(*cell).mean(),
        }
        for (quantity, horizon), cell in _cells(predicted, held_out)
        if HORIZONS_DAYS[horizon] in SCORED_DAYS
    )


def _cells(predicted: Array, examples: Examples) -> Iterator[tuple[tuple[int, ...], _Cell]]:
    for index in np.ndindex(examples.change.shape[1:]):
        known = ~np.isnan(examples.change[:, *index])
        if known.any():
            arrays = (predicted, examples.change, examples.error)
            yield index, _Cell(*(values[known, *index] for values in arrays))
