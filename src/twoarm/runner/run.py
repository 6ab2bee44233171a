"""`run`, `skip` and `amend`: take the ledger, settle what a crash left, and change the trial's course."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from twoarm.analysis.earlier_tries import tries_since
from twoarm.analysis.registered import due_look
from twoarm.core.errors import Finding, Refused, counted, refuse_any, suggestion
from twoarm.core.money import to_micro
from twoarm.core.network import Isolation
from twoarm.harnesses import prices
from twoarm.harnesses.protocol import Agent, Price
from twoarm.job import worker
from twoarm.job.spending import last_report
from twoarm.job.worker import ForkServer
from twoarm.job.worker.pool import Executor
from twoarm.runner.options import Listener, Options, as_interrupt, check_ceiling, on_stop_signals
from twoarm.runner.preflight import before_launching
from twoarm.runner.prepared import PreparedRun, prepared_run
from twoarm.runner.proving import EachTask, forget_proofs
from twoarm.runner.recording import Judges, Provenance
from twoarm.runner.scheduler import INTERRUPTED, Halt, Scheduler, Work, at_ceiling
from twoarm.runner.soundness import learnt_specs
from twoarm.study.load import Study
from twoarm.study.location import Location
from twoarm.study.resolved import ResolvedSuite, resolved_suite
from twoarm.trial import unsealed
from twoarm.trial.events import Amend, Skip, Tried
from twoarm.trial.inputs import changes, moved
from twoarm.trial.ledger import Ledger, LocalFiles
from twoarm.trial.plan import RegisteredPlan
from twoarm.trial.seal import Seal
from twoarm.trial.sealed import has_begun, open_trial, remedy_for_change, sealed_versions, version_folder
from twoarm.trial.stopping import Progress
from twoarm.trial.storage import sole_writer


def run(resolved: ResolvedSuite, options: Options, listener: Listener, fork_server: ForkServer | None) -> Halt | None:
    """Run or resume a suite. Returns why it ended before its stopping rule was met, if it did."""
    _check_request(resolved, options)
    location, suite = resolved.location, resolved.suite
    local = LocalFiles(location, suite.id, suite.version)
    with sole_writer(location.runs / suite.id):
        resolved, seal, ledger = _open(resolved, options.ceiling_usd)
        if seal and not ledger.progress.finished:
            check_resumable(ledger, local)
        settle_crash(ledger, local, listener, pause=options.pause_at_ceiling)
        options = _with_pause(options, ledger.progress)
        try:
            with (
                on_stop_signals(as_interrupt),
                prepared_run(resolved, seal, fork_server, ledger.progress.done_with) as prepared,
            ):
                if seal:
                    _check_seal(seal, prepared)
                progress = ledger.progress
                if progress.at_ceiling and not progress.finished and not (progress.look_is_due or progress.judge_due):
                    ledger.set_pause(options.pause_at_ceiling)
                    return None if progress.finished else at_ceiling(progress)
                return None if progress.finished else _launch(prepared, seal, ledger, local, options, listener)
        except KeyboardInterrupt:
            return None if ledger.progress.finished else INTERRUPTED
        finally:
            local.free_reserve()
            ledger.journal.settle()


def _check_request(resolved: ResolvedSuite, options: Options) -> None:
    suite, ceiling = resolved.suite, options.ceiling_usd
    sealed = suite.version in sealed_versions(resolved.location, suite.id)
    if ceiling is not None and suite.registration:
        message = "A registered suite has its ceiling in the seal, and no flag changes it. Leave out --ceiling."
        raise Refused(Finding("ceiling_is_sealed", message, resolved.suite_file))
    if not suite.registration and ceiling is None and resolved.cap_microusd is None:
        message = "Nothing limits what this suite may spend. Set `max_budget_usd_per_session`, or give --ceiling USD."
        raise Refused(Finding("no_limit", message, resolved.suite_file))
    if (options.pause_at_ceiling or options.finish) and not suite.registration:
        message = "Only a registered trial pauses at its ceiling. This suite can always run on: raise --ceiling."
        raise Refused(Finding("no_registration", message, resolved.suite_file))
    if suite.registration and not sealed:
        message = f"Version {suite.version} is not sealed. First: twoarm register {suite.id}"
        raise Refused(Finding("not_sealed", message, resolved.suite_file))
    if sealed and not suite.registration:
        message = f"Version {suite.version} was sealed, and its registration is gone. Restore it, or raise `version`."
        raise Refused(Finding("seal_mismatch", message, resolved.suite_file))


def _open(resolved: ResolvedSuite, ceiling_usd: float | None) -> tuple[ResolvedSuite, Seal | None, Ledger]:
    """The suite comes back with the isolation that its trial was sealed or begun with."""
    if resolved.suite.registration:
        trial = open_trial(resolved.location, resolved.suite.id, resolved.suite.version)
        seal, ledger, sandbox = trial.seal, trial.ledger, trial.seal.preflight.sandbox
        # Before v3, `auto` could be sealed on a machine with no sandbox, and run on one that has it.
        if sandbox == "none" and (last := ledger.read(next(reversed(ledger.progress.recorded), ""))):
            sandbox = last.sandbox or sandbox
        network = next(each for each in (seal.network, resolved.suite.network, "open") if each is not None)
        return replace(resolved, isolation=Isolation(sandbox, network)), seal, ledger
    records, ceiling = unsealed.run_records(resolved), None if ceiling_usd is None else to_micro(ceiling_usd)
    resolved = replace(resolved, isolation=unsealed.pilot_isolation(resolved, records))
    return resolved, None, unsealed.open_unsealed(resolved, records, ceiling)


def _with_pause(options: Options, progress: Progress) -> Options:
    """Only --finish ends a trial that is paused at its ceiling, and it does nothing else."""
    if options.finish and not (progress.paused or progress.finished):
        message = "--finish ends a trial that is paused at its ceiling, and this one is not. Run it without that flag."
        raise Refused(Finding("not_paused", message))
    return replace(options, pause_at_ceiling=True) if progress.paused and not options.finish else options


def check_resumable(ledger: Ledger, local: LocalFiles) -> None:
    location, suite_id, version = local.location, local.suite_id, local.version
    later = [each for each in sealed_versions(location, suite_id) if each > version]
    if begun := [each for each in later if has_begun(version_folder(location, suite_id, each))]:
        message = f"Version {begun[-1]} has begun, so version {version} stays as it was left. Set `version` back."
        raise Refused(Finding("version_too_low", message))
    if local.knows_lost_launch(ledger.journal):
        message = (
            "Jobs were launched here that this journal does not have, as after a git stash or checkout. To run on "
            "would pay for them twice, so bring the newer runs/ back. If it is lost for good, raise the suite's "
            f"`version`, or delete {location.name_of(local.launch_note)} to run them again as a second try."
        )
        raise Refused(Finding("journal_rolled_back", message, ledger.journal.name))


def settle_crash(ledger: Ledger, local: LocalFiles, listener: Listener, *, pause: bool) -> None:
    """What a crash left may reach the ceiling. That ends the trial, unless it is first set to `pause`."""
    if pause and (ledger.progress.in_flight or ledger.progress.judging.in_flight):
        ledger.set_pause(True)
    worker.clear_after(local.scratch_pointer)
    ledger.recover()
    for job_id, launch in list(ledger.progress.in_flight.items()):
        spent = last_report(local.attempt_folder(job_id, launch.attempt))
        ledger.lose(job_id, "runner_died", "the runner died during the job", *spent)
        listener.note(f"{job_id} is void: an earlier run died during it. It is charged at least its cap.")
    for note in Judges(ledger, local).settle_crash():
        listener.note(note)


def _check_seal(seal: Seal, prepared: PreparedRun) -> None:
    resolved = prepared.resolved
    remedy = remedy_for_change(resolved.location, resolved.suite.id, resolved.suite.version)
    differences = [(file, how, file) for file, how in changes(seal.inputs, prepared.inputs, resolved)]
    if not seal.is_first_format:
        differences += [(what, how, resolved.suite_file) for what, how in moved(seal.inputs, prepared.inputs)]
    refuse_any(
        Finding("seal_mismatch", f"{what} does not match the seal: {how}. {remedy}", file)
        for what, how, file in differences
    )


def _launch(
    prepared: PreparedRun, seal: Seal | None, ledger: Ledger, local: LocalFiles, options: Options, listener: Listener
) -> Halt | None:
    resolved = prepared.resolved
    local.begin_run(prepared.pool.scratch)
    with _executor(prepared, options.cluster) as executor:
        due = list(dict.fromkeys(job.task for job in ledger.progress.order if ledger.progress.is_open(job)))
        versions = before_launching(prepared, executor, due, seal.preflight.smoke_task if seal else None, listener)
        if not seal and (moved := unsealed.set_aside_earlier(resolved, unsealed.run_records(resolved))):
            listener.note(f"Moved {counted(moved, 'record')} of earlier versions to runs/{resolved.suite.id}/earlier/.")
        first_here = not ledger.progress.attempts or not local.launch_note.exists()
        if seal and first_here and (tries := tries_since(resolved, seal, ledger)):
            ledger.enter(Tried(tries))
            listener.note("These arms were tried on these tasks after this plan was sealed. Every result will say so.")
        ledger.set_pause(options.pause_at_ceiling)
        knows_tests = seal and not seal.is_first_format
        each = EachTask.of(prepared, executor, options.jobs, listener)
        specs = prepared.specs if knows_tests else learnt_specs(prepared, each, due)
        take_look = partial(due_look, resolved.location, resolved.suite.id, resolved.suite.version)
        specs = specs.pricing(
            {model: price for each in ledger.progress.amendments for model, price in each.prices.items()}
        )
        work = Work(specs, Provenance(prepared, versions), ledger, local, take_look)
        halt = Scheduler(work, executor, options, listener).run()
    if halt and halt.broken_task:
        forget_proofs(resolved.location)
    return halt


@contextmanager
def _executor(prepared: PreparedRun, address: str | None) -> Iterator[Executor]:
    if address is None:
        yield prepared.pool
        return
    from twoarm.runner.cluster.executor import connected

    with connected(address, prepared) as cluster:
        yield cluster


@contextmanager
def held(study: Study, suite_id: str, sealed_version: int | None) -> Iterator[Ledger]:
    """The ledger, with no runner beside it. What a crash left in flight stays so: its charge could end the trial."""
    with sole_writer(study.location.runs / suite_id):
        if sealed_version is None:
            resolved = resolved_suite(study, suite_id)
            ledger = unsealed.open_unsealed(resolved, unsealed.run_records(resolved))
        else:
            ledger = open_trial(study.location, suite_id, sealed_version).ledger
        local = LocalFiles(study.location, suite_id, ledger.progress.plan.version)
        if sealed_version is not None and not ledger.progress.finished:
            check_resumable(ledger, local)
        ledger.recover()
        yield ledger


def skip(ledger: Ledger, location: Location, job_id: str, why: str, listener: Listener) -> None:
    progress, why = ledger.progress, _published(why)
    if job_id not in progress.position:
        raise Refused(Finding("unknown_job", f"There is no job '{job_id}'. {suggestion(job_id, progress.position)}"))
    # A skip that is refused in any case changes nothing, and no skip ends a trial by what a crash cost.
    if job_id in progress.in_flight or progress.judging.is_judging(job_id) or not progress.why_not_skip(job_id):
        local, pausing = LocalFiles(location, progress.plan.suite, progress.plan.version), progress.pausing
        settle_crash(ledger, local, listener, pause=isinstance(progress.plan, RegisteredPlan))
        if not progress.at_ceiling:
            ledger.set_pause(pausing)
    if reason := progress.why_not_skip(job_id):
        raise Refused(Finding("cannot_skip", f"{job_id} cannot be skipped: {reason}."))
    ledger.enter(Skip(job_id, why))


def new_price(text: str, declared: Iterable[str]) -> dict[str, Price]:
    """Read `amend --price`. The `declared` prices and the list's stand, since earlier jobs were charged by them."""
    rate = r"\s*\$?(\d{1,9}(?:\.\d*)?|\.\d+)\s*"
    if not (match := re.fullmatch(rf"\s*([^\s=]{{1,200}})\s*={rate},{rate},{rate}", text, re.ASCII)):
        message = "Give --price as MODEL=INPUT,CACHED_INPUT,OUTPUT in dollars a million tokens: house-model=3,0.3,15."
        raise Refused(Finding("invalid_price", message))
    model, *rates = match.groups()
    if any(prices.stands_for(name, model) for name in declared) or not prices.unpriced(Agent(""), model):
        raise Refused(Finding("invalid_price", f"{model} has a price already, which a trial cannot change."))
    return {model: Price(*map(float, rates))}


def amend(ledger: Ledger, why: str, ceiling_usd: float | None, task: str | None, price: dict[str, Price]) -> None:
    check_ceiling(ceiling_usd)
    if task is not None and task not in (tasks := ledger.progress.plan.caps):
        raise Refused(Finding("unknown_task", f"The trial has no task '{task}'. {suggestion(task, tasks)}"))
    event = Amend(_published(why), None if ceiling_usd is None else to_micro(ceiling_usd), task, price)
    if breach := ledger.progress.breach(event):
        raise Refused(Finding(breach[0], f"{breach[1]}."))
    ledger.enter(event)


def _published(why: str) -> str:
    if not why.strip() or len(why) > 2000:
        raise Refused(Finding("invalid_reason", "--why is published with the result. Give 1 to 2,000 characters."))
    return why.encode(errors="replace").decode()
