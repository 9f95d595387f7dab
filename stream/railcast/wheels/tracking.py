"""Follow each size from pass to pass, telling wear from glitches and from the lathe.

Every size has a Kalman filter of its level and rate. A reading far from the filter's is odd and is
held back; if the next one agrees with it, the size has really shifted, and starts afresh. A turning
is a jump of a whole wheelset against the direction of wear. Its evidence adds up over passes (a
CUSUM), with each size's share capped, so that no single glitch can pass for one.
"""

import copy
from typing import NamedTuple

import msgspec
import numpy as np

from railcast.common import Array
from railcast.wheels.layout import DIAMETER, SIDES
from railcast.wheels.readings import QUANTITIES
from railcast.wheels.recent import Passes

# By quantity: diameter, flange thickness, flange height, qR.
USUAL_RATE = np.array([-0.01, -0.002, 0.005, -0.002])  # mm a day
RATE_VARIANCE = np.array([0.02, 0.02, 0.01, 0.02]) ** 2  # before any reading
RATE_DRIFT = np.array([0.0007, 0.0006, 0.0004, 0.0006]) ** 2  # a day
LEVEL_DRIFT = np.array([0.02, 0.01, 0.01, 0.01]) ** 2  # a day
FIRST_NOISE = np.array([0.6, 0.3, 0.3, 0.4]) ** 2  # until the train's readings show their own
RESTORED = np.array([-1.0, 1.0, -1.0, 1.0])  # the way that the lathe moves it
LEAST_JUMP_MM = np.array([0.9, 0.55, 0.4, 0.55])  # less may be rounding or recalibration

LEAST_NOISE = 0.04**2
NOISE_MEMORY = 300.0  # readings
ODD_SIGMAS = 4.0
SIZE_EVIDENCE, WHEEL_EVIDENCE, TURNING_EVIDENCE = 5.0, 8.0, 5.0  # two caps, and the threshold
CHANCE_EVIDENCE = 0.5  # what noise alone gives a size
SAME_TURNING_DAYS = 3  # a log and the readings may date one turning this differently
LONG_AGO = -1_000_000  # a day before any reading


class Tracker(msgspec.Struct):
    """What is known after a pass. Arrays are [wheelset, side, quantity] unless they say."""

    level: Array  # NaN before the first reading, and again after the lathe
    rate: Array
    level_variance: Array
    covariance: Array
    rate_variance: Array
    held: Array  # the latest reading, if it was odd
    size: Array  # the level at the latest good reading
    seen: Array  # the day of that reading
    unconfirmed: Array  # 1 while a single reading is all there is since the lathe
    evidence: Array  # [wheelset], of a turning
    suspected: Array  # [wheelset], the day when that evidence began
    turned: Array  # [wheelset], the day of the latest turning
    noise: Array  # [side, quantity], the variance of a reading
    noise_weight: Array  # [side, quantity]
    day: int = LONG_AGO

    @classmethod
    def blank(cls, wheelsets: int) -> "Tracker":
        shape = (wheelsets, len(SIDES), len(QUANTITIES))
        sizes = [np.full(shape, np.nan) for _ in range(9)]
        turnings = [np.full(wheelsets, start) for start in (0.0, np.nan, np.nan)]
        noise = [np.full(shape[1:], start) for start in (FIRST_NOISE, 3.0)]
        return cls(*sizes, *turnings, *noise)  # type: ignore[arg-type]

    def widened(self, places: Array, wheelsets: int) -> "Tracker":
        """The same knowledge in a longer train, with wheelset n now at `places[n]`."""
        wider = Tracker.blank(wheelsets)
        for name in self.__struct_fields__[: self.__struct_fields__.index("noise")]:
            getattr(wider, name)[places] = getattr(self, name)
        wider.noise, wider.noise_weight, wider.day = self.noise, self.noise_weight, self.day
        return wider

    def coast(self, day: int) -> None:
        gap = day - self.day
        self.day = day
        self.level += gap * self.rate
        covariance = self.covariance + gap * self.rate_variance
        drift = LEVEL_DRIFT + RATE_DRIFT * (gap**2 / 3)
        self.level_variance += gap * (self.covariance + covariance + drift)
        self.covariance = covariance + RATE_DRIFT * (gap**2 / 2)
        self.rate_variance += RATE_DRIFT * gap

    def spot_turnings(self, sizes: Array, following: Array) -> Array:
        """Which wheelsets have been turned or exchanged, given this pass and the next."""
        self.suspected[self.evidence == 0] = self.day
        self.evidence = np.maximum(self.evidence + self._evidence(sizes), 0)
        found = self.evidence > TURNING_EVIDENCE
        if found.any():
            # A pass under the wrong train's name jumps too, but the next one jumps back.
            self.evidence[found] = 0
            found &= self._evidence(following) >= 0
        return found

    def just_turned(self, day: Array | int) -> Array:
        return np.asarray(day - self.turned <= SAME_TURNING_DAYS)

    def turn(self, wheelsets: Array, days: Array) -> None:
        new = wheelsets & ~self.just_turned(days)
        self.turned[new] = days[new]
        self.level[wheelsets] = np.nan
        self.evidence[wheelsets] = 0

    def read(self, sizes: Array) -> tuple[Array, Array]:
        """Take in a pass. Returns which readings were good, and which began a size afresh."""
        surprise = sizes - self.level
        variance = self.level_variance + self.noise
        gate = ODD_SIGMAS**2 * variance + LEAST_JUMP_MM**2
        good = surprise * surprise <= gate
        surprise = np.where(good, surprise, 0)
        weight = good / np.fmax(variance, LEAST_NOISE)
        self._learn_noise(surprise, weight)
        level_gain, rate_gain = self.level_variance * weight, self.covariance * weight
        self.level += level_gain * surprise
        self.rate += rate_gain * surprise
        self.rate_variance -= rate_gain * self.covariance
        self.covariance -= level_gain * self.covariance
        self.level_variance -= level_gain * self.level_variance
        self.held[good] = np.nan
        self.unconfirmed[good] = 0

        fresh = ~(good | np.isnan(sizes))
        if fresh.any():
            odd = fresh & ~np.isnan(self.level) & ~((sizes - self.held) ** 2 <= gate)
            self.held[odd] = sizes[odd]
            fresh &= ~odd
            self._begin(fresh, sizes)
            good |= fresh
        np.copyto(self.size, self.level, where=good)
        self.seen[good] = self.day
        return good, fresh

    def _evidence(self, sizes: Array) -> Array:
        """How strongly `sizes` say that each wheelset has been on the lathe; 0 if not read."""
        jump = (sizes - self.level) * RESTORED
        np.abs(jump[..., DIAMETER], out=jump[..., DIAMETER])  # a new wheelset is larger
        sigmas = (jump - LEAST_JUMP_MM) / np.sqrt(self.level_variance + self.noise)
        shares = np.minimum(np.maximum(sigmas, 0), SIZE_EVIDENCE) - CHANCE_EVIDENCE
        read = shares == shares
        wheels = np.minimum(np.add.reduce(shares, axis=2, where=read), WHEEL_EVIDENCE)
        sides = (wheels != 0).sum(axis=1)
        return np.asarray(wheels.sum(axis=1) / np.maximum(sides, 1))

    def _learn_noise(self, surprise: Array, weight: Array) -> None:
        """One step of Fisher scoring, pooled over the wheels that pass the same sensor."""
        share = self.noise * weight
        self.noise_weight = np.minimum(self.noise_weight, NOISE_MEMORY) + (share * share).sum(0)
        change = (share * (surprise * surprise * weight - 1)).sum(0) / self.noise_weight
        self.noise = np.maximum(self.noise * np.maximum(1 + change, 0.25), LEAST_NOISE)

    def _begin(self, fresh: Array, sizes: Array) -> None:
        self.unconfirmed[fresh] = (np.isnan(self.level) & ~np.isnan(self.seen))[fresh]
        np.copyto(self.level, sizes, where=fresh)
        np.copyto(self.rate, USUAL_RATE, where=fresh)
        np.copyto(self.level_variance, self.noise, where=fresh)
        np.copyto(self.rate_variance, RATE_VARIANCE, where=fresh)
        self.covariance[fresh] = 0
        self.held[fresh] = np.nan


