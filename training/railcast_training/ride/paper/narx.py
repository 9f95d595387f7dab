"""The paper's structures, for any system: a NARX model identified from plain arrays.

    model = identify([(u[:900], y[:900])], [(u[900:], y[900:])], STRUCTURES["tsf"], "lm")
    (free_run,) = model.simulate(new_u, given=new_y[:50])

A signal is [channel, sample], or just [sample] if it has one channel.
"""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias, TypeVar

import numpy as np
import torch

from railcast.common import Array, Progress, quietly
from railcast.errors import ConfigError, InputError
from railcast_training.ride.data import Scaling
from railcast_training.ride.feedback import closed_loop
from railcast_training.ride.paper.net import Fit, Net
from railcast_training.ride.paper.trainers import TRAINERS, Trainer

T = TypeVar("T")
Stretch: TypeAlias = tuple[Array, Array]
"""Inputs and outputs, recorded together without a break."""


@dataclass(frozen=True)
class Structure:
    """What the tanh layer sees besides the present inputs."""

    input_lags: int = 0
    feedback_lags: int = 0
    units: int = 15

    @property
    def depth(self) -> int:
        return max(self.input_lags, self.feedback_lags)


STRUCTURES = {
    "ffnn": Structure(),
    "tsnf": Structure(input_lags=2),
    "tsf": Structure(input_lags=2, feedback_lags=2),
}


@dataclass(frozen=True)
class Effort:
    """Training ends at the first of these limits, with the weights that validated best."""

    epochs: int = 1000
    patience: int = 20  # epochs without a better validation error
    seconds: float = math.inf
    samples: int = 50_000  # at most this many are fitted, drawn from all the stretches


@dataclass(frozen=True)
class Narx:
    """Before a signal's first sample, every channel is taken to have stood at its mean."""

    structure: Structure
    input_scaling: Scaling
    output_scaling: Scaling
    net: Net  # its regressors: [input lag from 0, input], then [feedback lag from 1, output]

    @staticmethod
    def untrained(stretches: Sequence[Stretch], structure: Structure, seed: int) -> "Narx":
        inputs, outputs = (_scaling(signals) for signals in zip(*stretches, strict=True))
        regressors = (structure.input_lags + 1) * len(inputs.mean)
        regressors += structure.feedback_lags * len(outputs.mean)
        net = Net.random(regressors, structure.units, len(outputs.mean), seed)
        return Narx(structure, inputs, outputs, net)

    def one_step(self, inputs: Array, outputs: Array) -> Array:
        """Each output predicted from the measured ones before it, which flatters any model."""
        regressors = self._regressors(*self._scaled(inputs, outputs))
        return _restored(self.net.read_out(self.net.activate(regressors)), self.output_scaling)

    def simulate(self, inputs: Array, given: Array | None = None) -> Array:
        """The free run, fed back its own outputs. They begin with those `given`, if any."""
        u, start = self._scaled(inputs, np.empty((self.outputs, 0)) if given is None else given)
        known = start.shape[1]
        y = np.pad(start, ((0, 0), (0, u.shape[1] - known)))  # as zeros, the rest drive nothing
        hidden, output = self.net.hidden, self.net.output
        drive = hidden[:, :-1] @ self._regressors(u, y)[:, known:] + hidden[:, -1:]
        loop = drive.T[:, None], output[:, -1], self.feedback_weights, output[:, :-1]
        y[:, known:] = closed_loop(*map(torch.from_numpy, loop))[:, 0].T.numpy()
        return _restored(y, self.output_scaling)

    @property
    def inputs(self) -> int:
        return len(self.input_scaling.mean)

    @property
    def outputs(self) -> int:
        return len(self.output_scaling.mean)

    @property
    def input_weights(self) -> Array:
        """[unit, lag from 0, input]"""
        shape = self.structure.units, self.structure.input_lags + 1, self.inputs
        return self.net.hidden[:, : math.prod(shape[1:])].reshape(shape)

    @property
    def feedback_weights(self) -> Array:
        """[unit, lag from 1, output]"""
        shape = self.structure.units, self.structure.feedback_lags, self.outputs
        return self.net.hidden[:, self.input_weights[0].size : -1].reshape(shape)

    def problem(self, stretches: Sequence[Stretch], samples: int) -> Fit:
        """The one-step error, on about `samples` of the samples that have a whole past."""
        depth, rng = self.structure.depth, np.random.default_rng(0)
        share = samples / sum(max(np.shape(y)[-1] - depth, 0) for _, y in stretches)
        regressors, targets = [], []
        for u, y in (self._scaled(*stretch) for stretch in stretches):
            drawn = depth + np.flatnonzero(rng.random(y[0, depth:].size) < share)
            regressors.append(self._regressors(u, y, drawn))
            targets.append(y[:, drawn])
        return Fit(self.net, np.hstack(regressors), np.hstack(targets))

    def _scaled(self, inputs: Array, outputs: Array) -> Stretch:
        return _scaled(inputs, self.input_scaling), _scaled(outputs, self.output_scaling)

    def _regressors(self, u: Array, y: Array, at: Array | None = None) -> Array:
        depth = self.structure.depth
        now = depth + (np.arange(u.shape[1]) if at is None else at)
        u, y = (np.pad(signal, ((0, 0), (depth, 0))) for signal in (u, y))
        return np.vstack(
            [u[:, now - lag] for lag in range(self.structure.input_lags + 1)]
            + [y[:, now - lag] for lag in range(1, self.structure.feedback_lags + 1)]
        )


