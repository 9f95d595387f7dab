"""An agent gets a whole fetch as one event.

Faust spends about 100 µs on each event, which is more than the engine spends on a short block.
And it bounds its queues in events, not bytes. Here one batch is under way at a time.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import faust
from faust.types import Message

from railcast.kafka.worker.job import Record


@dataclass
class Batch:
    records: Sequence[Record]  # of one topic
    processed: asyncio.Event = field(default_factory=asyncio.Event)


class _Unparsed(faust.Schema[Any, Any]):
    """Faust would acknowledge what it cannot decode, and build any model that JSON names."""

    def loads_value(self, app: Any, message: Message, **options: Any) -> Any:
        return message.value


def batches_of(app: faust.App, topic: str) -> faust.TopicT:
    return app.topic(topic, schema=_Unparsed(), acks=False)


async def deliver(app: faust.App, records: Sequence[Record]) -> None:
    """Hand records to their topic's agent, and wait until it has processed them."""
    batch, last = Batch(records), records[-1]
    message = Message(
        topic=last.topic,
        partition=last.partition,
        offset=last.offset,
        timestamp=last.timestamp / 1000,
        timestamp_type=0,
        headers=None,
        key=None,
        value=batch,  # type: ignore[arg-type]
        checksum=None,
        serialized_value_size=0,
        generation_id=app.consumer_generation_id,
    )
    await app.consumer.callback(message)  # type: ignore[attr-defined]
    await batch.processed.wait()
