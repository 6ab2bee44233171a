import pytest
from support import engine as engines


@pytest.fixture(scope="session")
def started_engine():
    if reason := engines.unavailable():
        pytest.skip(reason)
    with engines.started() as started:
        yield started


@pytest.fixture
def engine(started_engine):
    yield started_engine
    assert started_engine.leftovers() == []
