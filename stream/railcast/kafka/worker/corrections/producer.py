"""A send that fails must stop the commit.

Faust only logs a failed send, and commits past it. Its producer is not idempotent either, so a
retry can repeat a write, and it gives up on a message while the broker is merely away.
"""

import asyncio
import math
from contextlib import suppress
from typing import Any

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError, KafkaTimeoutError
from faust.transport.drivers import aiokafka as driver

from railcast.errors import BrokerError


class ConfirmingProducer(driver.Producer):
    def __post_init__(self) -> None:
        super().__post_init__()
        self._unconfirmed: dict[asyncio.Future[Any], str] = {}  # receipts, and their topics

    def _settings_extra(self) -> dict[str, Any]:
        return {"acks": "all", "enable_idempotence": True}

    def _new_producer(self, transactional_id: str | None = None) -> AIOKafkaProducer:
        producer = super()._new_producer(transactional_id)
        producer._message_accumulator._batch_ttl = math.inf
        return producer

    async def publish(
        self, topic: str, key: bytes | None, value: bytes | None, partition: int | None = None
    ) -> None:
        """Queue a message, waiting for as long as the queue is full."""
        while True:
            with suppress(KafkaTimeoutError):
                receipt = await self._ensure_producer().send(topic, value, key, partition)
                receipt.add_done_callback(_raised_by_confirm)
                self._unconfirmed[receipt] = topic
                return

    async def confirm(self) -> None:
        """Wait until the broker has all that was published, or raise why it will not take it."""
        receipts, self._unconfirmed = self._unconfirmed, {}
        for receipt, topic in receipts.items():
            try:
                await receipt
            except KafkaError as error:
                raise BrokerError(f"Kafka refused a message for {topic}: {error}") from error


def _raised_by_confirm(receipt: asyncio.Future[Any]) -> None:
    """Only the first failure is raised, and asyncio would print a traceback for each other."""
    if not receipt.cancelled():
        receipt.exception()
