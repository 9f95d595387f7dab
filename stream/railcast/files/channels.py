"""One table of a run, as samples in Railcast's channels."""

import math
from collections.abc import Collection, Iterator
from itertools import groupby
from operator import itemgetter
from typing import TypeAlias

import numpy as np
import polars as pl

from railcast.errors import InputError
from railcast.files.cells import read_labels
from railcast.files.columns import Columns, Source
from railcast.files.dates import read_times
from railcast.files.fields import on_side
from railcast.files.notes import Notes, listed
from railcast.files.plausible import check_channel, check_spacing
from railcast.files.resample import resample
from railcast.files.settings import DateOrder
from railcast.files.spacing import Spacing, drop_repeats, unround
from railcast.files.table import ROW
from railcast.ride.samples import POSITION, PRECISE, SPEED

STANDARD_GAUGE_MM = 1435

Labels: TypeAlias = tuple[str | None, str | None]  # line and track

_KILOMETRE = "position_km"
_LABELS = ("line", "track")
# Each centre line, and the channel by which its left rail exceeds its right.
_CENTRE_LINES = {"level_mm": "cross_level_mm", "alignment_mm": "gauge_mm"}
_CHAINAGE = r"^\p{L}{0,3} ?([0-9]+) ?\+ ?([0-9]+(?:[.,][0-9]*)?)$"
_DEGREES = r"^([NSEW]?) ?(-?[0-9]+(?:[.,][0-9]*)?) ?°? ?([NSEW]?)$"
_GAUGE_SPREAD_MM = 60  # no standard-gauge track is further from it, and no other gauge nearer


