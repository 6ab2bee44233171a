"""`register`, `run`, `skip` and `amend`."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from twoarm.findings import Finding, Refused
from twoarm.money import to_micro
from twoarm.operations.command_lines import command_line
from twoarm.plans.stopping import Progress
from twoarm.results.caveats import try_notes
from twoarm.results.choice import version_to_read
from twoarm.results.standing import Note
from twoarm.results.suites import Summary, not_sealed, read_suite
from twoarm.results.trial import Blinded, Results, due_look
from twoarm.results.tries import history_of, keep_trace, tries_since
from twoarm.runner import amending
from twoarm.runner import register as registering
from twoarm.runner import run as running
from twoarm.runner.answers import Sealed
from twoarm.runner.keeper_line import Keeper
from twoarm.runner.listener import Listener
from twoarm.runner.options import Options
from twoarm.runner.outlook import paused_words
from twoarm.study.design import design_of
from twoarm.study.load import Study


class Ran(NamedTuple):
    """`halt` says why the run ended before its stopping rule was met, and how to go on."""

    summary: Summary
    halt: Note | None = None


def register(
    study: Study, suite_id: str, accept_underpowered: bool, jobs: int, listener: Listener, keeper: Keeper | None = None
) -> Sealed:
    from twoarm.planning.own_pilot import fitted_to_pilot

    design = design_of(study, suite_id)
    fitted = fitted_to_pilot(study, design)
    sealed = registering.register(design, fitted, accept_underpowered, jobs, listener, history_of, keeper)
    told = [note.message for note in try_notes(suite_id, sealed.earlier_tries)] if sealed.written else []
    return replace(sealed, warnings=[*sealed.warnings, *told])


def run(study: Study, suite_id: str, options: Options, listener: Listener, keeper: Keeper | None = None) -> Ran:
    design = design_of(study, suite_id)
    take_look = partial(due_look, study.location, suite_id, design.suite.version)
    halt = running.run(design, options, listener, running.Readings(take_look, partial(tries_since, design)), keeper)
    version = design.suite.version if design.suite.registration else None
    ceiling = None if options.ceiling_usd is None else to_micro(options.ceiling_usd)
    try:
        # Loaded afresh, so that an edit made during the run shows as a deviation.
        summary = read_suite(Study(study.location.folder) if version else study, suite_id, version, ceiling)
    except Refused as refused:
        raise Refused(*([Finding(halt.code, halt.message)] if halt else []), *refused.findings) from None
    if isinstance(summary, Blinded | Results):
        keep_trace(study.location, summary)
    if halt is None:
        return Ran(summary)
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
        return Ran(summary, Note(halt.code, paused if halt.code == "ceiling_reached" else f"{message}\n{paused}"))
    return Ran(summary, Note(halt.code, f"{message}\nResume with: {resume}"))


def skip(study: Study, suite_id: str, job_id: str, why: str, listener: Listener) -> tuple[Summary, Progress]:
    version = version_to_read(study, suite_id, None)
    if version is None and design_of(study, suite_id).suite.registration:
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
