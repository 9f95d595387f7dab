"""A profile: the limits that a railway sets on its wheels, read from a TOML file."""

import math
from typing import Annotated

import msgspec
import numpy as np

from railcast.common import Array
from railcast.settings import Settings
from railcast.wheels.readings import QUANTITIES
from railcast.wheels.settings import Millimetres, WheelSettings

Quantity = Annotated[str, msgspec.Meta(pattern=f"^({'|'.join(QUANTITIES)})$")]

MISFIT_MM = 30.0  # wheels this far outside a profile's diameters are of another type


class Range(Settings, frozen=True):
    min: float = math.nan  # every comparison with NaN is false, so NaN is no limit
    max: float = math.nan

    def __post_init__(self) -> None:
        if self.min >= self.max:
            raise ValueError("min must be less than max")


NO_LIMITS = Range()


class Band(Settings, frozen=True):
    """Limits that replace the profile's own for smaller wheels."""

    up_to_diameter_mm: float
    limits: dict[Quantity, Range]


class Differences(Settings, frozen=True):
    axle_diameter_mm: Millimetres = math.nan
    bogie_diameter_mm: Millimetres = math.nan
    car_diameter_mm: Millimetres = math.nan
    axle_flange_thickness_mm: Millimetres = math.nan


class Profile(Settings, frozen=True, kw_only=True):
    name: str
    source: str
    new_diameter_mm: float = math.nan
    ranges: dict[Quantity, Range] = msgspec.field(name="limits")
    bands: tuple[Band, ...] = ()
    differences: Differences = Differences()

    def __post_init__(self) -> None:
        if not math.isnan(self.ranges.get("diameter_mm", NO_LIMITS).max):
            raise ValueError("a diameter has no max: give the size when new as new_diameter_mm")

    @property
    def least_diameter_mm(self) -> float:
        return self.ranges.get("diameter_mm", NO_LIMITS).min

    def limits(self, quantity: str, diameter_mm: Array | float) -> tuple[Array, Array]:
        """The least and the most that `quantity` may be on wheels of this diameter."""
        usual = self.ranges.get(quantity, NO_LIMITS)
        low, high = (np.full(np.shape(diameter_mm), end) for end in (usual.min, usual.max))
        for band in sorted(self.bands, key=lambda band: -band.up_to_diameter_mm):
            if limits := band.limits.get(quantity):
                fits = diameter_mm <= band.up_to_diameter_mm
                low, high = np.where(fits, limits.min, low), np.where(fits, limits.max, high)
        return low, high

    def misfits(self, diameter_mm: Array) -> Array:
        """Whether a train with this mean diameter plainly has another type of wheel."""
        too_large = diameter_mm > self.new_diameter_mm + MISFIT_MM
        return too_large | (diameter_mm < self.least_diameter_mm - MISFIT_MM)


def load_profile(settings: WheelSettings) -> Profile:
    profile = settings.profile.load(Profile)
    if settings.flange_difference_mm is None:
        return profile
    differences = msgspec.structs.replace(
        profile.differences, axle_flange_thickness_mm=settings.flange_difference_mm
    )
    return msgspec.structs.replace(profile, differences=differences)
