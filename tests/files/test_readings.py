import re
from datetime import date, datetime, time

import polars as pl
import pytest
import xlsxwriter

from railcast.errors import InputError
from railcast.files.readings import read_readings
from railcast.files.settings import FileSettings, Layout
from railcast.wheels.readings import READINGS
from tests.files.exports import read_wheels, save

HEADER = "time,train,axle,side,diameter_mm\n"


def dated(*times):
    return HEADER + "".join(f'"{time}",T1,1,L,830\n' for time in times)


def sized(*cells, header="diameter_mm", separator=","):
    rows = [f"time,train,axle,side,{header}".split(",")]
    rows += [["2024-01-31", "T1", "1", "L", cell] for cell in cells]
    return "".join(separator.join(row) + "\n" for row in rows)


def test_a_depots_own_spellings_need_no_config(tmp_path):
    readings = read_wheels(
        tmp_path,
        "Wheel report\n\nDate;TrainID;Car No.;Axle;Side;Wheel Diameter (in);QR;Odometer\n"
        "31.01.2024;007;2.0;L9-R9;LH;33;9,5;12.345\n"
        "01.02.2024;007;2;L9-R9; r ;33,5;n/a;1 234 567\n",
    ).readings
    assert readings.schema == READINGS
    assert readings["time", "train", "car", "axle", "side", "qr_mm", "odometer_km"].rows() == [
        (datetime(2024, 1, 31), "007", "2", "L9-R9", "left", 9.5, 12_345),
        (datetime(2024, 2, 1), "007", "2", "L9-R9", "right", None, 1_234_567),
    ]
    assert readings["diameter_mm"].to_list() == pytest.approx([838.2, 850.9])


def test_left_and_right_in_columns_become_a_row_each(tmp_path):
    text = "time,train,axle,Diameter L,Right diameter,qR LH\n2024-01-31,T1,1,830,831,9\n"
    readings = read_wheels(tmp_path, text).readings
    assert readings["side", "diameter_mm", "qr_mm"].rows() == [
        ("left", 830, 9),
        ("right", 831, None),
    ]


@pytest.mark.parametrize(
    ("cell", "meant"),
    [
        *((cell, "2024-01-31") for cell in ("2024/1/31", "20240131", "31.01.24", "1/31/2024")),
        *((cell, "2024-01-31") for cell in ("31-Jan-24", "January 31, 2024", "2024年1月31日")),
        ("45322.75", "2024-01-31 18:00"),
        ("1706724000", "2024-01-31 18:00"),
        ("31/01/2024 6:00:00 PM", "2024-01-31 18:00"),
        ("1/31/2024 12:05 AM", "2024-01-31 00:05"),
        ("2024-01-31T14:30:00-03:30", "2024-01-31 18:00"),
        ("2024-01-31T18:00:00.5Z", "2024-01-31 18:00:00.5"),
        ("05.05.2024", "2024-05-05"),
    ],
)
def test_dates_are_read_as_people_and_spreadsheets_write_them(tmp_path, cell, meant):
    assert read_wheels(tmp_path, dated(cell)).readings["time"][0] == datetime.fromisoformat(meant)


def test_day_and_month_are_settled_by_any_row_or_the_config_and_never_guessed(tmp_path):
    late = read_wheels(tmp_path, dated(*["01/02/2024"] * 5000, "01/13/2024"))
    assert late.readings["time"][0] == datetime(2024, 1, 2)
    told = read_wheels(tmp_path, dated("01.02.2024"), dates="day first")
    assert told.readings["time"][0] == datetime(2024, 2, 1)
    with pytest.raises(InputError, match=r"'01\.02\.2024'.*dates = "):
        read_wheels(tmp_path, dated(*["2024-01-31"] * 5000, "01.02.2024"))
    with pytest.raises(InputError, match="line 3: '01/13/2024' in 'time' is not day first"):
        read_wheels(tmp_path, dated("13/01/2024", "01/13/2024"))


def test_a_decimal_mark_is_never_guessed(tmp_path):
    text = sized("830.125", "830.250", separator=";")
    with pytest.raises(InputError, match=r"line 2: '830\.125'.*set decimal"):
        read_wheels(tmp_path, text)
    assert read_wheels(tmp_path, text, decimal=".").readings["diameter_mm"][0] == 830.125


def test_slips_zeros_and_sentinels_are_set_aside_and_listed(tmp_path):
    cells = ["29.9", "2.99", "0", "-999", "3O.1", "30", "31", ""]
    file = read_wheels(tmp_path, sized(*cells, header="Flange thickness"))
    assert file.readings["flange_thickness_mm"].drop_nulls().to_list() == [29.9, 30, 31]
    assert file.set_aside["row", "value", "reason"].rows() == [
        (3, "2.99", "cannot be flange_thickness_mm"),
        (4, "0", "stands for no reading"),
        (5, "-999", "stands for no reading"),
        (6, "3O.1", "is not a number"),
    ]
    assert "(first at line 3, '2.99')" in file.notes[0]


def test_a_row_that_names_no_wheel_or_day_is_set_aside(tmp_path):
    file = read_wheels(tmp_path, dated("2024-01-31", "2024-02-30") + "2024-01-31,T1,1,X,830\n")
    assert len(file.readings) == 1
    assert file.set_aside["row", "column"].rows() == [(3, "time"), (4, "side")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (sized("33.1", "33.0"), 'set unit = "in" or "cm" under [files.columns.diameter_mm]'),
        (sized(*["worn"] * 9), "line 2: 'worn' in 'diameter_mm' is not a number"),
        (dated("Monday"), "line 2: 'Monday' in 'time' is not a date"),
        ("time,train,axle,qr\n2024-01-31,T1,1,9\n", "no column for side"),
        ("time,train,axle,side,qr,sh L\n2024-01-31,T1,1,L,9,28\n", "for one side"),
    ],
    ids=["unit", "text", "dates", "side", "mixed sides"],
)
def test_a_whole_column_that_is_wrong_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_wheels(tmp_path, text)


