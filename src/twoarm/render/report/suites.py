"""Any suite's report."""

from twoarm.render.report.outline import Report
from twoarm.render.report.registered import registered_report
from twoarm.render.report.unregistered import context_report, pilot_report
from twoarm.results.context import Context
from twoarm.results.pilot import Pilot
from twoarm.results.suites import Summary


def report_of(summary: Summary) -> Report:
    if isinstance(summary, Context):
        return context_report(summary)
    return pilot_report(summary) if isinstance(summary, Pilot) else registered_report(summary)
