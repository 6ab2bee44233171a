"""`try`: from a repository to a decision, by mining, a rehearsal, a design, a seal and a run.

It keeps no state of its own. Each step finds in the study what is done, so the same command goes on after any stop.
"""

import math
import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from twoarm.analysis.overview import spent_by, withdrawn_tasks
from twoarm.analysis.power.proposal import Proposal, Proposals, propose
from twoarm.analysis.progress import Note
from twoarm.analysis.registered import Results
from twoarm.analysis.suites import Summary, read_suite
from twoarm.api import operations
from twoarm.authoring.drafts import repository_at, working_alone
from twoarm.authoring.init import Choices, Started
from twoarm.authoring.messages import why_none_kept
from twoarm.authoring.mining.mine import mine
from twoarm.authoring.mining.request import Mined, MineRequest
from twoarm.authoring.questions import (
    add_question,
    add_registration,
    committed_version,
    is_study,
    list_tasks,
    other_settings,
    refuse_other_tasks,
)
from twoarm.authoring.tasks.stratify import write_design
from twoarm.core.errors import Finding, Refused, counted, listing
from twoarm.core.money import MAX_USD, dollars, to_micro, to_usd
from twoarm.render import try_text
from twoarm.render.output_files import write_report
from twoarm.render.viewer.page import write_viewer
from twoarm.runner import rehearsal
from twoarm.runner.options import Advice, Listener, Options, check_jobs
from twoarm.runner.register import Sealed, register
from twoarm.runner.scheduler import MAX_ATTEMPTS
from twoarm.stats.decision_table import DEFAULT_RULE
from twoarm.study.load import Study
from twoarm.trial.sealed import has_begun, open_trial, version_folder

# More tasks than this take hours to mine, and add little to the chance of a decision.
_MAX_TASKS = 500
# Mining goes on only for so much more chance of a decision, so that a second question seldom waits for it.
_WORTH_MINING = 0.03
# If more of the tasks than this fail a proof that they once passed, the fault is likely the machine's.
_MOST_UNSOUND = 0.1
_ADVICE = Advice(
    resume="The same command goes on.",
    raising="The trial will pause there, still blinded, and a higher --budget takes it on.",
    paused="One more job might pass it, so the trial is paused, still blinded. To go on, give a higher --budget. To "
    "end it here, for good, and see its result, add --finish.",
)


@dataclass(frozen=True)
class TryRequest:
    """The flags of `try`, beside those that it shares with `init`."""

    budget: float
    study: Path | None = None
    verify: str | None = None
    prepare: tuple[str, ...] = ()
    margin: float | None = None
    jobs: int = 4
    accept_underpowered: bool = False
    finish: bool = False
    # The names of the flags that were given. One that is left out stays as the question's suite has it.
    stated: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        check_jobs(self.jobs)
        if not 0 < self.budget <= MAX_USD:
            raise Refused(Finding("invalid_value", f"--budget is {self.budget:g}. Give dollars, above zero."))
        if self.margin is not None and not 0 < self.margin < 0.5:
            message = f"--margin is {self.margin:g}. Give a share between 0 and 0.5: 0.1 is 10 points."
            raise Refused(Finding("invalid_value", message))


@dataclass(frozen=True)
class TryResult:
    """What `try` answers. `spent_usd` has the rehearsal in it; if that halted, there is no `summary`."""

    study: Path
    spent_usd: float
    summary: Summary | None
    halt: Note | None = None
    next_step: str = ""


def try_change(choices: Choices, request: TryRequest, listener: Listener, confirm: Callable[[str], None]) -> TryResult:
    """Take a question as far as it can go. `confirm` shows a plan before any spend, and may refuse."""
    repository = repository_at(choices.repo or Path())
    folder = (request.study or repository.with_name(f"{repository.name}.twoarm")).resolve()
    choices = replace(choices, repo=repository)
    with ExitStack() as stack:
        if is_study(folder):
            stack.enter_context(working_alone(folder / ".twoarm/.try", "trying a change in"))
            refuse_other_tasks(Study(folder), MineRequest(repository, request.verify, request.prepare))
        for draft in choices.treatment:
            if draft.exists() and draft.resolve().is_relative_to(repository):
                choices = replace(choices, control=stack.enter_context(committed_version(draft)))
        question = add_question(folder, choices, request.stated)
        trial = _Try(Study(folder), question, choices, request, _Notes(listener), confirm)
        return trial.resume() if trial.has_begun else trial.begin()


