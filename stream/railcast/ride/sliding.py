"""Sliding windows in a few passes over the data, whatever their length."""

import numpy as np

from railcast.common import Array


def trailing(combine: np.ufunc, values: Array, length: int) -> Array:
    """Each value combined with the `length - 1` before it, or with as many as there are.

    `combine` must not mind seeing a value twice, as a maximum or a logical and does not.
    """
    values = values.copy()
    covered = 1
    while covered < length:
        shift = min(covered, length - covered)
        values[..., shift:] = combine(values[..., shift:], values[..., :-shift])
        covered += shift
    return values
