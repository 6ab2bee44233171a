"""A suite made ready to run: its inputs copied and digested, its jobs' specs written, its workers standing by."""

import os
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from msgspec import structs

from twoarm.core.errors import Finding, Refused
from twoarm.core.git import user_git
from twoarm.harnesses.protocol import Agent, Price
from twoarm.harnesses.registry import HARNESSES
from twoarm.job.spec import Check, JobSpec, JudgeQuestion, Rules, StepCount, TaskSpec, Void
from twoarm.job.variables import route_of
from twoarm.job.worker import ForkServer
from twoarm.job.worker.pool import Lost, WorkerPool
from twoarm.runner.private_copy import PrivateCopy
from twoarm.sandbox.base import SandboxConfig
from twoarm.study.arms import Arm, JudgeAgent
from twoarm.study.location import Location, declared_path
from twoarm.study.resolved import PlacedTask, ResolvedSuite
from twoarm.study.test_lists import Expectations
from twoarm.trial.inputs import Inputs, inputs_of
from twoarm.trial.order import Job, block_seed
from twoarm.trial.seal import Seal


def config_of_sandbox(resolved: ResolvedSuite) -> SandboxConfig:
    root = resolved.location.root
    expose = (
        path if path.startswith("~") else os.path.normpath(root / declared_path(path, resolved.suite_file))
        for path in resolved.suite.expose
    )
    runners = [*resolved.arms, *(judge.agent for judge in resolved.judges.values())]
    named = (item for arm in runners for item in (*arm.command, *arm.args) if isinstance(item, str))
    agents = {_program(arm) for arm in runners if arm.harness != "command"}
    commands = {item for arm in runners for item in arm.command[:1] if isinstance(item, str)}
    laid = [arm.treatment.files.name for arm in resolved.arms if arm.treatment.files]
    return SandboxConfig(
        wanted=resolved.isolation.sandbox,
        hidden=hidden_places(resolved.location, resolved.tasks.values(), laid),
        expose=tuple(expose),
        programs=tuple(sorted({item for item in named if os.path.isabs(item)})),
        agents=tuple(sorted(agents)),
        commands=tuple(sorted(commands - agents)),
        harnesses=tuple(sorted({arm.harness for arm in runners})),
        # Without the user's variables, as when first requests are compared.
        gateway=any(HARNESSES[arm.harness].route(arm.agent(), {}) for arm in runners)
        or any(route_of(arm, resolved.suite.pass_env) for arm in runners),
    )


def _program(arm: Arm) -> str:
    """A script of the study may stand in for the harness's own program, and then call it."""
    named = arm.command[0] if arm.command else None
    return named if isinstance(named, str) else HARNESSES[arm.harness].program(Agent(arm.harness))[0]


def hidden_places(location: Location, tasks: Iterable[PlacedTask], more: Iterable[str] = ()) -> tuple[str, ...]:
    root, real = str(location.root), cache(os.path.realpath)
    places = {root}
    for name in {*more, *(name for task in tasks for name in (task.fixture, *task.inputs) if name)}:
        folder, last = os.path.split(path := os.path.join(root, name))
        path = real(path) if os.path.islink(path) else os.path.normpath(os.path.join(real(folder), last))
        if not path.startswith(f"{root}/") or os.path.exists(f"{path}/.git"):
            places.add(path)
    folders = {above for place in places for above in (Path(place), *Path(place).parents)}
    waiting, seen = set(filter(_is_repository, folders)), set()
    while waiting:
        seen.add(top := waiting.pop())
        common = Path(real(top / user_git(top, "rev-parse", "--git-common-dir").text))
        listed = user_git(top, "worktree", "list", "--porcelain").text.splitlines()
        trees = (line.removeprefix("worktree ") for line in listed if line.startswith("worktree "))
        places |= {str(top), str(common), *trees}
        waiting |= {Path(real(source)) for source in _sources(top, common)} - seen
    return tuple(sorted(places))


def _is_repository(folder: Path) -> bool:
    return os.path.exists(folder / ".git") or all(os.path.exists(folder / name) for name in ("HEAD", "objects", "refs"))


def _sources(top: Path, common: Path) -> Iterator[Path]:
    """The repositories on this machine that one borrows objects from, or has as remotes. They hold its fixes too."""
    with suppress(OSError):
        lines = os.fsdecode((common / "objects/info/alternates").read_bytes()).splitlines()
        yield from filter(_is_repository, (Path(os.path.realpath(common / "objects" / line)).parent for line in lines))
    for setting in user_git(top, "config", "-z", "--get-regexp", r"^remote\..*\.url$").names:
        url = setting.partition("\n")[2]
        path = unquote(url.removeprefix("file://")) if url.startswith("file://") else os.path.expanduser(url)
        yield from filter(_is_repository, (top / path, top / f"{path}.git"))


