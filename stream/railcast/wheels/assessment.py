"""All that one step knows of a train, for its alerts, its work list and its findings to share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from railcast.wheels.breaches import Episode
from railcast.wheels.forecast import Outlook
from railcast.wheels.layout import Layout, Place
from railcast.wheels.limits import Check
from railcast.wheels.profile import Profile
from railcast.wheels.settings import WheelSettings


@dataclass(frozen=True)
class Assessment:
    name: str
    layout: Layout
    profile: Profile
    settings: WheelSettings
    checks: Sequence[Check]
    episodes: Sequence[Episode]
    reviews: Sequence[Outlook]
    now: Outlook

    @cached_property
    def breached(self) -> set[tuple[str, Place]]:
        """The rules that are broken now, and where."""
        return {(e.rule, e.place) for e in self.episodes if e.kind == "breach" and not e.ended}