class RunTable:
    """The samples of one file. They depend on its rows alone, never on where chunks end."""

    def __init__(self, columns: Columns, wanted: Collection[str] | None) -> None:
        self.columns, self._sources = columns, columns.sources
        self._pass_notes = Notes(columns.table.name)
        self._position = self._position_columns()
        self._measured = [
            name
            for name, source in self._sources.items()
            if source.unit and name not in (POSITION, _KILOMETRE)
        ]
        self._extras = self._extra_columns(wanted)
        self._date_order = self._settle_dates()
        for name in self._measured:
            check_channel(columns, name, self._channel(columns.head, name).drop_nulls().to_numpy())
        head = self._rows(columns.head).drop(_LABELS, strict=False)
        self.channels = head.columns
        self.known = [name for name in self.channels if name not in self._extras]
        self.spacing = Spacing.of(head[POSITION].to_numpy())
        self.first_rows = head.select(self.known).unique(maintain_order=True)
        check_spacing(columns, self._position[-1], self.first_rows, self.spacing)
        self.rising = bool(head[POSITION].diff().sign().sum() >= 0)
        self._note_assumptions()

    @property
    def notes(self) -> list[str]:
        return [*self.columns.notes, *self._pass_notes]

    def samples(self) -> Iterator[tuple[Labels, pl.DataFrame]]:
        """Samples 0.25 m apart, in travel order, cut where the line or the track changes."""
        self._pass_notes = Notes(self.columns.table.name)
        for labels, section in groupby(self._labelled_rows(), itemgetter(0)):
            frames: Iterator[pl.DataFrame] = map(itemgetter(1), section)
            if self.spacing.rounding_m:
                frames = unround(frames, self.spacing)
            frames = drop_repeats(frames, self.known, self._pass_notes)
            if not self.spacing.is_native:
                frames = resample(frames, self.spacing.step_m)
            yield from ((labels, frame) for frame in frames if len(frame))

    def _labelled_rows(self) -> Iterator[tuple[Labels, pl.DataFrame]]:
        line = track = None
        for chunk in self.columns.chunks(self._pass_notes, self._extras.values()):
            rows = self._rows(chunk)
            labels = [name for name in _LABELS if name in rows]
            if not labels or rows.is_empty():
                yield (line, track), rows.drop(labels)
                continue
            # A label holds until the next: sheets often give it only where it changes.
            section = pl.struct(pl.col(labels).forward_fill()).rle_id()
            for _, part in rows.group_by(section, maintain_order=True):
                first = part.row(0, named=True)
                line, track = first.get("line") or line, first.get("track") or track
                yield (line, track), part.drop(labels)

    def _rows(self, chunk: pl.DataFrame) -> pl.DataFrame:
        """A chunk in Railcast's channels and units, with NaN for what is missing."""
        channels = {POSITION: self._positions(chunk)}
        channels |= {name: self._possible(chunk, name) for name in self._measured}
        channels = _with_rails(channels)
        if self._date_order:
            channels["time"] = (
                read_times(self.columns.time_cells(chunk), self._date_order).dt.epoch("us") / 1e6
            )
        for name in ("latitude", "longitude"):
            if name in self._sources:
                channels[name] = _degrees(self._sources[name].cells(chunk))
        for name, source in self._extras.items():
            channels[name] = self._extra(chunk, source)
        labels = {
            name: read_labels(self._sources[name].cells(chunk))
            for name in _LABELS
            if name in self._sources
        }
        rows = pl.DataFrame({name: _typed(name, it) for name, it in channels.items()} | labels)
        placed = rows[POSITION].is_finite()
        if placed.all():
            return rows
        self._count("rows without a position dropped", chunk, (~placed).arg_true())
        return rows.filter(placed)

    def _positions(self, chunk: pl.DataFrame) -> pl.Series:
        """Metres, to the micrometre, so that every spelling of a place gives the same number."""
        *kilometres, metres = (self._distance(chunk, name) for name in self._position)
        for km in kilometres:  # some files count their metres on past each kilometre post
            metres = metres.zip_with(metres // 1e3 * 1e3 == km, km + metres)
        return metres.round(6)

    def _distance(self, chunk: pl.DataFrame, name: str) -> pl.Series:
        source = self._sources[name]
        metres_each = 1e3 if name == _KILOMETRE else 1.0
        cells = source.cells(chunk)
        if (
            cells.dtype != pl.String
            or source.unit not in ("m", "km")
            or not cells.str.contains(_CHAINAGE).any()
        ):
            return source.convert(self._numbers(chunk, source)).cast(pl.Float64) * metres_each
        km, metres = cells.str.extract_groups(_CHAINAGE).struct.unnest()
        chainage: pl.Series = km.cast(pl.Float64) * 1e3 + metres.str.replace(",", ".").cast(
            pl.Float64
        )
        plain = self._numbers(chunk.with_columns(cells.set(km.is_not_null(), None)), source)
        as_written = chainage * math.copysign(1, source.scale) + source.offset * metres_each
        return as_written.fill_null(source.convert(plain) * metres_each)

    def _channel(self, chunk: pl.DataFrame, name: str) -> pl.Series:
        source = self._sources[name]
        values = source.convert(self._numbers(chunk, source))
        if name == "gauge_mm":
            deviation = values - STANDARD_GAUGE_MM
            return deviation.zip_with(deviation.abs() < _GAUGE_SPREAD_MM, values)
        return values.abs() if name == SPEED else values

    def _possible(self, chunk: pl.DataFrame, name: str) -> pl.Series:
        values, most = self._channel(chunk, name), self.columns.fields[name].most
        if _within(values, most):
            return values
        impossible = (values.abs() > most) & values.is_not_nan()
        header = self._sources[name].header
        self._count(
            f"impossible values of {header!r} read as missing", chunk, impossible.arg_true()
        )
        return values.set(impossible, None)

    def _numbers(self, chunk: pl.DataFrame, source: Source) -> pl.Series:
        values, unread = self.columns.read_numbers(chunk, source)
        if len(unread) and not self.columns.settings.skip_bad_rows:
            cause = (
                "is not a number; if it marks a missing value, add it to `missing` under [files]"
            )
            raise self.columns.cell_error(chunk, source, unread[0], cause)
        self._count(f"text in {source.header!r} read as missing", chunk, unread)
        return values

    def _extra(self, chunk: pl.DataFrame, source: Source) -> pl.Series:
        """A column of the user's own, whose faults must not stop a run that may not need it."""
        cells, numbers = source.cells(chunk), self.columns.numbers
        values = numbers.read(cells)
        self._count(
            f"text in {source.header!r} read as missing", chunk, numbers.unread(cells, values)
        )
        largest = float(np.finfo(np.float32).max)
        return values if _within(values, largest) else values.set(values.abs() > largest, None)

    def _count(self, what: str, chunk: pl.DataFrame, indices: pl.Series) -> None:
        if len(indices):
            first = self.columns.table.place(chunk[ROW][indices[0]])
            self._pass_notes.count(what, len(indices), first)

    def _position_columns(self) -> list[str]:
        """One column that holds the position, or the kilometres and metres that add up to it."""
        names = [name for name in (_KILOMETRE, POSITION) if name in self._sources]
        if not names:
            raise self.columns.absent_error(POSITION)
        if len(names) == 1:
            return names
        km, metres = (self._sources[name] for name in names)
        if km.index == metres.index:
            return [POSITION]
        if (self._distance(self.columns.head, _KILOMETRE).round(6) % 1e3 == 0).all():
            return names
        self.columns.notes.add(f"the position is {metres.header!r}; {km.header!r} was not used")
        return [POSITION]

    def _extra_columns(self, wanted: Collection[str] | None) -> dict[str, Source]:
        headers = self.columns.table.headers
        return {
            source.header: source
            for source in self.columns.unused
            if (wanted is None or source.header in wanted)
            and source.header not in self.columns.fields
            and headers.count(source.header) == 1
            and self.columns.holds_numbers(source)
        }

    def _settle_dates(self) -> DateOrder | None:
        """Time only passes through to alerts, so a run whose times are unclear goes without."""
        columns = self.columns
        if not columns.time_sources:
            return None
        try:
            order = columns.date_order([columns.head])
        except InputError:
            columns.notes.add(
                "times left out, as day and month are unclear; set `dates` in [files]"
            )
            return None
        if read_times(columns.time_cells(columns.head), order).is_null().all():
            columns.notes.add(
                f"{columns.time_sources[0].header!r} holds no dates, and was left out"
            )
            return None
        return order

    def _note_assumptions(self) -> None:
        notes, spacing = self.columns.notes, self.spacing
        for unit in dict.fromkeys(it.unit for it in self._sources.values() if it.unit_assumed):
            headers = [
                it.header for it in self._sources.values() if it.unit_assumed and it.unit == unit
            ]
            notes.add(f"no unit is given for {listed(headers)}; read as {unit}")
        if spacing.rounding_m:
            notes.add(f"positions are rounded; rows were taken to be {spacing.step_m:.4g} m apart")
        if not spacing.is_native:
            about = "" if spacing.regular else "about "
            notes.add(f"resampled from {about}{spacing.step_m:.4g} m to 0.25 m")


def _typed(name: str, values: pl.Series) -> pl.Series:
    values = values.cast(pl.Float64 if name in PRECISE else pl.Float32)
    return values.fill_null(np.nan) if values.has_nulls() else values


def _with_rails(channels: dict[str, pl.Series]) -> dict[str, pl.Series]:
    """Left and right rails in place of a centre line."""
    for centre_line, difference in _CENTRE_LINES.items():
        if (centre := channels.pop(centre_line, None)) is not None:
            half = (
                channels[difference].fill_nan(0).fill_null(0) / 2 if difference in channels else 0
            )
            channels.setdefault(on_side(centre_line, "left"), centre + half)
            channels.setdefault(on_side(centre_line, "right"), centre - half)
    return channels


def _degrees(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_numeric():
        return cells
    before, number, after = cells.cast(pl.String).str.extract_groups(_DEGREES).struct.unnest()
    sign = 1 - 2 * (before + after).is_in(["S", "W"]).cast(pl.Int8)
    return number.str.replace(",", ".").cast(pl.Float64) * sign


def _within(values: pl.Series, most: float) -> bool:
    return not any(
        isinstance(end, float) and abs(end) > most for end in (values.min(), values.max())
    )
