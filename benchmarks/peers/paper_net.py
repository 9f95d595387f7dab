"""The paper-sized TSF, and the usual way to run it: an ONNX Runtime call for each sample.

Its weights are seeded, not trained: the arithmetic costs the same.
"""

from itertools import count
from typing import NamedTuple

import numpy as np
import onnx

from railcast.common import Array
from railcast.modelfile import open_session

INPUTS, INPUT_LAGS, FEEDBACK_LAGS, UNITS, OUTPUTS = 23, 8, 4, 15, 3


class Weights(NamedTuple):
    """Both delay lines are ordered oldest first."""

    inputs: Array  # [input lag, input, unit]
    feedback: Array  # [feedback lag, output, unit]
    bias: Array  # [unit]
    output: Array  # [unit, output]
    output_bias: Array  # [output]


def paper_weights(inputs: int = INPUTS, outputs: int = OUTPUTS) -> Weights:
    """Small enough that the loop is stable, so that rounding does not grow along a run."""
    rng = np.random.default_rng(0)
    shapes = (
        (INPUT_LAGS, inputs, UNITS),
        (FEEDBACK_LAGS, outputs, UNITS),
        (UNITS,),
        (UNITS, outputs),
        (outputs,),
    )
    return Weights(*(rng.normal(0, 0.1, shape).astype(np.float32) for shape in shapes))


def paper_samples(count: int, inputs: int = INPUTS) -> Array:
    """Scaled input, [sample, input]."""
    return np.random.default_rng(1).standard_normal((count, inputs), dtype=np.float32)


def step_graph(weights: Weights) -> bytes:
    """The net for one sample: both delay lines as one row in, the prediction out."""
    hidden = np.vstack([weights.inputs.reshape(-1, UNITS), weights.feedback.reshape(-1, UNITS)])
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 21]>
        step (float[1, {len(hidden)}] delays) => (float[1, {len(weights.output_bias)}] predicted) {{
            sums = Gemm(delays, hidden, bias)
            units = Tanh(sums)
            predicted = Gemm(units, output, output_bias)
        }}""")
    constants = {
        "hidden": hidden,
        "bias": weights.bias,
        "output": weights.output,
        "output_bias": weights.output_bias,
    }
    for name, values in constants.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    return bytes(model.SerializeToString())


class PerSample:
    """The paper-sized net with its delay lines in NumPy, one array for each vehicle."""

    def __init__(self) -> None:
        self.session = open_session(step_graph(paper_weights()))

    @staticmethod
    def at_rest() -> Array:
        return np.zeros((1, INPUT_LAGS * INPUTS + FEEDBACK_LAGS * OUTPUTS), np.float32)

    def step(self, delays: Array, sample: Array) -> Array:
        """Predict for one sample of `INPUTS` values, advancing `delays` in place."""
        row, split = delays[0], INPUT_LAGS * INPUTS
        row[: split - INPUTS] = row[INPUTS:split]
        row[split - INPUTS : split] = sample
        predicted: Array = self.session.run(["predicted"], {"delays": delays})[0][0]
        row[split:-OUTPUTS] = row[split + OUTPUTS :]
        row[-OUTPUTS:] = predicted
        return predicted

    def run(self, samples: Array) -> Array:
        """[sample, input] to [sample, output], from rest, copying as little as can be."""
        split, call = INPUT_LAGS * INPUTS, self.session.run
        line = np.pad(samples, ((INPUT_LAGS - 1, 0), (0, 0))).ravel()
        fed = np.zeros((FEEDBACK_LAGS + len(samples)) * OUTPUTS, np.float32)
        feeds = {"delays": self.at_rest()}
        inputs, feedback = np.split(feeds["delays"][0], [split])
        for at, then in zip(range(0, samples.size, INPUTS), count(0, OUTPUTS)):
            now = then + FEEDBACK_LAGS * OUTPUTS
            inputs[:], feedback[:] = line[at : at + split], fed[then:now]
            fed[now : now + OUTPUTS] = call(["predicted"], feeds)[0]
        return fed.reshape(-1, OUTPUTS)[FEEDBACK_LAGS:]
