"""One worker's hold on some partitions, from their assignment until the next rebalance."""

import asyncio
import logging
import time
from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING

from aiokafka import TopicPartition

from railcast.kafka.topics import MIB
from railcast.kafka.worker.corrections.batches import deliver
from railcast.kafka.worker.corrections.consumer import FencedError
from railcast.kafka.worker.corrections.recovery import read_changelogs
from railcast.kafka.worker.corrections.table import Changelog, Write
from railcast.kafka.worker.job import Outgoing

if TYPE_CHECKING:
    from railcast.kafka.worker.app import Worker

FETCH_EVERY_S = 0.02  # live input gathers this long, as a fetch costs more than a message
FETCHED_LATELY_S = 30  # a worker can go on committing though it no longer gets input
STATE_BYTES_AT_ONCE = MIB // 2  # predictions share the connection, and must not queue behind more

log = logging.getLogger(__name__)


class Tenure:
    def __init__(self, worker: "Worker", assigned: Iterable[TopicPartition]) -> None:
        self._worker = worker
        self._generation = worker.consumer_generation_id
        self._changelogs = {tp for tp in assigned if tp.topic in worker.tables.changelog_topics}
        self._inputs = set(assigned) - self._changelogs
        self._offsets: dict[TopicPartition, int] = {}  # where the unprocessed input begins
        self._checkpoint = asyncio.create_task(asyncio.sleep(0))  # the one under way, or the last
        self._next_checkpoint_at = 0.0
        self.ending = False

    async def run(self) -> None:
        try:
            if await self._take_over():
                while not self.ending:
                    await self._take_a_turn()
                await self._start_checkpoint(self._worker.jobs)
                await self._checkpoint
        except FencedError:
            log.warning("another worker has taken over, from the last checkpoint")
        finally:
            self._worker.metrics.ready = False
            self._worker.metrics.lag.clear()
            self._restore({})

    async def _commit(
        self,
        state: dict[str, Iterator[Write]],
        offsets: dict[TopicPartition, int],
        held: list[Outgoing],
    ) -> None:
        """The order that loses nothing, wherever a crash falls in it. Input goes on meanwhile."""
        # 1. Outputs, before the state that says they were made: a replay will not make them again.
        await self._worker.producer.confirm()
        # 2. State, before the offsets. Input replayed onto it is known for a repeat.
        await self._store(state)
        # 3. Offsets. Kafka refuses them unless this worker owned the partitions all along.
        await self._worker.consumer.commit_as(self._generation, offsets)
        # 4. Wheel outputs, now that any successor will find them in the state.
        await self._announce(held)
        self._report_progress()

    async def _take_over(self) -> bool:
        worker = self._worker
        await worker.check_partitions()
        content = await read_changelogs(
            worker.consumer,
            self._changelogs,
            self._inputs,
            carry_on=lambda: not self.ending,
            progressed=lambda: worker.metrics.progressed(ready=False),
        )
        if content is None:
            return False
        self._restore(content)
        self._offsets = await worker.consumer.positions(self._inputs)
        worker.flow_control.resume()
        worker.on_rebalance_end()
        worker.metrics.progressed()
        log.info("serving partitions %s", sorted({tp.partition for tp in self._inputs}))
        return True

    def _restore(self, content: dict[str, Changelog]) -> None:
        for table in self._worker.table_of.values():
            table.restore(content.get(table.name, {}))
        for job in self._worker.jobs.values():
            job.resume()

    async def _take_a_turn(self) -> None:
        worker, started = self._worker, time.monotonic()
        fetched = await worker.consumer.fetch()
        for topic in {tp.topic for tp in fetched}:
            await deliver(worker, [r for tp in fetched if tp.topic == topic for r in fetched[tp]])
        self._offsets |= {tp: records[-1].offset + 1 for tp, records in fetched.items()}

        if topics := self._due_a_checkpoint():
            await self._start_checkpoint(topics)
        if all(lag == 0 for lag in self._lag().values()):
            for job in worker.jobs.values():
                job.tend(time.time())
            await asyncio.sleep(started + FETCH_EVERY_S - time.monotonic())

    def _due_a_checkpoint(self) -> Collection[str]:
        """The input topics that are. Readings do not wait, since their outputs wait for it."""
        worker = self._worker
        if not self._checkpoint.done():
            return ()
        if time.monotonic() >= self._next_checkpoint_at:
            self._next_checkpoint_at = time.monotonic() + worker.settings.checkpoint_seconds
            return worker.jobs
        return [worker.names.readings] if worker.wheels.is_holding else ()

    async def _start_checkpoint(self, topics: Collection[str]) -> None:
        """Called between batches, when state, offsets and held outputs all agree."""
        await self._checkpoint  # none may follow one that failed
        tables = [self._worker.table_of[topic] for topic in topics]
        state = {table.name: table.take_changes(self._generation) for table in tables}
        offsets = {tp: offset for tp, offset in self._offsets.items() if tp.topic in topics}
        held = self._worker.wheels.release()
        self._checkpoint = asyncio.create_task(self._commit(state, offsets, held))

    async def _store(self, state: dict[str, Iterator[Write]]) -> None:
        producer, queued = self._worker.producer, 0
        for topic, writes in state.items():
            for key, value, partition in writes:
                await producer.publish(topic, key, value, partition)
                queued += len(value or b"")
                if queued >= STATE_BYTES_AT_ONCE:
                    await producer.confirm()
                    queued = 0
        await producer.confirm()

    async def _announce(self, held: list[Outgoing]) -> None:
        await self._worker.publish(held)
        await self._worker.producer.confirm()

    def _lag(self) -> dict[TopicPartition, int | None]:
        """None for a partition that the broker has not yet answered for."""
        ends = {tp: self._worker.consumer.highwater(tp) for tp in self._inputs}
        return {tp: end and max(end - self._offsets[tp], 0) for tp, end in ends.items()}

    def _report_progress(self) -> None:
        worker = self._worker
        worker.metrics.checkpoints.inc()
        if worker.consumer.has_fetched(self._inputs, within_s=FETCHED_LATELY_S):
            worker.metrics.progressed()
        for tp, lag in self._lag().items():
            if lag is not None:
                worker.metrics.lag.labels(worker.jobs[tp.topic].stream, tp.partition).set(lag)
