import numpy as np
import pytest

from railcast_training.ride.paper.net import CHUNK, Fit, Net


@pytest.mark.parametrize("outputs", [1, 3])
def test_derivatives_agree_with_a_jacobian_by_finite_differences(outputs):
    rng = np.random.default_rng(0)
    regressors, targets = np.split(rng.standard_normal((4 + outputs, CHUNK + 7)), [4])
    shape = Net.random(4, 5, outputs, seed=0)
    weights = rng.standard_normal(shape.weights.size)

    def errors(weights):
        net = shape.with_weights(weights)
        units = np.tanh(net.hidden[:, :-1] @ regressors + net.hidden[:, -1:])
        return (net.output[:, :-1] @ units + net.output[:, -1:] - targets).ravel()

    nudges = 1e-6 * np.eye(len(weights))
    jacobian = np.column_stack([errors(weights + d) - errors(weights - d) for d in nudges]) / 2e-6
    fit = Fit(shape, regressors, targets)
    loss, gradient = fit.loss(weights)

    assert loss == pytest.approx(np.mean(errors(weights) ** 2) / 2)
    assert gradient == pytest.approx(jacobian.T @ errors(weights) / targets.size, abs=1e-7)
    assert fit.curvature(weights) == pytest.approx(jacobian.T @ jacobian / targets.size, abs=1e-7)
