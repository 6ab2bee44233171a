import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from cluster import machines, studies


@pytest.fixture(scope="session")
def living_cluster():
    """One cluster serves the tests until one of them kills its head."""
    if reason := machines.unavailable():
        pytest.skip(reason)
    last = None

    def living():
        nonlocal last
        if last is None or last.spent:
            stack.close()
            # Ray's sockets lie in here, and the path of a socket must be short.
            root = stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp", prefix=""))
            last = stack.enter_context(closing(machines.Machines(Path(root))))
        return last

    with ExitStack() as stack:
        yield living


@pytest.fixture
def cluster(living_cluster):
    (started := living_cluster()).restore()
    return started


@pytest.fixture
def study(cluster):
    with closing(studies.ClusterStudy(cluster)) as made:
        yield made