def test_after_follows_before_on_one_day_as_a_turning(tmp_path):
    rows = "2024-01-31,T,1,L,Before,830\n2024-01-31,T,1,L,AFTER,825"
    text = "date,train,axle,side,state,diameter\n" + rows
    assert read_wheels(tmp_path, text).readings["turned"].to_list() == [False, True]


@pytest.mark.parametrize(
    "log",
    ["Turned on,Train,Axle\n2024-03-01,T1,1\n", "time,train,axle,turned\n2024-03-01,T1,1,yes\n"],
)
def test_a_lathe_log_turns_both_wheels(tmp_path, log):
    paths = [save(tmp_path, dated("2024-01-31"), "wheels.csv"), save(tmp_path, log, "lathe.csv")]
    assert read_readings(paths).readings["side", "diameter_mm", "turned"].rows() == [
        ("left", 830, False),
        ("left", None, True),
        ("right", None, True),
    ]


def test_the_layout_places_axles_that_are_numbered_along_the_train(tmp_path):
    text = HEADER + "".join(f"2024-01-31,T1,{axle},L,830\n" for axle in ("01", "A4", "L9-R9"))
    readings = read_wheels(tmp_path, text, layout=Layout()).readings
    assert readings["car", "bogie", "axle"].rows() == [
        ("1", "1", "01"),
        ("1", "2", "A4"),
        ("3", "1", "L9-R9"),
    ]
    with pytest.raises(InputError, match="line 5: '2-1' in 'axle' is not an axle number"):
        read_wheels(tmp_path, text + "2024-01-31,T1,2-1,L,830\n", layout=Layout())


def test_every_sheet_of_readings_is_read_and_the_others_are_noted(tmp_path):
    row = {
        "Date": date(2024, 1, 2),
        "Time": time(6, 30),
        "Axle": 1,
        "Side": "L",
        "Diameter": 830.125,
    }
    with xlsxwriter.Workbook(path := tmp_path / "depot.xlsx") as book:
        pl.DataFrame({"Diameter": [770], "QR": [6.5]}).write_excel(book, "Limits")
        for train in ("007", "7"):
            pl.DataFrame(row | {"Train": train}).write_excel(book, train)
    file = read_readings(path)
    assert file.readings["time", "train", "axle", "diameter_mm"].rows() == [
        (datetime(2024, 1, 2, 6, 30), train, "1", 830.125) for train in ("007", "7")
    ]
    assert "sheet 'Limits': skipped" in file.notes[0]
    assert "trains '007', '7' look alike" in file.notes[-1]


def test_a_workbooks_numbers_are_told_from_its_text(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "depot.xlsx") as book:
        book.add_worksheet("Empty")
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["time", "train", "axle", "side", "diameter", "odometer"])
        sheet.write_row(1, 0, ["2024-01-31", "T1", 1, "L", 830.125, "12.345"])
        sheet.write_row(2, 0, ["2024-01-31", "T1", 1, "R", 830.5, "12.345,5"])
    with pytest.raises(InputError, match=r"row 2: '12\.345' in 'odometer'.*set decimal"):
        read_readings(path)
    readings = read_readings(path, FileSettings(decimal=",")).readings
    assert readings["diameter_mm", "odometer_km"].rows() == [(830.125, 12_345), (830.5, 12_345.5)]


@pytest.mark.parametrize(("usual", "read"), [("830", None), ("1001", 999)])
def test_999_is_a_diameter_only_among_wheels_of_that_size(tmp_path, usual, read):
    assert read_wheels(tmp_path, sized(usual, usual, "999")).readings["diameter_mm"][2] == read


def test_axles_numbered_within_cars_are_refused_until_the_cars_are_named(tmp_path):
    rows = [
        f"2024-01-31,T1,{car},{axle},L,{diameter}\n"
        for car, diameter in enumerate((800, 830, 815, 838))
        for axle in (1, 2)
    ]
    text = "time,train,Wagen,axle,side,diameter_mm\n" + "".join(rows)

    with pytest.raises(InputError, match=r"different wheels go by one name.*car and bogie"):
        read_wheels(tmp_path, text)
    assert read_wheels(tmp_path, text, columns={"car": "Wagen"}).readings["car"].n_unique() == 4


def test_a_date_or_name_written_once_holds_for_the_rows_below_it(tmp_path):
    text = (
        "date,train,car,axle,side,qr_mm\n"
        "2024-01-31,T1,A,1,L,9\n,,,,R,9\n,,B,1,L,9\n,,,,R,9\n"
        "2024-02-01,T2,,1,L,9\n,,,,R,9\n,,,2,L,9\n,,,,R,9\n"
    )
    file = read_wheels(tmp_path, text)

    assert file.readings.filter(side="right")["time", "train", "car", "axle"].rows() == [
        (datetime(2024, 1, 31), "T1", "A", "1"),
        (datetime(2024, 1, 31), "T1", "B", "1"),
        (datetime(2024, 2, 1), "T2", None, "1"),
        (datetime(2024, 2, 1), "T2", None, "2"),
    ]
    assert "read as the cell above" in " ".join(file.notes)


def test_a_lathe_log_that_names_no_measured_wheelset_is_told_of(tmp_path):
    log = save(tmp_path, "turned_on,train,axle\n2024-02-01,T1,1\n2024-02-01,T1,01\n", "log.csv")
    notes = read_readings([save(tmp_path, dated("2024-01-31")), log]).notes

    assert notes[-1].endswith("no reading names in the same way: 'T1 / 01'")