class _Notes(Listener):
    """Passes each note on once: the rehearsal, the seal and the run would each say the same of the arms."""

    def __init__(self, listener: Listener) -> None:
        self._listener, self._noted = listener, set[str]()
        self.progress = listener.progress  # type: ignore[method-assign]

    def note(self, message: str) -> None:
        if (plain := message.removeprefix("Warning: ")) not in self._noted or " is void" in message:
            self._listener.note(message)
        self._noted.add(plain)


@dataclass
class _Try:
    """One question. Money is in micro-dollars."""

    study: Study
    question: Started
    choices: Choices
    request: TryRequest
    listener: Listener
    confirm: Callable[[str], None]
    left_out: set[str] = field(default_factory=set)

    @property
    def suite(self) -> str:
        return self.question.suite

    @property
    def version(self) -> int:
        return int(self.study.suite(self.suite).written["version"])

    @property
    def has_begun(self) -> bool:
        return has_begun(version_folder(self.study.location, self.suite, self.version))

    def _spent(self, *, by_trial: bool) -> int:
        """By the rehearsals and by earlier trials of this question, and perhaps by this one."""
        trials = spent_by(self.study.location, self.suite)
        counted = (each for each in trials if by_trial or (each.sealed, each.version) != (True, self.version))
        return rehearsal.charged_by_rehearsals(self.study, self.suite) + sum(
            each.charged + each.in_flight for each in counted
        )

    @property
    def _set_aside(self) -> int:
        """What of the budget is not the trial's. The last job may start just below the ceiling, and spend its cap."""
        return self._spent(by_trial=False) + to_micro(self._cap)

    @property
    def _cap(self) -> float:
        if cap := self.study.suite(self.suite).written.get("max_budget_usd_per_session"):
            return float(cap)
        raise Refused(Finding("no_limit", "The suite has no `max_budget_usd_per_session`. Give --cap USD."))

    @property
    def _margin(self) -> float:
        suite = self.study.suite(self.suite).value
        rule = suite.registration.decision if suite and suite.registration else None
        return self.request.margin or (rule or DEFAULT_RULE).margin

    @property
    def _ceiling(self) -> int:
        return to_micro(self.request.budget) - self._set_aside

    def begin(self) -> TryResult:
        if self.request.finish:
            raise Refused(Finding("not_paused", "--finish ends a trial that is paused, and this one has not begun."))
        notes = (note for note in self.question.notes if "--control" not in note)
        for note in (f"The study is in {os.path.relpath(self.study.location.folder)}.", *notes):
            self.listener.note(note)
        if self._ceiling <= 0:
            message = (
                f"A budget of {try_text.budget_text(self._money)} pays for no job, since one may cost "
                f"{dollars(self._cap)}. Raise --budget, or lower --cap."
            )
            raise Refused(Finding("undecidable", message))
        self._leave_out(withdrawn_tasks(self.study), "that an earlier trial withdrew")
        tasks, mined = self._mine(rehearsal.MAX_TASKS)
        at_most = min(len(tasks) + mined.untried * (not mined.gave_up), _MAX_TASKS)
        list_tasks(self.study, self.suite, tasks[: rehearsal.MAX_TASKS])
        self._design(None, at_most)

        rehearsing = rehearsal.Rehearsal(self.study, self.suite, tasks, self.request.budget)
        rehearsing.check(self.listener)
        if not rehearsing.is_done:
            self._confirm_rehearsal(rehearsing, at_most)
            if halt := rehearsing.run(self.request.jobs, self.listener):
                return self._result(None, Note(halt.code, f"{halt.message}\n{_ADVICE.resume}"))
        measured = rehearsing.measured()

        wanted, now = self._design(measured, at_most), self._propose(measured.job_usd, len(tasks))
        if not (now.best and now.is_decidable and now.best.chance + _WORTH_MINING >= wanted.chance):
            tasks, _ = self._mine(wanted.tasks)
        sealed = self._seal(measured, tasks, max(1, int(_MOST_UNSOUND * len(tasks))))
        for warning in sealed.warnings:
            self.listener.note(f"Warning: {warning}")
        self.listener.note(f"Sealed the plan, with the digest {sealed.plan_digest}")
        return self._run()

    def _seal(self, measured: rehearsal.Measured, tasks: list[str], may_fail: int) -> Sealed:
        """Design, ask and seal. Up to `may_fail` tasks that prove unsound, as flaky ones do, are done without."""
        design = self._design(measured, min(len(tasks), _MAX_TASKS))
        self.confirm(try_text.trial_plan(self._arms, design, self._money, measured, self.request.jobs))
        folder = self.study.location.folder
        add_registration(folder, self.suite)
        write_design(folder, self.suite, tasks[: design.tasks], design, to_usd(self._ceiling))
        self.study = Study(folder)
        underpowered = self.request.accept_underpowered or design.effect is None
        try:
            return register(self.study, self.suite, underpowered, None, self.listener)
        except Refused as refused:
            files = {each.file if each.code == "preflight_failed" else None for each in refused.findings}
            unsound = {name for name in tasks if self.study.task(name).file in files}
            if not len(files) == len(unsound) <= may_fail:
                raise
        self._leave_out(unsound, "that failed a second proof")
        return self._seal(measured, [name for name in tasks if name not in unsound], may_fail - len(unsound))

    def _leave_out(self, tasks: set[str], which: str) -> None:
        if tasks:
            self.listener.note(f"Leaving out {counted(len(tasks), 'task')} {which}: {listing(sorted(tasks))}.")
        self.left_out |= tasks

    def _mine(self, wanted: int) -> tuple[list[str], Mined]:
        """The tasks that a trial can use, and the whole of what mining found."""
        request = MineRequest(self.choices.repo or Path(), self.request.verify, self.request.prepare)
        request = replace(request, limit=wanted + len(self.left_out), unflagged=True)
        mined = mine(self.study.location.folder, request, self.listener)
        if mined.halt:
            raise KeyboardInterrupt
        if not (tasks := [name for name in mined.unflagged if name not in self.left_out]):
            why = why_none_kept(mined) or "None changed both code and tests, with a message that describes the change."
            raise Refused(Finding("no_tasks", f"No commit made a task; {mined.log} has each one's reason.\n{why}"))
        self.study = Study(self.study.location.folder)
        return tasks, mined

    def _propose(self, job_usd: tuple[float, float], tasks: int, usd: float | None = None) -> Proposals:
        margin, other_model = self._margin, bool(self.choices.other_model)
        return propose(to_usd(self._ceiling) if usd is None else usd, job_usd, tasks, margin, other_model=other_model)

    def _design(self, measured: rehearsal.Measured | None, tasks: int) -> Proposal:
        """The best with at most these tasks. Refuses if it is unlikely to decide."""
        proposals = self._propose(measured.job_usd if measured else (0, 0), tasks)
        if proposals.best and (proposals.is_decidable or self.request.accept_underpowered):
            return proposals.best
        raise Refused(Finding("undecidable", try_text.undecidable(proposals, tasks, measured, self._money)))

    @property
    def _arms(self) -> list[tuple[str, str]]:
        agent = self.question.settings
        program = self.choices.command or agent.harness
        return [(arm.title, ", ".join(filter(None, [program, arm.model or agent.model]))) for arm in self.question.arms]

    @property
    def _money(self) -> try_text.Money:
        return try_text.Money(self.request.budget, to_usd(self._spent(by_trial=True)), to_usd(self._set_aside))

    def _confirm_rehearsal(self, rehearsing: rehearsal.Rehearsal, tasks: int) -> None:
        cap, jobs = self._cap, 2 * len(rehearsing.tasks)
        most = min(to_usd(rehearsing.most), MAX_ATTEMPTS * jobs * cap)
        left = to_usd(self._ceiling)
        guesses = {
            usd: self._propose((usd, usd), tasks, left - min(most, jobs * usd)).best for usd in (cap / 8, cap / 2)
        }
        timeout_s = jobs * self.study.suite(self.suite).written.get("session_timeout_s", 1800)
        self.confirm(try_text.rehearsal_plan(self._arms, len(rehearsing.tasks), most, timeout_s, guesses, self._money))

    def resume(self) -> TryResult:
        trial = open_trial(self.study.location, self.suite, self.version)
        progress, ceiling = trial.ledger.progress, trial.ledger.progress.ceiling or 0
        if trial.plan.rule and self._margin != trial.plan.rule.margin and self.request.margin:
            raise other_settings(self.study, self.suite, ["--margin"])
        if progress.finished:
            return self._result(read_suite(self.study, self.suite, self.version))
        if self.request.finish or (progress.paused and self._ceiling == ceiling):
            return self._run()
        if self._ceiling < (least := max(ceiling, progress.charged + 1 if progress.paused else 0)):
            budget = math.ceil((least + self._set_aside) / 10_000) / 100
            message = f"This trial has begun, and can go on only with a --budget of {budget:g} or more."
            raise Refused(Finding("invalid_ceiling", message))
        self.confirm(try_text.resume_plan(self._arms, progress, self._money))
        if self._ceiling > ceiling:
            why = f"The budget was raised to {dollars(self.request.budget)}."
            operations.amend(self.study, self.suite, why, to_usd(self._ceiling), None)
        return self._run()

    def _run(self) -> TryResult:
        finish = self.request.finish
        options = Options(self.request.jobs, pause_at_ceiling=not finish, finish=finish, advice=_ADVICE)
        summary, halt = operations.run(self.study, self.suite, options, self.listener)
        if halt:
            halt = Note(halt.code, f"The budget is {try_text.budget_text(self._money)}.\n{halt.message}")
        return self._result(summary, halt)

    def _result(self, summary: Summary | None, halt: Note | None = None) -> TryResult:
        folder = self.study.location.folder
        result = TryResult(folder, to_usd(self._spent(by_trial=True)), summary, halt)
        if not isinstance(summary, Results):
            return result
        report, viewer = (Path(os.path.relpath(folder / f"{self.suite}-{kind}.html")) for kind in ("report", "jobs"))
        write_report(self.study, self.suite, report, self.version)
        write_viewer(self.study, self.suite, viewer, self.version)
        self.listener.note(f"The report: {report}\nWhat each arm did: {viewer}")
        return replace(result, next_step=self._next_step(summary, report))

    def _next_step(self, results: Results, report: Path) -> str:
        (result, *_), folder, top = results.contrasts, self.study.location.folder, self.choices.repo or Path()
        if result.decision and result.decision.new_trial:
            file = os.path.relpath(folder / self.study.suite(self.suite).file)
            return f"Next: for that trial, set `version: {self.version + 1}` in {file}, and give a higher --budget."
        if "adopt" not in result.conclusions or not self.choices.treatment:
            return f"Next: read {report}"
        runs = os.path.relpath(folder / "runs" / self.suite, top)
        return try_text.what_to_commit(os.path.relpath(top), self._adopted_paths(), runs, self.suite)

    def _adopted_paths(self) -> dict[str, str]:
        """Each file that the treatment changed, by the path that it is to have in the repository."""
        folder, repository = self.study.location.folder, self.choices.repo or Path()
        control, treatment = (
            {name: folder / f"{arm.folder}/{name}" for name in arm.files} for arm in self.question.arms
        )
        todays: dict[bytes | None, Path] = {
            path.read_bytes(): path for path in sorted(repository.glob("*.md")) if path.is_file()
        }
        paths = {}
        for name, path in treatment.items():
            before = control[name].read_bytes() if name in control else None
            if before != path.read_bytes():
                # An arm has the instructions under the name that its agent reads, which the repository may not use.
                place = repository / name if (repository / name).exists() else todays.get(before, repository / name)
                paths[os.path.relpath(place, repository)] = os.path.relpath(path, repository)
        return paths
