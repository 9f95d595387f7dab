"""The frequency weightings and bands, as the standards give them: analogue filters."""

from math import pi, sqrt
from typing import NamedTuple, TypeAlias

import numpy as np

from railcast.common import Array

BUTTERWORTH_2 = 1 / sqrt(2)  # the Q of each second-order section
BUTTERWORTH_4 = (0.5411961, 1.3065630)


class Section(NamedTuple):
    """A polynomial in s over the resonance s² + s·ω/Q + ω²."""

    numerator: tuple[float, ...]
    hz: float
    q: float

    @property
    def denominator(self) -> tuple[float, ...]:
        return _resonance(self.hz, self.q)


Filter: TypeAlias = tuple[Section, ...]


def response(sections: Filter, hz: Array) -> Array:
    """The complex gain at each frequency."""
    s = 2j * pi * hz
    gains = [np.polyval(part.numerator, s) / np.polyval(part.denominator, s) for part in sections]
    return np.asarray(np.prod(gains, axis=0))


def band(low_hz: float, high_hz: float) -> Filter:
    """Butterworth: a fourth-order low-pass, and a second-order high-pass unless `low_hz` is 0."""
    low_pass = tuple(_low_pass(high_hz, q) for q in BUTTERWORTH_4)
    return (_high_pass(low_hz), *low_pass) if low_hz else low_pass


def _resonance(hz: float, q: float, gain: float = 1) -> tuple[float, ...]:
    omega = 2 * pi * hz
    return gain, gain * omega / q, gain * omega**2


def _high_pass(hz: float) -> Section:
    return Section((1, 0, 0), hz, BUTTERWORTH_2)


def _low_pass(hz: float, q: float) -> Section:
    return Section(((2 * pi * hz) ** 2,), hz, q)


def _transition(hz: float, q: float) -> Section:
    omega = 2 * pi * hz
    return Section((omega, omega**2), hz, q)


def _step(f5: float, q5: float, f6: float, q6: float, gain: float = 1) -> Section:
    return Section(_resonance(f5, q5, gain), f6, q6)


_LIMITS = (_high_pass(0.4), _low_pass(100, BUTTERWORTH_2))

WK = (*_LIMITS, _transition(12.5, 0.63), _step(2.37, 0.91, 3.35, 0.91))
WD = (*_LIMITS, _transition(2, 0.63))
WB_EN = (*_LIMITS, _transition(16, 0.63), _step(2.5, 0.8, 4, 0.8, gain=1.024))  # not ISO's Wb
