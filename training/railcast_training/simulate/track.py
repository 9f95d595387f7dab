"""A line to run on: speeds, curves that suit them, random irregularity and local defects."""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.random import Generator
from scipy import fft, ndimage

from railcast.common import Array
from railcast.errors import ConfigError
from railcast.ride.samples import POSITION, SPACING_M, SPEED
from railcast_training.simulate.dynamics import GRAVITY

RAIL_SPACING_MM = 1500.0
TWIST_BASE_M = 3.0
LENGTH_KM = (0.1, 5000.0)
SPEED_KMH = (5.0, 350.0)
ROUGHNESS = (0.0, 10.0)

# The German low-interference spectra: corners in rad/m, and levels in m·rad.
OMEGA_C, OMEGA_R, OMEGA_S = 0.8246, 0.0206, 0.438
A_LEVEL, A_ALIGNMENT, A_GAUGE = 4.032e-7, 2.119e-7, 5.32e-8
WAVELENGTHS_M = (1.0, 120.0)
UPKEEP_M = 600.0  # track this far apart has had different maintenance
UPKEEP_KMH, UPKEEP_POWER = 160.0, -0.75  # faster track is kept smoother

SPEED_STEP_KMH, SPEED_HOLD_M, TRACTION_MS2 = (5.0, 60.0), (100.0, 700.0), (0.1, 0.6)
TURN_BACK = 0.25  # how often a change of speed undoes the last; the rest sweep the range
JERK_M = 120.0  # traction builds up over this distance

STRAIGHT_S, TRANSITION_S, ARC_S = (3.0, 30.0), (2.5, 6.0), (3.0, 15.0)  # at the local speed
CURVING_MS2, CANT_SHARE = (0.2, 1.5), (0.55, 1.25)  # v²κ, and the part of it that cant balances
SHARPEST_RADIUS_M, GREATEST_CANT_MM, ROUNDING_M = 400.0, 160.0, 10.0

# Defects are sized against the immediate-action limits of EN 13848-5, mean to peak.
LIMIT_KMH = (60, 100, 140, 195, 265)
LIMIT_MM = {"level": (28, 26, 23, 20, 16), "alignment": (22, 17, 14, 12, 10)}
DEFECT_SHARE = {"level": (0.4, 1.4), "alignment": (0.25, 0.9)}
DEFECT_WAVELENGTH_M = (5.0, 40.0)


def simulate_track(
    km: float,
    *,
    seed: int,
    speed_kmh: tuple[float, float] = (40.0, 350.0),
    roughness: tuple[float, float] = (0.4, 1.1),
    defects_per_km: float = 1.2,
    curves: bool = True,
) -> pl.DataFrame:
    """The true position, speed and geometry of a line, every 0.25 m.

    Speed and roughness wander within their ranges. At 160 km/h a roughness of 1 is the German
    low-interference spectrum and 1.65 about the high-interference one; slower track is rougher.
    """
    _check("the length in km", (km, km), LENGTH_KM)
    _check("the speed in km/h", speed_kmh, SPEED_KMH)
    _check("the roughness", roughness, ROUGHNESS)
    # A stream each, so that the same seed gives the same line with or without its defects.
    driver, surveyor, ballast, wear = np.random.default_rng(seed).spawn(4)
    position = np.arange(round(km * 1000 / SPACING_M)) * SPACING_M
    speed = _speeds(driver, position, speed_kmh)
    curvature, cant = _curves(surveyor, position, speed) if curves else np.zeros((2, len(speed)))
    rails = _irregular_rails(ballast, position, speed, roughness)
    for _ in range(wear.poisson(defects_per_km * km)):
        _add_defect(wear, rails, speed)
    (level_left, level_right), (alignment_left, alignment_right) = rails.values()
    cross_level = level_left - level_right
    base = round(TWIST_BASE_M / SPACING_M)
    return pl.DataFrame(
        {
            POSITION: position,
            SPEED: speed,
            "level_left_mm": level_left,
            "level_right_mm": level_right,
            "alignment_left_mm": alignment_left,
            "alignment_right_mm": alignment_right,
            "gauge_mm": alignment_left - alignment_right,
            "cross_level_mm": cross_level,
            "twist_mm": cross_level - np.pad(cross_level, (base, 0), mode="edge")[:-base],
            "cant_mm": cant,
            "curvature_per_km": 1000 * curvature,
        }
    )


def _check(what: str, given: tuple[float, float], allowed: tuple[float, float]) -> None:
    if not allowed[0] <= given[0] <= given[1] <= allowed[1]:
        raise ConfigError(f"{what} must be from {allowed[0]:g} to {allowed[1]:g}, lowest first")


def _speeds(rng: Generator, position: Array, limits: tuple[float, float]) -> Array:
    """In km/h: steady stretches between changes at a steady acceleration."""
    places, speeds, direction = [0.0], [rng.uniform(*limits)], rng.choice((-1, 1))
    while places[-1] < position[-1]:
        now = speeds[-1]
        if now in limits:
            direction = 1 if now == limits[0] else -1
        elif rng.random() < TURN_BACK:
            direction = -direction
        then = float(np.clip(now + direction * rng.uniform(*SPEED_STEP_KMH), *limits))
        held = places[-1] + rng.uniform(*SPEED_HOLD_M)
        places += [held, held + abs(then**2 - now**2) / 3.6**2 / (2 * rng.uniform(*TRACTION_MS2))]
        speeds += [now, then]
    squared = _rounded(np.interp(position, places, np.square(speeds)), JERK_M)
    return np.clip(np.sqrt(squared), *limits)


