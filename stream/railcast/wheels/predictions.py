"""Alerts about a limit that will be passed.

A forecast moves a little with every reading, and an alert must not flap with it. Nor may it depend
on how readings were batched. So each is judged on the stored history alone: at a review, the first
day with readings in each period, by the likely outcome; between reviews, only by a sure one. The
verdict of a review holds for as long as its readings are recent, or until the wheel is turned.
"""

from collections.abc import Iterator

import numpy as np

from railcast.alerts import WheelAlert
from railcast.common import Array
from railcast.wheels.alerting import Alerter
from railcast.wheels.assessment import Assessment
from railcast.wheels.forecast import Outlook
from railcast.wheels.layout import date_of, known_day


def predicted_breaches(alerter: Alerter, train: Assessment) -> Iterator[WheelAlert]:
    reviews, now, settings = train.reviews, train.now, train.settings
    today = now.tracker.day
    fans = np.stack([_confirmed_fan(outlook) for outlook in (*reviews, now)], axis=2)
    turnings = np.stack([outlook.tracker.turned for outlook in (*reviews, now)])
    for check in train.checks:
        earliest, likely, latest = check.days_to_limit(fans)
        turned = check.latest_turning(turnings)
        judged = np.concatenate([likely[:-1], latest[-1:]])
        soonest = np.where(same_cycle(turned, turned[-1]), judged, np.inf).min(axis=0)
        due = np.flatnonzero((soonest <= settings.warning_days) & np.isfinite(earliest[-1]))
        if not len(due):
            continue
        value, limit = check.value(fans[1, 0, -1]), check.limit(fans[1, 0, -1])
        for n in due:
            place = check.groups.places[n]
            if (check.rule, place) in train.breached:
                continue
            first = date_of(today + earliest[-1, n])
            date = date_of(today + likely[-1, n]) if np.isfinite(likely[-1, n]) else None
            when = f"about {date}, at the earliest {first}" if date else f"from {first}"
            verb = "has probably passed" if likely[-1, n] == 0 else "will pass"
            yield alerter.alert(
                "predicted_breach",
                check.rule,
                place,
                check.quantity,
                [known_day(turned[-1, n])],
                f"{check.subject} {value[n]:.1f} mm {verb} its limit of {limit[n]:g} {when}",
                severity="critical" if soonest[n] <= settings.critical_days else "warning",
                source="predicted",
                value=value[n].round(2).item(),
                limit=limit[n].item(),
                earliest_date=first,
                likely_date=date,
            )


def _confirmed_fan(outlook: Outlook) -> Array:
    """The first reading after the lathe may be a glitch, so nothing is predicted from it alone."""
    tracker = outlook.tracker
    return np.where(tracker.unconfirmed, np.nan, outlook.assessed_fan(tracker.day))


def same_cycle(turned_then: Array, turned_now: Array) -> Array:
    return np.asarray(np.isnan(turned_now) | (turned_then == turned_now))
