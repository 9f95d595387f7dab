import numpy as np
import pytest
import torch
from torch.nn import functional

from railcast.errors import ModelError
from railcast.ride.model import Input, RideCard, RideModel
from railcast_training.export import export_ride
from railcast_training.graph import Graph

TAPS = torch.tensor([[[0.5, -0.3, 0.2]]])
EXAMPLE = np.random.default_rng(0).normal(size=(1, 3000)).astype(np.float32)
CARD = RideCard(
    structure="three taps",
    trained_on="nothing",
    scores={"nrmse_vertical": 0.5},
    inputs=[Input("level_left_mm", "mm", -4, 4)],
    axes={"vertical": ["level_left_mm"]},
    feedback="none",
    warm_up_m=0.5,
)


def net(samples):
    return functional.conv1d(functional.pad(samples, (2, 0)), TAPS)


def filter_graph(taps=TAPS, remembers=True):
    graph = Graph()
    samples = graph.input("samples", ["batch", 1, "sample"])
    if remembers:
        predicted = graph.Conv(graph.delay_line("past", samples, 1, 2), taps)
    else:
        predicted = graph.Conv(samples, taps, pads=[2, 0])
    graph.output("predicted", predicted, ["batch", 1, "sample"])
    return graph.model()


def test_an_exported_model_is_one_file_that_carries_its_card(tmp_path):
    export_ride(net, filter_graph(), CARD, tmp_path / "ride.onnx", EXAMPLE)
    assert [path.name for path in tmp_path.iterdir()] == ["ride.onnx"]
    assert RideModel(tmp_path / "ride.onnx").card == CARD


@pytest.mark.parametrize("wrong", [TAPS * 1.001, TAPS * np.nan])
def test_a_graph_that_differs_from_torch_is_refused_and_the_old_file_stays(tmp_path, wrong):
    path = tmp_path / "ride.onnx"
    path.write_bytes(b"the earlier model")
    with pytest.raises(ModelError, match=r"ride\.onnx: not written: ONNX Runtime and torch differ"):
        export_ride(net, filter_graph(wrong), CARD, path, EXAMPLE)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"the earlier model"]


def test_a_graph_that_is_right_only_on_whole_runs_is_refused(tmp_path):
    with pytest.raises(ModelError, match="in blocks of 83"):
        export_ride(net, filter_graph(remembers=False), CARD, tmp_path / "ride.onnx", EXAMPLE)


def test_a_place_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ModelError, match=r"ride\.onnx: "):
        export_ride(net, filter_graph(), CARD, tmp_path / "file" / "ride.onnx", EXAMPLE)
