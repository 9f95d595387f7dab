import numpy as np
import pytest

from railcast.errors import ConfigError
from railcast.settings import PRESETS, Preset
from railcast.wheels.profile import Profile
from tests.wheels.trains import assess, firing, train


def edited(tmp_path, old, new):
    path = tmp_path / "mine.toml"
    path.write_text((PRESETS / "metro.toml").read_text().replace(old, new))
    return Preset(path)


def test_en15313_asks_more_flange_of_smaller_wheels():
    profile, diameters = Preset("en15313").load(Profile), np.array([920, 840, 700, 500])
    assert profile.limits("flange_thickness_mm", diameters)[0].tolist() == [22, 25, 27.5, 27.5]
    assert profile.limits("flange_height_mm", diameters)[0].tolist() == [27.5, 27.5, 29.5, 31.5]


def test_a_profile_without_a_least_diameter_says_so():
    outputs = assess(train([0]), profile=Preset("en15313"))
    assert outputs.not_assessed.row(0)[1:] == (
        "diameter",
        "the EN 15313 profile sets no least diameter",
    )


def test_an_edited_limit_is_obeyed(tmp_path):
    outputs = assess(train(range(9)), profile=edited(tmp_path, "min = 6.5", "min = 11"))
    assert firing(outputs.alerts) == {("breach", "qr_min")}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("min = 26", "min = 36", "min must be less than max"),
        ("min = 770", "min = 770, max = 840", "new_diameter_mm"),
        ("qr_mm =", "qr =", "qr"),
    ],
)
def test_a_mistake_in_a_profile_is_named(tmp_path, old, new, cause):
    with pytest.raises(ConfigError, match=cause):
        edited(tmp_path, old, new).load(Profile)
