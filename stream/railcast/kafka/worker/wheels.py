"""The wheel job: readings in; forecasts and alerts out.

Which alerts fire on the way depends on how readings were batched, and a replay batches them
differently. An alert published ahead of its state could thus be left firing by a crash, with
nobody knowing to resolve it. So outputs are held until a checkpoint has stored their state.
"""

import logging
from collections.abc import Collection, MutableMapping, Sequence
from datetime import UTC, datetime
from typing import TypeAlias

import msgspec
import polars as pl

from railcast.alerts import WheelAlert, newest
from railcast.kafka import messages
from railcast.kafka.messages import Forecast, ForecastRow, MessageError, Readings, encode
from railcast.kafka.topics import Topics
from railcast.kafka.worker.job import DAY_S, MAX_PAYLOAD_BYTES, Job, Key, Outgoing, Record
from railcast.kafka.worker.settings import WorkerSettings
from railcast.metrics import Metrics
from railcast.state import dump_state
from railcast.wheels.engine import WheelEngine, WheelOutputs
from railcast.wheels.intake import reject_future
from railcast.wheels.layout import Place
from railcast.wheels.model import WheelModel
from railcast.wheels.readings import READINGS
from railcast.wheels.settings import WheelSettings
from railcast.wheels.state import FORMAT, TrainState

MAX_WHEELSETS = 400  # of one train

log = logging.getLogger(__name__)

Arrival: TypeAlias = tuple[Record, Readings]


class StoredTrain(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    state: TrainState
    held: list[WheelAlert]  # not yet published when this was stored


class Wheels(Job[Readings, StoredTrain]):
    stream = "readings"
    _alerts: dict[str, list[WheelAlert]]  # held, by train
    _forecasts: dict[str, bytes]
    _to_refresh: list[str]

    def __init__(
        self,
        stored: MutableMapping[Key, StoredTrain],
        topics: Topics,
        partitions: int,
        metrics: Metrics,
        worker: WorkerSettings,
        settings: WheelSettings,
    ) -> None:
        super().__init__(stored, topics, partitions, worker.max_trains, metrics)
        self._engine = WheelEngine(WheelModel(settings.model), settings)
        metrics.use_model(self._engine.model)
        self.resume()

    def decode(self, record: Record) -> tuple[str, Readings]:
        readings = messages.decode_readings(record.value or b"")
        return readings.train, readings

    def step(self, group: Sequence[Arrival]) -> list[Outgoing]:
        record, first = group[0]
        table = messages.as_table([readings for _, readings in group])
        readings, future = reject_future(table, datetime.now(UTC))
        rejected = pl.concat([future, self._advance(first.train, readings).rejected])
        self.metrics.readings.labels("accepted").inc(len(table) - len(rejected))
        self.metrics.readings.labels("rejected").inc(len(rejected))
        return [
            self.rejection(record, "reading", reason, original)
            for (reason,), rows in rejected.group_by("reason", maintain_order=True)
            for _, original in messages.encode_readings(rows)
        ]

    @property
    def is_holding(self) -> bool:
        return bool(self._forecasts) or any(self._alerts.values())

    def release(self) -> list[Outgoing]:
        """What was held. The caller stores the state as it is now, and only then publishes it."""
        alerts, forecasts = self._alerts, self._forecasts
        self._alerts, self._forecasts = {}, {}
        return [Outgoing(self.topics.forecasts, *item) for item in forecasts.items()] + [
            Outgoing(self.topics.alerts, alert.id, encode(alert))
            for held in alerts.values()
            for alert in held
        ]

    def owners(self) -> Collection[str]:
        return self.metrics.trains

    def resume(self) -> None:
        self._alerts, self._forecasts = {}, {}
        self._to_refresh, self._next_refresh = [], 0.0
        self.metrics.trains.clear()
        for (train,), stored in self.stored.items():
            self._alerts[train] = newest(stored.held + stored.state.alerts)
            self.metrics.show_train(train, stored.state.last_reading, stored.state.firing)

    def tend(self, now: float) -> None:
        """Publish each train's standing afresh, after a takeover and then daily.

        That brings in a new model or profile, and keeps what still fires from ageing out.
        """
        if now >= self._next_refresh:
            self._to_refresh, self._next_refresh = list(self.owners()), now + DAY_S
        if self._to_refresh:
            train = self._to_refresh.pop()
            self._alerts[train] = self._held_with(train, self.stored[train,].state.firing)
            try:
                self._advance(train, READINGS.to_frame())
            except Exception:  # its next readings will fail too, and be rejected with the reason
                log.exception("the engine failed on train %s", train)

    def _advance(self, train: str, readings: pl.DataFrame) -> WheelOutputs:
        stored = self.stored.get((train,))
        before = stored.state if stored else self._engine.start(train)
        named = {Place(*row) for row in readings.select("car", "bogie", "axle").iter_rows()}
        if len(named.union(before.wheelsets)) > MAX_WHEELSETS:
            raise MessageError("too_many_keys", f"{train} has over {MAX_WHEELSETS} wheelsets")
        state, outputs = self._engine.step(before, readings)
        if state.last_reading is None:  # nothing usable yet
            return outputs

        forecast = self._forecast(train, state.last_reading, outputs)
        stored = StoredTrain(state=state, held=self._held_with(train, outputs.alerts))
        if max(len(forecast), len(dump_state(stored))) > MAX_PAYLOAD_BYTES:
            raise MessageError("oversized", f"{train} would no longer fit in a message")
        self.stored[train,] = stored
        self._alerts[train], self._forecasts[train] = stored.held, forecast
        self.metrics.show_train(train, state.last_reading, state.firing)
        return outputs

    def _forecast(self, train: str, as_of: datetime, outputs: WheelOutputs) -> bytes:
        rows = outputs.forecast.select(ForecastRow.__struct_fields__).iter_rows()
        forecast = Forecast(
            train=train,
            revision=outputs.revision,
            as_of=as_of.date(),
            model=self._engine.model.identity,
            rows=[ForecastRow(*row) for row in rows],
        )
        return encode(forecast)

    def _held_with(self, train: str, alerts: list[WheelAlert]) -> list[WheelAlert]:
        return newest([*alerts, *self._alerts.get(train, [])])
