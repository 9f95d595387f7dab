import tomllib

import pytest

from railcast.cli.inspect import inspect
from railcast.errors import InputError
from tests.files.exports import a_run, save

RUN = a_run()


def test_a_run_is_shown_with_its_gaps_dead_channels_and_what_can_be_predicted(tmp_path, capsys):
    inspect([save(tmp_path, RUN.with_columns(body_vertical_ms2=None).remove(RUN[:, 0] == 99_000))])
    shown = capsys.readouterr().out
    assert "399 samples" in shown
    assert "gaps or chainage jumps: 1" in shown
    assert "dead sensors, with no values: body_vertical_ms2" in shown
    assert "vertical acceleration can be predicted" in shown
    assert "lateral acceleration cannot be predicted without alignment_left_mm" in shown


def test_the_config_printed_for_foreign_headers_works_once_filled_in(tmp_path, capsys):
    path = save(tmp_path, RUN.rename({"position_m": "Weg", "speed_kmh": "Sped"}))
    inspect([path])
    config = capsys.readouterr().out.split("start from:")[1]
    config = config.replace('# position_m = ""', 'position_m = "Weg"')
    config = config.replace("# speed_kmh", "speed_kmh")
    assert tomllib.loads(config)["files"]["columns"]["speed_kmh"] == "Sped"
    inspect([path], save(tmp_path, config, "config.toml"))
    assert "400 samples" in capsys.readouterr().out


def test_readings_are_told_from_a_run_and_shown_even_if_they_cannot_be_read(tmp_path, capsys):
    text = "date,train,axle,side,QR\n{},T1,1,L,9\n"
    inspect([save(tmp_path, text.format("13.02.2024"))])
    assert "Wheel model: can forecast qr_mm." in capsys.readouterr().out
    with pytest.raises(InputError, match="dates = "):
        inspect([save(tmp_path, text.format("01.02.2024"))])
    assert "qr_mm" in capsys.readouterr().out
