import re

import numpy as np
import polars as pl
import pytest

from railcast.errors import ConfigError, InputError
from railcast.files.run import open_run, open_runs
from railcast.files.settings import Column, FileSettings
from railcast.settings import Preset, load_toml
from tests.files.exports import a_run, assert_same, read, samples_of, save

RUN = a_run()
POSITION, LEFT, BODY = pl.col("position_m"), pl.col("level_left_mm"), pl.col("body_vertical_ms2")
KM, METRES = (POSITION // 1000).cast(int), POSITION % 1000


def written(name, header, values):
    return RUN.with_columns(values.alias(name)).rename({name: header})


@pytest.mark.parametrize(
    "export",
    [
        written("position_m", "Chainage (km)", POSITION / 1000),
        written("position_m", "distance_ft", POSITION / 0.3048),
        written("position_m", "Position [miles]", POSITION / 1609.344),
        written("position_m", "Chainage", pl.format("K{}+{}", KM, METRES)),
        written("position_m", "Location [km+m]", pl.format("{}+0{}", KM, METRES)),
        RUN.with_columns(Km=KM, Meters=METRES).drop("position_m"),
        RUN.with_columns(Km=KM),
        RUN.with_columns(position_km=(POSITION / 1000).round(3)),
        written("speed_kmh", "Speed mph", pl.col("speed_kmh") / 1.609344),
        written("speed_kmh", "speed (m/s)", -pl.col("speed_kmh") / 3.6),
        written("level_left_mm", "Level left (in)", LEFT / 25.4),
        written("body_vertical_ms2", "Body vertical（g）", BODY / 9.80665),
    ],
    ids=lambda export: " ".join(sorted(set(export.columns) - set(RUN.columns))),
)
def test_units_in_headers_and_spellings_of_position_need_no_config(tmp_path, export):
    assert_same(read(tmp_path, export)[0], RUN)


def test_the_config_gives_header_unit_sign_and_offset(tmp_path):
    export = written("body_vertical_ms2", "AZ", -1 - BODY / 9.80665)
    column = Column(header="az", unit="g", sign=-1, offset=-9.80665)
    assert_same(read(tmp_path, export, columns={"body_vertical_ms2": column})[0], RUN)


def test_a_unit_set_for_another_header_is_not_applied_to_railcasts_own(tmp_path):
    assert_same(read(tmp_path, RUN, columns={"speed_kmh": Column(header="V", unit="mph")})[0], RUN)


def test_headers_that_may_have_been_meant_and_units_that_were_assumed_are_noted(tmp_path):
    export = RUN.rename({"level_left_mm": "Levle left", "level_right_mm": "Level right"})
    _, notes = read(tmp_path, export, columns={"twist_mm": "Warp"})
    assert "not taken for any of Railcast's columns: 'Levle left'" in notes
    assert "the config maps 'Warp', but there is no such header" in notes
    assert "no unit is given for 'Level right'; read as mm" in notes


def test_the_shipped_chinese_mapping_reads_the_usual_export(tmp_path):
    header = (
        "里程,左高低(mm),右高低(mm),左轨向(mm),右轨向(mm),三角坑(mm),轨距(mm),超高(mm),水平(mm),"
        "横向加速度(g),垂向加速度(g)\n"
    )
    rows = "".join(f"K98+{250 - n / 4},1,2,3,4,5,1441,7,8,0.01,0.02\n" for n in range(9))
    samples, _ = read(tmp_path, (header + rows).encode("gbk"), mapping=Preset("china-export"))
    assert samples.row(1, named=True) == pytest.approx(
        {"position_m": 98249.75, "level_left_mm": 1, "level_right_mm": 2}
        | {"alignment_left_mm": 3, "alignment_right_mm": 4, "twist_mm": 5, "gauge_mm": 6}
        | {"cant_mm": 7, "cross_level_mm": 8}
        | {"body_lateral_ms2": 0.0980665, "body_vertical_ms2": 0.196133}
    )


def test_a_centre_line_and_cross_level_give_back_both_rails(tmp_path):
    right = pl.col("level_right_mm")
    rails = RUN.with_columns(cross_level_mm=LEFT - right)
    export = rails.with_columns(level_mm=(LEFT + right) / 2).drop(LEFT, right)
    assert_same(read(tmp_path, export)[0], rails)


@pytest.mark.parametrize(
    ("export", "message"),
    [
        (RUN.with_columns(POSITION / 1000), 'set unit = "km"'),
        (RUN.with_columns(POSITION * 1000), 'set unit = "mm"'),
        (RUN.with_columns(LEFT / 1000), "'level_left_mm' cannot be in mm"),
        (RUN.with_columns(BODY * 1000), '"mg"'),
        (RUN.with_columns(BODY + 9.8), "as if it held gravity; set offset = -9.80665"),
        (RUN.with_columns(gauge_mm=1520 + LEFT), "set offset = -1520"),
        (RUN.with_columns(gauge_mm=1.435 + LEFT / 1000), 'set unit = "m"'),
        (RUN.with_columns(gauge_mm=56.5 + LEFT / 25), 'set unit = "in"'),
        (RUN.sample(fraction=1, shuffle=True, seed=1), "not in travel order"),
        (RUN.with_columns(position_m=5), "never moves on"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_values_that_cannot_be_meant_are_refused_with_the_likely_cause(tmp_path, export, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(tmp_path, export)


def test_cant_against_curvature_is_caught_and_the_config_puts_it_right(tmp_path):
    curve = a_run(1200).with_columns(cant_mm=80.0, curvature_per_km=-0.5)
    with pytest.raises(InputError, match=r"opposite signs.*sign = -1"):
        read(tmp_path, curve)
    with pytest.raises(InputError, match='unit = "1/m"'):
        read(tmp_path, curve.with_columns(curvature_per_km=0.0005))
    samples, _ = read(tmp_path, curve, columns={"cant_mm": Column(sign=-1)})
    assert (samples["cant_mm"] == -80).all()


def test_dead_and_stuck_sensors_are_named(tmp_path):
    _, notes = read(tmp_path, RUN.with_columns(body_vertical_ms2=np.nan, level_left_mm=0))
    assert "dead sensors, with no values: body_vertical_ms2" in notes
    assert "stuck sensors, at one value: level_left_mm" in notes


def test_speed_is_supplied_to_a_file_without_one_and_is_otherwise_a_what_if(tmp_path):
    supplied = open_run(save(tmp_path, RUN.drop("speed_kmh")), speed_kmh=300)
    assert supplied.run.what_if_kmh is None
    assert (samples_of(supplied)["speed_kmh"] == 300).all()
    what_if = open_run(save(tmp_path, RUN), speed_kmh=300)
    assert what_if.run.what_if_kmh == 300
    assert_same(samples_of(what_if), RUN)


def test_next_weeks_export_of_the_same_name_is_a_new_run_of_the_same_vehicle(tmp_path):
    first, second = (open_run(save(tmp_path, a_run(seed=n), "export.csv")).run for n in (1, 2))
    assert first.vehicle == second.vehicle == "export"
    assert first.name != second.name
    assert re.fullmatch("export-[0-9a-f]{8}", first.name)


def test_blocks_are_cut_where_line_or_track_changes_and_end_with_a_marker(tmp_path):
    track = pl.Series(["01", *[None] * 99, "02", *[None] * 299])
    path = save(tmp_path, RUN.with_columns(line=pl.lit("Main"), track=track))
    blocks = [(b.start, len(b), b.line, b.track, b.last) for b in open_run(path).blocks()]
    assert blocks == [
        (0, 100, "Main", "01", False),
        (100, 300, "Main", "02", False),
        (400, 0, "Main", "02", True),
    ]
    assert {block.line for block in open_run(path, line="Loop").blocks()} == {"Loop"}


def test_time_and_coordinates_pass_through_in_double_precision(tmp_path):
    cells = {"Time": "2024-01-01T02:00:00.25+02:00", "Lat": "60.97612362° S", "Lon": "25,5"}
    samples, _ = read(tmp_path, RUN.with_columns(**{k: pl.lit(v) for k, v in cells.items()}))
    assert samples["time", "latitude", "longitude"].row(0) == (1704067200.25, -60.97612362, 25.5)


@pytest.mark.parametrize("time", ["01/02/2024 10:00", "12.5"])
def test_unclear_times_are_left_out_with_a_note(tmp_path, time):
    samples, notes = read(tmp_path, RUN.with_columns(time=pl.lit(time)))
    assert_same(samples, RUN)
    assert "left out" in notes


def test_other_numeric_columns_keep_their_names_unless_the_caller_wants_fewer(tmp_path):
    path = save(tmp_path, RUN.with_columns(Axlebox=LEFT, Count=1, Driver=pl.lit("A")))
    assert open_run(path).channels == [*RUN.columns, "Axlebox", "Count"]
    assert open_run(path, channels=["Axlebox"]).channels == [*RUN.columns, "Axlebox"]


def sensors(folder, run, name=""):
    body = run.select(POSITION, BODY, Count=1)
    return [save(folder, run.drop(BODY), f"track{name}.csv"), save(folder, body, f"body{name}.csv")]


@pytest.mark.parametrize(
    "run",
    [RUN, RUN.reverse(), pl.concat([RUN, a_run(start=99_000, seed=1)])],
    ids=["rising", "falling", "chainage used twice"],
)
def test_the_files_of_several_sensors_are_joined_on_position(tmp_path, run):
    assert_same(samples_of(open_run(sensors(tmp_path, run), channels=[])), run)


def test_what_a_joined_sensor_did_not_cover_is_missing_and_noted(tmp_path):
    track, _ = sensors(tmp_path, RUN)
    run = open_run([save(tmp_path, RUN[100:350].select(POSITION + 0.1, BODY)), track])
    covered = pl.int_range(400).is_between(100, 349)
    assert_same(samples_of(run), RUN.with_columns(pl.when(covered).then(BODY)))
    assert "that it lacks: 150" in run.notes[0]


def test_sensors_that_never_met_are_refused(tmp_path):
    track, _ = sensors(tmp_path, RUN)
    with pytest.raises(InputError, match="no position in common"):
        samples_of(open_run([track, save(tmp_path, RUN.select(POSITION + 500, BODY))]))


def test_files_alike_are_separate_runs_or_the_parts_of_one(tmp_path):
    paths = [*sensors(tmp_path, RUN[:200], "1"), *sensors(tmp_path, RUN[200:], "2")]
    first, second = open_runs(sorted(paths), channels=[])
    assert_same(samples_of(first), RUN[:200])
    assert_same(samples_of(second), RUN[200:])
    assert_same(samples_of(open_run(paths, channels=[])), RUN)


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('encodng = "gbk"', "unknown field `encodng`"),
        ('encoding = "klingon"', "unknown encoding `klingon`"),
        ('columns.sped_kmh = "V"', "unknown column `sped_kmh` (did you mean `speed_kmh`?)"),
        ('columns.speed_kmh = { unit = "mm" }', "`speed_kmh` cannot be in `mm`"),
    ],
)
def test_a_mistake_in_the_config_is_named(tmp_path, toml, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        load_toml(save(tmp_path, toml, "config.toml"), FileSettings)
