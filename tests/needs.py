"""What a test may need that a checkout does not hold."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
OUTSIDE_DATA = Path(os.environ.get("RAILCAST_TEST_DATA", ROOT.parent / "shared" / "data"))


def missing(reason):
    """Skip, saying why; except in CI, which must have everything."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name):
    return shutil.which(name) or missing(f"{name} is not installed")


def outside_data(name):
    """A data set that the project may not redistribute, so even CI can be without it."""
    path = OUTSIDE_DATA / name
    if not path.exists():
        pytest.skip(f"{name} is not in {OUTSIDE_DATA}; set RAILCAST_TEST_DATA")
    return path
