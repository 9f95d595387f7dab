"""What can befall a worker under load. Each fault starts from one ready worker, and leaves one."""

import signal
import time
from functools import partial

import psutil
from kafka.admin import ConfigResource

from tests.kafka.worker.cluster import wait_until
from tests.kafka.worker.trapped import POINTS


class Trial:
    """A cluster, and traffic that is sent a little at a time while faults run their course."""

    def __init__(self, cluster, broker, letters, random, per_feed=4):
        self.cluster, self.broker, self.random = cluster, broker, random
        self._letters, self._per_feed = list(letters), per_feed
        self.worker = cluster.start().ready()

    def feed(self):
        assert self._letters, "the traffic ran out before the faults did"
        sent, self._letters = self._letters[: self._per_feed], self._letters[self._per_feed :]
        self.cluster.send(sent)

    def feed_until(self, condition, what):
        wait_until(lambda: self.feed() or condition(), what)

    def feed_a_while(self):
        deadline = time.monotonic() + self.random.uniform(0.1, 0.7)
        self.feed_until(lambda: time.monotonic() > deadline, "a random moment")

    def replace_worker(self):
        self.feed()
        self.worker = self.cluster.start().ready()

    def finish(self):
        self.cluster.send(self._letters)
        self.cluster.finish()


def killed(trial):
    trial.feed_a_while()
    trial.feed()
    time.sleep(trial.random.uniform(0, 0.05))
    trial.worker.kill()
    trial.replace_worker()


def killed_at(point, trial):
    trial.worker.set_trap(point, signal.SIGKILL)
    trial.feed_until(lambda: not trial.worker.is_alive, f"the worker dies at {point}")
    assert trial.worker.exit_code() == -signal.SIGKILL, trial.worker.log.read_text()
    trial.replace_worker()


def paused_at(point, trial):
    """It wakes after its successor has come, worked and gone, and finishes its checkpoint."""
    sleeper = trial.worker
    fenced = sleeper.log.read_text().count("has taken over")
    sleeper.set_trap(point, signal.SIGSTOP)
    status = psutil.Process(sleeper.process.pid).status
    trial.feed_until(lambda: status() == psutil.STATUS_STOPPED, f"the worker stops at {point}")
    trial.replace_worker()
    trial.feed_a_while()
    trial.cluster.settle()
    trial.worker.drain()
    sleeper.process.send_signal(signal.SIGCONT)
    trial.worker = sleeper
    trial.feed_a_while()
    trial.cluster.settle()
    assert sleeper.ready().log.read_text().count("has taken over") > fenced or point == "committed"


def terminated(trial):
    trial.feed_a_while()
    trial.feed()
    trial.worker.drain()
    trial.replace_worker()


def joined_and_left(trial):
    second = trial.cluster.start()
    wait_until(second.log.read_text, "the second worker has loaded")
    trial.feed_until(second.is_ready, "the second worker is ready")
    trial.feed_a_while()
    leaver, trial.worker = trial.random.sample([trial.worker, second], 2)
    leaver.drain()
    trial.feed_a_while()
    trial.worker.ready()


def broker_restarted(trial):
    trial.feed_a_while()
    trial.feed()
    trial.cluster.clients.close()
    if trial.random.random() < 0.5:
        trial.broker.process.kill()
    trial.broker.stop()
    trial.broker.start()
    trial.cluster.connect()
    trial.feed_a_while()
    trial.cluster.settle()
    trial.worker.ready()


def send_refused(role, trial):
    def limit(size):
        topic = getattr(trial.cluster.topics, role)
        trial.cluster.admin.alter_configs(
            [ConfigResource("TOPIC", topic, {"max.message.bytes": size})]
        )

    limit("100")
    trial.feed_until(lambda: not trial.worker.is_alive, "the worker gives up")
    assert trial.worker.exit_code() == 1
    limit(str(2**24))
    trial.replace_worker()


FAULTS = {
    "killed": killed,
    **{f"killed at {point}": partial(killed_at, point) for point in POINTS},
    **{f"paused at {point}": partial(paused_at, point) for point in POINTS},
    "terminated": terminated,
    "joined and left": joined_and_left,
    "broker restarted": broker_restarted,
    **{
        f"{role} refused": partial(send_refused, role)
        for role in ("predictions", "ride_state", "forecasts")
    },
}
