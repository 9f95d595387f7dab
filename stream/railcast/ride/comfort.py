"""Ticks are gathered into 5 s blocks, and each block gets its indices and its validity."""

from functools import reduce
from typing import NamedTuple, TypeAlias

import msgspec
import numpy as np

from railcast.alerts import Source
from railcast.common import Array
from railcast.ride import indices
from railcast.ride.clock import RATE_HZ, Motion, Ticks, bandwidth_hz
from railcast.ride.filters import FilterBank
from railcast.ride.indices import (
    BLOCK_TICKS,
    INDICES,
    N_MV_BLOCKS,
    SCALES,
    SLICES_PER_S,
    ComfortRow,
    axis_of,
)
from railcast.ride.outputs import OUT_OF_RANGE, Flag
from railcast.ride.samples import AXES, Block
from railcast.ride.trail import place_of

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
INVALID = sum(REASONS)
MISLEADING = Flag.STUCK_INPUT.value | Flag.OPPOSITE_CANT.value | LOW_SPEED  # yet there are figures
STILL = 1e-5  # an axis that moves less than this in a block is not being measured
DECIMALS = 5

_SLICE = RATE_HZ // SLICES_PER_S
_BANK = FilterBank(indices.WEIGHTINGS)
_FIGURES = ("speed_kmh", "bandwidth_hz", *INDICES)
_COLUMNS = (*_FIGURES, *SCALES)
# [figure, axis]: whether the figure rests on the axis
_NEEDS = np.array([[axis_of(name) in (axis, None) for axis in AXES] for name in _FIGURES])
_GRADED = [(scale, [_FIGURES.index(name) for name in scale.indices]) for scale in SCALES.values()]

History: TypeAlias = dict[Source, Array]  # the CC of the latest valid blocks, as [axis, block]


class ComfortState(msgspec.Struct, frozen=True):
    start: int  # the first sample of the block being gathered
    start_m: float
    pending: Motion | None = None  # its ticks
    memory: Array | None = None  # of the weighting filters
    power: Array | None = None  # of each slice of the last second


class Blocks(NamedTuple):
    """Complete blocks. Arrays are [source, axis, block, tick], or as much of that as they need."""

    rows: list[list[ComfortRow]]  # [block][source]
    last: list[int]  # each block's last sample
    raw: Array
    sound: Array  # whether the axis can be trusted


def gather(
    state: ComfortState, history: History, sources: list[Source], ticks: Ticks, trail: Block
) -> tuple[ComfortState, History, Blocks | None]:
    motion = state.pending.then(ticks) if state.pending else ticks.after(0)
    count = len(motion) // BLOCK_TICKS
    if not count:
        return msgspec.structs.replace(state, pending=motion), history, None

    memory, weighted = _BANK.run(state.memory, motion.signals[..., : count * BLOCK_TICKS])
    raw, weighted, speed = (_by_block(x, count) for x in (motion.signals, weighted, motion.speed))
    flags = np.bitwise_or.reduce(_by_block(motion.flags, count), axis=-1)
    speed = speed[None].repeat(len(sources), axis=0)
    slowest = speed.min(axis=-1)
    flags[slowest < LOW_SPEED_KMH] |= LOW_SPEED
    _blank_stuck_axes(raw, weighted, flags)
    power = _slice_power(state.power, weighted)
    sound, flags = _judge(power, flags)

    figures = indices.measure(raw, weighted, power)
    history, figures["n_mv"] = _mean_comfort(history, sources, figures, flags & INVALID == 0)
    figures["speed_kmh"] = speed.sum(axis=-1) / BLOCK_TICKS
    figures["bandwidth_hz"] = bandwidth_hz(slowest)

    last = ticks.samples[BLOCK_TICKS - 1 - (len(motion) - len(ticks)) :: BLOCK_TICKS].tolist()
    rows = _rows(state, sources, last, trail, flags, _cells(figures, sound))
    pending, recent = motion.after(count * BLOCK_TICKS), power[..., -1, -SLICES_PER_S:].copy()
    state = ComfortState(last[-1] + 1, rows[-1][0].end_m, pending, memory, recent)
    return state, history, Blocks(rows, last, raw, sound)


