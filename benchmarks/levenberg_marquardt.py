"""The paper's TSF on 50,000 simulated samples, against torch-levenberg-marquardt.

Both start from the same weights. The peer takes a set number of epochs, and Railcast as many as it
needs to reach the same error.
"""

import numpy as np
import torch
import torch_levenberg_marquardt as tlm

from benchmarks.harness import figure, timed
from railcast.common import Array
from railcast.ride.samples import BODY, GEOMETRY, SPEED
from railcast_training.ride.data import Recording
from railcast_training.ride.paper.narx import STRUCTURES, Narx
from railcast_training.ride.paper.net import Fit, Net
from railcast_training.ride.paper.trainers import levenberg_marquardt
from railcast_training.simulate.run import simulate_run

SAMPLES, KM = 50_000, 12.5
PEER_EPOCHS, PEER_BATCH = 12, 1000  # in one batch its Jacobian outgrows the cache
MOST_EPOCHS = 200


def paper_problem() -> Fit:
    run = Recording.from_frame("simulated", simulate_run(KM, seed=0, speed_kmh=(80, 160)))
    stretches = [(run.stack([SPEED, *GEOMETRY]), run.stack(list(BODY.values())))]
    return Narx.untrained(stretches, STRUCTURES["tsf"], seed=0).problem(stretches, SAMPLES)


def peer(fit: Fit, epochs: int) -> Array:
    """With its quickest settings: float32, Cholesky, and the Jacobian in slices."""
    x, y = (
        torch.tensor(np.hstack(part).T).float().contiguous()
        for part in zip(*fit.chunks, strict=True)
    )
    x = x[:, :-1].contiguous()  # torch adds the bias itself
    hidden, output = _linear(fit.net.hidden), _linear(fit.net.output)
    module = tlm.training.LevenbergMarquardtModule(
        torch.nn.Sequential(hidden, torch.nn.Tanh(), output),
        solve_method="cholesky",
        max_batch_size=PEER_BATCH,
    )
    for _ in range(epochs):
        module.training_step(x, y)
    layers = (torch.column_stack([x.weight, x.bias]).detach().numpy() for x in (hidden, output))
    return Net(*layers).weights.astype(float)


def _linear(layer: Array) -> torch.nn.Linear:
    linear = torch.nn.Linear(layer.shape[1] - 1, len(layer))
    linear.weight.data, linear.bias.data = torch.Tensor(layer[:, :-1]), torch.Tensor(layer[:, -1])
    return linear


def railcast(fit: Fit, goal: float) -> list[float]:
    """The loss after each epoch, down to `goal`."""
    losses = []

    def proceed(weights: Array) -> bool:
        losses.append(fit.loss(weights)[0])
        return losses[-1] > goal and len(losses) < MOST_EPOCHS

    levenberg_marquardt(fit, fit.net.weights, proceed)
    return losses


def main() -> None:
    fit = paper_problem()
    peer(fit, epochs=1)  # torch sets itself up on first use
    peer_seconds, weights = timed(lambda: peer(fit, PEER_EPOCHS), repeats=1)
    goal = fit.loss(weights)[0]
    seconds, losses = timed(lambda: railcast(fit, goal), repeats=1)
    assert losses[-1] <= goal, f"reached {losses[-1]}, where the peer reached {goal}"
    figure(
        f"torch-levenberg-marquardt: {PEER_EPOCHS} epochs to MSE {2 * goal:.5f}", peer_seconds, "s"
    )
    figure(f"Railcast: {len(losses)} epochs to MSE {2 * losses[-1]:.5f}", seconds, "s")
    figure("Levenberg-Marquardt, to the same error", peer_seconds / seconds, "×", at_least=2)


if __name__ == "__main__":
    main()
