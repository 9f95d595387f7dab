"""Were breaches foretold in time, and did foretold breaches come?"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from railcast.alerts import WheelAlert
from railcast.wheels.layout import Place, day_of

NOTICE_DAYS = 30  # a warning must come this long before its breach
SUDDEN_DAYS = 60  # but cannot, this soon after the lathe or the start of the record
GRACE_DAYS = 90  # a warning is false if the wheel runs this long past the warning's horizon


class Subject(NamedTuple):
    rule: str
    place: Place

    @classmethod
    def of(cls, alert: WheelAlert) -> "Subject":
        return cls(alert.rule, Place(alert.car, alert.bogie, alert.axle, alert.side))


@dataclass
class Timeline:
    """What happened to one train, in days."""

    first: int
    last: int
    warnings: dict[str, tuple[Subject, int, int]] = field(default_factory=dict)  # from, until
    breaches: dict[str, tuple[Subject, int]] = field(default_factory=dict)
    turnings: list[tuple[Place, int]] = field(default_factory=list)
    _handed_over: dict[str, str] = field(default_factory=dict)  # from a breach to its warning

    def note(self, day: int, alerts: Sequence[WheelAlert]) -> None:
        """Take in the alerts that changed by `day`."""
        for alert in (each for each in alerts if each.kind == "predicted_breach"):
            self._sound(alert.id, alert, day)
        for alert in (each for each in alerts if each.kind == "breach"):
            subject = Subject.of(alert)
            self.breaches.setdefault(alert.id, (subject, day_of(alert.likely_date or alert.time)))
            # Readings may show a breach a little before it is true; the warning runs on in it.
            for name, (warned, _, until) in self.warnings.items():
                if warned == subject and until == day:
                    self._handed_over[alert.id] = name
            if alert.id in self._handed_over:
                self._sound(self._handed_over[alert.id], alert, day)

    def _sound(self, name: str, alert: WheelAlert, day: int) -> None:
        _, start, _ = self.warnings.get(name, (None, day, day))
        self.warnings[name] = (
            Subject.of(alert),
            start,
            self.last if alert.state == "firing" else day,
        )

    def lead_times(self) -> Iterable[int | None]:
        """For each breach, the days of warning; None if it came too soon after a fresh start."""
        for subject, day in self.breaches.values():
            starts = [
                start
                for warned, start, until in self.warnings.values()
                if warned == subject and start <= day <= until
            ]
            fresh = max([self.first, *(n for n in self._turnings(subject.place) if n <= day)])
            yield day - min(starts, default=day) if day - fresh >= SUDDEN_DAYS else None

    def outcomes(self, horizon_days: int) -> Iterable[bool | None]:
        """For each warning, whether it came true; None if the lathe or the record's end hid it."""
        for subject, start, _ in self.warnings.values():
            deadline = start + horizon_days + GRACE_DAYS
            turnings = self._turnings(subject.place)
            fresh = max([self.first, *(n for n in turnings if n <= start)])
            hidden = min([self.last, *(n for n in turnings if n > start)])
            days = [day for breached, day in self.breaches.values() if breached == subject]
            if any(fresh <= day <= min(deadline, hidden) for day in days):
                yield True
            else:
                yield False if hidden > deadline else None

    def _turnings(self, place: Place) -> list[int]:
        return [
            day
            for wheelset, day in self.turnings
            if all(name in (None, own) for name, own in zip(place[:3], wheelset, strict=False))
        ]


def summarise(timelines: Sequence[Timeline], horizon_days: int) -> pl.DataFrame:
    """One row of counts. Shares leave out the breaches and the warnings that cannot be judged."""
    leads = [lead for timeline in timelines for lead in timeline.lead_times()]
    outcomes = [outcome for timeline in timelines for outcome in timeline.outcomes(horizon_days)]
    judged = np.array([lead for lead in leads if lead is not None])
    true, false = outcomes.count(True), outcomes.count(False)
    row = {
        "breaches": len(leads),
        "sudden": leads.count(None),
        "missed": (judged < NOTICE_DAYS).sum(),
        "warned_share": (judged >= NOTICE_DAYS).mean() if len(judged) else None,
        "median_lead_days": np.median(judged) if len(judged) else None,
        "warnings": len(outcomes),
        "unknown": outcomes.count(None),
        "false": false,
        "false_share": false / (true + false) if true + false else None,
    }
    return pl.DataFrame([row])
