import polars as pl
import pytest

from railcast.errors import ConfigError, InputError
from railcast_training.ride.data import Recording
from railcast_training.ride.paper.compare import compare_ride, ranked

pytestmark = pytest.mark.usefixtures("few_epochs")


@pytest.fixture(scope="module")
def comparison(outbound, back, few_epochs):
    return compare_ride([outbound], back, trainers=["lm", "scg"])


def row(table, structure, trainer=""):
    return table.filter(structure=structure, trainer=trainer).row(0, named=True)


def test_every_structure_and_trainer_stands_beside_the_baselines_in_one_order(comparison):
    nets = {(s, t) for s in ("ffnn", "tsnf", "tsf", "tsf-ff") for t in ("lm", "scg")}
    order = comparison.ranking.select("structure", "trainer").rows()
    assert set(order) == nets | {("linear filter", ""), ("last sample", "")}
    for table in (comparison.training, comparison.return_run):
        assert table.select("structure", "trainer").rows() == order


def test_one_step_ahead_flatters_a_tsf_and_nothing_without_feedback(comparison):
    tsf, tsnf = (row(comparison.return_run, name, "lm") for name in ("tsf", "tsnf"))
    assert tsf["one_step_mse"] < tsf["closed_mse"] / 3
    assert tsnf["one_step_mse"] == pytest.approx(tsnf["closed_mse"])
    assert row(comparison.ranking, "last sample")["rank"] is None


def test_the_feed_forward_path_removes_most_of_the_offset_in_steady_curves(comparison):
    bare, with_path = (row(comparison.offsets, name, "lm") for name in ("tsf", "tsf-ff"))
    assert with_path["lateral_ms2"] < bare["lateral_ms2"] / 3


def test_very_close_errors_are_ranked_by_r_and_then_by_mae():
    rows = [("a", 1.0, 0.5, 1), ("b", 1.004, 0.6, 2), ("c", 1.008, 0.6, 1), ("d", 1.02, 0.9, 0)]
    table = pl.DataFrame(rows, ["name", "closed_mse", "closed_r", "closed_mae"], orient="row")
    assert ranked(table)["name"].to_list() == ["c", "b", "a", "d"]


def test_the_return_run_is_optional(outbound):
    comparison = compare_ride([outbound], structures=["tsf-ff"], trainers=["oss"])
    assert comparison.return_run.is_empty()
    assert set(comparison.ranking["structure"]) == {"tsf-ff", "linear filter", "last sample"}


def test_mistakes_are_refused_before_any_training(outbound, back):
    with pytest.raises(ConfigError, match="no trainer is called 'sgd'"):
        compare_ride([outbound], trainers=["lm", "sgd"])
    channels = {name: values for name, values in back.channels.items() if name != "cant_mm"}
    with pytest.raises(InputError, match="back: there is no column cant_mm"):
        compare_ride([outbound], Recording("back", channels))
    with pytest.raises(InputError, match="back: no 200 m"):
        compare_ride([outbound], back[:500])
