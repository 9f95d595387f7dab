"""Refusing a run whose values cannot mean what its headers say."""

import numpy as np
import polars as pl

from railcast.common import Array
from railcast.errors import InputError
from railcast.files.columns import Columns
from railcast.files.notes import Notes
from railcast.files.resample import LONGEST_STEP_M
from railcast.files.spacing import Spacing
from railcast.files.units import G_MS2
from railcast.ride.samples import BODY, BOGIE, GEOMETRY, POSITION, SPACING_M, SPEED

_SHORTEST_STEP_M = 0.002
_OTHER_GAUGES_MM = (600, 762, 1000, 1067, 1372, 1524, 1600, 1668)
_SMOOTHEST_MM = 0.03  # no rail is this true, so waves that small are in metres
_CURVE_CANT_MM, _CURVE_PER_KM = 30, 0.03
_CURVE_SAMPLES = 800  # 200 m: more than a turnout that leaves a curve against its cant


def check_channel(columns: Columns, name: str, values: Array) -> None:
    """Judge a channel's unit and zero by its first values."""
    values = values[np.isfinite(values)]
    if not len(values) or np.mean(values == np.median(values)) > 0.5:
        return  # a dead sensor or a sentinel, which is told of elsewhere
    field, source = columns.fields[name], columns.sources[name]
    middle, size = float(np.median(values)), float(np.median(np.abs(values)))
    finding = f"its first values are about {size:.4g} {field.unit}"
    if zero := _other_zero(name, middle):
        raise columns.table.error(
            f"{source.header!r} lies about {middle:.4g} {field.unit}, as if it held {zero[0]};"
            f" set offset = {source.offset - zero[1]:g} under [files.columns.{name}]"
        )
    is_whole_gauge = name == "gauge_mm" and np.ptp(values) < middle / 50
    if is_whole_gauge and (units := columns.other_units(name, middle, 1420, 1470)):
        raise columns.unit_error(name, finding, units)
    if size > field.typical:
        units = columns.other_units(name, size, field.typical / 300, field.typical)
        raise columns.unit_error(name, finding, units)
    waves = np.count_nonzero(np.diff(np.sign(values))) > 2
    is_rail = name.startswith(("level", "alignment"))
    if is_rail and waves and _SMOOTHEST_MM / 1e3 < size < np.abs(values).max() < _SMOOTHEST_MM:
        raise columns.unit_error(name, finding, columns.other_units(name, size, 0.05, 10))


def _other_zero(name: str, middle: float) -> tuple[str, float] | None:
    if name == "gauge_mm" and any(abs(middle - gauge) < 30 for gauge in _OTHER_GAUGES_MM):
        return "a gauge other than 1435 mm, and not the deviation from it", round(middle)
    if "vertical" in name and abs(abs(middle) - G_MS2) < 1:
        return "gravity", np.copysign(G_MS2, middle)
    return None


def check_spacing(columns: Columns, name: str, head: pl.DataFrame, spacing: Spacing) -> None:
    """Judge the position's unit, and the order of the rows, by the first of them."""
    if head.is_empty():
        raise columns.table.error(f"{columns.sources[name].header!r} starts with no positions")
    steps = np.diff(head[POSITION].to_numpy())
    moves = steps[steps != 0]
    if np.count_nonzero(np.diff(np.sign(moves))) > max(len(steps) / 5, 4):
        raise columns.table.error(
            f"the rows are not in travel order; sort them by {columns.sources[name].header!r}"
        )
    if not _SHORTEST_STEP_M <= spacing.step_m <= LONGEST_STEP_M:
        finding = f"rows would be {spacing.step_m:.4g} m apart, and 0.002 to 2 m can be read"
        units = columns.other_units(name, spacing.step_m, 0.1, 1.05)
        raise columns.unit_error(name, finding, units)
    held = np.count_nonzero((steps[:-1] != 0) & (steps[1:] == 0))
    if not spacing.rounding_m and held > max(len(moves) / 2, 4) and spacing.step_m > SPACING_M:
        raise columns.table.error(
            f"{columns.sources[name].header!r} is too coarse to place rows that are not evenly"
            " spaced; export it with more decimals"
        )


class Survey:
    """What shows only along a whole run: its breaks, dead channels, and the sign of its cant."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._breaks = Notes(name)
        self._recent = np.empty(0)
        self._ranges: dict[str, tuple[float, float]] = {}
        self._curving = self._adverse = self._canted = 0

    def see(self, channels: dict[str, Array]) -> None:
        self._see_positions(channels[POSITION])
        for name in channels.keys() & {SPEED, *GEOMETRY, *BODY.values(), *BOGIE}:
            low, high = self._ranges.get(name, (np.nan, np.nan))
            if not low < high:
                both = np.concatenate([channels[name], [low, high]])
                self._ranges[name] = np.fmin.reduce(both), np.fmax.reduce(both)
        if "cant_mm" in channels and "curvature_per_km" in channels:
            self._see_curves(channels["cant_mm"], channels["curvature_per_km"])

    @property
    def dead(self) -> list[str]:
        """Channels without a single value."""
        return sorted(name for name, (low, _) in self._ranges.items() if np.isnan(low))

    @property
    def notes(self) -> list[str]:
        steady = (SPEED, "cant_mm", "curvature_per_km")
        stuck = sorted(
            n for n, (low, high) in self._ranges.items() if low == high and n not in steady
        )
        found = {"dead sensors, with no values": self.dead, "stuck sensors, at one value": stuck}
        lines = [
            f"{self._name}: {what}: {', '.join(names)}" for what, names in found.items() if names
        ]
        return [*self._breaks, *lines]

    def _see_positions(self, positions: Array) -> None:
        positions = np.concatenate([self._recent, positions])
        steps = np.diff(positions)
        even = np.abs(np.abs(steps) - SPACING_M) < 1e-3
        turned = np.concatenate([[False], even[1:] & even[:-1] & (steps[1:] * steps[:-1] < 0)])
        seen = max(len(self._recent) - 1, 0)
        for what, found in (("gaps or chainage jumps", ~even), ("reversals", turned[: len(steps)])):
            if len(at := positions[seen:-1][found[seen:]]):
                self._breaks.count(what, len(at), f"{at[0]:.2f} m")
        self._recent = positions[-2:]

    def _see_curves(self, cant: Array, curvature: Array) -> None:
        canted = (np.abs(cant) > _CURVE_CANT_MM) & (np.abs(curvature) > 0)
        curving = np.abs(curvature[canted]) > _CURVE_PER_KM
        adverse = curving & (cant[canted] * curvature[canted] < 0)
        if not len(curving):
            return
        # Running totals, so that the verdict does not depend on where chunks end.
        canted_so_far = self._canted + np.arange(1, len(curving) + 1)
        curving_so_far = self._curving + np.cumsum(curving)
        adverse_so_far = self._adverse + np.cumsum(adverse)
        if ((adverse_so_far > _CURVE_SAMPLES) & (3 * adverse_so_far > curving_so_far)).any():
            raise InputError(
                f"{self._name}: cant and curvature have opposite signs in curves; set sign = -1"
                " under [files.columns.cant_mm] or [files.columns.curvature_per_km]"
            )
        if ((canted_so_far > _CURVE_SAMPLES) & (curving_so_far == 0)).any():
            raise InputError(
                f"{self._name}: the track is canted but all but straight, as if curvature were in"
                ' 1/m; set unit = "1/m" under [files.columns.curvature_per_km]'
            )
        self._canted, self._curving = canted_so_far[-1], curving_so_far[-1]
        self._adverse = adverse_so_far[-1]
