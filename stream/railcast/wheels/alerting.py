"""Wheel alerts: how each is named and worded, and which have changed since the last step."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from railcast.alerts import WheelAlert, WheelKind, alert_id
from railcast.wheels.breaches import Episode
from railcast.wheels.layout import Place, date_of, time_of
from railcast.wheels.limits import Check
from railcast.wheels.readings import QUANTITIES


@dataclass(frozen=True)
class Alerter:
    """What the alerts of one step have in common."""

    train: str
    model: str
    revision: int
    time: datetime  # of the train's newest reading

    def alert(
        self,
        kind: WheelKind,
        rule: str,
        place: Place,
        quantity: int,
        days: Iterable[int | None],
        words: str,
        **fields: Any,
    ) -> WheelAlert:
        """`days` tell this alert from others about the same rule and place."""
        dates = (None if day is None else date_of(day) for day in days)
        usual = {"state": "firing", "severity": "warning", "source": "measured", "unit": "mm"}
        return WheelAlert(
            id=alert_id("wheel", self.train, *place, kind, rule, *dates),
            revision=self.revision,
            kind=kind,
            rule=rule,
            summary=f"{self.train} {place}".strip() + f": {words}",
            model=self.model,
            train=self.train,
            quantity=QUANTITIES[quantity],
            **place._asdict(),
            **{**usual, "time": self.time, **fields},
        )

    def of_episode(self, episode: Episode, check: Check) -> WheelAlert:
        is_breach = episode.kind == "breach"
        value = f"{check.subject} {'reached' if is_breach else 'read as'} {episode.value:g} mm"
        past = f"{'over' if check.sign > 0 else 'under'} its limit of {episode.limit:g}"
        opened = date_of(episode.opened)
        return self.alert(
            episode.kind,
            episode.rule,
            episode.place,
            check.quantity,
            [episode.turned] if is_breach else [episode.turned, episode.opened],
            f"{value}, {past}" + (f", from {opened}" if is_breach else "; measure it again"),
            state="resolved" if episode.ended else "firing",
            severity="critical" if is_breach else "warning",
            value=episode.value,
            limit=episode.limit,
            time=time_of(episode.second),
            **dict.fromkeys(("earliest_date", "likely_date"), opened if is_breach else None),
        )

    def changes(
        self, published: Sequence[WheelAlert], current: Iterable[WheelAlert]
    ) -> tuple[list[WheelAlert], list[WheelAlert]]:
        """What to publish, and each current alert as it then stands published."""
        earlier = {alert.id: alert for alert in published}
        changed, standing = [], []
        for alert in {alert.id: alert for alert in current}.values():
            before = earlier.pop(alert.id, None)
            if before and replace(before, revision=self.revision) == alert:
                standing.append(before)
            else:
                changed.append(alert)
                standing.append(alert)
        changed += [
            replace(alert, state="resolved", revision=self.revision, time=self.time)
            for alert in earlier.values()
            if alert.state == "firing"
        ]
        return changed, standing
