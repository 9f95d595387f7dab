"""What the benchmarks share: timing, and a line for each figure beside its target."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def timed(
    work: Callable[[], T], repeats: int = 3, clock: Callable[[], float] = time.process_time
) -> tuple[float, T]:
    """The least of several timings in seconds, and the result.

    CPU time suits work in this process; other processes need `time.perf_counter`.
    """
    timings = []
    for _ in range(repeats):
        started = clock()
        result = work()
        timings.append(clock() - started)
    return min(timings), result


def figure(
    name: str,
    value: float,
    unit: str = "",
    *,
    at_least: float | None = None,
    at_most: float | None = None,
) -> None:
    """Print a measured figure and, where it has a target, whether that is met."""
    bounds = [f"{sign} {x:,g}" for sign, x in (("≥", at_least), ("≤", at_most)) if x is not None]
    met = (at_least is None or value >= at_least) and (at_most is None or value <= at_most)
    verdict = f"target {' and '.join(bounds)}: {'met' if met else 'MISSED'}" if bounds else ""
    print(f"{name:<64} {_number(value):>11} {unit:<10} {verdict}".rstrip(), flush=True)


def ratio(name: str, ours: float, peer: float, unit: str, *, at_least: float | None = None) -> None:
    """Print how Railcast's rate compares with a peer's; a higher rate is better."""
    label = f"{name} ({_number(ours)} / {_number(peer)} {unit})"
    figure(label, ours / peer, "×", at_least=at_least)


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
