"""Having a suite's agent rewrite prompts, one after another, until the ceiling."""

from dataclasses import dataclass, field
from pathlib import Path

from msgspec import UNSET, UnsetType

from twoarm.authoring.drafts import tasks_in_begun_trials
from twoarm.authoring.flags import awaits_review
from twoarm.authoring.local import working_alone
from twoarm.authoring.proofs import Halt, Tell
from twoarm.authoring.rewriting import Rewrite, issue_in, rewrite_of
from twoarm.findings import Finding, Refused, listing
from twoarm.job.attempt import DIFF
from twoarm.job.spending import last_report
from twoarm.money import MOST_USD, charge, dollars, to_micro, to_usd
from twoarm.runner.executor import Lost
from twoarm.runner.preflight import refuse_unready
from twoarm.runner.signals import as_interrupt, on_stop_signals
from twoarm.runner.stage import Stage, staged
from twoarm.study.design import Design, design_of
from twoarm.study.load import Study

# Sessions in a row that may leave no issue, before the fault is taken to be the set-up's.
PATIENCE = 3


@dataclass(frozen=True)
class Request:
    """One field a flag."""

    suite: str
    tasks: tuple[str, ...]
    ceiling: float
    flagged: bool


@dataclass(frozen=True)
class Outcome:
    id: str
    code: str
    reason: str


@dataclass
class Described:
    """`untried` are the tasks that the ceiling or a halt left."""

    untried: list[str]
    logs: str
    tasks: list[Outcome] = field(default_factory=list)
    charged_usd: float = 0
    halt: Halt | UnsetType = UNSET


def describe(folder: Path, request: Request, tell: Tell) -> Described:
    if not 0 < request.ceiling <= MOST_USD:
        raise Refused(Finding("invalid_value", "--ceiling must be some dollars, such as 10."))
    study = Study(folder)
    design, logs = design_of(study, request.suite), study.location.local / ".describe"
    with working_alone(logs, "rewriting prompts in"):
        rewrites, passed_over = _chosen(study, design, request)
        result = Described([each.id for each in rewrites], study.location.name_of(logs), passed_over)
        try:
            with on_stop_signals(as_interrupt), staged(design) as stage:
                if rewrites:
                    refuse_unready(stage, stage.slots, stage.specs.tasks[rewrites[0].id], stage.specs.arms[:1])
                try:
                    _work(stage, rewrites, to_micro(request.ceiling), result, tell)
                except Lost as lost:
                    result.halt = Halt("job_lost", f"It stopped: {lost}.")
        except KeyboardInterrupt:
            result.halt = Halt("interrupted", "Interrupted. The same command goes on, under a new ceiling.")
    return result


def _chosen(study: Study, design: Design, request: Request) -> tuple[list[Rewrite], list[Outcome]]:
    named = study.chosen_tasks(request.tasks or design.tasks)
    if outside := [name for name in named if name not in design.tasks]:
        raise Refused(
            Finding("unknown_task", f"'{request.suite}' does not list {listing(outside)}. Name another suite.")
        )
    root, fixed = study.location.root, tasks_in_begun_trials(study)
    rewrites, passed_over = [], []
    for name, task in named.items():
        if request.flagged and not awaits_review(root / task.file):
            continue
        if not (rewrite := rewrite_of(name, task, root)):
            passed_over.append(Outcome(name, "unsuited", "It needs a patch, and one prompt in a file of its own."))
        elif rewrite.original.exists():
            passed_over.append(Outcome(name, "already_described", "It was rewritten before."))
        elif name in fixed:
            passed_over.append(Outcome(name, "already_begun", "A trial that has begun has sealed its prompt."))
        else:
            rewrites.append(rewrite)
    return rewrites, passed_over


def _work(stage: Stage, rewrites: list[Rewrite], ceiling: int, result: Described, tell: Tell) -> None:
    control, charged, empty = stage.specs.arms[0], 0, 0
    author = f"{control.harness} with {control.model}" if control.model else f"the {control.harness} agent"
    for number, rewrite in enumerate(rewrites, 1):
        if charged >= ceiling or result.halt:
            return
        cap = min(ceiling - charged, stage.specs.rules.cap_microusd or ceiling)
        logs = stage.design.location.root / result.logs / rewrite.id
        try:
            attempt = stage.slots.attempt(rewrite.job(stage, cap), str(logs))
        except (KeyboardInterrupt, Lost):
            result.charged_usd = to_usd(charged + charge(None, last_report(str(logs)), cap))
            raise
        charged += attempt.charged
        result.charged_usd = to_usd(charged)
        if attempt.void:
            result.halt = Halt(attempt.void.cause, f"It stopped at {rewrite.id}: {attempt.void.message}.")
            return
        issue = issue_in(logs / DIFF)
        if not (faults := rewrite.faults(issue)):
            rewrite.save(issue, author)
        code, reason = faults[0] if faults else ("rewritten", "")
        result.untried.remove(rewrite.id)
        result.tasks.append(Outcome(rewrite.id, code, reason))
        tell(f"[{number}/{len(rewrites)}, {dollars(result.charged_usd)}] {rewrite.id}: {code.replace('_', ' ')}")
        if (empty := 0 if issue else empty + 1) == PATIENCE:
            result.halt = Halt("no_issue", f"{PATIENCE} sessions in a row left no issue. See why in {result.logs}/.")
