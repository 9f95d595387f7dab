"""When a depot turns or exchanges wheels, and what the lathe leaves."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.random import Generator

from railcast.common import Array
from railcast_training.simulate.wear import (
    DIAMETER,
    FLANGE,
    HEIGHT,
    KM,
    QR,
    THICKNESS,
    TREAD,
    YEAR_DAYS,
    Life,
    Wear,
    log_uniform,
    sometimes,
    worn_sizes,
)

WHEELS_IN = {"wheelset": 2, "bogie": 4, "car": 8}
DIAMETER_DIFFERENCE_MM = {"wheelset": 2.0, "bogie": 4.0, "car": 7.0}
NEW_HEIGHT_MM, THICKEST_MM, LEAST_QR_MM = 28.0, 33.0, 6.5
LATHE_TOLERANCE_MM = 0.15
WORTH_TURNING_MM = 3.0  # a wheel left with less diameter than this to wear is exchanged
LEAST_FLANGE_TO_WEAR_MM = 2.0
FIRST_WEAR_MM = {TREAD: 6.0, FLANGE: 2.0}  # the most that a typical wheel has when records begin

Scope = Literal["wheelset", "bogie", "car", "train"]


@dataclass(frozen=True)
class Depot:
    """The defaults are a metro's limits, and a depot that is often a little late."""

    new_diameter_mm: float = 840.0
    scrap_diameter_mm: float = 770.0
    new_thickness_mm: float = 32.0
    new_qr_mm: float = 10.5
    thinnest_mm: float = 26.0
    highest_mm: float = 34.0
    flange_difference_mm: float = np.inf
    matches_diameters: bool = True  # across a bogie and a car, not only an axle
    margin_mm: float = 0.0  # a wheel is due this far before a limit; if negative, after it
    wait_days: float = 20.0  # for the lathe, on average
    schedule_km: float = np.inf  # each train is also turned this often
    flats_per_year: float = 0.05  # turnings of a wheelset that no size foretells
    turns_together: Scope = "bogie"
    restores_mm: float = 3.0  # the most flange that one cut brings back
    cut_per_flange_mm: float = 6.0
    least_cut_mm: float = 2.0

    @classmethod
    def draw(cls, rng: Generator) -> Self:
        diameter = float(rng.choice((840, 840, 840, 920, 920, 860, 760, 680, 1050, 1250)))
        metro = diameter <= 840
        return cls(
            new_diameter_mm=diameter,
            scrap_diameter_mm=diameter - (70 if metro else 80),
            new_thickness_mm=float(rng.choice((30.0, 32.0, 32.0, 32.5))),
            new_qr_mm=rng.uniform(9.0, 11.5),
            thinnest_mm=26.0 if metro else 22.0,
            highest_mm=34.0 if metro else 36.0,
            flange_difference_mm=sometimes(rng, 0.3, 1.2, 3.0) or np.inf,
            matches_diameters=rng.random() < 0.7,
            margin_mm=rng.uniform(-0.7, 0.3),
            wait_days=log_uniform(rng, 3, 60),
            schedule_km=sometimes(rng, 0.5, 80_000, 350_000) or np.inf,
            flats_per_year=sometimes(rng, 0.7, 0.02, 0.3),
            turns_together=rng.choice(("wheelset", "wheelset", "bogie", "car", "train")).item(),
            restores_mm=rng.uniform(1.0, 6.0),
            cut_per_flange_mm=rng.uniform(2.0, 10.0),
            least_cut_mm=log_uniform(rng, 1.0, 6.0),
        )


class History(NamedTuple):
    lives: Life  # every life of every wheel, in order of wheel and then day; the first from day -1
    exchanged: Array  # [life]: it began with a new wheel


