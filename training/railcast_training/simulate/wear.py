"""How wheels wear.

What the line does to a wheel is drawn first, for every day. A size is then a closed formula of what
the wheel has met since it was last cut, so the future without a turning is as cheap as the past.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator
from scipy import signal

from railcast.common import Array

DIAMETER, THICKNESS, HEIGHT, QR = range(4)  # the order of QUANTITIES
KM, TREAD, FLANGE = range(3)
IN_A_CAR = (2, 2, 2)  # bogies, axles in each, sides
YEAR_DAYS = 365.25
RATE_KM = 10_000
DRIFT_DAYS = 200  # how long a drifting rate remembers where it was
AGEING_MM = 3.0  # the tread wear over which a profile changes its ways
IDLE_DAYS = 20
FAST_TIMES = (2.0, 5.0)
SMALLEST_MM, LARGEST_MM = (0.0, 14.0, 0.0, 1.0), (np.inf, 40.0, 46.0, 20.0)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def sometimes(rng: Generator, chance: float, low: float, high: float) -> float:
    """Zero, or by `chance` a value between `low` and `high`."""
    return log_uniform(rng, low, high) if rng.random() < chance else 0.0


@dataclass(frozen=True)
class Wear:
    """Rates are in mm per 10,000 km. A spread is the standard deviation of a rate's logarithm."""

    km_per_day: float = 400.0
    idle_spells_per_year: float = 0.7
    tread_rate: float = 0.3  # of diameter
    flange_rate: float = 0.1
    train_spread: float = 0.12
    axle_spread: float = 0.15
    wheel_spread: float = 0.15  # of the flange; a tread differs far less from its partner's
    life_spread: float = 0.08  # drawn anew at each turning
    one_sided: float = 0.1  # left flanges wear this much faster, and right ones slower
    season: float = 0.1
    drift: float = 0.1
    regime_changes_per_year: float = 0.0  # new lubrication, brakes or rails, for the whole fleet
    regime_spread: float = 0.35
    fast_share: float = 0.01  # of wheelsets, which begin to wear several times as fast
    bedding_km: float = 30_000.0
    bedding_tread_mm: float = 0.3
    bedding_flange_mm: float = 0.4
    ageing: float = 1.0  # above 1 a worn tread wears ever faster, and below 1 slower
    plateau_mm: float = 3.0  # flange wear eases off over this depth
    plateau_share: float = 0.6  # to this part of its first rate
    thickening: float = 0.03  # flange gained per mm of diameter lost, as the datum sinks
    height_share: float = 0.5  # flange height gained per mm of diameter lost
    qr_share: float = 0.7  # qR lost per mm of flange worn
    qr_per_tread: float = 0.0  # and gained per mm of diameter lost, beyond what thickening gives

    @classmethod
    def draw(cls, rng: Generator) -> Self:
        return cls(
            km_per_day=log_uniform(rng, 120, 1300),
            idle_spells_per_year=sometimes(rng, 0.8, 0.2, 3),
            tread_rate=log_uniform(rng, 0.06, 1.0),
            flange_rate=log_uniform(rng, 0.015, 0.5),
            train_spread=log_uniform(rng, 0.03, 0.3),
            axle_spread=log_uniform(rng, 0.04, 0.35),
            wheel_spread=log_uniform(rng, 0.04, 0.4),
            life_spread=sometimes(rng, 0.6, 0.03, 0.25),
            one_sided=rng.choice((-1, 1)) * sometimes(rng, 0.6, 0.05, 0.5),
            season=sometimes(rng, 0.7, 0.05, 0.4),
            drift=sometimes(rng, 0.7, 0.03, 0.3),
            regime_changes_per_year=sometimes(rng, 0.35, 0.15, 0.6),
            regime_spread=rng.uniform(0.15, 0.5),
            fast_share=sometimes(rng, 0.7, 0.005, 0.05),
            bedding_km=log_uniform(rng, 7_000, 50_000),
            bedding_tread_mm=sometimes(rng, 0.6, 0.1, 1.2),
            bedding_flange_mm=sometimes(rng, 0.7, 0.15, 2.0),
            ageing=1 + rng.uniform(-0.3, 0.35) * (rng.random() < 0.6),
            plateau_mm=rng.uniform(1.0, 4.0),
            plateau_share=min(1.0, rng.uniform(0.05, 1.5)),
            thickening=sometimes(rng, 0.6, 0.02, 0.3),
            height_share=min(0.5, rng.uniform(0.3, 0.8)),
            qr_share=rng.uniform(0.3, 1.2),
            qr_per_tread=rng.uniform(-0.12, 0.08) * (rng.random() < 0.5),
        )


