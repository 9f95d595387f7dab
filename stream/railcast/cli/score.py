"""The commands that score models: `evaluate` one of them, or `compare` the papers'."""

from pathlib import Path
from typing import Annotated

from typer import Option

from railcast.cli import options


def evaluate_ride(
    files: options.RunFiles,
    model: options.Model = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write evaluation.html there, with plots.")
    ] = None,
    speed: options.Speed = None,
    vehicle: options.Vehicle = None,
    json: options.Json = False,
    config: options.ConfigFile = None,
) -> None:
    """Score a ride model on a run with measured acceleration."""
    from railcast.cli import terminal
    from railcast.cli.train import record
    from railcast.files.outputs import staged
    from railcast.jobs.ride import open_ride
    from railcast.report.evaluation import write_evaluation
    from railcast_training.ride import evaluate

    settings = options.configure(config, model=model)
    source, engine = open_ride(files, settings, vehicle=vehicle, speed_kmh=speed)
    run = record(source)
    with terminal.progress_bar("Evaluating") as progress:
        result = evaluate.evaluate_ride(engine.model, run, settings.ride, progress)
    tables = {
        "Errors": result.errors,
        "Bias in steady curves": result.curves,
        "Comfort": result.comfort,
        "Alerts": result.alerts,
    }
    terminal.show_results(tables, result.findings, json=json)
    if out:
        with staged(out) as folder:
            write_evaluation(
                folder / "evaluation.html",
                f"{engine.model.identity} on run {run.name}",
                engine,
                tables,
                [*result.findings, *source.notes],
                trace=result.trace,
                spectra=result.spectra,
                comfort=result.comfort_blocks,
            )
        if not json:
            terminal.say(f"Plots: {out / 'evaluation.html'}")


def evaluate_wheels(
    files: options.ReadingsFiles,
    model: options.Model = None,
    json: options.Json = False,
    config: options.ConfigFile = None,
) -> None:
    """Backtest a wear model on a fleet's own history."""
    from railcast.cli import terminal
    from railcast.jobs.wheels import open_wheels
    from railcast_training.wheels import evaluate

    source, engine = open_wheels(files, options.configure(config), model)
    with terminal.progress_bar("Backtesting") as progress:
        result = evaluate.evaluate_wheels(engine, source.readings, progress=progress)
    tables = {"Errors in mm": result.errors, "Warnings": result.warnings}
    terminal.show_results(tables, [*result.findings, *source.notes], json=json)


def compare_ride(
    files: options.RunFiles,
    return_run: Annotated[
        list[Path] | None, Option("--return", metavar="RUN", help="A separate run to score on.")
    ] = None,
    minutes: options.Minutes = 3,
    inputs: options.Inputs = None,
    speed: options.Speed = None,
    seed: options.Seed = 0,
    json: options.Json = False,
    config: options.ConfigFile = None,
) -> None:
    """Train the ride paper's structures with each of its nine trainers, and rank them."""
    from railcast.cli import terminal
    from railcast.cli.train import read_recordings
    from railcast_training.ride.paper import compare

    runs = read_recordings(files, config, speed, inputs)
    back = read_recordings(return_run, config, speed, inputs)[0] if return_run else None
    with terminal.progress_bar("Comparing") as progress:
        result = compare.compare_ride(
            runs, back, minutes=minutes, inputs=inputs, seed=seed, progress=progress
        )
    tables = {
        "Inputs, by the paper's rule": result.selection,
        "Inputs, at their best lag": result.lagged_selection,
        "On training data": result.training,
        "Ranked on validation data": result.ranking,
        "On the return run": result.return_run,
        "Bias in steady curves": result.offsets,
    }
    terminal.show_results(tables, result.findings, json=json)


def compare_wheels(
    files: options.ReadingsFiles,
    wheelsets: Annotated[int, Option(min=1, help="How many to train nets for.")] = 2,
    seed: options.Seed = 0,
    json: options.Json = False,
    config: options.ConfigFile = None,
) -> None:
    """Train the wheel paper's LSTM, GRU and BP nets, and print its table."""
    from railcast.cli import terminal
    from railcast.files.readings import read_readings
    from railcast_training.wheels import paper

    source = read_readings(files, options.configure(config).files)
    with terminal.progress_bar("Comparing") as progress:
        result = paper.compare_wheels(
            source.readings, wheelsets=wheelsets, seed=seed, progress=progress
        )
    tables = {"One step ahead": result.one_step, "Rolled forward a year": result.year_ahead}
    terminal.show_results(tables, [*result.findings, *source.notes], json=json)
