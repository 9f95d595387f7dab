"""Alerts, as files and Kafka both carry them.

An id says what an alert is about and is the same after a replay. A revision grows with the
input. So a consumer that keeps the highest revision of each id has dropped every repeat.
"""

from collections.abc import Iterable
from datetime import date, datetime
from typing import Literal, TypeVar, get_args
from urllib.parse import quote

import msgspec

Severity = Literal["info", "warning", "critical"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)  # mildest first
Source = Literal["predicted", "measured"]

RideKind = Literal["acceleration", "comfort", "sensor", "suspension", "drift"]
WheelKind = Literal["breach", "predicted_breach", "remeasure", "fast_wear", "not_assessed"]


class Alert(msgspec.Struct, frozen=True, kw_only=True, tag_field="subject"):
    """What all alerts have."""

    format: int = 1
    id: str
    revision: int
    severity: Severity
    state: Literal["firing", "resolved"]
    summary: str  # one sentence for a person
    rule: str
    value: float | None
    limit: float | None
    unit: str
    source: Source
    model: str


class RideAlert(Alert, frozen=True, kw_only=True, tag="ride"):
    """A place on a line. Passing a defect does not mend it: its alert closes but stays firing."""

    kind: RideKind
    vehicle: str
    run: str
    line: str | None
    track: str | None
    start_m: float
    end_m: float
    peak_m: float
    speed_kmh: float | None
    closed: bool  # the vehicle has passed it, and no further revision follows
    axis: str | None = None
    level: str | None = None
    time: datetime | None = None
    latitude: float | None = None
    longitude: float | None = None
    what_if_kmh: float | None = None
    reference_coach: bool = False  # predicted for the shipped coach, not for the user's vehicle
    out_of_range: bool = False  # the input was outside what the model was trained on
    blamed_channel: str | None = None
    advisory_speed_kmh: float | None = None


class WheelAlert(Alert, frozen=True, kw_only=True, tag="wheel"):
    """A wheel; or an axle, a bogie, a car or a train, where the narrower names are null."""

    kind: WheelKind
    train: str
    car: str | None
    bogie: str | None
    axle: str | None
    side: str | None
    quantity: str
    time: datetime  # of the newest reading behind it
    earliest_date: date | None = None
    likely_date: date | None = None


A = TypeVar("A", bound=Alert)


def alert_id(*parts: object) -> str:
    """Join what an alert is about, escaped so that different parts never give the same id."""
    return "/".join("" if part is None else quote(str(part), safe="") for part in parts)


def newest(alerts: Iterable[A]) -> list[A]:
    """The highest revision of each alert, in the order that they first appeared."""
    kept: dict[str, A] = {}
    for alert in alerts:
        if alert.id not in kept or alert.revision > kept[alert.id].revision:
            kept[alert.id] = alert
    return list(kept.values())


def gravity(alert: Alert) -> tuple[bool, int, float]:
    """A key by which the worst alert sorts last: firing, most severe, furthest past its limit."""
    excess = abs(alert.value / alert.limit - 1) if alert.value is not None and alert.limit else 0
    return alert.state == "firing", SEVERITIES.index(alert.severity), excess
