"""The ride engine: one pure step, the same for a file, a vehicle and a Kafka worker.

    block ─▶ intake ─▶ sensors ─▶ prediction ─▶ lanes ─▶ advice ─▶ alerting
                                                  └─ clock ─▶ peaks, comfort, agreement

A run is a series of legs of unbroken track. Every stage starts afresh on a leg and is drained at
its end, so a gap, a reversal and the end of the run are one case.
"""

from functools import lru_cache, partial

import numpy as np
from msgspec.structs import replace

from railcast.alerts import RideAlert
from railcast.ride import intake, lanes, prediction, sensors
from railcast.ride.advice import AFTER, BEFORE, Advice, Adviser
from railcast.ride.alerting import Passage, write_alert
from railcast.ride.layout import Layout
from railcast.ride.model import RideModel
from railcast.ride.outputs import FLAGS, Flag, RideOutputs
from railcast.ride.prediction import Prediction
from railcast.ride.profile import RideProfile
from railcast.ride.samples import POSITION, PRECISE, PREDICTED, Block, Run, join
from railcast.ride.settings import RideSettings
from railcast.ride.spells import END, Spell, follow
from railcast.ride.state import Leg, RideState

TRAIL = sensors.LASTING + BEFORE + AFTER + 12  # the longest warm-up, and a window for advice
DEFAULTS = RideSettings()


class RideEngine:
    """Runs any number of vehicles through one model: all that differs is in their states."""

    def __init__(self, model: RideModel, settings: RideSettings = DEFAULTS) -> None:
        self.model = model
        self.profile = settings.profile.load(RideProfile)
        self._layout = lru_cache(partial(Layout, model.card))
        self._judge = lanes.Judge(self.profile, model.card)
        self._adviser = Adviser(model, self.profile, settings.advice_per_100_km)

    def start(self, run: Run) -> RideState:
        return RideState(run=run)

    def step(self, state: RideState, block: Block) -> tuple[RideState, RideOutputs]:
        trail = state.leg.trail if state.leg else None
        admitted, pieces, counts = intake.admit(state.intake, block, trail, state.run)
        outputs = RideOutputs([], [], [], counts)
        if counts.missing:
            state = self._end_leg(state, outputs)
            outputs.alerts.extend(self._report_loss(state, block))
        for piece, after_break in pieces:
            if after_break:
                state = self._end_leg(state, outputs)
            state = self._advance(state, _extended(state, piece), outputs, final=False)
        state = replace(state, intake=admitted, ended=state.ended and not pieces)
        if block.last and block.stop == state.received and not state.ended:
            state = self._end_leg(state, outputs)
            state = RideState(run=state.run, ended=True, intake=admitted, passed_m=state.passed_m)
            outputs.predictions.append(_end_of_predictions(state, block))
        return state, replace(outputs, predictions=_joined(outputs.predictions))

    def _advance(self, state: RideState, leg: Leg, outputs: RideOutputs, final: bool) -> RideState:
        """Take the leg's new samples through every stage, adding to `outputs`."""
        trail = leg.trail
        layout = self._layout(tuple(trail.channels), state.run.what_if_kmh)
        ready = max(trail.stop - (0 if final else self.model.card.look_ahead), leg.reported)
        span = slice(leg.reported - trail.start, ready - trail.start)

        screened = sensors.screen(layout, trail)
        found = sensors.find_faults(layout, trail, screened, span)
        faults, spells = follow(leg.faults, found, END if final else ready)

        leg, predicted = self._predict(leg, layout, screened, span, final)
        outputs.predictions.append(_prediction_block(trail, span, predicted))

        past, running = state.past, []
        if span.stop > span.start and [n.sources for n in leg.lanes] != lanes.grouped(layout):
            spells += [replace(s, closed=True) for n in leg.lanes for s in n.defects + n.stretches]
            leg = replace(leg, lanes=lanes.open_lanes(layout, trail, leg.reported))
        for lane in leg.lanes:
            motion = lanes.motion_of(lane.sources, layout, screened, span, predicted)
            lane, past, judged = self._judge.step(lane, past, motion, trail, final)
            running.append(lane)
            outputs.comfort.extend(judged.comfort)
            spells += judged.spells

        spells.sort(key=lambda spell: (spell.until, spell.finding.rule))
        ongoing = [spell for lane in running for spell in lane.defects]
        memory, advice = self._adviser.step(state.advice, spells, ongoing, trail, leg.passage.first)
        for spell, counsel in zip(spells, advice, strict=True):
            outputs.alerts.append(write_alert(spell, counsel, state.run, leg.passage, self.model))

        leg = replace(
            leg, trail=_trimmed(trail, ready), reported=ready, lanes=running, faults=faults
        )
        return replace(state, leg=leg, past=past, advice=memory)

    def _predict(
        self, leg: Leg, layout: Layout, screened: sensors.Screened, span: slice, final: bool
    ) -> tuple[Leg, Prediction]:
        count, travelled = span.stop - span.start, leg.reported - leg.passage.first
        if "predicted" in layout.sources:
            inputs = prediction.model_inputs(layout, screened.values)
            predictor, outputs = prediction.run_model(
                self.model, leg.predictor, inputs, leg.trail.start, final
            )
            newest = outputs[:, outputs.shape[1] - count :]
            predicted = prediction.qualify(
                self.model, layout, screened, inputs, newest, span, travelled
            )
        else:
            predictor, predicted = None, prediction.no_prediction(count)
        if leg.passage.first and not travelled:
            predicted.flags[:1] |= Flag.GAP.value
        return replace(leg, predictor=predictor), predicted

    def _end_leg(self, state: RideState, outputs: RideOutputs) -> RideState:
        leg = state.leg
        if leg is None:
            return state
        state = self._advance(state, leg, outputs, final=True)
        ends = [leg.start_m, float(leg.trail.channels[POSITION][-1]), *(state.passed_m or ())]
        return replace(state, leg=None, passed_m=(min(ends), max(ends)))

    def _report_loss(self, state: RideState, block: Block) -> list[RideAlert]:
        """Samples that never came leave track that nobody has assessed."""
        ends = [] if state.intake.position_m is None else [state.intake.position_m]
        ends += block.channels[POSITION][:1].tolist()
        if not ends:
            return []
        what = f"{block.start - state.received} samples were lost"
        spell = Spell(
            finding=sensors.sensor_finding("lost-samples", what),
            first=state.received,
            peak=state.received,
            last=block.start,
            until=block.start,
            start_m=ends[0],
            end_m=ends[-1],
            place={POSITION: ends[0]},
            closed=True,
        )
        passage = Passage(block.start, block.line, block.track, state.passed_m)
        return [write_alert(spell, Advice(), state.run, passage, self.model)]


