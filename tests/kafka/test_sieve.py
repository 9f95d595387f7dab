import pytest

from railcast.errors import ConfigError
from railcast.kafka import sieve
from railcast.kafka.sieve import Sieve
from tests.kafka.edges import alert


def passed(through, *alerts):
    return [(each.id, each.revision) for each in alerts if through.passes(each)]


def test_repeated_and_stale_revisions_are_dropped():
    revisions = [alert("a", revision) for revision in (1, 1, 3, 2, 3, 4)]

    assert passed(Sieve(), *revisions) == [("a", 1), ("a", 3), ("a", 4)]


@pytest.mark.parametrize(
    ("kinds", "expected"),
    [([], "ab"), (["wheel"], "ab"), (["ride"], ""), (["ride", "remeasure"], "b")],
)
def test_only_the_kinds_asked_for_pass(kinds, expected):
    alerts = alert("a", kind="breach"), alert("b", kind="remeasure")

    assert passed(Sieve(kinds), *alerts) == [(name, 1) for name in expected]


def test_a_mistyped_kind_is_an_error_and_not_silence():
    with pytest.raises(ConfigError, match=r"'wheels'; the kinds: ride, wheel, .*breach"):
        Sieve(["wheels"])


def test_a_mild_alert_is_shown_from_when_it_becomes_severe_until_it_resolves():
    story = [
        alert("a", 1, "info"),
        alert("a", 2, "warning"),
        alert("a", 3, "info"),
        alert("a", 4, "info", "resolved"),
        alert("never severe", 5, "info", "resolved"),
    ]

    assert passed(Sieve(severity="warning"), *story) == [("a", 2), ("a", 3), ("a", 4)]


def test_memory_is_bounded_by_forgetting_what_was_heard_of_longest_ago(monkeypatch):
    monkeypatch.setattr(sieve, "REMEMBERED", 2)

    assert passed(Sieve(), *map(alert, "abacab")) == [("a", 1), ("b", 1), ("c", 1), ("b", 1)]
