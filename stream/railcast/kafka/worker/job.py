"""What both agents do with Kafka records: check, route and group them, and reject the bad."""

import logging
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, MutableMapping, Sequence
from typing import ClassVar, Generic, NamedTuple, Protocol, TypeAlias, TypeVar, get_args

from railcast.errors import InputError
from railcast.kafka.messages import Cause, MessageError, Rejected, encode
from railcast.kafka.topics import MAX_OUTPUT_BYTES, Topics, home_partition
from railcast.metrics import Metrics

DAY_S = 86_400
MAX_PAYLOAD_BYTES = MAX_OUTPUT_BYTES // 2  # leaves room for base64, and for what is around it
MAX_QUOTED = 500  # characters of a key or a reason, either of which a sender can make long

log = logging.getLogger(__name__)

Key: TypeAlias = tuple[str, ...]
"""Names a piece of state. The first name, a vehicle or a train, decides its partition."""

M = TypeVar("M")  # a decoded message
S = TypeVar("S")  # what is stored under a key


class Record(Protocol):
    topic: str
    partition: int
    offset: int
    timestamp: int  # in milliseconds
    key: bytes | None
    value: bytes | None


class Outgoing(NamedTuple):
    topic: str
    key: str | None
    value: bytes


class Job(ABC, Generic[M, S]):
    """Records in, messages out, and state in between. A step either happens whole or not at all."""

    stream: ClassVar[str]

    def __init__(
        self,
        stored: MutableMapping[Key, S],
        topics: Topics,
        partitions: int,
        max_owners: int,
        metrics: Metrics,
    ) -> None:
        self.stored = stored
        self.topics = topics
        self.partitions = partitions
        self.max_owners = max_owners
        self.metrics = metrics
        self._accepted = metrics.messages.labels(self.stream, "accepted")
        self._latency = metrics.latency.labels(self.stream)
        for cause in get_args(Cause):
            metrics.rejections.labels(cause)

    def process(self, records: Iterable[Record]) -> Iterator[Outgoing]:
        """Take in records of any partitions. Each owner's keep their order."""
        by_owner: dict[str, list[tuple[Record, M]]] = defaultdict(list)
        for record in records:
            try:
                owner, message = self.decode(record)
            except MessageError as error:
                yield self._refuse(record, error)
                continue
            if home_partition(owner, self.partitions) == record.partition:
                by_owner[owner].append((record, message))
            else:  # another partitioner, or another key: the owner's state must stay in one place
                self._count("forwarded")
                yield Outgoing(record.topic, owner, record.value or b"")

        # Longest waiting first: a fetch is in the order of its partitions, not of time.
        for owner, arrivals in sorted(by_owner.items(), key=lambda item: item[1][0][0].timestamp):
            for group in self.groups(arrivals):
                yield from self._step_or_refuse(owner, group)

    @abstractmethod
    def decode(self, record: Record) -> tuple[str, M]:
        """The message, and its owner: a vehicle or a train."""

    def groups(self, arrivals: list[tuple[Record, M]]) -> Iterator[list[tuple[Record, M]]]:
        """Split one owner's messages into those that one step can take."""
        yield arrivals

    @abstractmethod
    def step(self, group: Sequence[tuple[Record, M]]) -> list[Outgoing]:
        """Advance the engine, store its state, and give what may be published at once."""

    @abstractmethod
    def owners(self) -> Collection[str]:
        """The vehicles or trains that have state."""

    @abstractmethod
    def resume(self) -> None:
        """Start afresh from what is stored, which has been restored or emptied."""

    @abstractmethod
    def tend(self, now: float) -> None:
        """Do a little of what time alone makes due. Called only while no input waits."""

    def rejection(self, record: Record, cause: Cause, reason: str, original: bytes) -> Outgoing:
        self.metrics.rejections.labels(cause).inc()
        self.metrics.last_rejection.labels(cause).set_to_current_time()
        key = record.key.decode(errors="replace")[:MAX_QUOTED] if record.key else None
        rejected = Rejected(
            topic=record.topic,
            partition=record.partition,
            offset=record.offset,
            key=key,
            cause=cause,
            reason=reason[:MAX_QUOTED],
            original=original[:MAX_PAYLOAD_BYTES],
        )
        return Outgoing(self.topics.rejected, key, encode(rejected))

    def _step_or_refuse(self, owner: str, group: list[tuple[Record, M]]) -> Iterator[Outgoing]:
        try:
            self._admit(owner)
            outputs = self.step(group)
        except Exception as error:  # whatever one message does, the stream must go on
            if len(group) == 1:
                yield self._refuse(group[0][0], error)
            else:  # find the message at fault, and keep the others
                yield from self._step_or_refuse(owner, group[: len(group) // 2])
                yield from self._step_or_refuse(owner, group[len(group) // 2 :])
            return
        self._accepted.inc(len(group))
        waited_s = time.time() - group[0][0].timestamp / 1000
        self._latency.observe(max(waited_s, 0))
        yield from outputs

    def _admit(self, owner: str) -> None:
        owners = self.owners()
        if owner not in owners and len(owners) >= self.max_owners:
            homes = [home_partition(name, self.partitions) for name in owners]
            if homes.count(home_partition(owner, self.partitions)) >= self.max_owners:
                reason = f"no room for {owner}: its partition has {self.max_owners} others"
                raise MessageError("too_many_keys", reason)

    def _refuse(self, record: Record, error: Exception) -> Outgoing:
        self._count("rejected")
        cause = error.cause if isinstance(error, MessageError) else "engine"
        reason = str(error) if isinstance(error, InputError) else repr(error)
        if not isinstance(error, InputError):
            place = (record.topic, record.partition, record.offset)
            log.error("the engine failed on %s[%d] at %d", *place, exc_info=error)
        return self.rejection(record, cause, reason, record.value or b"")

    def _count(self, outcome: str) -> None:
        self.metrics.messages.labels(self.stream, outcome).inc()
