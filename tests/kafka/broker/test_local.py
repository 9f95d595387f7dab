import re

import psutil
import pytest

from railcast.errors import BrokerError
from railcast.kafka.broker.local import LocalBroker
from railcast.kafka.settings import KafkaSettings
from tests.kafka.edges import kept, publish, started
from tests.kafka.worker.cluster import wait_until


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def run_until(stop, data):
    """The command's exit code, and what its broker held after taking one more message."""
    with started("broker", "--port", 0, "--data", data) as command:
        [address] = re.findall(r"ready at (\S+);", command.stdout.readline())
        kafka = KafkaSettings(broker=address, partitions=1, wait_s=30)
        publish(kafka, "samples", stop.encode())
        held = kept(kafka, "samples")
        children = psutil.Process(command.pid).children()
        getattr(command, stop)()
        command.wait()
    wait_until(lambda: all(map(has_ended, children)), "the broker has ended")
    assert (data / "topics" / ".kafka_cleanshutdown").exists()
    return command.returncode, held


def test_the_broker_ends_cleanly_with_its_parent_and_keeps_its_topics(jars, tmp_path):
    data = tmp_path / "a folder"

    assert run_until("kill", data) == (-9, [b"kill"])
    assert run_until("terminate", data) == (0, [b"kill", b"terminate"])


def test_the_broker_listens_on_loopback_alone(broker):
    sockets = psutil.Process(broker.process.pid).net_connections()
    hosts = {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN}

    assert {host.removeprefix("::ffff:") for host in hosts} == {"127.0.0.1"}


def test_a_port_in_use_is_named(broker, tmp_path):
    with pytest.raises(BrokerError, match=f"cannot listen on port {broker.port}"):
        LocalBroker(tmp_path, broker.port).start()


def test_a_second_broker_on_the_same_data_is_turned_away(broker, kafka, monkeypatch):
    monkeypatch.setattr("railcast.kafka.broker.local.HANDOVER_S", 0.1)
    with pytest.raises(BrokerError, match="another broker is using"):
        LocalBroker(broker.data).start()

    publish(kafka, "samples", b"unharmed")
    assert kept(kafka, "samples") == [b"unharmed"]
