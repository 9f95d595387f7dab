import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from railcast.errors import BrokerError
from railcast.kafka.broker.jars import REPOSITORY_VARIABLE, kafka_jars


@pytest.fixture
def pins(tmp_path):
    path = tmp_path / "pins"
    path.write_text(f"{hashlib.sha256(b'genuine').hexdigest()}  example:tiny:1\n")
    return path


@pytest.fixture
def published(tmp_path, monkeypatch):
    """The one jar of a Maven repository on loopback."""
    jar = tmp_path / "repository/example/tiny/1/tiny-1.jar"
    jar.parent.mkdir(parents=True)
    jar.write_bytes(b"genuine")
    files = partial(SimpleHTTPRequestHandler, directory=tmp_path / "repository")
    with HTTPServer(("127.0.0.1", 0), files) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv(REPOSITORY_VARIABLE, f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        yield jar
        server.shutdown()


def test_a_jar_is_fetched_once(pins, published):
    first = kafka_jars(pins)
    published.unlink()

    assert kafka_jars(pins) == first
    assert first[0].read_bytes() == b"genuine"


def test_a_cached_jar_that_was_damaged_is_fetched_again(pins, published):
    kafka_jars(pins)[0].write_bytes(b"genu")

    assert kafka_jars(pins)[0].read_bytes() == b"genuine"


def test_a_jar_with_another_sum_is_refused_and_not_kept(pins, published, tmp_path):
    published.write_bytes(b"different")

    with pytest.raises(BrokerError, match="not with its pinned SHA-256"):
        kafka_jars(pins)
    assert not list((tmp_path / "cache").rglob("*.jar"))


def test_a_jar_that_cannot_be_had_is_named(pins, published):
    published.unlink()

    with pytest.raises(BrokerError, match="cannot fetch example:tiny:1"):
        kafka_jars(pins)
