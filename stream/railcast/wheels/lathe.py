"""What the lathe must do to a wheelset: the cut, and the partners that the cut drags in."""

import math
from typing import NamedTuple

import numpy as np

from railcast.common import Array
from railcast.wheels.assessment import Assessment
from railcast.wheels.layout import DIAMETER, SIDES, THICKNESS, Place
from railcast.wheels.limits import Check, DifferenceCheck
from railcast.wheels.readings import QUANTITIES


class Job(NamedTuple):
    action: str
    cut_mm: float  # of diameter
    diameter_after_mm: float
    partners: list[Place]


def job_for(train: Assessment, wheelset: int, check: Check, sizes: Array) -> Job:
    """The work that `check` calls for, when the train's wheels have these `sizes`."""
    profile, diameters = train.profile, sizes[..., DIAMETER]
    largest = np.fmax(*diameters[wheelset])
    cuts = _flange_cuts(train, sizes[wheelset])
    after = np.fmin(*(diameters[wheelset] - cuts))  # both wheels come off the lathe alike
    if isinstance(check, DifferenceCheck) and check.quantity == DIAMETER:
        group = check.groups.of_wheel[wheelset * len(SIDES)]
        smallest = np.fmin.reduce(diameters.ravel()[check.groups.of_wheel == group])
        after = np.fmin(after, smallest + check.most[group] / 2)

    worn_out = check.scope == "wheel" and check.quantity == DIAMETER
    if worn_out or (after < profile.least_diameter_mm and not profile.misfits(largest)):
        apart = np.abs(diameters - profile.new_diameter_mm)
        return Job("replace", math.nan, profile.new_diameter_mm, _partners(train, wheelset, apart))
    cut = np.fmax(largest - after, cuts.max())
    return Job("turn", cut, after, _partners(train, wheelset, diameters - after))


def _flange_cuts(train: Assessment, sizes: Array) -> Array:
    """For each side, the cut that brings its flange back to the reserve above its limit."""
    settings = train.settings
    thinnest, _ = train.profile.limits(QUANTITIES[THICKNESS], sizes[:, DIAMETER])
    lacking = thinnest + settings.flange_reserve_mm - sizes[:, THICKNESS]
    return np.asarray(np.fmax(lacking * settings.cut_per_flange_mm, settings.least_cut_mm))


def _partners(train: Assessment, wheelset: int, apart: Array) -> list[Place]:
    """The others that would be too far from `wheelset`, given how far each wheel would be."""
    dragged = np.zeros(apart.size, bool)
    for check in train.checks:
        if isinstance(check, DifferenceCheck) and check.scope != "axle":
            group = check.groups.of_wheel[wheelset * len(SIDES)]
            dragged |= (check.groups.of_wheel == group) & (apart.ravel() > check.most[group])
    others = np.flatnonzero(dragged.reshape(apart.shape).any(axis=1))
    return [train.layout.axle.places[n] for n in others if n != wheelset]
