"""What the commands and the Python API both do, each once."""

import re
import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from twoarm.findings import Finding, Refused, refuse_any
from twoarm.ledger.sealed import read_seal, sealed_versions
from twoarm.money import to_micro
from twoarm.plans.digest import digest
from twoarm.plans.plan import RegisteredPlan, plan_of
from twoarm.plans.stopping import Progress
from twoarm.results.audit import Audit, audit
from twoarm.results.caveats import try_notes
from twoarm.results.choice import newest_sealed, version_to_read
from twoarm.results.protocols import listed_protocols
from twoarm.results.standing import Note
from twoarm.results.suites import Summary, not_sealed, read_suite
from twoarm.results.trial import Blinded, Results, due_look
from twoarm.results.tries import history_of, keep_trace, tries_since
from twoarm.runner import amending
from twoarm.runner import register as registering
from twoarm.runner import run as running
from twoarm.runner.answers import Checked, CheckedSuite, Order, Sealed
from twoarm.runner.listener import Listener
from twoarm.runner.options import Options
from twoarm.study.design import design_of
from twoarm.study.load import Study


class Ran(NamedTuple):
    """`halt` says why the run ended before its stopping rule was met, and how to go on."""

    summary: Summary
    halt: Note | None = None


def check(study: Study) -> Checked:
    refuse_any([*study.all_findings(), *listed_protocols(study, against_declarations=True).findings])
    blocks = {name: study.suite(name).written.get("registration") for name in study.suite_ids}
    return Checked(
        (), [CheckedSuite(name, each and digest(each)) for name, each in blocks.items()], len(study.task_ids)
    )


def plan(study: Study, suite_id: str) -> Order:
    planned = plan_of(design_of(study, suite_id))
    order = Order(planned.registration_digest if isinstance(planned, RegisteredPlan) else None, list(planned.order))
    if planned.version not in sealed_versions(study.location, suite_id):
        return order
    sealed = read_seal(study.location, suite_id, planned.version)[1]
    if (sealed.registration_digest, sealed.order) == (order.registration_digest, order.jobs):
        return replace(order, sealed_order=True)
    remedy = registering.remedy_for_change(study.location, suite_id, planned.version)
    message = (
        f"This is not the plan that was sealed: the suite has changed since, and `run` would refuse it. The seal of "
        f"version {planned.version} has the registration {sealed.registration_digest}. {remedy}"
    )
    return replace(order, sealed_order=False, warnings=(message,))


def register(study: Study, suite_id: str, accept_underpowered: bool, jobs: int, listener: Listener) -> Sealed:
    sealed = registering.register(design_of(study, suite_id), accept_underpowered, jobs, listener, history_of)
    told = [note.message for note in try_notes(suite_id, sealed.earlier_tries)] if sealed.written else []
    return replace(sealed, warnings=[*sealed.warnings, *told])


def run(study: Study, suite_id: str, options: Options, listener: Listener) -> Ran:
    design = design_of(study, suite_id)
    take_look = partial(due_look, study.location, suite_id, design.suite.version)
    halt = running.run(design, options, listener, running.Readings(take_look, partial(tries_since, design)))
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
        message += f"\nSee why: {show}\nIf it can never run, give up its pair: {give_up} --why TEXT"
    return Ran(summary, Note(halt.code, f"{message}\nResume with: {resume}"))


def command_line(study: Study, *words: str) -> str:
    """As it is to be typed in the current folder."""
    here, folder = Path.cwd(), study.location.folder
    inside = here == study.location.root or folder in (here, *here.parents)
    place = () if inside else ("-C", str(folder.relative_to(here) if here in folder.parents else folder))
    return shlex.join(("twoarm", *place, *words))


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
