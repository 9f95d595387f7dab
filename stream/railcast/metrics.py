"""What Prometheus scrapes, from a worker or from a vehicle, and whether the process is healthy."""

import socket
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, datetime
from itertools import product
from typing import Any, get_args
from wsgiref.simple_server import make_server
from wsgiref.types import StartResponse, WSGIEnvironment

import msgspec
from msgspec.structs import astuple
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.exposition import ThreadingWSGIServer, _SilentHandler, make_wsgi_app
from prometheus_client.registry import Collector

from railcast.alerts import SEVERITIES, RideKind, Source, WheelAlert
from railcast.errors import ConfigError
from railcast.modelfile import ModelFile
from railcast.ride.outputs import Counts, RideOutputs
from railcast.ride.samples import Block, Run

STALLED_AFTER_S = 60
LATENCY_BUCKETS_S = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 5, 30, 300, 3600)
STREAMS = ("samples", "readings")

# A counter that first appears above zero shows no increase. So what is known of each vehicle and
# train is a gauge, and a peak is marked by its time, which no gap between scrapes can hide.
_STATUS_GAUGES = {
    "vehicle_last_seen_timestamp_seconds": ("When its newest samples arrived", "vehicle"),
    "vehicle_running": ("1 while its newest run has no end marker", "vehicle"),
    "vehicle_last_alert_timestamp_seconds": ("Its newest alert", "vehicle", "kind", "severity"),
    "comfort_continuous_ms2": ("EN 12299 CC of the newest block", "vehicle", "source", "axis"),
    "comfort_mean_index": ("EN 12299 N_MV of the newest block", "vehicle", "source"),
    "model_error_ratio": ("Error of predicted CC, over measured CC", "vehicle", "axis"),
    "train_last_measured_timestamp_seconds": ("Its newest reading", "train"),
    "wheel_alerts_firing": ("Wheel alerts that fire now", "train", "kind", "severity"),
    "wheel_breach_timestamp_seconds": ("The soonest likely breach", "train", "quantity"),
}

Series = dict[tuple[str, ...], float]
"""Gauge values, by the gauge's name and then its labels after the first."""


class VehicleStatus(msgspec.Struct, frozen=True):
    """A vehicle's gauges. A worker stores them, so they are right straight after a restart."""

    run: str = ""
    gauges: Series = {}
    open_alerts: dict[str, str] = {}  # the severity that each has been counted at


