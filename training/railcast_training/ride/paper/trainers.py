"""The paper's nine trainers. To add one, write a `Trainer` and name it in `TRAINERS`.

A trainer improves a flat vector of weights. It shows each epoch's weights to `proceed`, and returns
when that says no, or when it can get no lower.
"""

import warnings
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Literal, NamedTuple, Protocol, TypeAlias

import numpy as np
import torch
from scipy import linalg, optimize
from torch.optim.rprop import rprop

from railcast.common import Array

POWELL_OVERLAP = 0.2  # restart once successive gradients are this far from orthogonal
MIN_DAMPING, FIRST_DAMPING, MAX_DAMPING = 1e-20, 1e-3, 1e10
MIN_GRADIENT = 1e-12
FIRST_STEP = 0.01  # of resilient backpropagation
TINY_STEP = 1e-6  # over which scaled conjugate gradient takes a difference of gradients


class LeastSquares(Protocol):
    """A problem with `size` residuals e, whose Jacobian is J."""

    @property
    def size(self) -> int: ...

    def loss(self, weights: Array) -> tuple[float, Array]:
        """Half the mean of e², and its gradient."""

    def curvature(self, weights: Array) -> Array:
        """JᵀJ / size, the Gauss-Newton approximation to the Hessian of the loss."""


Proceed: TypeAlias = Callable[[Array], bool]
Trainer: TypeAlias = Callable[[LeastSquares, Array, Proceed], None]


def _by_scipy(
    method: Literal["BFGS", "CG"], problem: LeastSquares, weights: Array, proceed: Proceed
) -> None:
    def after_epoch(intermediate_result: optimize.OptimizeResult) -> None:
        if not proceed(intermediate_result.x):
            raise StopIteration

    optimize.minimize(
        problem.loss, weights, method=method, jac=True, tol=MIN_GRADIENT, callback=after_epoch,
        options={"maxiter": np.iinfo(int).max},
    )  # fmt: skip


def resilient_backpropagation(problem: LeastSquares, weights: Array, proceed: Proceed) -> None:
    """By torch's function: its optimiser class spends seconds loading a compiler."""
    tensor = torch.tensor(weights)
    state = [torch.zeros_like(tensor)], [torch.full_like(tensor, FIRST_STEP)], [torch.zeros(())]
    while True:
        gradient = torch.from_numpy(problem.loss(weights)[1])
        rprop(
            [tensor],
            [gradient],
            *state,
            etaminus=0.5,
            etaplus=1.2,
            step_size_min=1e-6,
            step_size_max=50,
        )
        if not proceed(weights := tensor.numpy().copy()):
            return


class Step(NamedTuple):
    """An epoch of line search, in the textbooks' letters."""

    s: Array  # the change in the weights
    y: Array  # the change in the gradient
    g: Array  # the gradient at its end
    d: Array  # the direction searched


def fletcher_reeves(step: Step) -> Array:
    _, y, g, d = step
    return np.asarray(-g + (g @ g) / ((g - y) @ (g - y)) * d)


def powell_beale(step: Step) -> Array:
    _, y, g, d = step
    if abs((g - y) @ g) >= POWELL_OVERLAP * (g @ g):
        return -g
    return np.asarray(-g + (g @ y) / (d @ y) * d)


def one_step_secant(step: Step) -> Array:
    """Battiti's direction: a BFGS update of the identity, so that no matrix is kept."""
    s, y, g, _ = step
    b = (s @ g) / (s @ y)
    a = (y @ g) / (s @ y) - (1 + (y @ y) / (s @ y)) * b
    return np.asarray(-g + a * s + b * y)


def _by_line_search(
    turn: Callable[[Step], Array], problem: LeastSquares, weights: Array, proceed: Proceed
) -> None:
    """Search along the directions that `turn` gives, and straight downhill now and then."""
    loss, gradient = problem.loss(weights)
    direction, earlier_loss = -gradient, None
    for epoch in count(1):
        found = _line_search(problem, weights, direction, (loss, gradient), earlier_loss)
        if found is None:
            if np.array_equal(direction, -gradient):
                return
            direction = -gradient
            continue
        earlier_loss, earlier_gradient = loss, gradient
        move, loss, gradient = found
        if not proceed(weights := weights + move):
            return
        step = Step(move, gradient - earlier_gradient, gradient, direction)
        direction = turn(step) if epoch % len(weights) else -gradient


