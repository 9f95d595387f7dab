"""Two more ways to close the paper-sized net's loop: an ONNX Scan, and SysIdentPy's free run."""

from collections.abc import Callable

import numpy as np
import onnx
import torch
from sysidentpy.basis_function import Polynomial
from sysidentpy.neural_network import NARXNN

from benchmarks.peers.paper_net import UNITS, Weights
from railcast.common import Array
from railcast.modelfile import open_session
from railcast_training.graph import Graph

Run = Callable[[Array], Array]  # from [sample, input] to [sample, output]


def in_blocks(graph: Graph, block: int) -> Run:
    """Run a graph that carries its own memory, a call for each block."""
    session = open_session(graph.model().SerializeToString())
    at_rest = {x.name: np.zeros((1, *x.shape[1:]), np.float32) for x in session.get_inputs()[1:]}

    def run(samples: Array) -> Array:
        memory, outputs = at_rest, []
        for start in range(0, len(samples), block):
            channels = np.ascontiguousarray(samples[start : start + block].T)[None]
            predicted, *buffers = session.run(None, {"samples": channels, **memory})
            memory = dict(zip(memory, buffers, strict=True))
            outputs.append(predicted[0].T)
        return np.concatenate(outputs)

    return run


def scan(weights: Weights, block: int) -> Run:
    """The input delays as one Conv, so that the Scan's body holds the feedback alone."""
    taps, inputs, _ = weights.inputs.shape
    lags, outputs, _ = weights.feedback.shape

    step = Graph()
    past, drive = step.input("past", [1, lags * outputs]), step.input("drive", [1, UNITS])
    units = step.Tanh(step.Gemm(past, weights.feedback.reshape(-1, UNITS), drive))
    now = step.Gemm(units, weights.output, weights.output_bias)
    step.output("newer", step.Concat(past[:, outputs:], now, axis=1), [1, lags * outputs])
    step.output("now", now, [1, outputs])
    body = onnx.compose.add_prefix_graph(step.model().graph, "step_")

    graph = Graph()
    samples = graph.input("samples", ["batch", inputs, "sample"])
    line = graph.delay_line("inputs", samples, inputs, taps - 1)
    drives = graph.Conv(line, weights.inputs.T, weights.bias).permute(2, 0, 1)
    memory = graph.memory("feedback", lags * outputs)
    last, predicted = graph.apply("Scan", memory, drives, results=2, body=body, num_scan_inputs=1)
    graph.remember(memory, last)
    graph.output("predicted", predicted.permute(1, 2, 0), ["batch", outputs, "sample"])
    return in_blocks(graph, block)


def sysidentpy(weights: Weights) -> Run:
    """For one input and one output. Its input lags start at 1, so the input is moved up by one."""
    net = torch.nn.Sequential(
        torch.nn.Linear(len(weights.feedback) + len(weights.inputs), UNITS),
        torch.nn.Tanh(),
        torch.nn.Linear(UNITS, 1),
    )
    model = NARXNN(
        net=net,
        ylag=len(weights.feedback),
        xlag=len(weights.inputs),
        basis_function=Polynomial(degree=1),
        epochs=1,
        optim_params={},
    )
    model.fit(X=np.zeros((100, 1)), y=np.zeros((100, 1)))  # which lays out its regressors
    hidden = np.vstack([weights.feedback[::-1, 0], weights.inputs[::-1, 0]])
    layers = hidden.T, weights.bias, weights.output.T, weights.output_bias
    for parameter, values in zip(net.parameters(), layers, strict=True):
        parameter.data = torch.tensor(values.copy())

    def run(samples: Array) -> Array:
        early = np.vstack([samples, samples[:1]])
        return np.asarray(model.predict(X=early, y=np.zeros((model.max_lag, 1))))[1:]

    return run
