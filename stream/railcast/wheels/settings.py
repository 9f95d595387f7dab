"""The `[wheels]` table of the config."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta

from railcast.settings import Preset, Settings

Days = Annotated[int, Meta(ge=1, le=365)]
Millimetres = Annotated[float, Meta(ge=0, le=100)]

METRO = Preset("metro")


class WheelSettings(Settings, frozen=True, kw_only=True):
    model: Path | None = None  # the shipped one
    profile: Preset = METRO
    flange_difference_mm: Millimetres | None = None  # left to right; overrides the profile's

    warning_days: Days = 90  # a breach predicted this soon is a warning
    critical_days: Days = 30
    fast_wear_factor: Annotated[float, Meta(gt=1)] = 2.5  # times the usual rate
    unmeasured_days: Annotated[int, Meta(ge=1)] = 45

    cut_per_flange_mm: Millimetres = 9.0  # of diameter, for each mm of thickness restored
    flange_reserve_mm: Millimetres = 2.0  # the lathe leaves a flange this far above its limit
    least_cut_mm: Millimetres = 2.0

    def __post_init__(self) -> None:
        if self.critical_days > self.warning_days:
            raise ValueError("critical_days must not exceed warning_days")
