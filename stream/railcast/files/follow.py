"""Reading a file that is still being written."""

import os
import time
import weakref
from collections.abc import Iterator
from pathlib import Path

from railcast.errors import InputError

POLL_S = 0.05
_WITNESS_BYTES = 4096


class Stopped(InputError):
    """The caller stopped following; the run has not ended."""


class Follow:
    """The caller's hold on a followed file. Signal handlers and other threads may use it."""

    def __init__(self) -> None:
        self.replaced = False  # the run ended because its file was truncated or replaced
        self._stopping = self._finishing = False
        self._files: dict[Path, _HeldFile] = {}

    def stop(self) -> None:
        """Stop reading and leave the run open, so that following it again resumes it."""
        self._stopping = True

    def finish(self) -> None:
        """Read what has been written, and end the run there."""
        self._finishing = True

    def forget(self) -> None:
        """Let go of the files, to follow whatever now has their names."""
        self._files, self.replaced = {}, False

    def read(self, path: Path, sizes: Iterator[int]) -> Iterator[bytes]:
        """The bytes of the file that `path` named when first read, until the run ends."""
        while path not in self._files and not path.exists():
            self._stopping |= self._finishing  # there is no run to finish
            self._raise_if_stopped(path)
            time.sleep(POLL_S)
        if path not in self._files:
            self._files[path] = _HeldFile(path)
        file, offset = self._files[path], 0
        while True:
            self._raise_if_stopped(path)
            # Looked at before the read, so that the old file's last rows are not lost.
            finishing, moved = self._finishing, file.has_lost_its_name()
            data = file.read(offset, next(sizes))
            if data:
                offset += len(data)
                yield data
            elif finishing or moved or data is None:
                self.replaced |= moved or data is None
                return
            else:
                time.sleep(POLL_S)

    def _raise_if_stopped(self, path: Path) -> None:
        if self._stopping:
            raise Stopped(f"{path}: stopped while waiting for samples")


class _HeldFile:
    """An open file, which stays readable when another takes its name."""

    def __init__(self, path: Path) -> None:
        self._path, self._file = path, path.open("rb", buffering=0)
        weakref.finalize(self, self._file.close)
        self._end, self._ending = 0, b""  # of all that has been read

    def read(self, offset: int, size: int) -> bytes | None:
        """None once the file is overwritten. Its size would miss one that has grown again."""
        self._file.seek(offset)
        data = self._file.read(size)
        self._file.seek(self._end - len(self._ending))
        if self._file.read(len(self._ending)) != self._ending:
            return None
        if offset + len(data) > self._end:
            self._ending = (self._ending + data[self._end - offset :])[-_WITNESS_BYTES:]
            self._end = offset + len(data)
        return data

    def has_lost_its_name(self) -> bool:
        try:
            return not os.path.samestat(os.fstat(self._file.fileno()), self._path.stat())
        except FileNotFoundError:
            return True
