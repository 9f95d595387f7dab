"""The wheel engine: one pure step from a train's state and new readings to its outputs.

    readings ─▶ intake ─▶ recent ─▶ tracking ─▶ history ─▶ features ─▶ model ─▶ forecast
                                        └─▶ breaches ─▶ alerts ◀─ predictions ◀──────┴─▶ worklist

Outputs depend on which readings have come, and not on their order, repeats or batches.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date

import polars as pl
from msgspec.structs import replace

from railcast.alerts import WheelAlert
from railcast.wheels import findings
from railcast.wheels.alerting import Alerter
from railcast.wheels.breaches import Episode, find_episodes
from railcast.wheels.forecast import FORECAST, look_ahead
from railcast.wheels.intake import screen, until
from railcast.wheels.layout import DAY_S, Layout, day_of, time_of
from railcast.wheels.limits import Check, checks
from railcast.wheels.model import WheelModel
from railcast.wheels.predictions import fast_wear, predicted_breaches
from railcast.wheels.profile import load_profile
from railcast.wheels.replay import Replay, replay
from railcast.wheels.settings import WheelSettings
from railcast.wheels.state import TrainState
from railcast.wheels.worklist import WORKLIST, plan

_DEFAULTS = WheelSettings()


@dataclass(frozen=True)
class WheelOutputs:
    revision: int
    rejected: pl.DataFrame
    forecast: pl.DataFrame = field(default_factory=FORECAST.to_frame)
    worklist: pl.DataFrame = field(default_factory=WORKLIST.to_frame)
    alerts: list[WheelAlert] = field(default_factory=list)  # those that this step changed
    turnings: pl.DataFrame = field(default_factory=findings.TURNINGS.to_frame)  # new and recent
    not_assessed: pl.DataFrame = field(default_factory=findings.NOT_ASSESSED.to_frame)


class WheelEngine:
    def __init__(self, model: WheelModel, settings: WheelSettings = _DEFAULTS) -> None:
        self.model = model
        self.settings = settings
        self.profile = load_profile(settings)

    def start(self, train: str) -> TrainState:
        return TrainState(train=train)

    def step(
        self, state: TrainState, readings: pl.DataFrame, as_of: date | None = None
    ) -> tuple[TrainState, WheelOutputs]:
        """Take in one train's `readings`, leaving out any after `as_of`.

        Horizons count from `as_of`, or else from the train's newest reading. Alerts always do.
        """
        usable, rejected = screen(until(readings, as_of), state.last_reading)
        state = replace(state.adding(usable), revision=state.revision + len(readings))
        if not state.wheelsets:
            return state, WheelOutputs(state.revision, rejected)

        layout = Layout.of(state.wheelsets)
        limits = list(checks(self.profile, layout))
        passes = state.recent.passes(state.wheelsets)
        past = replay(state.history, passes)
        settled, episodes = _episodes(limits, past, state.episodes)
        breached = {(e.rule, e.place) for e in episodes if e.kind == "breach" and not e.ended}
        now = look_ahead(self.model, past.now, state.odometer, layout)
        reviews = [
            now if history is past.now else look_ahead(self.model, history, state.odometer, layout)
            for history in past.reviews
        ]

        alerter = Alerter(
            state.train, self.model.identity, state.revision, time_of(passes.second.max())
        )
        by_rule = {check.rule: check for check in limits}
        usual = self.model.card.usual_wear_mm_a_day
        changed, standing = alerter.changes(
            state.alerts,
            [
                *(alerter.of_episode(each, by_rule[each.rule]) for each in episodes),
                *predicted_breaches(alerter, limits, reviews, now, breached, self.settings),
                *fast_wear(alerter, layout, reviews, now, usual, self.settings),
                *findings.misfit(alerter, now.tracker, self.profile),
            ],
        )

        today = now.tracker.day
        day = day_of(as_of) if as_of else today
        worklist = plan(
            state.train, layout, limits, now, day, breached, self.profile, self.settings
        )
        outputs = WheelOutputs(
            state.revision,
            rejected,
            now.table(state.train, layout, day),
            worklist,
            changed,
            findings.turnings(state.train, layout, past.track),
            findings.not_assessed(state.train, layout, now.tracker, limits, self.profile),
        )
        open_from = passes.day[past.settled] * DAY_S
        due = worklist["likely_days"].min()
        return replace(
            state,
            recent=state.recent.part(state.recent.second >= open_from),
            history=past.history,
            episodes=settled,
            odometer=state.odometer.needed_from(open_from // DAY_S),
            alerts=[a for a in standing if a.state == "firing" or a.time >= time_of(open_from)],
            days_to_breach=None if due is None else float(due + day - today),
        ), outputs


def _episodes(
    limits: Sequence[Check], past: Replay, ongoing: list[Episode]
) -> tuple[list[Episode], list[Episode]]:
    """Those open where the settled history ends; and all that are open now or were breaches."""
    breaches = []
    carried = []
    for part in (slice(past.settled), slice(past.settled, None)):
        carried, track = ongoing, past.track.part(part)
        if len(track.cut):
            found = [each for check in limits for each in find_episodes(check, track, carried)]
            breaches += [each for each in found if each.ended and each.kind == "breach"]
            ongoing = [each for each in found if not each.ended]
    return carried, breaches + ongoing
