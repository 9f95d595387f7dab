"""Gathers the ride engine's outputs in bounded memory, however long the run."""

from pathlib import Path

import polars as pl

from railcast.alerts import RideAlert
from railcast.files.outputs import tabulate
from railcast.report.trace import Trace
from railcast.ride.indices import ComfortRow
from railcast.ride.outputs import RideOutputs
from railcast.ride.samples import PREDICTED, Block

BATCH = 2**16  # samples that are held before they are written


class Recorder:
    def __init__(self, parts: Path) -> None:
        """Predictions wait in the folder `parts` until the run ends."""
        parts.mkdir()
        self.trace = Trace()
        self.alerts: dict[str, RideAlert] = {}  # the newest revision of each
        self._parts = parts
        self._comfort = [tabulate([], ComfortRow)]
        self._samples: list[pl.DataFrame] = []  # not yet beside their predictions, which trail them
        self._steps: list[RideOutputs] = []
        self._held = 0

    @property
    def comfort(self) -> pl.DataFrame:
        return pl.concat(self._comfort).sort("start", "source")

    def add(self, block: Block, outputs: RideOutputs) -> None:
        self._samples.append(pl.DataFrame(block.channels))
        self._steps.append(outputs)
        self._held += len(block)
        if self._held >= BATCH or block.last:
            self._flush()

    def write_predictions(self, path: Path, metadata: dict[str, str]) -> None:
        rows = pl.scan_ipc(sorted(self._parts.iterdir()))
        rows = rows.with_columns(pl.col(*PREDICTED.values()).fill_nan(None))
        rows.sink_parquet(path, compression="lz4", metadata=metadata)

    def _flush(self) -> None:
        steps, self._steps, self._held = self._steps, [], 0
        alerts = [alert for step in steps for alert in step.alerts]
        self.alerts.update((alert.id, alert) for alert in alerts)
        self._comfort.append(tabulate([row for step in steps for row in step.comfort], ComfortRow))
        blocks = [block for step in steps for block in step.predictions if len(block)]
        if blocks:
            predictions = pl.concat(pl.DataFrame(block.channels) for block in blocks)
            predictions.write_ipc(
                self._parts / f"{self.trace.count:012}", compression="uncompressed"
            )
            samples = pl.concat(self._samples)
            self._samples = [samples[len(predictions) :]]
            self.trace.add(samples[: len(predictions)].with_columns(predictions), alerts)
