import gzip
import re

import polars as pl
import pytest
import xlsxwriter

from railcast.errors import InputError
from railcast.files import text
from railcast.files.run import open_run
from railcast.files.settings import FileSettings
from tests.files.exports import a_run, assert_same, read, samples_of, save

RUN = a_run()
CSV = RUN.write_csv()
HEADER, *ROWS = CSV.splitlines()


def lines(*rows):
    return "\n".join(rows) + "\n"


def with_line(number, row):
    return lines(HEADER, *ROWS[: number - 2], row, *ROWS[number - 1 :])


SAVED_AS = {
    "tabs": CSV.replace(",", "\t"),
    "bars": CSV.replace(",", "|"),
    "semicolons": CSV.replace(",", ";"),
    "decimal commas": CSV.replace(",", ";").replace(".", ","),
    "quoted decimal commas": RUN.write_csv(quote_style="always").replace(".", ","),
    "aligned with spaces": lines(*("  " + row.replace(",", "    ") for row in (HEADER, *ROWS))),
    "a header as a comment": "# " + CSV.replace(",", " "),
    "spaces after commas": CSV.replace(",", ", "),
    "Windows": "\ufeff" + CSV.replace("\n", "\r\n"),
    "old Mac": CSV.replace("\n", "\r"),
    "no last line end": CSV.rstrip(),
    "trailing separator": CSV.replace("\n", ",\n"),
    "trailing separator in the data alone": lines(HEADER, *(row + "," for row in ROWS)),
    "trailing separator in the header alone": lines(HEADER + ",", *ROWS),
    "remarks without a header": lines(HEADER + ",", *(row + ",ok" for row in ROWS)),
    "titles": 'sep=,\nSpeed and position by gauge\n"Track","Up main"\n\n' + CSV,
    "a row of units": lines(HEADER, "m,km/h,mm,mm,m/s^2", *ROWS),
    "blank rows": lines(HEADER, "", *ROWS[:9], "  ", *ROWS[9:], ",,,,", ""),
    "a footer": CSV + "End of export\n",
    "two exports end to end": lines(HEADER, *ROWS[:250], HEADER, *ROWS[250:]),
    "typographic minus": CSV.replace("-", "−"),
    "units in cells": CSV.replace("120.5", "120.5 km/h"),
    "remarks over two lines": lines(HEADER + ",note", *(row + ',"a,\nb"' for row in ROWS)),
    "headers in words": lines(
        "Distance,SPEED [Km/h], Left level ,Level R (mm),Body vertical", *ROWS
    ),
    "columns reversed": RUN.select(RUN.columns[::-1]),
    "gzip": gzip.compress(CSV.encode()),
}


@pytest.mark.parametrize("chunk_bytes", [4096, text.CHUNK_BYTES])
@pytest.mark.parametrize("way", SAVED_AS)
def test_a_run_as_people_save_it_has_the_same_samples_and_name(
    tmp_path, monkeypatch, way, chunk_bytes
):
    clean = open_run(save(tmp_path, CSV)).run
    monkeypatch.setattr(text, "CHUNK_BYTES", chunk_bytes)
    run = open_run(save(tmp_path, SAVED_AS[way]))
    assert_same(samples_of(run), RUN)
    assert run.run == clean
    assert run.fraction_read == 1


def test_parquet_workbooks_and_gzip_give_the_same_run_as_csv(tmp_path):
    RUN.write_parquet(tmp_path / "run.parquet")
    RUN.write_excel(tmp_path / "run.xlsx", position="B3")
    save(tmp_path, SAVED_AS["gzip"], "run.csv.gz")
    clean = open_run(save(tmp_path, CSV))
    for name in ("run.parquet", "run.xlsx", "run.csv.gz"):
        run = open_run(tmp_path / name)
        assert run.run == clean.run
        assert samples_of(run).equals(samples_of(clean))


def test_a_workbook_with_two_runs_needs_the_sheet_named(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "run.xlsx") as book:
        pl.DataFrame({"About": ["nothing"]}).write_excel(book, "Cover")
        RUN.write_excel(book, "Up")
        RUN.reverse().write_excel(book, "Down")
    with pytest.raises(InputError, match=r"2 sheets hold a run.*`sheet`"):
        open_run(path)
    assert_same(samples_of(open_run(path, FileSettings(sheet="Down"))), RUN.reverse())