class Track(NamedTuple):
    """What the tracker made of each pass. Arrays are [pass, wheelset, side, quantity] or less."""

    passes: Passes
    size: Array  # the best estimate so far; NaN if not read since the lathe
    doubt: Array  # how far it may be off; infinite if it needs a second reading, NaN if not read
    good: Array
    fresh: Array
    before: Array  # [pass, wheelset, side]: the diameter known before the pass
    cut: Array  # [pass, wheelset]: found to have been on the lathe
    turned: Array  # [pass, wheelset]: the day of the latest turning

    def part(self, which: slice) -> "Track":
        return Track(self.passes.part(which), *(values[which] for values in self[1:]))


def follow(tracker: Tracker, passes: Passes, start: int, stop: int) -> tuple[Tracker, Track]:
    """Carry a copy of `tracker` through `passes[start:stop]`."""
    tracker = copy.deepcopy(tracker)
    part = passes.part(slice(start, stop))
    shape = part.sizes.shape
    track = Track(
        part,
        *np.empty((2, *shape)),
        *np.empty((2, *shape), bool),
        np.empty(shape[:3]),
        np.empty(shape[:2], bool),
        np.empty(shape[:2]),
    )
    unconfirmed = np.empty(shape)
    following = [*passes.sizes[start + 1 : stop + 1], np.full(shape[1:], np.nan)]
    for n, (day, sizes, marked) in enumerate(zip(part.day.tolist(), *part[2:], strict=True)):
        tracker.coast(day)
        track.before[n] = tracker.size[..., DIAMETER]
        logged = marked & ~tracker.just_turned(day)
        track.cut[n] = cut = logged | tracker.spot_turnings(sizes, following[n])
        if cut.any():
            tracker.turn(cut, np.where(logged, day, tracker.suspected))
        track.good[n], track.fresh[n] = tracker.read(sizes)
        track.size[n] = np.where(np.isnan(tracker.level), np.nan, tracker.size)
        track.doubt[n] = tracker.level_variance
        unconfirmed[n] = tracker.unconfirmed
        track.turned[n] = tracker.turned
    np.sqrt(track.doubt, out=track.doubt)
    track.doubt[track.fresh] = 0  # a wheel's first reading is all that is known, so it stands
    track.doubt[~track.good | (unconfirmed == 1)] = np.inf
    track.doubt[np.isnan(part.sizes)] = np.nan
    return tracker, track
