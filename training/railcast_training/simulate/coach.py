"""The reference coach: a CRH380A car of 30 degrees of freedom, in SI units.

docs/simulators.md says where each figure comes from, and which are assumed.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from railcast.common import Array
from railcast.ride import samples
from railcast_training.simulate.dynamics import (
    BODY,
    BOGIES,
    CANT,
    COORDINATES,
    CURVATURE,
    GRAVITY,
    PITCH,
    ROLL,
    WHEELSETS,
    YAW,
    Contact,
    Links,
    Vehicle,
    X,
    Y,
    Z,
)

Damper = Literal["primary", "vertical", "lateral", "yaw"]
SENSORS = (*samples.BODY.values(), *samples.BOGIE)

BODY_KG, BOGIE_KG, WHEELSET_KG = 40_840.0, 2_280.0, 1_901.8
HALF_BOGIE_SPACING, HALF_WHEELBASE, WHEEL_RADIUS = 8.75, 1.25, 0.43
PRIMARY_SPAN, SECONDARY_SPAN, YAW_DAMPER_SPAN = 1.0, 1.23, 1.35  # from the centre line
BODY_HEIGHT, BOGIE_HEIGHT, FLOOR_HEIGHT, COUPLER_HEIGHT = 1.52, 0.51, 1.25, 1.0  # above the rails
AIR_SPRING_HEIGHT, LATERAL_DAMPER_HEIGHT, ROD_HEIGHT = 0.9, 0.79, 0.39

PRIMARY_STIFFNESS = (0.98e6 + 13.72e6, 0.98e6 + 5.52e6, 1.176e6)  # coil spring and arm bush
SECONDARY_STIFFNESS = (0.1689e6, 0.1689e6, 0.26e6)
PRIMARY_DAMPING, SECONDARY_DAMPING = 10e3, 40e3
ANTI_ROLL_STIFFNESS, ROD_STIFFNESS = 1e6, 7.882e6
COUPLER_STIFFNESS, COUPLER_DAMPING = 5e6, 500e3
STOP_TRAVEL = (0.020, 0.026, 0.032, 0.038, 0.044, 0.048)
STOP_FORCE = (0.0, 2e3, 5e3, 11e3, 25.5e3, 49e3)

FRICTION = 0.3
CONTACT = Contact(
    radius=WHEEL_RADIUS,
    half_spacing=0.75,
    conicity=0.1,
    clearance=0.009,
    flange_stiffness=15e6,
    creep_coefficient=8e6,
    adhesion=FRICTION * GRAVITY * (BODY_KG + 2 * BOGIE_KG + 4 * WHEELSET_KG) / 8,
)


class Part(NamedTuple):
    ahead: float  # of the middle of the coach
    height: float
    inertia: tuple[float, ...]  # x, y, z, roll, pitch, yaw; infinite where it is not free


_BOGIE = (BOGIE_KG, BOGIE_KG, BOGIE_KG, 1_847, 1_249, 2_280)
# A wheelset that moves forward must spin up too.
_WHEELSET = (WHEELSET_KG + 76 / WHEEL_RADIUS**2, WHEELSET_KG, np.inf, np.inf, np.inf, 685)
_PIVOTS, _AXLES = (HALF_BOGIE_SPACING, -HALF_BOGIE_SPACING), (HALF_WHEELBASE, -HALF_WHEELBASE)
PARTS = (
    Part(0.0, BODY_HEIGHT, (BODY_KG, BODY_KG, BODY_KG, 110_200, 1.666e6, 1.5722e6)),
    *(Part(pivot, BOGIE_HEIGHT, _BOGIE) for pivot in _PIVOTS),
    *(Part(pivot + axle, 0.0, _WHEELSET) for pivot in _PIVOTS for axle in _AXLES),
)


class Valve(NamedTuple):
    """A hydraulic damper, which softens above its blow-off force."""

    bush_stiffness: float = 0.0
    damping: float = 0.0
    blow_off_force: float = 0.0
    blown_damping: float = 0.0


PRIMARY_DAMPER = Valve(4.9e6, 19.6e3, 19.6e3 * 0.1, 14.7e3)
LATERAL_DAMPER = Valve(17.15e6, 58.8e3, 58.8e3 * 0.1, 24.6e3)
YAW_DAMPER = Valve(8.82e6, 2452.5e3, 2452.5e3 * 0.004, 49.95e3)


class Link(NamedTuple):
    stroke: Array
    stiffness: float = 0.0
    play: float = 0.0
    damping: float = 0.0
    valve: Valve = Valve()
    damper: Damper | None = None


def reference_coach(failed: Damper | None = None) -> Vehicle:
    """The coach, with the leading bogie's dampers of one kind dead if `failed` names it."""
    links = list(_body_links())
    for bogie in BOGIES:
        for link in (*_primary_links(bogie), *_secondary_links(bogie)):
            dead = failed and link.damper == failed and bogie == BOGIES[0]
            links.append(link._replace(damping=0.0, valve=Valve()) if dead else link)
    rows = [(link.stroke, link.stiffness, link.play, link.damping, *link.valve) for link in links]
    ahead = np.array([part.ahead for part in PARTS])
    mobility = np.zeros(COORDINATES)
    mobility[:, : YAW + 1] = 1 / np.array([part.inertia for part in PARTS])
    return Vehicle(
        np.round((ahead.max() - ahead) / samples.SPACING_M).astype(np.int64),
        mobility,
        Links(*map(np.array, zip(*rows, strict=True))),
        CONTACT,
        *_sensors(),
    )


