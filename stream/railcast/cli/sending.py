"""`send ride`: a whole file at once, or a growing one through a spool."""

import hashlib
import os
import signal
from pathlib import Path
from typing import Any

from railcast.cli import terminal
from railcast.config import Config
from railcast.errors import InputError
from railcast.files.follow import Follow, Stopped
from railcast.files.run import RunFile, open_run
from railcast.kafka.messages import MAX_CHANNELS
from railcast.kafka.publisher import Publisher, SpoolingPublisher
from railcast.kafka.settings import KafkaSettings
from railcast.ride.samples import SPEED


def send_run(files: list[Path], config: Config, names: dict[str, Any], binary: bool) -> None:
    source, sent = _open(files, config, names), 0
    with (
        Publisher(config.kafka, binary=binary) as publisher,
        terminal.progress_bar("Sending") as bar,
    ):
        for block in source.blocks():
            publisher.send_block(source.run, block)
            sent += len(block)
            bar(source.fraction_read)
    terminal.say(f"Sent {sent:,} samples of {source.run.vehicle}, run {source.run.name}.")
    terminal.note(*source.notes)


def follow_runs(
    files: list[Path], config: Config, names: dict[str, Any], spool: Path | None, binary: bool
) -> None:
    """When the recorder starts its file afresh, a new run begins, unless the run was named."""
    spool = spool or _default_spool(config.kafka, names["vehicle"] or files[0].absolute())
    with SpoolingPublisher(config.kafka, spool, binary=binary) as publisher:
        while _follow_run(files, config, names, publisher):
            if names["run"]:
                publisher.flush()
                return


def _follow_run(
    files: list[Path], config: Config, names: dict[str, Any], publisher: SpoolingPublisher
) -> bool:
    follow = Follow()
    signal.signal(signal.SIGINT, lambda *_: follow.finish())
    signal.signal(signal.SIGTERM, lambda *_: follow.stop())
    try:
        source = _open(files, config, names | {"follow": follow})
        terminal.say(f"Sending {source.run.vehicle}, run {source.run.name}.")
        publisher.resume(source.run, source.blocks())
        terminal.note(*source.notes)
    except Stopped:
        return False
    finally:  # all that was read is in the spool, so a further signal may end the process
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, signal.SIG_DFL)
    return follow.replaced


def _open(files: list[Path], config: Config, options: dict[str, Any]) -> RunFile:
    """With every numeric column that fits, since only the workers know what their models take."""
    source = open_run(files, config.files, **options)
    if len(source.channels) > MAX_CHANNELS:
        terminal.note(f"over {MAX_CHANNELS} channels, so only Railcast's own columns are sent")
        source = open_run(files, config.files, **options, channels=())
    if SPEED not in source.channels:
        raise InputError(f"{files[0]}: there is no speed column; give --speed")
    return source


def _default_spool(kafka: KafkaSettings, sender: object) -> Path:
    """One for each sender and destination, so that what waits for one never goes to another."""
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    name = hashlib.sha256(f"{kafka.broker} {kafka.prefix} {sender}".encode()).hexdigest()[:16]
    return state / "railcast" / f"spool-{name}.sqlite"
