"""Having a suite's agent rewrite prompts as issues, one after another, until the ceiling."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from msgspec import UNSET, UnsetType

from twoarm.authoring.drafts import tasks_in_begun_trials, working_alone
from twoarm.authoring.mining.prompts import NOTE_HEADING, is_prose
from twoarm.authoring.tasks.flags import REVIEW, Fix, awaits_review, flags
from twoarm.authoring.tasks.references import Stopped
from twoarm.core import trees
from twoarm.core.errors import Finding, Refused, listing
from twoarm.core.files import replace_whole, text_of
from twoarm.core.money import MAX_USD, charge, dollars, to_micro, to_usd
from twoarm.job.spec import JobSpec
from twoarm.job.spending import last_report
from twoarm.job.worker.pool import Lost
from twoarm.runner.options import Listener, as_interrupt, on_stop_signals
from twoarm.runner.preflight import refuse_unready
from twoarm.runner.prepared import PreparedRun, prepared_run
from twoarm.study.arms import StudyFile, Treatment
from twoarm.study.load import Loaded, Study
from twoarm.study.patches import changed_lines
from twoarm.study.resolved import ResolvedSuite, placed, resolved_suite
from twoarm.study.task import Task
from twoarm.trial.records import DIFF

ANSWER, _SHOWN = "twoarm-issue.md", "twoarm-commit"
MAX_CHARACTERS = 20_000
_REQUEST = f"""\
Write the issue that a commit resolved. Do not change the code.

The current folder is the repository before that commit. {_SHOWN}/fix.patch is its change, and {_SHOWN}/tests/ holds \
its tests, at their paths in the repository. Someone will get your issue and this repository, without {_SHOWN}/, and \
must then make those tests pass unseen.

- Say what is wrong or missing, and what should happen, as a user would. Give an example.
- Cover each behaviour that the new tests demand, with every new name, signature and message that they rely on.
- Do not say how to do it. Quote nothing from the patch, name nothing private, and do not mention the tests.

Save the issue as Markdown in {ANSWER}, with nothing else in the file. This is how the commit was described:

