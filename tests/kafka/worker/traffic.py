"""Simulated vehicles and a fleet, as messages; and how Kafka's outputs differ from a file's."""

from dataclasses import dataclass

import msgspec
import numpy as np
import polars as pl
import pytest

from railcast.alerts import RideAlert, WheelAlert, newest
from railcast.kafka import messages
from railcast.kafka.link import Letter
from railcast.ride.engine import RideEngine
from railcast.ride.model import RideModel
from railcast.ride.samples import Block, Run, channel_dtype, join
from railcast.wheels.engine import WheelEngine
from railcast.wheels.fleet import assess_fleet, by_train
from railcast.wheels.model import WheelModel
from railcast.wheels.readings import READINGS
from railcast_training.simulate.fleet import Conditions, simulate_fleet
from railcast_training.simulate.track import simulate_track
from railcast_training.simulate.wear import Wear

TOLERANCE_MS2 = 1e-5
ROUNDING = 2e-3  # of what is published to three decimals


def track(km, seed=0, **line):
    """A whole run's geometry and speed, rough enough for alerts."""
    line = {"speed_kmh": (160, 300), "roughness": (1, 2), "defects_per_km": 4} | line
    table = simulate_track(km, seed=seed, **line)
    return Block(0, {c.name: c.to_numpy().astype(channel_dtype(c.name)) for c in table}, last=True)


def fleet(trains, years, seed=0):
    """Worked so hard that in two years its wheels pass limits, and are turned."""
    conditions = Conditions(trains=trains, cars=1, years=years, wear=Wear(km_per_day=1500))
    return simulate_fleet(conditions, seed=seed).readings


def samples(run, block, size=500, binary=True):
    return [
        Letter("samples", run.vehicle, messages.encode_samples(run, piece, binary=binary))
        for piece in block.pieces(size)
    ]


def readings(table, every="1w"):
    periods = table.group_by(pl.col("time").dt.truncate(every).alias("period"), maintain_order=True)
    return [
        Letter("readings", *message)
        for _, rows in periods
        for message in messages.encode_readings(rows)
    ]


@dataclass
class Traffic:
    runs: dict[Run, Block]
    readings: pl.DataFrame

    @classmethod
    def simulate(cls, vehicles, km, trains=0, years=2, seed=0):
        """Every vehicle makes two runs."""
        names = [Run(f"car-{n}", name) for n in range(vehicles) for name in ("out", "back")]
        runs = {run: track(km / 2, seed + n) for n, run in enumerate(names)}
        return cls(runs, fleet(trains, years, seed) if trains else READINGS.to_frame())

    def letters(self):
        """Every sender's messages, spread evenly among the others'. One vehicle sends JSON."""
        senders = {"depot": readings(self.readings)}
        for run, block in self.runs.items():
            binary = run.vehicle != "car-1"
            senders.setdefault(run.vehicle, []).extend(samples(run, block, 333, binary))
        spread = [(n / len(own), m) for own in senders.values() for n, m in enumerate(own)]
        return [letter for _, letter in sorted(spread, key=lambda pair: pair[0])]

    def differences(self, published):
        """Each output that is lost or wrong. `published(role)` gives a topic's messages."""
        alerts = newest(map(messages.decode_alert, published("alerts")))
        predictions = list(map(messages.decode_predictions, published("predictions")))
        comfort = [msgspec.json.decode(m, type=messages.Comfort) for m in published("comfort")]
        forecasts = [msgspec.json.decode(m, type=messages.Forecast) for m in published("forecasts")]

        found, ride_alerts = [], []
        engine = RideEngine(RideModel())
        for run, block in self.runs.items():
            _, expected = engine.step(engine.start(run), block)
            ride_alerts += expected.alerts
            blocks = [messages.as_block([m]) for m in predictions if m.of_run == run]
            rows = [
                r for m in comfort if (m.vehicle, m.run) == (run.vehicle, run.name) for r in m.rows
            ]
            found += [f"{run}: {x}" for x in _predictions(blocks, join(expected.predictions))]
            found += [f"{run}: {x}" for x in _comfort(rows, expected.comfort)]
        found += _alerts([a for a in alerts if isinstance(a, RideAlert)], newest(ride_alerts))
        if len(self.readings):
            found += self._wheels([a for a in alerts if isinstance(a, WheelAlert)], forecasts)
        return found

    def _wheels(self, alerts, forecasts):
        engine = WheelEngine(WheelModel())
        expected = assess_fleet(engine, self.readings).alerts
        yield from _alerts(_standing(alerts), _standing(expected))
        latest = {f.train: f for f in sorted(forecasts, key=lambda forecast: forecast.revision)}
        for train, rows in by_train(self.readings):
            table = assess_fleet(engine, rows).forecast
            wanted = table.select(messages.ForecastRow.__struct_fields__).rows()
            got = map(msgspec.structs.astuple, latest[train].rows if train in latest else [])
            if list(got) != [pytest.approx(row, abs=ROUNDING) for row in wanted]:
                yield f"the newest forecast of {train} is wrong"


def _predictions(blocks, expected):
    """Every copy of a prediction must be right, not just the last."""
    seen = np.zeros(len(expected), bool)
    for block in blocks:
        seen[block.start : block.stop] = True
        for name, values in expected.cut(block.start, block.stop).channels.items():
            if not np.allclose(block.channels[name], values, 0, TOLERANCE_MS2, equal_nan=True):
                yield f"{name} is wrong from sample {block.start}"
    if not seen.all():
        yield f"{(~seen).sum()} predictions are lost, from sample {seen.argmin()}"
    if not any(block.last for block in blocks):
        yield "the end marker is lost"


def _comfort(rows, expected):
    wanted = {(row.source, row.start): row for row in expected}
    for key in wanted.keys() ^ {(row.source, row.start) for row in rows}:
        yield f"comfort {key} is lost, or should not be there"
    for row in rows:
        if (right := wanted.get((row.source, row.start))) and not _agree(row, right, _INDICES):
            yield f"comfort {row.source} {row.start} is wrong"


def _standing(alerts):
    """What does not depend on batching: measured breaches, and what fires at the end."""
    return [alert for alert in alerts if alert.state == "firing" or alert.kind == "breach"]


def _alerts(alerts, expected):
    got, wanted = ({alert.id: alert for alert in each} for each in (alerts, expected))
    yield from (f"alert {name} is lost" for name in wanted.keys() - got.keys())
    yield from (f"alert {name} should not stand" for name in got.keys() - wanted.keys())
    for name in got.keys() & wanted.keys():
        if not _agree(got[name], wanted[name], _ALERT_FIELDS[type(got[name])]):
            yield f"alert {name} is {got[name]}, not {wanted[name]}"


_INDICES = ("valid", "start_m", "end_m", "cc_x", "cc_y", "cc_z", "n_mv", "a_v", "wz_z")
_ALERT_FIELDS = {
    RideAlert: (
        *("revision", "severity", "closed", "start_m", "end_m", "value"),
        *("blamed_channel", "advisory_speed_kmh"),
    ),
    WheelAlert: ("state", "severity", "kind"),
}


def _agree(one, other, fields):
    mine, theirs = ([getattr(each, field) for field in fields] for each in (one, other))
    return mine == pytest.approx(theirs, abs=ROUNDING)
