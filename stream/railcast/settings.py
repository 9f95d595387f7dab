"""TOML files read into checked structs: the config, and the profiles and mappings it names."""

import tomllib
from pathlib import Path
from typing import TypeVar

import msgspec

from railcast.errors import ConfigError

PRESETS = Path(__file__).parent / "presets"

T = TypeVar("T")


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of a TOML file. An unknown key is an error, so that a typo cannot pass."""


class Preset(str):
    """The name of a TOML file that ships with Railcast, or the path of the user's own."""

    @property
    def is_shipped(self) -> bool:
        return not Path(self).suffix

    def load(self, schema: type[T]) -> T:
        if not self.is_shipped:
            return load_toml(Path(self), schema)
        names = sorted(path.stem for path in PRESETS.glob("*.toml"))
        if self not in names:
            raise ConfigError(f"no preset {self!r}: give a .toml file or one of {', '.join(names)}")
        return load_toml(PRESETS / f"{self}.toml", schema)


def load_toml(path: Path, schema: type[T]) -> T:
    """Read `path` as `schema`. Paths in the file count from its folder."""

    def locate(kind: type, value: object) -> Path | Preset:
        if not isinstance(value, str):
            raise TypeError("Expected `str`")
        located = path.parent / Path(value).expanduser()
        if kind is Preset:
            return Preset(value if Preset(value).is_shipped else located)
        return located

    try:
        return msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), schema, dec_hook=locate)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path}: not UTF-8; save it as UTF-8") from error
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise ConfigError(f"{path}: {error}") from error
