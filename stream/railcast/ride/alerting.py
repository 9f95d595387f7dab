"""The last stage: a spell is written as an alert, with an id and a revision."""

from math import floor, isfinite

import msgspec

from railcast.alerts import RideAlert, alert_id
from railcast.ride.model import RideModel
from railcast.ride.reruns import Advice
from railcast.ride.samples import Run
from railcast.ride.spells import CELL_M, Spell


class Passage(msgspec.Struct, frozen=True):
    """A pass over unbroken track, as far as its alerts need to know it."""

    first: int  # its first sample
    line: str | None
    track: str | None
    passed_m: tuple[float, float] | None  # the chainage that the run had covered before it


def write_alert(
    spell: Spell, advice: Advice, run: Run, passage: Passage, model: RideModel
) -> RideAlert:
    finding, place = spell.finding, spell.place
    predicted = finding.source == "predicted"
    reference_coach = predicted and model.card.reference_coach
    what_if_kmh = run.what_if_kmh if predicted else None
    return RideAlert(
        id=_identify(spell, run, passage, what_if_kmh),
        revision=2 * spell.last + spell.closed,  # whatever changes a spell moves its last sample
        kind=finding.kind,
        severity=finding.severity,
        state="firing",
        summary=_summarise(spell, advice, what_if_kmh, reference_coach),
        rule=finding.rule,
        value=_rounded(finding.value, 3),
        limit=finding.limit,
        unit=finding.unit,
        source=finding.source,
        model=model.identity,
        vehicle=run.vehicle,
        run=run.name,
        line=passage.line,
        track=passage.track,
        start_m=spell.start_m,
        end_m=spell.end_m,
        peak_m=place.position_m,
        speed_kmh=_rounded(finding.speed_kmh, 1),
        closed=spell.closed,
        axis=finding.axis,
        level=finding.level,
        time=place.time,
        latitude=place.latitude,
        longitude=place.longitude,
        what_if_kmh=what_if_kmh,
        reference_coach=reference_coach,
        out_of_range=finding.out_of_range,
        blamed_channel=advice.blamed_channel,
        advisory_speed_kmh=advice.speed_kmh,
    )


def _identify(spell: Spell, run: Run, passage: Passage, what_if_kmh: float | None) -> str:
    cell = floor(spell.start_m / CELL_M)
    parts = [run.vehicle, run.name, spell.finding.rule, spell.finding.source, cell * CELL_M]
    if passage.passed_m and passage.passed_m[0] // CELL_M <= cell <= passage.passed_m[1] // CELL_M:
        parts.append(f"pass-{passage.first}")  # the run may have been in this cell before
    if what_if_kmh:
        parts.append(f"what-if-{what_if_kmh:g}")
    return alert_id(*parts)


def _summarise(spell: Spell, advice: Advice, what_if_kmh: float | None, reference: bool) -> str:
    finding = spell.finding
    words = [finding.what]
    if finding.value is not None:
        words.append(f"of {finding.value:.2f} {finding.unit}".rstrip())
    if finding.kind == "acceleration":
        words.append(f"at {spell.place.position_m:.0f} m")
    else:
        words.append(f"from {spell.start_m:.0f} to {spell.end_m:.0f} m")
    if what_if_kmh:
        words.append(f"if run at {what_if_kmh:g} km/h")
    if reference:
        words.append("for the reference coach")
    clauses = [" ".join(words)]
    if advice.blamed_channel:
        clauses.append(f"{advice.blamed_channel} is most to blame")
    if advice.speed_kmh:
        whose = " for that coach only" if reference else ""
        clauses.append(f"advisory speed {advice.speed_kmh:g} km/h{whose}")
    if advice.no_speed_passes:
        clauses.append("no trained speed passes")
    if advice.rationed:
        clauses.append("no advice, as advice_ration is spent")
    return "; ".join(clauses) + "."


def _rounded(value: float | None, digits: int) -> float | None:
    return round(value, digits) if value is not None and isfinite(value) else None
