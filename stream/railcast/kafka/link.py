"""The way into Kafka: messages go in order, and count as sent once the broker confirms them."""

from collections.abc import Iterator, Sequence

from railcast.kafka.clients import broker_errors, open_admin, open_producer
from railcast.kafka.settings import KafkaSettings
from railcast.kafka.spool import Letter
from railcast.kafka.topics import Topics, create_missing

NEVER_MS = 2**31 - 1
BATCH_BYTES = 2**17  # one batch goes per round trip, which on a radio link is long


class Link:
    """One connection. After a failure, close it and send what was not confirmed on a new one."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._topics = Topics.under(settings.prefix)
        with open_admin(settings) as admin, broker_errors(settings):
            create_missing(admin, settings.prefix, settings.partitions)
        self._producer = open_producer(
            settings,
            enable_idempotence=True,
            batch_size=BATCH_BYTES,
            max_block_ms=settings.wait_s * 1000,
            delivery_timeout_ms=NEVER_MS,  # a message that expired would be overtaken by the next
            metrics_enabled=False,
        )

    def send(self, letters: Sequence[Letter]) -> Iterator[Letter]:
        """Send them all at once, and yield each as it is confirmed."""
        with broker_errors(self._settings):
            receipts = [
                self._producer.send(getattr(self._topics, stream), value, key.encode())
                for stream, key, value in letters
            ]
            for letter, receipt in zip(letters, receipts, strict=True):
                receipt.get(self._settings.wait_s)
                yield letter

    def close(self) -> None:
        # With anything unconfirmed, the producer's own `close` raises and leaves it sending.
        sender = self._producer._sender
        sender.force_close()
        sender.join()
        self._producer.close()
