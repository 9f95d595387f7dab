"""The commands at Kafka's edges: a local broker, the senders, and the depot's readers."""

import math
import signal
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from railcast.cli import options
from railcast.errors import ConfigError

BROKER_DATA = Path("out/kafka")

Plain = Annotated[bool, Option("--json", help="Send plain JSON in place of binary blocks.")]


def broker(
    port: Annotated[int, Option(min=0, max=65535, help="On loopback; 0 takes a free one.")] = 9092,
    data: Annotated[Path, Option(metavar="DIR", help="Where the topics are kept.")] = BROKER_DATA,
    tls: Annotated[bool, Option("--tls", help="Ask clients for TLS and a SCRAM password.")] = False,
) -> None:
    """Run a single-node Apache Kafka, for trials and tests."""
    from railcast.cli.terminal import say
    from railcast.kafka.broker.local import LocalBroker

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), LocalBroker(data, port, tls=tls) as local:
        say(f"Kafka is ready at {local.settings.broker}; clients take --config {local.config_file}")
        local.wait()


def send_ride(
    files: options.RunFiles,
    vehicle: options.Vehicle = None,
    run: options.RunName = None,
    line: options.Line = None,
    speed: options.Speed = None,
    follow: options.Follow = False,
    spool: Annotated[
        Path | None, Option(metavar="FILE", help="Where --follow keeps what is not yet sent.")
    ] = None,
    plain: Plain = False,
    config: options.ConfigFile = None,
    broker: options.Broker = None,
) -> None:
    """Send an inspection run to the workers.

    With --follow, Ctrl-C ends the run; after SIGTERM or a crash, the same command resumes it.
    """
    from railcast.cli import sending

    if spool and not follow:
        raise ConfigError("--spool is for --follow; without it, the file is sent at once")
    settings = options.configure(config, broker=broker)
    names = {"vehicle": vehicle, "run": run, "line": line, "speed_kmh": speed}
    if follow:
        sending.follow_runs(files, settings, names, spool, binary=not plain)
    else:
        sending.send_run(files, settings, names, binary=not plain)


def send_wheels(
    files: options.ReadingsFiles, config: options.ConfigFile = None, broker: options.Broker = None
) -> None:
    """Send wheel readings to the workers."""
    from railcast.cli.terminal import note, say, show_table
    from railcast.files.readings import read_readings
    from railcast.kafka.publisher import Publisher

    settings = options.configure(config, broker=broker)
    file = read_readings(files, settings.files)
    note(*file.notes)
    if file.set_aside.height:
        show_table(file.set_aside, "Set aside, and not sent")
    with Publisher(settings.kafka) as publisher:
        publisher.send_readings(file.readings)
    say(f"Sent {file.readings.height:,} readings.")


def alerts(
    kind: Annotated[
        list[str] | None, Option(help="ride, wheel, or a kind such as breach. May be repeated.")
    ] = None,
    severity: Annotated[
        Literal["info", "warning", "critical"], Option(help="The mildest to show.")
    ] = "info",
    group: Annotated[
        str | None, Option(metavar="NAME", help="Resume where this consumer group stopped.")
    ] = None,
    until_idle: Annotated[
        float | None, Option(metavar="SECONDS", min=0, help="Stop when none came for this long.")
    ] = None,
    firing: Annotated[bool, Option("--firing", help="Show what fires now, and stop.")] = False,
    json: options.Json = False,
    config: options.ConfigFile = None,
    broker: options.Broker = None,
) -> None:
    """Show alerts as they come; without a group, from the oldest kept."""
    from railcast.cli.terminal import show_alert, show_json
    from railcast.kafka.consumer import firing_alerts, follow_alerts

    if firing and group:
        raise ConfigError("--firing reads every alert kept, so it takes no --group")
    kafka = options.configure(config, broker=broker).kafka
    show = (lambda alert: show_json([alert])) if json else show_alert
    if firing:
        for alert in firing_alerts(kafka, kinds=kind or (), severity=severity):
            show(alert)
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    idle_s = math.inf if until_idle is None else until_idle
    coming = follow_alerts(
        kafka, kinds=kind or (), severity=severity, group=group, until_idle_s=idle_s
    )
    with suppress(KeyboardInterrupt), closing(coming):
        for alert in coming:
            show(alert)


def forecasts(
    train: Annotated[
        list[str] | None, Option(metavar="ID", help="Only this train. May be repeated.")
    ] = None,
    json: options.Json = False,
    config: options.ConfigFile = None,
    broker: options.Broker = None,
) -> None:
    """Show the newest forecast for each train."""
    import polars as pl
    from msgspec import to_builtins

    from railcast.cli.terminal import note, show_json, show_table
    from railcast.kafka.consumer import newest_forecasts

    newest = newest_forecasts(options.configure(config, broker=broker).kafka)
    if unknown := [name for name in train or () if name not in newest]:
        raise ConfigError(f"there is no forecast for train {', '.join(unknown)}")
    if not newest:
        note("no train has a forecast yet")
    for forecast in (newest[name] for name in train or newest):
        if json:
            show_json([forecast])
        else:
            rows = pl.DataFrame(to_builtins(forecast.rows), infer_schema_length=None)
            show_table(rows, f"Train {forecast.train}, from {forecast.as_of:%Y-%m-%d}")
