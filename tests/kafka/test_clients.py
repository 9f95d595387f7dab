"""Signing in, against a real broker that asks for TLS and SCRAM; and failing to."""

import logging
import threading

import pytest
from msgspec.structs import replace

from railcast.errors import BrokerError, ConfigError
from railcast.kafka.broker.local import LocalBroker, free_port
from railcast.kafka.clients import open_admin, open_consumer, open_producer
from railcast.kafka.consumer import firing_alerts, follow_alerts, newest_forecasts
from railcast.kafka.publisher import Publisher, SpoolingPublisher
from railcast.kafka.settings import KafkaSettings, Tls
from railcast.ride.samples import Run
from tests.kafka.worker.cluster import Worker, wait_until
from tests.kafka.worker.traffic import fleet, track

pytestmark = pytest.mark.xdist_group("tls")


@pytest.fixture(scope="module")
def secure(jars, tmp_path_factory):
    with LocalBroker(tmp_path_factory.mktemp("secure"), tls=True) as running:
        yield running


def test_every_client_signs_in_and_no_log_holds_the_password(secure, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    kafka = replace(secure.settings, partitions=1, wait_s=30)
    with Publisher(kafka) as trackside:
        trackside.send_readings(fleet(trains=1, years=0.2))
    with SpoolingPublisher(kafka, tmp_path / "spool") as vehicle:
        vehicle.send_block(Run("V1", "monday"), track(km=2))

    worker = Worker(secure.config_file, "railcast")
    try:
        wait_until(lambda: worker.is_ready() and worker.metric("railcast_runs_total") == 2, "done")
        wait_until(lambda: newest_forecasts(kafka), "there is a forecast")
        worker.drain()
    finally:
        worker.kill()

    followed = list(follow_alerts(kafka, kinds=["ride"], group="depot", until_idle_s=0))
    assert {alert.id for alert in followed} == {a.id for a in firing_alerts(kafka, kinds=["ride"])}
    assert followed
    assert "sasl_plain_password" in caplog.text
    for text in (caplog.text, worker.log.read_text(), secure.log_file.read_text(), repr(kafka)):
        assert kafka.sasl.password() not in text


@pytest.mark.parametrize("open_client", [open_admin, open_producer, open_consumer])
def test_a_wrong_password_is_named_and_leaves_no_thread(secure, tmp_path, open_client):
    (tmp_path / "password").write_text("last year's")
    sasl = replace(secure.settings.sasl, password_file=tmp_path / "password")
    threads = set(threading.enumerate())

    with pytest.raises(BrokerError, match="check the name and the password"):
        open_client(replace(secure.settings, sasl=sasl))
    assert set(threading.enumerate()) <= threads


def test_a_certificate_from_an_unknown_authority_is_refused(secure):
    with pytest.raises(BrokerError, match=r"is not trusted \(self.signed certificate\)"):
        open_admin(replace(secure.settings, tls=Tls()))


def test_a_client_without_tls_is_told_what_it_tried(secure):
    with pytest.raises(BrokerError, match="did not answer in time over PLAINTEXT"):
        open_admin(replace(secure.settings, tls=None, sasl=None, wait_s=0.5))


def test_a_missing_authority_file_is_named(tmp_path):
    with pytest.raises(ConfigError, match=r"cannot load .*ca\.pem: No such file"):
        open_admin(KafkaSettings(f"127.0.0.1:{free_port()}", tls=Tls(tmp_path / "ca.pem")))


def test_an_unreachable_broker_is_named_with_the_cause():
    address = f"127.0.0.1:{free_port()}"

    with pytest.raises(BrokerError, match=f"cannot reach Kafka at {address} .*Connection refused"):
        open_admin(KafkaSettings(broker=address, wait_s=0.1))
