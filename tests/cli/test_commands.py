import json
import signal
import subprocess
import sys
from urllib.request import urlopen

import polars as pl
import pytest

from railcast import demo
from railcast.kafka.broker.local import free_port
from tests.command import RAILCAST, json_lines, railcast


def test_the_demo_prints_alerts_and_writes_both_reports(tmp_path):
    printed = railcast("demo", "--out", tmp_path).stdout

    assert "predicted" in printed
    assert "will pass its limit" in printed
    assert {path.parent.name for path in tmp_path.glob("*/report.html")} == {"ride", "wheels"}


def test_help_imports_nothing_heavy():
    check = "import sys, railcast.cli; print({'numpy', 'polars', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ride", "absent.csv"], "absent.csv"),
        (["ride", "bad.csv", "--speed", "100"], "oops"),
        (["ride", demo.RUN, "--model", "bad.csv"], "bad.csv: not an ONNX model"),
        (["wheels", "bad.csv"], "bad.csv"),
        (["wheels", demo.FLEET, "--config", "bad.csv"], "bad.csv"),
    ],
)
def test_bad_input_ends_in_one_line_that_names_the_cause(tmp_path, arguments, cause):
    (tmp_path / "bad.csv").write_text("position_m,level_left_mm\n0,1\n0.25,oops\n0.5,1\n")
    [line] = railcast(*arguments, "--out", "out", cwd=tmp_path, code=1).stderr.splitlines()

    assert line.startswith("error: ")
    assert cause in line


def test_a_followed_file_alerts_as_it_grows_with_the_ids_of_the_whole_file(tmp_path):
    rows = pl.read_parquet(demo.RUN).write_csv().splitlines(keepends=True)
    file, port = tmp_path / "run.csv", free_port()
    file.write_text("".join(rows[:30_000]))
    follow = ["ride", file, "--follow", "--json", "--metrics-port", str(port), "--out", tmp_path]

    with subprocess.Popen([*RAILCAST, *follow], stdout=subprocess.PIPE, text=True) as onboard:
        try:
            first = json.loads(onboard.stdout.readline())
            with urlopen(f"http://127.0.0.1:{port}/metrics") as answer:
                assert 'railcast_vehicle_running{vehicle="run"} 1' in answer.read().decode()
            with file.open("a") as growing:
                growing.writelines(rows[30_000:])
        finally:
            onboard.send_signal(signal.SIGTERM)
        live = [first, *json_lines(onboard.stdout.read())]

    whole = json_lines(railcast("ride", file, "--json", "--out", tmp_path / "whole").stdout)
    assert onboard.returncode == 0
    assert {a["id"]: a["revision"] for a in live} == {a["id"]: a["revision"] for a in whole}
    assert (tmp_path / "report.html").exists()


def test_a_followed_alert_is_printed_again_only_when_there_is_more_to_say(tmp_path):
    pl.read_parquet(demo.RUN).write_csv(tmp_path / "run.csv")
    follow = [*RAILCAST, "ride", tmp_path / "run.csv", "--follow", "--out", tmp_path]

    with subprocess.Popen(follow, stdout=subprocess.PIPE, text=True) as onboard:
        lines = [onboard.stdout.readline()]
        onboard.send_signal(signal.SIGINT)
        lines += onboard.stdout

    assert len(lines) == len(set(lines)) > 1
