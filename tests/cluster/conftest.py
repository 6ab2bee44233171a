import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from cluster import machines, studies


@pytest.fixture(scope="session")
def started_cluster():
    if reason := machines.unavailable():
        pytest.skip(reason)
    # Ray's sockets lie in here, and the path of a socket must be short.
    with tempfile.TemporaryDirectory(dir="/tmp", prefix="") as root, closing(machines.Machines(Path(root))) as started:
        yield started


@pytest.fixture
def cluster(started_cluster):
    started_cluster.restore()
    return started_cluster


@pytest.fixture
def study(cluster):
    with closing(studies.ClusterStudy(cluster)) as made:
        yield made
