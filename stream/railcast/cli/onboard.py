"""`ride --follow`: alerts for the crew as the file grows, with no broker."""

import signal
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from railcast.alerts import RideAlert
from railcast.cli import terminal
from railcast.config import Config
from railcast.files.follow import Follow, Stopped
from railcast.jobs.ride import assess_run, open_ride
from railcast.metrics import Metrics
from railcast.ride.outputs import RideOutputs
from railcast.ride.samples import Block


def follow_runs(
    files: list[Path], out: Path, config: Config, names: dict[str, Any], json: bool
) -> None:
    """Follow the file until told to stop. When the recorder starts it afresh, so does the run."""
    with closing(Metrics()) as metrics, suppress(Stopped):
        metrics.serve(config.worker.metrics_host, config.worker.metrics_port)
        while _follow_run(files, out, config, names, json, metrics):
            pass


def _follow_run(
    files: list[Path],
    out: Path,
    config: Config,
    names: dict[str, Any],
    json: bool,
    metrics: Metrics,
) -> bool:
    follow = Follow()
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: follow.finish())
    source, engine = open_ride(files, config, follow=follow, **names)
    metrics.use_model(engine.model)
    shown: dict[str, RideAlert] = {}  # each open alert, as it was last printed

    def tell(block: Block, outputs: RideOutputs) -> None:
        metrics.ride_step(source.run, block, outputs)
        metrics.progressed()
        if json:
            terminal.show_json(outputs.alerts)
            return
        for alert in outputs.alerts:
            if _is_news(alert, shown.get(alert.id)):
                terminal.show_alert(alert)
                shown[alert.id] = alert
            if alert.closed:
                del shown[alert.id]

    terminal.note(*assess_run(source, engine, out, tell).notes)
    return follow.replaced


def _is_news(alert: RideAlert, shown: RideAlert | None) -> bool:
    """It opened, escalated, or closed with more to say; that it grew is not enough."""
    if shown is None or alert.severity != shown.severity:
        return True
    return alert.closed and alert.summary != shown.summary
