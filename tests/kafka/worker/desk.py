"""A job with no Kafka and no Faust around it."""

import time
from collections import defaultdict
from types import SimpleNamespace

import msgspec

from railcast.kafka.messages import Rejected
from railcast.kafka.topics import Topics, home_partition
from railcast.kafka.worker.settings import WorkerSettings
from railcast.metrics import Metrics
from railcast.state import dump_state, load_state

TOPICS = Topics.under("test")


class Desk:
    def __init__(self, job, settings, stored=None, partitions=1, **worker):
        self.metrics, self.stored = Metrics(), stored or {}
        worker = WorkerSettings(**worker)
        self.job = job(self.stored, TOPICS, partitions, self.metrics, worker, settings)
        self.sent = defaultdict(list)

    def restarted(self, settings):
        """Another job, from what this one stored, that publishes to the same topics."""
        stored = {k: load_state(dump_state(v), type(v), v.format) for k, v in self.stored.items()}
        desk = Desk(type(self.job), settings, stored)
        desk.sent = self.sent
        return desk

    def give(self, letters, partition=None):
        """One fetch. By default each message is in its key's partition."""
        records = [
            SimpleNamespace(
                topic=getattr(TOPICS, stream),
                partition=home_partition(key, self.job.partitions)
                if partition is None
                else partition,
                offset=offset,
                timestamp=time.time() * 1000,
                key=key and key.encode(),
                value=value,
            )
            for offset, (stream, key, value) in enumerate(letters)
        ]
        self.publish(self.job.process(records))

    def publish(self, outgoing):
        for message in outgoing:
            self.sent[message.topic].append(message)

    def published(self, role):
        return [message.value for message in self.sent[getattr(TOPICS, role)]]

    def rejected(self):
        return [msgspec.json.decode(value, type=Rejected) for value in self.published("rejected")]

    def metric(self, name, **labels):
        return self.metrics.registry.get_sample_value(f"railcast_{name}", labels)
