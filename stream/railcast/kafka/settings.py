"""The `[kafka]` table of the config: where the broker is, and how to sign in to it."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from railcast.errors import ConfigError
from railcast.settings import Settings

PASSWORD_VARIABLE = "RAILCAST_KAFKA_PASSWORD"
ADDRESS = re.compile(r"(?P<host>[\w.-]+|\[[\da-fA-F:.]+\]):(?P<port>\d{1,5})")
HIGHEST_PORT = 65535


class Password(str):
    """Hidden when it is shown inside anything: kafka-python logs its whole configuration."""

    def __repr__(self) -> str:
        return "'***'"


class Tls(Settings, frozen=True):
    """Encryption. The broker's certificate and host name are always checked."""

    ca_file: Path | None = None  # by default, the authorities that the system trusts
    cert_file: Path | None = None  # for a broker that asks its clients for a certificate
    key_file: Path | None = None


class Sasl(Settings, frozen=True):
    """A SCRAM user. The password is kept out of the config, which gets copied and shared."""

    username: str
    password_file: Path | None = None
    mechanism: Literal["SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512"
    allow_without_tls: bool = False

    def password(self) -> Password:
        if self.password_file is None:
            if not os.environ.get(PASSWORD_VARIABLE):
                raise ConfigError(f"[kafka.sasl] needs password_file, or {PASSWORD_VARIABLE} set")
            return Password(os.environ[PASSWORD_VARIABLE])
        try:
            return Password(self.password_file.read_text("utf-8-sig").rstrip("\n"))
        except OSError as error:
            raise ConfigError(f"{self.password_file}: {error.strerror}") from error
        except UnicodeDecodeError:
            raise ConfigError(f"{self.password_file}: not UTF-8; save it as UTF-8") from None


class KafkaSettings(Settings, frozen=True):
    broker: str = "127.0.0.1:9092"  # or several, with commas between
    prefix: Annotated[str, Meta(pattern=r"^[A-Za-z0-9._-]{1,200}$")] = "railcast"
    partitions: Annotated[int, Meta(ge=1)] = 12  # of each new topic: the most workers with work
    wait_s: Annotated[float, Meta(gt=0)] = 10.0  # for a broker that is starting, or is silent
    tls: Tls | None = None
    sasl: Sasl | None = None

    def __post_init__(self) -> None:
        if self.sasl and not self.tls and not self.sasl.allow_without_tls:
            raise ValueError("a password needs an encrypted link: add a [kafka.tls] table")

    @property
    def addresses(self) -> list[tuple[str, int]]:
        found = [ADDRESS.fullmatch(address.strip()) for address in self.broker.split(",")]
        valid = [match for match in found if match and int(match["port"]) <= HIGHEST_PORT]
        if len(valid) < len(found):
            raise ConfigError(f"the broker must be given as HOST:PORT, not {self.broker!r}")
        return [(match["host"].strip("[]"), int(match["port"])) for match in valid]

    @property
    def protocol(self) -> str:
        """Kafka's `security.protocol`."""
        transport = "SSL" if self.tls else "PLAINTEXT"
        return f"SASL_{transport}" if self.sasl else transport
