"""A ride model against a recorded run, through the same engine that runs it in service."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import pairwise

import numpy as np
import polars as pl
from scipy import ndimage, signal

from railcast.alerts import SEVERITIES, RideAlert, newest
from railcast.common import Array, Progress, quietly
from railcast.errors import InputError
from railcast.ride.engine import RideEngine
from railcast.ride.indices import ComfortRow
from railcast.ride.model import RideCard, RideModel
from railcast.ride.outputs import FLAGS, count_out_of_range, describe_out_of_range
from railcast.ride.samples import BODY, POSITION, PREDICTED, SPACING_M, SPEED, Block, Run
from railcast.ride.settings import RideSettings
from railcast_training.ride.data import Recording, split_at_holes, varying
from railcast_training.ride.scores import TAPS, fit_fir, score

BLOCK = 1 << 15
UNSCORED = round(100 / SPACING_M)  # the longest warm-up, left out so that all models compare
SPEED_BANDS_KMH = (0, 80, 120, 160, 200, 250, 300, 350, 700)
FOLD = round(500 / SPACING_M)
SAMPLES_PER_WEIGHT = 20  # a short run gets a shorter linear filter, which it can still fit
CURVING_MS2, STEADY_SHARE, STEADY = 0.1, 0.05, round(60 / SPACING_M)
SEGMENT = 512  # samples in one spectrum: wavelengths up to 128 m
COMFORT_INDICES, COMFORT_TOLERANCE = ("cc_x", "cc_y", "cc_z", "n_mv"), 0.05
SAME_PLACE_M = 25.0

Signals = dict[str, Array]  # by axis


@dataclass(frozen=True)
class RideEvaluation:
    errors: pl.DataFrame  # by axis and speed band, beside the baselines' NRMSE
    curves: pl.DataFrame  # the bias in steady curves, by axis
    comfort: pl.DataFrame  # the error of 5 s comfort values, by index
    alerts: pl.DataFrame  # precision and recall of peak alerts, by axis and least severity
    findings: list[str]
    # For plots
    trace: pl.DataFrame  # position_m, and each axis measured and predicted
    spectra: pl.DataFrame  # axis, wavelength_m; measured, predicted, error in (m/s²)² per cycle/m
    comfort_blocks: pl.DataFrame  # index, start_m, measured, predicted


def evaluate_ride(
    model: RideModel,
    run: Recording,
    settings: RideSettings = RideSettings(),
    progress: Progress = quietly,
) -> RideEvaluation:
    """Score each axis that `model` predicts and `run` has measured."""
    engine = RideEngine(model, settings)
    outputs, rows, alerts = _replay(engine, run, progress)
    predicted = {axis: outputs[PREDICTED[axis]] for axis in _axes(model.card, run, outputs)}
    measured = {
        axis: np.where(np.isfinite(values), run.channels[BODY[axis]], np.nan)
        for axis, values in predicted.items()
    }
    linear = _linear_baseline(model.card, run, list(predicted))
    errors = pl.DataFrame(_errors(predicted, measured, linear, run.channels[SPEED]))
    blocks = _comfort_blocks(rows)
    ruled = {rule.axis for rule in engine.profile.acceleration}
    trace = {POSITION: run.channels[POSITION]}
    for axis in predicted:
        trace |= {BODY[axis]: run.channels[BODY[axis]], PREDICTED[axis]: predicted[axis]}
    return RideEvaluation(
        errors=errors.fill_nan(None),
        curves=pl.DataFrame(curve_bias(predicted, measured, run)),
        comfort=_comfort_errors(blocks),
        alerts=pl.DataFrame(_alert_scores(alerts, [axis for axis in predicted if axis in ruled])),
        findings=list(_findings(model.card, errors, outputs[FLAGS])),
        trace=pl.DataFrame(trace, nan_to_null=True),
        spectra=pl.concat(_spectra(axis, predicted[axis], measured[axis]) for axis in predicted),
        comfort_blocks=blocks,
    )


def _replay(
    engine: RideEngine, run: Recording, progress: Progress
) -> tuple[dict[str, Array], list[ComfortRow], list[RideAlert]]:
    state, predictions, comfort, alerts = engine.start(Run(run.name, run.name)), [], [], []
    for block in Block(0, run.channels, last=True).pieces(BLOCK):
        state, outputs = engine.step(state, block)
        predictions += outputs.predictions
        comfort += outputs.comfort
        alerts += outputs.alerts
        progress(block.stop / len(run))
    channels = Recording.from_blocks(run.name, predictions).channels
    for name in PREDICTED.values():
        channels[name][:UNSCORED] = np.nan
    return channels, comfort, newest(alerts)


def _axes(card: RideCard, run: Recording, outputs: dict[str, Array]) -> list[str]:
    live = varying([run], BODY.values())
    measured = [axis for axis in card.axes if BODY[axis] in live]
    if not measured:
        wanted = " or ".join(BODY[axis] for axis in card.axes)
        raise InputError(f"{run.name}: nothing to score against: it has no live {wanted}")
    errors = {axis: outputs[PREDICTED[axis]] - run.channels[BODY[axis]] for axis in measured}
    if axes := [axis for axis, error in errors.items() if np.isfinite(error).any()]:
        return axes
    raise InputError(
        f"{run.name}: nothing to score: the {measured[0]} axis needs over 100 m of unbroken track "
        f"with {', '.join(card.axes[measured[0]])}"
    )


def _linear_baseline(card: RideCard, run: Recording, axes: list[str]) -> Signals:
    """Alternate 500 m pieces, each predicted by a filter fitted to the others."""
    targets = [BODY[axis] for axis in axes]
    inputs = varying([run], (each.name for each in card.inputs if each.name not in BODY.values()))
    numbered = Recording(run.name, {**run.channels, "sample": np.arange(len(run))})
    stretches = split_at_holes([numbered], inputs + targets)
    pieces = [s[at : at + FOLD] for s in stretches for at in range(0, len(s) - TAPS, FOLD - TAPS)]
    linear = np.full((len(axes), len(run)), np.nan)
    if inputs and len(pieces) > 1:
        for fitted, scored in ((pieces[::2], pieces[1::2]), (pieces[1::2], pieces[::2])):
            taps = np.clip(sum(map(len, fitted)) // (SAMPLES_PER_WEIGHT * len(inputs)), 1, TAPS)
            fir = fit_fir(((piece.stack(inputs), piece.stack(targets)) for piece in fitted), taps)
            for piece in scored:
                filtered = fir.predict(piece.stack(inputs))
                linear[:, piece.channels["sample"][TAPS:]] = filtered[:, TAPS:]
    return dict(zip(axes, linear, strict=True))


def _errors(
    predicted: Signals, measured: Signals, linear: Signals, speed: Array
) -> Iterator[dict[str, object]]:
    band_of = np.digitize(np.round(speed), SPEED_BANDS_KMH, right=True) * np.isfinite(speed)
    bands = {"all": np.ones(len(speed), bool)}
    for number, (low, high) in enumerate(pairwise(SPEED_BANDS_KMH), 1):
        bands[f"{low}-{high}"] = band_of == number
    for axis, truth in measured.items():
        last_sample = np.roll(truth, 1)
        for band, within in bands.items():
            scored = np.count_nonzero(within & np.isfinite(truth))
            if scored >= UNSCORED or band == "all":
                yield {
                    "axis": axis,
                    "speed_kmh": band,
                    "km": scored * SPACING_M / 1000,
                    **asdict(score(predicted[axis][within], truth[within])),
                    "linear_nrmse": score(linear[axis][within], truth[within]).nrmse,
                    "last_sample_nrmse": score(last_sample[within], truth[within]).nrmse,
                }


def curve_bias(
    predicted: Signals, measured: Signals, run: Recording
) -> Iterator[dict[str, object]]:
    """The mean error over each stretch of constant curvature; its size, over all such stretches."""
    if "curvature_per_km" not in run.channels:
        return
    curvature = ndimage.uniform_filter1d(
        np.nan_to_num(run.channels["curvature_per_km"]), STEADY // 4
    )
    change = ndimage.morphological_gradient(curvature, (STEADY,))
    curving = (run.channels[SPEED] / 3.6) ** 2 * np.abs(curvature) / 1000
    steady = (curving > CURVING_MS2) & (change < STEADY_SHARE * np.abs(curvature))
    for axis in predicted:
        error = predicted[axis] - measured[axis]
        arcs = ndimage.find_objects(ndimage.label(steady & np.isfinite(error))[0])
        if bias := [abs(error[arc].mean()) for arc in arcs if len(error[arc]) >= STEADY]:
            yield {
                "axis": axis,
                "curves": len(bias),
                "bias_ms2": np.mean(bias),
                "worst_ms2": max(bias),
            }


def _spectra(axis: str, predicted: Array, measured: Array) -> pl.DataFrame:
    """Welch's method, over the segments that have no hole."""
    signals = np.stack([measured, predicted, predicted - measured])
    segments = signals[:, : len(measured) // SEGMENT * SEGMENT].reshape(3, -1, SEGMENT)
    whole = segments[:, np.isfinite(segments).all(axis=(0, 2))]
    cycles, density = np.fft.rfftfreq(SEGMENT, SPACING_M), np.full((3, SEGMENT // 2 + 1), np.nan)
    if whole.size:
        density = signal.periodogram(whole, 1 / SPACING_M, "hann")[1].mean(axis=1, dtype=float)
    columns = dict(zip(("measured", "predicted", "error"), density[:, 1:], strict=True))
    return pl.DataFrame({"axis": axis, "wavelength_m": 1 / cycles[1:], **columns}).drop_nans()


def _comfort_blocks(rows: list[ComfortRow]) -> pl.DataFrame:
    """Each index of each 5 s block in which both sources can be trusted."""
    trusted = {(row.source, row.start): row for row in rows if row.cc_y_scale or row.cc_z_scale}
    pairs = [
        (index, row.start_m, getattr(row, index), getattr(trusted["predicted", start], index))
        for (source, start), row in trusted.items()
        if source == "measured" and ("predicted", start) in trusted
        for index in COMFORT_INDICES
    ]
    schema = {"index": str, "start_m": float, "measured": float, "predicted": float}
    return pl.DataFrame(pairs, schema, orient="row").drop_nulls()


def _comfort_errors(blocks: pl.DataFrame) -> pl.DataFrame:
    error = (pl.col("predicted") / pl.col("measured") - 1).abs()
    return blocks.group_by("index", maintain_order=True).agg(
        blocks=pl.len(),
        median_error_percent=100 * error.median(),
        p95_error_percent=100 * error.quantile(0.95),
        share_within_5_percent=(error <= COMFORT_TOLERANCE).mean(),
    )


def _alert_scores(alerts: list[RideAlert], axes: list[str]) -> Iterator[dict[str, object]]:
    """An alert is confirmed by one from the other source, nearby and as severe as the row asks."""
    for axis in axes:
        peaks = [a for a in alerts if a.kind == "acceleration" and a.axis == axis]
        for rank, severity in enumerate(SEVERITIES):
            severe = [alert for alert in peaks if alert.severity in SEVERITIES[rank:]]
            measured = [alert for alert in severe if alert.source == "measured"]
            predicted = [alert for alert in severe if alert.source == "predicted"]
            yield {
                "axis": axis,
                "at_least": severity,
                "measured": len(measured),
                "predicted": len(predicted),
                "precision": _confirmed(predicted, measured),
                "recall": _confirmed(measured, predicted),
            }


def _confirmed(alerts: list[RideAlert], others: list[RideAlert]) -> float | None:
    low, high = np.sort(np.reshape([(o.start_m, o.end_m) for o in others], (-1, 2))).T
    near = [
        np.any((low - SAME_PLACE_M <= max(ends)) & (min(ends) <= high + SAME_PLACE_M))
        for ends in ((alert.start_m, alert.end_m) for alert in alerts)
    ]
    return float(np.mean(near)) if near else None


def _findings(card: RideCard, errors: pl.DataFrame, flags: Array) -> Iterator[str]:
    if card.reference_coach:
        yield "The model is of the simulated reference coach; another vehicle rides differently."
    if card.feedback == "one step ahead":
        yield "The model is given measured acceleration: judge it against the last sample."
    overall = errors.filter(speed_kmh="all")
    for axis in card.axes:
        if axis not in overall["axis"]:
            yield f"The {axis} axis is not scored: the run lacks its measurement or its inputs."
    for axis, nrmse, linear in overall.select("axis", "nrmse", "linear_nrmse").rows():
        if nrmse >= 1:
            yield f"The {axis} prediction is no better than a constant: NRMSE {nrmse:.3f}."
        elif nrmse >= linear:
            yield (
                f"The {axis} prediction is no better than a linear filter fitted to this run: "
                f"NRMSE {nrmse:.3f} against {linear:.3f}."
            )
    yield from describe_out_of_range(card, count_out_of_range(flags))
