import numpy as np
import pytest
from scipy import stats

from railcast_training.ride.data import Recording
from railcast_training.ride.paper.selection import select_inputs
from railcast_training.ride.task import Task

N = 4000
A, B, C, D = np.random.default_rng(0).standard_normal((4, N))


def recording(**channels):
    return Recording("run", {"position_m": np.arange(N) * 0.25, **channels})


def task(stretches, inputs, **targets):
    return Task(inputs, targets, stretches, [], "", [])


def select(target, lag_m=0.0, **candidates):
    run = recording(y=target, **candidates)
    return select_inputs(task([run], list(candidates), vertical="y"), lag_m)


def verdicts(selection):
    return dict(selection.table.select("input", "verdict").rows())


def test_coefficients_are_pearsons_and_spearmans():
    target = A**3 + B
    row = select(target, a=A).table.row(0, named=True)
    assert row["pearson"] == pytest.approx(stats.pearsonr(A, target).statistic)
    assert row["spearman"] == pytest.approx(stats.spearmanr(A, target).statistic)


def test_only_correlations_between_a_tenth_and_nine_tenths_are_selected():
    selection = select(A - B, a=A, b=B, noise=C, echo=A - B + D / 10)
    assert selection.inputs == ["a", "b"]
    assert verdicts(selection)["noise"] == "too weak"
    assert verdicts(selection)["echo"] == "too like the target"


def test_a_monotonic_link_that_pearson_misses_is_selected():
    selection = select(A + B, wild=np.exp(8 * A))
    assert abs(selection.table["pearson"][0]) < 0.1
    assert selection.inputs == ["wild"]


def test_the_weaker_of_two_duplicates_is_removed():
    selection = select(A + B, copy=-25.4 * (A - B / 20), a=A)
    assert verdicts(selection) == {"a": "selected", "copy": "duplicate of a"}


def test_an_input_that_two_axes_select_is_listed_once():
    run = recording(a=A, y=A + B, z=A + C)
    assert select_inputs(task([run], ["a"], vertical="y", lateral="z")).inputs == ["a"]


def test_a_late_answer_is_found_only_over_lags():
    late = np.roll(A, 40) + B
    assert select(late, a=A).inputs == []
    assert select(late, lag_m=20, a=A).table.select("lag_m", "verdict").row(0) == (10, "selected")


def test_samples_are_never_paired_across_a_hole():
    run = recording(a=A, y=np.roll(A, 40) + B)
    stretches = [run[start : start + 40] for start in range(0, N, 40)]
    assert select_inputs(task(stretches, ["a"], vertical="y"), lag_m=20).inputs == []
