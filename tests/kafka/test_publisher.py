from datetime import datetime

import numpy as np
import polars as pl
import pytest
from msgspec.structs import replace

from railcast.errors import BrokerError, InputError
from railcast.kafka.broker.local import free_port
from railcast.kafka.messages import as_block, as_table, decode_readings, decode_samples
from railcast.kafka.publisher import Publisher, SpoolingPublisher
from railcast.kafka.settings import KafkaSettings
from railcast.ride.samples import Block, Run
from railcast.wheels.readings import READINGS
from tests.kafka.edges import block, example, kept, spans, tunnel
from tests.kafka.worker.cluster import wait_until

RUN = Run("V1", "monday")


@pytest.fixture
def nowhere():
    return KafkaSettings(broker=f"127.0.0.1:{free_port()}", wait_s=0.1)


@pytest.mark.parametrize("binary", [True, False])
def test_a_block_too_large_for_one_message_arrives_whole(kafka, binary):
    noise = np.random.default_rng(0).normal(0, 1e-20, (63, 5_000)).astype("f4")
    channels = {f"c{n}": values for n, values in enumerate(noise)}
    sent = Block(0, channels | {"position_m": np.arange(5_000) / 4}, line="north", last=True)
    with Publisher(kafka, binary=binary) as publisher:
        publisher.send_block(RUN, sent)

    received = as_block([decode_samples(message) for message in kept(kafka, "samples")])
    assert (received.line, received.last) == ("north", True)
    np.testing.assert_equal(received.channels, sent.channels)


def test_readings_arrive_as_they_were_sent(kafka):
    row = {"time": datetime(2026, 1, 1), "axle": "01", "side": "left", "turned": False}
    sent = pl.DataFrame([row | {"train": train, "qr_mm": 9.5} for train in "AB"], READINGS)
    with Publisher(kafka) as publisher:
        publisher.send_readings(sent)

    received = as_table([decode_readings(message) for message in kept(kafka, "readings")])
    assert received.sort("train").equals(sent)


@pytest.mark.parametrize(
    ("run", "channels", "cause"),
    [
        (RUN, {"speed_kmh": np.ones(2)}, "needs a finite position_m"),
        (RUN, {"position_m": np.array([0, np.nan])}, "needs a finite position_m"),
        (RUN, {"position_m": np.zeros(2), "speed_kmh": np.ones(3)}, "differ in length"),
        (Run("", "monday"), {"position_m": np.zeros(2)}, "vehicle"),
    ],
)
def test_what_a_worker_would_reject_is_refused_at_the_source(nowhere, run, channels, cause):
    with Publisher(nowhere) as publisher, pytest.raises(InputError, match=cause):
        publisher.send_block(run, Block(0, channels))


def test_without_a_spool_what_is_not_confirmed_raises_and_can_be_sent_again(broker, kafka):
    with Publisher(replace(kafka, wait_s=2)) as publisher:
        publisher.send_block(RUN, block(0, 10))
        with tunnel(broker), pytest.raises(BrokerError, match="did not answer"):
            publisher.send_block(RUN, block(10, 20))
        publisher.send_block(RUN, block(10, 20))

    assert list(dict.fromkeys(spans(kafka))) == [(0, 10), (10, 20)]


def test_in_a_tunnel_the_spool_accepts_at_once_and_then_catches_up_in_order(
    broker, kafka, tmp_path, caplog
):
    expected = [(start, start + 10) for start in range(0, 2_000, 10)]
    with SpoolingPublisher(replace(kafka, wait_s=2), tmp_path / "spool") as publisher:
        publisher.send_block(RUN, block(*expected[0]))
        publisher.flush()
        with tunnel(broker):
            for span in expected[1:]:
                publisher.send_block(RUN, block(*span))
            wait_until(lambda: "spooling to" in caplog.text, "the link is given up")
            assert publisher.waiting == len(expected) - 1

        publisher.flush()

    assert list(dict.fromkeys(spans(kafka))) == expected
    assert "is back" in caplog.text


def test_a_later_process_sends_what_was_left_and_then_only_what_is_new(
    kafka, nowhere, tmp_path, caplog
):
    with SpoolingPublisher(nowhere, tmp_path / "spool") as offline:
        offline.resume(RUN, [block(0, 10), block(10, 15)])
    assert "2 messages wait in" in caplog.text

    with SpoolingPublisher(kafka, tmp_path / "spool") as online:
        online.resume(RUN, [block(0, 5), block(5, 30, last=True)])

    assert spans(kafka) == [(0, 10), (10, 15), (15, 30)]


def test_another_run_is_sent_from_its_start_even_under_the_same_name(kafka, tmp_path):
    with SpoolingPublisher(kafka, tmp_path / "spool") as publisher:
        publisher.resume(RUN, [block(0, 10)])
        publisher.resume(Run("V1", "tuesday"), [block(0, 20)])
        publisher.resume(Run("V1", "tuesday"), [replace(block(50, 80), start=0)])

    assert spans(kafka) == [(0, 10), (0, 20), (0, 30)]


def test_a_broker_restart_loses_nothing_and_keeps_the_order(broker, kafka, tmp_path):
    with SpoolingPublisher(kafka, tmp_path / "spool") as publisher:
        publisher.send_block(RUN, block(0, 10))
        publisher.flush()
        broker.stop()
        try:
            publisher.send_block(RUN, block(10, 20))
        finally:
            broker.start()
        publisher.send_block(RUN, block(20, 30))
        publisher.flush()

    assert list(dict.fromkeys(spans(kafka))) == [(0, 10), (10, 20), (20, 30)]


def test_the_manuals_publisher_delivers_its_block(kafka, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(example("SpoolingPublisher").replace('KafkaSettings(broker="127.0.0.1:9092")', "kafka"))

    assert spans(kafka) == [(0, 100)]
