"""The commands that write simulated data."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from railcast.cli import options
from railcast.errors import ConfigError

if TYPE_CHECKING:
    import polars as pl


def ride(
    out: options.OutFile,
    km: Annotated[float, Option(help="The length of the run.")] = 50,
    speed: Annotated[
        tuple[float, float], Option(metavar="LOW HIGH", help="The range of speeds, in km/h.")
    ] = (40, 350),
    roughness: Annotated[
        tuple[float, float], Option(metavar="LOW HIGH", help="1 is the low-interference spectrum.")
    ] = (0.4, 1.1),
    seed: options.Seed = 0,
) -> None:
    """Run the multibody coach over a random track."""
    from railcast.cli.terminal import progress_bar
    from railcast_training.simulate.run import simulate_run

    _check(out)
    with progress_bar("Simulating") as progress:
        run = simulate_run(km, seed=seed, speed_kmh=speed, roughness=roughness, progress=progress)
    _save(run, out)


def wheels(
    out: options.OutFile,
    trains: Annotated[int, Option(min=1)] = 10,
    cars: Annotated[int, Option(min=1, help="In each train, with eight wheels each.")] = 4,
    years: Annotated[float, Option(min=0)] = 4,
    seed: options.Seed = 0,
) -> None:
    """Wear, turn and measure the wheels of a fleet."""
    from railcast_training.simulate.fleet import Conditions, simulate_fleet

    _check(out)
    _save(simulate_fleet(Conditions(trains, cars, years), seed=seed).readings, out)


def _check(out: Path) -> None:
    if out.suffix.lower() not in (".parquet", ".csv"):
        raise ConfigError(f"{out}: the name must end in .parquet or .csv")


def _save(table: "pl.DataFrame", out: Path) -> None:
    from railcast.cli.terminal import say
    from railcast.files.outputs import staged, write_csv

    with staged(out.parent) as folder:
        if out.suffix.lower() == ".csv":
            write_csv(table, folder / out.name)
        else:
            table.write_parquet(folder / out.name)
    say(f"Wrote {len(table):,} simulated rows to {out}")
