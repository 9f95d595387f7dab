"""Ticks are gathered into 5 s blocks, and each block gets its indices and its validity."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from railcast.alerts import Source
from railcast.common import Array
from railcast.ride import indices
from railcast.ride.clock import RATE_HZ, Motion, bandwidth_hz
from railcast.ride.filters import FilterBank
from railcast.ride.indices import BLOCK_TICKS, N_MV_BLOCKS, SCALES, SLICES_PER_S, ComfortRow
from railcast.ride.outputs import OUT_OF_RANGE, Flag
from railcast.ride.profile import ComfortRule
from railcast.ride.samples import AXES, POSITION, Block
from railcast.ride.spells import CELL, Finding, Spell, locate

LOW_SPEED_KMH = 18  # below it, samples every 0.25 m cannot show 10 Hz
LOW_SPEED = 1 << 15  # a block's flag, beside those of its samples
REASONS = {  # of a block's reasons to be invalid, the first here is given
    Flag.GAP.value: "gap",
    Flag.DEAD_INPUT.value: "dead sensor",
    Flag.STUCK_INPUT.value: "stuck sensor",
    LOW_SPEED: "low speed",
    Flag.WARM_UP.value: "warm-up",
    Flag.OPPOSITE_CANT.value: "opposite cant",
    Flag.ABSENT_AXIS.value: "missing axis",
}
MISLEADING = Flag.STUCK_INPUT.value | Flag.OPPOSITE_CANT.value | LOW_SPEED  # yet there are figures
STILL_MS2 = 1e-5  # an axis that moves less in a block is not being measured

_SLICE = RATE_HZ // SLICES_PER_S
_BANK = FilterBank(indices.WEIGHTINGS)


class ComfortState(msgspec.Struct, frozen=True):
    start: int  # the first sample of the block being gathered
    start_m: float
    pending: list[Motion] = msgspec.field(default_factory=list)  # its ticks
    memory: Array | None = None
    power: Array | None = None  # of each slice of the last second


class Blocks(NamedTuple):
    """Complete blocks. Arrays are [source, axis, block, tick], or the part of that they need."""

    rows: list[list[ComfortRow]]  # [source][block]
    last: list[int]  # each block's last sample
    raw: Array
    sound: Array  # whether the axis can be trusted


def gather(
    state: ComfortState,
    history: dict[Source, Array],
    sources: list[Source],
    ticks: Motion,
    samples: Array,
    trail: Block,
) -> tuple[ComfortState, dict[Source, Array], Blocks | None]:
    """`history` is the CC of each source's latest valid blocks, which outlives a break."""
    count, spare = divmod(len(ticks) + sum(map(len, state.pending)), BLOCK_TICKS)
    if not count:
        return msgspec.structs.replace(state, pending=[*state.pending, ticks]), history, None
    ticks = Motion.join([*state.pending, ticks])
    whole = count * BLOCK_TICKS
    last = samples[len(samples) - spare - 1 :: -BLOCK_TICKS][:count][::-1]
    starts = [state.start, *(last + 1).tolist()]
    edges_m = [state.start_m, *trail.channels[POSITION][last - trail.start].tolist()]

    memory, weighted = _BANK.run(state.memory, ticks.signals[..., :whole])
    raw, weighted = _by_block(ticks.signals, count), _by_block(weighted, count)
    speed = _by_block(ticks.speed, count)
    flags = np.bitwise_or.reduce(_by_block(ticks.flags, count), axis=-1)
    flags |= (speed.min(axis=-1) < LOW_SPEED_KMH) * np.uint16(LOW_SPEED)
    if (flags & Flag.STUCK_INPUT.value).any():
        raw, weighted = _without_still_axes(raw, weighted)
    power = _slice_power(state.power, weighted)
    values = indices.measure(raw, weighted, power)
    sound, flags = _judge(power, flags)

    rows, history = [], dict(history)
    for n, source in enumerate(sources):
        figures = {name: value[n] for name, value in values.items()}
        valid = flags[n] & sum(REASONS) == 0
        history[source], figures["n_mv"] = _mean_comfort(history.get(source), figures, valid)
        figures["speed_kmh"] = speed.mean(axis=-1)
        figures["bandwidth_hz"] = bandwidth_hz(speed.min(axis=-1))
        columns = {
            "start": starts[:-1],
            "start_m": edges_m[:-1],
            "end_m": edges_m[1:],
            "valid": valid.tolist(),
            "reason": [_reason(block) for block in flags[n].tolist()],
            "out_of_range": (flags[n] & OUT_OF_RANGE > 0).tolist(),
            **_with_nulls(figures),
            **_words(figures, sound[n]),
        }
        shared = {"source": source, "line": trail.line, "track": trail.track}
        records = (zip(columns, row, strict=True) for row in zip(*columns.values(), strict=True))
        rows.append([ComfortRow(**shared, **dict(record)) for record in records])

    pending = [ticks.take(np.arange(whole, len(ticks)))]
    recent = power[..., -1, -SLICES_PER_S:].copy()
    state = ComfortState(starts[-1], edges_m[-1], pending, memory, recent)
    return state, history, Blocks(rows, last.tolist(), raw, sound)


