"""The changelog here is a dict, which keeps the last write under each key as compaction does."""

import asyncio

import faust
import msgspec
import pytest

from railcast.errors import StateError
from railcast.kafka.worker.corrections.table import FencedTable

KEY = ("car-0", "run")


class Count(msgspec.Struct):
    samples: int
    format: int = 1


def owner(changelog):
    async def build():
        return FencedTable(faust.App("test"), "state", 1, Count, newest_format=1)

    table = asyncio.run(build())
    table.restore({key: value for key, value in changelog.items() if value is not None})
    return table


def write(changes, changelog):
    changelog.update({(partition, key): value for key, value, partition in changes})


def test_a_former_owner_cannot_overwrite_its_successor():
    changelog = {}
    former = owner(changelog)
    former[KEY] = Count(1)
    write(former.take_changes(generation=1), changelog)
    successor = owner(changelog)
    former[KEY], successor[KEY] = Count(2), Count(3)
    write(successor.take_changes(generation=2), changelog)
    write(former.take_changes(generation=1), changelog)
    assert owner(changelog)[KEY] == Count(3)


def test_one_record_stays_for_each_key_even_when_the_group_starts_counting_again():
    changelog = {}
    for samples, generation in enumerate([8, 9, 1]):
        table = owner(changelog)
        table[KEY] = Count(samples)
        write(table.take_changes(generation), changelog)
    assert sum(value is not None for value in changelog.values()) == 1
    assert owner(changelog)[KEY] == Count(2)

    del table[KEY]
    write(table.take_changes(1), changelog)
    assert not any(changelog.values())


def test_a_checkpoint_stores_the_table_as_it_was_when_the_checkpoint_began():
    changelog = {}
    table = owner(changelog)
    table[KEY] = Count(1)
    changes = table.take_changes(1)
    table[KEY] = Count(2)
    write(changes, changelog)
    assert owner(changelog)[KEY] == Count(1)


def test_state_from_a_newer_release_is_refused_by_name():
    changelog = {}
    table = owner(changelog)
    table[KEY] = Count(1, format=2)
    write(table.take_changes(1), changelog)
    with pytest.raises(StateError, match=r"car-0.*format 2"):
        owner(changelog)