class Metrics:
    def __init__(self) -> None:
        self.vehicles: dict[str, VehicleStatus] = {}
        self.trains: dict[str, Series] = {}
        self.ready = False
        self._server: ThreadingWSGIServer | None = None
        self._progressed_at = time.time()

        self.registry = CollectorRegistry()
        self.registry.register(_Statuses(self))
        ProcessCollector(registry=self.registry)
        counter, gauge = self._counter, self._gauge
        self.messages = counter(
            "messages",
            "Input messages",
            stream=STREAMS,
            outcome=("accepted", "forwarded", "rejected"),
        )
        samples = counter("samples", "Samples", outcome=Counts.__struct_fields__)
        self._samples = [samples.labels(outcome) for outcome in Counts.__struct_fields__]
        self.non_finite = counter("non_finite_values", "Null, NaN or infinite values in samples")
        self.runs = counter("runs", "Runs", event=("started", "ended", "expired"))
        self.readings = counter("readings", "Wheel readings", outcome=("accepted", "rejected"))
        self.rejections = counter("rejections", "Messages put on the rejected topic", cause=())
        self.checkpoints = counter("checkpoints", "Times that state and offsets were stored")
        self.ride_alerts = counter(
            "ride_alerts",
            "Exceedances: ride alerts, as they open or escalate",
            kind=get_args(RideKind),
            severity=SEVERITIES,
            source=get_args(Source),
        )
        self.last_rejection = gauge("last_rejection_timestamp_seconds", "The newest one", "cause")
        self.lag = gauge("lag_messages", "Input not yet processed", "stream", "partition")
        self._models = gauge("model_info", "The models in use", "subject", "model")
        gauge("ready", "1 while input is being processed").set_function(lambda: self.is_ready)
        gauge(
            "last_progress_timestamp_seconds", "Advances every few seconds, even when idle"
        ).set_function(lambda: self._progressed_at)
        self.latency = Histogram(
            "railcast_latency_seconds",
            "From a message's timestamp until it has been processed",
            ["stream"],
            buckets=LATENCY_BUCKETS_S,
            registry=self.registry,
        )

    @property
    def is_healthy(self) -> bool:
        return time.time() - self._progressed_at < STALLED_AFTER_S

    @property
    def is_ready(self) -> bool:
        return self.ready and self.is_healthy

    def progressed(self, *, ready: bool = True) -> None:
        self._progressed_at, self.ready = time.time(), ready

    def use_model(self, model: ModelFile[Any]) -> None:
        self._models.labels(model.job, model.identity).set(1)

    def ride_step(self, run: Run, block: Block, outputs: RideOutputs) -> VehicleStatus:
        """Count what the ride engine made of `block`."""
        for counter, count in zip(self._samples, astuple(outputs.counts), strict=True):
            if count:
                counter.inc(count)

        now = time.time()
        before = self.vehicles.get(run.vehicle, VehicleStatus())
        gauges = before.gauges | {("vehicle_last_seen_timestamp_seconds",): now}
        if block.last or outputs.counts.accepted:
            gauges["vehicle_running",] = float(not block.last)
        for row in outputs.comfort:
            for axis, value in zip("xyz", (row.cc_x, row.cc_y, row.cc_z), strict=True):
                _set(gauges, ("comfort_continuous_ms2", row.source, axis), value)
                _set(gauges, ("model_error_ratio", axis), _error_ratio(gauges, axis))
            _set(gauges, ("comfort_mean_index", row.source), row.n_mv)

        open_alerts = dict(before.open_alerts) if before.run == run.name else {}
        for alert in outputs.alerts:
            if open_alerts.pop(alert.id, None) != alert.severity:
                self.ride_alerts.labels(alert.kind, alert.severity, alert.source).inc()
            if not alert.closed:
                open_alerts[alert.id] = alert.severity
            gauges["vehicle_last_alert_timestamp_seconds", alert.kind, alert.severity] = now
        status = self.vehicles[run.vehicle] = VehicleStatus(run.name, gauges, open_alerts)
        return status

    def show_train(self, train: str, measured: datetime | None, firing: list[WheelAlert]) -> None:
        gauges: Series = {}
        if measured:
            gauges["train_last_measured_timestamp_seconds",] = _timestamp(measured)
        for alert in firing:
            count = ("wheel_alerts_firing", alert.kind, alert.severity)
            gauges[count] = gauges.get(count, 0) + 1
            if alert.likely_date:
                soonest, due = ("wheel_breach_timestamp_seconds", alert.quantity), alert.likely_date
                gauges[soonest] = min(_timestamp(due), gauges.get(soonest, float("inf")))
        self.trains[train] = gauges

    def serve(self, host: str, port: int) -> int:
        """Answer /metrics, /healthz and /readyz from a thread. Returns the port."""
        exposition = make_wsgi_app(self.registry)

        def answer(request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
            well = {"/healthz": self.is_healthy, "/readyz": self.is_ready}.get(request["PATH_INFO"])
            if well is None:
                return exposition(request, respond)  # type: ignore[no-any-return]
            status = "200 OK" if well else "503 Service Unavailable"
            respond(status, [("Content-Type", "text/plain")])
            return [f"{status}\n".encode()]

        class Server(ThreadingWSGIServer):
            address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

        try:
            self._server = make_server(host, port, answer, Server, _SilentHandler)
        except OSError as error:
            raise ConfigError(
                f"cannot serve metrics on {host}:{port}: {error.strerror}; try --metrics-port"
            ) from error
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self._server.server_port

    def close(self) -> None:
        if self._server:
            self._server.shutdown()
            self._server.server_close()

    def _counter(self, name: str, about: str, **labels: Sequence[str]) -> Counter:
        """A counter whose every series is there from the start, at zero."""
        counter = Counter(f"railcast_{name}", about, labels, registry=self.registry)
        for values in product(*labels.values()) if labels else ():
            counter.labels(*values)
        return counter

    def _gauge(self, name: str, about: str, *labels: str) -> Gauge:
        return Gauge(f"railcast_{name}", about, labels, registry=self.registry)


class _Statuses(Collector):
    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics

    def collect(self) -> Iterator[GaugeMetricFamily]:
        families = {
            name: GaugeMetricFamily(f"railcast_{name}", about, labels=labels)
            for name, (about, *labels) in _STATUS_GAUGES.items()
        }
        # Copies, since this runs on the server's thread.
        vehicles = [(name, status.gauges) for name, status in self._metrics.vehicles.copy().items()]
        for subject, gauges in [*vehicles, *self._metrics.trains.copy().items()]:
            for (name, *labels), value in gauges.items():
                families[name].add_metric([subject, *labels], value)
        yield from families.values()


def _set(gauges: Series, key: tuple[str, ...], value: float | None) -> None:
    """A value that is not known has no series: the last one known would pass for current."""
    if value is None:
        gauges.pop(key, None)
    else:
        gauges[key] = value


def _error_ratio(gauges: Series, axis: str) -> float | None:
    predicted = gauges.get(("comfort_continuous_ms2", "predicted", axis))
    measured = gauges.get(("comfort_continuous_ms2", "measured", axis))
    return abs(predicted - measured) / measured if measured and predicted is not None else None


def _timestamp(when: date) -> float:
    return datetime(*when.timetuple()[:6], tzinfo=UTC).timestamp()
