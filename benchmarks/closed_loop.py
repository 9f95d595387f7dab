"""The paper-sized TSF in closed loop, one vehicle on one core, against three peers."""

import numpy as np

from benchmarks.harness import ratio, timed
from benchmarks.peers import paper_net
from benchmarks.peers.closed_loops import Run, in_blocks, scan, sysidentpy
from railcast.common import Array
from railcast_training.graph import Graph
from railcast_training.ride.data import Scaling
from railcast_training.ride.paper.lowering import lower
from railcast_training.ride.paper.narx import Narx, Structure
from railcast_training.ride.paper.net import Net

SAMPLES = 40_000  # 10 km
BLOCK = 2048
SMALL_BLOCK = 83  # a quarter of a second at 300 km/h
ROUNDS = 5


def railcast(weights: paper_net.Weights, block: int) -> Run:
    """The graph that `railcast train ride --structure tsf` exports, with the peers' weights."""
    taps, inputs, units = weights.inputs.shape
    lags, outputs, _ = weights.feedback.shape
    lines = [line[::-1].reshape(-1, units) for line in (weights.inputs, weights.feedback)]
    net = Net(
        np.vstack([*lines, weights.bias]).T, np.vstack([weights.output, weights.output_bias]).T
    )
    unscaled = (Scaling(np.zeros(count), np.ones(count)) for count in (inputs, outputs))
    model = Narx(Structure(taps - 1, lags, units), *unscaled, net)
    graph = Graph()
    samples = graph.input("samples", ["batch", inputs, "sample"])
    graph.output("predicted", lower(graph, model, samples), ["batch", outputs, "sample"])
    return in_blocks(graph, block)


def race(name: str, ours: Run, peer: Run, samples: Array, target: float | None = None) -> None:
    """Turn about, so that both meet the same load on the machine."""
    rounds = [
        (timed(lambda: ours(samples)), timed(lambda: peer(samples), repeats=1))
        for _ in range(ROUNDS)
    ]
    (_, predicted), (_, expected) = rounds[0]
    settled = slice(200, None)  # SysIdentPy takes its first outputs as given
    np.testing.assert_allclose(predicted[settled], expected[settled], atol=1e-5)
    rates = [
        len(samples) / min(seconds for seconds, _ in side) for side in zip(*rounds, strict=True)
    ]
    ratio(name, *rates, "samples/s", at_least=target)


def main() -> None:
    weights, samples = paper_net.paper_weights(), paper_net.paper_samples(SAMPLES)
    ours, per_sample = railcast(weights, BLOCK), paper_net.PerSample().run
    race("ONNX Runtime per sample", ours, per_sample, samples, target=10)
    race("ONNX Scan", ours, scan(weights, BLOCK), samples, target=4)
    small = railcast(weights, SMALL_BLOCK)
    race(f"per sample, blocks of {SMALL_BLOCK}", small, per_sample, samples)
    race(f"Scan, blocks of {SMALL_BLOCK}", small, scan(weights, SMALL_BLOCK), samples)
    single = paper_net.paper_weights(inputs=1, outputs=1)
    samples = paper_net.paper_samples(SAMPLES // 4, inputs=1)
    race("SysIdentPy, one input", railcast(single, BLOCK), sysidentpy(single), samples, target=50)


if __name__ == "__main__":
    main()
