"""Charts as SVG geometry, which the templates draw.

Plain paths keep a report small, offline and free of scripts, and cost milliseconds to make.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from railcast.common import Array

_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 12, 8, 20  # margins for the tick labels
_TICK_SPACING = (100, 20)  # pixels, in x and in y


@dataclass(frozen=True)
class Series:
    """Values to draw. `style` is a CSS class; NaN leaves a gap."""

    label: str
    style: str
    x: Array
    y: Array  # for a band, two rows: low and high
    form: Literal["line", "dots", "band"] = "line"


@dataclass(frozen=True)
class Guide:
    """A straight line across a chart, such as a limit or a turning."""

    label: str
    at: float


class Scale:
    """A range of values, laid between two pixels."""

    def __init__(self, values: Array, pixels: tuple[int, int], pad: float = 0) -> None:
        finite = values[np.isfinite(values)]
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0, 0)
        margin = (high - low) * pad if high > low else 1
        self.range = (low - margin, high + margin)
        self.pixels = pixels

    def __call__(self, values: Array | float) -> Array:
        return np.round(np.interp(values, self.range, self.pixels), 1)

    def ticks(self, spacing: int) -> Array:
        """Round values at least `spacing` pixels apart."""
        low, high = self.range
        least = (high - low) * spacing / abs(self.pixels[1] - self.pixels[0])
        decade = 10 ** np.floor(np.log10(least))
        step = next(decade * round_ for round_ in (1, 2, 5, 10) if decade * round_ >= least)
        multiples: Array = np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step
        return multiples + 0.0  # no -0


class Chart:
    def __init__(
        self,
        title: str,
        series: Sequence[Series],
        *,
        limits: Sequence[Guide] = (),
        events: Sequence[Guide] = (),
        x_label: Callable[[float], str] = "{:.10g}".format,
        y_label: Callable[[float], str] = "{:.6g}".format,
        size: tuple[int, int] = (540, 170),
    ) -> None:
        self.title, self.series, self.limits, self.events = title, series, limits, events
        self.width, self.height = size
        xs = np.concatenate([one.x for one in series])
        ys = np.concatenate([*(one.y.ravel() for one in series), [limit.at for limit in limits]])
        self.x = Scale(xs, (_LEFT, self.width - _RIGHT))
        self.y = Scale(ys, (self.height - _BOTTOM, _TOP), pad=0.08)
        self.x_ticks = [(self.x(at), x_label(at)) for at in self.x.ticks(_TICK_SPACING[0])]
        self.y_ticks = [(self.y(at), y_label(at)) for at in self.y.ticks(_TICK_SPACING[1])]

    def path(self, series: Series) -> str:
        x, y = self.x(series.x), np.atleast_2d(self.y(series.y))
        known = np.flatnonzero(np.isfinite(y).all(axis=0))
        if series.form == "dots":
            return "".join(f"M{point}h0" for point in _points(x[known], y[0, known]))
        pieces = []
        for stretch in np.split(known, np.flatnonzero(np.diff(known) > 1) + 1):
            points = _points(x[stretch], y[0, stretch])
            if series.form == "band":
                points += _points(x[stretch], y[1, stretch])[::-1]
            if points:
                pieces.append("M" + " ".join(points) + ("z" if series.form == "band" else ""))
        return "".join(pieces)


def _points(x: Array, y: Array) -> list[str]:
    return [f"{a:g},{b:g}" for a, b in zip(x.tolist(), y.tolist(), strict=True)]
