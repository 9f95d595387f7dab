import numpy as np
import pytest
from scipy import signal

from railcast.errors import ConfigError
from railcast.ride.samples import GEOMETRY, POSITION, SPEED
from railcast_training.simulate.track import simulate_track


@pytest.fixture(scope="module")
def low_interference():
    line = {"speed_kmh": (160, 160), "roughness": (1, 1), "defects_per_km": 0}
    return simulate_track(40, seed=0, **line)


def spectrum(values):
    """Cycles per metre, and mm² per cycle per metre."""
    return signal.welch(np.asarray(values), fs=4, nperseg=4000)


def centre_line(track, kind):
    return (track[f"{kind}_left_mm"] + track[f"{kind}_right_mm"]) / 2


def test_level_follows_the_german_spectrum_at_every_wavelength(low_interference):
    cycles, measured = spectrum(centre_line(low_interference, "level"))
    omega = 2 * np.pi * cycles
    published = 4.032e-7 * 0.8246**2 / ((omega**2 + 0.0206**2) * (omega**2 + 0.8246**2))
    ratio = (measured / (2 * np.pi * 1e6 * published))[(cycles > 1 / 100) & (cycles < 1 / 1.1)]
    assert [band.mean() for band in np.array_split(ratio, 30)] == pytest.approx([1] * 30, rel=0.1)


def test_the_d1_band_has_the_published_standard_deviations(low_interference):
    def d1(values):
        cycles, density = spectrum(values)
        return np.sqrt(np.trapezoid(*np.array([density, cycles])[:, 40:334]))  # 25 m to 3 m

    assert d1(centre_line(low_interference, "level")) == pytest.approx(0.984, rel=0.02)
    assert d1(centre_line(low_interference, "alignment")) == pytest.approx(0.714, rel=0.02)
    assert d1(low_interference["cross_level_mm"] / 1.5) == pytest.approx(0.912, rel=0.02)  # mrad


def test_curves_suit_the_speed_and_cant_leans_into_them():
    track = simulate_track(300, seed=1, defects_per_km=0)
    v, curvature, cant = (track[c].to_numpy() for c in (SPEED, "curvature_per_km", "cant_mm"))
    assert (v.min(), v.max()) == pytest.approx((40, 350))
    assert np.abs(np.diff((v / 3.6) ** 2) / 2 / 0.25).max() < 0.61
    assert (curvature * cant > -1e-9).all()
    assert 0.4 < np.abs((v / 3.6) ** 2 * curvature / 1000 - 9.81 * cant / 1500).max() < 1.2


def test_a_seed_gives_the_same_line_with_or_without_its_defects():
    plain, marred = (simulate_track(5, seed=2, defects_per_km=n) for n in (0, 2))
    assert marred.columns == [POSITION, SPEED, *GEOMETRY]
    assert marred.equals(simulate_track(5, seed=2, defects_per_km=2))
    defects = (marred["level_left_mm"] - plain["level_left_mm"]).abs()
    assert defects.max() > 8
    assert (defects == 0).mean() > 0.9


@pytest.mark.parametrize(("km", "speed_kmh"), [(0, (80, 80)), (1, (0, 80)), (1, (90, 80))])
def test_an_impossible_line_is_refused(km, speed_kmh):
    with pytest.raises(ConfigError, match="must be from"):
        simulate_track(km, seed=0, speed_kmh=speed_kmh)
