"""A local Kafka, workers, a simulated fleet and its live alerts. Ctrl-C ends all of it."""

import argparse
import itertools
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from subprocess import Popen
from tempfile import TemporaryDirectory

import polars as pl

from railcast import demo
from railcast.errors import RailcastError
from railcast.files.readings import read_readings
from railcast.files.run import open_run
from railcast.kafka.broker.local import LocalBroker
from railcast.kafka.broker.processes import tethered
from railcast.kafka.publisher import Publisher
from railcast.ride.samples import Block, Run, join

VEHICLES = 3
TICK_S = 1.0
SAMPLES_PER_TICK = 1_000  # 250 m, so the journey passes several times faster than life
LIVE_DAYS = 60  # of wheel readings, sent a day each tick; those before go at once


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tls", action="store_true", help="with TLS and a SCRAM password")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--port", type=int, default=9092, help="Kafka's; 0 takes a free one")
    parser.add_argument("--metrics-port", type=int, default=9464, help="the first worker's, or 0")
    options = parser.parse_args()

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        data = Path(stack.enter_context(TemporaryDirectory(prefix="railcast-stack-")))
        broker = stack.enter_context(LocalBroker(data, options.port, tls=options.tls))
        print(f"Kafka is ready; other commands take --config {broker.config_file}", flush=True)

        def start(*arguments: str) -> Popen[bytes]:
            command = ["-m", "railcast", *arguments, "--config", str(broker.config_file)]
            return stack.enter_context(tethered([sys.executable, *command]))

        publisher = stack.enter_context(Publisher(broker.settings))
        days = wheel_readings()
        publisher.send_readings(next(days))  # which creates the topics
        ports = [options.metrics_port and options.metrics_port + n for n in range(options.workers)]
        children = [start("serve", "--metrics-port", str(port)) for port in ports]
        children.append(start("alerts", "--severity", "warning"))
        for blocks in zip(*map(journeys, range(VEHICLES)), strict=True):
            if any(child.poll() is not None for child in children):
                sys.exit("error: a part of the stack has stopped")
            for run, block in blocks:
                publisher.send_block(run, block)
            for day in itertools.islice(days, 1):
                publisher.send_readings(day)
            time.sleep(TICK_S)


def journeys(number: int) -> Iterator[tuple[Run, Block]]:
    """The demo's run over and over, each vehicle joining it at a different place."""
    route = join(list(open_run(demo.RUN).blocks()))
    channels = route.cut(len(route) * number // VEHICLES).channels
    for lap in itertools.count(1):
        for block in Block(0, channels, route.line, route.track, last=True).pieces(
            SAMPLES_PER_TICK
        ):
            yield Run(f"simulated-{number + 1}", f"lap-{lap}"), block
        channels = route.channels


def wheel_readings() -> Iterator[pl.DataFrame]:
    readings = read_readings(demo.FLEET).readings.sort("time", maintain_order=True)
    day = pl.col("time").dt.date()
    batch = day.clip(day.max() - pl.duration(days=LIVE_DAYS))
    return (rows for _, rows in readings.group_by(batch.alias("batch"), maintain_order=True))


if __name__ == "__main__":
    try:
        main()
    except RailcastError as error:
        sys.exit(f"error: {error}")
