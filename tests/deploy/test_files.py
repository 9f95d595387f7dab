"""What the tools can tell of deploy/ without a container engine or a running systemd."""

import re
import shlex
import subprocess
import sys
from pathlib import Path
from string import Template

import pytest
import yaml
from typer.main import get_command

from railcast.cli import app
from railcast.config import load_config
from tests.needs import ROOT, program

DEPLOY = ROOT / "deploy"
COMPOSE = yaml.safe_load((DEPLOY / "compose.yml").read_text())
GROUPS = yaml.safe_load((DEPLOY / "prometheus/rules.yml").read_text())["groups"]
RULES = {rule["alert"]: rule for group in GROUPS for rule in group["rules"]}


def run(name, *arguments):
    done = subprocess.run([program(name), *arguments], cwd=DEPLOY, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_prometheus_accepts_its_config_and_the_rules_pass_their_cases():
    assert "rules found" in run("promtool", "check", "config", "prometheus/prometheus.yml")
    assert "SUCCESS" in run("promtool", "test", "rules", "prometheus/rules.test.yml")


@pytest.mark.parametrize("name", RULES)
def test_every_alert_has_a_case_a_runbook_entry_and_a_team_that_receives_it(name):
    team = RULES[name]["labels"]["team"]
    config = "--config.file=prometheus/alertmanager.yml"

    assert f"alertname: {name}\n" in (DEPLOY / "prometheus/rules.test.yml").read_text()
    assert RULES[name]["annotations"]["runbook_url"] == f"docs/runbook.md#{name.lower()}"
    assert f"\n## {name}\n" in (ROOT / "docs/runbook.md").read_text()
    assert run("amtool", "config", "routes", "test", config, f"team={team}").split()[0] == team


def test_compose_publishes_on_loopback_alone_and_mounts_files_that_exist():
    for service in COMPOSE["services"].values():
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
        for source, *_ in (volume.split(":") for volume in service["volumes"]):
            assert source in COMPOSE["volumes"] or (DEPLOY / source).exists()


def test_the_workers_in_compose_find_kafka_and_are_found_by_prometheus():
    config = load_config(DEPLOY / "worker.toml")
    listeners = COMPOSE["services"]["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    [job] = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())["scrape_configs"]

    assert f"INSIDE://{config.kafka.broker}" in listeners
    assert job["dns_sd_configs"][0]["port"] == config.worker.metrics_port


def test_the_image_is_built_from_files_that_its_context_holds():
    copied = re.findall(r"^COPY (?!--from)(.+) \S+$", (DEPLOY / "Dockerfile").read_text(), re.M)
    let_in = re.findall(r"^!(.+)", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.M)

    assert " ".join(copied).split() == let_in
    assert all((ROOT / name).exists() for name in let_in)


@pytest.mark.parametrize("name", ["railcast-send.service", "railcast-ride.service"])
def test_a_unit_is_valid_and_its_command_takes_its_options(name, tmp_path):
    unit = (DEPLOY / "systemd" / name).read_text()
    (tmp_path / name).write_text(
        unit.replace("/opt/railcast/bin", str(Path(sys.executable).parent))
    )
    variables = dict(re.findall(r"^(\w+)=(.*)", (DEPLOY / "systemd/vehicle.env").read_text(), re.M))
    [line] = re.findall(r"^ExecStart=\S+ (.*)", unit, re.M)
    command, arguments = get_command(app), shlex.split(Template(line).substitute(variables))
    while hasattr(command, "commands"):
        command = command.commands[arguments.pop(0)]

    assert command.make_context(name, arguments).params["follow"]
    assert name not in run("systemd-analyze", "verify", tmp_path / name)
