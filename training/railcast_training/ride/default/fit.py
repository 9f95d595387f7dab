"""Train the default net on its own closed-loop error, for as long as there is time."""

import copy
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from torch import Tensor

from railcast.common import Array, Progress
from railcast_training.ride.data import Recording
from railcast_training.ride.default.loss import loss
from railcast_training.ride.default.net import TwoClockTsf
from railcast_training.ride.default.soap import Soap
from railcast_training.ride.default.windows import Windows
from railcast_training.ride.task import Task

RATE = 0.012
RAMP_STEPS = 30
MIRRORED_SHARE = 0.65
LATER_RATE = 0.3  # of the first round's
MOST_EPOCHS = 1000  # a short recording has nothing more to teach after this
CHECKS = 20

now = time.monotonic


@contextmanager
def _one_thread() -> Iterator[None]:
    """The matrices are small, so more threads would only wait for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@_one_thread()
def fit(net: TwoClockTsf, task: Task, deadline: float, seed: int, progress: Progress) -> None:
    """Leave in `net` the weights that did best on the held-out stretches.

    The first round adds mirror images, which doubles the data. No vehicle or sensor is quite
    symmetrical, so a second round goes without them. In each the rate falls to zero.
    """
    windows = Windows(task, np.random.default_rng(seed))
    soap, start = Soap(net.parameters()), now()
    turn = MIRRORED_SHARE if windows.can_mirror else 1
    done, checks, least, best = 0.0, 0, math.inf, net.state_dict()
    while done < 1:
        first = done < turn
        rate = 1 - done / turn if first else LATER_RATE * (1 - done) / (1 - turn)
        loss(net, windows.draw(first and windows.can_mirror), task.targets).backward()
        torch.nn.utils.clip_grad_norm_(net.parameters(), 1.0)
        soap.step(RATE * rate * min((soap.steps + 1) / RAMP_STEPS, 1))

        spent = (now() - start) / (deadline - start) if deadline > start else 1
        done = min(max(spent, soap.steps / (MOST_EPOCHS * windows.per_epoch)), 1)
        if int(done * CHECKS) > checks:
            checks = int(done * CHECKS)
            scores = task.score(partial(predict, net, task))
            if (error := math.prod(each.mse for each in scores.values())) < least:
                least, best = error, copy.deepcopy(net.state_dict())
        progress(done)
    net.load_state_dict(best)


@torch.no_grad()
def predict(net: TwoClockTsf, task: Task, stretch: Recording) -> Array:
    """[axis, sample], in step with `stretch` and short of it by the look-ahead."""
    predicted: Tensor = net(torch.tensor(stretch.stack(task.inputs))[None])
    return predicted[0, :, net.look_ahead :].numpy()
