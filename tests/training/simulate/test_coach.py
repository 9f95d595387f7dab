"""The simulated coach against what can be worked out by hand."""

import numpy as np
import polars as pl
import pytest
from scipy import signal

from railcast.errors import InputError
from railcast.ride.samples import AXES, BODY, BOGIE, GEOMETRY, POSITION, SPEED
from railcast_training.simulate import coach
from railcast_training.simulate.dynamics import COORDINATES, PITCH, Z
from railcast_training.simulate.run import Failure, run_coach, simulate_run
from railcast_training.simulate.track import simulate_track

VERTICAL, LATERAL, LONGITUDINAL = (BODY[axis] for axis in AXES)
S = pl.col(POSITION)
PRIMARY, SECONDARY = 4 * 1.176e6, 2 * 0.26e6  # N/m for one bogie


def perfect_track(km, speed_kmh, /, **columns):
    line = {"roughness": (0, 0), "defects_per_km": 0, "curves": False}
    track = simulate_track(km, seed=0, speed_kmh=(speed_kmh, speed_kmh), **line)
    return track.with_columns(**columns)


def both_rails(kind, shape):
    return {f"{kind}_left_mm": shape, f"{kind}_right_mm": shape}


@pytest.mark.parametrize(
    ("coordinate", "inertia", "lever"), [(Z, 40_840, 1.0), (PITCH, 1.666e6, 8.75)]
)
def test_the_body_bounces_and_pitches_on_its_two_springs_in_series(coordinate, inertia, lever):
    vehicle = coach.reference_coach()
    links, free = vehicle.links, vehicle.mobility.ravel() > 0
    stiffness = links.stroke.T * links.stiffness * (links.play == 0) @ links.stroke
    squares, shapes = np.linalg.eig((vehicle.mobility.reshape(-1, 1) * stiffness)[free][:, free])
    energy = np.abs(shapes) ** 2 / vehicle.mobility.reshape(-1, 1)[free]
    mode = np.argmax(
        (energy / energy.sum(axis=0))[np.ravel_multi_index((0, coordinate), COORDINATES)]
    )
    by_hand = 2 * lever**2 / (1 / PRIMARY + 1 / SECONDARY) / inertia
    assert np.sqrt(squares[mode].real) == pytest.approx(np.sqrt(by_hand), rel=0.02)


@pytest.mark.parametrize("hz", [0.75, 2.0, 6.0])
def test_a_wave_that_lifts_all_axles_alike_gives_the_two_mass_response(hz):
    wavelength = 2.5  # it divides both the wheelbase and the bogie spacing
    wave = both_rails("level", (S * 2 * np.pi / wavelength).sin())
    run = run_coach(perfect_track(0.2, hz * wavelength * 3.6, **wave))
    s = 2j * np.pi * hz
    primary = PRIMARY + 4 * s * (10e3 + 1 / (1 / 19.6e3 + s / 4.9e6))
    secondary, body = SECONDARY + 2 * 40e3 * s, 40_840 / 2 * s**2
    follows = secondary / (secondary + body)
    by_hand = s**2 * follows * primary / (primary + 2_280 * s**2 + body * follows) / 1000
    assert run[VERTICAL][-200:].std() * np.sqrt(2) == pytest.approx(abs(by_hand), rel=0.03)


@pytest.mark.parametrize("cant_mm", [40.0, 100.0, 160.0])
def test_steady_curving_gives_the_unbalanced_acceleration_and_a_little_more_from_roll(cant_mm):
    entry = (S / 300).clip(0, 1)
    curve = {"curvature_per_km": entry * 0.25, "cant_mm": entry * cant_mm}
    settled = run_coach(perfect_track(1.5, 180, **curve))[-400:]
    unbalanced = 50**2 * 0.25e-3 - 9.81 * cant_mm / 1500
    assert 1.05 < settled[LATERAL].mean() / unbalanced < 1.25
    assert settled[LATERAL].std() < 1e-3


def test_the_body_accelerates_with_the_train():
    speeding_up = {SPEED: 3.6 * (20**2 + 2 * 0.4 * S).sqrt()}
    run = run_coach(perfect_track(0.5, 72, **speeding_up))
    assert run[LONGITUDINAL][-400:-10].to_numpy() == pytest.approx(0.4, rel=0.01)


@pytest.mark.parametrize("speed_kmh", [10, 160, 350])
def test_the_coach_does_not_hunt_after_the_worst_kink(speed_kmh):
    kink = both_rails("alignment", 20 * (-(((S - 50) / 4) ** 2)).exp())
    sway = run_coach(perfect_track(0.2 + speed_kmh / 400, speed_kmh, **kink))[LATERAL].abs()
    assert sway[-200:].max() < 0.01 * sway.max()


def test_without_yaw_dampers_a_bogie_hunts_at_speed():
    kink = both_rails("alignment", 5 * (-(((S - 50) / 4) ** 2)).exp())
    run = run_coach(perfect_track(1, 350, **kink), failure=Failure("yaw", 0))
    sway = run["bogie_lateral_ms2"][-2000:].to_numpy()
    cycles, power = signal.periodogram(sway, fs=4)
    wavelength = 1 / cycles[1:][np.argmax(power[1:] / cycles[1:] ** 2)]  # of lateral velocity
    klingel = 2 * np.pi * np.sqrt(0.43 * 0.75 / 0.1)
    assert sway.std() > 1
    assert klingel < wavelength < klingel * np.hypot(1, 1.25 / 0.75)  # rigid bogie


def test_a_damper_changes_the_ride_only_after_it_fails():
    track = simulate_track(2, seed=0, speed_kmh=(160, 160))
    sound, failed = run_coach(track), run_coach(track, failure=Failure("vertical", 1000))
    assert failed[:4000].equals(sound[:4000])
    assert (failed[VERTICAL] - sound[VERTICAL])[4000:].std() > 0.3 * sound[VERTICAL].std()


def test_the_vertical_ride_comes_from_level_and_speed_alone():
    track = simulate_track(3, seed=4, speed_kmh=(80, 200))
    others = ("alignment_left_mm", "alignment_right_mm", "cant_mm", "curvature_per_km")
    level_only = track.with_columns(pl.col(others) * 0)
    vertical = run_coach(track)[VERTICAL]
    assert (run_coach(level_only)[VERTICAL] - vertical).std() < 0.02 * vertical.std()


def test_a_run_has_every_column_and_depends_on_its_seed_alone():
    run = simulate_run(0.5, seed=0)
    assert run.columns == [POSITION, SPEED, *GEOMETRY, *BODY.values(), *BOGIE]
    assert run.equals(simulate_run(0.5, seed=0))
    assert not run.equals(simulate_run(0.5, seed=1))


def test_a_coach_at_a_standstill_is_refused():
    with pytest.raises(InputError, match="keep moving"):
        run_coach(perfect_track(0.1, 80, speed_kmh=0.0))
