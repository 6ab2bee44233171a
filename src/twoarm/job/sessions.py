"""One session: the agent runs on one prompt, and its ending, cost and steps are read."""

import hashlib
import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from twoarm.core.files import read_small
from twoarm.core.network import Address
from twoarm.harnesses.protocol import Agent, Conversation, Ending, Report, Route, Session, Step, StepKind
from twoarm.harnesses.registry import HARNESSES
from twoarm.job.context import WorkerContext
from twoarm.job.spec import JobSpec, Rules, StepCount, Void
from twoarm.job.spending import Spending
from twoarm.job.supervisor import Exit, Lines, NotStarted, Sink, Supervised, Transcript
from twoarm.job.variables import Secrets, credentials_of, routed_variables, session_variables
from twoarm.job.workspace import Workspace
from twoarm.sandbox.base import Unavailable
from twoarm.study.arms import Arm, StudyFile
from twoarm.study.location import prompt_text
from twoarm.trial.events import UNPRICED_MODEL
from twoarm.trial.records import Counts, SessionRecord, Used, prompt_name, steps_name

if TYPE_CHECKING:
    from twoarm.gateway import Metered
    from twoarm.gateway.process import GatewayClient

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
    """Whether the agent claims to be done, as it does by saying nothing of it. A closing code fence is no line."""
    lines = [line for line in last_words.splitlines() if line.strip("` \t")]
    return not (lines and _NOT_DONE.fullmatch(lines[-1][-200:]))


@dataclass(frozen=True)
class Finished:
    """A session that counts: its `entry` in the record, and as `last_words` its last message and its output's end."""

    entry: SessionRecord
    version: str | None
    uptake: bool
    steps: tuple[Step, ...] | None
    last_words: tuple[str, str]
    killed: bool


def agent_of(worker: WorkerContext, arm: Arm) -> Agent:
    return arm.agent(worker.path)


def study_files(worker: WorkerContext, arm: Arm) -> list[str]:
    return sorted({worker.path(item) for item in (*arm.command, *arm.args) if isinstance(item, StudyFile)})


def secrets_of(worker: WorkerContext, arm: Arm, rules: Rules) -> Secrets:
    variables = session_variables(arm, rules.pass_env)
    values = [variables[name] for name in (*credentials_of(arm), *rules.pass_env) if name in variables]
    return Secrets(values, urls=[*worker.environment.values(), *variables.values()])


def gateway_route(worker: WorkerContext, arm: Arm, environment: Mapping[str, str]) -> Route | None:
    """The arm's route through the gateway. It has none if its own settings files send the agent elsewhere."""
    if _urls_in_settings(worker, arm, environment):
        return None
    return HARNESSES[arm.harness].route(agent_of(worker, arm), environment)


def _urls_in_settings(worker: WorkerContext, arm: Arm, environment: Mapping[str, str]) -> list[str]:
    harness, files = HARNESSES[arm.harness], arm.treatment.files
    if not (files and (route := harness.route(agent_of(worker, arm), environment))):
        return []
    names = "|".join((*route.url_variables, "baseURL", "base_url"))
    sought = re.compile(rf"""\b(?:{names})"? *[:=]\s*["'](https?://[!#-&(-~]+)""".encode())
    # A URL that is given to an MCP server is not the agent's.
    own = (name for name in harness.settings_files if "mcp" not in name)
    settings = (read_small(f"{worker.path(files)}/{name}", 1 << 20) for name in own)
    return [url.decode() for each in settings for url in sought.findall(each or b"")]


