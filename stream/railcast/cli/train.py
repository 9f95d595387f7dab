"""The commands that train a model and export it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from railcast.cli import options
from railcast.errors import ConfigError

if TYPE_CHECKING:
    from railcast.files.run import RunFile
    from railcast_training.ride.data import Recording


def ride(
    files: options.RunFiles,
    out: options.OutFile,
    minutes: options.Minutes = 5,
    inputs: options.Inputs = None,
    look_ahead: Annotated[
        float,
        Option(metavar="METRES", min=0, help="How far the leading axle is ahead of the sensor."),
    ] = 0,
    structure: Annotated[
        str | None, Option(metavar="NAME", help="One of the paper's nets: ffnn, tsnf, tsf, tsf-ff.")
    ] = None,
    trainer: Annotated[
        str | None, Option(metavar="NAME", help="Its trainer: lm (the default), br, scg and so on.")
    ] = None,
    one_step: Annotated[
        bool, Option("--one-step", help="Feed its TSF measured acceleration, one step ahead.")
    ] = False,
    speed: options.Speed = None,
    seed: options.Seed = 0,
    config: options.ConfigFile = None,
) -> None:
    """Train a ride model for the vehicle that recorded these runs."""
    from railcast.cli import terminal
    from railcast.ride.model import RideModel
    from railcast_training.ride.paper.train import train_paper
    from railcast_training.ride.train import train_ride

    if look_ahead if structure else (trainer or one_step):
        raise ConfigError(
            "--trainer and --one-step go with --structure, and --look-ahead without it"
        )
    runs = read_recordings(files, config, speed, inputs)
    with terminal.progress_bar("Training") as progress:
        shared: dict[str, Any] = {
            "minutes": minutes,
            "inputs": inputs,
            "seed": seed,
            "progress": progress,
        }
        if structure:
            trained = train_paper(
                runs, out, structure=structure, trainer=trainer or "lm", one_step=one_step, **shared
            )
        else:
            trained = train_ride(runs, out, look_ahead_m=look_ahead, **shared)
    terminal.show_table(trained.table, "On held-out stretches")
    terminal.note(*trained.findings)
    terminal.say(f"Wrote {out}, trained on {RideModel(out).card.trained_on}")


def wheels(
    files: options.ReadingsFiles,
    out: options.OutFile,
    seed: options.Seed = 0,
    config: options.ConfigFile = None,
) -> None:
    """Train a wear model for the fleet that gave these readings."""
    from railcast.cli import terminal
    from railcast.files.readings import read_readings
    from railcast_training.wheels.train import train_wheels

    source = read_readings(files, options.configure(config).files)
    terminal.note(*source.notes)
    with terminal.progress_bar("Training") as progress:
        trained = train_wheels(source.readings, out, seed=seed, progress=progress)
    terminal.show_table(trained.scores, "On held-out trains")
    terminal.note(*trained.findings)
    terminal.say(f"Wrote {out}")


def read_recordings(
    files: list[Path], config: Path | None, speed: float | None, inputs: list[str] | None
) -> list["Recording"]:
    """Whole runs in memory, through the runtime's own reader."""
    from railcast.files.run import open_runs

    settings = options.configure(config).files
    sources = open_runs(files, settings, speed_kmh=speed, channels=inputs or ())
    return [record(source) for source in sources]


def record(source: "RunFile") -> "Recording":
    from railcast.cli.terminal import note
    from railcast_training.ride.data import Recording

    recording = Recording.from_blocks(source.run.name, source.blocks())
    note(*source.notes)
    if source.run.what_if_kmh:
        note(f"{source.run.name}: --speed was not used, as the run has a speed of its own")
    return recording
