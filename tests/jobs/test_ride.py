import json
import re

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import railcast
from railcast import demo
from railcast.errors import InputError
from railcast.jobs import recorder
from railcast.ride.samples import BODY, PREDICTED
from tests.needs import ROOT, outside_data

RUN = pl.read_parquet(demo.RUN)
FILES = {"predictions.parquet", "comfort.csv", "alerts.jsonl", "alerts.csv", "report.html"}


@pytest.fixture
def ride(tmp_path):
    def assess(run, **names):
        run.write_parquet(tmp_path / "run.parquet")
        return railcast.assess_run(*railcast.open_ride(tmp_path / "run.parquet", **names), out)

    out = assess.out = tmp_path / "out"
    return assess


def test_a_run_gives_a_prediction_for_every_sample_after_the_warm_up(ride):
    result = ride(RUN)

    assert {path.name for path in ride.out.iterdir()} == FILES
    predictions = pl.read_parquet(ride.out / "predictions.parquet")
    assert predictions["position_m"].equals(RUN["position_m"])
    assert predictions[400:].drop_nulls().drop_nans().height == len(RUN) - 400
    lines = (ride.out / "alerts.jsonl").read_text().splitlines()
    assert [json.loads(line)["id"] for line in lines] == [alert.id for alert in result.alerts]
    assert pl.read_csv(ride.out / "alerts.csv").height == len(lines) > 0
    assert set(pl.read_csv(ride.out / "comfort.csv")["source"]) == {"predicted", "measured"}


def test_every_output_of_the_shipped_model_says_it_is_for_the_reference_coach(ride):
    result = ride(RUN.drop(BODY.values()))

    assert "reference coach" in result.notes[0]
    assert "reference coach" in (ride.out / "report.html").read_text()
    assert "reference_coach" in pl.read_parquet_metadata(ride.out / "predictions.parquet")
    assert pl.read_csv(ride.out / "comfort.csv")["reference_coach"].all()
    assert pl.read_csv(ride.out / "alerts.csv")["reference_coach"].all()


def test_level_alone_gives_the_same_vertical_prediction_and_no_lateral_one(ride):
    ride(RUN)
    whole = pl.read_parquet(ride.out / "predictions.parquet")
    result = ride(RUN.select("position_m", "speed_kmh", "level_left_mm", "level_right_mm"))
    part = pl.read_parquet(ride.out / "predictions.parquet")

    vertical = PREDICTED["vertical"]
    np.testing.assert_allclose(part[vertical], whole[vertical], atol=1e-5)
    assert part[PREDICTED["lateral"]].is_null().all()
    assert any(note.startswith("Not predicted: lateral, for want of") for note in result.notes)


def test_how_often_the_recorder_writes_changes_nothing(ride, monkeypatch):
    once = ride(RUN)
    predictions = pl.read_parquet(ride.out / "predictions.parquet")
    monkeypatch.setattr(recorder, "BATCH", 1)
    often = ride(RUN)

    assert often.alerts == once.alerts
    assert_frame_equal(pl.read_parquet(ride.out / "predictions.parquet"), predictions)


def test_a_what_if_shows_in_the_title_and_leaves_measured_comfort_alone(ride):
    recorded, what_if = ride(RUN), ride(RUN, speed_kmh=300)

    assert "what if at 300 km/h</title>" in (ride.out / "report.html").read_text()
    assert_frame_equal(*(each.comfort.filter(source="measured") for each in (recorded, what_if)))
    assert set(what_if.comfort.filter(source="predicted")["speed_kmh"]) == {300}


def test_a_failed_run_leaves_the_earlier_results_whole(ride):
    ride(RUN[:2000])
    before = {path.name: path.read_bytes() for path in ride.out.iterdir()}

    with pytest.raises(InputError, match="--speed"):
        ride(RUN.drop("speed_kmh"))

    assert {path.name: path.read_bytes() for path in ride.out.iterdir()} == before


@pytest.mark.parametrize("samples", [2, 30, 401])
def test_a_very_short_run_still_has_all_its_files(ride, samples):
    ride(RUN[:samples])

    assert {path.name for path in ride.out.iterdir()} == FILES
    assert pl.read_parquet(ride.out / "predictions.parquet").height == samples


def test_a_run_that_ends_within_the_warm_up_says_that_nothing_was_predicted(ride):
    notes = " ".join(ride(RUN[:300]).notes)

    assert "Not predicted: vertical over 75 m" in notes
    assert "Comfort is not assessed" in notes


def test_a_what_if_beyond_the_trained_speeds_says_so_and_what_they_are(ride):
    notes = " ".join(ride(RUN[:4000], speed_kmh=500).notes)

    assert "Predictions are for 500 km/h" in notes
    assert re.search(r"Speed is outside the model's trained \d+ to \d+ km/h over 1,000 m", notes)


def test_the_report_shows_a_defect_once_though_it_is_both_measured_and_predicted(ride):
    worst, twin, *_ = ride(RUN).alerts
    page = (ride.out / "report.html").read_text()

    assert {worst.source, twin.source} == {"measured", "predicted"}
    assert (worst.summary in page, twin.summary in page) == (True, False)


def assess_outside(name, file, out, **names):
    config = railcast.load_config(ROOT / "examples" / f"{name}.toml")
    return railcast.assess_run(*railcast.open_ride(outside_data(name) / file, config, **names), out)


def test_a_real_export_of_level_gets_its_vertical_comfort(tmp_path):
    result = assess_outside("china-level", "20170110.txt", tmp_path, speed_kmh=300)

    assert result.km == 2
    assert result.comfort["cc_z"].drop_nulls().is_between(0.005, 0.2).all()
    assert result.comfort["cc_z_scale"].is_not_null().any()


def test_a_real_export_with_dead_sensors_is_not_perfect_comfort(tmp_path):
    result = assess_outside("finland", "AMS_20221024_251_LHRP_1_130_130.csv", tmp_path)

    assert {alert.kind for alert in result.alerts} == {"sensor"}
    assert not result.comfort["valid"].any()
