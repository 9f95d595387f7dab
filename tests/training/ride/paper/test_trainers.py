import numpy as np
import pytest

from railcast_training.ride.paper.trainers import TRAINERS, Step, one_step_secant

UNREGULARISED = [name for name in TRAINERS if name != "br"]


class Problem:
    def __init__(self, residuals, jacobian, start):
        self.residuals, self.jacobian, self.start = residuals, jacobian, np.array(start, float)
        self.size = len(residuals(self.start))

    def loss(self, weights):
        errors = self.residuals(weights)
        return errors @ errors / (2 * self.size), self.jacobian(weights).T @ errors / self.size

    def curvature(self, weights):
        return self.jacobian(weights).T @ self.jacobian(weights) / self.size


def linear(samples, unknowns, noise):
    rng = np.random.default_rng(0)
    a = rng.standard_normal((samples, unknowns))
    b = a @ rng.standard_normal(unknowns) + noise * rng.standard_normal(samples)
    return Problem(lambda w: a @ w - b, lambda w: a, np.ones(unknowns)), a, b


def rosenbrock():
    """A curved valley, least at (1, 1). Repeated, so that residuals outnumber weights."""
    return Problem(
        lambda w: np.tile([10 * (w[1] - w[0] ** 2), 1 - w[0]], 50),
        lambda w: np.tile([[-20 * w[0], 10], [-1, 0]], (50, 1)),
        [-1.2, 1],
    )


def decay_curve():
    """Least at (2, 0.7)."""
    t = np.linspace(0, 4, 40)
    return Problem(
        lambda w: w[0] * np.exp(-w[1] * t) - 2 * np.exp(-0.7 * t),
        lambda w: np.column_stack([np.exp(-w[1] * t), -w[0] * t * np.exp(-w[1] * t)]),
        [1, 0.1],
    )


def path(name, problem, epochs):
    """The start, and then the weights after each epoch."""
    seen = [problem.start]

    def proceed(weights):
        seen.append(weights)
        return len(seen) <= epochs

    TRAINERS[name](problem, problem.start, proceed)
    return seen


@pytest.mark.parametrize("name", UNREGULARISED)
def test_finds_the_least_squares_line(name):
    problem, a, b = linear(60, 8, noise=0.5)
    assert path(name, problem, 300)[-1] == pytest.approx(np.linalg.lstsq(a, b)[0], abs=1e-5)


@pytest.mark.parametrize("name", TRAINERS)
def test_finds_the_bottom_of_rosenbrocks_valley(name):
    epochs = 5000 if name == "rprop" else 200
    assert path(name, rosenbrock(), epochs)[-1] == pytest.approx([1, 1], abs=1e-2)


@pytest.mark.parametrize("name", TRAINERS)
def test_recovers_a_decay_curve(name):
    assert path(name, decay_curve(), 300)[-1] == pytest.approx([2, 0.7], abs=1e-4)


@pytest.mark.parametrize("name", ["bfgs", "scg", "cgb", "cgf", "cgp", "oss"])
def test_beats_the_best_steepest_descent_in_a_narrow_bowl(name):
    a = np.diag(np.geomspace(1, 30, 10))
    problem = Problem(lambda w: a @ w, lambda w: a, np.ones(10))
    steepest = problem.start
    for _ in range(100):
        g = problem.loss(steepest)[1]
        steepest = steepest - g * (g @ g) / (g @ problem.curvature(steepest) @ g)
    assert problem.loss(path(name, problem, 100)[-1])[0] < problem.loss(steepest)[0] / 10


@pytest.mark.parametrize("name", TRAINERS)
def test_stops_when_told_and_leaves_earlier_weights_alone(name):
    seen = path(name, rosenbrock(), 3)
    assert seen[0].tolist() == [-1.2, 1]
    assert len(seen) == len({weights.tobytes() for weights in seen}) == 4


@pytest.mark.parametrize("name", TRAINERS)
def test_stays_at_a_minimum(name):
    problem = rosenbrock()
    problem.start = np.ones(2)
    assert path(name, problem, 5)[-1].tolist() == [1, 1]


def test_bayesian_regularisation_finds_the_ridge_with_the_greatest_evidence():
    problem, a, b = linear(30, 20, noise=3)

    def log_evidence(ridge):  # with the noise at its likeliest
        covariance = np.eye(30) + a @ a.T / ridge
        return -30 * np.log(b @ np.linalg.solve(covariance, b)) - np.linalg.slogdet(covariance)[1]

    ridge = max(np.geomspace(0.1, 100, 2000), key=log_evidence)
    expected = np.linalg.solve(a.T @ a + ridge * np.eye(20), a.T @ b)
    assert path("br", problem, 100)[-1] == pytest.approx(expected, abs=2e-3)


def test_one_step_secant_is_bfgs_that_remembers_one_step():
    s, y, g, d = np.random.default_rng(0).standard_normal((4, 5))
    left = np.eye(5) - np.outer(s, y) / (s @ y)
    inverse_hessian = left @ left.T + np.outer(s, s) / (s @ y)
    assert one_step_secant(Step(s, y, g, d)) == pytest.approx(-inverse_hessian @ g)
