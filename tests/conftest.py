import fcntl
import os
import shutil

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("support")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

# What `make quick` leaves out: real agents, clusters, containers, browsers and test runners, and runs of many jobs.
SLOW_TESTS = [
    *("agents", "cluster", "job", "api/test_try.py", "runner/test_crashes.py", "sandbox/test_network.py"),
    *("authoring/test_mine.py", "authoring/test_suggested_commands.py", "authoring/test_tutorial.py"),
    *("gateway/test_trials.py", "test_benchmarks.py"),
]
SLOW_FIXTURES = {"demo_folder", "demo", "started_engine", "chromium"}


def pytest_xdist_auto_num_workers():
    """One more than the processors, since many tests wait for an agent, a timeout or a cluster."""
    return (os.cpu_count() or 1) + 1


@pytest.fixture(scope="session", autouse=True)
def no_agent_programs(tmp_path_factory):
    """`register` starts the agent on PATH. Only tests/agents may, with its own PATH and the pinned copies."""
    folder = tmp_path_factory.mktemp("no-agents")
    for name in ("claude", "codex", "gemini", "opencode"):
        (folder / name).write_text("#!/bin/sh\nexit 127\n")
        (folder / name).chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(folder), prepend=os.pathsep)
        yield


@pytest.fixture(scope="session")
def demo_folder(tmp_path_factory, worker_id):
    """The finished demo, which no test may change. It runs once, whichever worker asks first."""
    from support.installed import run_installed_demo

    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "demo"
    with open(folder.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "stdout").exists():
            shutil.rmtree(folder, ignore_errors=True)
            run_installed_demo(folder)
    return folder / "twoarm-demo"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every program that a test needs, so there a skip is a fault. Only public data may be absent."""
    report = yield
    if report.skipped and os.environ.get("TWOARM_TESTS_MAY_SKIP") == "0" and "../shared" not in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"Skipped, where no test may be: {report.longrepr}"
    return report


def pytest_addoption(parser):
    parser.addoption(
        "--quick", action="store_true", help="Leave out the tests that start other programs, or many jobs."
    )


def pytest_ignore_collect(collection_path, config):
    is_slow = any(collection_path.match(f"tests/{each}") for each in SLOW_TESTS)
    return True if is_slow and config.getoption("quick") else None


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        items[:] = [item for item in items if SLOW_FIXTURES.isdisjoint(item.fixturenames)]
