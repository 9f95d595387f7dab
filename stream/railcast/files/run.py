"""Opening an inspection run: files in, blocks of samples out."""

import hashlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from railcast.errors import InputError
from railcast.files.chainage import METRES_EACH
from railcast.files.channels import RunTable
from railcast.files.columns import Columns, note_absent_headers, open_columns
from railcast.files.follow import Follow, Stopped
from railcast.files.formats import Paths, as_paths
from railcast.files.join import Sensors
from railcast.files.plausible import Survey
from railcast.files.settings import FileSettings
from railcast.ride.samples import SPEED, Block, Run, channel_dtype

_NAMING_ROWS = 100


class RunFile:
    """A run in one or more files, read a chunk at a time."""

    def __init__(
        self,
        parts: list[Sensors],
        *,
        vehicle: str | None = None,
        run: str | None = None,
        line: str | None = None,
        speed_kmh: float | None = None,
        follow: Follow | None = None,
    ) -> None:
        self.parts, self.follow, self._line = parts, follow, line
        self._first = parts[0].tables[0].columns.table
        self.survey = Survey(self._first.name)
        self.channels = list(dict.fromkeys(name for part in parts for name in part.channels))
        what_if = speed_kmh if SPEED in self.channels else None
        self._supplied = {SPEED: speed_kmh} if speed_kmh and not what_if else {}
        self.channels += self._supplied
        stem, fingerprint = default_vehicle(self._first.path), self._fingerprint()
        self.run = Run(vehicle or stem, run or f"{stem}-{fingerprint}", what_if)

    @property
    def fraction_read(self) -> float:
        firsts = [part.tables[0].columns.table for part in self.parts]
        return sum(table.fraction_read for table in firsts) / len(firsts)

    @property
    def notes(self) -> list[str]:
        """What was assumed, resampled, dropped or found dead; complete once the blocks are read."""
        notes = [line for part in self.parts for line in part.notes] + self.survey.notes
        if len(self.parts) > 1:
            notes.append(f"{len(self.parts)} files with the same channels were read as one run")
        if self.follow and self.follow.replaced:
            notes.append(f"{self._first.name}: truncated or replaced, which ended the run")
        return notes

    def blocks(self) -> Iterator[Block]:
        """The run from its start, and then the end marker, unless following it was stopped."""
        self.survey = Survey(self._first.name)
        start, line, track = 0, self._line, None
        with suppress(Stopped):
            for part in self.parts:
                for (own_line, track), frame in part.samples():
                    channels = {
                        name: frame[name].to_numpy()
                        if name in frame
                        else np.full(
                            len(frame), self._supplied.get(name, np.nan), channel_dtype(name)
                        )
                        for name in self.channels
                    }
                    self.survey.see(channels)
                    line = self._line or own_line
                    yield Block(start, channels, line, track)
                    start += len(frame)
            if not start and not (self.follow and self.follow.replaced):
                raise self._first.error("the position never moves on, so there are no samples")
            nothing = {name: np.empty(0, channel_dtype(name)) for name in self.channels}
            yield Block(start, nothing, line, track, last=True)

    def _fingerprint(self) -> str:
        """A hash of the first samples, rounded so that it is the same in every format."""
        first = self.parts[0].tables[0].first_rows.head(_NAMING_ROWS)
        first = first.select(sorted(first.columns))
        values = np.nan_to_num(first.to_numpy().astype("<f8").round(3)) + 0.0
        return hashlib.sha256(values.tobytes()).hexdigest()[:8]


def open_run(
    paths: Paths,
    settings: FileSettings = FileSettings(),
    *,
    vehicle: str | None = None,
    run: str | None = None,
    line: str | None = None,
    speed_kmh: float | None = None,
    follow: bool | Follow = False,
    channels: Collection[str] | None = None,
) -> RunFile:
    """Open one run. Files of different sensors are joined; files alike follow one another.

    Railcast's own columns are always read; `channels` names the other numeric ones that are
    wanted, by default all. `speed_kmh` is the speed of a run that has none, and otherwise a
    what-if. With `follow`, this waits for the file's first rows.
    """
    following = Follow() if follow is True else follow or None
    parts = (
        _await_sensors(paths, settings, channels, following)
        if following
        else _open_sensors(paths, settings, channels)
    )
    vehicle = vehicle or default_vehicle(as_paths(paths)[0])
    return RunFile(
        parts, vehicle=vehicle, run=run, line=line, speed_kmh=speed_kmh, follow=following
    )


def open_runs(
    paths: Paths,
    settings: FileSettings = FileSettings(),
    *,
    speed_kmh: float | None = None,
    channels: Collection[str] | None = None,
) -> list[RunFile]:
    """Open several runs. Files of different sensors are joined; files alike are separate runs."""
    parts = _open_sensors(paths, settings, channels)
    return [RunFile([part], speed_kmh=speed_kmh) for part in parts]


def _await_sensors(
    paths: Paths, settings: FileSettings, channels: Collection[str] | None, follow: Follow
) -> list[Sensors]:
    """Wait for the first rows, and start again if the file is replaced before they come."""
    settings = replace(settings, skip_bad_rows=True)  # a garbled line must not blind the crew
    while True:
        follow.forget()
        try:
            parts = _open_sensors(paths, settings, channels, follow)
        except InputError:
            if not follow.replaced:
                raise
        if not follow.replaced:
            break
    if len(parts) > 1:
        raise InputError("only one file of each sensor can be followed")
    return parts


def _open_sensors(
    paths: Paths,
    settings: FileSettings,
    channels: Collection[str] | None,
    follow: Follow | None = None,
) -> list[Sensors]:
    files = [_open_sheet(path, settings, follow) for path in as_paths(paths)]
    note_absent_headers(files, settings)
    parts: list[Sensors] = []
    for table in (RunTable(columns, channels) for columns in files):
        if part := next((part for part in parts if part.lacks(table)), None):
            part.add(table)
        else:
            parts.append(Sensors(table))
    return parts


def _open_sheet(path: Path, settings: FileSettings, follow: Follow | None) -> Columns:
    sheets = open_columns(path, "run", settings, follow)
    runs = [sheet for sheet in sheets if sheet.sources.keys() & METRES_EACH.keys()]
    if len(runs) > 1:
        raise InputError(
            f"{path}: {len(runs)} sheets hold a run; choose with `sheet` under [files]"
        )
    return (runs or sheets)[0]


def default_vehicle(path: Path) -> str:
    """The name of the file, without its extensions."""
    return Path(path.name.removesuffix(".gz").removesuffix(".GZ")).stem