def _body_links() -> Iterator[Link]:
    # The rest of the train holds the speed, and hauls the coach by its coupler.
    coupler = _point(BODY, 0.0, 0.0, COUPLER_HEIGHT)[X]
    yield Link(coupler, COUPLER_STIFFNESS, damping=COUPLER_DAMPING)
    # The weight of a leaning body leans it further.
    yield Link(_lean(BODY), -BODY_KG * GRAVITY * (BODY_HEIGHT - AIR_SPRING_HEIGHT))


def _primary_links(bogie: int) -> Iterator[Link]:
    for wheelset in WHEELSETS[:2] if bogie == BOGIES[0] else WHEELSETS[2:]:
        for left in (PRIMARY_SPAN, -PRIMARY_SPAN):
            box = _between(bogie, wheelset, left, WHEEL_RADIUS)
            yield from (Link(box[axis], PRIMARY_STIFFNESS[axis]) for axis in (X, Y))
            yield Link(
                box[Z], PRIMARY_STIFFNESS[Z], 0.0, PRIMARY_DAMPING, PRIMARY_DAMPER, "primary"
            )


def _secondary_links(bogie: int) -> Iterator[Link]:
    lateral = _between(BODY, bogie, 0.0, LATERAL_DAMPER_HEIGHT)[Y]
    for side in (1, -1):
        spring = _between(BODY, bogie, side * SECONDARY_SPAN, AIR_SPRING_HEIGHT)
        yield from (Link(spring[axis], SECONDARY_STIFFNESS[axis]) for axis in (X, Y))
        yield Link(spring[Z], SECONDARY_STIFFNESS[Z], damping=SECONDARY_DAMPING, damper="vertical")
        yield Link(lateral, valve=LATERAL_DAMPER, damper="lateral")
        yaw = _between(BODY, bogie, side * YAW_DAMPER_SPAN, BOGIE_HEIGHT)[X]
        yield Link(yaw, valve=YAW_DAMPER, damper="yaw")
    yield Link(_between(BODY, bogie, 0.0, ROD_HEIGHT)[X], ROD_STIFFNESS)
    yield Link(_unit(BODY, ROLL) - _unit(bogie, ROLL), ANTI_ROLL_STIFFNESS)
    # The progressive rubber stop is a stack of springs that come into play one after another.
    stiffening = np.diff(np.diff(STOP_FORCE) / np.diff(STOP_TRAVEL), prepend=0.0)
    for stiffness, play in zip(stiffening, STOP_TRAVEL[:-1], strict=True):
        yield Link(lateral, stiffness, play)


def _sensors() -> tuple[Array, Array]:
    """`SENSORS`: on the floor above the leading bogie, and in the middle of that bogie's frame."""
    bogie = BOGIES[0]
    floor = _point(BODY, HALF_BOGIE_SPACING, 0.0, FLOOR_HEIGHT)
    none = np.zeros_like(floor[X])
    sensors = [floor[Z], floor[Y], floor[X], _unit(bogie, Z), _unit(bogie, Y)]
    tilt = [none, _lean(BODY), -_unit(BODY, PITCH), none, _lean(bogie)]
    moving = np.tile(np.arange(COORDINATES[1]) <= YAW, COORDINATES[0])
    return np.array(sensors) * moving, GRAVITY * np.array(tilt)


def _between(upper: int, lower: int, left: float, height: float) -> Array:
    """The x, y and z strokes of a link that stands on `lower`, abreast of its middle."""
    ahead = PARTS[lower].ahead - PARTS[upper].ahead
    stroke: Array = _point(upper, ahead, left, height) - _point(lower, 0.0, left, height)
    return stroke


def _point(part: int, ahead: float, left: float, height: float) -> Array:
    """How a point of a part moves in x, y and z. In a curve, the part lies along a chord."""
    x, y, z, roll, pitch, yaw, curvature = (_unit(part, each) for each in range(CURVATURE + 1))
    up = height - PARTS[part].height
    return np.array(
        [
            x + up * pitch - left * (yaw - ahead * curvature),
            y - up * roll + ahead * yaw,
            z + left * roll - ahead * pitch,
        ]
    )


def _lean(part: int) -> Array:
    """Roll from the plane of the canted track."""
    return _unit(part, ROLL) + _unit(part, CANT)


def _unit(part: int, coordinate: int) -> Array:
    unit = np.zeros(COORDINATES)
    unit[part, coordinate] = 1.0
    return unit.ravel()
