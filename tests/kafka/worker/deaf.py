"""Railcast's command line, with a worker whose fetches never return, and little patience."""

import asyncio

from railcast import metrics
from railcast.cli import main
from railcast.kafka.worker import app

if __name__ == "__main__":
    metrics.STALLED_AFTER_S = app.GIVE_UP_S = 1
    app.SteppedConsumer.fetch = lambda consumer: asyncio.Event().wait()
    main()
