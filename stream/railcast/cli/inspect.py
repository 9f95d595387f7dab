"""`railcast inspect`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from railcast.cli.options import ConfigFile, Model, configure


def inspect(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="A run, or wheel readings.")],
    config_file: ConfigFile = None,
    model: Model = None,
) -> None:
    """Show what is understood of a file, and a config to start from for the rest."""
    from railcast.cli.terminal import note, say, show_table
    from railcast.files.columns import Unmapped
    from railcast.files.inspection import inspect_files
    from railcast.ride.model import RideModel

    config = configure(config_file)
    inspection = inspect_files(files, config.files, RideModel(model or config.ride.model).card)
    for name, columns in inspection.columns.items():
        show_table(columns, name)
    for line in ("", *inspection.findings, *inspection.notes):
        say(line)
    if inspection.config:
        for line in ("", "# A config to start from:", *inspection.config.splitlines()):
            say(line)
    if isinstance(inspection.problem, Unmapped):  # the config above is the answer to it
        note(str(inspection.problem))
    elif inspection.problem:
        raise inspection.problem
