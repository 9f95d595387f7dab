"""Alerts about a wheel that wears much faster than usual, reviewed as predictions are."""

from collections.abc import Iterator, Mapping

import numpy as np

from railcast.alerts import WheelAlert
from railcast.common import Array
from railcast.wheels.alerting import Alerter
from railcast.wheels.assessment import Assessment
from railcast.wheels.forecast import Outlook
from railcast.wheels.layout import NAMES, QR, SIDES, YEAR_DAYS, known_day
from railcast.wheels.predictions import same_cycle
from railcast.wheels.readings import QUANTITIES
from railcast.wheels.tracker import RESTORED, USUAL_RATE
from railcast.wheels.trends import MEDIUM

SLOWEST_USUAL = np.array([0.002, 0.002, 0.001, 0.002])  # mm a day; a multiple of less is no harm
BEDDING_IN = np.array([0.005, 0.02, 0.0025, 0.02])  # mm a day that a fresh profile may add
BEDDING_IN_DAYS = 150.0
REVIEW_SIGMAS, SURE_SIGMAS = 3.0, 6.0


def fast_wear(
    alerter: Alerter, train: Assessment, fleet_rates: Mapping[str, float]
) -> Iterator[WheelAlert]:
    fleet = np.array([fleet_rates.get(name, np.nan) for name in QUANTITIES])
    factor, turned = train.settings.fast_wear_factor, train.now.tracker.turned
    rate, error, usual, most = _compare(train.now, fleet, factor)
    fast = rate - SURE_SIGMAS * error > most
    for review in train.reviews:
        rate_then, error_then, _, most_then = _compare(review, fleet, factor)
        current = same_cycle(review.tracker.turned, turned)[:, None, None]
        fast |= current & (rate_then - REVIEW_SIGMAS * error_then > most_then)

    fast[..., QR] = False  # it follows the flange's thickness
    for wheelset, side, quantity in np.argwhere(fast & np.isfinite(rate + most)):
        yearly = (YEAR_DAYS * each[wheelset, side, quantity] for each in (rate, usual, most))
        value, typical, limit = (round(float(mm), 1) for mm in yearly)
        yield alerter.alert(
            "fast_wear",
            f"{QUANTITIES[quantity].removesuffix('_mm')}_rate",
            train.layout.axle.places[wheelset]._replace(side=SIDES[side]),
            quantity,
            [known_day(turned[wheelset])],
            f"{NAMES[quantity]} is wearing {value:g} mm a year, where {typical:g} is usual",
            value=value,
            limit=limit,
            unit="mm/year",
        )


def _compare(outlook: Outlook, fleet: Array, factor: float) -> tuple[Array, ...]:
    """Each size's own rate of wear of late, its error, the usual rate, and the most that is."""
    tracker = outlook.tracker
    sxx, sxy = (sums[MEDIUM] for sums in outlook.trend.own)
    sxx = np.where(sxx > 1, sxx, np.nan)
    rate, error = -RESTORED * sxy / sxx, np.sqrt(tracker.noise / sxx)
    in_train = _median(np.where(error < np.abs(USUAL_RATE), rate, np.nan))
    usual = np.maximum(np.fmin(in_train, fleet), SLOWEST_USUAL)
    newness = np.nan_to_num(np.exp((tracker.turned - tracker.day) / BEDDING_IN_DAYS))
    most = factor * (usual + BEDDING_IN * newness[:, None, None])
    return np.broadcast_arrays(rate, error, usual, most)


def _median(rates: Array) -> Array:
    """For each quantity, over the wheels whose rate is known; NaN, with no warning, if none is."""
    ordered = np.sort(rates.reshape(-1, len(QUANTITIES)), axis=0)  # NaN goes last
    middle = np.maximum((~np.isnan(ordered)).sum(axis=0) - 1, 0) // 2
    return ordered[middle, range(len(QUANTITIES))]
