"""The report of a ride model against a recorded run."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from railcast.report.charts import Chart, Series
from railcast.report.page import write_page
from railcast.ride.engine import RideEngine
from railcast.ride.samples import BODY, POSITION, PREDICTED

AROUND = 400  # samples on each side of the largest error
MOST_DOTS = 3000


def write_evaluation(
    path: Path,
    title: str,
    engine: RideEngine,
    tables: Mapping[str, pl.DataFrame],
    findings: Sequence[str],
    *,
    trace: pl.DataFrame,
    spectra: pl.DataFrame,
    comfort: pl.DataFrame,
) -> None:
    charts = [*_axes(trace, spectra), *_comfort(comfort)]
    context = {"title": title, "engine": engine, "tables": tables, "findings": findings}
    write_page(path, "evaluation.html", charts=charts, **context)


def _axes(trace: pl.DataFrame, spectra: pl.DataFrame) -> Iterator[Chart]:
    for axis in (axis for axis, name in PREDICTED.items() if name in trace):
        worst = (trace[PREDICTED[axis]] - trace[BODY[axis]]).abs().fill_nan(None).arg_max() or 0
        near = trace[max(worst - AROUND, 0) : worst + AROUND]
        lines = [
            Series(source, source, near[POSITION].to_numpy(), near[names[axis]].to_numpy())
            for source, names in (("measured", BODY), ("predicted", PREDICTED))
        ]
        yield Chart(f"{axis.capitalize()} at its largest error, m/s²", lines)

        if len(spectra) and axis in spectra["axis"]:
            logs = spectra.filter(axis=axis).select(pl.selectors.float().log10())
            lines = [
                Series(name, name, logs["wavelength_m"].to_numpy(), logs[name].to_numpy())
                for name in ("measured", "predicted", "error")
            ]
            title = f"{axis.capitalize()} spectrum, by wavelength in m"
            yield Chart(title, lines, x_label=_power_of_ten, y_label=_power_of_ten)


def _comfort(blocks: pl.DataFrame) -> Iterator[Chart]:
    for (index,), pairs in blocks.group_by("index", maintain_order=True):
        shown = pairs.gather_every(len(pairs) // MOST_DOTS + 1)
        measured, predicted = shown["measured"].to_numpy(), shown["predicted"].to_numpy()
        perfect = np.array([0, measured.max()])
        series = [
            Series("no error", "measured", perfect, perfect),
            Series("5 s blocks", "predicted", measured, predicted, "dots"),
        ]
        yield Chart(f"Predicted against measured {index}", series)


def _power_of_ten(exponent: float) -> str:
    return f"{10**exponent:.3g}"
