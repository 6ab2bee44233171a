"""One session: the agent runs on one prompt, and its ending, cost and steps are read."""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import msgspec

from twoarm.harnesses.protocol import Agent, Conversation, Ending, Report, Session, Step, StepKind
from twoarm.harnesses.registry import HARNESSES
from twoarm.job.context import WorkerContext
from twoarm.job.spec import JobSpec, Rules, StepCount, Void
from twoarm.job.spending import Spending
from twoarm.job.supervisor import Exit, Lines, NotStarted, Supervised
from twoarm.job.variables import Secrets, inherited
from twoarm.job.workspace import Workspace
from twoarm.study.arms import Arm, StudyFile
from twoarm.study.location import prompt_text
from twoarm.trial.records import Counts, SessionRecord, Used, prompt_name, steps_name

STATUS_REQUEST = "End your last message with a line that reads either `STATUS: done` or `STATUS: not done`."
# Models like to set such a line in bold, or as code.
_NOT_DONE = re.compile(r"[\W_]*status[\W_]*not[\W_]+done[\W_]*", re.IGNORECASE)
_RUNS_TESTS = re.compile(
    r"""(?:^|[;&|("']|\s-m|\b(?:npx|run|exec|timeout\ \d+\w?))\ {0,9}(?:\w{1,99}=\S{0,199}\ ){0,9}(?:[\w./-]{0,199}/)?
    (?: pytest | unittest | tox | nox | jest | vitest | mocha | rspec | ctest | node\ --test
      | (?:go|cargo|make|mvnw?|gradlew?|dotnet|(?:npm|pnpm|yarn|bun)(?:\ run)?)\ test )(?![\w./-])""",
    re.VERBOSE | re.MULTILINE,
)
_MAX_MODELS = 50


def keep_steps(workspace: Workspace, index: int, steps: Sequence[Step]) -> None:
    mask = workspace.secrets.mask_text
    with workspace.transcript(steps_name(index)) as kept:
        for step in steps:
            kept.write(msgspec.json.encode(replace(step, text=mask(step.text), result=mask(step.result))) + b"\n")


def counts_of(steps: Sequence[Step] | None, turns: int | None, lines_changed: int) -> Counts:
    if steps is None:
        return Counts(turns=turns, lines_changed=lines_changed)
    commands = [step.text for step in steps if step.kind is StepKind.COMMAND]
    return Counts(
        turns=turns,
        tool_calls=sum(step.kind is not StepKind.MESSAGE for step in steps),
        commands=len(commands),
        files_read=len({path for step in steps if step.kind is StepKind.READ for path in step.text.splitlines()}),
        test_runs=sum(bool(_RUNS_TESTS.search(command)) for command in commands),
        lines_changed=lines_changed,
    )


def count(outcome: StepCount, steps: Sequence[Step] | None) -> int | None:
    if steps is None:
        return None
    sought = re.compile(outcome.matches or "", re.MULTILINE)
    return sum(bool(sought.search(step.text)) for step in steps if outcome.kind in (None, step.kind))


def declares_done(last_words: str) -> bool:
    """Saying nothing of it counts as done. A closing code fence is not a line of its own."""
    lines = [line for line in last_words.splitlines() if line.strip("` \t")]
    return not (lines and _NOT_DONE.fullmatch(lines[-1][-200:]))


@dataclass(frozen=True)
class Finished:
    """`entry` is the session as its record gives it. `last_words` are its last message and the end of its output."""

    entry: SessionRecord
    version: str | None
    uptake: bool
    steps: tuple[Step, ...] | None
    last_words: tuple[str, str]
    killed: bool


def agent_of(worker: WorkerContext, arm: Arm) -> Agent:
    command, args = (tuple(map(worker.path, items)) for items in (arm.command, arm.args))
    return Agent(arm.harness, arm.model, command, args, dict(arm.prices))


def study_files(worker: WorkerContext, arm: Arm) -> list[str]:
    return sorted({worker.path(item) for item in (*arm.command, *arm.args) if isinstance(item, StudyFile)})


def session_variables(arm: Arm, rules: Rules) -> dict[str, str]:
    """What sessions get and gates do not."""
    harness = HARNESSES[arm.harness]
    return inherited((*harness.credentials, *harness.settings, *rules.pass_env)) | dict(arm.treatment.env)


def secrets_of(worker: WorkerContext, arm: Arm, rules: Rules) -> Secrets:
    harness, variables = HARNESSES[arm.harness], session_variables(arm, rules)
    values = [variables[name] for name in (*harness.credentials, *rules.pass_env) if name in variables]
    return Secrets(values, urls=[*worker.environment.values(), *variables.values()])


