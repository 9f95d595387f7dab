"""The `[files]` table of the config: whatever a file cannot settle for itself."""

from difflib import get_close_matches
from typing import Annotated, Literal, TypeAlias

from msgspec import Meta
from msgspec.structs import asdict, replace

from railcast.files.fields import all_fields
from railcast.files.units import parse_unit, units_like
from railcast.settings import Preset, Settings

DateOrder: TypeAlias = Literal["day first", "month first"]


class Column(Settings, frozen=True):
    """Where one of Railcast's columns comes from: sign × value in `unit`, plus offset."""

    header: str | list[str] = []  # noqa: RUF012 - any one of these; none for the usual headers
    unit: str | None = None
    sign: Literal[1, -1] = 1
    offset: float = 0.0  # in Railcast's unit

    @property
    def headers(self) -> list[str]:
        return [self.header] if isinstance(self.header, str) else self.header


class Layout(Settings, frozen=True):
    """How axles that are numbered along the train, from 1, fall into bogies and cars."""

    axles_per_bogie: Annotated[int, Meta(ge=1)] = 2
    bogies_per_car: Annotated[int, Meta(ge=1)] = 2


class FileSettings(Settings, frozen=True):
    mapping: Preset | None = None  # settings like these for a known export; ours override them
    encoding: str | None = None  # UTF-8 unless named
    columns: dict[str, str | list[str] | Column] = {}  # noqa: RUF012
    decimal: Literal[".", ","] | None = None
    dates: DateOrder | None = None
    missing: tuple[str | float, ...] = ()  # beside the usual spellings of a missing value
    sheet: str | None = None
    skip_bad_rows: bool = False
    layout: Layout | None = None

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"unknown encoding `{self.encoding}`") from None
        for name in self.columns:
            _check(name, self.column(name))

    def column(self, name: str) -> Column:
        column = self.columns.get(name, [])
        return column if isinstance(column, Column) else Column(header=column)

    def with_mapping(self) -> "FileSettings":
        """These settings, laid over those of their mapping."""
        if not self.mapping:
            return self
        base = self.mapping.load(FileSettings)
        columns = dict(base.columns)
        for name in self.columns:
            ours = self.column(name)
            columns[name] = replace(ours, header=ours.header or base.column(name).header)
        given = {key: value for key, value in asdict(self).items() if value}
        return replace(base, **given | {"columns": columns})


def _check(name: str, column: Column) -> None:
    fields = all_fields()
    if name not in fields:
        hint = "".join(f" (did you mean `{near}`?)" for near in get_close_matches(name, fields, 1))
        raise ValueError(f"unknown column `{name}`{hint}")
    units = units_like(fields[name].unit)
    if column.unit is not None and parse_unit(column.unit) not in units:
        raise ValueError(f"`{name}` cannot be in `{column.unit}`; units: {', '.join(units) or '-'}")
