"""`ride --follow`: alerts for the crew as the file grows, with no broker."""

import signal
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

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
    shown: dict[str, str] = {}

    def tell(block: Block, outputs: RideOutputs) -> None:
        metrics.ride_step(source.run, block, outputs)
        metrics.progressed()
        if json:
            terminal.show_json(outputs.alerts)
            return
        for alert in outputs.alerts:  # as it opens, escalates and closes; not each time it grows
            if shown.pop(alert.id, None) != alert.severity or alert.closed:
                terminal.show_alert(alert)
            if not alert.closed:
                shown[alert.id] = alert.severity

    terminal.note(*assess_run(source, engine, out, tell).notes)
    return follow.replaced
