"""The fifth stage: the worst predicted defects get advice as they close, within a ration."""

import msgspec

from railcast.ride.model import RideModel
from railcast.ride.profile import RideProfile
from railcast.ride.reruns import Advice, Rerun
from railcast.ride.samples import GEOMETRY, SPEED, Block
from railcast.ride.spells import Spell
from railcast.ride.trail import detach

HORIZON = 4_000_000  # samples, 1,000 km, over which the work is rationed
MUCH_WORSE = 1.1


class AdviceState(msgspec.Struct, frozen=True):
    # For each rule with an open alert, the input round its peak, which the trail may outrun.
    windows: dict[str, Block] = msgspec.field(default_factory=dict)
    # The latest defects that got advice: where each ended, and its value over the limit.
    advised: list[tuple[int, float]] = msgspec.field(default_factory=list)


class Adviser:
    def __init__(self, model: RideModel, profile: RideProfile, ration: int) -> None:
        self._ration = ration
        self._reruns: dict[str, Rerun] = {}
        for rule in profile.acceleration:
            levels = [level for level in rule.levels if level.advise]
            # Any input but the track's would itself change with the speed.
            inputs = {*model.card.axes.get(rule.axis, ())} - {SPEED}
            if ration and levels and inputs and inputs <= {*GEOMETRY}:
                self._reruns[rule.name] = Rerun(model, msgspec.structs.replace(rule, levels=levels))

    def step(
        self,
        state: AdviceState,
        changed: list[Spell],
        ongoing: list[Spell],
        trail: Block,
        first: int,
    ) -> tuple[AdviceState, list[tuple[Spell, Advice]]]:
        """Each spell that changed, with its advice, on a leg that began at sample `first`."""
        if not (changed or ongoing):
            return state, []
        advised, results = state.advised, []
        # In the order that they end, so that the cuts cannot change which of them get advice.
        for spell in sorted(changed, key=lambda spell: (spell.until, spell.subject)):
            advice = Advice()
            if spell.closed and (rerun := self._rerun_for(spell)):
                advised = [(end, other) for end, other in advised if end > spell.until - HORIZON]
                excess = (spell.finding.value or 0) / rerun.rule.levels[0].limit
                if not self._deserves(excess, [other for _, other in advised]):
                    advice = Advice(rationed=True)
                elif window := _window(rerun, spell, trail, first, state):
                    advised.append((spell.until, excess))
                    advice = rerun.advise(window, spell.peak, spell.finding.speed_kmh or 0)
            results.append((spell, advice))
        windows = {
            spell.finding.rule: window
            for spell in ongoing
            if (rerun := self._rerun_for(spell))
            and (window := _window(rerun, spell, trail, first, state))
        }
        return AdviceState(windows, advised), results

    def _rerun_for(self, spell: Spell) -> Rerun | None:
        """None for a spell that calls for no advice, or for none that the model can give."""
        finding = spell.finding
        rerun = self._reruns.get(finding.rule) if finding.source == "predicted" else None
        return rerun if rerun and finding.level in [n.name for n in rerun.rule.levels] else None

    def _deserves(self, excess: float, advised: list[float]) -> bool:
        """Once the ration is spent the bar rises, until a defect must be far the worst yet."""
        if len(advised) >= 3 * self._ration:
            return excess > MUCH_WORSE * max(advised)
        places = max(min(self._ration, 2 * self._ration - len(advised)), self._ration / 3)
        return sum(other >= excess for other in advised) < places


def _window(
    rerun: Rerun, spell: Spell, trail: Block, first: int, state: AdviceState
) -> Block | None:
    """The input round the peak; None only if it was lost to a change of model or of profile."""
    start, stop = rerun.span(spell.peak)
    if max(start, first) < trail.start:
        return state.windows.get(spell.finding.rule)
    return detach(trail.cut(max(start, first) - trail.start, stop - trail.start))
