"""The ride job: samples in; predictions, comfort and alerts out."""

import time
from collections.abc import Collection, Iterator, MutableMapping, Sequence
from typing import Any, TypeAlias

import msgspec
import numpy as np

from railcast.kafka import messages
from railcast.kafka.messages import Comfort, MessageError, Samples, encode
from railcast.kafka.topics import Topics
from railcast.kafka.worker.job import DAY_S, Job, Key, Outgoing, Record
from railcast.kafka.worker.settings import WorkerSettings
from railcast.metrics import Metrics, VehicleStatus
from railcast.ride.engine import RideEngine
from railcast.ride.model import RideModel
from railcast.ride.outputs import Counts, RideOutputs
from railcast.ride.samples import Run
from railcast.ride.settings import RideSettings
from railcast.ride.state import STATE_FORMAT, RideState

MAX_RUNS = 100  # of one vehicle; one more, and the longest silent is forgotten
PREDICTIONS_PER_MESSAGE = 8192
COMFORT_ROWS_PER_MESSAGE = 500

Arrival: TypeAlias = tuple[Record, Samples[Any]]


class StoredRun(msgspec.Struct, frozen=True, kw_only=True):
    """Kept after its run has ended, too, so that a replay of it is known for a repeat."""

    format: int = STATE_FORMAT
    state: RideState
    seen_at: float
    status: VehicleStatus


class Rides(Job[Samples[Any], StoredRun]):
    stream = "samples"

    def __init__(
        self,
        stored: MutableMapping[Key, StoredRun],
        topics: Topics,
        partitions: int,
        metrics: Metrics,
        worker: WorkerSettings,
        settings: RideSettings,
    ) -> None:
        super().__init__(stored, topics, partitions, worker.max_vehicles, metrics)
        self._settings = settings
        self._idle_s = worker.idle_run_days * DAY_S
        self._engines = {
            path: RideEngine(RideModel(path), settings)
            for path in {settings.model, *settings.models.values()}
        }
        for engine in self._engines.values():
            metrics.use_model(engine.model)
        self.resume()

    def decode(self, record: Record) -> tuple[str, Samples[Any]]:
        samples = messages.decode_samples(record.value or b"")
        if record.key is None and self.partitions > 1:
            raise MessageError("no_key", "Kafka keeps samples in order only if they have a key")
        return samples.vehicle, samples

    def groups(self, arrivals: list[Arrival]) -> Iterator[list[Arrival]]:
        begin = 0
        for end in range(1, len(arrivals)):
            if not arrivals[end][1].continues(arrivals[end - 1][1]):
                yield arrivals[begin:end]
                begin = end
        yield arrivals[begin:]

    def step(self, group: Sequence[Arrival]) -> list[Outgoing]:
        record, first = group[0]
        run, block = first.of_run, messages.as_block([samples for _, samples in group])
        engine = self._engines[self._settings.model_for(run.vehicle)]
        key = (run.vehicle, run.name, str(run.what_if_kmh or ""))
        stored = self.stored.get(key)
        before = stored.state if stored else engine.start(run)
        state, outputs = engine.step(before, block)
        binary = messages.is_binary(record.value or b"")
        outgoing = list(self._messages(run, outputs, engine.model.identity, binary))
        if outputs.counts.late or outputs.counts.conflicting:
            dropped = _dropped(outputs.counts)
            if len(group) > 1:
                raise dropped  # to be tried in parts, so that the right messages are kept
            outgoing.append(
                self.rejection(record, dropped.cause, str(dropped), record.value or b"")
            )

        values = np.concatenate(list(block.channels.values()))
        self.metrics.non_finite.inc(int(np.count_nonzero(~np.isfinite(values))))
        if not stored:
            self.metrics.runs.labels("started").inc()
        if state.ended and not before.ended:
            self.metrics.runs.labels("ended").inc()
        status = self.metrics.ride_step(run, block, outputs)
        self._keep(key, StoredRun(state=state, seen_at=time.time(), status=status))
        return outgoing

    def owners(self) -> Collection[str]:
        return self._runs

    def resume(self) -> None:
        self._runs: dict[str, dict[Key, float]] = {}  # when each was last seen, oldest first
        self._next_sweep = 0.0
        self.metrics.vehicles.clear()
        for key, stored in sorted(self.stored.items(), key=lambda item: item[1].seen_at):
            self._runs.setdefault(key[0], {})[key] = stored.seen_at
            self.metrics.vehicles[key[0]] = stored.status

    def tend(self, now: float) -> None:
        if now < self._next_sweep:
            return
        seen = {key: at for runs in self._runs.values() for key, at in runs.items()}
        for key, at in seen.items():
            if at + self._idle_s <= now:
                self._forget(key)
        self._next_sweep = min(seen.values(), default=now) + self._idle_s

    def _keep(self, key: Key, stored: StoredRun) -> None:
        self.stored[key] = stored
        runs = self._runs.setdefault(key[0], {})
        runs.pop(key, None)
        runs[key] = stored.seen_at
        if len(runs) > MAX_RUNS:
            self._forget(next(iter(runs)))

    def _forget(self, key: Key) -> None:
        vehicle = key[0]
        del self.stored[key], self._runs[vehicle][key]
        if not self._runs[vehicle]:
            del self._runs[vehicle], self.metrics.vehicles[vehicle]
        self.metrics.runs.labels("expired").inc()

    def _messages(
        self, run: Run, outputs: RideOutputs, model: str, binary: bool
    ) -> Iterator[Outgoing]:
        for block in outputs.predictions:
            for piece in block.pieces(PREDICTIONS_PER_MESSAGE):
                value = messages.encode_predictions(run, piece, model, binary=binary)
                yield Outgoing(self.topics.predictions, run.vehicle, value)
        for begin in range(0, len(outputs.comfort), COMFORT_ROWS_PER_MESSAGE):
            comfort = Comfort(
                vehicle=run.vehicle,
                run=run.name,
                what_if_kmh=run.what_if_kmh,
                model=model,
                rows=outputs.comfort[begin : begin + COMFORT_ROWS_PER_MESSAGE],
            )
            yield Outgoing(self.topics.comfort, run.vehicle, encode(comfort))
        for alert in outputs.alerts:
            yield Outgoing(self.topics.alerts, alert.id, encode(alert))


def _dropped(counts: Counts) -> MessageError:
    if counts.late:
        return MessageError("late", f"{counts.late} samples came after they were given up as lost")
    reason = f"{counts.conflicting} samples differ from those sent before; is this a new run?"
    return MessageError("conflicting", reason)
