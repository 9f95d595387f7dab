"""Alerts about what is coming: a limit that will be passed, and a wheel that wears too fast.

A forecast moves a little with every reading, and an alert must not flap with it. Nor may it depend
on how readings were batched. So each is judged on the stored history alone: at a review, the first
day with readings in each period, by the likely outcome; between reviews, only by a sure one. The
verdict of a review holds for as long as its readings are recent, or until the wheel is turned.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from railcast.alerts import WheelAlert
from railcast.common import Array
from railcast.wheels.alerting import Alerter
from railcast.wheels.forecast import Outlook
from railcast.wheels.layout import NAMES, QR, YEAR_DAYS, Layout, Place, by_wheel, date_of, known_day
from railcast.wheels.limits import Check
from railcast.wheels.readings import QUANTITIES
from railcast.wheels.settings import WheelSettings
from railcast.wheels.tracking import RESTORED, USUAL_RATE
from railcast.wheels.trends import MEDIUM

SLOWEST_USUAL = np.array([0.002, 0.002, 0.001, 0.002])  # mm a day; a multiple of less is no harm
BEDDING_IN = np.array([0.005, 0.02, 0.0025, 0.02])  # mm a day that a fresh profile may add
BEDDING_IN_DAYS = 150.0
REVIEW_SIGMAS, SURE_SIGMAS = 3.0, 6.0


def predicted_breaches(
    alerter: Alerter,
    checks: Sequence[Check],
    reviews: Sequence[Outlook],
    now: Outlook,
    breached: Collection[tuple[str, Place]],
    settings: WheelSettings,
) -> Iterator[WheelAlert]:
    today = now.tracker.day
    fans = np.stack([_confirmed_fan(outlook) for outlook in (*reviews, now)], axis=2)
    turnings = np.stack([outlook.tracker.turned for outlook in (*reviews, now)])
    for check in checks:
        earliest, likely, latest = check.days_to_limit(fans)
        turned = check.latest_turning(turnings)
        judged = np.concatenate([likely[:-1], latest[-1:]])
        soonest = np.where(_same_cycle(turned), judged, np.inf).min(axis=0)
        due = np.flatnonzero((soonest <= settings.warning_days) & np.isfinite(earliest[-1]))
        if not len(due):
            continue
        value, limit = check.value(fans[1, 0, -1]), check.limit(fans[1, 0, -1])
        for n in due:
            place = check.groups.places[n]
            if (check.rule, place) in breached:
                continue
            first = date_of(today + earliest[-1, n])
            date = date_of(today + likely[-1, n]) if np.isfinite(likely[-1, n]) else None
            when = f"about {date}, at the earliest {first}" if date else f"from {first}"
            yield alerter.alert(
                "predicted_breach",
                check.rule,
                place,
                check.quantity,
                [known_day(turned[-1, n])],
                f"{check.subject} {value[n]:.1f} mm will pass its limit of {limit[n]:g} {when}",
                severity="critical" if soonest[n] <= settings.critical_days else "warning",
                source="predicted",
                value=value[n].round(2).item(),
                limit=limit[n].item(),
                earliest_date=first,
                likely_date=date,
            )


def fast_wear(
    alerter: Alerter,
    layout: Layout,
    reviews: Sequence[Outlook],
    now: Outlook,
    fleet_rates: Mapping[str, float],
    settings: WheelSettings,
) -> Iterator[WheelAlert]:
    outlooks = (*reviews, now)
    rates, errors = np.stack([_measured_wear(outlook) for outlook in outlooks], axis=1)
    turned = np.stack([outlook.tracker.turned for outlook in outlooks])
    age = np.array([outlook.tracker.day for outlook in outlooks])[:, None] - turned
    bedding_in = BEDDING_IN * np.nan_to_num(np.exp(-age / BEDDING_IN_DAYS))[..., None, None]
    usual = _usual_rates(np.where(errors < np.abs(USUAL_RATE), rates, np.nan), fleet_rates)
    most = settings.fast_wear_factor * (usual[:, None, None] + bedding_in)
    sigmas = np.array([REVIEW_SIGMAS] * len(reviews) + [SURE_SIGMAS])[:, None, None, None]
    fast = ((rates - sigmas * errors > most) & _same_cycle(turned)[..., None, None]).any(axis=0)

    for quantity in range(QR):  # qR follows the flange's thickness
        yearly = (
            by_wheel(np.stack(np.broadcast_arrays(rates[-1], most[-1]))[..., quantity]) * YEAR_DAYS
        )
        for wheel in np.flatnonzero(by_wheel(fast[..., quantity]) & np.isfinite(yearly).all(0)):
            rate, limit = yearly[:, wheel].round(1).tolist()
            yield alerter.alert(
                "fast_wear",
                f"{QUANTITIES[quantity].removesuffix('_mm')}_rate",
                layout.wheel.places[wheel],
                quantity,
                [known_day(turned[-1, wheel // 2])],
                f"{NAMES[quantity]} is wearing {rate:g} mm a year, "
                f"where {usual[-1, quantity] * YEAR_DAYS:.1f} is usual",
                value=rate,
                limit=limit,
                unit="mm/year",
            )


def _confirmed_fan(outlook: Outlook) -> Array:
    """The first reading after the lathe may be a glitch, so nothing is predicted from it alone."""
    tracker = outlook.tracker
    return np.where(tracker.unconfirmed == 1, np.nan, outlook.assessed_fan(tracker.day))


def _measured_wear(outlook: Outlook) -> tuple[Array, Array]:
    """Each size's own rate of late, positive as it wears, and the standard error of that."""
    sxx, sxy = (sums[MEDIUM] for sums in outlook.trend.own)
    sxx = np.where(sxx > 1, sxx, np.nan)
    return -RESTORED * sxy / sxx, np.sqrt(outlook.tracker.noise / sxx)


def _same_cycle(turned: Array) -> Array:
    """Which outlooks have the same latest turning as the last of them."""
    return np.asarray(np.isnan(turned[-1]) | (turned == turned[-1]))


def _usual_rates(rates: Array, fleet_rates: Mapping[str, float]) -> Array:
    """[outlook, quantity]: the train's median, or the fleet's if the model knows a lower one."""
    ordered = np.sort(rates.reshape(len(rates), -1, len(QUANTITIES)), axis=1)  # NaN goes last
    middle = (~np.isnan(ordered)).sum(axis=1, keepdims=True) // 2
    median = np.take_along_axis(ordered, middle, axis=1)[:, 0]
    fleet = [fleet_rates.get(name, np.nan) for name in QUANTITIES]
    return np.asarray(np.maximum(np.fmin(median, fleet), SLOWEST_USUAL))
