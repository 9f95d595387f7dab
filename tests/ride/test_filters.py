import numpy as np
import pytest
from scipy import signal

from railcast.ride.clock import RATE_HZ
from railcast.ride.filters import FilterBank
from railcast.ride.weightings import WB_EN, WD, WK, band, response

# At 10^(n/10) Hz for n = -10, -7 ... 17. Wk and Wd are from ISO 8041-1, Annex B.
HZ = 10 ** (np.arange(-10, 20, 3) / 10)
TABLES = {
    "Wk": (WK, [0.03121, 0.1207, 0.3504, 0.4767, 0.4935, 0.8071, 1.054, 0.8989, 0.5103, 0.2451]),
    "Wd": (WD, [0.06242, 0.242, 0.7097, 0.9914, 0.9707, 0.6398, 0.3226, 0.1597, 0.07958, 0.03872]),
    "Wb": (WB_EN, [0.02495, 0.09651, 0.2807, 0.3843, 0.4063, 0.6453, 1.031, 1.007, 0.6602, 0.323]),
}


def filtered(sections, values):
    return FilterBank([(0, sections)]).run(None, np.float32(values)[None, None])[1][0, 0]


def gain(sections, hz):
    impulse = filtered(sections, signal.unit_impulse(30 * RATE_HZ, 1))
    return abs(signal.freqz(impulse, worN=hz, fs=RATE_HZ)[1])


@pytest.mark.parametrize("name", TABLES)
def test_weightings_match_the_gain_tables(name):
    sections, table = TABLES[name]
    assert abs(response(sections, HZ)) == pytest.approx(table, rel=1e-3)
    assert gain(sections, HZ) == pytest.approx(table, rel=0.01)


def test_bands_are_butterworth():
    hz = np.array([0.2, 0.5, 2, 10, 20, 40])
    expected = (1 + (0.5 / hz) ** 4) ** -0.5 * (1 + (hz / 10) ** 8) ** -0.5
    assert gain(band(0.5, 10), hz) == pytest.approx(expected, abs=1e-3)


def test_gravity_does_not_leak_through_a_weighting():
    assert abs(filtered(WK, np.full(1000, 9.81))).max() < 1e-6


def test_a_filter_resumes_after_a_hole_without_a_jolt():
    output = filtered(band(0.5, 10), np.repeat([0, np.nan, 1], 100))
    assert np.isnan(output[100:200]).all()
    assert abs(output[200:]).max() < 1e-6
