"""Follow each size from pass to pass, telling wear from glitches and from the lathe.

Every size has a Kalman filter of its level and rate. A reading far from the filter's is odd and is
held back; if the next one agrees with it, the size has really shifted, and starts afresh. A turning
is a jump of a whole wheelset against the direction of wear. Its evidence adds up over passes (a
CUSUM), with each size's share capped, so that no single glitch can pass for one.
"""

from collections.abc import Sequence

import msgspec
import numpy as np
from msgspec.structs import astuple

from railcast.common import Array
from railcast.wheels.layout import DIAMETER, SIDES
from railcast.wheels.readings import QUANTITIES

# Arrays are by quantity (diameter, flange thickness, flange height, qR), in mm and days.
USUAL_RATE = np.array([-0.01, -0.002, 0.005, -0.002])
RATE_VARIANCE = np.array([0.01, 0.012, 0.005, 0.012]) ** 2  # at a fresh start
RATE_DRIFT = np.array([0.0004, 0.0005, 0.0002, 0.0005]) ** 2
RATE_DRIFT_SHARE = 0.04**2  # of the rate itself
LEVEL_DRIFT = np.array([0.02, 0.01, 0.01, 0.01]) ** 2
USE_VARIANCE = 0.2**2  # of the distance run between passes, as a share

FIRST_NOISE = np.array([0.5, 0.25, 0.25, 0.3]) ** 2  # until the train's readings show their own
LEAST_NOISE = 0.04**2
FIRST_NOISE_WEIGHT, MOST_NOISE_WEIGHT = 3.0, 300.0  # in readings
MOST_SQUARED_SIGMAS, FASTEST_NOISE_FALL = 8.0, 0.25  # what one pass can do to the noise
STEP_VARIANCE = np.array([0.15, 0.12, 0.1, 0.12]) ** 2  # from rounding and recalibration
ODD_SIGMAS = 4.0

RESTORED = np.array([-1.0, 1.0, -1.0, 1.0])  # the way that the lathe moves it
CUT_VARIANCE = np.array([4.0, 1.0, 0.5, 1.0]) ** 2  # of the lathe's jump
UNMOVED_EVIDENCE = np.array([-3.0, -0.3, -2.0, -0.3])  # a skim may leave a flange as it was
MOST_SIZE_EVIDENCE, MOST_WHEEL_EVIDENCE, TURNING_EVIDENCE = 3.5, 6.5, 6.4
LONG_GAP_DAYS = 15  # up to this, a longer gap makes a turning likelier
SAME_TURNING_DAYS = 3  # a log and the readings may date one turning this differently
LONG_AGO = -1e6  # a day before any reading

_OF_THE_TRAIN = ("noise", "noise_weight", "clock")


