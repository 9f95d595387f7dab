import json
import re
from datetime import datetime

import jsonschema
import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from railcast.kafka import messages
from railcast.kafka.messages import MessageError, as_block, as_table
from railcast.ride.samples import Block, Run
from tests.kafka.schemas import MESSAGES, published_schema, schema
from tests.kafka.worker.traffic import fleet
from tests.needs import ROOT

RUN = Run("车-1", "run", what_if_kmh=250.0)
HEADER = {"vehicle": "V", "run": "R", "start": 0}


def sent(**fields):
    return json.dumps(HEADER | fields).encode()


def packed(**channels):
    return msgspec.msgpack.encode(HEADER | {"channels": channels})


@pytest.mark.parametrize("binary", [True, False])
@given(st.lists(st.floats(width=32, allow_infinity=False), max_size=30), st.integers(1, 9))
def test_samples_arrive_exactly_as_they_were_sent(binary, values, size):
    position = 1234567.25 + 0.25 * np.arange(len(values))
    block = Block(7, {"position_m": position, "x": np.array(values, "f4")}, "A", "up", last=True)
    encoded = [messages.encode_samples(RUN, piece, binary=binary) for piece in block.pieces(size)]
    decoded = [messages.decode_samples(value) for value in encoded]
    got = as_block(decoded)
    assert (decoded[0].of_run, got.start, got.line, got.track, got.last) == (
        RUN,
        7,
        "A",
        "up",
        True,
    )
    np.testing.assert_equal(got.channels, block.channels)


def test_readings_arrive_exactly_as_they_were_sent():
    table = fleet(trains=2, years=2)
    decoded = [messages.decode_readings(value) for _, value in messages.encode_readings(table)]
    assert len(decoded) > 2
    assert as_table(decoded).sort(table.columns).equals(table.sort(table.columns))


def test_a_time_with_a_zone_becomes_utc_and_a_numbered_axle_text():
    reading = {"time": "2026-01-01T08:00:00+08:00", "axle": 3, "side": "left", "car": "01"}
    message = messages.decode_readings(json.dumps({"train": "T", "readings": [reading]}).encode())
    assert as_table([message]).select("time", "axle", "car").row(0) == (
        datetime(2026, 1, 1),
        "3",
        "01",
    )


@pytest.mark.parametrize(
    ("value", "cause", "words"),
    [
        (b"", "empty", "empty"),
        (b" " * 1_000_001, "oversized", "1000001 bytes"),
        (sent(last=True)[:-5], "malformed", "truncated"),
        (packed(position_m=bytes(80))[:-5], "malformed", "truncated"),
        (sent(last=True, format=2), "unknown_format", "format 2"),
        (b'{"format": 2, "quite": "different"}', "unknown_format", "format 2"),
        (sent(lats=True), "malformed", "unknown field `lats`"),
        (sent(start=-1, last=True), "malformed", "$.start"),
        (sent(vehicle="V" * 201, last=True), "malformed", "$.vehicle"),
        (sent(channels={"speed_kmh": 1}), "malformed", "position_m"),
        (sent(channels={"position_m": None}), "malformed", "position_m"),
        (sent(channels={"position_m": float("nan")}), "malformed", "malformed"),
        (sent(channels={"position_m": [0, 1], "x": [1]}), "malformed", "differ in length"),
        (sent(channels={f"c{n}": 0 for n in range(65)}), "malformed", "<= 64"),
        (packed(position_m=bytes(9)), "malformed", "whole number"),
    ],
    ids=lambda value: "message" if isinstance(value, bytes) else value,
)
def test_a_bad_message_is_refused_with_its_cause(value, cause, words):
    with pytest.raises(MessageError, match=re.escape(words)) as refusal:
        as_block([messages.decode_samples(value)])
    assert refusal.value.cause == cause


@pytest.mark.parametrize("topic", MESSAGES)
def test_the_published_schemas_are_current(topic):
    assert published_schema(topic) == schema(topic), "run python -m tests.kafka.schemas"


def test_the_examples_in_the_manual_are_accepted():
    manual = (ROOT / "docs" / "messages.md").read_text("utf-8")
    examples = re.findall(r"^```json\n(.*?)```", manual, re.M | re.S)
    assert examples
    for example in examples:
        topic = "readings" if "train" in json.loads(example) else "samples"
        jsonschema.validate(json.loads(example), published_schema(topic))
        getattr(messages, f"decode_{topic}")(example.encode())
