"""The thread that empties a spool into Kafka whenever there is a link."""

import logging
import threading
from contextlib import closing

from railcast.kafka.link import Link
from railcast.kafka.settings import KafkaSettings
from railcast.kafka.spool import Spool

LETTERS_AT_ONCE = 128
RETRY_S = 1.0

log = logging.getLogger(__name__)


class Courier:
    """A letter leaves the spool only after Kafka has it, so a crash can repeat but never lose."""

    def __init__(self, spool: Spool, settings: KafkaSettings) -> None:
        self._spool = spool
        self._settings = settings
        self._trouble: str | None = None
        self._called = threading.Event()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="courier", daemon=True)
        self._thread.start()

    def call(self) -> None:
        """There is something new in the spool."""
        self._called.set()

    def stop(self) -> None:
        """Return once the spool is empty, or the link fails."""
        self._stopping.set()
        self._called.set()
        self._thread.join()

    def _run(self) -> None:
        while True:
            try:
                with closing(Link(self._settings)) as link:
                    self._deliver_until_stopped(link)
                return
            except Exception as error:  # whatever it was, giving up would strand the spool
                if str(error) != self._trouble:
                    log.warning("%s; spooling to %s", error, self._spool.path)
                self._trouble = str(error)
            if self._stopping.wait(RETRY_S):
                return

    def _deliver_until_stopped(self, link: Link) -> None:
        while True:
            self._called.clear()
            stopping = self._stopping.is_set()
            while self._deliver_oldest(link):
                pass
            if self._trouble:
                log.warning("Kafka at %s is back, and has all that waited", self._settings.broker)
                self._trouble = None
            if stopping:
                return
            self._called.wait()

    def _deliver_oldest(self, link: Link) -> int:
        confirmed = 0
        try:
            for _ in link.send(self._spool.oldest(LETTERS_AT_ONCE)):
                confirmed += 1
        finally:  # on a link that keeps dropping, even part of a batch is progress
            if confirmed:
                self._spool.remove(confirmed)
        return confirmed
