"""Type names that every layer uses."""

from collections.abc import Callable
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

Progress: TypeAlias = Callable[[float], None]
"""Told, now and then, what fraction of a long job is done."""


def quietly(fraction: float) -> None:
    """The `Progress` that tells nobody."""