"""
_MARK = "# The prompt is model-written"
_COMMENT = re.compile(r"\s*(#|//|/?\*|\"\"\"|--\s|:param)")
# Sessions in a row that may leave no issue, before the fault is taken to be the set-up's.
MAX_FAILURES_IN_A_ROW = 3


@dataclass(frozen=True)
class Rewrite:
    """The files of a task whose prompt can be rewritten."""

    id: str
    file: Path
    prompt: Path
    reference: Path

    @property
    def original(self) -> Path:
        return self.prompt.with_suffix(f".original{self.prompt.suffix}")

    def job(self, prepared: PreparedRun, cap: int) -> JobSpec:
        """The control's agent, without the control's files and with no gate."""
        task, control = prepared.specs.tasks[self.id], prepared.specs.arms[0]
        inputs, shown = prepared.pool.inputs, StudyFile(f"describe-{self.id}")
        Path(inputs, shown.stored, _SHOWN).mkdir(parents=True)
        Path(inputs, shown.stored, _SHOWN, "fix.patch").write_bytes(self.reference.read_bytes())
        tests = f"{_SHOWN}/tests/{task.parts[0].acceptance_into}"
        trees.overlay(f"{inputs}/{task.parts[0].acceptance.stored}", f"{inputs}/{shown.stored}", tests)
        return JobSpec(
            replace(task, fixture=replace(task.fixture, prepare=()), prompts=(_REQUEST + _text(self.prompt),)),
            replace(control, treatment=Treatment(files=shown, env=control.treatment.env), prompt_prefix=""),
            replace(prepared.specs.rules, gates=(), outcomes=(), asks_status=False, cap_microusd=cap),
            seed=0,
        )

    def faults(self, issue: str) -> list[tuple[str, str]]:
        """Why this issue cannot be the prompt, as codes and reasons."""
        if not issue or len(issue) > MAX_CHARACTERS:
            return [("no_issue", f"The agent left no {ANSWER} of up to {MAX_CHARACTERS:,} characters.")]
        lines = [line for line in changed_lines(self.reference.read_bytes()) if not is_prose(line.file)]
        # The old prompt's quotations are the commit's docs, and its note is what the tests need.
        description, _, note = _text(self.prompt).partition(NOTE_HEADING)
        known = [note, *re.findall("(?m)^> (.*)", description), *(line.text for line in lines if not line.added)]
        fix = Fix([line.text for line in lines if line.added and not _COMMENT.match(line.text)], known)
        return [(flag.code, flag.message) for flag in flags(issue, fix)]

    def save(self, issue: str, author: str) -> None:
        """Make the issue the prompt. The note of what the tests need stays, whatever the agent left out."""
        _, heading, note = _text(self.prompt).partition(NOTE_HEADING)
        declared = REVIEW.sub("", re.sub(f"(?m)^{_MARK}.*\n?", "", _text(self.file))).rstrip("\n")
        mark = f"{_MARK}, by {' '.join(author.split())}. The earlier one is {self.original.name}."
        texts = {self.prompt: f"{issue}\n\n{heading}{note}".rstrip(), self.file: f"{declared}\n{mark}"}
        replace_whole(
            {self.original: self.prompt.read_bytes()} | {path: f"{text}\n".encode() for path, text in texts.items()}
        )


def rewrite_of(task_id: str, task: Loaded[Task], root: Path) -> Rewrite | None:
    """None unless it has a patch as its reference, and one prompt in a file of its own."""
    paths, file = placed(task), root / task.file
    match paths.prompts, paths.reference:
        case (StudyFile(name),), str(reference) if not paths.declared.harbor and (root / name).parent == file.parent:
            return Rewrite(task_id, file, root / name, root / reference)
    return None


def is_model_written(rewrite: Rewrite | None) -> bool:
    """Whether `describe` wrote the prompt. To move the earlier one back undoes that."""
    return bool(rewrite and rewrite.original.exists() and _MARK in _text(rewrite.file))


def issue_in(diff: Path) -> str:
    lines = changed_lines(diff.read_bytes() if diff.exists() else b"")
    return "\n".join(line.text.rstrip("\r") for line in lines if line.added and line.file == ANSWER).strip()


def _text(path: Path) -> str:
    return text_of(path.read_bytes()) or ""


@dataclass(frozen=True)
class DescribeRequest:
    """The flags of `describe`."""

    suite: str
    tasks: tuple[str, ...]
    ceiling: float
    flagged: bool


@dataclass(frozen=True)
class RewriteResult:
    id: str
    code: str
    reason: str


@dataclass
class Described:
    """What `describe` did. `untried` are the tasks that the ceiling or a halt left."""

    untried: list[str]
    logs: str
    tasks: list[RewriteResult] = field(default_factory=list)
    charged_usd: float = 0
    halt: Stopped | UnsetType = UNSET


def describe(folder: Path, request: DescribeRequest, listener: Listener) -> Described:
    if not 0 < request.ceiling <= MAX_USD:
        raise Refused(Finding("invalid_value", "--ceiling must be some dollars, such as 10."))
    study = Study(folder)
    resolved, logs = resolved_suite(study, request.suite), study.location.local / ".describe"
    with working_alone(logs, "rewriting prompts in"):
        rewrites, passed_over = _chosen(study, resolved, request)
        result = Described([each.id for each in rewrites], study.location.name_of(logs), passed_over)
        try:
            with on_stop_signals(as_interrupt), prepared_run(resolved) as prepared:
                if rewrites:
                    refuse_unready(
                        prepared, prepared.pool, prepared.specs.tasks[rewrites[0].id], prepared.specs.arms[:1]
                    )
                try:
                    _work(prepared, rewrites, to_micro(request.ceiling), result, listener)
                except Lost as lost:
                    result.halt = Stopped("job_lost", f"It stopped: {lost}.")
        except KeyboardInterrupt:
            result.halt = Stopped("interrupted", "Interrupted. The same command goes on, under a new ceiling.")
    return result


def _chosen(
    study: Study, resolved: ResolvedSuite, request: DescribeRequest
) -> tuple[list[Rewrite], list[RewriteResult]]:
    named = study.chosen_tasks(request.tasks or resolved.tasks)
    if outside := [name for name in named if name not in resolved.tasks]:
        raise Refused(
            Finding("unknown_task", f"'{request.suite}' does not list {listing(outside)}. Name another suite.")
        )
    root, fixed = study.location.root, tasks_in_begun_trials(study)
    rewrites, passed_over = [], []
    for name, task in named.items():
        if request.flagged and not awaits_review(root / task.file):
            continue
        if not (rewrite := rewrite_of(name, task, root)):
            passed_over.append(
                RewriteResult(name, "unsuited", "It needs a patch, and one prompt in a file of its own.")
            )
        elif rewrite.original.exists():
            passed_over.append(RewriteResult(name, "already_described", "It was rewritten before."))
        elif name in fixed:
            passed_over.append(RewriteResult(name, "already_begun", "A trial that has begun has sealed its prompt."))
        else:
            rewrites.append(rewrite)
    return rewrites, passed_over


def _work(prepared: PreparedRun, rewrites: list[Rewrite], ceiling: int, result: Described, listener: Listener) -> None:
    control, charged, empty = prepared.specs.arms[0], 0, 0
    author = f"{control.harness} with {control.model}" if control.model else f"the {control.harness} agent"
    for number, rewrite in enumerate(rewrites, 1):
        if charged >= ceiling or result.halt:
            return
        cap = min(ceiling - charged, prepared.specs.rules.cap_microusd or ceiling)
        logs = prepared.resolved.location.root / result.logs / rewrite.id
        try:
            attempt = prepared.pool.attempt(rewrite.job(prepared, cap), str(logs))
        except (KeyboardInterrupt, Lost):
            result.charged_usd = to_usd(charged + charge(None, last_report(str(logs)).reported, cap))
            raise
        charged += attempt.charged
        result.charged_usd = to_usd(charged)
        if attempt.void:
            result.halt = Stopped(attempt.void.cause, f"It stopped at {rewrite.id}: {attempt.void.message}.")
            return
        issue = issue_in(logs / DIFF)
        if not (faults := rewrite.faults(issue)):
            rewrite.save(issue, author)
        code, reason = faults[0] if faults else ("rewritten", "")
        result.untried.remove(rewrite.id)
        result.tasks.append(RewriteResult(rewrite.id, code, reason))
        listener.progress("prompts tried", number, len(rewrites), f"{dollars(result.charged_usd)} spent")
        if (empty := 0 if issue else empty + 1) == MAX_FAILURES_IN_A_ROW:
            result.halt = Stopped(
                "no_issue", f"{MAX_FAILURES_IN_A_ROW} sessions in a row left no issue. See why in {result.logs}/."
            )
