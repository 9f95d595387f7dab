"""From samples every 0.25 m to ticks every 5 ms: the track is in distance, the filters in time."""

import msgspec
import numpy as np

from railcast.common import Array
from railcast.ride.samples import SPACING_M

RATE_HZ = 200
SLOWEST_KMH = 10  # anything slower is timed at this, so that a stop costs a bounded number of ticks
FASTEST_KMH = 600
HZ_PER_KMH = 1 / 3.6 / SPACING_M  # the rate at which samples come
USABLE = 0.3  # of that rate, as bandwidth
WIDEST_HZ = 50

_BEHIND, _AHEAD = 3, 4  # the samples that a tick is made from, counted from the one before it
_TAPS = np.arange(-_BEHIND, _AHEAD + 1)
_PHASES = 256  # between two samples
_CUT_OFF_HZ = 120  # what lies below cannot fold to under 80 Hz
_WIDTHS = 32  # of the kernel
_TICK = 2.0**20  # time counts in whole parts of a tick, so that no sum depends on the cuts


class Motion(msgspec.Struct, frozen=True):
    """A stretch of the body's motion, by sample or by tick. NaN is unknown."""

    signals: Array  # [source, axis, n]
    flags: Array  # [source, n]
    speed: Array  # [n]

    def __len__(self) -> int:
        return len(self.speed)

    def then(self, later: "Motion") -> "Motion":
        return Motion(
            np.concatenate((self.signals, later.signals), axis=-1),
            np.concatenate((self.flags, later.flags), axis=-1),
            np.concatenate((self.speed, later.speed)),
        )

    def after(self, count: int) -> "Motion":
        """A copy of all but the first `count`."""
        rest = np.s_[..., count:]
        return Motion(self.signals[rest].copy(), self.flags[rest].copy(), self.speed[rest].copy())

    def take(self, at: Array) -> "Motion":
        return Motion(self.signals.take(at, axis=-1), self.flags.take(at, axis=-1), self.speed[at])


class Ticks(Motion, frozen=True):
    samples: Array  # for each tick, the index in the run of the sample before it


class Clock(msgspec.Struct, frozen=True):
    sample: int  # the first that has had no ticks yet
    lead: float = 0  # from that sample to the next tick
    tail: Motion | None = None  # the samples that later ticks are made from


def resample(clock: Clock, motion: Motion, final: bool) -> tuple[Clock, Ticks]:
    """The ticks that `motion` completes, by band-limited interpolation."""
    motion = (clock.tail or motion.take(np.zeros(_BEHIND, int))).then(motion)
    if final:
        motion = motion.then(motion.take(np.full(_AHEAD, -1)))
    ready = max(len(motion) - _BEHIND - _AHEAD, 0)

    speed = timed_speed(motion.speed[_BEHIND : _BEHIND + ready + 1])
    rate = (speed[:-1] + speed[1:]) * (HZ_PER_KMH / 2)
    duration = np.rint(RATE_HZ * _TICK / rate)
    time = np.concatenate([[-clock.lead], duration]).cumsum()
    passed = np.ceil(time / _TICK).astype(int)
    before = np.arange(ready).repeat(passed[1:] - passed[:-1])

    phase = (np.arange(len(before)) * _TICK - time[before]) * (_PHASES / duration)[before]
    width = np.minimum(2 * _CUT_OFF_HZ * _WIDTHS / rate, _WIDTHS).astype(int)
    kernels = _KERNELS.take((width * _PHASES)[before] + phase.astype(int), axis=1)
    at = before + _BEHIND
    signals = np.einsum("sakn,kn->san", motion.signals.take(at + _TAPS[:, None], axis=-1), kernels)

    ticks = Ticks(signals, motion.flags.take(at, axis=-1), motion.speed[at], before + clock.sample)
    tail = motion.after(ready)
    lead = float(passed[-1] * _TICK - time[-1])
    return Clock(clock.sample + ready, lead, tail), ticks


def timed_speed(speed_kmh: Array) -> Array:
    """The speed that the clock goes by. An unknown one costs the fewest ticks."""
    return np.maximum(np.fmin(speed_kmh, FASTEST_KMH), SLOWEST_KMH, dtype=float)


def bandwidth_hz(speed_kmh: Array) -> Array:
    """The frequency up to which the ticks are true to the motion."""
    return np.minimum(USABLE * HZ_PER_KMH * speed_kmh, WIDEST_HZ)


def _kernels() -> Array:
    """Windowed sincs, as [tap, width and phase]; a narrow width stops aliasing at high speed."""
    offset = _TAPS[:, None, None] - (np.arange(_PHASES) + 0.5) / _PHASES
    width = np.arange(_WIDTHS + 1)[:, None] / _WIDTHS
    kernels = np.sinc(width * offset) * np.i0(5 * np.sqrt(1 - (offset / _AHEAD) ** 2))
    return np.reshape(kernels / kernels.sum(axis=0), (len(_TAPS), -1)).astype(np.float32)


_KERNELS = _kernels()
