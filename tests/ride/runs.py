"""Small runs, and a toy coach whose answers can be worked out by hand."""

from dataclasses import dataclass, field

import msgspec
import numpy as np
from onnx import TensorProto, helper, numpy_helper

from railcast.alerts import newest
from railcast.ride.engine import RideEngine
from railcast.ride.model import Input, RideCard, RideModel
from railcast.ride.samples import BODY, PREDICTED, SPACING_M, Block, Run, channel_dtype

RUN = Run("car", "run")
RAILS = ["level_left_mm", "level_right_mm", "alignment_left_mm", "alignment_right_mm"]
VERTICAL, LATERAL, LONGITUDINAL = BODY.values()
TOY_WARM_UP = 200


def toy_coach(folder, *, look_ahead=0, gain=1.0, second_input=RAILS[1], **card):
    """In m/s², each axis is `gain` × speed/100 × its two rails' sum/10, with a 5-sample memory."""
    names = ["speed_kmh", RAILS[0], second_input, *RAILS[2:]]
    weights = np.zeros((3, 5, 5 + look_ahead), np.float32)
    weights[0, 1:3, :5] = weights[1, 3:, :5] = gain / 5000
    weights[2, 1:3, :5] = gain / 50000
    constants = {"weights": weights, "zero": [0], "one": [1], "two": [2], "end": [2**62]}
    constants["kept"] = [-4 - look_ahead]
    nodes = [
        helper.make_node("Slice", ["samples", "zero", "one", "one"], ["speed"]),
        helper.make_node("Mul", ["samples", "speed"], ["scaled"]),
        helper.make_node("Concat", ["delays", "scaled"], ["line"], axis=2),
        helper.make_node("Conv", ["line", "weights"], ["predicted"]),
        helper.make_node("Slice", ["line", "kept", "end", "two"], ["next_delays"]),
    ]
    shapes = {"samples": ["b", 5, "n"], "delays": ["b", 5, 4 + look_ahead]}
    shapes |= {"predicted": ["b", 3, "n"], "next_delays": shapes["delays"]}
    ports = [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in shapes.items()]
    values = [numpy_helper.from_array(np.asarray(v), name) for name, v in constants.items()]
    graph = helper.make_graph(nodes, "toy", ports[:2], ports[2:], values)
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
    card = RideCard(
        structure="toy",
        trained_on="nothing",
        scores={},
        inputs=[Input(names[0], "km/h", 40, 300), *(Input(n, "mm", -20, 20) for n in names[1:])],
        axes={"vertical": names[:3], "lateral": [names[0], *names[3:]], "longitudinal": names[:3]},
        feedback="none",
        look_ahead=look_ahead,
        warm_up_m=TOY_WARM_UP * SPACING_M,
        **card,
    )
    helper.set_model_props(model, {"railcast": msgspec.json.encode(card).decode()})
    path = folder / "toy.onnx"
    path.write_bytes(model.SerializeToString())
    return RideModel(path)


def block_of(*, start=0, last=True, **channels):
    samples = max(np.size(values) for values in channels.values())
    channels = {"position_m": np.arange(samples) * SPACING_M} | channels
    typed = {n: np.full(samples, v, channel_dtype(n)) for n, v in channels.items()}
    return Block(start, typed, last=last)


def track(km, speed=160, **channels):
    """Good track: waves of 0.3 mm, a few metres long."""
    random = np.random.default_rng(1)
    noise = random.normal(0, 0.075, (len(RAILS), round(km * 4000)))
    rails = [np.convolve(rail, np.ones(16), "same") for rail in noise]
    return block_of(speed_kmh=speed, **dict(zip(RAILS, rails, strict=True)) | channels)


def dip(block, at_m, mm, channel=RAILS[0], length_m=20):
    """Add a smooth bump to a channel."""
    offset = (block.channels["position_m"] - at_m) / length_m
    block.channels[channel] += np.where(abs(offset) < 0.5, mm * np.cos(np.pi * offset) ** 2, 0)
    return block


def seconds_of(speed):
    """When each sample is passed."""
    return np.concatenate([[0], np.cumsum(2 * 3.6 * SPACING_M / (speed[1:] + speed[:-1]))])


def shaken(seconds, speed=160, **axes):
    """A run of measured acceleration alone, each axis being a function of time."""
    speed = speed if np.ndim(speed) else np.full(round(seconds * speed / 0.9) + 8, speed)
    time = seconds_of(speed)
    return block_of(speed_kmh=speed, **{BODY[axis]: wave(time) for axis, wave in axes.items()})


def sine(hz, amplitude):
    return lambda time: amplitude * np.sin(2 * np.pi * hz * time)


def gentle(seconds, speed=160, **axes):
    """Sines on all three axes, whose N_MV is 1.4022."""
    sines = {"longitudinal": sine(1, 0.2), "lateral": sine(2, 0.2), "vertical": sine(5, 0.2)}
    return shaken(seconds, speed, **sines | axes)


@dataclass
class Ride:
    """All that an engine has made of some blocks."""

    engine: RideEngine
    state: object
    steps: list = field(default_factory=list)

    def then(self, *blocks, engine=None):
        self.engine = engine or self.engine
        for block in blocks:
            self.state, outputs = self.engine.step(self.state, block)
            self.steps.append(outputs)
        return self

    def column(self, name):
        blocks = [block for step in self.steps for block in step.predictions if len(block)]
        return np.concatenate([block.channels[PREDICTED.get(name, name)] for block in blocks])

    def flagged(self, flag):
        return np.flatnonzero(self.column("flags") & flag)

    def comfort(self, source="measured"):
        return [row for step in self.steps for row in step.comfort if row.source == source]

    def alerts(self, kind=None):
        final = newest(alert for step in self.steps for alert in step.alerts)
        chosen = (alert for alert in final if kind in (None, alert.kind))
        return sorted(chosen, key=lambda alert: (alert.start_m, alert.id))


def ride(engine, *blocks, run=RUN):
    return Ride(engine, engine.start(run)).then(*blocks)
