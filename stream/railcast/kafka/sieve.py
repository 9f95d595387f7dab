"""Which alerts a depot is shown: those that it asked for, each revision once, and how they end."""

from collections import OrderedDict
from collections.abc import Collection
from typing import get_args

from railcast.alerts import SEVERITIES, RideAlert, RideKind, Severity, WheelAlert, WheelKind
from railcast.errors import ConfigError

KINDS = {"ride": get_args(RideKind), "wheel": get_args(WheelKind)}
REMEMBERED = 100_000  # alerts; about 20 MB


class Sieve:
    """`kinds` may hold `ride` and `wheel`, for all of theirs. `severity` is the mildest to show."""

    def __init__(self, kinds: Collection[str] = (), severity: Severity = "info") -> None:
        known = [*KINDS, *KINDS["ride"], *KINDS["wheel"]]
        for kind in kinds:
            if kind not in known:
                raise ConfigError(f"no alert is of kind {kind!r}; the kinds: {', '.join(known)}")
        self._kinds = {each for kind in kinds or KINDS for each in KINDS.get(kind, [kind])}
        self._severities = SEVERITIES[SEVERITIES.index(severity) :]
        self._shown: OrderedDict[str, int] = OrderedDict()  # revisions, the stalest first

    def wants(self, alert: RideAlert | WheelAlert) -> bool:
        return alert.kind in self._kinds and alert.severity in self._severities

    def passes(self, alert: RideAlert | WheelAlert, *, maybe_shown: bool = False) -> bool:
        """Whether to show it now. Once shown, an alert is followed however mild it becomes."""
        shown = self._shown.get(alert.id)
        if shown is None and not (self.wants(alert) or (maybe_shown and alert.kind in self._kinds)):
            return False
        is_news = shown is None or alert.revision > shown
        if is_news:
            self._shown[alert.id] = alert.revision
        self._shown.move_to_end(alert.id)
        if len(self._shown) > REMEMBERED:
            self._shown.popitem(last=False)
        return is_news
