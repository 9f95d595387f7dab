"""What could not be assessed, and why: silence must never look like all clear."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from railcast.alerts import WheelAlert
from railcast.wheels.alerting import Alerter
from railcast.wheels.assessment import Assessment
from railcast.wheels.layout import DIAMETER, NAMES, Place, mean

NOT_ASSESSED = pl.Schema(dict.fromkeys(("train", "what", "reason"), pl.String()))


def not_assessed(train: Assessment) -> pl.DataFrame:
    rows = [(train.name, *row) for row in (*_rules(train), *_wheelsets(train))]
    return pl.DataFrame(rows, NOT_ASSESSED, orient="row")


def misfit(alerter: Alerter, train: Assessment) -> Iterator[WheelAlert]:
    if reason := _misfit(train):
        words = f"diameter is not assessed, since {reason}"
        fields = {"severity": "info", "value": None, "limit": None}
        yield alerter.alert("not_assessed", "profile", Place(), DIAMETER, [], words, **fields)


def _misfit(train: Assessment) -> str | None:
    if not train.profile.misfits(mean(train.now.tracker.size[..., DIAMETER], (0, 1))):
        return None
    return (
        f"the wheels are not of the size that the {train.profile.name} profile is for; "
        "set `profile` under [wheels]"
    )


def _rules(train: Assessment) -> Iterator[tuple[str, str]]:
    sizes = train.now.tracker.size
    if reason := _misfit(train):
        yield "diameter", reason
    elif np.isnan(train.profile.least_diameter_mm):
        yield "diameter", f"the {train.profile.name} profile sets no least diameter"
    for name, unread in zip(NAMES, np.isnan(sizes).reshape(-1, len(NAMES)).T, strict=True):
        if unread.any():
            yield name if unread.all() else f"{name} of some wheels", "it was not measured"
    for check in train.checks:
        if check.scope in ("bogie", "car") and np.isnan(check.limit(sizes)).any():
            yield f"{check.subject} in a {check.scope}", f"the readings name no {check.scope}"


def _wheelsets(train: Assessment) -> Iterator[tuple[str, str]]:
    tracker, longest = train.now.tracker, train.settings.unmeasured_days
    awaited = np.isnan(tracker.level).all(axis=(1, 2)) & ~np.isnan(tracker.turned)
    left_out = (tracker.day - np.fmax.reduce(tracker.seen, axis=2) > longest).any(axis=1)
    for n in np.flatnonzero(awaited | left_out):
        when = "since it was turned" if awaited[n] else f"with its train for over {longest} days"
        yield str(train.layout.axle.places[n]), f"it has not been measured {when}"
