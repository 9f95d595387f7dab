"""One table of a run, as samples in Railcast's channels."""

from collections.abc import Collection, Iterator
from itertools import groupby
from operator import itemgetter
from typing import TypeAlias

import numpy as np
import polars as pl

from railcast.files.cells import read_labels
from railcast.files.chainage import METRES_EACH, Chainage
from railcast.files.columns import Columns, Source
from railcast.files.dates import ORDERS, find_order, read_times
from railcast.files.fields import on_side
from railcast.files.notes import Notes, listed
from railcast.files.plausible import check_channel, check_spacing
from railcast.files.resample import resample
from railcast.files.settings import DateOrder
from railcast.files.spacing import Spacing, drop_repeats, unround
from railcast.ride.samples import POSITION, PRECISE, SPEED

STANDARD_GAUGE_MM = 1435

Labels: TypeAlias = tuple[str | None, str | None]  # line and track

_LABELS = ("line", "track")
# Each centre line, and the channel by which its left rail exceeds its right.
_CENTRE_LINES = {"level_mm": "cross_level_mm", "alignment_mm": "gauge_mm"}
_DEGREES = r"^([NSEW]?) ?(-?[0-9]+(?:[.,][0-9]*)?) ?°? ?([NSEW]?)$"
_LARGEST = float(np.finfo(np.float32).max)
_GAUGE_SPREAD_MM = 60  # no standard-gauge track is further from it, and no other gauge nearer


class RunTable:
    """The samples of one file. They depend on its rows alone, never on where chunks end."""

    def __init__(self, columns: Columns, wanted: Collection[str] | None) -> None:
        self.columns, self._sources = columns, columns.sources
        self._pass_notes = Notes(columns.table.name)
        self._chainage = Chainage(columns)
        numeric = (name for name, source in self._sources.items() if source.unit)
        self._measured = [name for name in numeric if name not in METRES_EACH]
        self._extras = self._extra_columns(wanted)
        self._date_order = self._settle_dates()
        for name in self._measured:
            check_channel(columns, name, self._channel(columns.head, name).drop_nulls().to_numpy())
        head = self._rows(columns.head).drop(_LABELS, strict=False)
        self.channels = head.columns
        self.known = [name for name in self.channels if name not in self._extras]
        self.spacing = Spacing.of(head[POSITION].to_numpy())
        self.first_rows = head.select(self.known).unique(maintain_order=True)
        check_spacing(columns, self._chainage.names[-1], self.first_rows, self.spacing)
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
        channels = {POSITION: self._chainage.read(chunk, self._pass_notes)}
        channels |= {name: self._possible(chunk, name) for name in self._measured}
        channels = _with_rails(channels)
        if self._date_order:
            times = read_times(self.columns.time_cells(chunk), self._date_order)
            channels["time"] = times.dt.epoch("us") / 1e6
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

    def _channel(self, chunk: pl.DataFrame, name: str) -> pl.Series:
        values = self.columns.read_strictly(chunk, self._sources[name], self._pass_notes)
        if name == "gauge_mm":
            deviation = values - STANDARD_GAUGE_MM
            return deviation.zip_with(deviation.abs() < _GAUGE_SPREAD_MM, values)
        return values.abs() if name == SPEED else values

    def _possible(self, chunk: pl.DataFrame, name: str) -> pl.Series:
        values = self._channel(chunk, name)
        return self._up_to(self.columns.fields[name].most, values, chunk, self._sources[name])

    def _extra(self, chunk: pl.DataFrame, source: Source) -> pl.Series:
        """A column of the user's own, whose faults must not stop a run that may not need it."""
        cells, numbers = source.cells(chunk), self.columns.numbers
        values = numbers.read(cells)
        unread = numbers.unread(cells, values)
        self._count(f"text in {source.header!r} read as missing", chunk, unread)
        return self._up_to(_LARGEST, values, chunk, source)

    def _up_to(
        self, most: float, values: pl.Series, chunk: pl.DataFrame, source: Source
    ) -> pl.Series:
        ends = (values.min(), values.max())
        if not any(isinstance(end, float) and abs(end) > most for end in ends):
            return values
        beyond = (values.abs() > most) & values.is_not_nan()
        what = f"impossible values of {source.header!r} read as missing"
        self._count(what, chunk, beyond.arg_true())
        return values.set(beyond, None)

    def _count(self, what: str, chunk: pl.DataFrame, at: pl.Series) -> None:
        self.columns.count(what, chunk, at, self._pass_notes)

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
        order, doubtful = find_order([cells := columns.time_cells(columns.head)])
        order = columns.settings.dates or order or ORDERS[0]
        if doubtful and not columns.settings.dates:
            fault = "day and month are unclear; set `dates` under [files]"
        elif read_times(cells, order).is_null().all():
            fault = f"{columns.time_sources[0].header!r} holds no dates"
        else:
            return order
        columns.notes.add(f"times left out, as {fault}")
        return None

    def _note_assumptions(self) -> None:
        notes, spacing = self.columns.notes, self.spacing
        assumed = [source for source in self._sources.values() if source.unit_assumed]
        for unit in dict.fromkeys(source.unit for source in assumed):
            headers = listed(source.header for source in assumed if source.unit == unit)
            notes.add(f"no unit is given for {headers}; read as {unit}")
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
            apart = channels[difference].fill_nan(0).fill_null(0) if difference in channels else 0
            channels.setdefault(on_side(centre_line, "left"), centre + apart / 2)
            channels.setdefault(on_side(centre_line, "right"), centre - apart / 2)
    return channels


def _degrees(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_numeric():
        return cells
    before, number, after = cells.cast(pl.String).str.extract_groups(_DEGREES).struct.unnest()
    sign = 1 - 2 * (before + after).is_in(["S", "W"]).cast(pl.Int8)
    return number.str.replace(",", ".").cast(pl.Float64) * sign
