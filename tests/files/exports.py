"""Small runs and readings, and ways to save and read them."""

import numpy as np
import polars as pl

from railcast.files.readings import read_readings
from railcast.files.run import open_run
from railcast.files.settings import FileSettings
from railcast.ride.samples import join


def wave(position, wavelength=9.0):
    return 2 * np.sin(2 * np.pi * np.asarray(position) / wavelength)


def a_run(rows=400, start=98_950.0, step=0.25, seed=0):
    noise = np.random.default_rng(seed).normal(size=(3, rows)).round(3)
    return pl.DataFrame(
        {
            "position_m": (start + step * np.arange(rows)).round(6),
            "speed_kmh": 120.5,
            "level_left_mm": noise[0],
            "level_right_mm": noise[1],
            "body_vertical_ms2": (noise[2] / 10).round(4),
        }
    )


def save(folder, content, name="run.csv"):
    path = folder / name
    content = content.write_csv() if isinstance(content, pl.DataFrame) else content
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def samples_of(run):
    return pl.DataFrame(join(list(run.blocks())).channels)


def read(folder, content, **settings):
    """The samples of a run saved as `content`, and the notes as one text."""
    run = open_run(save(folder, content), FileSettings(**settings))
    return samples_of(run), "\n".join(run.notes)


def read_wheels(folder, content, **settings):
    return read_readings(save(folder, content, "wheels.csv"), FileSettings(**settings))


def assert_same(samples, expected):
    assert sorted(samples.columns) == sorted(expected.columns)
    for name in expected.columns:
        np.testing.assert_allclose(samples[name], expected[name], rtol=0, atol=1e-5, err_msg=name)
