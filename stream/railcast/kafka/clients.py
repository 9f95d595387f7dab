"""Every kafka-python client is opened here, so that all sign in alike and fail alike."""

import socket
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any, TypeVar

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import (
    KafkaConnectionError,
    KafkaError,
    KafkaTimeoutError,
    SaslAuthenticationFailedError,
)
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector

from railcast.errors import BrokerError, ConfigError
from railcast.kafka.settings import KafkaSettings

RETRY_S = 0.25
LONGEST_BACKOFF_MS = 2000  # kafka-python's own 30 s would outlast most tunnels

Client = TypeVar("Client")


def open_admin(settings: KafkaSettings, **options: Any) -> KafkaAdminClient:
    return _open(KafkaAdminClient, settings, options)


def open_producer(settings: KafkaSettings, **options: Any) -> KafkaProducer:
    return _open(KafkaProducer, settings, options)


def open_consumer(settings: KafkaSettings, **options: Any) -> KafkaConsumer:
    """A consumer that starts at the oldest message kept, and commits only when told to."""
    safe = {"auto_offset_reset": "earliest", "enable_auto_commit": False}
    return _open(KafkaConsumer, settings, safe | options)


def ssl_context(settings: KafkaSettings) -> ssl.SSLContext | None:
    if (tls := settings.tls) is None:
        return None
    try:
        context = ssl.create_default_context(cafile=tls.ca_file)
        if tls.cert_file:
            context.load_cert_chain(tls.cert_file, tls.key_file)
    except OSError as error:
        files = ", ".join(str(path) for path in (tls.ca_file, tls.cert_file, tls.key_file) if path)
        raise ConfigError(f"[kafka.tls] cannot load {files}: {error.strerror}") from error
    return context


@contextmanager
def broker_errors(settings: KafkaSettings) -> Iterator[None]:
    """Turn what kafka-python raises into one line that says what to look at."""
    where = f"Kafka at {settings.broker}"
    try:
        yield
    except KafkaTimeoutError as error:
        raise BrokerError(f"{where} did not answer in time over {settings.protocol}") from error
    except KafkaError as error:
        raise BrokerError(f"{where}: {error}") from error


def _open(kind: Callable[..., Client], settings: KafkaSettings, options: dict[str, Any]) -> Client:
    context = ssl_context(settings)
    config = {
        "bootstrap_servers": [address.strip() for address in settings.broker.split(",")],
        "client_id": "railcast",
        "security_protocol": settings.protocol,
        "ssl_context": context,
        "bootstrap_timeout_ms": settings.wait_s * 1000,
        "reconnect_backoff_max_ms": LONGEST_BACKOFF_MS,
    }
    if sasl := settings.sasl:
        config["sasl_mechanism"] = sasl.mechanism
        config["sasl_plain_username"] = sasl.username
        config["sasl_plain_password"] = sasl.password()
    listener = _await_listener(settings, context)

    # A client that fails to start would leave its thread and its sockets behind.
    with ExitStack() as on_failure, broker_errors(settings):
        if sasl:
            _try_password(config | {"bootstrap_servers": listener})

        def network(**config: Any) -> KafkaNetClient:
            opened = KafkaNetClient(**config)
            on_failure.callback(opened.close)
            return opened

        client = kind(**config | options, kafka_client=network)
        on_failure.pop_all()
    return client


def _await_listener(settings: KafkaSettings, context: ssl.SSLContext | None) -> str:
    """The address of a broker that listens; or else the cause, where kafka-python times out."""
    addresses = settings.addresses
    deadline = time.monotonic() + settings.wait_s
    while True:
        for host, port in addresses:
            try:
                timeout_s = settings.wait_s / len(addresses)
                with socket.create_connection((host, port), timeout_s) as link:
                    if context:
                        context.wrap_socket(link, server_hostname=host).close()
                return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
            except ssl.SSLCertVerificationError as error:
                raise BrokerError(
                    f"Kafka at {host}:{port} is not trusted ({error.verify_message}); "
                    "check its name, and ca_file in [kafka.tls]"
                ) from error
            except OSError as error:
                cause = error.strerror or str(error)
        if time.monotonic() >= deadline:
            raise BrokerError(
                f"cannot reach Kafka at {settings.broker} over {settings.protocol}: {cause}"
            )
        time.sleep(RETRY_S)


def _try_password(config: dict[str, Any]) -> None:
    """Sign in once: kafka-python retries a wrong password, and then reports only a time-out."""
    with closing(NetworkSelector()) as net, closing(KafkaConnectionManager(net, **config)) as links:
        link = links.get_connection(links.cluster.bootstrap_brokers()[0].node_id)
        try:
            links.run(links.wait_for, link.init_future, config["bootstrap_timeout_ms"])
        except (SaslAuthenticationFailedError, KafkaConnectionError) as error:
            # The broker refuses and hangs up, and kafka-python may notice only the second.
            raise BrokerError(
                f"Kafka at {config['bootstrap_servers']} broke off the sign-in; "
                "check the name and the password in [kafka.sasl]"
            ) from error