def _curves(rng: Generator, position: Array, speed_kmh: Array) -> tuple[Array, Array]:
    """Curvature in 1/m and cant in mm: straights and arcs, joined by clothoids."""
    places, curvatures, cants = [0.0], [0.0], [0.0]
    while places[-1] < position[-1]:
        straight, transition, arc = (rng.uniform(*s) for s in (STRAIGHT_S, TRANSITION_S, ARC_S))
        ahead = speed_kmh[int(places[-1] / SPACING_M) :] / 3.6
        lengths = np.cumsum([straight, transition, arc, transition]) * ahead[0]
        fastest = ahead[: int(lengths[-1] / SPACING_M)].max()
        curvature = min(rng.uniform(*CURVING_MS2) / fastest**2, 1 / SHARPEST_RADIUS_M)
        balanced = fastest**2 * curvature / GRAVITY * RAIL_SPACING_MM
        cant = min(balanced * rng.uniform(*CANT_SHARE), GREATEST_CANT_MM)
        shape = rng.choice((-1, 1)) * np.array([0, 1, 1, 0])
        places.extend(places[-1] + lengths)
        curvatures.extend(curvature * shape)
        cants.extend(cant * shape)
    return (
        _rounded(np.interp(position, places, curvatures), ROUNDING_M),
        _rounded(np.interp(position, places, cants), ROUNDING_M),
    )


def _rounded(values: Array, length_m: float) -> Array:
    return ndimage.uniform_filter1d(values, round(length_m / SPACING_M), mode="nearest")


def _irregular_rails(
    rng: Generator, position: Array, speed_kmh: Array, roughness: tuple[float, float]
) -> dict[str, Array]:
    """Level and alignment in mm, each as [left, right]."""

    def centre_line(omega: Array) -> Array:
        return np.asarray(OMEGA_C**2 / ((omega**2 + OMEGA_R**2) * (omega**2 + OMEGA_C**2)))

    def difference(omega: Array) -> Array:
        return np.asarray(centre_line(omega) * omega**2 / (omega**2 + OMEGA_S**2))

    def draw(spectrum: Callable[[Array], Array], level: float) -> Array:
        places = np.arange(0, position[-1] + UPKEEP_M, UPKEEP_M)
        upkeep = np.interp(position, places, rng.uniform(*roughness, len(places)))
        upkeep *= (speed_kmh / UPKEEP_KMH) ** UPKEEP_POWER
        return np.asarray(1000 * np.sqrt(level) * upkeep * _synthesise(rng, spectrum, len(upkeep)))

    half = np.array([[0.5], [-0.5]])
    # Cross-level is published as an angle over half the rail spacing: 2² times the level in length.
    return {
        "level": draw(centre_line, A_LEVEL) + half * draw(difference, 4 * A_LEVEL),
        "alignment": draw(centre_line, A_ALIGNMENT) + half * draw(difference, A_GAUGE),
    }


def _synthesise(rng: Generator, spectrum: Callable[[Array], Array], length: int) -> Array:
    """Cosines of amplitude √(2·S·ΔΩ) and random phase."""
    padded = fft.next_fast_len(length, real=True)
    omega = 2 * np.pi * fft.rfftfreq(padded, SPACING_M)
    in_band = (omega * WAVELENGTHS_M[0] <= 2 * np.pi) & (omega * WAVELENGTHS_M[1] >= 2 * np.pi)
    amplitude = np.sqrt(2 * spectrum(omega) * omega[1]) * in_band
    lines = amplitude * np.exp(2j * np.pi * rng.random(len(omega)))
    return fft.irfft(lines * padded / 2, padded)[:length]


def _add_defect(rng: Generator, rails: dict[str, Array], speed_kmh: Array) -> None:
    """A dip or a kink of one to three half waves, in one rail or in both."""
    kind = "level" if rng.random() < 0.5 else "alignment"
    begin, half_waves = rng.integers(len(speed_kmh)), rng.integers(1, 4)
    limit = np.interp(speed_kmh[begin], LIMIT_KMH, LIMIT_MM[kind])
    wavelength = np.exp(rng.uniform(*np.log(DEFECT_WAVELENGTH_M)))
    along = np.linspace(0, np.pi, round((half_waves + 1) / 2 * wavelength / SPACING_M))
    shape = np.sin(along) * np.sin(half_waves * along)
    shape *= rng.choice((-1, 1)) * rng.uniform(*DEFECT_SHARE[kind]) * limit / np.abs(shape).max()
    # Sleepers tie the rails together sideways, but one rail can sink alone.
    other_rail = rng.uniform(0.0 if kind == "level" else 0.8, 1.0) ** 0.5
    stretch = rails[kind][:, begin : begin + len(shape)]
    stretch += np.outer(rng.permutation([1.0, other_rail]), shape[: stretch.shape[1]])
