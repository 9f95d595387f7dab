"""The report of an inspection run."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from railcast.common import Array
from railcast.report.charts import Chart, Guide, Series
from railcast.report.page import write_page
from railcast.report.trace import CloseUp, Trace
from railcast.ride.engine import RideEngine
from railcast.ride.indices import SCALES
from railcast.ride.samples import AXES, BODY, POSITION, PREDICTED, SPACING_M, SPEED, Run

WIDE = (1100, 130)
SAME_DEFECT_M = 25
SIGNALS = {"measured": BODY, "predicted": PREDICTED}
STRIPS = {"vertical": "cc_z_scale", "lateral": "cc_y_scale"}
COMFORT_WORDS = list(SCALES["cc_z_scale"].words.values())
ALERT_COLUMNS = (
    *("severity", "rule", "level", "source", "line", "peak_m", "start_m", "end_m"),
    *("value", "limit", "speed_kmh", "blamed_channel", "advisory_speed_kmh"),
)


class Strip(NamedTuple):
    """The line coloured by comfort: stretches as (left pixel, width, grade)."""

    label: str
    stretches: list[tuple[float, float, int]]


def write_ride_report(
    path: Path,
    run: Run,
    engine: RideEngine,
    trace: Trace,
    comfort: pl.DataFrame,
    alerts: pl.DataFrame,
    notes: Sequence[str],
) -> None:
    km, measure = _along(trace)
    speed = Series("", "predicted", km, trace.envelope(SPEED), "band")
    speed_chart = Chart(f"Recorded speed, km/h, by {measure}", [speed], size=(WIDE[0], 90))
    what_if = f": what if at {run.what_if_kmh:g} km/h" if run.what_if_kmh else ""
    write_page(
        path,
        "ride.html",
        title=f"Ride of {run.vehicle}, run {run.name}{what_if}",
        km=trace.count * SPACING_M / 1000,
        engine=engine,
        notes=notes,
        severities=dict(alerts["severity"].value_counts().iter_rows()),
        worst=comfort.select(pl.col("cc_z", "cc_y", "n_mv").max().round(2)).row(0, named=True),
        comfort_words=COMFORT_WORDS,
        strips=list(_strips(comfort, trace, speed_chart.x(km))),
        speed_chart=speed_chart,
        charts=list(_envelopes(trace, km)),
        alerts=findings(alerts),
        close_ups=[(each.alert, list(_close_up(each))) for each in _defects(trace)],
    )


def findings(alerts: pl.DataFrame) -> pl.DataFrame:
    """The columns of ride alerts that an engineer reads first, less those that are empty."""
    alerts = alerts.with_columns(pl.when(pl.col("value").is_not_null()).then("peak_m"))
    return alerts.select(name for name in ALERT_COLUMNS if alerts[name].is_not_null().any())


def _along(trace: Trace) -> tuple[Array, str]:
    """Where each bin is drawn: at its chainage, unless that jumps or turns back."""
    travelled = trace.start * SPACING_M
    if np.allclose(np.abs(trace.position - trace.position[0]), travelled, rtol=0.01, atol=1):
        return trace.position / 1000, "chainage in km"
    return travelled / 1000, "km travelled"


def _strips(comfort: pl.DataFrame, trace: Trace, pixels: Array) -> Iterator[Strip]:
    """Each bin takes the worst block that touches it, and stays grey if none can be trusted."""
    edges = np.append(pixels, pixels[-1])
    for (source,), blocks in comfort.sort("source").group_by("source", maintain_order=True):
        length = ((blocks["end_m"] - blocks["start_m"]).abs() / SPACING_M).round().cast(int)
        first = np.searchsorted(trace.start, blocks["start"], "right") - 1
        last = np.searchsorted(trace.start, blocks["start"] + length, "right")
        for axis, scale in STRIPS.items():
            grades = np.full(len(pixels), -1)
            for grade, word in enumerate(COMFORT_WORDS):
                for block in (blocks[scale] == word).arg_true():
                    grades[first[block] : last[block]] = grade
            changes = np.flatnonzero(np.diff(grades, prepend=-2, append=-2))
            left, right = np.sort([edges[changes[:-1]], edges[changes[1:]]], axis=0)
            stretches = zip(left, np.maximum(right - left, 1), grades[changes[:-1]], strict=True)
            yield Strip(f"{axis}, {source}", sorted(stretches, key=lambda each: each[2]))


def _envelopes(trace: Trace, km: Array) -> Iterator[Chart]:
    for axis in AXES:
        series = [
            Series(source, source, km, trace.envelope(names[axis]), "band")
            for source, names in SIGNALS.items()
            if trace.known[names[axis]]
        ]
        if series:
            yield Chart(f"{axis.capitalize()} acceleration, m/s²", series, size=WIDE)


def _defects(trace: Trace) -> list[CloseUp]:
    """The worst places, each once: a close-up shows what was measured and what was predicted."""
    shown: list[CloseUp] = []
    for each in trace.close_ups.values():
        peaks = (alert.peak_m for alert, _ in shown if alert.axis == each.alert.axis)
        if all(abs(peak_m - each.alert.peak_m) > SAME_DEFECT_M for peak_m in peaks):
            shown.append(each)
    return shown


def _close_up(close_up: CloseUp) -> Iterator[Chart]:
    alert, samples = close_up
    peak = [Guide("peak", alert.peak_m)]

    def lines(*wanted: tuple[str, str, str]) -> list[Series]:
        return [
            Series(label, style, samples[POSITION].to_numpy(), samples[name].to_numpy())
            for label, style, name in wanted
            if name in samples and samples[name].is_finite().any()
        ]

    axis = alert.axis or "vertical"
    motion = lines(*((source, source, names[axis]) for source, names in SIGNALS.items()))
    if motion:
        yield Chart(f"{axis.capitalize()} acceleration, unfiltered, m/s²", motion, events=peak)
    shape = "alignment" if axis == "lateral" else "level"
    if rails := lines(*((side, side, f"{shape}_{side}_mm") for side in ("left", "right"))):
        yield Chart(f"{shape.capitalize()}, mm", rails, events=peak)