def _extended(state: RideState, piece: Block) -> Leg:
    if state.leg:
        return replace(state.leg, trail=intake.extend(state.leg.trail, piece))
    passage = Passage(piece.start, piece.line, piece.track, state.passed_m)
    trail = intake.extend(piece.cut(0, 0), piece)
    return Leg(passage, float(piece.channels[POSITION][0]), trail, piece.start)


def _trimmed(trail: Block, reported: int) -> Block:
    drop = max(reported - TRAIL - trail.start, 0)
    channels = {name: values[drop:].copy() for name, values in trail.channels.items()}
    return Block(trail.start + drop, channels, trail.line, trail.track)


def _prediction_block(trail: Block, span: slice, predicted: Prediction) -> Block:
    channels = {name: trail.channels[name][span] for name in PRECISE if name in trail.channels}
    channels.update(zip(PREDICTED.values(), predicted.reported, strict=True))
    channels[FLAGS] = predicted.flags
    return Block(trail.start + span.start, channels, trail.line, trail.track)


def _end_of_predictions(state: RideState, block: Block) -> Block:
    empty = Block(
        state.received, {name: np.empty(0) for name in block.channels}, block.line, block.track
    )
    return replace(_prediction_block(empty, slice(0, 0), prediction.no_prediction(0)), last=True)


def _joined(blocks: list[Block]) -> list[Block]:
    """As few blocks as hold the same rows."""
    runs: list[list[Block]] = []
    for block in blocks:
        if runs and _follows(runs[-1][-1], block):
            runs[-1].append(block)
        elif len(block) or block.last:
            runs.append([block])
    return [join(run) if len(run) > 1 else run[0] for run in runs]


def _follows(earlier: Block, later: Block) -> bool:
    same = (earlier.line, earlier.track, earlier.stop) == (later.line, later.track, later.start)
    return same and earlier.channels.keys() == later.channels.keys()
