"""The promise, on real Kafka: whatever happens, the outputs are those of the in-process run.

Each case names the correction to Faust that it fails without. The soak runs every fault.
"""

import time
from random import Random

import pytest

from railcast.kafka.link import Letter
from railcast.kafka.topics import home_partition
from railcast.ride.samples import Run
from tests.kafka.worker.cluster import wait_until
from tests.kafka.worker.faults import FAULTS, Trial
from tests.kafka.worker.traffic import Traffic, samples, track

CASES = {
    "recovery": ["killed at state_half_stored", "killed at committed"],
    "producer": ["predictions refused", "terminated"],
    "table and consumer": ["paused at outputs_confirmed"],
    "rebalance and outage": ["joined and left", "broker restarted"],
}


@pytest.fixture(scope="module")
def traffic():
    return Traffic.simulate(vehicles=4, km=12, trains=2)


@pytest.mark.parametrize("faults", CASES.values(), ids=CASES)
def test_no_output_is_lost_or_wrong(cluster, broker, traffic, faults):
    trial = Trial(cluster, broker, traffic.letters(), Random(0))
    for fault in faults:
        FAULTS[fault](trial)
    trial.finish()
    assert traffic.differences(cluster.published) == []


def test_a_killed_workers_vehicles_resume_within_15_seconds_under_the_defaults(cluster):
    doomed, survivor = cluster.start(""), cluster.start("")
    cluster.send([m for n in range(6) for m in samples(Run(f"car-{n}", "run"), track(0.1))])

    def vehicles(worker):
        return len(worker.series("railcast_vehicle_running"))

    wait_until(lambda: doomed.is_ready() and survivor.is_ready(), "both are ready")
    wait_until(lambda: 0 < vehicles(doomed) == 6 - vehicles(survivor) < 6, "they share the load")
    doomed.kill()
    killed_at = time.monotonic()
    wait_until(lambda: vehicles(survivor) == 6, "the survivor has every vehicle")
    assert time.monotonic() - killed_at < 15


def test_a_worker_that_is_alive_but_gets_no_input_gives_up_its_partitions(cluster):
    worker = cluster.start(module="tests.kafka.worker.deaf")
    assert worker.exit_code() == 1
    assert "makes no progress" in worker.log.read_text().splitlines()[-1]


def test_a_vehicle_that_floods_its_partition_does_not_starve_another(cluster):
    flood, quiet = Run("car-0", "run"), Run("car-3", "run")
    assert home_partition(flood.vehicle, 2) != home_partition(quiet.vehicle, 2)
    cluster.send([Letter("samples", flood.vehicle, bytes(100_000))] * 100)
    cluster.send(samples(quiet, track(0.1)))
    cluster.start().ready()
    cluster.finish()
    refused_at = sorted(record.timestamp for record in cluster.records("rejected"))
    assert max(record.timestamp for record in cluster.records("predictions")) < refused_at[50]
