"""Reading alone: long runs in each format, and a large fleet's readings.

Each file is read in a process of its own, on one thread, so that its peak memory can be told.
"""

import gzip
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import figure
from railcast.ride.samples import BODY, BOGIE, GEOMETRY, POSITION, SPACING_M, SPEED

PIECE_KM = 50
PIECE_ROWS = int(PIECE_KM * 1e3 / SPACING_M)

READER = """
import re, sys, time
from railcast.files.readings import read_readings
from railcast.files.run import open_run
started = time.process_time()
if "wheels" in sys.argv[1]:
    rows = len(read_readings(sys.argv[1]).readings)
else:
    rows = sum(map(len, open_run(sys.argv[1]).blocks()))
peak_kb = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(rows, time.process_time() - started, int(peak_kb) / 1e3)
"""


def measure(label: str, path: Path, *, most_mb: float) -> None:
    told = subprocess.check_output(
        [sys.executable, "-c", READER, path.name],
        cwd=path.parent,
        env=os.environ | {"POLARS_MAX_THREADS": "1"},
    )
    rows, seconds, megabytes = map(float, told.split())
    figure(f"{label} ({rows / 1e6:.1f} M rows), CPU", seconds, "s")
    figure(f"{label}, peak memory", megabytes, "MB", at_most=most_mb)
    path.unlink()


def pieces(km: int, step_m: float = SPACING_M) -> Iterator[pl.DataFrame]:
    """A run of 16 columns of noise, written to three decimals."""
    names = [*GEOMETRY, *BODY.values(), *BOGIE]
    noise = np.random.default_rng(0).normal(size=(len(names), PIECE_ROWS)).round(3)
    piece = pl.DataFrame(dict(zip(names, noise, strict=True)) | {SPEED: 160 + noise[0]})
    for start in range(0, int(km * 1e3 / step_m), PIECE_ROWS):
        positions = (step_m * (start + np.arange(PIECE_ROWS))).round(4)
        yield piece.select(pl.Series(POSITION, positions), pl.all().round(3))


def read_runs(folder: Path, km: int) -> None:
    path = folder / "run"
    pl.concat(pieces(km), rechunk=False).write_parquet(path)
    measure(f"{km:,} km, Parquet", path, most_mb=1000)
    with path.open("wb") as file:
        for n, piece in enumerate(pieces(km)):
            piece.write_csv(file, include_header=not n)
    measure(f"{km:,} km, CSV", path, most_mb=1000)
    # Compressing takes far longer than reading, so the vehicle goes over one stretch many times.
    header, rows = next(pieces(km)).write_csv().encode().split(b"\n", 1)
    path.write_bytes(gzip.compress(header + b"\n") + gzip.compress(rows, 1) * (km // PIECE_KM))
    measure(f"{km:,} km, gzip", path, most_mb=1000)


def read_feet(folder: Path, km: int) -> None:
    pl.concat(pieces(km, 0.3048), rechunk=False).write_parquet(path := folder / "run")
    measure(f"{km:,} km at 1 ft, Parquet", path, most_mb=1000)


def read_fleet(folder: Path) -> None:
    """Ten thousand wheels, read every second day for five years."""
    wheel = pl.int_range(10_000)
    wheels = pl.select(
        train=pl.format("T{}", wheel // 48),
        car=wheel // 8 % 6 + 1,
        bogie=wheel // 4 % 2 + 1,
        axle=wheel // 2 % 2 + 1,
        side=pl.when(wheel % 2 == 0).then(pl.lit("L")).otherwise(pl.lit("R")),
    )
    days = pl.select(time=pl.date_range(date(2020, 1, 1), date(2024, 12, 31), "2d"))
    sizes = {"diameter_mm": 820, "flange_thickness_mm": 30, "flange_height_mm": 29, "qr_mm": 9}
    wear = (pl.int_range(pl.len()).hash(0) % 400) / 100
    fleet = days.join(wheels, how="cross").with_columns(
        (size - wear).round(2).alias(name) for name, size in sizes.items()
    )
    fleet.write_parquet(path := folder / "wheels")
    measure("10,000 wheels, Parquet", path, most_mb=1500)
    fleet.write_csv(path)
    measure("10,000 wheels, CSV", path, most_mb=1500)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        read_runs(Path(name), 1_000)
        read_feet(Path(name), 1_000)
        read_fleet(Path(name))
        read_runs(Path(name), 10_000)


if __name__ == "__main__":
    main()
