"""Railcast's command line, with a trap between each two steps of a worker's checkpoint.

A test sets one by writing a point and a signal into the file that `TRAP_FILE` names. It springs
at the next checkpoint that has something at stake there.
"""

import os
import signal
import time
from pathlib import Path

POINTS = (
    "outputs_unconfirmed",
    "outputs_confirmed",
    "state_half_stored",
    "state_stored",
    "committed",
)


def spring(point):
    trap = Path(os.environ["TRAP_FILE"])
    if trap.exists() and (words := trap.read_text().split())[0] == point:
        trap.unlink()
        os.kill(os.getpid(), signal.Signals[words[1]])
        time.sleep(1)  # woken from a pause: let the heartbeat find that the session is over


def lay_traps(tenure):
    commit, store, announce = tenure._commit, tenure._store, tenure._announce

    async def trapped_commit(self, state, offsets, held):
        state = {topic: list(writes) for topic, writes in state.items()}
        if any(state.values()):
            spring("outputs_unconfirmed")
        await commit(self, state, offsets, held)

    async def trapped_store(self, state):
        if not any(state.values()):
            return await store(self, state)
        spring("outputs_confirmed")
        await store(self, {topic: writes[:1] for topic, writes in state.items()})
        spring("state_half_stored")
        await store(self, {topic: writes[1:] for topic, writes in state.items()})
        return spring("state_stored")

    async def trapped_announce(self, held):
        if held:
            spring("committed")
        await announce(self, held)

    tenure._commit, tenure._store, tenure._announce = (
        trapped_commit,
        trapped_store,
        trapped_announce,
    )


if __name__ == "__main__":
    from railcast.cli import main
    from railcast.kafka.worker.tenure import Tenure

    lay_traps(Tenure)
    main()
