"""Messages that wait on disk for the link, in SQLite, which keeps them whole through any crash."""

import shutil
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from railcast.errors import StateError

FORMAT = 1

# Left free for the recorder, and for SQLite, which needs room even to delete.
RESERVE_BYTES = 64 * 2**20

_PRAGMAS = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;  -- vehicles are switched off at the breaker
PRAGMA secure_delete = OFF;
PRAGMA journal_size_limit = 8000000;
BEGIN EXCLUSIVE; COMMIT;  -- take the lock now, not at the first letter
"""
_TABLES = f"""
BEGIN;
CREATE TABLE letters (id INTEGER PRIMARY KEY, stream TEXT, key TEXT, value BLOB);
CREATE TABLE marks (vehicle TEXT PRIMARY KEY, run TEXT, samples INTEGER);
PRAGMA user_version = {FORMAT};
COMMIT;
"""

Mark = tuple[str, str, int]
"""A vehicle, its run, and how many of the run's samples the spool has taken."""


class Letter(NamedTuple):
    """A message on its way to the workers."""

    stream: Literal["samples", "readings"]
    key: str
    value: bytes


class Spool:
    """A queue in one file, which one process holds at a time. Its threads may share it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()
        with self._errors():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(path, timeout=1, check_same_thread=False)
        try:
            self._prepare()
        except StateError:
            self._db.close()
            raise

    def __len__(self) -> int:
        with self._transaction() as db:
            return int(db.execute("SELECT count(*) FROM letters").fetchone()[0])

    def add(self, letters: Sequence[Letter], mark: Mark | None = None) -> None:
        """Keep the letters and the mark: all of them or, if this raises, none."""
        with self._transaction() as db:
            needed = RESERVE_BYTES + 2 * sum(len(letter.value) for letter in letters)  # log, file
            if shutil.disk_usage(self.path).free < needed:
                raise StateError(f"{self.path}: the disk is full; what was spooled before is kept")
            db.executemany("INSERT INTO letters VALUES (NULL, ?, ?, ?)", letters)
            if mark:
                db.execute("REPLACE INTO marks VALUES (?, ?, ?)", mark)

    def taken(self, vehicle: str, run: str) -> int:
        with self._transaction() as db:
            query = "SELECT total(samples) FROM marks WHERE vehicle = ? AND run = ?"
            return int(db.execute(query, (vehicle, run)).fetchone()[0])

    def oldest(self, count: int) -> list[Letter]:
        with self._transaction() as db:
            query = "SELECT stream, key, value FROM letters ORDER BY id LIMIT ?"
            return [Letter(*row) for row in db.execute(query, (count,))]

    def remove(self, count: int) -> None:
        """Forget the oldest letters."""
        with self._transaction() as db:
            query = "DELETE FROM letters WHERE id IN (SELECT id FROM letters ORDER BY id LIMIT ?)"
            db.execute(query, (count,))
            if not db.execute("SELECT 1 FROM letters LIMIT 1").fetchone():
                db.executescript("PRAGMA incremental_vacuum")  # give a long outage's room back

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def _prepare(self) -> None:
        with self._transaction() as db:
            [found] = db.execute("PRAGMA user_version").fetchone()
            if found > FORMAT:
                raise StateError(f"{self.path} has format {found}; this release reads {FORMAT}")
            db.executescript(_PRAGMAS if found else _PRAGMAS + _TABLES)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._errors(), self._db:
            yield self._db

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StateError(f"{self.path}: {error.strerror}") from error
        except sqlite3.Error as error:
            held = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
            cause = "another sender is using this spool" if held else error
            raise StateError(f"{self.path}: {cause}") from error
