"""The command that runs a worker."""

import logging

from railcast.cli import options


def serve(
    model: options.Model = None,
    metrics_port: options.MetricsPort = None,
    config: options.ConfigFile = None,
    broker: options.Broker = None,
) -> None:
    """Run a Faust worker. Start more to scale out."""
    from railcast.kafka.worker import app

    settings = options.configure(config, broker=broker, model=model, metrics_port=metrics_port)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("railcast").setLevel(logging.INFO)
    app.serve(settings.kafka, settings.worker, settings.ride, settings.wheels)
