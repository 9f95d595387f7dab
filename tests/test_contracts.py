"""What every part shares: settings, stored state, model files and alert ids."""

import json

import msgspec
import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import railcast
from railcast.alerts import alert_id
from railcast.common import Array
from railcast.errors import ConfigError, ModelError, StateError
from railcast.modelfile import CARD_KEY, SHIPPED
from railcast.state import dump_state, load_state


class Stored(msgspec.Struct):
    format: int
    values: Array


def test_every_public_name_can_be_imported():
    assert [getattr(railcast, name).__name__ for name in railcast.__all__] == railcast.__all__


def test_an_unknown_key_in_a_config_is_named(tmp_path):
    (tmp_path / "c.toml").write_text("[wheels]\nwarning_dais = 3")
    with pytest.raises(ConfigError, match=r"c\.toml.*warning_dais"):
        railcast.load_config(tmp_path / "c.toml")


def test_a_config_saved_by_windows_reads_with_paths_from_its_own_folder(tmp_path):
    (tmp_path / "c.toml").write_text(
        "[ride]\r\nmodel = 'a.onnx'\r\nprofile = 'p.toml'", "utf-8-sig"
    )
    ride = railcast.load_config(tmp_path / "c.toml").ride
    assert (ride.model, ride.profile) == (tmp_path / "a.onnx", str(tmp_path / "p.toml"))


def test_stored_arrays_come_back_exact():
    values = np.array([[np.nan, 1e-40], [-np.inf, 1 / 3]], np.float32).T
    loaded = load_state(dump_state(Stored(1, values)), Stored, 1).values
    np.testing.assert_array_equal(loaded, values, strict=True)


def test_state_that_is_newer_or_damaged_is_refused():
    data = dump_state(Stored(2, np.zeros(3)))
    with pytest.raises(StateError, match="format 2"):
        load_state(data, Stored, 1)
    with pytest.raises(StateError, match="damaged"):
        load_state(data[:-5], Stored, 2)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 99}, "format 99 is newer"),
        ({"job": "wheels"}, "a wheels model"),
        (None, "not a Railcast"),
    ],
)
def test_a_model_that_this_release_cannot_use_is_refused_by_name(tmp_path, change, cause):
    model = onnx.load(SHIPPED / "ride.onnx")
    card = json.loads({entry.key: entry.value for entry in model.metadata_props}[CARD_KEY])
    onnx.helper.set_model_props(model, {CARD_KEY: json.dumps(card | change)} if change else {})
    onnx.save(model, tmp_path / "mine.onnx")
    with pytest.raises(ModelError, match=rf"mine\.onnx: .*{cause}"):
        railcast.RideModel(tmp_path / "mine.onnx")


parts = st.lists(st.text("a/%2F", min_size=1, max_size=3), min_size=1, max_size=3)


@given(parts, parts)
def test_alerts_about_different_things_have_different_ids(one, other):
    assert (alert_id(*one) == alert_id(*other)) == (one == other)
