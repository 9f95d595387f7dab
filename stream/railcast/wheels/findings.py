"""Two lists for the planner: the turnings that were found, and what could not be assessed."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from railcast.alerts import WheelAlert
from railcast.wheels.alerting import Alerter
from railcast.wheels.layout import DIAMETER, NAMES, Layout, Place, mean
from railcast.wheels.limits import Check
from railcast.wheels.profile import Profile
from railcast.wheels.tracking import Track, Tracker

TURNINGS = pl.Schema(
    {
        **dict.fromkeys(("train", "car", "bogie", "axle"), pl.String()),
        "date": pl.Date(),
        "kind": pl.String(),
        "logged": pl.Boolean(),
        **dict.fromkeys(("diameter_before_mm", "diameter_after_mm"), pl.Float64()),
    }
)
NOT_ASSESSED = pl.Schema(dict.fromkeys(("train", "what", "reason"), pl.String()))

EXCHANGE_MM = 2.0  # a wheelset that grows this much is another one


def turnings(train: str, layout: Layout, track: Track) -> pl.DataFrame:
    rows = {}
    for n, wheelset in zip(*np.nonzero(track.cut), strict=True):
        later = np.fmax.reduce(track.size[n:, wheelset, :, DIAMETER], axis=1)
        before = np.fmax.reduce(track.before[n, wheelset]).round(2)
        after = later[np.isnan(later).argmin()].round(2)
        kind = "exchange" if after > before + EXCHANGE_MM else "turning"
        names = (train, *layout.axle.places[wheelset][:3], int(track.turned[n, wheelset]))
        rows[names] = (*names, kind, bool(track.passes.marked[n, wheelset]), before, after)
    return pl.DataFrame(list(rows.values()), TURNINGS, orient="row").fill_nan(None)


def misfit(alerter: Alerter, tracker: Tracker, profile: Profile) -> Iterator[WheelAlert]:
    diameter = mean(tracker.size[..., DIAMETER], (0, 1))
    if profile.misfits(diameter):
        words = f"diameter is not assessed: {_misfit_reason(profile)}"
        fields = {"severity": "info", "value": diameter.round().item(), "limit": None}
        yield alerter.alert("not_assessed", "profile", Place(), DIAMETER, [], words, **fields)


def not_assessed(
    train: str, layout: Layout, tracker: Tracker, checks: Sequence[Check], profile: Profile
) -> pl.DataFrame:
    reasons = {}
    if profile.misfits(mean(tracker.size[..., DIAMETER], (0, 1))):
        reasons["diameter"] = _misfit_reason(profile)
    elif np.isnan(profile.least_diameter_mm):
        reasons["diameter"] = f"the {profile.name} profile sets no least diameter"
    for name, unread in zip(NAMES, np.isnan(tracker.size).reshape(-1, len(NAMES)).T, strict=True):
        if unread.all():
            reasons[name] = "it was not measured"
        elif unread.any():
            reasons[f"{name} of some wheels"] = "it was not measured"
    for check in checks:
        if check.scope in ("bogie", "car") and np.isnan(check.limit(tracker.size)).any():
            reasons[f"{check.subject} in a {check.scope}"] = f"the readings name no {check.scope}"
    unread_since = np.isnan(tracker.level).all(axis=(1, 2)) & ~np.isnan(tracker.turned)
    for wheelset in np.flatnonzero(unread_since):
        reasons[str(layout.axle.places[wheelset])] = "it has not been measured since it was turned"
    return pl.DataFrame([(train, *row) for row in reasons.items()], NOT_ASSESSED, orient="row")


def _misfit_reason(profile: Profile) -> str:
    return (
        f"the wheels are not of the size that the {profile.name} profile is for; "
        "set `profile` under [wheels]"
    )
