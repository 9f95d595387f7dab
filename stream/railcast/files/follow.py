"""Reading a file that is still being written."""

import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from railcast.errors import InputError

POLL_S = 0.05
_WITNESS_BYTES = 256


class Stopped(InputError):
    """The caller stopped following; the run has not ended."""


class Follow:
    """The caller's hold on a followed file. Signal handlers and other threads may use it."""

    def __init__(self) -> None:
        self.replaced = False  # the run ended because its file was truncated or replaced
        self._stopping = self._finishing = False

    def stop(self) -> None:
        """Stop reading and leave the run open, so that following it again resumes it."""
        self._stopping = True

    def finish(self) -> None:
        """Read what has been written, and end the run there."""
        self._finishing = True

    def read(self, path: Path, sizes: Iterator[int]) -> Iterator[bytes]:
        """The bytes of `path` as they are written, until the run ends."""
        while not path.exists():
            self._stopping |= self._finishing  # there is no run to finish
            self._raise_if_stopped(path)
            time.sleep(POLL_S)
        with path.open("rb", buffering=0) as file:
            witness = b""
            while True:
                self._raise_if_stopped(path)
                # Looked at before the read, so that the old file's last rows are not lost.
                finishing, moved = self._finishing, _is_replaced(file, path)
                data = file.read(next(sizes))
                intact = _still_holds(file, witness + data)
                if data and intact:
                    witness = (witness + data[-_WITNESS_BYTES:])[-_WITNESS_BYTES:]
                    yield data
                elif finishing or moved or not intact:
                    self.replaced |= moved or not intact
                    return
                else:
                    time.sleep(POLL_S)

    def _raise_if_stopped(self, path: Path) -> None:
        if self._stopping:
            raise Stopped(f"{path}: stopped while waiting for samples")


def _is_replaced(file: BinaryIO, path: Path) -> bool:
    try:
        return not os.path.samestat(os.fstat(file.fileno()), path.stat())
    except FileNotFoundError:
        return True


def _still_holds(file: BinaryIO, latest: bytes) -> bool:
    """Whether the bytes last read are still there. Size alone misses a file that has regrown."""
    file.seek(-len(latest), os.SEEK_CUR)
    return file.read(len(latest)) == latest
