"""Real workers on a real broker, and the means to feed and watch them."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack
from urllib.request import ProxyHandler, build_opener

from kafka import TopicPartition
from kafka.errors import RetriableError
from prometheus_client.parser import text_string_to_metric_families

from railcast.kafka.broker.local import free_port
from railcast.kafka.clients import open_admin, open_consumer, open_producer
from railcast.kafka.topics import Topics, create_missing
from tests.needs import ROOT

PATIENCE_S = 120
QUICK = "checkpoint_seconds = 0.5\nsession_seconds = 3\n"


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting until {what}"
        time.sleep(0.1)
    return result


def get(port, path):
    with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}{path}", timeout=10) as reply:
        return reply.read().decode()


class Worker:
    """`railcast serve`, with the traps of `trapped.py` around it."""

    def __init__(self, config, module):
        self.port = free_port()
        self.log = config.with_name(f"worker-{self.port}.log")
        self.trap_file = self.log.with_suffix(".trap")
        command = [module, "serve", "--config", config, "--metrics-port", str(self.port)]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", *command],
                cwd=ROOT,
                stderr=log,
                env=os.environ | {"TRAP_FILE": str(self.trap_file)},
            )

    @property
    def is_alive(self):
        return self.process.poll() is None

    def is_ready(self):
        assert self.is_alive, self.log.read_text()
        try:
            return bool(get(self.port, "/readyz"))
        except OSError:
            return False

    def ready(self):
        wait_until(self.is_ready, "the worker is ready")
        return self

    def series(self, name, **labels):
        families = text_string_to_metric_families(get(self.port, "/metrics"))
        samples = (sample for family in families for sample in family.samples)
        return [s for s in samples if s.name == name and labels.items() <= s.labels.items()]

    def metric(self, name, **labels):
        return sum(sample.value for sample in self.series(name, **labels))

    def set_trap(self, point, signal):
        """Have the worker send itself `signal` when a checkpoint next reaches `point`."""
        draft = self.trap_file.with_suffix(".draft")
        draft.write_text(f"{point} {signal.name}")
        draft.rename(self.trap_file)

    def exit_code(self):
        return self.process.wait(PATIENCE_S)

    def drain(self):
        self.process.terminate()
        assert self.exit_code() == 0, self.log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()


class Cluster(ExitStack):
    def __init__(self, kafka, folder):
        super().__init__()
        self.kafka, self.folder, self.topics = kafka, folder, Topics.under(kafka.prefix)
        self.workers = []
        self.clients = self.enter_context(ExitStack())
        self.connect()
        create_missing(self.admin, kafka.prefix, kafka.partitions)

    def connect(self):
        keep, kafka = self.clients.enter_context, self.kafka
        self.admin = keep(open_admin(kafka))
        self.producer = keep(open_producer(kafka, linger_ms=5, batch_size=2**18))
        self._probe = keep(open_consumer(kafka))

    def start(self, worker=QUICK, *, config="", module="tests.kafka.worker.trapped"):
        path = self.folder / f"config-{len(self.workers)}.toml"
        kafka = f'broker = "{self.kafka.broker}"\nprefix = "{self.kafka.prefix}"\n'
        path.write_text(f"[kafka]\n{kafka}[worker]\n{worker}\n{config}")
        self.workers.append(started := Worker(path, module))
        self.callback(started.kill)
        return started

    def send(self, letters, **options):
        receipts = [
            self.producer.send(getattr(self.topics, stream), value, key and key.encode(), **options)
            for stream, key, value in letters
        ]
        for receipt in receipts:
            receipt.get(PATIENCE_S)

    def ends(self, *topics):
        count = range(self.kafka.partitions)
        return self._probe.end_offsets([TopicPartition(t, n) for t in topics for n in count])

    def is_settled(self):
        assert any(w.is_alive for w in self.workers), [w.log.read_text() for w in self.workers[-2:]]
        group = f"{self.kafka.prefix}.workers"
        try:
            marks = self.admin.list_group_offsets(group)[group]
        except RetriableError:  # the broker has only just started
            return False
        ends = self.ends(self.topics.samples, self.topics.readings)
        return all(end == (marks[tp].offset if tp in marks else 0) for tp, end in ends.items())

    def settle(self):
        wait_until(self.is_settled, "all input is committed")

    def finish(self):
        """Let the workers take in all that was sent, and stop them."""
        self.settle()
        for worker in self.workers:
            if worker.is_alive:
                worker.ready().drain()

    def records(self, role):
        ends = self.ends(getattr(self.topics, role))
        with open_consumer(self.kafka, fetch_max_wait_ms=20, check_crcs=False) as consumer:
            consumer.assign(list(ends))
            records = []
            while any(consumer.position(tp) < end for tp, end in ends.items()):
                records += [r for batch in consumer.poll(100).values() for r in batch]
            return records

    def published(self, role):
        return [record.value for record in self.records(role)]
