import copy
import shutil

import pytest
from explaining import driver
from explaining.trials import three_arms


@pytest.fixture(scope="package")
def trial(tmp_path_factory):
    study = three_arms(tmp_path_factory.mktemp("trial"))
    study.seal().run()
    return study


@pytest.fixture
def clone(trial, tmp_path):
    """The study as git would give it to another."""
    cloned = copy.copy(trial)
    cloned.folder = shutil.copytree(trial.folder, tmp_path / "clone", ignore=shutil.ignore_patterns(".twoarm"))
    return cloned


@pytest.fixture(scope="package")
def chromium():
    if driver.WHY_NOT:
        pytest.skip(driver.WHY_NOT)
    with driver.chromium() as browser:
        yield browser


@pytest.fixture
def browser(chromium):
    chromium.screen()
    yield chromium
    assert chromium.told("Runtime.exceptionThrown") == []
