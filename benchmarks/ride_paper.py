"""The ride paper's method: Silverbox, then the comparison and the steady offset on coach-sim."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from benchmarks.harness import figure
from railcast.ride.samples import AXES
from railcast_training.ride.data import Recording
from railcast_training.ride.paper.compare import RideComparison, compare_ride
from railcast_training.ride.paper.narx import Effort, Structure, identify
from tests.needs import OUTSIDE_DATA

TRAINING, VALIDATION = slice(40_650, 96_000), slice(96_000, 105_712)
TESTS_MV = {
    "multisine": (slice(105_712, 127_400), 0.25),
    "arrow": (slice(100, 40_575), 0.55),
    "arrow without extrapolation": (slice(100, 32_100), 0.25),
}
GIVEN = 50


def silverbox() -> None:
    """The lags and the epochs were chosen by free runs on `VALIDATION`."""
    table = pl.read_csv(OUTSIDE_DATA / "silverbox" / "SNLS80mV.csv", columns=["V1", "V2"])
    u, y = table.drop_nulls().to_numpy().T
    training, validation = ([(u[rows], y[rows])] for rows in (TRAINING, VALIDATION))
    tsf = Structure(input_lags=10, feedback_lags=10)
    model = identify(training, validation, tsf, "lm", effort=Effort(epochs=250, samples=len(u)))
    for name, (rows, target) in TESTS_MV.items():
        (free_run,) = model.simulate(u[rows], given=y[rows][:GIVEN])
        rmse = np.sqrt(np.mean((free_run - y[rows])[GIVEN:] ** 2))
        figure(f"Silverbox, {name}: free-run RMSE", 1000 * rmse, "mV", at_most=target)


def coach_sim() -> None:
    outbound, back = (
        Recording.from_frame(name, pl.read_parquet(OUTSIDE_DATA / "coach-sim" / f"{name}.parquet"))
        for name in ("outbound", "return")
    )
    result = compare_ride([outbound], back)
    print(*comparison_table(result), *result.findings, sep="\n")
    for axis in AXES:
        medians = result.offsets.group_by("structure").agg(pl.median(f"{axis}_ms2"))
        for structure, bias in sorted(medians.rows()):
            figure(f"{axis} bias in steady curves, median over trainers: {structure}", bias, "m/s²")


def comparison_table(result: RideComparison) -> Iterator[str]:
    """The rows of the table in the manual, with MSE and MAE in thousandths."""

    def cell(row: dict[str, float], way: str) -> str:
        mse, mae, r = (row[f"{way}_{index}"] for index in ("mse", "mae", "r"))
        return "" if mse is None else f"{1000 * mse:.3g} / {1000 * mae:.3g} / {r:.3f}"

    tables = (table.to_dicts() for table in (result.ranking, result.training, result.return_run))
    for row, training, back in zip(*tables, strict=True):
        cells = [row["rank"] or "", row["structure"], row["trainer"], f"{row['seconds']:.1f}"]
        cells += [cell(row, "closed")]
        cells += [cell(data, way) for data in (training, back) for way in ("closed", "one_step")]
        yield f"| {' | '.join(map(str, cells))} |"


if __name__ == "__main__":
    silverbox()
    coach_sim()