def _by_block(values: Array, count: int) -> Array:
    return values[..., : count * BLOCK_TICKS].reshape(*values.shape[:-1], count, BLOCK_TICKS)


def _blank_stuck_axes(raw: Array, weighted: Array, flags: Array) -> None:
    """A stuck sensor would otherwise read as perfect comfort."""
    stuck = flags & Flag.STUCK_INPUT.value > 0
    if np.count_nonzero(stuck):
        still = stuck[:, None] & (np.ptp(raw, axis=-1) < STILL * (1 + np.abs(raw[..., 0])))
        raw[still] = weighted[still[:, [axis for axis, _ in indices.WEIGHTINGS]]] = np.nan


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
    blank = np.logical_or.reduce(unknown[..., SLICES_PER_S:], axis=-1)
    settling = np.logical_or.reduce(unknown[..., :SLICES_PER_S], axis=-1) & ~blank
    flags = flags | settling.any(axis=1) * np.uint16(Flag.WARM_UP)
    just_beyond = blank.any(axis=1) & (flags & INVALID == 0)  # a hole near the block's edge
    flags |= just_beyond * np.uint16(Flag.DEAD_INPUT)
    return ~(blank | settling) & (flags & MISLEADING == 0)[:, None], flags


def _mean_comfort(
    history: History, sources: list[Source], figures: dict[str, Array], valid: Array
) -> tuple[History, Array]:
    """N_MV for each valid block that has 59 valid ones before it."""
    history, n_mv = dict(history), np.full(valid.shape, np.nan)
    latest = np.array([figures["cc_x"], figures["cc_y"], figures["cc_z"]])
    for n, source in enumerate(sources):
        cc = np.concatenate([history.get(source, latest[:, n, :0]), latest[:, n, valid[n]]], axis=1)
        if cc.shape[1] >= N_MV_BLOCKS:
            known = indices.mean_comfort(cc)
            n_mv[n, np.flatnonzero(valid[n])[-len(known) :]] = known
        history[source] = cc[:, 1 - N_MV_BLOCKS :]
    return history, n_mv


def _cells(figures: dict[str, Array], sound: Array) -> Array:
    """As [column, source, block]: each figure or None, then the words for those that are sound."""
    table = np.array([figures[name] for name in _FIGURES], float)
    trusted = np.where((_NEEDS @ ~sound).swapaxes(0, 1), np.nan, table)
    words = [scale.grade(reduce(np.maximum, [trusted[n] for n in rows])) for scale, rows in _GRADED]
    numbers = table.round(DECIMALS).astype(object)
    numbers[np.isnan(table)] = None
    return np.concatenate([numbers, words])


def _rows(
    state: ComfortState,
    sources: list[Source],
    last: list[int],
    trail: Block,
    flags: Array,
    cells: Array,
) -> list[list[ComfortRow]]:
    """`flags` are [source, block], and `cells` are [column, source, block]."""
    rows, start, start_m = [], state.start, state.start_m
    by_block = zip(last, flags.T.tolist(), cells.T.tolist(), strict=True)
    for sample, block_flags, block_cells in by_block:
        end = place_of(trail, sample)
        block = [
            ComfortRow(
                source=source,
                start=start,
                line=trail.line,
                track=trail.track,
                start_m=start_m,
                end_m=end.position_m,
                time=end.time,
                latitude=end.latitude,
                longitude=end.longitude,
                valid=not raised & INVALID,
                reason=next((words for flag, words in REASONS.items() if raised & flag), None),
                out_of_range=bool(raised & OUT_OF_RANGE),
                **dict(zip(_COLUMNS, values, strict=True)),
            )
            for source, raised, values in zip(sources, block_flags, block_cells, strict=True)
        ]
        rows.append(block)
        start, start_m = sample + 1, end.position_m
    return rows
