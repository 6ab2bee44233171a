"""The operations that the commands and the Python API share."""

import re
import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from twoarm.analysis.audit import Audit, audit
from twoarm.analysis.caveats import try_notes
from twoarm.analysis.earlier_tries import history_of, keep_trace, tries_since
from twoarm.analysis.overview import listed_protocols
from twoarm.analysis.progress import Note
from twoarm.analysis.registered import Blinded, Results, due_look
from twoarm.analysis.suites import Summary, newest_sealed, not_sealed, read_suite, version_to_read
from twoarm.core.digests import digest
from twoarm.core.errors import Finding, Refused, refuse_any
from twoarm.core.money import to_micro
from twoarm.job.worker import ForkServer
from twoarm.runner import register as registering
from twoarm.runner import run as amending
from twoarm.runner import run as running
from twoarm.runner.answers import Checked, CheckedSuite, Order, Sealed
from twoarm.runner.options import Listener, Options
from twoarm.study.load import Study
from twoarm.study.resolved import resolved_suite
from twoarm.trial.cost_projection import paused_words
from twoarm.trial.plan import RegisteredPlan, plan_of
from twoarm.trial.sealed import read_seal, remedy_for_change, sealed_versions
from twoarm.trial.stopping import Progress


def command_line(study: Study, *words: str) -> str:
    """As it is to be typed in the current folder."""
    here, folder = Path.cwd(), study.location.folder
    inside = here == study.location.root or folder in (here, *here.parents)
    place = () if inside else ("-C", str(folder.relative_to(here) if here in folder.parents else folder))
    return shlex.join(("twoarm", *place, *words))


def check(study: Study) -> Checked:
    refuse_any([*study.all_findings(), *listed_protocols(study, against_declarations=True).findings])
    # What a sandbox cannot enforce shows only once a suite is joined with its tasks.
    for name in study.suite_ids:
        if study.suite(name).sound().kind == "live":
            resolved_suite(study, name)
    blocks = {name: study.suite(name).written.get("registration") for name in study.suite_ids}
    return Checked(
        (), [CheckedSuite(name, each and digest(each)) for name, each in blocks.items()], len(study.task_ids)
    )


def plan(study: Study, suite_id: str) -> Order:
    planned = plan_of(resolved_suite(study, suite_id))
    order = Order(planned.registration_digest if isinstance(planned, RegisteredPlan) else None, list(planned.order))
    if planned.version not in sealed_versions(study.location, suite_id):
        return order
    sealed = read_seal(study.location, suite_id, planned.version)[1]
    if (sealed.registration_digest, sealed.order) == (order.registration_digest, order.jobs):
        return replace(order, sealed_order=True)
    remedy = remedy_for_change(study.location, suite_id, planned.version)
    message = (
        f"This is not the plan that was sealed: the suite has changed since, and `run` would refuse it. The seal of "
        f"version {planned.version} has the registration {sealed.registration_digest}. {remedy}"
    )
    return replace(order, sealed_order=False, warnings=(message,))


class RunResult(NamedTuple):
    """`halt` says why the run ended before its stopping rule was met, and how to go on."""

    summary: Summary
    halt: Note | None = None


def register(
    study: Study,
    suite_id: str,
    accept_underpowered: bool,
    jobs: int,
    listener: Listener,
    fork_server: ForkServer | None = None,
) -> Sealed:
    from twoarm.analysis.power.assumptions import fitted_to_pilot

    resolved = resolved_suite(study, suite_id)
    fitted = fitted_to_pilot(study, resolved)
    sealed = registering.register(resolved, fitted, accept_underpowered, jobs, listener, history_of, fork_server)
    told = [note.message for note in try_notes(suite_id, sealed.earlier_tries)] if sealed.written else []
    return replace(sealed, warnings=[*sealed.warnings, *told])


def run(
    study: Study, suite_id: str, options: Options, listener: Listener, fork_server: ForkServer | None = None
) -> RunResult:
    resolved = resolved_suite(study, suite_id)
    take_look = partial(due_look, study.location, suite_id, resolved.suite.version)
    halt = running.run(
        resolved, options, listener, running.Readings(take_look, partial(tries_since, resolved)), fork_server
    )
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
    resume = command_line(study, "run", suite_id, *options.flags())
    message = halt.message
    if halt.job:
        show, give_up = command_line(study, "show", suite_id, halt.job), command_line(study, "skip", suite_id, halt.job)
        lost = "this job's score" if halt.judge_logs else "its pair"
        message += f"\nSee why: {halt.judge_logs or show}\nIf it can never run, give up {lost}: {give_up} --why TEXT"
    if task := halt.broken_task:
        withdraw = command_line(study, "amend", suite_id, "--withdraw", task)
        otherwise = f"withdraw the task: {withdraw} --why TEXT" if version else "take the task out of the suite."
        message += f"\nMend what it needs on this machine, and resume. Or {otherwise}"
    if isinstance(summary, Blinded) and summary.progress.paused:
        paused = paused_words(summary.progress)
        return RunResult(summary, Note(halt.code, paused if halt.code == "ceiling_reached" else f"{message}\n{paused}"))
    return RunResult(summary, Note(halt.code, f"{message}\nResume with: {resume}"))


def skip(study: Study, suite_id: str, job_id: str, why: str, listener: Listener) -> tuple[Summary, Progress]:
    version = version_to_read(study, suite_id, None)
    if version is None and resolved_suite(study, suite_id).suite.registration:
        raise not_sealed(suite_id)
    with amending.held(study, suite_id, version) as ledger:
        amending.skip(ledger, study.location, job_id, why, listener)
    return read_suite(study, suite_id, version), ledger.progress


def amend(
    study: Study, suite_id: str, why: str, ceiling_usd: float | None, task: str | None
) -> tuple[Summary, Progress]:
    if (ceiling_usd is None) == (task is None):
        raise Refused(Finding("invalid_amendment", "Give one of --ceiling USD and --withdraw TASK."))
    if (version := version_to_read(study, suite_id, None)) is None:
        raise not_sealed(suite_id)
    with amending.held(study, suite_id, version) as ledger:
        amending.amend(ledger, why, ceiling_usd, task)
    return read_suite(study, suite_id, version), ledger.progress


def verify(study: Study, suite_id: str, version: int | None, head: str | None) -> Audit:
    if head is not None:
        if not (found := re.fullmatch(r"(?:sha256:)?([0-9a-f]{64})", head.strip().lower())):
            raise Refused(Finding("invalid_head", "--head is no digest. Give all of it: sha256: and 64 hex digits."))
        head = f"sha256:{found[1]}"
    if (chosen := newest_sealed(study, suite_id, version)) is None:
        raise not_sealed(suite_id)
    newest = audit(study.location, suite_id, chosen, head)
    # The summary vouches for the earlier versions too.
    earlier = sealed_versions(study.location, suite_id)[:-1] if version is None else []
    more = (finding for each in earlier for finding in audit(study.location, suite_id, each, None).findings)
    return replace(newest, findings=[*newest.findings, *more])
