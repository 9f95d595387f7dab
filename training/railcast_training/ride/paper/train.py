"""Train one of the paper's structures with one of its trainers, and export it for the engine."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np
import onnx
import torch

from railcast.common import Array, Progress, quietly
from railcast.errors import ConfigError
from railcast.ride.model import RideCard
from railcast.ride.samples import SPACING_M
from railcast_training.export import export_ride
from railcast_training.graph import Graph
from railcast_training.ride.data import Recording, Scaling, trained_ranges
from railcast_training.ride.paper.lowering import lower
from railcast_training.ride.paper.narx import STRUCTURES, Effort, Narx, identify, named
from railcast_training.ride.paper.offset import FeedForward
from railcast_training.ride.task import (
    WARM_UP,
    WARM_UP_M,
    Task,
    TrainedRide,
    judge,
    linear_baseline,
    plan,
)

FEED_FORWARD = "-ff"  # after the name of a structure with feedback
RIDE_STRUCTURES = STRUCTURES | {
    name + FEED_FORWARD: each for name, each in STRUCTURES.items() if each.feedback_lags
}
LARGEST_INPUT = 1e6  # beyond any real value, and far from overflowing float32
TRIAL = 250  # samples checked on export: a loop that hardly forgets also piles up its rounding
FORGOTTEN = 0.1  # of an axis's standard deviation


@dataclass(frozen=True)
class PaperModel:
    """A trained net as it runs: on `channels` [channel, sample], from a cold start."""

    narx: Narx
    channels: list[str]  # the inputs; and after them, if it runs one step ahead, the targets
    path: FeedForward | None = None

    @staticmethod
    def closed_loop(narx: Narx, task: Task, structure: str) -> "PaperModel":
        stretches = map(task.arrays, task.training)
        with_path = structure.endswith(FEED_FORWARD)
        path = FeedForward.fit(stretches, task.inputs) if with_path else None
        return PaperModel(narx, task.inputs, path)

    @staticmethod
    def one_step(narx: Narx, task: Task) -> "PaperModel":
        return PaperModel(narx, [*task.inputs, *task.targets.values()])

    def predict(self, stretch: Recording) -> Array:
        return self._predict(stretch.stack(self.channels))

    def __call__(self, runs: torch.Tensor) -> torch.Tensor:
        return torch.tensor(np.stack([self._predict(run) for run in runs.numpy()]))

    def _predict(self, samples: Array) -> Array:
        inputs, measured = np.split(samples, [self.narx.inputs])
        if len(measured):
            return self.narx.one_step(inputs, measured)
        predicted = self.narx.simulate(inputs)
        return self.path.correct(inputs, predicted) if self.path else predicted

    def graph(self) -> onnx.ModelProto:
        graph, count = Graph(), self.narx.inputs
        samples = graph.input("samples", ["batch", len(self.channels), "sample"])
        samples = graph.Clip(samples, -LARGEST_INPUT, LARGEST_INPUT)
        if len(self.channels) > count:
            predicted = lower(graph, self.narx, samples[:, :count], samples[:, count:])
        else:
            predicted = lower(graph, self.narx, samples)
        if self.path:
            predicted = self.path.lower(graph, samples, predicted)
        graph.output("predicted", predicted, ["batch", self.narx.outputs, "sample"])
        return graph.model()


def train_paper(
    runs: Sequence[Recording],
    out: Path,
    *,
    structure: str = "tsf",
    trainer: str = "lm",
    one_step: bool = False,
    minutes: float = 5.0,
    inputs: Sequence[str] | None = None,
    targets: Mapping[str, str] | None = None,
    seed: int = 0,
    progress: Progress = quietly,
) -> TrainedRide:
    """As `train_ride`, by the paper's method. With `one_step`, measured outputs are fed back."""
    lags = named(RIDE_STRUCTURES, structure, "structure")
    if one_step and (not lags.feedback_lags or structure.endswith(FEED_FORWARD)):
        raise ConfigError(f"{structure} takes no measured feedback; one step ahead is for a tsf")
    task = plan(runs, inputs, targets)
    narx = train_narx(task, structure, trainer, 60 * minutes, seed, progress)
    if one_step:
        model = PaperModel.one_step(narx, task)
    else:
        model = PaperModel.closed_loop(narx, task, structure)

    verdict = judge(task.score(model.predict), linear_baseline(task))
    looped = lags.feedback_lags and not one_step
    card = RideCard(
        structure=f"the paper's {structure.upper()}, trained by {trainer.upper()}",
        trained_on=task.trained_on,
        scores=verdict.scores,
        inputs=trained_ranges(task.training, model.channels),
        axes=dict.fromkeys(task.targets, model.channels),
        feedback="one step ahead" if one_step else "closed loop" if looped else "none",
        warm_up_m=WARM_UP_M if looped else lags.depth * SPACING_M,
    )
    example = task.training[0][:TRIAL].stack(model.channels)
    exported = export_ride(model, model.graph(), card, out, example)
    cautions = _flattery(task) if one_step else _lingering_start(model, task)
    return TrainedRide(exported, verdict.table, [*task.findings, *verdict.findings, *cautions])


def train_narx(
    task: Task, structure: str, trainer: str, seconds: float, seed: int, progress: Progress
) -> Narx:
    training, validation = ([*map(task.arrays, part)] for part in (task.training, task.validation))
    lags, effort = RIDE_STRUCTURES[structure], Effort(seconds=seconds)
    return identify(
        training, validation, lags, trainer, effort=effort, seed=seed, progress=progress
    )


def last_sample(task: Task, stretch: Recording) -> Array:
    """The baseline for anything that runs one step ahead."""
    return np.roll(task.arrays(stretch)[1], 1, axis=1)


def _flattery(task: Task) -> Iterator[str]:
    scores = task.score(lambda stretch: last_sample(task, stretch))
    listed = ", ".join(f"{each.nrmse:.3f} {axis}" for axis, each in scores.items())
    yield f"These scores are one step ahead, where repeating the last sample has NRMSE {listed}."


def _lingering_start(model: PaperModel, task: Task) -> Iterator[str]:
    """Nothing in one-step training makes a loop forget how it began, as the engine expects."""
    stretch = max(task.training, key=len)
    late = (len(stretch) - WARM_UP) // 2
    gap = model.predict(stretch)[:, late:] - model.predict(stretch[late:])
    spread = Scaling.fit(task.training, list(task.targets.values())).spread
    lingering = np.abs(gap[:, WARM_UP:]).max(axis=1) > FORGOTTEN * spread
    if axes := ", ".join(compress(task.targets, lingering)):
        yield f"After {WARM_UP_M:g} m the loop has still not forgotten where it started ({axes})."
