"""Whether this machine can run a suite's agents. Nothing here costs money."""

import os
import re
from dataclasses import dataclass, field

from twoarm.core.errors import Finding
from twoarm.core.network import Reach
from twoarm.core.version import VERSION_NUMBER
from twoarm.harnesses.registry import HARNESSES
from twoarm.job.context import WorkerContext
from twoarm.job.sessions import agent_of, secrets_of, study_files
from twoarm.job.spec import Rules, TaskSpec, Void
from twoarm.job.variables import credentials_of, route_of, session_variables
from twoarm.job.workspace import Workspace
from twoarm.study.arms import Arm

_VERSION = re.compile(VERSION_NUMBER)
_IN_IMAGE = (
    " Where this machine's program cannot run in the image, install it there, as by a RUN line in its Dockerfile."
)
_RUNNABLE = 'found=$(command -v -- "$0") && case $found in */*) [ -f "$found" ] && [ -x "$found" ];; esac'


@dataclass(frozen=True)
class Readiness:
    """What one machine has: its sandbox, each arm's harness version, and what is wrong there."""

    sandbox: str
    sandbox_fault: str | None
    limits_network: bool
    versions: dict[str, str | None] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)


def sandbox_readiness(worker: WorkerContext) -> Readiness:
    return Readiness(worker.sandbox.name, worker.sandbox_fault, worker.sandbox.limits_network)


def agent_readiness(worker: WorkerContext, task: TaskSpec, arms: tuple[Arm, ...], rules: Rules) -> Readiness:
    readiness = sandbox_readiness(worker)
    # The run is then refused, and nothing that was meant for a sandbox may be tried without it.
    if worker.sandbox_fault or (task.reach and not readiness.limits_network):
        return readiness
    readiness.findings.extend(
        Finding("missing_env", f"{name} is in `pass_env` but is not set. Set it, or take it out.")
        for name in rules.pass_env
        if name not in os.environ
    )
    for arm in arms:
        harness = HARNESSES[arm.harness]
        if remedy := harness.lacks_credentials(session_variables(arm, rules.pass_env), agent_of(worker, arm)):
            readiness.findings.append(Finding("missing_credentials", f"{arm.harness} could not log in: {remedy}."))
        if task.reach and not _reaches_a_model(task.reach, arm, rules):
            message = (
                f"With this `network`, {arm.harness} could reach no model. Set `network: provider` or, where twoarm "
                "does not know the provider's hosts, list them."
            )
            readiness.findings.append(Finding("network_blocked", message))
        try:
            readiness.versions[arm.id] = _version(worker, task, arm, rules)
        except Void as void:
            readiness.findings.append(Finding(void.cause, f"{void.message}\n{void.output}".strip()))
            if void.cause == "image_failed":
                break
            continue
        if readiness.versions[arm.id] and arm.harness_version not in (None, readiness.versions[arm.id]):
            message = (
                f"{arm.harness} is version {readiness.versions[arm.id]}, but harness_version is {arm.harness_version}. "
                "Install that version, or change the pin."
            )
            readiness.findings.append(Finding("harness_version_mismatch", message))
    return readiness


def _reaches_a_model(reach: Reach, arm: Arm, rules: Rules) -> bool:
    if route_of(arm, rules.pass_env):
        return reach.provider
    urls = HARNESSES[arm.harness].provider_urls(arm.agent(), session_variables(arm, rules.pass_env))
    return bool(arm.harness == "command" or reach.hosts or (reach.provider and urls))


def _version(worker: WorkerContext, task: TaskSpec, arm: Arm, rules: Rules) -> str | None:
    harness, agent = HARNESSES[arm.harness], agent_of(worker, arm)
    program, readable = harness.program(agent)[0], study_files(worker, arm)
    given, route = session_variables(arm, rules.pass_env), route_of(arm, rules.pass_env)
    withheld = {*credentials_of(arm), *route.key_variables} if route else ()
    # The program is looked for as a session would, and again after `prepare` and `setup`, which may install it.
    for built in (False, True):
        with Workspace(worker, task, secrets_of(worker, arm, rules)) as workspace:
            if built:
                workspace.build(arm.treatment)
            variables = workspace.environment | {name: value for name, value in given.items() if name not in withheld}
            launcher = workspace.launcher(readable=readable)
            if not workspace.run(("/bin/sh", "-c", _RUNNABLE, program), "program", variables, launcher).exit.ok:
                continue
            if (argv := harness.version_argv(agent)) is None:
                return None
            ended, output = workspace.run(argv, "version", variables, launcher)
            if ended.ok and (number := _VERSION.search(output.rpartition("\n")[2]) or _VERSION.search(output)):
                return number[0]
            hint = " If it needs files that the sandbox hides, list them in `expose`." * worker.sandboxed
            hint = _IN_IMAGE if task.fixture.container else hint
            raise Void("missing_program", f"{arm.harness} did not give its version ({ended}).{hint}", output)
    name, hint = os.path.basename(program) if program in readable else program, harness.install_hint().rstrip(".")
    message = f"The program '{name}' was not found or cannot be run. {hint[0].upper()}{hint[1:]}."
    raise Void("missing_program", message + _IN_IMAGE * bool(task.fixture.container))
