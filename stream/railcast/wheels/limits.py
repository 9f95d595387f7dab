"""A profile's limits as checks on one train: how far past is each wheel or group, and when?"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from railcast.common import Array
from railcast.wheels.layout import (
    DIAMETER,
    NAMES,
    SIDES,
    THICKNESS,
    Groups,
    Layout,
    Scope,
    by_wheel,
    mean,
)
from railcast.wheels.model import HORIZONS_DAYS
from railcast.wheels.profile import Profile, Range
from railcast.wheels.readings import QUANTITIES

ROUNDING_MM = 1e-6  # a size on its limit is not past it, whatever binary fractions make of it
UNSHARED_SPREAD = 0.5  # of a wheel's forecast band; the rest moves its neighbours too


@dataclass(frozen=True)
class Check:
    """A limit on each wheel's size. `sizes` are always [..., wheelset, side, quantity]."""

    rule: str
    subject: str  # for a sentence
    quantity: int
    sign: int  # 1 for a most, -1 for a least
    scope: Scope
    groups: Groups
    profile: Profile

    def members(self, values: Array) -> Array:
        return by_wheel(values[..., self.quantity])

    def value(self, sizes: Array) -> Array:
        return self.members(sizes)

    def limit(self, sizes: Array) -> Array:
        diameter = by_wheel(sizes[..., DIAMETER])
        limit = self.profile.limits(QUANTITIES[self.quantity], diameter)[self.sign > 0]
        if self.quantity != DIAMETER:
            return limit
        return np.where(self.profile.misfits(mean(diameter, -1))[..., None], np.nan, limit)

    def excess(self, value: Array, limit: Array) -> Array:
        """In mm; positive past the limit."""
        return np.asarray(self.sign * (value - limit) - ROUNDING_MM)

    def band(self, fan: Array) -> Array:
        """The values at the worse end, the middle and the better end of a forecast's band."""
        return self.value(fan)[:: -self.sign]

    def days_to_limit(self, fan: Array) -> Array:
        """The earliest, likely and latest days [3, ..., group]; infinite if not within the fan."""
        excess = np.moveaxis(self.excess(self.band(fan), self.limit(fan[1, 0])), 1, -1)
        before, after = excess[..., :-1], excess[..., 1:]
        crossing = (before <= 0) & (after > 0)
        share = np.divide(before, before - after, out=np.full_like(before, np.inf), where=crossing)
        days = HORIZONS_DAYS[:-1] + share * np.diff(HORIZONS_DAYS)
        return np.where(excess[..., 0] > 0, 0, np.ceil(days.min(axis=-1)))

    def latest_turning(self, turned: Array) -> Array:
        """From each wheelset's day [..., wheelset] to each group's."""
        return self.groups.reduce(np.fmax, np.repeat(turned, len(SIDES), axis=-1))


@dataclass(frozen=True)
class DifferenceCheck(Check):
    """A limit on the largest less the smallest in each axle, bogie or car."""

    most: Array  # [group]; NaN where the readings do not name the group

    def value(self, sizes: Array) -> Array:
        wheels = self.members(sizes)
        return np.asarray(self.groups.reduce(np.fmax, wheels) - self.groups.reduce(np.fmin, wheels))

    def limit(self, sizes: Array) -> Array:
        return np.broadcast_to(self.most, (*sizes.shape[:-3], len(self.most)))

    def band(self, fan: Array) -> Array:
        half_width = self.groups.reduce(np.fmax, self.members(fan[2] - fan[0])) / 2
        middle, spread = self.value(fan[1]), UNSHARED_SPREAD * half_width
        return np.stack([middle + spread, middle, middle - spread])


def checks(profile: Profile, layout: Layout) -> Iterator[Check]:
    """One for each limit that `profile` sets."""
    yield from _range_checks(profile, layout)
    yield from _difference_checks(profile, layout)


def _range_checks(profile: Profile, layout: Layout) -> Iterator[Check]:
    tables = [profile.ranges, *(band.limits for band in profile.bands)]
    for quantity, name in enumerate(QUANTITIES):
        ranges = [table[name] for table in tables if name in table]
        for end, sign in zip(Range.__struct_fields__, (-1, 1), strict=True):
            if not all(math.isnan(getattr(limits, end)) for limits in ranges):
                rule = f"{name.removesuffix('_mm')}_{end}"
                yield Check(rule, NAMES[quantity], quantity, sign, "wheel", layout.wheel, profile)


def _difference_checks(profile: Profile, layout: Layout) -> Iterator[Check]:
    allowed = profile.differences
    differences: list[tuple[Scope, int, float]] = [
        ("axle", DIAMETER, allowed.axle_diameter_mm),
        ("bogie", DIAMETER, allowed.bogie_diameter_mm),
        ("car", DIAMETER, allowed.car_diameter_mm),
        ("axle", THICKNESS, allowed.axle_flange_thickness_mm),
    ]
    for scope, quantity, limit in differences:
        if not math.isnan(limit):
            rule = f"{scope}_{QUANTITIES[quantity].removesuffix('_mm')}_difference"
            subject, groups = f"{NAMES[quantity]} difference", getattr(layout, scope)
            most = np.where(
                [getattr(place, scope) is None for place in groups.places], np.nan, limit
            )
            yield DifferenceCheck(rule, subject, quantity, 1, scope, groups, profile, most)
