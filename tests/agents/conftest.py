import pytest
from agents import trials


@pytest.fixture
def trial(tmp_path):
    if reason := trials.unavailable() or trials.sandbox_unavailable():
        pytest.skip(reason)
    return trials.Trial(tmp_path)


@pytest.fixture(params=[trials.CLAUDE, trials.CODEX], ids=lambda program: program.harness)
def program(request):
    return request.param
