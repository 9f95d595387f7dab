"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    from railcast.config import Config

RunFiles = Annotated[
    list[Path], Argument(metavar="RUN...", help="An inspection run; several files are joined.")
]
ReadingsFiles = Annotated[list[Path], Argument(metavar="READINGS...", help="Wheel readings.")]
OutFolder = Annotated[Path, Option("--out", metavar="DIR", help="Where to write the results.")]
OutFile = Annotated[Path, Option("--out", metavar="FILE", help="The file to write.")]
ConfigFile = Annotated[
    Path | None, Option("--config", envvar="RAILCAST_CONFIG", metavar="FILE", help="TOML settings.")
]
Broker = Annotated[
    str | None, Option("--broker", envvar="RAILCAST_BROKER", metavar="HOST:PORT", help="Kafka.")
]
Model = Annotated[
    Path | None,
    Option("--model", metavar="FILE", help="An ONNX model, in place of the shipped one."),
]
Speed = Annotated[
    float | None,
    Option(
        "--speed",
        metavar="KMH",
        min=1,
        max=600,
        help="The speed of a run that has none; for one that has, a what-if.",
    ),
]
Vehicle = Annotated[
    str | None, Option("--vehicle", metavar="ID", help="By default, the file's stem.")
]
RunName = Annotated[
    str | None,
    Option("--run", metavar="ID", help="By default, the stem and a hash of the first samples."),
]
Line = Annotated[str | None, Option("--line", metavar="NAME", help="The line, for alerts.")]
MetricsPort = Annotated[
    int | None,
    Option(
        "--metrics-port",
        envvar="RAILCAST_METRICS_PORT",
        metavar="N",
        min=0,
        max=65535,
        help="For Prometheus.",
    ),
]
Follow = Annotated[bool, Option("--follow", help="Keep reading as the file grows.")]
Json = Annotated[bool, Option("--json", help="Write one JSON object per line, and nothing else.")]
Minutes = Annotated[float, Option("--minutes", metavar="N", min=0, help="The time to train for.")]
Inputs = Annotated[
    list[str] | None,
    Option("--input", metavar="COLUMN", help="May be repeated; by default, geometry and speed."),
]
Seed = Annotated[int, Option("--seed", min=0, help="The same seed gives the same draw.")]


def configure(
    path: Path | None,
    *,
    broker: str | None = None,
    model: Path | None = None,
    metrics_port: int | None = None,
) -> "Config":
    """The config file's settings, under those of the command line. `model` is the ride model."""
    from msgspec.structs import replace

    from railcast.config import load_config

    config = load_config(path)
    if broker:
        config = replace(config, kafka=replace(config.kafka, broker=broker))
    if model:
        config = replace(config, ride=replace(config.ride, model=model, models={}))
    if metrics_port is not None:
        config = replace(config, worker=replace(config.worker, metrics_port=metrics_port))
    return config
