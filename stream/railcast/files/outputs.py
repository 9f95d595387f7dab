"""Writing results so that a failed run leaves the earlier ones whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

# What a spreadsheet would run as a formula.
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A scratch folder whose files move into `folder` once all of them have been written."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".unfinished-", dir=folder) as scratch:
        yield Path(scratch)
        for path in Path(scratch).iterdir():
            if path.is_file():
                path.replace(folder / path.name)


def write_csv(frame: pl.DataFrame, path: Path) -> None:
    """Write a table in which users' text stays text when a spreadsheet opens it."""
    text = pl.selectors.string().as_expr().str.replace(_FORMULA, "'$1")
    frame.with_columns(text).write_csv(path, datetime_format="%Y-%m-%dT%H:%M:%S%.f")
