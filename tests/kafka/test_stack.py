import signal

import psutil

from tests.kafka.edges import python
from tests.needs import ROOT


def test_the_stack_shows_live_alerts_and_ctrl_c_ends_all_of_it(jars):
    with python(ROOT / "deploy/stack.py", "--port=0", "--metrics-port=0") as stack:
        assert any(line.startswith(("warning", "critical")) for line in stack.stdout)
        parts = psutil.Process(stack.pid).children(recursive=True)

        stack.send_signal(signal.SIGINT)
        stack.communicate()

    assert stack.returncode == 0
    assert not [part for part in parts if part.is_running()]
