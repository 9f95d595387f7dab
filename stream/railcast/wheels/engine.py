"""The wheel engine: one pure step from a train's state and new readings to its outputs.

    intake ─▶ recent ─▶ tracker ─▶ history ─▶ features ─▶ model ─▶ forecast ─▶ worklist
                           └─▶ breaches ─▶ alerts ◀─ predictions ◀────┘

Outputs depend on which readings have come, and not on their order, repeats or batches.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date

import polars as pl
from msgspec.structs import replace

from railcast.alerts import WheelAlert
from railcast.wheels.alerting import Alerter
from railcast.wheels.assessment import Assessment
from railcast.wheels.breaches import follow_episodes
from railcast.wheels.fast_wear import fast_wear
from railcast.wheels.forecast import FORECAST, look_ahead
from railcast.wheels.intake import screen, until
from railcast.wheels.layout import Layout, day_of, time_of
from railcast.wheels.limits import checks
from railcast.wheels.model import WheelModel
from railcast.wheels.predictions import predicted_breaches
from railcast.wheels.profile import load_profile
from railcast.wheels.settings import WheelSettings
from railcast.wheels.state import TrainState
from railcast.wheels.stops import Stops
from railcast.wheels.track import Leg, Track, follow
from railcast.wheels.tracker import Tracker
from railcast.wheels.turnings import TURNINGS, turnings
from railcast.wheels.unassessed import NOT_ASSESSED, misfit, not_assessed
from railcast.wheels.worklist import WORKLIST, plan


@dataclass(frozen=True)
class WheelOutputs:
    revision: int
    rejected: pl.DataFrame
    forecast: pl.DataFrame = field(default_factory=FORECAST.to_frame)
    worklist: pl.DataFrame = field(default_factory=WORKLIST.to_frame)
    alerts: list[WheelAlert] = field(default_factory=list)  # those that this step changed
    turnings: pl.DataFrame = field(default_factory=TURNINGS.to_frame)  # new and recent
    not_assessed: pl.DataFrame = field(default_factory=NOT_ASSESSED.to_frame)


class WheelEngine:
    def __init__(self, model: WheelModel, settings: WheelSettings = WheelSettings()) -> None:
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
        return next(self.step_each([(state, readings)], as_of))

    def step_each(
        self, trains: Sequence[tuple[TrainState, pl.DataFrame]], as_of: date | None = None
    ) -> Iterator[tuple[TrainState, WheelOutputs]]:
        """`step` for each of several trains, in less time than one by one."""
        taken = [_take_in(state, readings, as_of) for state, readings in trains]
        followed = iter(follow([_leg(state) for state, _ in taken if state.wheelsets]))
        for state, rejected in taken:
            if state.wheelsets:
                yield self._conclude(state, rejected, *next(followed), as_of)
            else:
                yield state, WheelOutputs(state.revision, rejected)

    def _conclude(
        self,
        state: TrainState,
        rejected: pl.DataFrame,
        track: Track,
        trackers: dict[int, Tracker],
        as_of: date | None,
    ) -> tuple[TrainState, WheelOutputs]:
        stops = Stops.among(track.passes, state.history.tracker.day)
        histories = state.history.along(track, trackers)
        layout = Layout.of(state.wheelsets)
        limits = list(checks(self.profile, layout))
        settled, episodes = follow_episodes(limits, track, stops.settled, state.episodes)
        outlooks = {
            stop: look_ahead(self.model, histories[stop], state.odometer, layout)
            for stop in {*stops.reviews, stops.end}
        }
        reviews, now = [outlooks[stop] for stop in stops.reviews], outlooks[stops.end]
        train = Assessment(
            state.train, layout, self.profile, self.settings, limits, episodes, reviews, now
        )

        newest = time_of(track.passes.second.max())
        alerter = Alerter(state.train, self.model.identity, state.revision, newest)
        changed, standing = alerter.changes(state.alerts, self._alerts(alerter, train))
        day = day_of(as_of or newest)
        outputs = WheelOutputs(
            state.revision,
            rejected,
            now.table(state.train, layout, day),
            plan(train, day),
            changed,
            turnings(state.train, layout, track),
            not_assessed(train),
        )
        history = histories.get(stops.settled, state.history)
        state = replace(state, history=history, episodes=settled, alerts=standing)
        return state.forgetting_before(track.passes.day[stops.settled]), outputs

    def _alerts(self, alerter: Alerter, train: Assessment) -> Iterator[WheelAlert]:
        by_rule = {check.rule: check for check in train.checks}
        yield from (alerter.of_episode(each, by_rule[each.rule]) for each in train.episodes)
        yield from predicted_breaches(alerter, train)
        yield from fast_wear(alerter, train, self.model.card.usual_wear_mm_a_day)
        yield from misfit(alerter, train)


def _take_in(
    state: TrainState, readings: pl.DataFrame, as_of: date | None
) -> tuple[TrainState, pl.DataFrame]:
    usable, rejected = screen(until(readings, as_of), state.last_reading)
    # Even a step with no readings may change alerts, under a new model or profile.
    revision = state.revision + max(len(readings), 1)
    return replace(state.adding(usable), revision=revision), rejected


def _leg(state: TrainState) -> Leg:
    tracker, passes = state.history.tracker, state.recent.passes(len(state.wheelsets))
    return Leg(tracker, passes, Stops.among(passes, tracker.day).all)
