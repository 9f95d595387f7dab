"""The third stage: the model runs, and each prediction is given the reasons to doubt it."""

from typing import NamedTuple

import msgspec
import numpy as np

from railcast.common import Array
from railcast.ride.layout import Layout
from railcast.ride.model import Memory, RideModel
from railcast.ride.outputs import Flag
from railcast.ride.samples import AXES, SPACING_M
from railcast.ride.sensors import Screened
from railcast.ride.sliding import trailing


class Predictor(msgspec.Struct, frozen=True):
    model: str  # the identity of the model whose memory this is
    memory: Memory  # its delay buffers and feedback state
    fed: int  # the index of the next sample that it reads


class Prediction(NamedTuple):
    signals: Array  # [axis, sample]; NaN where nothing is known, but bridged over short holes
    reported: Array  # the same, and NaN wherever an input is missing
    flags: Array


def model_inputs(layout: Layout, values: Array) -> Array:
    """Screened channels as the graph takes them: [input, sample], and finite."""
    inputs = values[layout.input_rows]
    if layout.absent_inputs:
        inputs[layout.absent_inputs] = np.nan
    if layout.what_if_kmh and layout.speed_input is not None:
        inputs[layout.speed_input] = layout.what_if_kmh
    unknown = np.isnan(inputs)
    return np.where(unknown, layout.neutral, inputs) if unknown.any() else inputs


def run_model(
    model: RideModel, predictor: Predictor | None, inputs: Array, start: int, final: bool
) -> tuple[Predictor, Array]:
    """Feed what is new of `inputs`, which begin at sample `start`; give all that comes out.

    A model that did not make this state starts at rest, and warms up on all of `inputs`.
    """
    if predictor is None or predictor.model != model.identity:
        predictor = Predictor(model.identity, model.at_rest(), start)
    unread = inputs[:, predictor.fed - start :]
    if final:
        unread = np.hstack([unread, inputs[:, -1:].repeat(model.card.look_ahead, axis=1)])
    if not unread.shape[1]:
        return predictor, np.empty((len(model.card.axes), 0), np.float32)
    memory, outputs = model.step(predictor.memory, unread[None])
    return Predictor(model.identity, memory, start + inputs.shape[1]), outputs[0]


def warm_up(model: RideModel) -> int:
    """In samples."""
    return round(model.card.warm_up_m / SPACING_M)


def qualify(
    model: RideModel,
    layout: Layout,
    screened: Screened,
    inputs: Array,
    outputs: Array,
    span: slice,
    travelled: int,
) -> Prediction:
    """Blank and flag the `outputs` for the samples in `span`, `travelled` samples after a break."""
    signals = outputs[layout.output_rows]
    flags = _range_flags(layout, inputs[:, span])
    if not layout.predicted.all():
        signals[~layout.predicted] = np.nan
        flags |= Flag.ABSENT_AXIS.value
    if (cold := warm_up(model) - travelled) > 0:
        signals[:, :cold] = np.nan
        flags[:cold] |= Flag.WARM_UP.value
    if screened.dead is not None:
        dead = _reached(layout, screened.dead)
        cold_axes = trailing(np.logical_or, dead, warm_up(model))[:, span]
        signals[cold_axes] = np.nan
        raise_flag(flags, Flag.DEAD_INPUT, dead[:, span])
        raise_flag(flags, Flag.WARM_UP, cold_axes & ~dead[:, span])
    if screened.stuck is not None:
        raise_flag(flags, Flag.STUCK_INPUT, _reached(layout, screened.stuck[:, span]))
    if screened.opposite_cant is not None:
        raise_flag(flags, Flag.OPPOSITE_CANT, screened.opposite_cant[None, span])
    if screened.missing is None:
        return Prediction(signals, signals, flags)
    missing = _reached(layout, screened.missing[:, span])
    raise_flag(flags, Flag.MISSING_INPUT, missing)
    return Prediction(signals, np.where(missing, np.nan, signals), flags)


def no_prediction(samples: int) -> Prediction:
    signals = np.full((len(AXES), samples), np.nan, np.float32)
    return Prediction(signals, signals, np.full(samples, Flag.ABSENT_AXIS, np.uint16))


def raise_flag(flags: Array, flag: Flag, masks: Array) -> None:
    """Set `flag` on the samples where any of `masks` [mask, sample] holds."""
    flags |= masks.any(axis=0) * np.uint16(flag)


def _reached(layout: Layout, masks: Array) -> Array:
    """From masks by channel to masks by the axes that those channels reach."""
    return np.array([masks[rows].any(axis=0) for rows in layout.reach])


def _range_flags(layout: Layout, inputs: Array) -> Array:
    flags = np.zeros(inputs.shape[1], np.uint16)
    outside = (inputs < layout.low) | (inputs > layout.high)
    if outside.any():
        if layout.speed_input is not None:
            raise_flag(flags, Flag.SPEED_OUT_OF_RANGE, outside[None, layout.speed_input])
            outside[layout.speed_input] = False
        raise_flag(flags, Flag.INPUT_OUT_OF_RANGE, outside)
    return flags