class Life(NamedTuple):
    """Wheels from one cut to the next, as an array per property."""

    wheel: Array
    day: Array
    sizes: Array  # [wheel, quantity], as the cut left them
    exposure: Array  # [wheel, (KM, TREAD, FLANGE)] at the cut
    severity: Array  # [wheel, (KM, TREAD, FLANGE)]: this life's factor on further exposure

    def take(self, index: Array) -> "Life":
        return Life(*(values[index] for values in self))


def worn_sizes(wear: Wear, life: Life, exposure: Array) -> Array:
    """[wheel, quantity], once the wheels' exposure has reached `exposure`."""
    km, tread, flange = ((exposure - life.exposure) * life.severity).T
    bedded = -np.expm1(-km / wear.bedding_km)
    tread = AGEING_MM * ((1 + tread / AGEING_MM) ** wear.ageing - 1) / wear.ageing
    tread += wear.bedding_tread_mm * bedded * life.severity[:, TREAD]
    eased = -wear.plateau_mm * np.expm1(-flange / wear.plateau_mm)
    flange = wear.plateau_share * flange + (1 - wear.plateau_share) * eased
    flange += wear.bedding_flange_mm * bedded * life.severity[:, FLANGE]
    thinning = flange - wear.thickening * tread
    qr = wear.qr_per_tread * tread - wear.qr_share * thinning
    change = [-tread, -thinning, wear.height_share * tread, qr]
    sizes: Array = life.sizes + np.stack(change, axis=1)
    return sizes.clip(SMALLEST_MM, LARGEST_MM)


def draw_exposure(wear: Wear, rng: Generator, days: int, trains: int, cars: int) -> Array:
    """[day, wheel, (KM, TREAD, FLANGE)]: distance, and mm of wear at a new profile's rates."""
    wheels = (trains, cars, *IN_A_CAR)
    km = _daily_km(wear, rng, days, trains).reshape(days, trains, 1, 1, 1, 1)
    exposure = np.empty((days, *wheels, 3), np.float32)
    exposure[..., KM] = km
    side = np.exp(np.array([wear.one_sided, -wear.one_sided]))
    tread = wear.tread_rate * np.exp(rng.normal(0, wear.wheel_spread / 5, wheels))
    flange = wear.flange_rate * np.exp(rng.normal(0, wear.wheel_spread, wheels)) * side
    for kind, rate in ((TREAD, tread), (FLANGE, flange)):
        exposure[..., kind] = km / RATE_KM * _harshness(wear, rng, days, trains, cars)
        exposure[..., kind] *= rate
    return np.cumsum(exposure, axis=0, out=exposure).reshape(days, -1, 3)


def _daily_km(wear: Wear, rng: Generator, days: int, trains: int) -> Array:
    km: Array = (
        wear.km_per_day * rng.uniform(0.85, 1.15, trains) * rng.gamma(9, 1 / 9, (days, trains))
    )
    for day, train in np.argwhere(rng.random(km.shape) < wear.idle_spells_per_year / YEAR_DAYS):
        km[day : day + rng.geometric(1 / IDLE_DAYS), train] = 0
    return km


def _harshness(wear: Wear, rng: Generator, days: int, trains: int, cars: int) -> Array:
    """The factor on each wheelset's rate, day by day."""
    fleet, train, wheelset = (1, 1, 1, 1, 1), (trains, 1, 1, 1, 1), (trains, cars, 2, 2, 1)
    day = np.arange(days).reshape(days, *fleet)
    changes = rng.random(day.shape) < wear.regime_changes_per_year / YEAR_DAYS
    log = rng.normal(0, wear.regime_spread, days + 1)[np.cumsum(changes, axis=0)] * changes.any()
    log = log + wear.season * np.sin(2 * np.pi * (day / YEAR_DAYS + rng.random()))
    for shape in (fleet, train, wheelset):
        log = log + wear.drift / np.sqrt(3) * _wander(rng, days, shape)
    # Motor cars and leading axles wear alike in every train; the rest is each wheelset's own.
    for shape in ((1, cars, 1, 1, 1), (1, 1, 2, 2, 1), wheelset):
        log += rng.normal(0, wear.axle_spread / np.sqrt(3), shape)
    log += rng.normal(0, wear.train_spread, train)
    faulty = (rng.random(wheelset) < wear.fast_share / 2) & (day > rng.uniform(0, days, wheelset))
    return np.exp(log) * np.where(faulty, rng.uniform(*FAST_TIMES, wheelset), 1.0)


def _wander(rng: Generator, days: int, shape: tuple[int, ...]) -> Array:
    """A slow random drift of unit variance."""
    kept = np.exp(-1 / DRIFT_DAYS)
    steps = rng.standard_normal((days, *shape), np.float32)
    steps[1:] *= np.sqrt(1 - kept**2)
    return signal.lfilter([1.0], [1.0, -kept], steps, axis=0)