def run_session(workspace: Workspace, job: JobSpec, index: int, spending: Spending) -> Finished:
    worker, arm = workspace.worker, job.arm
    workspace.mend_folders()
    folder = workspace.own_folder()
    session = Session(
        prompt=_prompt(worker, job, index),
        cap_microusd=job.rules.cap_microusd,
        seed=job.seed,
        workspace=Path(workspace.folder),
        home=Path(workspace.home),
        folder=Path(folder),
        sandboxed=worker.sandboxed,
        environment=session_variables(arm, job.rules) | workspace.environment | dict(arm.treatment.env),
        seen_workspace=None if workspace.seen_at == workspace.folder else Path(workspace.seen_at),
        open_network=job.task.reach is None,
    )
    with workspace.transcript(prompt_name(index)) as kept:
        kept.write(session.prompt.encode())
    conversation = HARNESSES[arm.harness].begin(agent_of(worker, arm), session)
    heard, said = Lines(conversation.hear, arm.uptake), Lines(None, arm.uptake)
    ended, printed, complaints = _converse(workspace, job, session, conversation, (heard, said), index, spending)
    report = conversation.report(None if ended.stopped else ended.code)
    at_cap = spending.reaches_cap(report.usage.cost_microusd)
    cost = spending.close_session(report.usage.cost_microusd, stopped_at_cap=ended.stopped == "cap")
    keep_steps(workspace, index, report.steps or ())
    ended.raise_if_void()
    # An agent that reached no host and used no model was shut off from its provider, however it then ended.
    unfinished = ended.stopped or report.ending is not Ending.FINISHED
    if (hosts := workspace.shut_in_from) and job.task.reach and not cost and unfinished:
        message = f"the agent reached no model, and {job.task.reach.refusal(hosts)}"
        raise Void("network_blocked", f"session {index}: {message}", complaints)
    detail = workspace.secrets.mask_text(report.detail)
    # Past its cap a session would have been stopped anyway, and a retry would spend the cap again.
    if report.ending in (Ending.VOID, Ending.RATE_LIMITED) and not at_cap and ended.stopped != "cap":
        cause = "rate_limited" if report.ending is Ending.RATE_LIMITED else "agent_void"
        raise Void(cause, f"session {index}: {detail}", complaints)
    ending = Ending(ended.stopped) if ended.stopped else Ending.CAP if at_cap else report.ending
    entry = SessionRecord(
        index=index,
        prompt_sha256=hashlib.sha256(session.prompt.encode()).hexdigest(),
        duration_ms=round(ended.seconds * 1000),
        turns=report.turns,
        ended=ending.value,
        is_error=ending is not Ending.FINISHED,
        detail=detail,
        warnings=report.warnings,
        answered_by=tuple(map(workspace.secrets.mask_text, report.answered_by)),
        models=_models(report, workspace.secrets),
        reported_cost_microusd=cost,
    )
    version = report.version and workspace.secrets.mask_text(report.version)
    last_words = report.last_message or "", printed
    return Finished(entry, version, heard.found or said.found, report.steps, last_words, ended.killed)


def text_at(worker: WorkerContext, prompt: str | StudyFile) -> str:
    return prompt_text(Path(worker.path(prompt)).read_bytes()) if isinstance(prompt, StudyFile) else prompt


def _prompt(worker: WorkerContext, job: JobSpec, index: int) -> str:
    text = text_at(worker, job.task.prompts[index - 1])
    if job.rules.asks_status:
        text = f"{text.rstrip()}\n\n{STATUS_REQUEST}\n"
    prefix = job.arm.prompt_prefix
    return f"{prefix}\n\n{text}" if prefix and not prefix[-1].isspace() else prefix + text


def _converse(
    workspace: Workspace,
    job: JobSpec,
    session: Session,
    conversation: Conversation,
    lines: tuple[Lines, Lines],
    index: int,
    spending: Spending,
) -> tuple[Exit, str, str]:
    """Also returns the ends of its two outputs."""
    stdin = f"{session.folder}/prompt"
    with open(stdin, "wb") as file:
        file.write(conversation.stdin)
    output, error = (workspace.transcript(f"session-{index}{end}") for end in (".log", ".err.log"))

    def on_output(chunk: bytes) -> None:
        lines[0].write(chunk)
        output.write(chunk)

    def on_error(chunk: bytes) -> None:
        lines[1].write(chunk)
        error.write(chunk)

    provider = HARNESSES[job.arm.harness].provider_urls(agent_of(workspace.worker, job.arm), session.environment)
    program = Supervised(
        argv=conversation.argv,
        folder=workspace.folder,
        environment={**session.environment, **conversation.environment},
        timeout_s=job.task.session_timeout_s or job.rules.session_timeout_s,
        launcher=workspace.launcher([os.fspath(session.folder)], study_files(workspace.worker, job.arm), provider),
        output=on_output,
        error=on_error,
        stdin=stdin,
        over_cap=lambda: spending.reaches_cap(conversation.usage().cost_microusd),
    )
    spending.open_session()
    try:
        with output, error:
            ended = workspace.worker.supervisor.run(program)
    except NotStarted as failure:
        spending.cancel_session()
        raise Void("not_started", f"the agent could not be started: {failure}", error.ending()) from None
    except Void:
        spending.cancel_session()
        raise
    for each in lines:
        each.flush()
    return ended, output.ending(), error.ending(10)


def _models(report: Report, secrets: Secrets) -> tuple[Used, ...]:
    used = sorted(report.usage.tokens_by_model.items())[:_MAX_MODELS]
    return tuple(Used(secrets.mask_text(model), **asdict(tokens)) for model, tokens in used)
