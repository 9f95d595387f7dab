"""The `railcast` command, run as a user runs it."""

import json
import subprocess
import sys

RAILCAST = [sys.executable, "-m", "railcast"]


def railcast(*arguments, code=0, **options):
    done = subprocess.run(
        [*RAILCAST, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options
    )
    assert done.returncode == code, done.stderr
    return done


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]
