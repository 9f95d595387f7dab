"""Rebuild the shipped ride model, of the simulator's reference coach, and its card."""

import dataclasses
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import polars as pl
from rich.progress import Progress as Bar

from railcast.common import Progress, quietly
from railcast.modelfile import SHIPPED
from railcast.ride.model import RideModel
from railcast.ride.samples import SPEED
from railcast_training.ride.data import Recording, kilometres
from railcast_training.ride.default import fit
from railcast_training.ride.task import plan
from railcast_training.ride.train import train_task
from railcast_training.shipped.cards import card_page
from railcast_training.simulate.run import add_noise, run_coach
from railcast_training.simulate.track import SPEED_KMH, simulate_track

MINUTES = 15
FIRST_SEED = 70_000

# No axis needs a channel that follows from the rails (gauge, cross-level, twist).
LEVEL = [SPEED, "level_left_mm", "level_right_mm"]
INPUTS = [*LEVEL, "alignment_left_mm", "alignment_right_mm", "cant_mm", "curvature_per_km"]
AXES = {"vertical": LEVEL, "lateral": INPUTS, "longitudinal": LEVEL}

# Band by band, because a line that sweeps the whole range has few slow kilometres.
BANDS_KM = {(40, 70): 12, (55, 120): 24, (100, 190): 32, (170, 280): 32, (260, 350): 40}
USUAL_TRACKS = 4
DEFECTS_PER_KM = 2.5  # twice the usual, for defects are where the coach is least linear
OVER_SPEED = 1.15  # at most, on track whose curves were laid for another speed

PURPOSE = """
How would the reference coach ride on this track? The model answers from speed and track geometry,
in closed loop, for a sensor on the floor over the leading bogie. It has seen simulated data alone,
and it is not a model of your vehicle: train one for that. See docs/ride-models.md.
"""


def build(path: Path, minutes: float = MINUTES, progress: Progress = quietly) -> RideModel:
    seeds = count(FIRST_SEED)
    runs = [
        Recording.from_frame("simulated", add_noise(run_coach(track), seed=next(seeds)))
        for band, km in BANDS_KM.items()
        for track in _tracks(band, km, seeds)
    ]
    trained_on = f"{kilometres(runs):.0f} km of a simulated reference coach at 40 to 350 km/h"
    task = dataclasses.replace(plan(runs, INPUTS, needs_speed=True), trained_on=trained_on)
    deadline = fit.now() + 60 * minutes
    model = train_task(task, AXES, path, deadline, reference_coach=True, progress=progress).model
    path.with_suffix(".md").write_text(card_page(model, PURPOSE), encoding="utf-8")
    return model


def _tracks(band: tuple[int, int], km: float, seeds: Iterator[int]) -> Iterator[pl.DataFrame]:
    """Mostly usual track; then what advisory speeds and what-ifs ask about."""
    for _ in range(USUAL_TRACKS):
        yield simulate_track(km, seed=next(seeds), speed_kmh=band, defects_per_km=DEFECTS_PER_KM)
    rough = simulate_track(
        km, seed=next(seeds), speed_kmh=band, roughness=(0.1, 1.7), defects_per_km=DEFECTS_PER_KM
    )
    yield rough
    laid_for_kmh = band[1] / OVER_SPEED, SPEED_KMH[1]
    yield simulate_track(km, seed=next(seeds), speed_kmh=laid_for_kmh).with_columns(rough[SPEED])


if __name__ == "__main__":
    with Bar() as bar:
        training = bar.add_task("Training", total=1)
        build(SHIPPED / "ride.onnx", progress=lambda done: bar.update(training, completed=done))
