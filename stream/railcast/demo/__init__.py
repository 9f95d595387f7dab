"""A simulated run and fleet to try Railcast on."""

from pathlib import Path

RUN = Path(__file__).with_name("run.parquet")
FLEET = Path(__file__).with_name("fleet.parquet")
