"""Child processes that end with their parent, however it ends."""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

STOP_TIMEOUT_S = 30

# Its input closes when the parent is gone, even if a SIGKILL left it no time to tidy up.
WATCHDOG = "import os, signal, sys; sys.stdin.read(); os.kill(int(sys.argv[1]), signal.SIGTERM)"


@contextmanager
def tethered(command: Sequence[str], **options: Any) -> Iterator[subprocess.Popen[Any]]:
    """Run a child out of Ctrl-C's reach, so that the parent decides the order of stopping."""
    with subprocess.Popen(command, start_new_session=True, **options) as child:
        watch = [sys.executable, "-ISc", WATCHDOG, str(child.pid)]
        with subprocess.Popen(watch, stdin=subprocess.PIPE, start_new_session=True) as watchdog:
            try:
                yield child
            finally:
                watchdog.kill()
                end(child)


def end(process: subprocess.Popen[Any]) -> None:
    """Ask a process to stop, and kill it if it does not."""
    process.terminate()
    try:
        process.wait(STOP_TIMEOUT_S)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
