import json
import subprocess

import msgspec
import psutil
import pytest

from railcast.kafka.link import Letter
from railcast.kafka.messages import Rejected, decode_alert
from railcast.kafka.topics import home_partition
from railcast.ride.samples import Run
from railcast.wheels.readings import READINGS
from tests.kafka.worker.cluster import wait_until
from tests.kafka.worker.traffic import Traffic, samples, track
from tests.needs import program


def rejections(cluster):
    return [msgspec.json.decode(value, type=Rejected) for value in cluster.published("rejected")]


def test_kafka_gives_what_the_engines_give_in_process_and_bad_input_stops_nothing(cluster):
    traffic = Traffic.simulate(vehicles=3, km=4, trains=3)
    bad = [b"", b'{"vehicle": "car-0", "ru', b'{"format": 2}', b'{"__faust": {"ns": "x"}}']
    letters = traffic.letters()
    for n, value in enumerate(bad):
        letters.insert(20 * n, Letter("samples", "car-0", value))
    worker = cluster.start(module="railcast").ready()
    for begin in range(0, len(letters), 20):
        cluster.send(letters[begin : begin + 20])
    cluster.settle()

    listening = psutil.Process(worker.process.pid).net_connections()
    assert [c.laddr for c in listening if c.status == "LISTEN"] == [("127.0.0.1", worker.port)]
    assert worker.metric("railcast_samples_total", outcome="accepted") == 3 * 4 * 4000
    assert worker.metric("railcast_messages_total", outcome="rejected") == len(bad)
    cluster.finish()
    assert traffic.differences(cluster.published) == []
    raised = {(a.kind, a.state) for a in map(decode_alert, cluster.published("alerts"))}
    assert raised >= {("acceleration", "firing"), ("breach", "resolved")}
    assert [r.original for r in rejections(cluster) if r.cause != "reading"] == bad


def test_kcat_can_send_single_samples_and_read_the_predictions(cluster):
    """kcat compresses them, and puts this vehicle in another partition than Python would."""
    run, block = Run("car-0", "by-hand"), track(0.5)
    columns = {name: values.tolist() for name, values in block.channels.items()}
    header = {"vehicle": run.vehicle, "run": run.name}
    lines = [
        header | {"start": n, "channels": {name: values[n] for name, values in columns.items()}}
        for n in range(len(block))
    ] + [header | {"start": len(block), "last": True}]
    kcat = [program("kcat"), "-b", cluster.kafka.broker]
    elsewhere = 1 - home_partition(run.vehicle, 2)
    send = [
        *kcat,
        "-t",
        cluster.topics.samples,
        "-k",
        run.vehicle,
        "-z",
        "lz4",
        "-p",
        str(elsewhere),
    ]
    subprocess.run([*send, "-P"], input="\n".join(map(json.dumps, lines)), text=True, check=True)

    worker = cluster.start().ready()
    wait_until(lambda: worker.metric("railcast_runs_total", event="ended"), "the run has ended")
    assert worker.metric("railcast_messages_total", outcome="forwarded") == len(lines)
    assert worker.metric("railcast_latency_seconds_count") < len(lines) / 10  # engine steps
    cluster.finish()

    def published(role):
        read = [*kcat, "-C", "-e", "-q", "-t", getattr(cluster.topics, role)]
        return subprocess.run(read, capture_output=True, check=True).stdout.splitlines()

    assert Traffic({run: block}, READINGS.to_frame()).differences(published) == []


def test_gauges_follow_their_partition_and_are_right_straight_after_a_restart(cluster):
    traffic = Traffic.simulate(vehicles=0, km=0, trains=4)
    first = cluster.start().ready()
    cluster.send(traffic.letters())
    cluster.settle()

    def shown(worker):
        names = ["railcast_train_last_measured_timestamp_seconds", "railcast_wheel_alerts_firing"]
        return sorted(str(sample) for name in names for sample in worker.series(name))

    whole = shown(first)
    second = cluster.start().ready()
    assert shown(first.ready()) and shown(second)
    assert sorted(shown(first) + shown(second)) == whole
    first.drain()
    second.drain()
    assert shown(cluster.start().ready()) == whole


def test_a_worker_that_may_not_join_its_group_says_why(cluster):
    worker = cluster.start("session_seconds = 0.5")  # shorter than the broker allows
    assert worker.exit_code() == 1
    assert "InvalidSessionTimeout" in worker.log.read_text().splitlines()[-1]


@pytest.mark.parametrize(
    "roles", [["samples"], ["samples", "readings", "ride_state", "wheel_state"]]
)
def test_a_changed_partition_count_is_refused(cluster, roles):
    cluster.start()
    cluster.send([m for n in range(6) for m in samples(Run(f"car-{n}", "run"), track(0.1))])
    cluster.finish()
    cluster.admin.create_partitions({getattr(cluster.topics, role): 5 for role in roles})

    worker = cluster.start()
    assert worker.exit_code() == 1
    assert "start again under a new prefix" in worker.log.read_text().splitlines()[-1]
    assert "Traceback" not in worker.log.read_text()
