"""The commands that run the engines in process."""

from collections.abc import Sized
from datetime import datetime
from typing import Annotated, Any

from typer import Option

from railcast.cli import options
from railcast.demo import FLEET, RUN

SHOWN = 8  # findings in the terminal; the files have them all
TOO_WIDE = ("rank", "value_mm", "limit_mm", "earliest_date", "likely_km", "partners")


def demo(out: options.OutFolder, config: options.ConfigFile = None) -> None:
    """Put a simulated run and fleet through the shipped models."""
    from railcast.cli.terminal import note

    ride([RUN], out / "ride", vehicle="demo", config=config)
    wheels([FLEET], out / "wheels", config=config)
    note("The demo's run and fleet are simulated, their measurements too.")


def ride(
    files: options.RunFiles,
    out: options.OutFolder,
    model: options.Model = None,
    speed: options.Speed = None,
    vehicle: options.Vehicle = None,
    run: options.RunName = None,
    line: options.Line = None,
    follow: options.Follow = False,
    metrics_port: options.MetricsPort = None,
    json: options.Json = False,
    config: options.ConfigFile = None,
) -> None:
    """Predict the ride over an inspection run, and find where it is bad."""
    from railcast.alerts import RideAlert
    from railcast.cli import terminal
    from railcast.files.outputs import tabulate
    from railcast.jobs.ride import assess_run, open_ride
    from railcast.report.ride import findings

    settings = options.configure(config, model=model, metrics_port=metrics_port)
    names: dict[str, Any] = {"vehicle": vehicle, "run": run, "line": line, "speed_kmh": speed}
    if follow:
        from railcast.cli.onboard import follow_runs

        return follow_runs(files, out, settings, names, json)

    source, engine = open_ride(files, settings, **names)
    with terminal.progress_bar("Riding") as progress:
        result = assess_run(source, engine, out, lambda *_: progress(source.fraction_read))
    if json:
        terminal.show_json(result.alerts)
    else:
        alerts = _tally(result.alerts, "alert")
        title = f"Ride of {result.run.vehicle}: {result.km:,.1f} km, {alerts}"
        terminal.show_table(findings(tabulate(result.alerts[:SHOWN], RideAlert)), title)
        terminal.say(f"Full report: {out / 'report.html'}")
    return terminal.note(*result.notes)


def wheels(
    files: options.ReadingsFiles,
    out: options.OutFolder,
    model: options.Model = None,
    as_of: Annotated[
        datetime | None,
        Option(formats=["%Y-%m-%d"], metavar="DATE", help="By default, the newest reading's."),
    ] = None,
    json: options.Json = False,
    config: options.ConfigFile = None,
) -> None:
    """Forecast the wear of a fleet's wheels, and plan the work on them."""
    from railcast.cli import terminal
    from railcast.jobs.wheels import assess_wheels, open_wheels
    from railcast.report.wheels import work_due

    source, engine = open_wheels(files, options.configure(config), model)
    with terminal.progress_bar("Forecasting") as progress:
        result = assess_wheels(source, engine, out, as_of and as_of.date(), progress)
    if json:
        terminal.show_json(result.alerts)
    else:
        firing = [alert for alert in result.alerts if alert.state == "firing"]
        terminal.heading(f"Wheels as of {result.fleet.as_of}: {_tally(firing, 'alert')}")
        for alert in firing[:SHOWN]:
            terminal.show_alert(alert)
        due = result.fleet.worklist.drop_nulls("likely_date")
        title = f"Due within a year: {_tally(due, 'wheelset')} of {len(result.fleet.worklist):,}"
        terminal.show_table(work_due(due.head(SHOWN)).drop(TOO_WIDE, strict=False), title)
        terminal.say(f"Full report: {out / 'report.html'}")
    terminal.note(*result.notes)


def _tally(found: Sized, noun: str) -> str:
    return f"{len(found):,} {noun}{'' if len(found) == 1 else 's'}"