class SessionRun:
    """An agent about to run once in a workspace, behind a gateway if it has a route. `variables` are its own."""

    def __init__(
        self, workspace: Workspace, arm: Arm, prompt: str, variables: Mapping[str, str], cap: int | None, seed: int
    ) -> None:
        workspace.mend_folders()
        self._workspace, self._arm = workspace, arm
        self.agent = agent_of(workspace.worker, arm)
        self.session = Session(
            prompt=prompt,
            cap_microusd=cap,
            seed=seed,
            workspace=Path(workspace.folder),
            home=Path(workspace.home),
            folder=Path(workspace.own_folder()),
            sandboxed=workspace.worker.sandboxed,
            environment={**variables, **workspace.environment, **dict(arm.treatment.env)},
            seen_workspace=None if workspace.seen_at == workspace.folder else Path(workspace.seen_at),
            open_network=workspace.task.reach is None,
        )
        self.route = gateway_route(workspace.worker, arm, self.session.environment)

    def gateway(self, on_spend: Callable[[int], None] | None = None, sought: bytes | None = None) -> "GatewayClient":
        from twoarm.gateway import GatewaySpec
        from twoarm.gateway.process import GatewayClient

        worker = self._workspace.worker
        assert self.route and worker.gateways
        spec = GatewaySpec(self.route, self.agent, self.session, worker.sandbox.loopback, on_spend, sought)
        try:
            return GatewayClient(worker.gateways, spec)
        except Unavailable as fault:
            raise Void("not_started", f"the agent could not be started: {fault}") from None

    def begin(self, gateway: "GatewayClient | None") -> Conversation:
        harness, workspace = HARNESSES[self._arm.harness], self._workspace
        session = gateway.session if gateway else self.session
        self._conversation = harness.begin(self.agent, session)
        self._environment = {**session.environment, **self._conversation.environment}
        (session.folder / "prompt").write_bytes(self._conversation.stdin)
        # Behind a gateway it cannot reach its provider by any other way, and so cannot spend unseen.
        provider = [] if gateway else self._direct_urls()
        forwarded = [Address("127.0.0.1", gateway.port)] if gateway else []
        readable = study_files(workspace.worker, self._arm)
        self._launcher = workspace.launcher([os.fspath(session.folder)], readable, provider, forwarded=forwarded)
        return self._conversation

    def _direct_urls(self) -> list[str]:
        environment = self.session.environment
        own = _urls_in_settings(self._workspace.worker, self._arm, environment)
        return own or [*HARNESSES[self._arm.harness].provider_urls(self.agent, environment)]

    def run(self, timeout_s: float, output: Sink, error: Sink, must_stop: Callable[[], bool]) -> Exit:
        argv, stdin = self._conversation.argv, f"{self.session.folder}/prompt"
        program = Supervised(
            argv, self._workspace.folder, self._environment, timeout_s, self._launcher, output, error, stdin, must_stop
        )
        return self._workspace.worker.supervisor.run(program)


def run_session(workspace: Workspace, job: JobSpec, index: int, spending: Spending) -> Finished:
    arm, rules, mask = job.arm, job.rules, workspace.secrets.mask_text
    prompt = _prompt(workspace.worker, job, index)
    run = SessionRun(workspace, arm, prompt, routed_variables(arm, rules.pass_env), rules.cap_microusd, job.seed)
    with workspace.transcript(prompt_name(index)) as kept:
        kept.write(prompt.encode())
    if run.route and job.task.reach and not job.task.reach.provider:
        raise Void("network_blocked", f"session {index}: with `network: none`, the agent could reach no model")
    with run.gateway(spending.noter()) if run.route else nullcontext() as gateway:
        conversation = run.begin(gateway)
        output = _Output(workspace.transcript(f"session-{index}.log"), Lines(conversation.hear, arm.uptake))
        error = _Output(workspace.transcript(f"session-{index}.err.log"), Lines(None, arm.uptake))

        def must_stop() -> bool:
            if gateway and ((status := gateway.status()).used or arm.gateway):
                return status.stopped
            return spending.reaches_cap(conversation.usage().cost_microusd)

        ended = _supervise(run, job, output, error, must_stop, spending)
        report = conversation.report(None if ended.stopped else ended.code)
        metered = _metered(gateway, arm, report, ended, spending) if gateway else None
    report, complaints = metered.report if metered else report, error.transcript.ending(10)
    at_cap = spending.reaches_cap(report.usage.cost_microusd)
    cost = spending.close_session(report.usage.cost_microusd, stopped_at_cap=ended.stopped == "cap" and not metered)
    keep_steps(workspace, index, report.steps or ())
    ended.raise_if_void()
    if metered and metered.unpriced_model:
        raise Void(UNPRICED_MODEL, f"session {index}: the model {mask(metered.unpriced_model)} has no price")
    # An agent that reached no host and used no model was shut off from its provider, however it then ended.
    unfinished = ended.stopped or report.ending is not Ending.FINISHED
    if (hosts := workspace.shut_in_from) and job.task.reach and not cost and unfinished:
        message = f"the agent reached no model, and {job.task.reach.refusal(hosts)}"
        raise Void("network_blocked", f"session {index}: {message}", complaints)
    # Past its cap a session would have been stopped anyway, and a retry would spend the cap again.
    if report.ending in (Ending.VOID, Ending.RATE_LIMITED) and not at_cap and ended.stopped != "cap":
        cause = "rate_limited" if report.ending is Ending.RATE_LIMITED else "agent_void"
        raise Void(cause, f"session {index}: {mask(report.detail)}", complaints)
    ending = Ending(ended.stopped) if ended.stopped else Ending.CAP if at_cap else report.ending
    entry = SessionRecord(
        index=index,
        prompt_sha256=hashlib.sha256(prompt.encode()).hexdigest(),
        duration_ms=round(ended.seconds * 1000),
        turns=report.turns,
        ended=ending.value,
        is_error=ending is not Ending.FINISHED,
        detail=mask(report.detail),
        warnings=report.warnings,
        answered_by=tuple(map(mask, report.answered_by)),
        models=_models(report, workspace.secrets),
        reported_cost_microusd=cost,
        metered_by="gateway" if metered else "agent",
        refused_requests=metered.refused if metered else None,
    )
    last_words = report.last_message or "", output.transcript.ending()
    uptake = output.lines.found or error.lines.found
    return Finished(entry, report.version and mask(report.version), uptake, report.steps, last_words, ended.killed)


