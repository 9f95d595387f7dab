import pytest

from tests.kafka.worker.cluster import Cluster


@pytest.fixture
def cluster(kafka, tmp_path):
    with Cluster(kafka, tmp_path) as running:
        yield running
