"""State is restored first, and input is read after.

Faust's recovery resumes the input before it seeks, then empties the agents' queues, which skips
messages. It also takes a request that timed out for an empty changelog. Here input stays paused,
where the group last committed, until every changelog has been read to its end.
"""

from collections import defaultdict
from collections.abc import Callable, Collection
from typing import Any

from aiokafka import TopicPartition
from faust.tables.manager import TableManager

from railcast.kafka.worker.corrections.consumer import SteppedConsumer
from railcast.kafka.worker.corrections.table import Changelog


class Tables(TableManager):
    """Subscribes to the changelogs, so that they are assigned along with their input."""

    async def on_start(self) -> None:
        await self._update_channels()

    async def on_rebalance(self, *assignment: Any) -> None:
        """Leave the recovery to `read_changelogs`."""


async def read_changelogs(
    consumer: SteppedConsumer,
    changelogs: Collection[TopicPartition],
    inputs: Collection[TopicPartition],
    carry_on: Callable[[], bool],
    progressed: Callable[[], None],
) -> dict[str, Changelog] | None:
    """Each topic's content, with the consumer left ready for input; or None if told to stop."""
    await consumer.ask(lambda client: client.pause(*inputs))
    ends = await consumer.ask(lambda client: client.end_offsets(changelogs))
    content: dict[str, dict[tuple[int, bytes], bytes]] = defaultdict(dict)
    # By position, since compaction may have removed the last record before the end.
    while any(at < ends[tp] for tp, at in (await consumer.positions(changelogs)).items()):
        if not carry_on():
            return None
        for tp, records in (await consumer.fetch()).items():
            progressed()
            for record in records:
                if record.value is None:
                    content[tp.topic].pop((tp.partition, record.key or b""), None)
                else:
                    content[tp.topic][tp.partition, record.key or b""] = record.value
    await consumer.ask(lambda client: client.pause(*changelogs))
    await consumer.ask(lambda client: client.resume(*inputs))
    return dict(content)
