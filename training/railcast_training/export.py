"""Write a trained net as one self-describing ONNX file, but only if it computes what torch does."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np
import onnx
import torch

from railcast.common import Array
from railcast.errors import ModelError
from railcast.modelfile import CARD_KEY, Card, ModelFile
from railcast.ride.model import RideCard, RideModel

TOLERANCE = 1e-4  # of the largest output, or of 1 where outputs are smaller
RIDE_TRIALS = ((1, 2000, 2000), (3, 700, 83), (2, 40, 1))  # batch, length, block

M = TypeVar("M", bound=ModelFile[Any])


class Trial(NamedTuple):
    """One input's result from ONNX Runtime and from torch."""

    name: str
    exported: Array
    trained: Array


def export(
    graph: onnx.ModelProto,
    card: Card,
    path: Path,
    open_model: Callable[[Path], M],
    trials: Callable[[M], Iterable[Trial]],
) -> M:
    """Stamp `card` on `graph`, try the file as the runtime opens it, and move it to `path`."""
    onnx.helper.set_model_props(graph, {CARD_KEY: msgspec.json.encode(card).decode()})
    onnx.checker.check_model(graph)
    with _draft_of(path) as draft, torch.no_grad():
        draft.write_bytes(graph.SerializeToString())
        model = open_model(draft)
        for trial in trials(model):
            _require_agreement(trial, path)
        draft.replace(path)
    return model


def export_ride(
    net: Callable[[torch.Tensor], torch.Tensor],
    graph: onnx.ModelProto,
    card: RideCard,
    path: Path,
    example: Array,
) -> RideModel:
    """Export a ride model, trying it at several lengths, batch sizes and block cuts.

    `net` takes whole runs [batch, input, sample] from a cold start, as the graph does.
    `example` [input, sample] is real input to cut the trials from.
    """

    def trials(model: RideModel) -> Iterator[Trial]:
        for batch, length, block in RIDE_TRIALS:
            starts = np.linspace(0, max(example.shape[1] - length, 0), batch, dtype=int)
            samples = np.stack([example[:, start : start + length] for start in starts])
            name = f"{batch} × {length} samples in blocks of {block}"
            yield Trial(name, stream(model, samples, block), net(torch.tensor(samples)).numpy())

    return export(graph, card, path, RideModel, trials)


def stream(model: RideModel, samples: Array, block: int = 8192) -> Array:
    """What `model` gives for `samples` [batch, input, sample] from a cold start, block by block."""
    memory, outputs = model.at_rest(len(samples)), []
    for start in range(0, samples.shape[2], block):
        memory, predicted = model.step(memory, samples[:, :, start : start + block])
        outputs.append(predicted)
    return np.concatenate(outputs, axis=2)


def require_writable(path: Path) -> None:
    """Fail before minutes of training, and not after them."""
    with _draft_of(path):
        if path.is_dir():
            raise ModelError(f"{path}: is a folder, where a file name is needed")


@contextmanager
def _draft_of(path: Path) -> Iterator[Path]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent) as folder:
            yield Path(folder, path.name)
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}") from error


def _require_agreement(trial: Trial, path: Path) -> None:
    same_shape = trial.exported.shape == trial.trained.shape
    difference = np.abs(trial.exported - trial.trained).max() if same_shape else np.inf
    if not difference <= TOLERANCE * max(np.abs(trial.trained).max(), 1):  # NaN fails too
        raise ModelError(
            f"{path}: not written: ONNX Runtime and torch differ by {difference:.2g} "
            f"on {trial.name}"
        )
