"""The equations of motion of a railway vehicle, stepped along the track.

Each part is placed relative to its chord of the design centre line: x forward, y left and z up.
Angles are small, so a link's stroke is a fixed sum of coordinates; its force need not be linear.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from railcast.common import Array
from railcast.ride.samples import SPACING_M

GRAVITY = 9.81
LONGEST_STEP_S = 1e-3

BODY, BOGIES, WHEELSETS = 0, (1, 2), (3, 4, 5, 6)  # the parts, each kind from front to rear
# A part's coordinates. The track dictates the last two, and a wheelset's height and roll.
X, Y, Z, ROLL, PITCH, YAW, CURVATURE, CANT = range(8)
COORDINATES = (7, 8)
# The track is a row per sample with these columns, and CURVATURE and CANT; in metres and radians.
ALIGNMENT, GAUGE, LEVEL, CROSS_LEVEL = range(4)


class Links(NamedTuple):
    """Springs, stops and dampers, as an array per property."""

    stroke: Array  # [link, coordinate]
    stiffness: Array
    play: Array  # the spring is slack this far each way, which makes it a stop
    damping: Array
    # Beside those, a hydraulic damper in series with its rubber bushes.
    bush_stiffness: Array
    valve_damping: Array
    blow_off_force: Array
    blown_damping: Array


class Contact(NamedTuple):
    """A coned wheel that steepens towards its flange, on a rail."""

    radius: float
    half_spacing: float
    conicity: float
    clearance: float
    flange_stiffness: float
    creep_coefficient: float
    adhesion: float  # the greatest creep force of one wheel


class Vehicle(NamedTuple):
    behind: Array  # [part], in samples from the leading axle
    mobility: Array  # [part, coordinate]: 1/inertia, or 0 where the track dictates
    links: Links
    contact: Contact
    sensors: Array  # [sensor, coordinate], on accelerations
    tilt: Array  # [sensor, coordinate], on positions: a leaning sensor feels gravity


class Motion(NamedTuple):
    position: Array  # [part, coordinate]
    velocity: Array
    stroke: Array  # [link]
    piston: Array


def at_rest(vehicle: Vehicle) -> Motion:
    links = len(vehicle.links.stroke)
    return Motion(np.zeros(COORDINATES), np.zeros(COORDINATES), np.zeros(links), np.zeros(links))


@njit(cache=True)
def advance(
    vehicle: Vehicle, motion: Motion, track: Array, speed: Array, begin: int, end: int
) -> Array:
    """Move `motion` on by semi-implicit Euler steps, and read the sensors at each sample."""
    position, velocity = motion.position, motion.velocity
    readings = np.empty((end - begin, len(vehicle.sensors)))
    rails, felt = np.zeros(COORDINATES), np.zeros(COORDINATES)
    stroke, force = np.empty_like(motion.stroke), np.empty_like(motion.stroke)
    flat_position, flat_felt = position.ravel(), felt.ravel()
    for sample in range(begin, end):
        v = speed[sample]
        traction = v * (speed[sample + 1] - speed[sample - 1]) / (2 * SPACING_M)
        steps = int(SPACING_M / (v * LONGEST_STEP_S)) + 1
        dt = SPACING_M / (v * steps)
        for step in range(1, steps + 1):
            _read_track(track, sample, step / steps, vehicle.behind, rails)
            _move(position, velocity, rails, dt)
            np.dot(vehicle.links.stroke, flat_position, stroke)
            _link_forces(vehicle.links, motion, stroke, dt, force)
            np.dot(force, vehicle.links.stroke, flat_felt)
            for part in range(len(position)):
                for coordinate in range(YAW + 1):
                    felt[part, coordinate] *= vehicle.mobility[part, coordinate]
                    velocity[part, coordinate] += dt * felt[part, coordinate]
                velocity[part, X] -= dt * traction
                velocity[part, Y] -= dt * _unbalance(rails, part, v)
            _turn_body(velocity, rails, vehicle.behind, v, dt)
            _roll_wheelsets(vehicle.contact, vehicle.mobility, position, velocity, rails, v, dt)
        for sensor in range(len(vehicle.sensors)):
            leaning = np.dot(vehicle.tilt[sensor], flat_position)
            readings[sample - begin, sensor] = np.dot(vehicle.sensors[sensor], flat_felt) + leaning
    return readings


@njit(cache=True)
def _read_track(track: Array, sample: int, share: float, behind: Array, rails: Array) -> None:
    """The track under each part, `share` of the way to `sample`. Cubic: dampers feel a kink."""
    rest = 1 - share
    before, after = -share * rest * rest / 2, -share * share * rest / 2
    last, coming = 1 + share * share * (1.5 * share - 2.5), 1 + rest * rest * (1.5 * rest - 2.5)
    for part in range(len(rails)):
        row = sample - behind[part]
        for column in range(COORDINATES[1]):
            rails[part, column] = (
                before * track[row - 2, column]
                + last * track[row - 1, column]
                + coming * track[row, column]
                + after * track[row + 1, column]
            )
    for column in (CURVATURE, CANT):
        rails[BODY, column] = (rails[BOGIES[0], column] + rails[BOGIES[1], column]) / 2


@njit(cache=True)
def _move(position: Array, velocity: Array, rails: Array, dt: float) -> None:
    for part in range(len(position)):
        for coordinate in range(YAW + 1):
            position[part, coordinate] += dt * velocity[part, coordinate]
        position[part, CURVATURE], position[part, CANT] = rails[part, CURVATURE], rails[part, CANT]
    for wheelset in WHEELSETS:
        position[wheelset, Z] = rails[wheelset, LEVEL]
        position[wheelset, ROLL] = rails[wheelset, CROSS_LEVEL] - rails[wheelset, CANT]


@njit(cache=True)
def _link_forces(links: Links, motion: Motion, stroke: Array, dt: float, force: Array) -> None:
    for link in range(len(stroke)):
        spring = links.stiffness[link] * _beyond(stroke[link], links.play[link])
        damper = links.damping[link] * (stroke[link] - motion.stroke[link]) / dt
        bush = links.bush_stiffness[link] * (stroke[link] - motion.piston[link])
        if bush:
            blown = _beyond(bush, links.blow_off_force[link])
            rate = (bush - blown) / links.valve_damping[link] + blown / links.blown_damping[link]
            motion.piston[link] += dt * rate
        motion.stroke[link] = stroke[link]
        force[link] = -(spring + damper + bush)


@njit(cache=True)
def _turn_body(velocity: Array, rails: Array, behind: Array, v: float, dt: float) -> None:
    """In a transition the two ends of the body are in different curves."""
    front, rear = BOGIES
    difference = _unbalance(rails, front, v) - _unbalance(rails, rear, v)
    velocity[BODY, YAW] -= dt * difference / ((behind[rear] - behind[front]) * SPACING_M)


@njit(cache=True)
def _roll_wheelsets(
    wheel: Contact, mobility: Array, at: Array, velocity: Array, rails: Array, v: float, dt: float
) -> None:
    """Flange contact, and creep forces that pull towards pure rolling until they saturate."""
    for axle in WHEELSETS:
        shift = at[axle, Y] - rails[axle, ALIGNMENT]
        clearance = wheel.clearance + rails[axle, GAUGE] / 2
        flange = wheel.flange_stiffness * _beyond(shift, clearance)
        velocity[axle, Y] -= dt * flange * mobility[axle, Y]
        conicity = wheel.conicity * (1 + (shift / clearance) ** 2)
        steering = conicity * shift / (wheel.radius * wheel.half_spacing)
        slip = velocity[axle, Y] - v * at[axle, YAW]
        spin = velocity[axle, YAW] + v * (rails[axle, CURVATURE] + steering)
        demand = wheel.creep_coefficient * np.sqrt(slip**2 + (wheel.half_spacing * spin) ** 2) / v
        grip = 2 * wheel.creep_coefficient / np.sqrt(1 + (demand / wheel.adhesion) ** 2) * dt / v
        # Creep stiffens as 1/v, so it is stepped implicitly: stable down to a crawl.
        lateral, yaw = grip * mobility[axle, Y], grip * mobility[axle, YAW] * wheel.half_spacing**2
        velocity[axle, Y] -= slip * lateral / (1 + lateral)
        velocity[axle, YAW] -= spin * yaw / (1 + yaw)


@njit(cache=True)
def _unbalance(rails: Array, part: int, v: float) -> float:
    return float(v * v * rails[part, CURVATURE] - GRAVITY * rails[part, CANT])


@njit(cache=True)
def _beyond(value: float, threshold: float) -> float:
    return value - min(max(value, -threshold), threshold)
