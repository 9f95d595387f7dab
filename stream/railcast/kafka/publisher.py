"""What a vehicle or a trackside station sends with."""

import logging
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

import msgspec
import numpy as np
import polars as pl

from railcast.errors import InputError
from railcast.kafka.courier import Courier
from railcast.kafka.link import Link
from railcast.kafka.messages import decode_readings, decode_samples, encode_readings, encode_samples
from railcast.kafka.settings import KafkaSettings
from railcast.kafka.spool import Letter, Spool
from railcast.ride.samples import POSITION, Block, Run

VALUES_PER_MESSAGE = 32_000  # as JSON, at its wordiest, these fit in a message
POLL_S = 0.05

log = logging.getLogger(__name__)


class Publisher:
    """Sends samples and readings. When a call returns, Kafka has them; if not, it raises.

    >>> with Publisher(KafkaSettings(broker="depot:9092")) as publisher:
    ...     publisher.send_block(Run("car-7", "monday"), block)
    """

    def __init__(self, settings: KafkaSettings, *, binary: bool = True) -> None:
        self._settings = settings
        self._binary = binary
        self._resources = ExitStack()
        self._link: Link | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def send_block(self, run: Run, block: Block) -> None:
        """Send the next samples of a run. Set `last` on its final block, which may be empty."""
        self._post(self._letters(run, block))

    def send_readings(self, readings: pl.DataFrame) -> None:
        """Send a table with the columns of `railcast.wheels.readings.READINGS`."""
        letters = [Letter("readings", *message) for message in encode_readings(readings)]
        _refuse_as_a_worker_would("readings", decode_readings, [each.value for each in letters])
        self._post(letters)

    def close(self) -> None:
        self._link = None
        self._resources.close()

    def _letters(self, run: Run, block: Block) -> list[Letter]:
        _check(run, block)
        pieces = block.pieces(VALUES_PER_MESSAGE // len(block.channels))
        messages = [encode_samples(run, piece, binary=self._binary) for piece in pieces]
        _refuse_as_a_worker_would(f"run {run.name!r}", decode_samples, messages[:1])
        return [Letter("samples", run.vehicle, message) for message in messages]

    def _post(self, letters: list[Letter]) -> None:
        self._link = self._link or self._resources.enter_context(closing(Link(self._settings)))
        try:
            list(self._link.send(letters))
        except BaseException:
            self.close()  # or what is unconfirmed would still go, at some later time
            raise


class SpoolingPublisher(Publisher):
    """For a link that comes and goes. When a call returns, its data is in the file `spool`.

    A thread sends from there, in order, beginning with what an earlier process left.
    """

    def __init__(self, settings: KafkaSettings, spool: Path, *, binary: bool = True) -> None:
        super().__init__(settings, binary=binary)
        self._spool = self._resources.enter_context(closing(Spool(spool)))
        self._resources.callback(self._warn_of_leftovers)
        self._courier = Courier(self._spool, settings)
        self._resources.callback(self._courier.stop)

    @property
    def waiting(self) -> int:
        """How many messages Kafka does not have yet."""
        return len(self._spool)

    def resume(self, run: Run, blocks: Iterable[Block]) -> None:
        """Send a run that is read from its start, but for what this spool has already taken."""
        identity, taken = "", 0
        for block in blocks:
            if not identity:
                identity = _identity(run, block)
                taken = self._spool.taken(run.vehicle, identity)
            new = block.cut(max(taken - block.start, 0))
            if len(new) or new.last:
                mark = (run.vehicle, identity, 0 if new.last else new.stop)
                self._spool.add(self._letters(run, new), mark)
                self._courier.call()

    def flush(self) -> None:
        """Wait, however long it takes, until Kafka has everything."""
        while self._spool.oldest(1):
            time.sleep(POLL_S)

    def _post(self, letters: list[Letter]) -> None:
        self._spool.add(letters)
        self._courier.call()

    def _warn_of_leftovers(self) -> None:
        if count := self.waiting:
            log.warning("%d messages wait in %s for the next start", count, self._spool.path)


def _identity(run: Run, first: Block) -> str:
    """With its first sample, so that other data under the same name is not passed over."""
    sample = {name: values[:1].tolist() for name, values in first.channels.items()}
    return msgspec.json.encode((run, sample), order="sorted").decode()


def _check(run: Run, block: Block) -> None:
    if POSITION not in block.channels or not np.isfinite(block.channels[POSITION]).all():
        raise InputError(f"run {run.name!r}: every sample needs a finite {POSITION}")
    if any(values.shape != (len(block),) for values in block.channels.values()):
        raise InputError(f"run {run.name!r}: the channels differ in length")


def _refuse_as_a_worker_would(
    what: str, decode: Callable[[bytes], object], messages: list[bytes]
) -> None:
    """The sender can mend a bad message; on the rejected topic it may lie unseen."""
    try:
        for message in messages:
            decode(message)
    except InputError as error:
        raise InputError(f"{what}: {error}") from error
