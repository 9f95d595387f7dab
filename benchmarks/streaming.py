"""A worker on real Kafka, under its default settings: `python -m benchmarks.streaming [ROW...]`.

The track and the fleet are simulated. The broker and the sender share the machine with the worker.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from kafka.admin import ConfigResource
from msgspec.structs import replace

from benchmarks.harness import figure, ratio, timed
from benchmarks.peers.paper_net import PerSample, paper_samples
from railcast.kafka import messages
from railcast.kafka.broker.local import LocalBroker
from railcast.kafka.link import Letter
from railcast.ride.engine import RideEngine
from railcast.ride.model import RideModel
from railcast.ride.samples import Run
from railcast_training.simulate.fleet import Conditions, simulate_fleet
from tests.kafka.worker.cluster import Cluster, wait_until
from tests.kafka.worker.traffic import readings, samples, track
from tests.needs import ROOT

LIVE_BLOCK = 83  # 250 ms at 300 km/h
LIVE_PERIOD_S = 0.25
PEER_SAMPLES = {"faust_agent": 15_000, "quix_app": 60_000}
ORDINARY = {"roughness": (0.4, 1.1), "defects_per_km": 1.2}


class Bench:
    def __init__(self, broker, by_cpu):
        self.broker, self.by_cpu = broker, by_cpu
        self._numbers, self._peers = count(), {}

    @contextmanager
    def cluster(self):
        prefix = f"bench-{next(self._numbers)}"
        with Cluster(replace(self.broker.settings, prefix=prefix), self.broker.data) as cluster:
            yield cluster

    def rate(self, processes, done, total):
        """Samples a second, between the first and the last look that find the work under way."""
        looks = []

        def look():
            now, so_far = self._clock(processes), done()
            if 0 < so_far < total:
                looks.append((now, so_far))
            time.sleep(0.15)
            return so_far >= total

        wait_until(look, "the backlog is drained")
        (began, first), (ended, last) = looks[0], looks[-1]
        return (last - first) / (ended - began)

    def drain(self, letters, total):
        with self.cluster() as cluster:
            cluster.send(letters)
            worker = serve(cluster).ready()
            return self.rate([worker.process], lambda: accepted(worker), total)

    def peer(self, name):
        if name not in self._peers:
            self._peers[name] = self._run_peer(name, paper_samples(PEER_SAMPLES[name]).round(3))
        return self._peers[name]

    def _run_peer(self, name, inputs):
        with self.cluster() as cluster:
            named = [
                {f"input_{n}": round(x, 3) for n, x in enumerate(row)} for row in inputs.tolist()
            ]
            cluster.send(one_sample("car", start, row) for start, row in enumerate(named))
            topics = [cluster.topics.samples, cluster.topics.predictions]
            command = [
                sys.executable,
                "-m",
                f"benchmarks.peers.{name}",
                cluster.kafka.broker,
                *topics,
            ]
            path = {"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])}
            peer = subprocess.Popen(command, cwd=self.broker.data, env=os.environ | path)
            cluster.enter_context(peer)
            cluster.callback(peer.kill)
            rate = self.rate([peer], lambda: sum(cluster.ends(topics[1]).values()), len(inputs))
            predicted = [
                json.loads(value)["predicted"] for value in cluster.published("predictions")
            ]
            np.testing.assert_allclose(predicted, PerSample().run(inputs), atol=1e-5)
            return rate

    def _clock(self, processes):
        return max(map(cpu_seconds, processes)) if self.by_cpu else time.perf_counter()


def serve(cluster, settings=""):
    return cluster.start(settings, module="railcast")


def accepted(worker):
    return worker.metric("railcast_samples_total", outcome="accepted")


def cpu_seconds(process):
    return sum(psutil.Process(process.pid).cpu_times()[:2])


def one_sample(vehicle, start, channels):
    message = {"vehicle": vehicle, "run": "run", "start": start, "channels": channels}
    return Letter("samples", vehicle, json.dumps(message).encode())


def interleaved(vehicles, block, size):
    """Every vehicle runs over the same track, each sending its next block in turn."""
    runs = [Run(f"car-{n}", "run") for n in range(vehicles)]
    return (samples(run, piece, size)[0] for piece in block.pieces(size) for run in runs)


def engine_alone(block, size):
    engine, pieces = RideEngine(RideModel()), block.pieces(size)

    def run():
        state = engine.start(Run("car", "run"))
        for piece in pieces:
            state, _ = engine.step(state, piece)

    return len(block) / timed(run, repeats=2)[0]


def backlog(bench):
    block = track(50, **ORDINARY)
    for size, vehicles in ((4000, 24), (LIVE_BLOCK, 12)):
        ours = bench.drain(interleaved(vehicles, block, size), vehicles * len(block))
        name = f"backlog in blocks of {size}"
        ratio(f"{name}, to the engine alone", ours, engine_alone(block, size), "/s", at_least=0.7)
        ratio(f"{name}, to plain Faust", ours, bench.peer("faust_agent"), "/s", at_least=50)
        ratio(f"{name}, to Quix Streams", ours, bench.peer("quix_app"), "/s", at_least=10)


def single(bench):
    rows = pl.DataFrame(track(10, **ORDINARY).channels).cast(pl.Float64).select(pl.all().round(3))
    letters = [
        one_sample(f"car-{n}", start, row)
        for start, row in enumerate(rows.to_dicts())
        for n in range(4)
    ]
    ours = bench.drain(letters, len(letters))
    ratio("one sample a message, to plain Faust", ours, bench.peer("faust_agent"), "/s", at_least=2)


def live(bench):
    """The last is the worst case: every run is new, so each of its defects gets advice."""
    for vehicles, km_between_defects in ((100, 20), (150, 20), (200, 20), (200, 1)):
        name = f"live, {vehicles} vehicles, a defect in {km_between_defects} km"
        _live(bench, name, 1 / km_between_defects, vehicles)


def _live(bench, name, defects_per_km, vehicles, seconds=15):
    length = round(seconds / LIVE_PERIOD_S) * LIVE_BLOCK
    # Each vehicle is at its own place, or all would meet a defect at once.
    line = track(100, speed_kmh=(300, 300), **ORDINARY | {"defects_per_km": defects_per_km})
    starts = np.linspace(0, len(line) - length - 1, vehicles, dtype=int).tolist()
    own = [
        samples(Run(f"car-{n}", "run"), replace(line.cut(at, at + length), start=0), LIVE_BLOCK)
        for n, at in enumerate(starts)
    ]
    with bench.cluster() as cluster:
        stamp_on_arrival(cluster, cluster.topics.predictions)
        worker = serve(cluster).ready()
        time.sleep(1)  # for half a second after a takeover, input waits behind the restore's fetch
        began, spent = time.perf_counter(), cpu_seconds(worker.process)
        for n, letter in enumerate(m for turn in zip(*own, strict=True) for m in turn):
            time.sleep(max(began + n * LIVE_PERIOD_S / vehicles - time.perf_counter(), 0))
            cluster.producer.send(cluster.topics.samples, letter.value, letter.key.encode())
        load = (cpu_seconds(worker.process) - spent) / (time.perf_counter() - began)
        cluster.producer.flush()
        cluster.finish()
        waits = list(waits_ms(cluster.records("samples"), cluster.records("predictions")))
    figure(f"{name}: median wait", np.median(waits), "ms")
    figure(f"{name}: p99", np.percentile(waits, 99), "ms", at_most=100)
    figure(f"{name}: the worker's CPU", 100 * load, "% of a core")


def stamp_on_arrival(cluster, topic):
    stamped = {"message.timestamp.type": "LogAppendTime"}
    cluster.admin.alter_configs([ConfigResource("TOPIC", topic, stamped)])


def waits_ms(sent, predicted):
    """From each message's sending until the broker has its predictions, but for the look-ahead."""
    look_ahead, published = RideModel().card.look_ahead, defaultdict(list)
    for record in predicted:
        block = messages.as_block([messages.decode_predictions(record.value)])
        published[record.key].append((block.stop, record.timestamp))
    for record in sent:
        due = messages.decode_samples(record.value).start + LIVE_BLOCK - look_ahead
        yield next(at for stop, at in published[record.key] if stop >= due) - record.timestamp


