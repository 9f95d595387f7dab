"""A table that is written at checkpoints, and that a former owner cannot overwrite.

Faust writes to the changelog on every change, ahead of the outputs that belong to it. And a worker
that was paused past its session wakes to write old state over its successor's. Here each record's
key holds the generation of the consumer group that wrote it. The two never share a key, and a
restore takes the highest generation.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, Generic, TypeAlias, TypeVar

import faust
import msgspec

from railcast.errors import BrokerError, StateError
from railcast.kafka.topics import home_partition
from railcast.kafka.worker.job import Key
from railcast.state import dump_state, load_state

S = TypeVar("S", bound=msgspec.Struct)

Changelog: TypeAlias = Mapping[tuple[int, bytes], bytes]
"""What a changelog comes to: the newest value under each partition and key."""

Write: TypeAlias = tuple[bytes, bytes | None, int]
"""A key, a value or None to delete it, and a partition."""


class FencedTable(faust.Table[Key, S], Generic[S]):
    partitions: int

    def __init__(
        self, app: faust.App, topic: str, partitions: int, kind: type[S], newest_format: int
    ) -> None:
        super().__init__(
            app,
            name=topic,
            partitions=partitions,
            changelog_topic=app.topic(topic, acks=False),
            beacon=app.tables.beacon,
        )
        self._kind, self._newest_format = kind, newest_format
        self._changed: set[Key] = set()
        self._written_in: dict[Key, set[int]] = defaultdict(set)  # generations with a record
        app.tables.add(self)

    def on_key_set(self, key: Key, value: Any) -> None:
        self._changed.add(key)

    def on_key_del(self, key: Key) -> None:
        self._changed.add(key)

    def restore(self, changelog: Changelog) -> None:
        """Replace all that the table holds."""
        self.data.clear()
        self._changed.clear()
        self._written_in.clear()
        for (partition, changelog_key), value in changelog.items():
            try:
                key, generation = msgspec.json.decode(changelog_key, type=tuple[Key, int])
                stored = load_state(value, self._kind, self._newest_format)
            except (msgspec.DecodeError, StateError) as error:
                raise StateError(f"{self.name}, key {changelog_key!r}: {error}") from error
            if home_partition(key[0], self.partitions) != partition:
                raise BrokerError(
                    f"{self.name} has gained partitions, which parts {key[0]} from its state; "
                    "start again under a new prefix"
                )
            self._written_in[key].add(generation)
            if generation == max(self._written_in[key]):
                self.data[key] = stored

    def take_changes(self, generation: int) -> Iterator[Write]:
        """The writes that store the table as it is now, however it changes while they are made."""
        changes = {key: self.data.get(key) for key in self._changed}
        self._changed.clear()
        return self._writes(changes, generation)

    def _writes(self, changes: dict[Key, S | None], generation: int) -> Iterator[Write]:
        for key, stored in changes.items():
            partition = home_partition(key[0], self.partitions)
            superseded = self._written_in.pop(key, set())
            if stored is not None:
                yield msgspec.json.encode((key, generation)), dump_state(stored), partition
                self._written_in[key].add(generation)
                superseded.discard(generation)
            for earlier in sorted(superseded):
                yield msgspec.json.encode((key, earlier)), None, partition
