"""The ride engine: one pure step, the same for a file, a vehicle and a Kafka worker.

    block ─▶ intake ─▶ sensors ─▶ prediction ─▶ lanes ─▶ advice ─▶ alerting
                                                  └─ clock ─┬▶ peaks
                                                            └▶ comfort ─▶ discomfort, agreement

A run is a series of legs of unbroken track. Every stage starts afresh on a leg and is drained at
its end, so a gap, a reversal and the end of the run are one case.
"""

from functools import lru_cache, partial

import numpy as np
from msgspec.structs import replace

from railcast.ride.advice import Adviser
from railcast.ride.alerting import Passage, write_alert
from railcast.ride.intake import admit
from railcast.ride.lanes import Judge
from railcast.ride.layout import Layout
from railcast.ride.model import RideModel
from railcast.ride.outputs import RideOutputs, merge
from railcast.ride.prediction import end_of_predictions, predict
from railcast.ride.profile import RideProfile
from railcast.ride.reruns import Advice
from railcast.ride.samples import POSITION, Block, Run
from railcast.ride.sensors import find_faults, loss, screen
from railcast.ride.settings import RideSettings
from railcast.ride.spells import END, follow
from railcast.ride.state import Leg, RideState
from railcast.ride.trail import detach, extend, position_of, trim

SCRATCH_BYTES = 30_000_000  # more than a piece's temporary arrays, and under glibc's 32 MiB


class RideEngine:
    """Runs any number of vehicles through one model: all that differs is in their states."""

    def __init__(self, model: RideModel, settings: RideSettings = RideSettings()) -> None:
        self.model = model
        self.profile = settings.profile.load(RideProfile)
        self._layout = lru_cache(partial(Layout, model.card))
        self._judge = Judge(self.profile, model.card)
        self._adviser = Adviser(model, self.profile, settings.advice_ration)
        # Once it has seen this much freed, glibc keeps such memory instead of returning it to the
        # system after every piece. The page faults would be a third of the engine's time.
        np.empty(SCRATCH_BYTES, np.uint8)

    def start(self, run: Run) -> RideState:
        return RideState(run=run)

    def step(self, state: RideState, block: Block) -> tuple[RideState, RideOutputs]:
        trail = state.leg.trail if state.leg else None
        intake, pieces, counts = admit(state.intake, block, trail, state.run)
        parts = []
        if counts.missing:
            state, drained = self._end_leg(state)
            parts += [drained, self._report_loss(state, block)]
        for piece, after_break in pieces:
            if after_break:
                state, drained = self._end_leg(state)
                parts.append(drained)
            state, outputs = self._advance(state, _leg_with(state, piece), final=False)
            parts.append(outputs)
        state = replace(state, intake=intake, ended=state.ended and not pieces)
        if block.last and block.stop == state.received and not state.ended:
            state, drained = self._end_leg(state)
            parts += [drained, RideOutputs([end_of_predictions(block)], [], [])]
            state = RideState(run=state.run, ended=True, intake=intake, passed_m=state.passed_m)
        return state, merge(parts, counts)

    def _advance(self, state: RideState, leg: Leg, final: bool) -> tuple[RideState, RideOutputs]:
        """Take the samples that are due through every stage."""
        trail, first = leg.trail, leg.passage.first
        due = max(trail.stop - (0 if final else self.model.card.look_ahead), leg.reported)
        layout = self._layout(tuple(trail.channels), state.run.what_if_kmh)

        screened = screen(layout, trail, leg.reported, due)
        faults, spells = follow(leg.faults, [*find_faults(screened)], END if final else due)
        predictor, prediction = predict(self.model, leg.predictor, screened, first, final)
        lanes, past, verdict = self._judge.step(leg.lanes, state.past, screened, prediction, final)
        defects = [spell for lane in lanes for spell in lane.defects]
        spells += verdict.spells
        advice, advised = self._adviser.step(state.advice, spells, defects, trail, first)
        alerts = [write_alert(*pair, state.run, leg.passage, self.model) for pair in advised]

        leg = Leg(leg.passage, leg.start_m, trim(trail, due), due, predictor, lanes, faults)
        state = replace(state, leg=leg, past=past, advice=advice)
        return state, RideOutputs([prediction.rows], verdict.comfort, alerts)

    def _end_leg(self, state: RideState) -> tuple[RideState, RideOutputs]:
        leg = state.leg
        if leg is None:
            return state, RideOutputs([], [], [])
        state, outputs = self._advance(state, leg, final=True)
        ends = [leg.start_m, position_of(leg.trail, leg.trail.stop - 1), *(state.passed_m or ())]
        return replace(state, leg=None, passed_m=(min(ends), max(ends))), outputs

    def _report_loss(self, state: RideState, block: Block) -> RideOutputs:
        """Alert on the samples before `block` that never came, if any that did show where."""
        before = [] if state.intake.position_m is None else [state.intake.position_m]
        ends = before + block.channels[POSITION][:1].tolist()
        if not ends:
            return RideOutputs([], [], [])
        spell = loss(state.received, block.start, ends[0], ends[-1])
        passage = Passage(block.start, block.line, block.track, state.passed_m)
        return RideOutputs([], [], [write_alert(spell, Advice(), state.run, passage, self.model)])


def _leg_with(state: RideState, piece: Block) -> Leg:
    """The leg that the vehicle is on, or else a new one, with `piece` on its trail."""
    if state.leg:
        return replace(state.leg, trail=extend(state.leg.trail, piece))
    passage = Passage(piece.start, piece.line, piece.track, state.passed_m)
    return Leg(passage, position_of(piece, piece.start), detach(piece), piece.start)
