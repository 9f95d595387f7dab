"""What the tests of the senders and the depot's readers share."""

import re
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from datetime import datetime

import numpy as np
from kafka import TopicPartition

from railcast.alerts import WheelAlert
from railcast.kafka.broker.processes import tethered
from railcast.kafka.clients import open_admin, open_consumer, open_producer
from railcast.kafka.messages import as_block, decode_samples, encode
from railcast.kafka.topics import create_missing
from railcast.ride.samples import Block
from tests.kafka.worker.cluster import PATIENCE_S
from tests.needs import ROOT

MANUAL = (ROOT / "docs/operations.md").read_text()


def block(start, stop, last=False):
    index = np.arange(start, stop)
    channels = {"position_m": index * 0.25, "speed_kmh": np.full(len(index), 300, "f4")}
    return Block(start, channels | {"level_left_mm": np.sin(index, dtype="f4")}, last=last)


def alert(name, revision=1, severity="critical", state="firing", kind="breach"):
    return WheelAlert(
        id=name,
        revision=revision,
        severity=severity,
        state=state,
        kind=kind,
        summary=f"{name} is thin",
        rule="flange thickness",
        value=25.9,
        limit=26.0,
        unit="mm",
        source="measured",
        model="test",
        train="T1",
        car=None,
        bogie=None,
        axle="1",
        side="left",
        quantity="flange_thickness_mm",
        time=datetime(2026, 1, 1),
    )


def publish(kafka, role, *messages, **options):
    """Put structs or bytes on the first partition of a topic."""
    with open_admin(kafka) as admin:
        create_missing(admin, kafka.prefix, kafka.partitions)
    with open_producer(kafka) as producer:
        for message in messages:
            value = message if isinstance(message, bytes) else encode(message)
            producer.send(f"{kafka.prefix}.{role}", value, b"key", partition=0, **options).get(30)


def kept(kafka, role):
    """The value of every message on a topic."""
    topic = f"{kafka.prefix}.{role}"
    with open_consumer(kafka) as consumer:
        partitions = [TopicPartition(topic, n) for n in consumer.partitions_for_topic(topic)]
        count = sum(consumer.end_offsets(partitions).values())
        consumer.assign(partitions)
        return [next(consumer).value for _ in range(count)]


def spans(kafka):
    """Each message of samples, as (start, stop)."""
    blocks = [as_block([decode_samples(message)]) for message in kept(kafka, "samples")]
    return [(each.start, each.stop) for each in blocks]


@contextmanager
def tunnel(broker):
    """The connection stays open, and nothing answers."""
    broker.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        broker.process.send_signal(signal.SIGCONT)


@contextmanager
def python(*arguments, **options):
    """A process that runs until the block ends, or until a test has waited too long for it."""
    command = [sys.executable, *map(str, arguments)]
    with tethered(command, stdout=subprocess.PIPE, text=True, **options) as process:
        deadline = threading.Timer(PATIENCE_S, process.kill)
        deadline.start()
        try:
            yield process
        finally:
            deadline.cancel()


def started(*arguments, **options):
    return python("-m", "railcast", *arguments, **options)


def railcast(*arguments):
    """What a `railcast` command prints, which must succeed."""
    with started(*arguments) as command:
        printed = command.stdout.read()
        assert command.wait() == 0
    return printed


def example(word):
    """The manual's Python example that uses `word`."""
    [code] = [each for each in re.findall(r"```python\n(.*?)```", MANUAL, re.S) if word in each]
    return code


def config_file(kafka, folder):
    path = folder / "railcast.toml"
    keys = ("broker", "prefix", "partitions", "wait_s")
    path.write_text("".join(f"kafka.{key} = {getattr(kafka, key)!r}\n" for key in keys))
    return path
