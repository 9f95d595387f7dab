"""When wheels are measured, and what goes wrong with the readings."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from railcast.common import Array
from railcast.wheels.readings import QUANTITIES
from railcast_training.simulate.wear import YEAR_DAYS, log_uniform, sometimes

OUTAGE_DAYS = 20
SPIKE_MM = (1.0, 6.0)
VISIT_JITTER = 0.2  # of the interval, for measuring by hand


@dataclass(frozen=True)
class Gauge:
    """The defaults are a trackside system. A share is of single values."""

    every_days: float = 2.2
    by_hand: bool = False  # on a rota, where a trackside system sees the trains that happen to pass
    outages_per_year: float = 0.3
    quantities: tuple[str, ...] = QUANTITIES
    odometer: bool = True
    lathe_log: bool = False  # turnings appear among the readings, as `turned` rows
    noise_mm: tuple[float, ...] = (0.35, 0.15, 0.15, 0.2)  # in the order of QUANTITIES
    visit_share: float = 0.2  # an error that a train's wheels share at one visit, against the noise
    recalibrations_per_year: float = 0.0  # each leaves a new offset, half the size of the noise
    resolution_mm: float = 0.01
    spike_share: float = 0.005
    zero_share: float = 0.002
    blank_share: float = 0.01

    @classmethod
    def draw(cls, rng: Generator) -> Self:
        by_hand = rng.random() < 0.3
        kept = rng.random(len(QUANTITIES)) < (1.0 if rng.random() < 0.65 else 0.6)
        kept[rng.integers(len(kept))] = True
        noise = np.array(cls.noise_mm) * log_uniform(rng, 0.2, 2.5)
        return cls(
            every_days=log_uniform(rng, 14, 60) if by_hand else log_uniform(rng, 1, 10),
            by_hand=by_hand,
            outages_per_year=sometimes(rng, 0.5, 0.2, 1.5),
            quantities=tuple(np.array(QUANTITIES)[kept].tolist()),
            odometer=rng.random() < 0.5,
            lathe_log=rng.random() < 0.15,
            noise_mm=tuple((noise * rng.uniform(0.7, 1.4, len(noise))).tolist()),
            visit_share=sometimes(rng, 0.5, 0.1, 0.6),
            recalibrations_per_year=sometimes(rng, 0.2, 0.2, 1.0),
            resolution_mm=float(rng.choice((0.5, 0.5, 0.1) if by_hand else (0.01, 0.01, 0.1))),
            spike_share=sometimes(rng, 0.85, 0.001, 0.03),
            zero_share=sometimes(rng, 0.7, 0.0005, 0.01),
            blank_share=sometimes(rng, 0.8, 0.002, 0.08),
        )


def draw_visits(gauge: Gauge, running: Array, rng: Generator) -> tuple[Array, Array]:
    """The days and the trains of all measurements, given [day, train] of who was in service."""
    days, trains = running.shape
    if gauge.by_hand:
        rota = gauge.every_days * rng.uniform(1 - VISIT_JITTER, 1 + VISIT_JITTER, running.shape)
        day = (np.cumsum(rota, axis=0) - rota[0] * rng.random(trains)).astype(int)
        measured = np.zeros_like(running)
        measured[day[day < days], np.nonzero(day < days)[1]] = True
    else:
        measured = running & (rng.random(running.shape) < 1 / gauge.every_days)
    for begin in np.flatnonzero(rng.random(days) < gauge.outages_per_year / YEAR_DAYS):
        measured[begin : begin + rng.geometric(1 / OUTAGE_DAYS)] = False
    day, train = np.nonzero(measured)
    return day, train


def misread(gauge: Gauge, sizes: Array, day: Array, rng: Generator) -> Array:
    """True sizes [visit, wheel, quantity] as the gauge reports them, with NaN for a blank."""
    visits, _, quantities = sizes.shape
    days = day.max(initial=0) + 1
    calibration = np.cumsum(rng.random(days) < gauge.recalibrations_per_year / YEAR_DAYS)
    offsets = rng.normal(0, 0.5, (days + 1, 1, quantities))
    offsets[0] = 0
    shared = offsets[calibration[day]] + rng.normal(0, gauge.visit_share, (visits, 1, quantities))
    read: Array = sizes + gauge.noise_mm * (rng.standard_normal(sizes.shape, np.float32) + shared)
    luck = rng.random(sizes.shape, np.float32)
    spiked = luck < gauge.spike_share
    read[spiked] += rng.choice((-1, 1), spiked.sum()) * rng.uniform(*SPIKE_MM, spiked.sum())
    read = np.round(read / gauge.resolution_mm) / round(1 / gauge.resolution_mm)
    read[luck > 1 - gauge.blank_share - gauge.zero_share] = 0.0
    read[luck > 1 - gauge.blank_share] = np.nan
    read[..., ~np.isin(QUANTITIES, gauge.quantities)] = np.nan
    return read
