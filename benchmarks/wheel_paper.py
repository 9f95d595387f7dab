"""The wheel-wear paper's table on fleet-sim, as docs/wheel-paper.md gives it."""

import polars as pl

from benchmarks.harness import figure, timed
from railcast.files.readings import read_readings
from railcast_training.wheels.paper import compare_wheels
from tests.needs import OUTSIDE_DATA


def main() -> None:
    readings = read_readings([OUTSIDE_DATA / "fleet-sim" / "readings.parquet"]).readings
    seconds, result = timed(lambda: compare_wheels(readings), repeats=1)
    with pl.Config(tbl_formatting="MARKDOWN", tbl_rows=-1, tbl_width_chars=200, float_precision=3):
        print("One step ahead", result.one_step, "Rolled forward", result.year_ahead, sep="\n")
    print(*result.findings, sep="\n")
    figure("compare wheels, default settings", seconds, "s")


if __name__ == "__main__":
    main()