class Tracker(msgspec.Struct):
    """What is known after a pass. Arrays are [wheelset, side, quantity] unless they say.

    Trains with equally many wheelsets can be stacked on a first axis, and followed at once.
    """

    level: Array  # NaN before the first reading, and again after the lathe
    rate: Array
    level_variance: Array
    covariance: Array
    rate_variance: Array
    held: Array  # the latest reading, if it was odd
    size: Array  # the level at the latest good reading
    seen: Array  # the day of that reading
    unconfirmed: Array  # a single reading is all there is since the lathe
    evidence: Array  # [wheelset], of a turning
    suspected: Array  # [wheelset], the day when that evidence began
    turned: Array  # [wheelset], the day of the latest turning
    noise: Array  # [1, side, quantity], the variance of a reading
    noise_weight: Array  # [1, side, quantity]
    clock: Array  # [1], the day of the latest pass

    @classmethod
    def blank(cls, wheelsets: int) -> "Tracker":
        sizes, sensors = ((count, len(SIDES), len(QUANTITIES)) for count in (wheelsets, 1))
        known = {
            "unconfirmed": np.zeros(sizes, bool),
            "evidence": np.zeros(wheelsets),
            "suspected": np.full(wheelsets, np.nan),
            "turned": np.full(wheelsets, np.nan),
            "noise": np.full(sensors, FIRST_NOISE),
            "noise_weight": np.full(sensors, FIRST_NOISE_WEIGHT),
            "clock": np.array([LONG_AGO]),
        }
        return cls(**{name: np.full(sizes, np.nan) for name in cls.__struct_fields__} | known)

    @classmethod
    def stack(cls, trackers: Sequence["Tracker"]) -> "Tracker":
        return cls(*map(np.stack, zip(*map(astuple, trackers), strict=True)))

    def unstack(self, train: int) -> "Tracker":
        return Tracker(*(values[train].copy() for values in astuple(self)))

    def widened(self, places: Array, wheelsets: int) -> "Tracker":
        """The same knowledge in a longer train, with wheelset n now at `places[n]`."""
        wider = Tracker.blank(wheelsets)
        for name in self.__struct_fields__:
            getattr(wider, name)[... if name in _OF_THE_TRAIN else places] = getattr(self, name)
        return wider

    @property
    def day(self) -> int:
        return int(self.clock.item())

    @property
    def current_size(self) -> Array:
        """`size`, but NaN where the lathe has changed it since it was read."""
        return np.where(np.isnan(self.level), np.nan, self.size)

    def coast(self, day: Array) -> None:
        """Let every size wear on until `day`."""
        gap = (day - self.clock)[..., None, None]
        self.clock = day
        wear = gap * self.rate
        covariance = self.covariance + gap * self.rate_variance
        drift = gap * (RATE_DRIFT + self.rate * self.rate * RATE_DRIFT_SHARE)
        self.level += wear
        self.level_variance += wear * wear * USE_VARIANCE
        self.level_variance += gap * (self.covariance + covariance + LEVEL_DRIFT + drift * gap / 3)
        self.covariance = covariance + drift * (gap / 2)
        self.rate_variance += drift

    def turn(self, marked: Array, sizes: Array, following: Array) -> Array:
        """Forget the levels of wheelsets that the log or the readings show to have been turned."""
        np.copyto(self.suspected, self.clock, where=self.evidence == 0)
        self.evidence = np.maximum(self.evidence + self._evidence(sizes), 0)
        unseen_days = np.fmax(self.clock - np.fmax.reduce(self.seen, axis=(-2, -1)), 1)
        cut: Array = self.evidence > TURNING_EVIDENCE - np.log(
            np.minimum(unseen_days, LONG_GAP_DAYS)
        )
        if (cut | marked).any():
            logged = marked & ~(self.clock - self.turned <= SAME_TURNING_DAYS)
            self.evidence[cut | logged] = 0
            # A pass under the wrong train's name jumps too, but the following one jumps back.
            cut = logged | (cut & (self._evidence(following) >= 0))
            day = np.where(logged, self.clock, self.suspected)
            np.copyto(self.turned, day, where=cut & ~(day - self.turned <= SAME_TURNING_DAYS))
            self.level[cut] = np.nan
        return cut

    def read(self, sizes: Array) -> tuple[Array, Array]:
        """Take in a pass. Returns which readings were good, and which began a size afresh."""
        surprise = sizes - self.level
        variance = self.level_variance + self.noise
        gate = ODD_SIGMAS**2 * (variance + STEP_VARIANCE)
        good = surprise * surprise <= gate
        self._correct(np.where(good, surprise, 0), good / np.fmax(variance, LEAST_NOISE))
        self.unconfirmed &= ~good

        fresh = ~(good | np.isnan(sizes))
        if fresh.any():
            odd = fresh & ~np.isnan(self.level) & ~((sizes - self.held) ** 2 <= gate)
            self.held[odd] = sizes[odd]
            self.rate_variance[odd] *= ODD_SIGMAS  # or a fast wheel would outrun its filter
            fresh &= ~odd
            good |= fresh
        if fresh.any():
            self._begin(fresh, sizes)
        np.copyto(self.held, np.nan, where=good)
        np.copyto(self.size, self.level, where=good)
        np.copyto(self.seen, self.clock[..., None, None], where=good)
        return good, fresh

    def _evidence(self, sizes: Array) -> Array:
        """The log likelihood ratio of lathe against wear for each wheelset; 0 if it is not read."""
        if_worn, if_idle = (sizes - self.level) * RESTORED, (sizes - self.size) * RESTORED
        jump = np.minimum(if_worn, if_idle)
        grown = -np.maximum(if_worn[..., DIAMETER], if_idle[..., DIAMETER])  # a new wheelset
        np.maximum(jump[..., DIAMETER], grown, out=jump[..., DIAMETER])
        variance = self.level_variance + self.noise + STEP_VARIANCE
        ratio = (jump * np.abs(jump) / variance - np.log(1 + CUT_VARIANCE / variance)) / 2
        shares = np.minimum(np.maximum(ratio, UNMOVED_EVIDENCE), MOST_SIZE_EVIDENCE)
        shares[np.isnan(shares)] = 0
        return np.asarray(np.minimum(shares.sum(axis=-1), MOST_WHEEL_EVIDENCE).sum(axis=-1))

    def _correct(self, surprise: Array, weight: Array) -> None:
        """The Kalman update. `weight` is one over the surprise's variance, or 0 for no reading."""
        self._learn_noise(surprise, weight)
        level_gain, rate_gain = self.level_variance * weight, self.covariance * weight
        self.level += level_gain * surprise
        self.rate += rate_gain * surprise
        self.rate_variance -= rate_gain * self.covariance
        self.covariance -= level_gain * self.covariance
        self.level_variance -= level_gain * self.level_variance

    def _learn_noise(self, surprise: Array, weight: Array) -> None:
        """One step of Fisher scoring, pooled over the wheels that pass the same sensor."""
        share = self.noise * weight
        excess = np.minimum(surprise * surprise * weight, MOST_SQUARED_SIGMAS) - 1
        information, score = (
            each.sum(-3, keepdims=True) for each in (share * share, share * excess)
        )
        self.noise_weight = np.minimum(self.noise_weight, MOST_NOISE_WEIGHT) + information
        factor = np.maximum(1 + score / self.noise_weight, FASTEST_NOISE_FALL)
        self.noise = np.maximum(self.noise * factor, LEAST_NOISE)

    def _begin(self, fresh: Array, sizes: Array) -> None:
        np.copyto(self.unconfirmed, np.isnan(self.level) & ~np.isnan(self.seen), where=fresh)
        np.copyto(self.level, sizes, where=fresh)
        np.copyto(self.rate, USUAL_RATE, where=fresh & np.isnan(self.rate))
        np.copyto(self.level_variance, self.noise, where=fresh)
        np.copyto(self.rate_variance, RATE_VARIANCE + self.rate**2 / 4, where=fresh)
        np.copyto(self.covariance, 0, where=fresh)
