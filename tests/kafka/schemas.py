"""The JSON Schema of every message. `python -m tests.kafka.schemas` rewrites docs/schemas."""

import json

import msgspec

from railcast.alerts import RideAlert, WheelAlert
from railcast.kafka import messages
from tests.needs import ROOT

FOLDER = ROOT / "docs" / "schemas"


class Samples(messages.Samples[messages.Numbers]):
    __doc__ = messages.Samples.__doc__


class Predictions(messages.Predictions[messages.Numbers]):
    __doc__ = messages.Predictions.__doc__


MESSAGES = {
    "samples": Samples,
    "readings": messages.Readings,
    "predictions": Predictions,
    "comfort": messages.Comfort,
    "forecasts": messages.Forecast,
    "alerts": RideAlert | WheelAlert,
    "rejected": messages.Rejected,
}


def schema(topic):
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | msgspec.json.schema(MESSAGES[topic])


def published_schema(topic):
    return json.loads((FOLDER / f"{topic}.json").read_text("utf-8"))


if __name__ == "__main__":
    for topic in MESSAGES:
        (FOLDER / f"{topic}.json").write_text(json.dumps(schema(topic), indent=2) + "\n", "utf-8")
