"""The config file: one table for each part of Railcast."""

from pathlib import Path

from railcast.files.settings import FileSettings
from railcast.kafka.settings import KafkaSettings
from railcast.kafka.worker.settings import WorkerSettings
from railcast.ride.settings import RideSettings
from railcast.settings import Settings, load_toml
from railcast.wheels.settings import WheelSettings


class Config(Settings, frozen=True):
    files: FileSettings = FileSettings()
    ride: RideSettings = RideSettings()
    wheels: WheelSettings = WheelSettings()
    kafka: KafkaSettings = KafkaSettings()
    worker: WorkerSettings = WorkerSettings()


def load_config(path: Path | str | None = None) -> Config:
    """The settings in a TOML file; with no file, the defaults."""
    return load_toml(Path(path), Config) if path else Config()
