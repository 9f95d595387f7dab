"""The `[ride]` table of the config."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

import msgspec

from railcast.settings import Preset, Settings


class RideSettings(Settings, frozen=True, kw_only=True):
    model: Path | None = None  # by default the one that ships
    models: dict[str, Path] = msgspec.field(default_factory=dict)  # by vehicle, as "CRH380-*"
    profile: Preset = msgspec.field(default_factory=lambda: Preset("ride-levels"))
    advice_ration: Annotated[int, msgspec.Meta(ge=0)] = 20  # defects sure of advice in 1,000 km

    def model_for(self, vehicle: str) -> Path | None:
        """The model of the first pattern that matches, or else the general one."""
        matches = (path for pattern, path in self.models.items() if fnmatchcase(vehicle, pattern))
        return next(matches, self.model)
