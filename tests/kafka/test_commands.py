"""`send`, `alerts` and `forecasts`, as processes."""

import json
import signal
import subprocess

import numpy as np
import pytest
from msgspec.structs import replace

from railcast.kafka.broker.local import free_port
from railcast.kafka.messages import as_block, decode_samples
from tests.kafka.edges import alert, config_file, kept, publish, railcast, spans, started, tunnel
from tests.kafka.worker.cluster import wait_until

HEADER = "position_m,speed_kmh,level_left_mm,level_right_mm\n"


@pytest.fixture
def config(kafka, tmp_path):
    return config_file(kafka, tmp_path)


def record(path, start, stop):
    """Append to a recorder's file."""
    rows = (f"{n / 4},200,{np.sin(n / 9):.3f},{np.cos(n / 9):.3f}\n" for n in range(start, stop))
    with path.open("a") as file:
        file.write(("" if start else HEADER) + "".join(rows))
    return path


def received(kafka):
    """The positions of each run that has ended, taking only the first copy of each sample."""
    positions, ended = {}, []
    for message in map(decode_samples, kept(kafka, "samples")):
        block, run = as_block([message]), positions.setdefault(message.run, [])
        assert block.start <= len(run), "a block overtook an earlier one"
        run.extend(block.channels["position_m"][len(run) - block.start :])
        ended += [message.run] if block.last else []
    return [positions[name] for name in dict.fromkeys(ended)]


def reached(kafka, sample):
    wait_until(lambda: any(stop >= sample for _, stop in spans(kafka)), f"{sample} are sent")


def test_a_follower_killed_in_a_tunnel_resumes_with_nothing_lost(broker, kafka, config, tmp_path):
    run, spool = record(tmp_path / "run.csv", 0, 3_000), tmp_path / "spool"
    command = "send", "ride", run, "--follow", "--spool", spool, "--config", config
    with started(*command) as first:
        reached(kafka, 2_000)
        with tunnel(broker):
            log = spool.with_name("spool-wal")
            before = log.stat().st_mtime_ns
            record(run, 3_000, 6_000)
            wait_until(lambda: log.stat().st_mtime_ns > before, "the spool is written to")
            first.kill()

    record(run, 6_000, 9_000)
    with started(*command) as second:
        reached(kafka, 8_000)
        second.terminate()
        assert (second.wait(), received(kafka)) == (0, [])

    with started(*command) as third:
        third.stdout.readline()
        third.send_signal(signal.SIGINT)
        assert third.wait() == 0

    assert received(kafka) == [[n / 4 for n in range(9_000)]]


def test_a_file_started_afresh_is_a_new_run(kafka, config, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    run = record(tmp_path / "run.csv", 0, 3_000)
    with started("send", "ride", run, "--follow", "--json", "--config", config) as follower:
        follower.stdout.readline()
        reached(kafka, 2_000)
        run.rename(tmp_path / "yesterday.csv")
        record(record(run, 0, 0), 5_000, 7_000)
        follower.stdout.readline()
        follower.send_signal(signal.SIGINT)
        assert follower.wait() == 0

    assert [(each[0], len(each)) for each in received(kafka)] == [(0, 3_000), (1_250, 2_000)]


def test_a_run_that_was_not_delivered_fails_in_one_line(kafka, tmp_path):
    config = config_file(replace(kafka, broker=f"127.0.0.1:{free_port()}", wait_s=0.1), tmp_path)
    run = record(tmp_path / "run.csv", 0, 500)

    with started("send", "ride", run, "--config", config, stderr=subprocess.STDOUT) as command:
        [line] = command.stdout
        assert command.wait() == 1
    assert line.startswith("error: cannot reach Kafka at 127.0.0.1")


def test_whole_files_are_sent_to_their_end(kafka, config, tmp_path):
    run, readings = record(tmp_path / "run.csv", 0, 500), tmp_path / "wheels.csv"
    readings.write_text("time,train,axle,side,diameter_mm\n2026-01-05,T1,1,L,830.5\n")

    assert "500 samples of V1" in railcast("send", "ride", run, "--vehicle=V1", "--config", config)
    railcast("send", "wheels", readings, "--config", config)

    assert received(kafka) == [[n / 4 for n in range(500)]]
    [message] = map(json.loads, kept(kafka, "readings"))
    assert (message["train"], message["readings"][0]["diameter_mm"]) == ("T1", 830.5)


def test_alerts_are_filtered_and_written_one_object_to_a_line(kafka, config):
    wanted = [alert("a"), alert("a", 2, state="resolved"), alert("b", 1, "warning")]
    publish(kafka, "alerts", *wanted, alert("mild", 1, "info"), alert("odd", kind="remeasure"))
    command = "alerts", "--config", config, "--kind", "breach", "--severity", "warning"

    lines = railcast(*command, "--json", "--until-idle", 0).splitlines()
    assert [json.loads(line)["id"] for line in lines] == ["a", "a", "b"]
    assert railcast(*command, "--firing").split() == ["warning", "b", "is", "thin"]