def text_at(worker: WorkerContext, prompt: str | StudyFile) -> str:
    return prompt_text(Path(worker.path(prompt)).read_bytes()) if isinstance(prompt, StudyFile) else prompt


def _prompt(worker: WorkerContext, job: JobSpec, index: int) -> str:
    text = text_at(worker, job.task.prompts[index - 1])
    if job.rules.asks_status:
        text = f"{text.rstrip()}\n\n{STATUS_REQUEST}\n"
    prefix = job.arm.prompt_prefix
    return f"{prefix}\n\n{text}" if prefix and not prefix[-1].isspace() else prefix + text


class _Output(NamedTuple):
    """One of the agent's two outputs, which is both kept and read."""

    transcript: Transcript
    lines: Lines

    def write(self, chunk: bytes) -> None:
        self.lines.write(chunk)
        self.transcript.write(chunk)


def _supervise(
    run: SessionRun, job: JobSpec, output: _Output, error: _Output, must_stop: Callable[[], bool], spending: Spending
) -> Exit:
    spending.open_session()
    try:
        with output.transcript, error.transcript:
            ended = run.run(
                job.task.session_timeout_s or job.rules.session_timeout_s, output.write, error.write, must_stop
            )
    except NotStarted as failure:
        spending.cancel_session()
        raise Void("not_started", f"the agent could not be started: {failure}", error.transcript.ending()) from None
    except Void:
        spending.cancel_session()
        raise
    output.lines.flush()
    error.lines.flush()
    return ended


def _metered(gateway: "GatewayClient", arm: Arm, own: Report, ended: Exit, spending: Spending) -> "Metered | None":
    """What the gateway saw. None if a built-in agent passed it by, as an arm's own settings can make it do."""
    metered = gateway.end(own, None if ended.stopped else ended.code, hurry=ended.stopped == "interrupted")
    if metered and not metered.used and not arm.gateway and own.usage.cost_microusd != 0:
        return None
    spending.meter(metered.report.usage.cost_microusd if metered else None)
    if metered is None:
        spending.close_session(None, stopped_at_cap=False)
        raise Void("gateway_lost", "the gateway's process died during the session")
    return metered


def _models(report: Report, secrets: Secrets) -> tuple[Used, ...]:
    used = sorted(report.usage.tokens_by_model.items())[:_MAX_MODELS]
    return tuple(Used(secrets.mask_text(model), **asdict(tokens)) for model, tokens in used)
