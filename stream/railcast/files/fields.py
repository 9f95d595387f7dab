"""The columns that Railcast knows, as `presets/headers.toml` lists them."""

from collections.abc import Iterator
from functools import cache
from typing import Literal, TypeAlias

from msgspec.structs import replace

from railcast.settings import Preset, Settings

Job: TypeAlias = Literal["run", "readings"]

SIDES = {"left": ("left", "l", "lh", "左"), "right": ("right", "r", "rh", "右")}


class Field(Settings, frozen=True):
    headers: tuple[str, ...]
    unit: str | None = None  # none for text
    sided: bool = False
    typical: float = float("inf")
    most: float = float("inf")


@cache
def fields_of(job: Job) -> dict[str, Field]:
    listed = Preset("headers").load(dict[str, dict[str, Field]])
    return dict(
        each
        for name, field in (listed["both"] | listed[job]).items()
        for each in _with_sides(name, field)
    )


def all_fields() -> dict[str, Field]:
    return fields_of("run") | fields_of("readings")


def on_side(name: str, side: str) -> str:
    """`level_mm` on the left is `level_left_mm`."""
    return name.replace("_mm", f"_{side}_mm")


def sideless(name: str) -> str:
    return name.replace("_left", "").replace("_right", "")


def _with_sides(name: str, field: Field) -> Iterator[tuple[str, Field]]:
    yield name, field
    if field.sided:
        for side, words in SIDES.items():
            pairs = [(header, word) for header in field.headers for word in words]
            headers = (*(f"{a} {b}" for a, b in pairs), *(f"{b} {a}" for a, b in pairs))
            yield on_side(name, side), replace(field, headers=headers, sided=False)
