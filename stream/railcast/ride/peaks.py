"""Acceleration against the profile's levels."""

from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from railcast.alerts import Source
from railcast.common import Array
from railcast.ride.clock import HZ_PER_KMH, RATE_HZ, Ticks, timed_speed
from railcast.ride.filters import FilterBank
from railcast.ride.outputs import OUT_OF_RANGE
from railcast.ride.profile import AccelerationRule, BandLevel
from railcast.ride.samples import AXES, Block
from railcast.ride.sliding import trailing
from railcast.ride.spells import CELL, Finding, Spell, bursts, locate
from railcast.ride.trail import position_of
from railcast.ride.weightings import band

QUIET_S = 1.0  # ends a defect: longer than the half swing of a car body
SWING = RATE_HZ  # ticks in which peak to peak is measured
BRIEFEST = RATE_HZ // 20 + 1  # a peak lasts 50 ms ...
HALF_POWER = 0.7  # ... at this share of its height, or it is not counted in full


class Gauge(msgspec.Struct, frozen=True):
    """A band of an axis, and how it is measured. Levels that have the same share one."""

    axis: str
    band_hz: tuple[float, float]
    measure: str


class PeakState(msgspec.Struct, frozen=True):
    gauges: list[Gauge]  # state left by another profile is of no use
    memory: Array
    recent: Array  # the filtered ticks that the next peak to peak looks back on


class PeakMeter:
    def __init__(self, rules: Sequence[AccelerationRule]) -> None:
        self._rules = rules
        limits: dict[Gauge, float] = {}
        for rule in rules:
            for level in rule.levels:
                gauge = _gauge(rule, level)
                limits[gauge] = min(level.limit, limits.get(gauge, np.inf))
        self._gauges = list(limits)
        self.lowest_limits = np.array([*limits.values()], np.float32)[:, None]
        self._bank = FilterBank([(AXES.index(g.axis), band(*g.band_hz)) for g in limits])
        self._swings = [n for n, gauge in enumerate(limits) if gauge.measure == "peak-to-peak"]

    def read(self, state: PeakState | None, signals: Array) -> tuple[PeakState, Array]:
        """What each gauge shows at each tick, as [source, gauge, tick]."""
        if state and state.gauges != self._gauges:
            state = None
        memory, filtered = self._bank.run(state.memory if state else None, signals)
        readings = np.abs(filtered)
        recent = state.recent if state else filtered[:, self._swings, :0]
        if self._swings:
            recent = np.concatenate([recent, filtered[:, self._swings]], axis=-1)
            readings[:, self._swings] = _peak_to_peak(recent)[..., -signals.shape[-1] :]
            recent = recent[..., -SWING - BRIEFEST :].copy()
        return PeakState(self._gauges, memory, recent), readings

    def find(
        self, readings: Array, sources: list[Source], ticks: Ticks, trail: Block
    ) -> Iterator[Spell]:
        """A spell for each burst of readings that reach a level."""
        over = readings >= self.lowest_limits
        if not np.count_nonzero(over):
            return
        for rule in self._rules:
            rows = [self._gauges.index(_gauge(rule, level)) for level in rule.levels]
            for n, source in enumerate(sources):
                if over[n, rows].any():
                    yield from _defects(rule, source, readings[n, rows], ticks, n, trail)


def _defects(
    rule: AccelerationRule, source: Source, readings: Array, ticks: Ticks, row: int, trail: Block
) -> Iterator[Spell]:
    """`readings` are by level of the rule, for the source that is in `row` of the ticks."""
    reached = readings >= np.array([[level.limit] for level in rule.levels], np.float32)
    at = np.flatnonzero(reached.any(axis=0))
    rank = len(reached) - 1 - reached[::-1, at].argmax(axis=0)  # of the highest level reached
    value, speed, samples = readings[rank, at], ticks.speed[at], ticks.samples[at]
    until = samples + np.maximum(timed_speed(speed) * (QUIET_S * HZ_PER_KMH), CELL).astype(int)
    for burst in bursts(samples, until):
        worst = burst.start + np.argmax(value[burst] * (rank[burst] == rank[burst].max()))
        level = rule.levels[rank[worst]]
        finding = Finding(
            kind="acceleration",
            rule=rule.name,
            source=source,
            severity=level.severity,
            what=f"Level {level.name}: {source} {rule.axis} {rule.measure}",
            axis=rule.axis,
            level=level.name,
            rank=int(rank[worst]),
            value=float(value[worst]),
            limit=level.limit,
            unit="m/s²",
            speed_kmh=float(speed[worst]),
            out_of_range=bool(ticks.flags[row, at[worst]] & OUT_OF_RANGE),
        )
        first, peak, last = samples[[burst.start, worst, burst.stop - 1]].tolist()
        start_m = position_of(trail, first)
        yield locate(finding, trail, first, peak, last, int(until[burst].max()), start_m)


def _gauge(rule: AccelerationRule, level: BandLevel) -> Gauge:
    return Gauge(rule.axis, level.band_hz, rule.measure)


def _peak_to_peak(signals: Array) -> Array:
    def swing(highs: Array, lows: Array) -> Array:
        return np.asarray(trailing(np.fmax, highs, SWING) - trailing(np.fmin, lows, SWING))

    whole = swing(signals, signals)
    held = swing(trailing(np.minimum, signals, BRIEFEST), trailing(np.maximum, signals, BRIEFEST))
    return np.where(held >= HALF_POWER * whole, whole, held)
