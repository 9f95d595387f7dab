"""The net inside all three structures: one tanh layer, and its derivatives in closed form."""

from dataclasses import dataclass

import numpy as np

from railcast.common import Array

CHUNK = 256  # samples at a time in `curvature`, so that their products stay in the cache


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


class Fit:
    """The `LeastSquares` problem of bringing a net shaped as `net` close to `targets`."""

    def __init__(self, net: Net, regressors: Array, targets: Array) -> None:
        self.net = net
        self.regressors = _with_ones(regressors)  # [regressor + 1, sample]
        self.targets = targets  # [output, sample]
        self.size = targets.size

    def loss(self, weights: Array) -> tuple[float, Array]:
        net = self.net.with_weights(weights)
        units = np.tanh(net.hidden @ self.regressors)
        errors = net.output[:, :-1] @ units + net.output[:, -1:] - self.targets
        blame = (net.output[:, :-1].T @ errors) * (1 - units**2)
        by_output = np.column_stack([errors @ units.T, errors.sum(axis=1)])
        gradient = Net(blame @ self.regressors.T, by_output).weights
        return float(np.vdot(errors, errors)) / (2 * self.size), gradient / self.size

    def curvature(self, weights: Array) -> Array:
        """JᵀJ / size, without forming J.

        Output k changes with hidden weight (j, i) by v[k, j]·slope[j]·x[i]. So the outputs share
        one sum over samples, of slope[j]·slope[m]·x[i]·x[l], and that sum is symmetric in both
        pairs. With three outputs this is a twelfth of the arithmetic of multiplying J out.
        """
        net = self.net.with_weights(weights)
        v = net.output[:, :-1]
        units = _with_ones(np.tanh(net.hidden @ self.regressors))
        slopes = 1 - units[:-1] ** 2
        hidden = np.einsum("jm,jmil->jiml", v.T @ v, _fourth_moments(slopes, self.regressors))
        moments = np.stack([self.regressors @ (slope * units).T for slope in slopes])
        mixed = np.einsum("kj,jiu->jiku", v, moments).reshape(net.hidden.size, -1)
        output = np.kron(np.eye(len(v)), units @ units.T)
        return np.block([[hidden.reshape(len(mixed), -1), mixed], [mixed.T, output]]) / self.size


def _with_ones(rows: Array) -> Array:
    return np.vstack([rows, np.ones(rows.shape[1])])


def _fourth_moments(a: Array, b: Array) -> Array:
    """[j, m, i, l]: the sum over samples of a[j]·a[m]·b[i]·b[l], each distinct one found once."""
    (j, m), a_pair = _pairs(len(a))
    (i, l), b_pair = _pairs(len(b))  # noqa: E741
    sums = np.zeros((len(j), len(i)))
    for start in range(0, a.shape[1], CHUNK):
        some_a, some_b = a[:, start : start + CHUNK], b[:, start : start + CHUNK]
        sums += (some_a[j] * some_a[m]) @ (some_b[i] * some_b[l]).T
    return np.asarray(sums[a_pair][:, :, b_pair])


def _pairs(count: int) -> tuple[tuple[Array, Array], Array]:
    """Every pair once, and where to find each in either order."""
    first, second = np.triu_indices(count)
    place = np.empty((count, count), int)
    place[first, second] = place[second, first] = np.arange(len(first))
    return (first, second), place
