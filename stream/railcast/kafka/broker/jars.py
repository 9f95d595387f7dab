"""Apache Kafka's jars: fetched once from a Maven repository, and checked at every start."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from jgo.maven import MavenContext

from railcast.errors import BrokerError

PINS = Path(__file__).with_name("jars.sha256")
REPOSITORY_VARIABLE = "RAILCAST_MAVEN_REPOSITORY"
PARALLEL_DOWNLOADS = 4


def kafka_jars(pins: Path = PINS) -> list[Path]:
    """The broker's class path."""
    lines = [line.split() for line in pins.read_text().splitlines() if not line.startswith("#")]
    with ThreadPoolExecutor(PARALLEL_DOWNLOADS) as pool:
        return list(pool.map(lambda pin: _jar(*pin), lines))


def _jar(sha256: str, coordinate: str) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "railcast" / "jars"
    jar = cache / f"{coordinate.replace(':', '-')}.jar"
    if jar.exists() and _sha256(jar) == sha256:
        return jar
    mirror = os.environ.get(REPOSITORY_VARIABLE)
    try:
        cache.mkdir(parents=True, exist_ok=True)
        # jgo writes in place and only warns of a wrong sum, so it gets a folder of its own.
        with TemporaryDirectory(dir=cache) as folder:
            repositories = {"mirror": mirror.rstrip("/")} if mirror else None
            maven = MavenContext(repo_cache=Path(folder), remote_repos=repositories)
            fetched = maven.create_dependency(coordinate).artifact.resolve()
            if _sha256(fetched) != sha256:
                raise BrokerError(f"{coordinate} was fetched, but not with its pinned SHA-256 sum")
            fetched.replace(jar)
    except (OSError, RuntimeError) as error:
        raise BrokerError(
            f"cannot fetch {coordinate} (set {REPOSITORY_VARIABLE} to use a mirror): {error}"
        ) from error
    return jar


def _sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
