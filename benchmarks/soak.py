"""Seeded faults against a worker under load: `python -m benchmarks.soak [--faults N] [--seed N]`.

Afterwards, everything on the output topics is compared with the in-process run.
"""

import argparse
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from random import Random

from msgspec.structs import replace

from benchmarks.harness import figure
from railcast.alerts import newest
from railcast.kafka.broker.local import LocalBroker
from railcast.kafka.messages import decode_alert
from tests.kafka.worker.cluster import Cluster
from tests.kafka.worker.faults import FAULTS, Trial
from tests.kafka.worker.traffic import Traffic

VEHICLES = 6


def soak(broker, faults, seed):
    random = Random(seed)
    names = list(islice(cycle(FAULTS), faults))
    random.shuffle(names)
    traffic = Traffic.simulate(VEHICLES, km=10 + faults, trains=1 + faults // 6, seed=seed)
    with Cluster(replace(broker.settings, partitions=4), broker.data) as cluster:
        trial = Trial(cluster, broker, traffic.letters(), random)
        for number, name in enumerate(names, 1):
            began = time.perf_counter()
            FAULTS[name](trial)
            print(f"{number:>4} {name} ({time.perf_counter() - began:.0f} s)", flush=True)
        trial.finish()
        differences = traffic.differences(cluster.published)
        alerts = newest(map(decode_alert, cluster.published("alerts")))

    print(*differences, sep="\n")
    figure("samples", sum(map(len, traffic.runs.values())))
    figure("readings", len(traffic.readings))
    figure("alerts", len(alerts))
    figure("of which resolved", sum(alert.state == "resolved" for alert in alerts))
    figure(f"outputs lost, wrong or left firing after {faults} faults", len(differences), at_most=0)
    return not differences


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, LocalBroker(Path(folder)) as broker:
        sys.exit(not soak(broker, options.faults, options.seed))


if __name__ == "__main__":
    main()
