"""Rebuild the simulated run and fleet that `railcast demo` uses. No model is trained on them."""

import polars as pl

from railcast import demo
from railcast.ride.samples import BOGIE
from railcast_training.simulate.fleet import Conditions, simulate_fleet
from railcast_training.simulate.run import simulate_run

SEED = 90_001


def rebuild() -> None:
    run = simulate_run(10, seed=SEED, speed_kmh=(140, 220), defects_per_km=1.5).drop(BOGIE)
    fleet = simulate_fleet(Conditions(trains=4, cars=2, years=2.5), seed=SEED).readings
    # An export's own precision, which also keeps the files small.
    run = run.with_columns(pl.col("^.*_(mm|kmh)$").round(2), pl.col("^.*_(ms2|per_km)$").round(3))
    run.write_parquet(demo.RUN, compression_level=19)
    fleet.write_parquet(demo.FLEET, compression_level=19)


if __name__ == "__main__":
    rebuild()
