import pytest

from railcast.errors import ConfigError
from railcast.kafka.settings import PASSWORD_VARIABLE, KafkaSettings, Sasl
from railcast.settings import load_toml


def test_a_password_does_not_go_over_plain_text_unless_that_is_asked_for(tmp_path):
    config = tmp_path / "kafka.toml"
    config.write_text('[sasl]\nusername = "depot"\n')
    with pytest.raises(ConfigError, match=r"a password needs an encrypted link"):
        load_toml(config, KafkaSettings)

    config.write_text('[sasl]\nusername = "depot"\nallow_without_tls = true\n')
    assert load_toml(config, KafkaSettings).protocol == "SASL_PLAINTEXT"


def test_a_password_file_saved_on_windows_gives_the_password_alone(tmp_path):
    (tmp_path / "password").write_bytes(b"\xef\xbb\xbf se cret\r\n")

    assert Sasl("depot", tmp_path / "password").password() == " se cret"


def test_without_a_file_the_password_comes_from_the_environment(monkeypatch):
    monkeypatch.setenv(PASSWORD_VARIABLE, "secret")
    assert Sasl("depot").password() == "secret"

    monkeypatch.delenv(PASSWORD_VARIABLE)
    with pytest.raises(ConfigError, match=PASSWORD_VARIABLE):
        Sasl("depot").password()


def test_several_brokers_may_be_named():
    settings = KafkaSettings(broker="localhost:9092, [::1]:9093")

    assert settings.addresses == [("localhost", 9092), ("::1", 9093)]


@pytest.mark.parametrize("broker", ["localhost", "kafka://localhost:9092", "localhost:70000", ""])
def test_a_broker_that_is_not_host_and_port_is_refused(broker):
    with pytest.raises(ConfigError, match="HOST:PORT"):
        _ = KafkaSettings(broker=broker).addresses