def test_a_workbooks_own_numbers_keep_their_point_whatever_the_decimal_setting(tmp_path):
    RUN.write_excel(path := tmp_path / "run.xlsx")
    assert_same(samples_of(open_run(path, FileSettings(decimal=","))), RUN)


def test_another_encoding_is_read_only_when_the_config_names_it(tmp_path):
    with pytest.raises(InputError, match=r"not UTF-8.*encoding ="):
        read(tmp_path, CSV.encode("utf-16"))
    assert_same(read(tmp_path, CSV.encode("utf-16"), encoding="utf-16")[0], RUN)


@pytest.mark.parametrize("cell", ["", "NaN", "n/a", "NULL", "-", "#DIV/0!", "inf", "-9999", "ERR"])
def test_a_missing_value_is_nan(tmp_path, cell):
    samples, _ = read(tmp_path, with_line(302, f"99025,120.5,{cell},1,0"), missing=("ERR",))
    assert samples["level_left_mm"].is_nan().arg_true().to_list() == [300]


def test_the_config_can_name_a_number_that_means_missing(tmp_path):
    samples, _ = read(tmp_path, with_line(302, "99025,120.5,-99.0,1,0"), missing=(-99,))
    assert samples["level_left_mm"].is_nan().sum() == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "run.csv: the file is empty"),
        (HEADER, "run.csv: there are no rows of data"),
        (lines(*ROWS), "no header that names the columns"),
        ("Foo,Bar\n1,2\n", "no column for position_m among 'Foo', 'Bar'"),
        (with_line(302, "99025,120.5,1,0"), "line 302: 4 fields where 5 belong"),
        (with_line(302, "99025,120,5,1,1,0"), "line 302: 6 fields where 5 belong"),
        (CSV.replace(".", ","), "line 2: 10 fields where 5 belong"),
        (with_line(302, "99025,120,1O,1,0"), "line 302: '1O' in 'level_left_mm' is not a number"),
        (with_line(302, "٣+٣,120,1,1,0"), "line 302: '٣+٣' in 'position_m' is not a number"),
        (with_line(302, '99025,120,"1,1,0'), "line 302: a quotation mark is unclosed"),
        (CSV.replace("level_right", "level_left"), "could each be level_left_mm"),
        (gzip.compress(CSV.encode())[:-99], "gzip file is damaged"),
        (b"PAR1 and no more", "Parquet file is damaged"),
        (b"PK\x03\x04 and no more", "not a workbook"),
        ("x" * 2**21, "the line does not end"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_what_cannot_be_read_is_refused_with_its_place_and_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(tmp_path, content)


def test_an_absent_file_and_a_folder_are_refused_by_name(tmp_path):
    with pytest.raises(InputError, match=r"nowhere\.csv: No such file"):
        open_run(tmp_path / "nowhere.csv")
    with pytest.raises(InputError, match="a folder"):
        open_run(tmp_path)


@pytest.mark.parametrize("ending", ["99050,12", '"99050","12'])
def test_a_last_line_cut_short_is_dropped_with_a_note(tmp_path, ending):
    samples, notes = read(tmp_path, CSV + ending)
    assert_same(samples, RUN)
    assert "the last line, 402, is cut short" in notes


def test_bad_rows_can_be_skipped_and_then_leave_a_gap(tmp_path):
    samples, notes = read(tmp_path, with_line(302, "99025,120.5,1,0"), skip_bad_rows=True)
    assert_same(samples, RUN.filter(pl.col("position_m") != 99025))
    assert "wrong width skipped: 1 (first at line 302)" in notes
    assert "gaps or chainage jumps: 1 (first at 99024.75 m)" in notes


def test_single_precision_parquet_is_the_same_run(tmp_path):
    RUN.cast(pl.Float32).write_parquet(path := tmp_path / "run.parquet")
    run, clean = open_run(path, FileSettings(missing=(-99,))), open_run(save(tmp_path, CSV))
    assert run.run == clean.run
    assert samples_of(run).equals(samples_of(clean))
