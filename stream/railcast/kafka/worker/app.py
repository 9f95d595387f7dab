"""The Faust app: two agents, two tables, and how it starts and stops."""

import asyncio
import gc
import logging
import signal
import time
from collections.abc import AsyncIterable, Iterable, Mapping
from contextlib import closing, suppress
from typing import Any

import faust
from aiokafka import TopicPartition
from aiokafka.errors import KafkaError
from faust.types import TP
from mode import CrashingSupervisor

from railcast.errors import BrokerError
from railcast.kafka.clients import broker_errors, open_admin, ssl_context
from railcast.kafka.settings import KafkaSettings
from railcast.kafka.topics import MAX_OUTPUT_BYTES, MIB, Topics, create_missing
from railcast.kafka.worker import corrections
from railcast.kafka.worker.corrections.batches import Batch, batches_of
from railcast.kafka.worker.corrections.consumer import SteppedConsumer
from railcast.kafka.worker.corrections.producer import ConfirmingProducer
from railcast.kafka.worker.corrections.recovery import Tables
from railcast.kafka.worker.corrections.table import FencedTable
from railcast.kafka.worker.job import Job, Outgoing
from railcast.kafka.worker.rides import Rides, StoredRun
from railcast.kafka.worker.settings import WorkerSettings
from railcast.kafka.worker.tenure import Tenure
from railcast.kafka.worker.wheels import StoredTrain, Wheels
from railcast.metrics import Metrics
from railcast.ride.settings import RideSettings
from railcast.ride.state import STATE_FORMAT as RIDE_FORMAT
from railcast.wheels.settings import WheelSettings
from railcast.wheels.state import FORMAT as WHEEL_FORMAT

DRAIN_S, LEAVE_S = 20, 5  # together within the 30 s that Kubernetes allows after SIGTERM
WATCH_S = 1
GIVE_UP_S = 60  # of ill health
REQUEST_TIMEOUT_S = 30
HEARTBEATS_PER_SESSION = 6

log = logging.getLogger(__name__)


def serve(
    kafka: KafkaSettings, worker: WorkerSettings, ride: RideSettings, wheels: WheelSettings
) -> None:
    """Run a worker until SIGTERM or SIGINT, then drain it."""
    # They log every retry, and Faust under its subclasses' names. What they give up on is raised.
    for library in ("faust", "mode", "aiokafka", corrections.__name__):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    with open_admin(kafka) as admin, broker_errors(kafka):
        counts = create_missing(admin, kafka.prefix, kafka.partitions)

    async def run() -> None:
        app = Worker(kafka, worker, ride, wheels, counts)
        gc.freeze()  # or each full collection walks every imported module, for 0.1 s
        with closing(app.metrics):
            port = app.metrics.serve(worker.metrics_host, worker.metrics_port)
            log.info("metrics are at http://%s:%d/metrics", worker.metrics_host, port)
            await app.run_until_signalled()

    try:
        asyncio.run(run())
    except KafkaError as error:
        raise BrokerError(f"Kafka at {kafka.broker}: {error}") from error