def shared(bench, vehicles=48):
    block = track(25, **ORDINARY)
    total = vehicles * len(block)
    alone = bench.drain(interleaved(vehicles, block, 4000), total)
    with bench.cluster() as cluster:
        cluster.send(interleaved(vehicles, block, 4000))
        workers = [serve(cluster), serve(cluster)]
        wait_until(lambda: all(worker.is_ready() for worker in workers), "both are ready")
        both = bench.rate([w.process for w in workers], lambda: sum(map(accepted, workers)), total)
        smaller = min(map(accepted, workers)) / total
    ratio("two workers, to one", both, alone, "/s")
    figure("two workers: the smaller share of the samples", 100 * smaller, "%")


def memory(bench, vehicles=1000):
    block = replace(track(2, **ORDINARY), last=False)
    with bench.cluster() as cluster:
        for piece in block.pieces(1000):
            cluster.send(interleaved(vehicles, piece, 1000))
        for name in (
            f"draining {vehicles} vehicles' {vehicles * len(block):,} samples",
            "restoring",
        ):
            worker = serve(cluster).ready()
            cluster.settle()
            figure(f"peak memory, {name}", peak_mb(worker.process), "MB", at_most=500)
            worker.drain()


def peak_mb(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def restart(bench, vehicles=50):
    """Every vehicle's state is written at each checkpoint, which here come without a pause."""
    pieces = iter(track(10, **ORDINARY).pieces(20))
    with bench.cluster() as cluster:
        for checkpoints in (30, 270):
            worker = serve(cluster, "checkpoint_seconds = 0.01").ready()
            for _ in range(checkpoints):
                cluster.send(interleaved(vehicles, next(pieces), 20))
                cluster.settle()
            worker.drain()
            began = time.perf_counter()
            worker = serve(cluster).ready()
            written = sum(cluster.ends(cluster.topics.ride_state).values())
            figure(f"restart after {written:,} writes of state", time.perf_counter() - began, "s")
            worker.drain()


def idle(bench, seconds=15):
    with bench.cluster() as cluster:
        worker = serve(cluster).ready()
        time.sleep(1)
        spent = cpu_seconds(worker.process)
        time.sleep(seconds)
        load = (cpu_seconds(worker.process) - spent) / seconds
    figure("an idle worker", 100 * load, "% of a core", at_most=2)


def wheels(bench, passes=7):
    for cars in (8, 80):
        table = simulate_fleet(Conditions(trains=1, cars=cars, years=1), seed=0).readings
        days = table.with_columns(day=pl.col("time").dt.date()).partition_by(
            "day", include_key=False
        )
        with bench.cluster() as cluster:
            stamp_on_arrival(cluster, cluster.topics.forecasts)
            worker = serve(cluster).ready()
            cluster.send(readings(pl.concat(days[:-passes])))
            cluster.settle()
            spent, sent = cpu_seconds(worker.process), []
            for day in days[-passes:]:
                time.sleep(0.5)
                sent.append(time.time() * 1000)
                cluster.send(readings(day))
                cluster.settle()
            cost_ms = 1000 * (cpu_seconds(worker.process) - spent) / passes
            cluster.finish()
            stamps = [record.timestamp for record in cluster.records("forecasts")]
        waits = [min(stamp for stamp in stamps if stamp > at) - at for at in sent]
        figure(f"a pass of {8 * cars} wheels: from send to forecast", np.median(waits), "ms")
        figure(f"a pass of {8 * cars} wheels: the worker's CPU", cost_ms, "ms")


ROWS = {row.__name__: row for row in (backlog, single, live, shared, memory, restart, idle, wheels)}


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(ROWS)}; by default all")
    parser.add_argument("--cpu", action="store_true", help="rates by CPU time, on a busy machine")
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder, LocalBroker(Path(folder)) as broker:
        bench = Bench(broker, options.cpu)
        for name in options.rows or ROWS:
            ROWS[name](bench)


if __name__ == "__main__":
    main()
