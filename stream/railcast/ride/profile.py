"""A profile: the rules that raise ride alerts. To add a rule, add a table to its TOML file."""

from typing import Annotated, Literal

import msgspec

from railcast.alerts import Severity
from railcast.ride.indices import INDICES
from railcast.settings import Settings

HIGHEST_HZ = 80


class Level(Settings, frozen=True, kw_only=True):
    name: str
    limit: Annotated[float, msgspec.Meta(gt=0)]
    severity: Severity


class BandLevel(Level, frozen=True, kw_only=True):
    """A limit in m/s² on a band, which starts at 0 if it is a low-pass."""

    band_hz: tuple[float, float]
    advise: bool = False  # an advisory speed is one that keeps under this level

    def __post_init__(self) -> None:
        if not 0 <= self.band_hz[0] < self.band_hz[1] <= HIGHEST_HZ:
            raise ValueError(f"band_hz must rise, and lie within 0 to {HIGHEST_HZ} Hz")


class AccelerationRule(Settings, frozen=True, kw_only=True):
    name: str
    axis: Literal["vertical", "lateral", "longitudinal"]
    measure: Literal["peak", "peak-to-peak"]
    levels: Annotated[list[BandLevel], msgspec.Meta(min_length=1)]  # mildest first


class ComfortRule(Settings, frozen=True, kw_only=True):
    name: str
    index: str
    unit: str = ""
    levels: Annotated[list[Level], msgspec.Meta(min_length=1)]  # mildest first

    def __post_init__(self) -> None:
        if self.index not in INDICES:
            raise ValueError(f"index must be one of {', '.join(INDICES)}")


class RideProfile(Settings, frozen=True, kw_only=True):
    name: str
    source: str  # where the figures come from, and whether they were verified
    acceleration: Annotated[list[AccelerationRule], msgspec.Meta(min_length=1)]
    comfort: list[ComfortRule] = msgspec.field(default_factory=list)

    def __post_init__(self) -> None:
        rules: list[AccelerationRule | ComfortRule] = [*self.acceleration, *self.comfort]
        if len({rule.name for rule in rules}) < len(rules):
            raise ValueError("two rules have the same name")
        for rule in rules:
            limits = [level.limit for level in rule.levels]
            if limits != sorted(limits):
                raise ValueError(f"the levels of {rule.name} must be listed mildest first")
