"""One inspection run, in process: read it, step the engine, write the results."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from railcast.alerts import RideAlert, gravity
from railcast.config import Config
from railcast.files.formats import Paths, as_paths
from railcast.files.outputs import staged, tabulate, write_alerts, write_csv
from railcast.files.run import RunFile, default_vehicle, open_run
from railcast.jobs.recorder import Recorder
from railcast.report.ride import write_ride_report
from railcast.report.trace import Trace
from railcast.ride.engine import RideEngine
from railcast.ride.model import RideCard, RideModel
from railcast.ride.outputs import Flag, RideOutputs, describe_out_of_range
from railcast.ride.samples import AXES, BODY, PREDICTED, SPACING_M, Block, Run

REFERENCE_COACH = (
    "Predictions and advisory speeds are for the simulated reference coach on this track, "
    "not for the vehicle that recorded it."
)


@dataclass(frozen=True)
class RideResult:
    run: Run
    km: float
    alerts: list[RideAlert]  # worst first
    comfort: pl.DataFrame
    notes: list[str]  # what was and was not assessed


def open_ride(
    paths: Paths, config: Config = Config(), *, vehicle: str | None = None, **names: Any
) -> tuple[RunFile, RideEngine]:
    """A run, and an engine with its vehicle's model. `names` go to `open_run`."""
    vehicle = vehicle or default_vehicle(as_paths(paths)[0])
    model = RideModel(config.ride.model_for(vehicle))
    engine = RideEngine(model, config.ride)
    inputs = [channel.name for channel in model.card.inputs]
    return open_run(paths, config.files, vehicle=vehicle, channels=inputs, **names), engine


def assess_run(
    source: RunFile,
    engine: RideEngine,
    out: Path | str,
    on_step: Callable[[Block, RideOutputs], None] = lambda block, outputs: None,
) -> RideResult:
    """Write the predictions, comfort, alerts and report of a run into the folder `out`."""
    with staged(Path(out)) as folder:
        recorder = Recorder(folder / "parts")
        state = engine.start(source.run)
        for block in source.blocks():
            state, outputs = engine.step(state, block)
            recorder.add(block, outputs)
            on_step(block, outputs)

        trace, comfort, card = recorder.trace, recorder.comfort, engine.model.card
        alerts = sorted(recorder.alerts.values(), key=gravity, reverse=True)
        table = tabulate(alerts, RideAlert)
        notes = [*_scope(card, source, trace, comfort), *source.notes]
        recorder.write_predictions(folder / "predictions.parquet", _about(engine, source.run))
        reference_coach = (pl.col("source") == "predicted") & card.reference_coach
        write_csv(comfort.with_columns(reference_coach=reference_coach), folder / "comfort.csv")
        write_alerts(alerts, table, folder)
        write_ride_report(folder / "report.html", source.run, engine, trace, comfort, table, notes)
    return RideResult(source.run, trace.count * SPACING_M / 1000, alerts, comfort, notes)


def _scope(card: RideCard, source: RunFile, trace: Trace, comfort: pl.DataFrame) -> Iterator[str]:
    """What the results cover, so that silence does not read as "all clear"."""
    predicted = {axis: trace.known[PREDICTED[axis]] for axis in AXES}
    if card.reference_coach and any(predicted.values()):
        yield REFERENCE_COACH
    if what_if := source.run.what_if_kmh:
        yield f"Predictions are for {what_if:g} km/h. What was measured is at the recorded speed."
    if card.feedback == "one step ahead":
        yield "Predictions are one step ahead of measured acceleration, not closed loop."
    for axis, count in predicted.items():
        if axis not in card.axes:
            yield f"Not predicted: {axis}, which the model was not trained for."
        elif absent := [name for name in card.axes[axis] if name not in source.channels]:
            yield f"Not predicted: {axis}, for want of {', '.join(absent)}."
        elif (unknown_m := (trace.count - count) * SPACING_M) > card.warm_up_m or not count:
            yield f"Not predicted: {axis} over {unknown_m:,.0f} m, for warm-up or missing input."
    yield from describe_out_of_range(card, trace.out_of_range)
    if unmeasured := [axis for axis in AXES if not trace.known[BODY[axis]]]:
        yield f"Not measured: {', '.join(unmeasured)} body acceleration."
    if not comfort["cc_y_scale"].count() + comfort["cc_z_scale"].count():
        yield "Comfort is not assessed: the run has no 5 s block that can be trusted."
    yield "Track geometry safety limits are never assessed."


def _about(engine: RideEngine, run: Run) -> dict[str, str]:
    """What a table of predictions says of itself."""
    about = {
        "vehicle": run.vehicle,
        "run": run.name,
        "model": engine.model.identity,
        "feedback": engine.model.card.feedback,
        "flags": ", ".join(f"{flag.value}: {flag.name}".lower() for flag in Flag),
    }
    if run.what_if_kmh:
        about["what_if_kmh"] = f"{run.what_if_kmh:g}"
    if engine.model.card.reference_coach:
        about["reference_coach"] = REFERENCE_COACH
    return about
