import pytest

from railcast.ride.engine import RideEngine
from railcast.ride.model import RideModel
from tests.ride.runs import toy_coach


@pytest.fixture(scope="session")
def engine(tmp_path_factory):
    """The toy coach, with a look-ahead."""
    return RideEngine(toy_coach(tmp_path_factory.mktemp("toy"), look_ahead=7, reference_coach=True))


@pytest.fixture(scope="session")
def shipped():
    return RideEngine(RideModel())
