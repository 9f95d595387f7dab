"""What a depot reads: alerts as they come, the alerts that fire now, and the newest forecasts."""

import logging
import math
import time
from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import msgspec
from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition
from kafka.errors import CommitFailedError, KafkaTimeoutError, RebalanceInProgressError

from railcast.alerts import RideAlert, Severity, WheelAlert, newest
from railcast.errors import BrokerError, InputError
from railcast.kafka.clients import broker_errors, open_consumer
from railcast.kafka.messages import Forecast, decode_alert
from railcast.kafka.settings import KafkaSettings
from railcast.kafka.sieve import Sieve
from railcast.kafka.topics import DAY_MS, Topics

POLL_MS = 250
SESSION_MS = 10_000  # how long a killed member of a group keeps its partitions

Record: TypeAlias = Any
M = TypeVar("M")

log = logging.getLogger(__name__)


def follow_alerts(
    settings: KafkaSettings,
    *,
    kinds: Collection[str] = (),
    severity: Severity = "info",
    group: str | None = None,
    until_idle_s: float = math.inf,
) -> Generator[RideAlert | WheelAlert, None, None]:
    """Alerts without repeats: from the oldest kept, or from where `group` stopped.

    The group's place moves past an alert only once the caller has come back for the next.
    """
    sieve = Sieve(kinds, severity)
    places: dict[TopicPartition, _Place] = {}
    topic = Topics.under(settings.prefix).alerts
    options = {"group_id": group, "session_timeout_ms": SESSION_MS}
    with open_consumer(settings, **options) as consumer, broker_errors(settings):
        for partition, records in _batches(consumer, settings, topic, until_idle_s):
            if partition not in places:
                places[partition] = _Place(resumed_at=records[0].offset if group else 0)
                if places[partition].resumed_at:  # read the past again, to learn what was shown
                    consumer.seek_to_beginning(partition)
                    continue
            place = places[partition]
            yield from place.sift(records, sieve)
            if group and place.next > place.resumed_at:
                # Until a later commit succeeds, these alerts can only be repeated.
                with suppress(CommitFailedError, RebalanceInProgressError, KafkaTimeoutError):
                    offsets = {partition: OffsetAndMetadata(place.next)}
                    consumer.commit(offsets, timeout_ms=settings.wait_s * 1000)


def firing_alerts(
    settings: KafkaSettings, *, kinds: Collection[str] = (), severity: Severity = "info"
) -> list[RideAlert | WheelAlert]:
    sieve = Sieve(kinds, severity)
    alerts = newest(_snapshot(settings, Topics.under(settings.prefix).alerts, decode_alert))
    return [alert for alert in alerts if alert.state == "firing" and sieve.wants(alert)]


def newest_forecasts(settings: KafkaSettings) -> dict[str, Forecast]:
    """By train."""
    kept: dict[str, Forecast] = {}
    decode = msgspec.json.Decoder(Forecast).decode
    for forecast in _snapshot(settings, Topics.under(settings.prefix).forecasts, decode):
        if forecast.revision >= kept.get(forecast.train, forecast).revision:
            kept[forecast.train] = forecast
    return dict(sorted(kept.items()))


@dataclass
class _Place:
    """How far one partition of the alerts has been read."""

    resumed_at: int  # an earlier process dealt with the offsets before this
    next: int = 0
    has_holes: bool = False

    def sift(self, records: list[Record], sieve: Sieve) -> Iterator[RideAlert | WheelAlert]:
        for record in records:
            self.has_holes |= record.offset > self.next
            self.next = record.offset + 1
            if alert := _decoded(record, decode_alert):
                is_unread = record.offset >= self.resumed_at
                maybe_shown = is_unread and self._may_follow_a_lost_revision(record, alert)
                if sieve.passes(alert, maybe_shown=maybe_shown) and is_unread:
                    yield alert

    def _may_follow_a_lost_revision(self, record: Record, alert: RideAlert | WheelAlert) -> bool:
        """Compaction takes a revision, even one that was shown, when the next is a day old."""
        is_old = record.timestamp < time.time() * 1000 - DAY_MS
        return self.resumed_at > 0 and self.has_holes and (is_old or alert.state == "resolved")


def _batches(
    consumer: KafkaConsumer, settings: KafkaSettings, topic: str, until_idle_s: float
) -> Iterator[tuple[TopicPartition, list[Record]]]:
    """Silence counts as idle only if the broker, when asked, has nothing more."""
    heard = checked = time.monotonic()
    if not consumer.partitions_for_topic(topic):
        log.warning("%s", _no_topic(topic))
    while not (partitions := _partitions(consumer, topic)):
        if time.monotonic() - heard >= until_idle_s:
            return
        time.sleep(POLL_MS / 1000)
    consumer.subscribe([topic])
    while True:
        if batches := consumer.poll(POLL_MS):
            yield from batches.items()
            heard = checked = time.monotonic()
        elif time.monotonic() - heard >= until_idle_s:
            if _is_caught_up(consumer, _ends(consumer, settings, partitions)):
                return
        elif time.monotonic() - checked >= settings.wait_s:
            try:
                _ends(consumer, settings, partitions)
            except BrokerError as error:
                log.warning("%s; no alert can arrive until it does", error)
            checked = time.monotonic()


def _snapshot(settings: KafkaSettings, topic: str, decode: Callable[[bytes], M]) -> Iterator[M]:
    """All that the topic holds now."""
    with open_consumer(settings) as consumer, broker_errors(settings):
        if not (partitions := _partitions(consumer, topic)):
            raise BrokerError(_no_topic(topic))
        consumer.assign(partitions)
        ends = _ends(consumer, settings, partitions)
        while not _is_caught_up(consumer, ends):
            if not (batches := consumer.poll(POLL_MS)):
                _ends(consumer, settings, partitions)  # raises if the broker has gone
            for records in batches.values():
                yield from filter(None, (_decoded(record, decode) for record in records))


def _partitions(consumer: KafkaConsumer, topic: str) -> list[TopicPartition]:
    return [TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)]


def _ends(
    consumer: KafkaConsumer, settings: KafkaSettings, partitions: list[TopicPartition]
) -> dict[TopicPartition, int]:
    with broker_errors(settings):
        return dict(consumer.end_offsets(partitions, settings.wait_s * 1000))


def _is_caught_up(consumer: KafkaConsumer, ends: dict[TopicPartition, int]) -> bool:
    if mine := consumer.assignment():
        return all((consumer.position(each, POLL_MS) or 0) >= ends[each] for each in mine)
    # It is still joining, or its group has more members than there are partitions.
    return bool(consumer.config["group_id"]) and all(
        (consumer.committed(each, timeout_ms=SESSION_MS) or 0) >= end for each, end in ends.items()
    )


def _decoded(record: Record, decode: Callable[[bytes], M]) -> M | None:
    try:
        return decode(record.value or b"")
    except (InputError, ValueError) as error:
        where = f"{record.topic}, partition {record.partition}, offset {record.offset}"
        log.warning("%s: passed over: %s", where, error)
        return None


def _no_topic(topic: str) -> str:
    return f"there is no topic {topic}: no worker has run with this prefix yet"