class Worker(faust.App):
    logger = logging.getLogger("faust.app")
    consumer: SteppedConsumer
    producer: ConfirmingProducer

    def __init__(
        self,
        kafka: KafkaSettings,
        settings: WorkerSettings,
        ride: RideSettings,
        wheels: WheelSettings,
        partition_counts: Mapping[str, int],
    ) -> None:
        super().__init__(f"{kafka.prefix}.workers", **_faust_settings(kafka, settings))
        self.finalize()
        self.settings, self.metrics = settings, Metrics()
        self.names = names = Topics.under(kafka.prefix)
        self.partitions = count = partition_counts[names.samples]
        self._refuse_unequal(partition_counts)
        self._tenure: tuple[Tenure, asyncio.Future[None]] | None = None

        self.transport.Consumer = SteppedConsumer  # type: ignore[misc]
        self.transport.Producer = ConfirmingProducer  # type: ignore[misc]

        runs = FencedTable(self, names.ride_state, count, StoredRun, RIDE_FORMAT)
        trains = FencedTable(self, names.wheel_state, count, StoredTrain, WHEEL_FORMAT)
        self.table_of: dict[str, FencedTable[Any]] = {names.samples: runs, names.readings: trains}
        self.wheels = Wheels(trains, names, count, self.metrics, settings, wheels)
        self.jobs: dict[str, Job[Any, Any]] = {
            names.samples: Rides(runs, names, count, self.metrics, settings, ride),
            names.readings: self.wheels,
        }
        for topic, job in self.jobs.items():
            self._add_agent(topic, job)

    def _add_agent(self, topic: str, job: Job[Any, Any]) -> None:
        @self.agent(batches_of(self, topic), name=job.stream)
        async def agent(batches: AsyncIterable[Batch]) -> None:
            async for batch in batches:
                await self.publish(job.process(batch.records))
                batch.processed.set()

    async def publish(self, messages: Iterable[Outgoing]) -> None:
        for topic, key, value in messages:
            await self.producer.publish(topic, key.encode() if key else None, value)
            await asyncio.sleep(0)  # the producer runs on this loop too

    async def run_until_signalled(self) -> None:
        signalled = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            self.loop.add_signal_handler(number, signalled.set)
        try:
            await self.start()
            await self.wait_first(signalled.wait(), self._watch())
            if not self.crashed:
                await asyncio.wait_for(self._end_tenure(), DRAIN_S)
            if self.crash_reason:
                raise self.crash_reason
        except TimeoutError:
            raise BrokerError("Kafka is away; the next worker will redo the last seconds") from None
        finally:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.stop(), LEAVE_S)

    async def _watch(self) -> None:
        """Raise if the worker is stuck, since its heartbeats keep others from taking over."""
        excused_at = time.monotonic()
        while time.monotonic() - excused_at < GIVE_UP_S:
            await self.consumer.raise_group_errors()
            if self.metrics.is_healthy or not await self.consumer.broker_answers():
                excused_at = time.monotonic()
            await asyncio.sleep(WATCH_S)
        raise BrokerError("Kafka answers, but this worker makes no progress; start it again")

    async def check_partitions(self) -> None:
        topics = [*self.jobs, *self.tables.changelog_topics]
        self._refuse_unequal(
            await self.consumer.ask(lambda c: {t: len(c.partitions_for_topic(t)) for t in topics})
        )

    def _refuse_unequal(self, counts: Mapping[str, int]) -> None:
        names = self.names
        for topic in (names.samples, names.readings, names.ride_state, names.wheel_state):
            if counts[topic] != self.partitions:
                raise BrokerError(
                    f"the partition count has changed ({topic} has {counts[topic]}, not "
                    f"{self.partitions}), which parts vehicles and trains from their state; "
                    "start again under a new prefix"
                )

    async def _on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        await super()._on_partitions_assigned(assigned, generation_id)
        tenure = Tenure(self, {TopicPartition(*tp) for tp in assigned})
        self._tenure = tenure, self.add_future(tenure.run())

    async def _on_partitions_revoked(self, revoked: set[TP]) -> None:
        await self._end_tenure()  # first, since Faust empties the agents' queues
        await super()._on_partitions_revoked(revoked)

    async def _end_tenure(self) -> None:
        if self._tenure:
            tenure, task = self._tenure
            tenure.ending = True
            await asyncio.wait([task])

    def _create_directories(self) -> None:
        """Nothing is kept on disk."""


def _faust_settings(kafka: KafkaSettings, worker: WorkerSettings) -> dict[str, Any]:
    return {
        "broker": [f"kafka://{address.strip()}" for address in kafka.broker.split(",")],
        "broker_client_id": "railcast",
        "broker_credentials": _credentials(kafka),
        "broker_session_timeout": worker.session_seconds,
        "broker_heartbeat_interval": worker.session_seconds / HEARTBEATS_PER_SESSION,
        "broker_request_timeout": max(REQUEST_TIMEOUT_S, worker.session_seconds),
        "producer_request_timeout": REQUEST_TIMEOUT_S,
        "producer_linger": 0.01,  # so that live outputs share requests
        "producer_max_batch_size": MIB // 4,
        "producer_max_request_size": MAX_OUTPUT_BYTES,
        "agent_supervisor": CrashingSupervisor,  # by default a failed agent skips its input
        "TableManager": Tables,
        "table_standby_replicas": 0,
        "topic_allow_declare": False,
        "topic_disable_leader": True,
        "stream_wait_empty": False,
        "web_enabled": False,
    }


def _credentials(kafka: KafkaSettings) -> faust.SASLCredentials | faust.SSLCredentials | None:
    context = ssl_context(kafka)
    if sasl := kafka.sasl:
        return faust.SASLCredentials(
            username=sasl.username,
            password=sasl.password(),
            mechanism=sasl.mechanism,
            ssl_context=context,  # without one of its own, Faust sends this in plain text
        )
    return faust.SSLCredentials(context) if context else None
