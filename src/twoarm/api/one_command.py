"""`try`: from a repository to a decision, by mining, a rehearsal, a design, a seal and a run.

It keeps no state of its own. Each step finds in the study what is done, so the same command goes on after any stop.
"""

import math
import os
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from twoarm.analysis.overview import spent_by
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
from twoarm.authoring.questions import add_question
from twoarm.authoring.tasks.stratify import write_design
from twoarm.core.errors import Finding, Refused
from twoarm.core.money import MAX_USD, dollars, to_micro, to_usd
from twoarm.render import try_text
from twoarm.render.output_files import write_report
from twoarm.render.viewer.page import write_viewer
from twoarm.runner import rehearsal
from twoarm.runner.options import Listener, Options, check_jobs
from twoarm.runner.register import register
from twoarm.stats.decision_table import DEFAULT_RULE
from twoarm.study.load import Study
from twoarm.trial.sealed import has_begun, open_trial, version_folder

# More tasks than this take hours to mine, and add little to the chance of a decision.
_MAX_TASKS = 500
# Mining goes on only for so much more chance of a decision, so that a second question seldom waits for it.
_WORTH_MINING = 0.03
_AGAIN = "The same command goes on."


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
    with working_alone(folder / ".twoarm/.try", "trying a change in") if folder.is_dir() else nullcontext():
        question = add_question(folder, choices)
        trial = _Try(Study(folder), question, choices, request, _NoRepeats(listener), confirm)
        return trial.resume() if trial.has_begun else trial.begin()


