"""What commands print: results on standard output; notes and progress on standard error."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

import msgspec
from rich.console import Console
from rich.progress import Progress as Bar
from rich.table import Column, Table
from rich.text import Text

from railcast.alerts import Alert, RideAlert
from railcast.common import Progress
from railcast.report.cells import cell

if TYPE_CHECKING:
    import polars as pl

_COLOURS = {"info": "cyan", "warning": "yellow", "critical": "bold red"}
_CONTROLS = dict.fromkeys([*range(32), *range(127, 160)], " ")
_PIPE_WIDTH = 200  # a pipe has no edge to fold a table at


def say(text: str) -> None:
    _console().print(_plain(text), soft_wrap=True)


def heading(text: str) -> None:
    _console().print(Text("\n") + _plain(text, "bold"), soft_wrap=True)


def note(*notes: str) -> None:
    for text in notes:
        _console(stderr=True).print(_plain(f"note: {text}"), style="yellow", soft_wrap=True)


def show_json(objects: Iterable[object]) -> None:
    sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(objects))
    sys.stdout.flush()


def show_alert(alert: Alert) -> None:
    """One line, as an alert happens."""
    label = alert.severity if alert.state == "firing" else alert.state
    text = f"{alert.vehicle}: {alert.summary}" if isinstance(alert, RideAlert) else alert.summary
    line = Text.assemble((f"{label:<9}", _COLOURS.get(label, "green")), _plain(text))
    _console().print(line, soft_wrap=True)


def show_table(frame: "pl.DataFrame", title: str = "") -> None:
    columns = [
        Column(_plain(name), justify="right" if dtype.is_numeric() else "left", overflow="fold")
        for name, dtype in frame.schema.items()
    ]
    table = Table(*columns, box=None, pad_edge=False)
    for row in frame.iter_rows():
        table.add_row(*(_plain(cell(value), _COLOURS.get(str(value), "")) for value in row))
    if title:
        heading(title)
    if frame.height:
        _console().print(table)


def show_results(tables: Mapping[str, "pl.DataFrame"], findings: list[str], *, json: bool) -> None:
    for title, frame in tables.items():
        if json:
            show_json({"table": title, **row} for row in frame.iter_rows(named=True))
        elif frame.height:
            show_table(frame, title)
    note(*findings)


@contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    console = _console(stderr=True)
    with Bar(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=1)
        yield lambda fraction: bar.update(task, completed=fraction)


def _plain(text: str, style: str = "") -> Text:
    """Users' text stays text: it is neither markup nor a terminal escape."""
    return Text(text.translate(_CONTROLS), style)


def _console(stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    return Console(file=stream, highlight=False, width=None if stream.isatty() else _PIPE_WIDTH)
