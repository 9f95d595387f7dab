"""Writing results, so that a failed run leaves the earlier ones whole."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import polars as pl
from msgspec import inspect

from railcast.alerts import Alert

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"  # what a spreadsheet would run
_DTYPES: dict[type[inspect.Type], pl.DataType] = {
    inspect.BoolType: pl.Boolean(),
    inspect.IntType: pl.Int64(),
    inspect.FloatType: pl.Float64(),
    inspect.DateType: pl.Date(),
    inspect.DateTimeType: pl.Datetime(),
}


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A scratch folder whose files move into `folder` once all of them have been written."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".unfinished-", dir=folder) as scratch:
        yield Path(scratch)
        for path in Path(scratch).iterdir():
            if path.is_file():
                path.replace(folder / path.name)


def tabulate(rows: Sequence[msgspec.Struct], kind: type[msgspec.Struct]) -> pl.DataFrame:
    """Structs as a table, which has all its columns even when it has no rows."""
    schema = {field.name: _dtype(field.type) for field in msgspec.structs.fields(kind)}
    return pl.DataFrame(list(map(msgspec.structs.astuple, rows)), schema, orient="row")


def write_csv(frame: pl.DataFrame, path: Path) -> None:
    """Write a table in which users' text stays text when a spreadsheet opens it."""
    text = pl.selectors.string().as_expr().str.replace(_FORMULA, "'$1")
    frame.with_columns(text).write_csv(path, datetime_format="%Y-%m-%dT%H:%M:%S%.f")


def write_alerts(alerts: Sequence[Alert], table: pl.DataFrame, folder: Path) -> None:
    (folder / "alerts.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(alerts))
    write_csv(table.drop("format"), folder / "alerts.csv")


def _dtype(annotation: object) -> pl.DataType:
    kind = inspect.type_info(annotation)
    if isinstance(kind, inspect.UnionType):  # with None
        kind = kind.types[0]
    return _DTYPES.get(type(kind), pl.String())