def _line_search(
    problem: LeastSquares,
    weights: Array,
    direction: Array,
    here: tuple[float, Array],
    earlier_loss: float | None,
) -> tuple[Array, float, Array] | None:
    """A move that meets the strong Wolfe conditions, and the loss and gradient where it ends."""
    loss, gradient = here
    if gradient @ direction >= 0:
        return None

    def value(trial: Array) -> float:
        nonlocal loss, gradient
        loss, gradient = problem.loss(trial)
        return loss

    def slope(_: Array) -> Array:
        return gradient  # SciPy asks for it only where it last asked for the value

    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # it also returns None
        length, *_, end_gradient = optimize.line_search(
            value, slope, weights, direction, gradient, loss, earlier_loss,
            c2=0.4, maxiter=50,
        )  # fmt: skip
    if length is None or end_gradient is None:
        return None
    return length * direction, loss, gradient


def scaled_conjugate_gradient(problem: LeastSquares, weights: Array, proceed: Proceed) -> None:
    """Møller's method: a damped estimate of curvature takes the place of a line search."""
    loss, gradient = problem.loss(weights)
    direction, damping = -gradient, FIRST_DAMPING
    for epoch in count(1):
        length = float(np.linalg.norm(direction))
        if length == 0:
            return
        unit = direction / length
        slope = gradient @ unit
        bend = abs((problem.loss(weights + TINY_STEP * unit)[1] - gradient) @ unit) / TINY_STEP
        while True:
            distance = -slope / (bend + damping)
            new_loss, new_gradient = problem.loss(weights + distance * unit)
            if new_loss < loss:
                break
            if (damping := 4 * damping + bend) > MAX_DAMPING:
                return
        damping = _eased(damping, gain=(new_loss - loss) / (distance * slope / 2))
        if not proceed(weights := weights + distance * unit):
            return
        carried = new_gradient @ (new_gradient - gradient) / -(gradient @ direction)
        direction = -new_gradient + (carried * direction if epoch % len(weights) else 0)
        loss, gradient = new_loss, new_gradient


def levenberg_marquardt(
    problem: LeastSquares, weights: Array, proceed: Proceed, *, bayesian: bool = False
) -> None:
    """Damped Gauss-Newton steps. With `bayesian`, under a weight decay that the data choose."""
    loss, gradient = problem.loss(weights)
    damping, decay = FIRST_DAMPING, 0.0
    while True:
        curvature = problem.curvature(weights)
        if bayesian:
            decay = _likeliest_decay(curvature, decay, weights, loss, problem.size)
        downhill = -(gradient + decay * weights)
        while True:
            move = _solve(curvature, damping + decay, downhill)
            new_loss, new_gradient = problem.loss(weights + move)
            fall = loss - new_loss - decay * move @ (weights + move / 2)
            if fall > 0:
                break
            if (damping := 4 * damping) > MAX_DAMPING:
                return
        damping = _eased(damping, gain=float(2 * fall / (move @ (downhill + damping * move))))
        if not proceed(weights := weights + move):
            return
        loss, gradient = new_loss, new_gradient


def _solve(curvature: Array, ridge: float, downhill: Array) -> Array:
    """The move; or none, which calls for more damping, if rounding left the matrix indefinite."""
    try:
        factor = linalg.cho_factor(curvature + ridge * np.eye(len(downhill)), overwrite_a=True)
    except linalg.LinAlgError:
        return np.zeros_like(downhill)
    return linalg.cho_solve(factor, downhill)


def _eased(damping: float, gain: float) -> float:
    """Nielsen's rule. `gain` is the fall in the loss over the fall that was expected."""
    return max(MIN_DAMPING, damping * max(1 / 3, 1 - (2 * gain - 1) ** 3))


def _likeliest_decay(
    curvature: Array, decay: float, weights: Array, loss: float, size: int
) -> float:
    """MacKay's α/β, from the number of weights that the data determine."""
    spectrum = linalg.eigvalsh(curvature)
    spectrum = spectrum[spectrum > 0]
    determined = min(np.sum(spectrum / (spectrum + decay)), size - 1)
    return float(determined * 2 * loss / ((size - determined) * (weights @ weights)))


TRAINERS: dict[str, Trainer] = {
    "lm": levenberg_marquardt,
    "br": partial(levenberg_marquardt, bayesian=True),
    "bfgs": partial(_by_scipy, "BFGS"),
    "rprop": resilient_backpropagation,
    "scg": scaled_conjugate_gradient,
    "cgb": partial(_by_line_search, powell_beale),
    "cgf": partial(_by_line_search, fletcher_reeves),
    "cgp": partial(_by_scipy, "CG"),  # SciPy's conjugate gradient is Polak and Ribière's
    "oss": partial(_by_line_search, one_step_secant),
}
