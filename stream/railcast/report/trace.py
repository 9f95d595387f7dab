"""What a ride report keeps of a run of any length: its envelope, and its worst places in full."""

import heapq
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from railcast.alerts import RideAlert, gravity
from railcast.common import Array
from railcast.ride.outputs import FLAGS, count_out_of_range
from railcast.ride.samples import BODY, POSITION, PREDICTED, SPACING_M, SPEED

BIN = 16  # samples; doubled whenever there are more than twice `BINS`
BINS = 1000  # about one for each pixel
CLOSE_UPS = 12  # alerts; a defect that is both measured and predicted has two
CLOSE_UP = 300  # samples on each side of a peak
SIGNALS = (SPEED, *PREDICTED.values(), *BODY.values())


class CloseUp(NamedTuple):
    alert: RideAlert
    samples: pl.DataFrame


class Trace:
    """Fed a run's samples beside their predictions, in order."""

    def __init__(self) -> None:
        self.count = 0
        self.out_of_range: Array = np.zeros(2, int)
        self.known = dict.fromkeys(SIGNALS, 0)  # how many samples have each signal
        self.close_ups: dict[str, CloseUp] = {}
        self.start: Array = np.empty(0, int)  # each bin's first sample
        self.position: Array = np.empty(0)
        self._low = self._high = np.empty((len(SIGNALS), 0), np.float32)
        self._bin = BIN
        self._tail = pl.DataFrame()

    def add(self, samples: pl.DataFrame, alerts: Iterable[RideAlert]) -> None:
        absent = np.full(len(samples), np.nan, np.float32)
        signals = np.stack([samples[s].to_numpy() if s in samples else absent for s in SIGNALS])
        for name, known in zip(SIGNALS, np.isfinite(signals).sum(axis=1), strict=True):
            self.known[name] += int(known)
        self.out_of_range += count_out_of_range(samples[FLAGS].to_numpy())
        self._thin(samples[POSITION].to_numpy(), signals)
        self._photograph(pl.concat([self._tail, samples], how="diagonal"), alerts)
        self.count += len(samples)

    def envelope(self, signal: str) -> Array:
        """The least and the most of each bin, so that thinning loses no peak."""
        row = SIGNALS.index(signal)
        return np.stack([self._low[row], self._high[row]])

    def _thin(self, position: Array, signals: Array) -> None:
        while self.count + len(position) > 2 * BINS * self._bin:
            self._bin *= 2
        first = np.union1d(0, np.arange(-self.count % self._bin, len(position), self._bin))
        start = np.append(self.start, self.count + first)
        low = np.hstack([self._low, np.fmin.reduceat(signals, first, axis=1)])
        high = np.hstack([self._high, np.fmax.reduceat(signals, first, axis=1)])
        merged = np.unique(start // self._bin, return_index=True)[1]
        self.start = start[merged]
        self.position = np.append(self.position, position[first])[merged]
        self._low = np.fmin.reduceat(low, merged, axis=1)
        self._high = np.fmax.reduceat(high, merged, axis=1)

    def _photograph(self, recent: pl.DataFrame, alerts: Iterable[RideAlert]) -> None:
        defects = {alert.id: alert for alert in alerts if alert.kind == "acceleration"}
        position = recent[POSITION].to_numpy()
        for alert in heapq.nlargest(CLOSE_UPS, defects.values(), key=gravity):
            passes = np.flatnonzero(np.abs(position - alert.peak_m) < SPACING_M / 2)
            if len(passes):
                around = np.arange(
                    *np.clip(passes[-1] + np.array([-CLOSE_UP, CLOSE_UP]), 0, len(recent))
                )
                self.close_ups[alert.id] = CloseUp(alert, recent[around])
            elif earlier := self.close_ups.get(alert.id):
                self.close_ups[alert.id] = earlier._replace(alert=alert)
        worst = heapq.nlargest(CLOSE_UPS, self.close_ups.values(), key=lambda c: gravity(c.alert))
        self.close_ups = {close_up.alert.id: close_up for close_up in worst}
        self._tail = recent.tail(4 * CLOSE_UP)
