"""The net inside all three structures: one tanh layer, and its derivatives in closed form."""

from dataclasses import dataclass

import numpy as np

from railcast.common import Array

CHUNK = 512  # samples summed at a time, so that the work stays in the cache


@dataclass(frozen=True)
class Net:
    """The last column of each layer is its bias."""

    hidden: Array  # [unit, regressor + 1]
    output: Array  # [output, unit + 1]

    @staticmethod
    def random(regressors: int, units: int, outputs: int, seed: int) -> "Net":
        """Small weights, with which standardised regressors saturate no unit."""
        rng = np.random.default_rng(seed)
        hidden = rng.normal(0, 0.5 / np.sqrt(regressors), (units, regressors + 1))
        hidden[:, -1] = rng.uniform(-1, 1, units)
        return Net(hidden, rng.normal(0, 0.1 / np.sqrt(units), (outputs, units + 1)))

    @property
    def weights(self) -> Array:
        return np.concatenate([self.hidden.ravel(), self.output.ravel()])

    def with_weights(self, weights: Array) -> "Net":
        hidden, output = np.split(weights, [self.hidden.size])
        return Net(hidden.reshape(self.hidden.shape), output.reshape(self.output.shape))

    def activate(self, regressors: Array) -> Array:
        """The units [unit, sample], for `regressors` [regressor, sample]."""
        sums = self.hidden[:, :-1] @ regressors + self.hidden[:, -1:]
        with np.errstate(over="ignore"):  # NumPy's own tanh takes three times as long
            return np.asarray(1 - 2 / (1 + np.exp(2 * sums)))

    def read_out(self, units: Array) -> Array:
        return np.asarray(self.output[:, :-1] @ units + self.output[:, -1:])


class Fit:
    """The `LeastSquares` problem of bringing a net shaped as `net` close to `targets`."""

    def __init__(self, net: Net, regressors: Array, targets: Array) -> None:
        """`regressors` is [regressor, sample], and `targets` is [output, sample]."""
        spans = [slice(start, start + CHUNK) for start in range(0, targets.shape[1], CHUNK)]
        self.chunks = [(_with_ones(regressors[:, span]), targets[:, span].copy()) for span in spans]
        self.net, self.size = net, targets.size

    def loss(self, weights: Array) -> tuple[float, Array]:
        net = self.net.with_weights(weights)
        squares, gradient = 0.0, np.zeros_like(weights)
        by = net.with_weights(gradient)  # a view of it, layer by layer
        for x, targets in self.chunks:
            units = net.activate(x[:-1])
            errors = net.read_out(units) - targets
            squares += float(np.vdot(errors, errors))
            by.hidden[:] += (net.output[:, :-1].T @ errors * (1 - units**2)) @ x.T
            by.output[:] += errors @ _with_ones(units).T
        return squares / (2 * self.size), gradient / self.size

    def curvature(self, weights: Array) -> Array:
        """JᵀJ / size, without forming J.

        Output k changes with hidden weight (j, i) by v[k, j]·slope[j]·x[i]. So the outputs share
        one sum over samples, of slope[j]·slope[m]·x[i]·x[n], and that sum is symmetric in both
        pairs. With three outputs this is a twelfth of the arithmetic of multiplying J out.
        """
        net = self.net.with_weights(weights)
        v = net.output[:, :-1]
        (j, m), unit_pair = _pairs(len(net.hidden))
        (i, n), regressor_pair = _pairs(net.hidden.shape[1])
        fourth = np.zeros((len(j), len(i)))
        third = np.zeros((*net.hidden.shape, net.output.shape[1]))
        second = np.zeros((net.output.shape[1],) * 2)
        for x, _ in self.chunks:
            units = _with_ones(net.activate(x[:-1]))
            slopes = 1 - units[:-1] ** 2
            fourth += (slopes[j] * slopes[m]) @ (x[i] * x[n]).T
            third += x @ (slopes[:, None] * units).mT
            second += units @ units.T
        hidden = np.einsum("jm,jmin->jimn", v.T @ v, fourth[unit_pair][:, :, regressor_pair])
        mixed = np.einsum("kj,jiu->jiku", v, third).reshape(net.hidden.size, -1)
        output = np.kron(np.eye(len(v)), second)
        whole: Array = np.block([[hidden.reshape(len(mixed), -1), mixed], [mixed.T, output]])
        return whole / self.size


def _with_ones(rows: Array) -> Array:
    return np.vstack([rows, np.ones(rows.shape[1])])


def _pairs(count: int) -> tuple[tuple[Array, Array], Array]:
    """Every pair once, and where to find each in either order."""
    first, second = np.triu_indices(count)
    place = np.empty((count, count), int)
    place[first, second] = place[second, first] = np.arange(len(first))
    return (first, second), place