def maintain(depot: Depot, wear: Wear, exposure: Array, trains: int, rng: Generator) -> History:
    """Run the depot through each day of `exposure`. Wheels are cut as a day begins."""
    wheels = exposure.shape[1]
    per_train = wheels // trains
    together = WHEELS_IN.get(depot.turns_together, per_train)
    life = _first_lives(depot, wear, exposure, per_train, rng)
    lives, exchanges = [life.take(life.wheel)], [np.zeros(wheels, bool)]
    scheduled_km = life.exposure[:, KM] + depot.schedule_km
    for day, exposed in enumerate(exposure):
        sizes = worn_sizes(wear, life, exposed)
        has_slot = np.repeat(rng.random(wheels // together) < 1 / depot.wait_days, together)
        worn = _across(np.any, _slack(depot, sizes) < depot.margin_mm, together) & has_slot
        flat = np.repeat(rng.random(wheels // 2) < depot.flats_per_year / YEAR_DAYS, 2)
        scheduled = exposed[:, KM] > scheduled_km
        scheduled_km[scheduled] += depot.schedule_km
        if (due := worn | flat | scheduled).any():
            cut, exchanged, after = _cut(depot, sizes, due, rng)
            begun = _begin(wear, np.flatnonzero(cut), day, after[cut], exposed[cut], rng)
            for current, new in zip(life, begun, strict=True):
                current[cut] = new
            lives.append(begun)
            exchanges.append(exchanged[cut])
    joined = Life(*map(np.concatenate, zip(*lives, strict=True)))
    order = np.argsort(joined.wheel, kind="stable")
    return History(joined.take(order), np.concatenate(exchanges)[order])


def _first_lives(depot: Depot, wear: Wear, exposure: Array, per_train: int, rng: Generator) -> Life:
    """When records begin, each train is somewhere in its wheels' life, and between two turnings."""
    wheels = exposure.shape[1]
    spent, age = np.repeat(rng.random((2, wheels // per_train)), per_train, axis=1)
    per_km = exposure[-1] / exposure[-1, :, KM].mean()
    per_km[:, KM] = 1
    lasts_km = min(mm / per_km[:, kind].mean() for kind, mm in FIRST_WEAR_MM.items())
    past = per_km * (age * min(lasts_km, depot.schedule_km))[:, None]
    to_wear = depot.new_diameter_mm - depot.scrap_diameter_mm
    diameter = depot.new_diameter_mm - 0.7 * to_wear * spent**2
    sizes = _profile(depot, diameter, np.full(wheels, depot.new_thickness_mm), rng)
    return _begin(wear, np.arange(wheels), -1, sizes, -past, rng)


def _begin(
    wear: Wear, wheel: Array, day: int, sizes: Array, exposed: Array, rng: Generator
) -> Life:
    severity = np.repeat(np.exp(rng.normal(0, wear.life_spread, (len(wheel) // 2, 3))), 2, axis=0)
    severity[:, KM] = 1
    return Life(wheel, np.full(len(wheel), day), sizes, exposed, severity)


def _slack(depot: Depot, sizes: Array) -> Array:
    """How many mm each wheel has left to its nearest limit."""
    diameter, thickness = sizes[:, DIAMETER], sizes[:, THICKNESS]
    slacks = [
        diameter - depot.scrap_diameter_mm,
        thickness - depot.thinnest_mm,
        THICKEST_MM - thickness,
        depot.highest_mm - sizes[:, HEIGHT],
        sizes[:, QR] - LEAST_QR_MM,
        depot.flange_difference_mm - _across(np.ptp, thickness, 2),
        *(mm - _across(np.ptp, diameter, wheels) for wheels, mm in _matched(depot)),
    ]
    return np.asarray(np.min(slacks, axis=0))


def _cut(depot: Depot, sizes: Array, due: Array, rng: Generator) -> tuple[Array, Array, Array]:
    """Which wheels get a new profile, partners included; which are exchanged; the sizes after."""
    thinnest = _across(np.min, sizes[:, THICKNESS], 2)
    thickness = np.clip(
        thinnest + depot.restores_mm * due,
        depot.thinnest_mm + LEAST_FLANGE_TO_WEAR_MM,
        depot.new_thickness_mm,
    )
    cut_mm = np.maximum(depot.cut_per_flange_mm * (thickness - thinnest), depot.least_cut_mm)
    after_cut = _across(np.min, sizes[:, DIAMETER], 2) - cut_mm
    diameter = np.where(due, after_cut, sizes[:, DIAMETER])
    for wheels, mm in reversed(_matched(depot)):
        largest = _across(np.min, diameter, wheels) + mm / 2
        dragged = _across(np.any, due, wheels) & _across(np.any, diameter > largest, 2)
        diameter = np.where(dragged, np.minimum(after_cut, _across(np.min, largest, 2)), diameter)
        due = due | dragged
    spent = due & (diameter < depot.scrap_diameter_mm + WORTH_TURNING_MM)
    exchanged = _across(np.any, spent, _matched(depot)[-1][0])
    diameter[exchanged], thickness[exchanged] = depot.new_diameter_mm, depot.new_thickness_mm
    return due | exchanged, exchanged, _profile(depot, diameter, thickness, rng)


def _profile(depot: Depot, diameter: Array, thickness: Array, rng: Generator) -> Array:
    sizes = np.stack(np.broadcast_arrays(diameter, thickness, NEW_HEIGHT_MM, depot.new_qr_mm), 1)
    return np.asarray(sizes + rng.uniform(-LATHE_TOLERANCE_MM, LATHE_TOLERANCE_MM, sizes.shape))


def _matched(depot: Depot) -> list[tuple[int, float]]:
    """The groups of wheels whose diameters are kept together, smallest first, and how closely."""
    groups = [(WHEELS_IN[scope], mm) for scope, mm in DIAMETER_DIFFERENCE_MM.items()]
    return groups if depot.matches_diameters else groups[:1]


def _across(reduce: Callable[..., Array], values: Array, wheels: int) -> Array:
    """Reduce each group of neighbouring wheels, and give each wheel its group's result."""
    # Transposed, as NumPy reduces a few long rows much faster than many short ones.
    return np.repeat(reduce(values.reshape(-1, wheels).T.copy(), axis=0), wheels)
