"""The topics: their names, what each keeps, and which partition a vehicle or a train lives in."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from kafka import KafkaAdminClient
from kafka.errors import NoError, TopicAlreadyExistsError, for_code
from kafka.partitioner.default import murmur2

from railcast.errors import BrokerError

MIB = 2**20
MINUTE_MS = 60_000
DAY_MS = 24 * 60 * MINUTE_MS

MAX_OUTPUT_BYTES = 16 * MIB

# The broker unpacks what a producer compressed. So any codec will do, and its size limit holds
# for the bytes that a worker will really get.
_INPUT = {"compression.type": "uncompressed"}
_OUTPUT = {"max.message.bytes": MAX_OUTPUT_BYTES}

# Kafka never compacts the segment that it is writing to, so segments are kept small.
_NEWEST_OF_EACH_KEY = _OUTPUT | {
    "cleanup.policy": "compact",
    "segment.bytes": MAX_OUTPUT_BYTES,
    "segment.ms": MINUTE_MS,
    "min.cleanable.dirty.ratio": 0.1,
}

CONFIGS: dict[str, dict[str, Any]] = {
    "samples": _INPUT | {"retention.ms": 7 * DAY_MS},
    "readings": _INPUT | {"retention.ms": 365 * DAY_MS},
    "predictions": _OUTPUT | {"retention.ms": 7 * DAY_MS},
    "comfort": _OUTPUT | {"retention.ms": 30 * DAY_MS},
    "forecasts": _NEWEST_OF_EACH_KEY,
    # A wheel alert that still fires is published again each day, so it never ages out.
    "alerts": _OUTPUT
    | {
        "cleanup.policy": "compact,delete",
        "retention.ms": 90 * DAY_MS,
        "segment.ms": DAY_MS,
        "min.compaction.lag.ms": DAY_MS,
    },
    "rejected": _OUTPUT | {"retention.ms": 30 * DAY_MS},
    "ride-state": _NEWEST_OF_EACH_KEY,
    "wheel-state": _NEWEST_OF_EACH_KEY,
}


@dataclass(frozen=True)
class Topics:
    """The names of one installation's topics."""

    samples: str
    readings: str
    predictions: str
    comfort: str
    forecasts: str
    alerts: str
    rejected: str
    ride_state: str
    wheel_state: str

    @classmethod
    def under(cls, prefix: str) -> "Topics":
        return cls(**{role.replace("-", "_"): f"{prefix}.{role}" for role in CONFIGS})


def create_missing(admin: KafkaAdminClient, prefix: str, partitions: int) -> dict[str, int]:
    """Create the topics that are absent, and give the partition count of every one."""
    configs = {f"{prefix}.{role}": config for role, config in CONFIGS.items()}
    present = sorted(configs.keys() & admin.list_topics())
    # Topics made at different times must still agree, whatever the setting says today.
    count = min(_partition_counts(admin, present).values()) if present else partitions
    missing = {
        name: {"num_partitions": count, "configs": {k: str(v) for k, v in config.items()}}
        for name, config in configs.items()
        if name not in present
    }
    if missing:
        for topic in admin.create_topics(missing, raise_errors=False)["topics"]:
            error = for_code(topic["error_code"])
            if error not in (NoError, TopicAlreadyExistsError):  # another client was quicker
                cause = topic["error_message"] or error.__name__
                raise BrokerError(f"cannot create topic {topic['name']}: {cause}")
    return _partition_counts(admin, list(configs))


@lru_cache(maxsize=2**14)
def home_partition(key: str, partitions: int) -> int:
    """Where Kafka's Java and Python clients put `key`. librdkafka, and so kcat, differs."""
    return int(murmur2(key.encode()) & 0x7FFFFFFF) % partitions


def _partition_counts(admin: KafkaAdminClient, names: list[str]) -> dict[str, int]:
    admin.wait_for_topics(names)
    return {topic["name"]: len(topic["partitions"]) for topic in admin.describe_topics(names)}