def identify(
    training: Sequence[Stretch],
    validation: Sequence[Stretch],
    structure: Structure = STRUCTURES["tsf"],
    trainer: str = "lm",
    *,
    effort: Effort = Effort(),
    seed: int = 0,
    progress: Progress = quietly,
) -> Narx:
    """Train one step ahead, as the paper does. Scaling comes from `training` alone."""
    train = named(TRAINERS, trainer, "trainer")
    _require_usable(training, structure, "training")
    _require_usable(validation, structure, "validation")
    model = Narx.untrained(training, structure, seed)
    fit, check = (model.problem(part, effort.samples) for part in (training, validation))
    weights = _best_weights(train, fit, check, effort, progress)
    return replace(model, net=model.net.with_weights(weights))


def named(choices: Mapping[str, T], name: str, kind: str) -> T:
    if name not in choices:
        raise ConfigError(f"no {kind} is called {name!r}; choose from {', '.join(choices)}")
    return choices[name]


def _best_weights(
    train: Trainer, fit: Fit, check: Fit, effort: Effort, progress: Progress
) -> Array:
    best, errors = fit.net.weights, [check.loss(fit.net.weights)[0]]
    started = time.thread_time()  # other work on the machine takes nothing from the limit

    def proceed(weights: Array) -> bool:
        nonlocal best
        errors.append(check.loss(weights)[0])
        epoch, best_epoch = len(errors) - 1, int(np.nanargmin(errors))
        if best_epoch == epoch:
            best = weights
        seconds = time.thread_time() - started
        done = max(epoch / effort.epochs, seconds / max(seconds, effort.seconds))
        progress(done)
        return done < 1 and epoch - best_epoch < effort.patience

    train(fit, best, proceed)
    progress(1)
    return best


def _require_usable(stretches: Sequence[Stretch], structure: Structure, part: str) -> None:
    for number, (inputs, outputs) in enumerate(stretches, 1):
        if np.shape(inputs)[-1] != np.shape(outputs)[-1]:
            raise InputError(
                f"{part} stretch {number}: inputs {np.shape(inputs)} and outputs "
                f"{np.shape(outputs)} are not [channel, sample] of one length"
            )
    if not any(np.shape(outputs)[-1] > structure.depth + 1 for _, outputs in stretches):
        raise InputError(
            f"no {part} stretch is longer than the lags; a signal is [channel, sample]"
        )


def _scaling(signals: Sequence[Array]) -> Scaling:
    channels = np.hstack([np.atleast_2d(signal) for signal in signals])
    spread = np.where(np.ptp(channels, axis=1) > 0, channels.std(axis=1, dtype=float), 1)
    return Scaling(channels.mean(axis=1, dtype=float), spread)


def _scaled(signal: Array, scaling: Scaling) -> Array:
    signal = np.atleast_2d(signal)
    if len(signal) != len(scaling.mean):
        raise InputError(f"a signal shaped {signal.shape} is not [{len(scaling.mean)}, sample]")
    if not np.isfinite(signal).all():
        raise InputError("a signal has missing or infinite values; split it there")
    return np.asarray((signal - scaling.mean[:, None]) / scaling.spread[:, None])


def _restored(signal: Array, scaling: Scaling) -> Array:
    return np.asarray(signal * scaling.spread[:, None] + scaling.mean[:, None])
