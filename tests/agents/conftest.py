import pytest
from agents import sessions, trials


def _needing_programs(make, request, folder):
    chosen = [request.getfixturevalue("program")] if "program" in request.fixturenames else []
    if reason := trials.unavailable(*chosen) or trials.sandbox_unavailable():
        pytest.skip(reason)
    return make(folder)


@pytest.fixture
def trial(request, tmp_path):
    return _needing_programs(trials.Trial, request, tmp_path)


@pytest.fixture
def solo(request, tmp_path):
    return _needing_programs(sessions.Solo, request, tmp_path)


@pytest.fixture(params=trials.PROGRAMS, ids=str)
def program(request):
    return request.param
