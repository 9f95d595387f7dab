"""Whole commands on one core, start-up included, on simulated runs and fleets.

python -m benchmarks.commands [start ride long wheels train send]
"""

import os
import subprocess
import sys
import time
from contextlib import chdir
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from playwright.sync_api import sync_playwright

from benchmarks.harness import figure, ratio, timed
from benchmarks.peers.paper_net import PerSample, paper_samples
from railcast.kafka.broker.local import LocalBroker
from railcast.ride.samples import BOGIE, POSITION, SPACING_M
from railcast_training.simulate.fleet import Conditions, simulate_fleet
from railcast_training.simulate.run import simulate_run
from tests.command import RAILCAST
from tests.needs import program

SAMPLES_PER_KM = round(1000 / SPACING_M)
LINES = {  # the keywords of `simulate_run`
    "mixed": {"speed_kmh": (40, 350)},
    "conventional": {"speed_kmh": (60, 170)},
    "slow": {"speed_kmh": (30, 50)},
    "rough": {"speed_kmh": (60, 170), "roughness": (4, 5), "defects_per_km": 10},
}
# A child starts with its parent's peak memory, so each command gets a small parent of its own.
_METER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    megabytes: float


def railcast(*arguments: object, repeats: int = 1) -> Cost:
    """The quickest of some runs, pinned to one core."""
    core = {max(os.sched_getaffinity(0))}
    command = [sys.executable, "-c", _METER, *RAILCAST, *map(str, arguments)]
    costs = []
    for _ in range(repeats):
        done = subprocess.run(
            command,
            capture_output=True,
            text=True,
            preexec_fn=lambda: os.sched_setaffinity(0, core),
        )
        if done.returncode:
            sys.exit(done.stderr)
        costs.append(Cost(*map(float, done.stdout.split())))
    return min(costs)


@cache
def run_file(km: int, line: str = "mixed") -> Path:
    """200 simulated km at most, laid end to end: there and back, so that the joins are smooth."""
    out = simulate_run(min(km, 200), seed=7, **LINES[line]).drop(POSITION, *BOGIE).lazy()
    laps = pl.concat([out.reverse() if lap % 2 else out for lap in range(-(-km // 200))])
    path = Path(f"{line}-{km}.parquet")
    numbered = laps.head(km * SAMPLES_PER_KM).with_row_index(POSITION)
    numbered.with_columns(pl.col(POSITION) * SPACING_M).sink_parquet(path)
    return path


@cache
def fleet_file(trains: int) -> Path:
    path = Path(f"fleet-{trains}.parquet")
    simulate_fleet(Conditions(trains, cars=6, years=5), seed=7).readings.write_parquet(path)
    return path


def growth(name: str, usual: Cost, tenfold: Cost) -> None:
    label = f"{name}, ten times the job"
    figure(
        f"{label}: time ({usual.seconds:.1f} to {tenfold.seconds:.1f} s)",
        tenfold.seconds / usual.seconds,
        "×",
        at_most=10,
    )
    figure(
        f"{label}: memory ({usual.megabytes:.0f} to {tenfold.megabytes:.0f} MB)",
        tenfold.megabytes / usual.megabytes,
        "×",
        at_most=10,
    )


def report(name: str) -> None:
    page = Path("out/report.html").resolve()
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=program("chromium")).new_page()
        opening, _ = timed(
            lambda: tab.goto(page.as_uri()) and tab.screenshot(), 1, time.perf_counter
        )
    figure(f"report of {name}: size", page.stat().st_size / 1e6, "MB", at_most=5)
    figure(f"report of {name}: opened and drawn in", opening, "s", at_most=2)


def start() -> None:
    figure("railcast --help", railcast("--help", repeats=5).seconds, "s", at_most=0.3)
    figure("railcast demo", railcast("demo", "--out", "out", repeats=3).seconds, "s", at_most=5)


def ride() -> None:
    samples, peer = paper_samples(100_000), PerSample()
    peer_rate = len(samples) / timed(lambda: peer.run(samples))[0]
    costs = {}
    for line in reversed(LINES):
        costs[line] = railcast("ride", run_file(1000, line), "--out", "out", repeats=2)
        rate = 1000 * SAMPLES_PER_KM / costs[line].seconds
        target = 4 if line in ("mixed", "conventional") else None
        ratio(f"ride, 1,000 km, {line}", rate, peer_rate, "samples/s", at_least=target)
        if line == "rough":
            report("1,000 rough km")
    figure(
        "rough against smooth",
        costs["conventional"].seconds / costs["rough"].seconds,
        "×",
        at_least=0.5,
    )
    pl.scan_parquet(run_file(1000)).sink_csv("run.csv", float_precision=3)
    from_csv = railcast("ride", "run.csv", "--out", "out", repeats=2)
    figure(
        "ride from CSV against Parquet",
        costs["mixed"].seconds / from_csv.seconds,
        "×",
        at_least=0.7,
    )


def long() -> None:
    usual, tenfold = (railcast("ride", run_file(km), "--out", "out") for km in (1000, 10_000))
    growth("ride", usual, tenfold)
    figure("ride, 10,000 km: memory", tenfold.megabytes, "MB", at_most=1000)


def wheels() -> None:
    usual, tenfold = (railcast("wheels", fleet_file(n), "--out", "out") for n in (21, 210))
    growth("wheels", usual, tenfold)
    figure("wheels, 10,080 wheels for five years: time", tenfold.seconds, "s", at_most=60)
    figure("wheels, 10,080 wheels for five years: memory", tenfold.megabytes, "MB", at_most=2000)
    report("10,080 wheels")


def train() -> None:
    usual, tenfold = (
        railcast("train", "ride", run_file(km), "--out", "m.onnx", "--minutes", 1)
        for km in (50, 500)
    )
    growth("train ride", usual, tenfold)
    figure("train ride, 500 km: memory", tenfold.megabytes, "MB", at_most=2000)
    growth(
        "train wheels",
        *(railcast("train", "wheels", fleet_file(n), "--out", "m.onnx") for n in (4, 40)),
    )


def send() -> None:
    with LocalBroker(Path("kafka").resolve()) as broker:
        to = ("--broker", broker.settings.broker)
        growth("send ride", *(railcast("send", "ride", run_file(km), *to) for km in (100, 1000)))
        growth("send wheels", *(railcast("send", "wheels", fleet_file(n), *to) for n in (4, 40)))


def main(*parts: str) -> None:
    every = {part.__name__: part for part in (start, ride, long, wheels, train, send)}
    with TemporaryDirectory() as scratch, chdir(scratch):
        for name in parts or every:
            every[name]()


if __name__ == "__main__":
    main(*sys.argv[1:])
