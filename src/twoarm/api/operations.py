"""The operations on a trial that the commands and the Python API share: each changes it, and reads the result."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from twoarm.analysis.earlier_tries import keep_trace
from twoarm.analysis.progress import Note
from twoarm.analysis.registered import Blinded, Results
from twoarm.analysis.suites import Summary, newest_sealed, not_sealed, read_suite, version_to_read
from twoarm.core.errors import Finding, Refused
from twoarm.core.money import to_micro
from twoarm.job.worker import ForkServer
from twoarm.runner import run as running
from twoarm.runner.options import Listener, Options
from twoarm.study.load import Study, command_line
from twoarm.study.protocols import whole_digest
from twoarm.study.resolved import resolved_suite
from twoarm.trial.cost_projection import paused_words
from twoarm.trial.sealed import sealed_versions
from twoarm.trial.stopping import Progress

if TYPE_CHECKING:
    from twoarm.analysis.audit import Audit
    from twoarm.analysis.pull_request import Requirements


class RunResult(NamedTuple):
    """A run's summary and, if it ended before its stopping rule was met, why and how to go on."""

    summary: Summary
    halt: Note | None = None


def run(
    study: Study, suite_id: str, options: Options, listener: Listener, fork_server: ForkServer | None = None
) -> RunResult:
    """Run or resume a suite, and read its summary."""
    advice = options.advice
    resolved = resolved_suite(study, suite_id)
    halt = running.run(resolved, options, listener, fork_server)
    version = resolved.suite.version if resolved.suite.registration else None
    ceiling = None if options.ceiling_usd is None else to_micro(options.ceiling_usd)
    try:
        # Loaded afresh, so that an edit made during the run shows as a deviation.
        summary = read_suite(Study(study.location.folder) if version else study, suite_id, version, ceiling)
    except Refused as refused:
        raise Refused(*([Finding(halt.code, halt.message)] if halt else []), *refused.findings) from None
    if isinstance(summary, Blinded | Results):
        keep_trace(study.location, summary)
    if halt is None:
        return RunResult(summary)
    resume = advice.resume if advice else f"Resume with: {command_line(study, 'run', suite_id, *options.flags())}"
    message = halt.message
    if halt.job:
        show, give_up = command_line(study, "show", suite_id, halt.job), command_line(study, "skip", suite_id, halt.job)
        lost = "this job's score" if halt.judge_logs else "its pair"
        message += f"\nSee why: {halt.judge_logs or show}\nIf it can never run, give up {lost}: {give_up} --why TEXT"
    if halt.code == "unpriced_model":
        price = f"{command_line(study, 'amend', suite_id)} --price MODEL=INPUT,CACHED_INPUT,OUTPUT --why TEXT"
        message += f"\nGive its dollars a million tokens: {price if version else 'add it to `prices` in the suite.'}"
    if task := halt.broken_task:
        withdraw = command_line(study, "amend", suite_id, "--withdraw", task)
        otherwise = f"withdraw the task: {withdraw} --why TEXT" if version else "take the task out of the suite."
        message += f"\nMend what it needs on this machine, and resume. Or {otherwise}"
    if isinstance(summary, Blinded) and summary.progress.paused:
        paused = advice.paused if advice else paused_words(summary.progress)
        return RunResult(summary, Note(halt.code, paused if halt.code == "ceiling_reached" else f"{message}\n{paused}"))
    return RunResult(summary, Note(halt.code, f"{message}\n{resume}"))


def skip(study: Study, suite_id: str, job_id: str, why: str, listener: Listener) -> tuple[Summary, Progress]:
    version = version_to_read(study, suite_id, None)
    if version is None and resolved_suite(study, suite_id).suite.registration:
        raise not_sealed(suite_id)
    with running.held(study, suite_id, version) as ledger:
        running.skip(ledger, study.location, job_id, why, listener)
    return read_suite(study, suite_id, version), ledger.progress


def amend(
    study: Study, suite_id: str, why: str, ceiling_usd: float | None, task: str | None, price: str | None = None
) -> tuple[Summary, Progress]:
    if (ceiling_usd, task, price).count(None) != 2:
        raise Refused(Finding("invalid_amendment", "Give one of --ceiling, --withdraw and --price."))
    if (version := version_to_read(study, suite_id, None)) is None:
        raise not_sealed(suite_id)
    prices = {} if price is None else running.new_price(price, resolved_suite(study, suite_id).suite.prices)
    with running.held(study, suite_id, version) as ledger:
        running.amend(ledger, why, ceiling_usd, task, prices)
    return read_suite(study, suite_id, version), ledger.progress


def verify(study: Study, suite_id: str, version: int | None, head: str | None, wanted: "Requirements") -> "Audit":
    from twoarm.analysis.audit import audit
    from twoarm.analysis.pull_request import gated

    if head is not None and (head := whole_digest(head)) is None:
        raise Refused(Finding("invalid_head", "--head is no digest. Give all of it: sha256: and 64 hex digits."))
    if (chosen := newest_sealed(study, suite_id, version)) is None:
        raise not_sealed(suite_id)
    newest = audit(study.location, suite_id, chosen, head)
    # The summary vouches for the earlier versions too.
    earlier = sealed_versions(study.location, suite_id)[:-1] if version is None else []
    more = (finding for each in earlier for finding in audit(study.location, suite_id, each, None).findings)
    if (findings := [*newest.findings, *more]) or not wanted.is_gate:
        return replace(newest, findings=findings)
    return gated(newest, study, wanted)