@dataclass(frozen=True)
class Specs:
    """The instructions for every job of a suite."""

    tasks: dict[str, TaskSpec]
    arms: tuple[Arm, ...]
    rules: Rules
    seed: int
    judges: dict[str, JudgeAgent]

    @property
    def agents(self) -> tuple[Arm, ...]:
        """The judges come first, so that an arm of the same id has the last word."""
        return (*(judge.agent for judge in self.judges.values()), *self.arms)

    def job(self, job: Job) -> JobSpec:
        arm = next(arm for arm in self.arms if arm.id == job.variant)
        return JobSpec(self.tasks[job.task], arm, self.rules, block_seed(self.seed, job.block))

    def judge(self, job: Job, outcome: str, diff: bytes) -> JobSpec:
        """Nothing in it depends on the job's arm."""
        judge = self.judges[outcome]
        rules = replace(self.rules, cap_microusd=judge.cap_microusd, asks_status=False)
        return replace(self.job(job), arm=judge.agent, rules=rules, question=JudgeQuestion(judge.rubric, diff))

    def expecting(self, tests: Mapping[str, Expectations]) -> "Specs":
        tasks = {name: task.expecting(tests[name]) if name in tests else task for name, task in self.tasks.items()}
        return replace(self, tasks=tasks)

    def pricing(self, more: Mapping[str, Price]) -> "Specs":
        """With prices for models that had none."""

        def priced(arm: Arm) -> Arm:
            return replace(arm, prices=(*arm.prices, *more.items()))

        judges = {name: replace(judge, agent=priced(judge.agent)) for name, judge in self.judges.items()}
        return replace(self, arms=tuple(map(priced, self.arms)), judges=judges)


def specs_of(resolved: ResolvedSuite, copy: PrivateCopy, seal: Seal | None) -> Specs:
    """The specs of a suite's jobs. There is no `seal` while sealing, or for a pilot."""
    suite, own, arms, judges = resolved.suite, resolved.custom_outcomes, resolved.arms, resolved.judges
    rules = Rules(
        gates=tuple(Check(gate.id, gate.command) for gate in resolved.gates),
        outcomes=tuple(Check(each.id, each.command) for each in own if each.command),
        cap_microusd=resolved.cap_microusd,
        session_timeout_s=suite.session_timeout_s,
        pass_env=suite.pass_env,
        step_counts=tuple(StepCount(each.id, each.steps.kind, each.steps.matches) for each in own if each.steps),
        asks_status=resolved.asks_status,
        proved=seal is not None,
        kept_from_judges=tuple(arm.treatment for arm in arms) if judges else (),
    )
    specs = Specs(
        tasks={name: copy.task_spec(task, resolved.isolation.network) for name, task in resolved.tasks.items()},
        arms=arms,
        rules=rules,
        seed=suite.registration.run_order.seed if suite.registration else 0,
        judges=judges,
    )
    return specs.expecting(seal.preflight.tests) if seal else specs


@dataclass(frozen=True)
class PreparedRun:
    resolved: ResolvedSuite
    sandbox_config: SandboxConfig
    pool: WorkerPool
    copy: PrivateCopy
    specs: Specs
    inputs: Inputs
    sealed: bool


@contextmanager
def prepared_run(
    resolved: ResolvedSuite,
    seal: Seal | None = None,
    fork_server: ForkServer | None = None,
    done_with: Container[str] = (),
) -> Iterator[PreparedRun]:
    """The images and commits of tasks that the trial is `done_with` may be gone, and are not looked for."""
    sandbox_config = config_of_sandbox(resolved)
    tasks = {name: task for name, task in resolved.tasks.items() if name not in done_with}
    with WorkerPool(sandbox_config, fork_server) as pool:
        copy = PrivateCopy(resolved.location, pool.inputs)
        copy.add(resolved.inputs, tasks.values())
        if seal and done_with:
            copy.keep_others(seal.inputs.pinned, tasks.values())
        # Only a seal covers the freshness inputs.
        named = copy.names if resolved.suite.registration else {*copy.names, *resolved.freshness_inputs}
        inputs = structs.replace(inputs_of(resolved, copy.digests, named), pinned=dict(sorted(copy.pinned.items())))
        try:
            specs = specs_of(replace(resolved, tasks=tasks), copy, seal)
            yield PreparedRun(resolved, sandbox_config, pool, copy, specs, inputs, seal is not None)
        except (Lost, Void) as failure:
            why = failure.message if isinstance(failure, Void) else failure
            raise Refused(Finding("preflight_failed", f"The checks could not be finished: {why}. Try again.")) from None