def find_discomfort(rules: Sequence[ComfortRule], blocks: Blocks, trail: Block) -> Iterator[Spell]:
    """A spell for each block that reaches a level; one that is not valid can only understate."""
    for rule in rules:
        for rows in blocks.rows:
            for row, last in zip(rows, blocks.last, strict=True):
                value = getattr(row, rule.index)
                if value is None or value < rule.levels[0].limit:
                    continue
                rank = sum(value >= level.limit for level in rule.levels) - 1
                level = rule.levels[rank]
                finding = Finding(
                    kind="comfort",
                    rule=rule.name,
                    source=row.source,
                    severity=level.severity,
                    what=f"{level.name.capitalize()}: {row.source} {rule.index}",
                    axis=_axis_of(rule.index),
                    level=level.name,
                    rank=rank,
                    value=value,
                    limit=level.limit,
                    unit=rule.unit,
                    speed_kmh=row.speed_kmh,
                    out_of_range=row.out_of_range,
                )
                yield block_spell(finding, row, last, trail, quiet=CELL)


def block_spell(finding: Finding, row: ComfortRow, last: int, trail: Block, quiet: int) -> Spell:
    return locate(
        finding,
        trail,
        first=row.start,
        peak=last,
        last=last,
        until=last + quiet,
        start_m=row.start_m,
    )


def _by_block(values: Array, count: int) -> Array:
    return values[..., : count * BLOCK_TICKS].reshape(*values.shape[:-1], count, BLOCK_TICKS)


def _without_still_axes(raw: Array, weighted: Array) -> tuple[Array, Array]:
    """A stuck sensor would otherwise read as perfect comfort."""
    still = np.ptp(raw, axis=-1, keepdims=True) < STILL_MS2 * (1 + np.abs(raw[..., :1]))
    axes = [axis for axis, _ in indices.WEIGHTINGS]
    return np.where(still, np.nan, raw), np.where(still[:, axes], np.nan, weighted)


def _slice_power(recent: Array | None, weighted: Array) -> Array:
    """The mean square of each slice of each block, after those of the second before it."""
    slices = weighted.reshape(*weighted.shape[:-1], -1, _SLICE)
    power = np.einsum("...n,...n->...", slices, slices) / _SLICE
    ends = power[..., -SLICES_PER_S:]
    first = np.full_like(ends[..., 0, :], np.nan) if recent is None else recent
    before = np.concatenate([first[..., None, :], ends[..., :-1, :]], axis=-2)
    return np.concatenate([before, power], axis=-1)


def _judge(power: Array, flags: Array) -> tuple[Array, Array]:
    """Which axes are sound; and the flags, with those that the samples alone do not show."""
    unknown = np.isnan(power[:, : len(AXES)])
    blank = unknown[..., SLICES_PER_S:].any(axis=-1)
    settling = unknown[..., :SLICES_PER_S].any(axis=-1) & ~blank
    flags = flags | settling.any(axis=1) * np.uint16(Flag.WARM_UP)
    unexplained = blank.any(axis=1) & (flags & sum(REASONS) == 0)
    flags |= unexplained * np.uint16(Flag.DEAD_INPUT)  # a hole just beyond the block's edge
    return ~(blank | settling) & (flags & MISLEADING == 0)[:, None], flags


def _mean_comfort(
    past: Array | None, figures: dict[str, Array], valid: Array
) -> tuple[Array, Array]:
    """N_MV for each valid block that has 59 valid ones before it."""
    cc = np.array([figures[name][valid] for name in ("cc_x", "cc_y", "cc_z")])
    cc = cc if past is None else np.hstack([past, cc])
    n_mv = np.full(len(valid), np.nan)
    if cc.shape[1] >= N_MV_BLOCKS:
        known = indices.mean_comfort(cc)
        n_mv[np.flatnonzero(valid)[-len(known) :]] = known
    return cc[:, 1 - N_MV_BLOCKS :], n_mv


def _reason(flags: int) -> str | None:
    return next((words for flag, words in REASONS.items() if flags & flag), None)


def _axis_of(index: str) -> str | None:
    return dict(zip(("_z", "_y", "_x"), AXES, strict=True)).get(index[-2:])


def _with_nulls(figures: dict[str, Array]) -> dict[str, Any]:
    table = np.array([*figures.values()], float).round(5)
    return dict(zip(figures, np.where(np.isnan(table), None, table).tolist(), strict=True))


def _words(figures: dict[str, Array], sound: Array) -> dict[str, Any]:
    trust = {None: sound.all(axis=0), **dict(zip(AXES, sound, strict=True))}
    words = {}
    for name, scale in SCALES.items():
        trusted = [
            np.where(trust[_axis_of(index)], figures[index], np.nan) for index in scale.indices
        ]
        words[name] = scale.grade(np.maximum.reduce(trusted)).tolist()
    return words
