"""One real Kafka for the whole session, and topics of its own for each test."""

import uuid

import pytest
from msgspec.structs import replace

from railcast.errors import BrokerError
from railcast.kafka.broker.jars import kafka_jars
from railcast.kafka.broker.local import LocalBroker
from tests.needs import missing


@pytest.fixture(scope="session")
def jars():
    try:
        return kafka_jars()
    except BrokerError as error:
        missing(f"Kafka's jars cannot be had: {error}")


@pytest.fixture(scope="session")
def broker(jars, tmp_path_factory):
    with LocalBroker(tmp_path_factory.mktemp("kafka")) as running:
        yield running


@pytest.fixture
def kafka(broker):
    """Settings with a topic prefix that no other test has."""
    prefix = f"test-{uuid.uuid4().hex[:8]}"
    return replace(broker.settings, prefix=prefix, partitions=2, wait_s=30)
