"""The first stage: repeats are dropped, and what is new is cut at the breaks in the track."""

from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from railcast.common import Array
from railcast.errors import InputError
from railcast.ride.clock import HZ_PER_KMH, RATE_HZ, timed_speed
from railcast.ride.outputs import Counts
from railcast.ride.samples import POSITION, SPACING_M, SPEED, Block, Run

PIECE = 40_000  # samples or ticks, whichever are more: this bounds the memory of a step
SMALL = 1_000  # samples, which are less than a piece at any speed
TOLERANCE_M = 0.02  # on a step of the position
GAPS_KEPT = 16
MOST_BREAKS = 64  # in a block, and one more for every `SAMPLES_PER_BREAK`
SAMPLES_PER_BREAK = 40

_JUMP = 2  # a heading; the others are steps of 1, -1 and 0 samples


class Intake(msgspec.Struct, frozen=True):
    received: int = 0  # the index of the next sample
    position_m: float | None = None  # of the newest sample
    heading: int = _JUMP  # of the step to the newest sample
    gaps: tuple[tuple[int, int], ...] = ()  # the latest, to tell late samples from repeats


class Piece(NamedTuple):
    """Samples along unbroken track."""

    block: Block
    after_break: bool


def end_marker(received: int) -> Block:
    """The block that ends a run after `received` samples."""
    return Block(received, {POSITION: np.empty(0)}, last=True)


def admit(
    intake: Intake, block: Block, trail: Block | None, run: Run
) -> tuple[Intake, list[Piece], Counts]:
    """`trail` is the latest samples of the stretch that `block` may continue."""
    fresh, counts = _drop_repeats(intake, block, trail)
    gaps = intake.gaps
    if counts.missing:
        gaps = (*gaps, (intake.received, block.start))[-GAPS_KEPT:]
    if not counts.accepted:
        received = intake.received + counts.missing
        return Intake(received, intake.position_m, intake.heading, gaps), [], counts

    fresh = _with_speed(fresh, intake, run)
    same_track = trail is not None and (trail.line, trail.track) == (fresh.line, fresh.track)
    continues = same_track and not counts.missing
    position = fresh.channels[POSITION]
    heading, breaks = _find_breaks(intake if continues else Intake(), position)
    if len(breaks) > MOST_BREAKS + len(fresh) / SAMPLES_PER_BREAK:
        raise InputError(f"samples from {position[0]:.2f} m on are not {SPACING_M} m apart")

    pieces = [Piece(fresh, after_break=False)]
    if breaks or len(fresh) > SMALL:
        edges = sorted({0, *breaks, *_piece_edges(fresh, run), len(fresh)})
        pieces = [Piece(fresh.cut(begin, end), begin in breaks) for begin, end in pairwise(edges)]
    return Intake(fresh.stop, float(position[-1]), heading, gaps), pieces, counts


def _drop_repeats(intake: Intake, block: Block, trail: Block | None) -> tuple[Block, Counts]:
    if block.start >= intake.received:
        missing = block.start - intake.received if len(block) or block.last else 0
        return block, Counts(accepted=len(block), missing=missing)
    old = block.cut(0, intake.received - block.start)
    late = sum(max(min(end, old.stop) - max(begin, old.start), 0) for begin, end in intake.gaps)
    conflicting = _count_conflicts(old, trail) if trail else 0
    repeated = len(old) - late - conflicting
    return block.cut(len(old)), Counts(len(block) - len(old), repeated, conflicting, late)


def _count_conflicts(old: Block, trail: Block) -> int:
    """Only the latest samples are at hand to compare; a conflict before them counts as a repeat."""
    again = old.cut(max(trail.start - old.start, 0))
    first = trail.cut(again.start - trail.start, again.stop - trail.start)
    if not len(again):
        return 0
    shared = again.channels.keys() & first.channels.keys()
    pairs = ((again.channels[name], first.channels[name]) for name in shared)
    differ = [(one != other) & ~(np.isnan(one) & np.isnan(other)) for one, other in pairs]
    return int(np.any(differ, axis=0).sum())


def _with_speed(block: Block, intake: Intake, run: Run) -> Block:
    if SPEED in block.channels:
        return block
    if run.what_if_kmh is None and intake.position_m is None:
        raise InputError(f"the run has no {SPEED}: map a column to it, or give --speed")
    speed = np.full(len(block), run.what_if_kmh or np.nan, np.float32)
    return msgspec.structs.replace(block, channels={**block.channels, SPEED: speed})


def _find_breaks(intake: Intake, position: Array) -> tuple[int, set[int]]:
    """The last heading, and each sample that follows a jump, a reversal, a halt or a start."""
    previous = np.nan if intake.position_m is None else intake.position_m
    steps = position - np.concatenate([[previous], position[:-1]])
    steady = np.abs(steps - intake.heading * SPACING_M) <= TOLERANCE_M
    if np.count_nonzero(steady) == len(steady) and intake.heading < _JUMP:
        return intake.heading, set()
    fits = [np.abs(steps - heading * SPACING_M) <= TOLERANCE_M for heading in (1, -1, 0)]
    headings = np.select(fits, [1, -1, 0], _JUMP)
    before = np.concatenate([[intake.heading], headings[:-1]])
    breaks = (headings == _JUMP) | ((headings != before) & (before < _JUMP))
    return int(headings[-1]), set(np.flatnonzero(breaks).tolist())


def _piece_edges(block: Block, run: Run) -> list[int]:
    strides = np.arange(0, len(block), SMALL)
    slowest = np.fmin.reduceat(np.abs(block.channels[SPEED]), strides)
    slowest = timed_speed(np.fmin(slowest, run.what_if_kmh or np.inf))
    work = np.cumsum(SMALL * np.maximum(RATE_HZ / (slowest * HZ_PER_KMH), 1))
    return list(strides[1:][np.diff(work // PIECE) > 0].tolist())
