"""The [worker] table of the config."""

from typing import Annotated

from msgspec import Meta

from railcast.settings import Settings


class WorkerSettings(Settings, frozen=True, kw_only=True):
    metrics_host: str = "127.0.0.1"
    metrics_port: Annotated[int, Meta(ge=0, le=65535)] = 9464  # 0: any free port
    checkpoint_seconds: Annotated[float, Meta(gt=0, le=60)] = 5.0
    # How long a silent worker keeps its partitions. Brokers allow no less than 6 by default.
    session_seconds: Annotated[float, Meta(gt=0, le=300)] = 6.0
    idle_run_days: Annotated[float, Meta(gt=0)] = 3.0  # after this, a silent run is forgotten
    max_vehicles: Annotated[int, Meta(gt=0)] = 1_000  # in one partition
    max_trains: Annotated[int, Meta(gt=0)] = 1_000  # in one partition
