"""A consumer that reads and commits only when asked, and only as the generation that asks.

Faust commits on a timer, whatever was acknowledged, and that includes a message whose agent
raised. And once aiokafka learns that its session has ended, it commits as nobody, which Kafka
allows whenever the group is empty: a former owner could commit past its successor's state.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import (
    IllegalGenerationError,
    KafkaError,
    KafkaTimeoutError,
    RebalanceInProgressError,
    UnknownMemberIdError,
)
from aiokafka.structs import OffsetAndMetadata
from faust.transport.drivers import aiokafka as driver
from mode.threads import WorkerThread

from railcast.kafka.topics import MIB
from railcast.kafka.worker.job import Record

FETCH_BYTES = 8 * MIB  # one such fetch is processed while the next arrives, and no more is held
BROKER_WAIT_MS = 500  # for input to arrive; requests behind an idle fetch wait this long too
FETCH_WAIT_S = 0.25
SLOW_BATCH_S = 10
RETRY_S = 0.25

log = logging.getLogger("railcast.kafka.worker")


class FencedError(Exception):
    """The group has moved on to a later generation."""


class _Daemon(WorkerThread):
    def start(self) -> None:
        self.daemon = True  # or a worker could not exit while the broker is away
        super().start()


class _Thread(driver.AIOKafkaConsumerThread):
    Worker = _Daemon

    def _create_worker_consumer(self, transport: driver.Transport) -> AIOKafkaConsumer:
        consumer = super()._create_worker_consumer(transport)
        consumer._fetch_max_bytes, consumer._fetch_max_wait_ms = FETCH_BYTES, BROKER_WAIT_MS
        return consumer

    async def on_start(self) -> None:
        await super().on_start()
        # Else a slow batch lets a fetch of the idle partitions go first, and the busy ones wait.
        self._ensure_consumer()._fetcher._prefetch_backoff = SLOW_BATCH_S

    async def on_thread_stop(self) -> None:
        with suppress(asyncio.CancelledError):  # leaks out of a fetch that was waiting to retry
            await super().on_thread_stop()


class SteppedConsumer(driver.Consumer):
    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    async def verify_all_partitions_active(self) -> None:
        """Faust would report its own commits as stuck. Health is judged by checkpoints."""

    async def ask(self, request: Callable[[AIOKafkaConsumer], Any]) -> Any:
        """Make a request on the consumer's own thread, again and again while the broker is away."""
        warned = False
        while True:
            try:
                return await self._thread.call_thread(request, self._thread._ensure_consumer())
            except KafkaError as error:
                if not (error.retriable or isinstance(error, KafkaTimeoutError)):
                    raise
                if not warned:
                    log.warning("waiting for Kafka: %s", error)
                    warned = True
            await asyncio.sleep(RETRY_S)

    async def raise_group_errors(self) -> None:
        """A worker that may not join its group would otherwise wait in silence."""
        await self.ask(lambda client: client._coordinator.check_errors())

    async def broker_answers(self) -> bool:
        return bool(await self.ask(lambda client: client._client.force_metadata_update()))

    async def fetch(self) -> dict[TopicPartition, list[Record]]:
        """What has arrived from the partitions that are not paused, waiting a moment for it."""

        async def fetch(client: AIOKafkaConsumer) -> Any:
            with suppress(TimeoutError):
                async with asyncio.timeout(2 * FETCH_WAIT_S):  # it would wait out a rebalance
                    return await client.getmany(timeout_ms=FETCH_WAIT_S * 1000)
            return {}

        return dict(await self.ask(fetch))

    def has_fetched(self, partitions: Iterable[TopicPartition], within_s: float) -> bool:
        """Whether the broker has lately answered for each, if only to say that nothing is new."""
        answered_ms = map(self._thread._ensure_consumer().last_poll_timestamp, partitions)
        return all(at and time.time() - at / 1000 < within_s for at in answered_ms)

    async def positions(self, partitions: Iterable[TopicPartition]) -> dict[TopicPartition, int]:
        async def positions(client: AIOKafkaConsumer) -> dict[TopicPartition, int]:
            return {tp: await client.position(tp) for tp in partitions}

        return dict(await self.ask(positions))

    async def commit_as(self, generation: int, offsets: Mapping[TopicPartition, int]) -> None:
        async def commit(client: AIOKafkaConsumer) -> None:
            if client._coordinator.generation != generation:
                raise FencedError
            marks = {tp: OffsetAndMetadata(offset, "") for tp, offset in offsets.items()}
            await client._coordinator._do_commit_offsets(None, marks)

        try:
            await self.ask(commit)
        except (IllegalGenerationError, RebalanceInProgressError, UnknownMemberIdError) as error:
            raise FencedError from error
