import resource
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from railcast.errors import StateError
from railcast.kafka.spool import Letter, Spool


def letters(*numbers, size=1):
    return [Letter("samples", "V1", b"%d" % number * size) for number in numbers]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "new folder" / "spool.sqlite"


@pytest.fixture
def spool(path):
    with closing(Spool(path)) as opened:
        yield opened


def test_letters_leave_in_the_order_they_came_across_a_restart(spool, path):
    spool.add(letters(1, 2, 3), ("V1", "monday", 30))
    spool.remove(1)
    spool.close()

    with closing(Spool(path)) as again:
        again.add(letters(4))
        assert again.oldest(10) == letters(2, 3, 4)
        assert (again.taken("V1", "monday"), again.taken("V1", "tuesday")) == (30, 0)


WRITER = """
import itertools, pathlib, sys
from railcast.kafka.spool import Letter, Spool
spool = Spool(pathlib.Path(sys.argv[1]))
for n in itertools.count(spool.taken("V1", "run")):
    spool.add([Letter("samples", "V1", b"%9d" % n * 999)] * 2, ("V1", "run", n + 1))
    print(n + 1, flush=True)
"""


def test_a_kill_at_any_moment_keeps_what_was_accepted_and_no_half_of_the_rest(path):
    for delay_ms in range(0, 30, 3):
        with subprocess.Popen([sys.executable, "-c", WRITER, path], stdout=-1) as writer:
            first = writer.stdout.readline()
            time.sleep(delay_ms / 1000)
            writer.kill()
            accepted = int((first + writer.stdout.read()).split()[-1])

        with closing(Spool(path)) as spool:
            taken = spool.taken("V1", "run")
            numbers = [int(letter.value[-9:]) for letter in spool.oldest(10**6)]
        assert taken >= accepted
        assert numbers == sorted([*range(taken)] * 2)


def test_a_second_process_is_turned_away(spool, path):
    second = subprocess.run([sys.executable, "-c", WRITER, path], capture_output=True, text=True)

    assert "another sender is using this spool" in second.stderr
    assert len(spool) == 0


def test_a_nearly_full_disk_takes_no_more_but_can_still_be_emptied(spool, monkeypatch):
    spool.add(letters(1, 2))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2**20))

    with pytest.raises(StateError, match="the disk is full"):
        spool.add(letters(3))
    spool.remove(1)
    assert spool.oldest(10) == letters(2)


def test_a_write_that_fails_half_way_changes_nothing(spool):
    spool.add(letters(1), ("V1", "run", 1))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**22, limits[1]))
    try:
        with pytest.raises(StateError, match=r"spool\.sqlite: disk I/O error"):
            spool.add(letters(*range(9), size=2**20), ("V1", "run", 10))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    assert (spool.oldest(10), spool.taken("V1", "run")) == (letters(1), 1)


def test_an_emptied_spool_gives_its_room_back(spool, path):
    spool.add(letters(*range(9), size=2**20))
    spool.remove(9)
    spool.close()

    assert path.stat().st_size < 2**16


def test_a_spool_from_a_newer_release_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "spool")) as newer:
        newer.execute("PRAGMA user_version = 2")

    with pytest.raises(StateError, match="has format 2"):
        Spool(tmp_path / "spool")


def test_another_kind_of_file_is_refused_and_left_as_it_was(tmp_path):
    other = tmp_path / "run.csv"
    other.write_text("position_m\n0.0\n")

    with pytest.raises(StateError, match=r"run\.csv: file is not a database"):
        Spool(other)
    assert other.read_text() == "position_m\n0.0\n"
