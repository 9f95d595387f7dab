import pytest

from railcast_training.ride.data import Recording
from railcast_training.ride.paper import train
from railcast_training.ride.paper.narx import Effort
from railcast_training.simulate.run import simulate_run


@pytest.fixture(scope="session")
def outbound():
    return Recording.from_frame("outbound", simulate_run(6, seed=1, speed_kmh=(90, 160)))


@pytest.fixture(scope="session")
def back():
    return Recording.from_frame("back", simulate_run(4, seed=2, speed_kmh=(90, 160)))


@pytest.fixture(scope="module")
def few_epochs():
    """In place of a time limit, so that every machine trains the same nets."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(train, "Effort", lambda seconds: Effort(epochs=8, samples=3000))
        yield
