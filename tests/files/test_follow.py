from concurrent.futures import ThreadPoolExecutor
from threading import Timer

import polars as pl
import pytest

from railcast.errors import InputError
from railcast.files.follow import Follow, Stopped
from railcast.files.run import open_run
from railcast.ride.samples import join
from tests.files.exports import a_run, assert_same, samples_of, save

RUN = a_run(900)
LINES = RUN.write_csv().splitlines(keepends=True)


@pytest.fixture
def follow():
    follow = Follow()
    watchdog = Timer(30, follow.stop)
    watchdog.start()
    yield follow
    watchdog.cancel()


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def test_new_rows_come_at_once_and_a_half_written_line_waits_for_its_end(tmp_path, follow):
    path = save(tmp_path, "".join(LINES[:301]) + LINES[301][:-3])
    blocks = open_run(path, follow=follow).blocks()
    assert next(blocks).stop == 300
    append(path, LINES[301][-3:])
    assert_same(pl.DataFrame(next(blocks).channels), RUN[300])


@pytest.mark.parametrize("step", [0.25, 0.3048])
def test_a_followed_run_is_the_same_as_the_whole_file(tmp_path, follow, step):
    text = a_run(900, step=step).write_csv()
    path = tmp_path / "run.csv"
    with ThreadPoolExecutor() as pool:
        opening = pool.submit(open_run, path, follow=follow)  # before the file exists
        append(path, text[:12_345])
        run = opening.result()
    blocks = run.blocks()
    seen = [next(blocks)]
    for start in range(12_345, len(text) - 7_001, 7_001):
        append(path, text[start : start + 7_001])
        seen.append(next(blocks))
    append(path, text[start + 7_001 :])
    follow.finish()
    followed, whole = join([*seen, *blocks]), open_run(path)
    assert followed.last
    assert run.run == whole.run
    assert pl.DataFrame(followed.channels).equals(samples_of(whole))


def test_a_stop_leaves_the_run_open(tmp_path, follow):
    blocks = open_run(save(tmp_path, RUN), follow=follow).blocks()
    assert not next(blocks).last
    follow.stop()
    assert list(blocks) == []


def test_a_stop_ends_the_wait_for_the_first_rows(tmp_path, follow):
    Timer(0.1, follow.stop).start()
    with pytest.raises(Stopped):
        open_run(save(tmp_path, RUN[:5]), follow=follow)


@pytest.mark.parametrize(
    "disturb",
    [
        lambda path: path.write_text(""),
        lambda path: a_run(2000, seed=1).write_csv(path),
        lambda path: save(path.parent, RUN, "new.csv").replace(path),
        lambda path: path.unlink(),
    ],
    ids=["truncated", "written afresh and longer", "replaced", "removed"],
)
def test_the_run_ends_when_its_file_does(tmp_path, follow, disturb):
    run = open_run(path := save(tmp_path, RUN), follow=follow)
    blocks = run.blocks()
    next(blocks)
    disturb(path)
    assert [(block.stop, block.last) for block in blocks] == [(900, True)]
    assert follow.replaced
    assert "truncated or replaced" in run.notes[-1]


def test_a_file_rotated_after_opening_is_still_the_one_that_is_read(tmp_path, follow):
    run = open_run(path := save(tmp_path, RUN), follow=follow)
    save(tmp_path, a_run(seed=1), "new.csv").replace(path)
    assert_same(samples_of(run), RUN)
    assert follow.replaced


def test_a_file_overwritten_after_opening_lends_the_run_none_of_its_rows(tmp_path, follow):
    run = open_run(path := save(tmp_path, RUN), follow=follow)
    a_run(2000, seed=1).write_csv(path)
    assert [(block.stop, block.last) for block in run.blocks()] == [(0, True)]


def test_a_file_replaced_before_its_first_rows_is_awaited_again(tmp_path, follow):
    path = save(tmp_path, "stale\n")
    Timer(0.2, save(tmp_path, RUN, "new.csv").replace, [path]).start()
    run = open_run(path, follow=follow)
    follow.finish()
    assert_same(samples_of(run), RUN)


def test_a_garbled_line_is_a_gap_and_an_unended_one_is_never_read(tmp_path, follow):
    path = save(tmp_path, "".join([*LINES[:301], "990,1\n", *LINES[302:]])[:-2])
    follow.finish()
    assert_same(samples_of(open_run(path, follow=follow)), pl.concat([RUN[:300], RUN[301:-1]]))


def test_only_plain_text_can_be_followed(tmp_path):
    RUN.write_parquet(path := tmp_path / "run.parquet")
    with pytest.raises(InputError, match="only a plain text file"):
        open_run(path, follow=True)
