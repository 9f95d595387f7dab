"""The third stage: the model runs, and each prediction is given the reasons to doubt it."""

from typing import NamedTuple

import msgspec
import numpy as np

from railcast.common import Array
from railcast.ride.layout import Layout
from railcast.ride.model import Memory, RideModel
from railcast.ride.outputs import FLAGS, Flag, raise_flag
from railcast.ride.samples import AXES, PRECISE, PREDICTED, SPACING_M, Block
from railcast.ride.sensors import Screened
from railcast.ride.sliding import trailing


class Predictor(msgspec.Struct, frozen=True):
    model: str  # the identity of the model whose memory this is
    memory: Memory  # its delay buffers and feedback state
    fed: int  # the index of the next sample that it reads


class Prediction(NamedTuple):
    signals: Array  # [axis, sample]; NaN where nothing is known, but bridged over short holes
    flags: Array
    rows: Block  # as published: NaN wherever an input is missing


def predict(
    model: RideModel, predictor: Predictor | None, screened: Screened, first: int, final: bool
) -> tuple[Predictor | None, Prediction]:
    """The predictions that are due, on a leg that began at sample `first`."""
    layout = screened.layout
    flags = np.zeros(screened.count, np.uint16)
    if layout.predicted:
        inputs = model_inputs(screened)
        predictor, outputs = _run(model, predictor, inputs, screened.trail.start, final)
        signals = outputs[:, outputs.shape[1] - screened.count :].take(layout.output_rows, axis=0)
        _blank_cold(signals, flags, screened, first, warm_up(model))
        _flag_inputs(flags, screened, inputs[:, screened.due])
    else:
        predictor, signals = None, np.empty((len(AXES), screened.count), np.float32)
    if len(layout.predicted) < len(AXES):
        signals[[axis not in layout.predicted for axis in range(len(AXES))]] = np.nan
        flags |= Flag.ABSENT_AXIS.value
    if first and screened.start == first:
        flags[:1] |= Flag.GAP.value

    published = signals
    if screened.missing is not None:
        missing = _reached(layout, screened.missing[:, screened.due])
        raise_flag(flags, Flag.MISSING_INPUT, missing)
        published = np.where(missing, np.nan, signals)
    return predictor, Prediction(
        signals, flags, _rows(screened.trail, screened.due, published, flags)
    )


def end_of_predictions(block: Block) -> Block:
    """The end marker that answers the one on `block`."""
    nothing = np.empty((len(AXES), 0), np.float32), np.empty(0, np.uint16)
    return msgspec.structs.replace(_rows(block, slice(len(block), None), *nothing), last=True)


def model_inputs(screened: Screened) -> Array:
    """The channels as the graph takes them: [input, sample], and finite."""
    layout = screened.layout
    inputs = screened.values.take(layout.input_rows, axis=0)
    if layout.absent_inputs:
        inputs[layout.absent_inputs] = layout.neutral[layout.absent_inputs]
    if layout.what_if_kmh and layout.speed_input is not None:
        inputs[layout.speed_input] = layout.what_if_kmh
    return (
        inputs if screened.missing is None else np.where(np.isnan(inputs), layout.neutral, inputs)
    )


def warm_up(model: RideModel) -> int:
    """In samples."""
    return round(model.card.warm_up_m / SPACING_M)


def _run(
    model: RideModel, predictor: Predictor | None, inputs: Array, start: int, final: bool
) -> tuple[Predictor, Array]:
    """Feed what is new of `inputs`, which begin at sample `start`, and give all that comes out.

    A model that did not make this state starts at rest, and warms up on all of `inputs`.
    """
    if predictor is None or predictor.model != model.identity:
        predictor = Predictor(model.identity, model.at_rest(), start)
    unread = inputs[:, predictor.fed - start :]
    if final:  # flush the look-ahead
        unread = np.hstack([unread, inputs[:, -1:].repeat(model.card.look_ahead, axis=1)])
    if not unread.shape[1]:
        return predictor, np.empty((len(model.card.axes), 0), np.float32)
    memory, outputs = model.step(predictor.memory, unread[None])
    return Predictor(model.identity, memory, start + inputs.shape[1]), outputs[0]


def _blank_cold(signals: Array, flags: Array, screened: Screened, first: int, length: int) -> None:
    """Blank the warm-up after the start of the leg, and each axis while and after it is dead."""
    if (remaining := first + length - screened.start) > 0:
        signals[:, :remaining] = np.nan
        flags[:remaining] |= Flag.WARM_UP.value
    if screened.dead is not None:
        dead = _reached(screened.layout, screened.dead)
        cold = trailing(np.logical_or, dead, length)[:, screened.due]
        signals[cold] = np.nan
        raise_flag(flags, Flag.DEAD_INPUT, dead[:, screened.due])
        raise_flag(flags, Flag.WARM_UP, cold & ~dead[:, screened.due])


def _flag_inputs(flags: Array, screened: Screened, inputs: Array) -> None:
    layout = screened.layout
    outside = (inputs < layout.low) | (inputs > layout.high)
    if np.count_nonzero(outside):
        if layout.speed_input is not None:
            raise_flag(flags, Flag.SPEED_OUT_OF_RANGE, outside[None, layout.speed_input])
            outside[layout.speed_input] = False
        raise_flag(flags, Flag.INPUT_OUT_OF_RANGE, outside)
    if layout.what_if_kmh and layout.speed_input is None:  # the model knows one speed alone
        flags |= Flag.SPEED_OUT_OF_RANGE.value
    if screened.stuck is not None:
        raise_flag(flags, Flag.STUCK_INPUT, _reached(layout, screened.stuck[:, screened.due]))
    if screened.opposite_cant is not None:
        raise_flag(flags, Flag.OPPOSITE_CANT, screened.opposite_cant[:, screened.due])


def _reached(layout: Layout, masks: Array) -> Array:
    """From masks by channel to masks by the axes that those channels reach."""
    return np.array([masks[rows].any(axis=0) for rows in layout.reach])


def _rows(samples: Block, span: slice, signals: Array, flags: Array) -> Block:
    channels = {name: samples.channels[name][span] for name in PRECISE if name in samples.channels}
    channels |= {name: signals[axis] for axis, name in enumerate(PREDICTED.values())}
    channels[FLAGS] = flags
    return Block(samples.start + span.start, channels, samples.line, samples.track)
