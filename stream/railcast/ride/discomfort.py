"""Comfort against the profile's levels."""

from collections.abc import Iterator, Sequence

from railcast.ride.comfort import Blocks
from railcast.ride.indices import ComfortRow, axis_of
from railcast.ride.profile import ComfortRule
from railcast.ride.samples import Block
from railcast.ride.spells import CELL, Finding, Spell, locate


def find_discomfort(rules: Sequence[ComfortRule], blocks: Blocks, trail: Block) -> Iterator[Spell]:
    """A spell for each block that reaches a level, valid or not: a doubt is no all clear."""
    for rule in rules:
        for rows, last in zip(blocks.rows, blocks.last, strict=True):
            for row in rows:
                value = getattr(row, rule.index)
                if value is not None and value >= rule.levels[0].limit:
                    finding = _finding(rule, row, value)
                    yield locate(finding, trail, row.start, last, last, last + CELL, row.start_m)


def _finding(rule: ComfortRule, row: ComfortRow, value: float) -> Finding:
    rank = sum(value >= level.limit for level in rule.levels) - 1
    level = rule.levels[rank]
    return Finding(
        kind="comfort",
        rule=rule.name,
        source=row.source,
        severity=level.severity,
        what=f"{level.name.capitalize()}: {row.source} {rule.index}",
        axis=axis_of(rule.index),
        level=level.name,
        rank=rank,
        value=value,
        limit=level.limit,
        unit=rule.unit,
        speed_kmh=row.speed_kmh,
        out_of_range=row.out_of_range,
    )
