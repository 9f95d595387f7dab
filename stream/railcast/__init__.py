"""Streaming ride-comfort and wheel-wear prediction for railways.

The names below are the public API. Each is imported on first use, so that start-up is quick.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "RideAlert": "alerts",
    "WheelAlert": "alerts",
    "newest": "alerts",
    "Config": "config",
    "load_config": "config",
    "RailcastError": "errors",
    "read_readings": "files.readings",
    "open_run": "files.run",
    "assess_run": "jobs.ride",
    "open_ride": "jobs.ride",
    "assess_wheels": "jobs.wheels",
    "open_wheels": "jobs.wheels",
    "firing_alerts": "kafka.consumer",
    "follow_alerts": "kafka.consumer",
    "newest_forecasts": "kafka.consumer",
    "Publisher": "kafka.publisher",
    "SpoolingPublisher": "kafka.publisher",
    "RideEngine": "ride.engine",
    "RideModel": "ride.model",
    "Block": "ride.samples",
    "Run": "ride.samples",
    "WheelEngine": "wheels.engine",
    "WheelModel": "wheels.model",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'railcast' has no attribute {name!r}")
    return getattr(import_module(f"railcast.{_HOMES[name]}"), name)