class _NoRepeats(Listener):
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
        return rehearsal.charged_by_rehearsals(self.study, self.suite) + sum(each.charged for each in counted)

    @property
    def _set_aside(self) -> int:
        """What of the budget is not the trial's. The last job may start just below the ceiling, and spend its cap."""
        return self._spent(by_trial=False) + to_micro(
            self.study.suite(self.suite).written["max_budget_usd_per_session"]
        )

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
            least = dollars(to_usd(self._set_aside))
            message = f"The budget pays for no job: {least} is spent, or kept for the last job's cap. Raise --budget."
            raise Refused(Finding("undecidable", message))
        mined = self._mine(rehearsal.MAX_TASKS)
        at_most = min(len(mined.unflagged) + mined.untried * (not mined.gave_up), _MAX_TASKS)
        self._design((0, 0), at_most)

        rehearsing = rehearsal.Rehearsal(self.study, self.suite, mined.unflagged, self.request.budget)
        rehearsing.check(self.listener)
        if not rehearsing.is_done:
            self._confirm_rehearsal(rehearsing, at_most)
            if halt := rehearsing.run(self.request.jobs, self.listener):
                return self._result(None, Note(halt.code, f"{halt.message}\n{_AGAIN}"))
        measured = rehearsing.measured()

        wanted, now = self._design(measured.job_usd, at_most), self._propose(measured.job_usd, len(mined.unflagged))
        if not (now.best and now.is_decidable and now.best.chance + _WORTH_MINING >= wanted.chance):
            mined = self._mine(wanted.tasks)
        design = self._design(measured.job_usd, min(len(mined.unflagged), _MAX_TASKS))
        self.confirm(try_text.trial_plan(self._arms, design, self._money, measured, self.request.jobs))
        folder = self.study.location.folder
        write_design(folder, self.suite, mined.unflagged[: design.tasks], design, to_usd(self._ceiling))
        self.study = Study(folder)
        underpowered = self.request.accept_underpowered or design.effect is None
        sealed = register(self.study, self.suite, underpowered, None, self.listener)
        for warning in sealed.warnings:
            self.listener.note(f"Warning: {warning}")
        self.listener.note(f"Sealed the plan, with the digest {sealed.plan_digest}")
        return self._run(Options(self.request.jobs, pause_at_ceiling=True))

    def _mine(self, tasks: int) -> Mined:
        request = MineRequest(self.choices.repo or Path(), self.request.verify, self.request.prepare)
        mined = mine(self.study.location.folder, replace(request, limit=tasks, unflagged=True), self.listener)
        if mined.halt:
            raise KeyboardInterrupt
        if not mined.unflagged:
            why = why_none_kept(mined) or "None changed both code and tests, with a message that describes the change."
            raise Refused(Finding("no_tasks", f"No commit made a task; {mined.log} has each one's reason.\n{why}"))
        self.study = Study(self.study.location.folder)
        return mined

    def _propose(self, job_usd: tuple[float, float], tasks: int, usd: float | None = None) -> Proposals:
        margin, other_model = self.request.margin or DEFAULT_RULE.margin, bool(self.choices.other_model)
        return propose(to_usd(self._ceiling) if usd is None else usd, job_usd, tasks, margin, other_model=other_model)

    def _design(self, job_usd: tuple[float, float], tasks: int) -> Proposal:
        """The best with at most these tasks. Refuses if it is unlikely to decide."""
        proposals = self._propose(job_usd, tasks)
        if proposals.best and (proposals.is_decidable or self.request.accept_underpowered):
            return proposals.best
        raise Refused(Finding("undecidable", try_text.undecidable(proposals, tasks, job_usd, self._money)))

    @property
    def _arms(self) -> list[tuple[str, str]]:
        agent = self.question.settings
        program = self.choices.command or agent.harness
        return [(arm.title, ", ".join(filter(None, [program, arm.model or agent.model]))) for arm in self.question.arms]

    @property
    def _money(self) -> try_text.Money:
        return try_text.Money(self.request.budget, to_usd(self._spent(by_trial=True)), to_usd(self._set_aside))

    def _confirm_rehearsal(self, rehearsing: rehearsal.Rehearsal, tasks: int) -> None:
        cap, jobs = self.question.settings.cap, 2 * len(rehearsing.tasks)
        most = min(to_usd(rehearsing.most), jobs * cap)
        left = to_usd(self._ceiling)
        guesses = {
            usd: self._propose((usd, usd), tasks, left - min(most, jobs * usd)).best for usd in (cap / 8, cap / 2)
        }
        timeout_s = 1800 * math.ceil(jobs / self.request.jobs)
        self.confirm(try_text.rehearsal_plan(self._arms, len(rehearsing.tasks), most, timeout_s, guesses, self._money))

    def resume(self) -> TryResult:
        trial = open_trial(self.study.location, self.suite, self.version)
        progress, options = trial.ledger.progress, Options(self.request.jobs, pause_at_ceiling=True)
        self._refuse_other_settings(trial.plan.rule.margin if trial.plan.rule else None)
        if progress.finished:
            return self._result(read_suite(self.study, self.suite, self.version))
        if self.request.finish:
            return self._run(Options(finish=True))
        if self._ceiling < (ceiling := progress.ceiling or 0):
            least = math.ceil((ceiling + self._set_aside) / 10_000) / 100
            message = f"This trial has begun with a budget of {dollars(least)}, which can only rise. Give that or more."
            raise Refused(Finding("invalid_ceiling", message))
        if self._ceiling > ceiling or not progress.paused:
            self.confirm(try_text.resume_plan(self._arms, progress, self._money))
        if self._ceiling > ceiling:
            why = f"The budget was raised to {dollars(self.request.budget)}."
            operations.amend(self.study, self.suite, why, to_usd(self._ceiling), None)
        return self._run(options)

    def _refuse_other_settings(self, margin: float | None) -> None:
        """A flag that is left out is as it was sealed. One that differs must not be passed over in silence."""
        written, given, settings = self.study.suite(self.suite).written, self.choices, self.question.settings
        sealed = {
            "margin": (self.request.margin, margin),
            "cap": (given.cap != Choices.cap and given.cap, written.get("max_budget_usd_per_session")),
            "gateway": (given.gateway, written.get("gateway")),
            "sandbox": (given.sandbox != Choices.sandbox and given.sandbox, written.get("sandbox")),
            "image": (given.image, written.get("image")),
            "expose": (given.expose and settings.expose, written.get("expose")),
            "pass-env": (list(given.pass_env), written.get("pass_env")),
            "allow-host": (list(given.allow_host), written.get("network")),
        }
        if other := [f"--{flag}" for flag, (asked, was) in sealed.items() if asked and asked != was]:
            file = self.study.location.root / self.study.suite(self.suite).file
            message = (
                f"This question's trial has begun with another {' and '.join(other)}. Give what it was sealed with or, "
                f"for a new trial that will name this one, set `version: {self.version + 1}` here first."
            )
            raise Refused(Finding("already_started", message, os.path.relpath(file)))

    def _run(self, options: Options) -> TryResult:
        paused = (
            "The budget is used up, and the trial is paused, still blinded. To go on, give a higher --budget. To end "
            "it here, for good, and see its result, add --finish."
        )
        summary, halt = operations.run(self.study, self.suite, options, self.listener, wording=(_AGAIN, paused))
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
        conclusions, folder = results.contrasts[0].conclusions, self.study.location.folder
        if "undecided" in conclusions:
            file = os.path.relpath(folder / self.study.suite(self.suite).file)
            return f"Next: for a new trial, set `version: {self.version + 1}` in {file}, and give a higher --budget."
        if "adopt" not in conclusions or not self.choices.treatment:
            return f"Next: read {report}"
        return try_text.what_to_commit(self._adopted_paths(), os.path.relpath(folder / "runs" / self.suite), self.suite)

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
                paths[os.path.relpath(place)] = os.path.relpath(path)
        return paths
