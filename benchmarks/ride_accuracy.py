"""The default ride model's closed-loop accuracy, and its cost. All the data here is simulated.

python -m benchmarks.ride_accuracy [shipped] [cost] [krri] [coach] [memory]
"""

import resource
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.harness import figure, timed
from railcast.config import load_config
from railcast.files.run import open_run
from railcast.ride.model import RideModel
from railcast.ride.samples import BODY, SPEED
from railcast_training.export import stream
from railcast_training.ride.data import Recording
from railcast_training.ride.evaluate import evaluate_ride
from railcast_training.ride.scores import score
from railcast_training.ride.train import train_ride
from railcast_training.simulate.run import simulate_run
from tests.needs import OUTSIDE_DATA, ROOT

BANDS_KMH = ((40, 80), (80, 120), (120, 160), (160, 200), (200, 250), (250, 300), (300, 350))


def shipped(folder: Path) -> None:
    model = RideModel()
    for seed, (low, high) in enumerate(BANDS_KMH, 500):
        run = Recording.from_frame("unseen", simulate_run(30, seed=seed, speed_kmh=(low, high)))
        for axis, nrmse in _nrmse(model, run, first=400).items():
            figure(f"shipped, {low} to {high} km/h: {axis} NRMSE", nrmse, at_most=0.15)


def cost(folder: Path) -> None:
    model = RideModel()
    run = Recording.from_frame("track", simulate_run(25, seed=1))
    for kmh in (40, 160, 300):
        run.channels[SPEED][:] = kmh
        samples = run.stack([each.name for each in model.card.inputs])[None]
        seconds, _ = timed(partial(stream, model, samples))
        figure(f"the model alone at {kmh} km/h", len(run) / seconds, "samples/s")
    seconds, _ = timed(partial(stream, model, samples, 83))
    figure("one block of 83 samples at 300 km/h", 1e6 * seconds * 83 / len(run), "µs")
    figure("its memory", sum(each.nbytes for each in model.at_rest().values()), "bytes")


def krri(folder: Path) -> None:
    files = [OUTSIDE_DATA / "krri" / name for name in ("lane_data_s.csv", "data_s100.csv")]
    source = open_run(files, load_config(ROOT / "examples" / "krri.toml").files, speed_kmh=300)
    run = Recording.from_blocks("krri", source.blocks())
    model = train_ride([run[600:9000]], folder / "krri.onnx").model
    errors = _nrmse(model, run[:11900], first=9000)
    figure("krri: vertical NRMSE", errors["vertical"], at_most=0.06)
    figure("krri: lateral NRMSE", errors["lateral"], at_most=0.45)


def coach(folder: Path) -> None:
    outbound, back = (
        Recording.from_frame(name, pl.read_parquet(OUTSIDE_DATA / "coach-sim" / f"{name}.parquet"))
        for name in ("outbound", "return")
    )
    model = train_ride([outbound], folder / "coach.onnx", minutes=5).model
    errors = _nrmse(model, back, first=400)
    for axis, target in {"vertical": 0.09, "lateral": 0.08, "longitudinal": 0.04}.items():
        figure(f"coach-sim: {axis} NRMSE", errors[axis], at_most=target)
    evaluation = evaluate_ride(model, back)
    for index, share in evaluation.comfort.select("index", "share_within_5_percent").rows():
        figure(f"coach-sim: {index} within 5%", 100 * share, "%", at_least=95)
    for axis, bias in evaluation.curves.select("axis", "bias_ms2").rows():
        figure(f"coach-sim: {axis} bias in steady curves", bias, "m/s²")


def memory(folder: Path) -> None:
    run = folder / "long.parquet"
    simulate_run(500, seed=2).write_parquet(run)
    train = ["train", "ride", run, "--minutes", "1", "--out", folder / "long.onnx"]
    subprocess.run([sys.executable, "-m", "railcast", *train], check=True, capture_output=True)
    peak_kb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    figure("training on 500 km: peak memory", peak_kb / 2**20, "GB", at_most=2)


def _nrmse(model: RideModel, run: Recording, first: int) -> dict[str, float]:
    """Each axis's error from sample `first` on, with the model started cold at sample 0."""
    card = model.card
    samples = np.pad(
        run.stack([n.name for n in card.inputs]), ((0, 0), (0, card.look_ahead)), "edge"
    )
    predicted = stream(model, samples[None])[0, :, card.look_ahead + first :]
    measured = run[first:].stack([BODY[axis] for axis in card.axes])
    return {
        axis: score(*pair).nrmse for axis, *pair in zip(card.axes, predicted, measured, strict=True)
    }


if __name__ == "__main__":
    parts = {part.__name__: part for part in (shipped, cost, krri, coach, memory)}
    with TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or parts:
            parts[name](Path(scratch))
