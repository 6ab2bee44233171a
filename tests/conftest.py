import os

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("support")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every program that a test needs, so there a skip is a fault. Only public data may be absent."""
    report = yield
    if report.skipped and os.environ.get("TWOARM_TESTS_MAY_SKIP") == "0" and "../shared" not in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"Skipped, where no test may be: {report.longrepr}"
    return report
