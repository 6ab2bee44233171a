"""From a suite's design to the instructions that jobs follow."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from twoarm.harnesses.protocol import Price
from twoarm.job.spec import (
    ArmSpec,
    Check,
    Fixture,
    Input,
    JobSpec,
    Part,
    Question,
    Rules,
    StepCount,
    TaskSpec,
    Treatment,
)
from twoarm.plans.order import Job, block_seed
from twoarm.plans.seal import Seal
from twoarm.runner.private_copy import PrivateCopy, copied
from twoarm.study.design import Arm, Design, PlacedTask, StudyFile
from twoarm.study.expected_tests import Expectations
from twoarm.study.listed_tests import ListedTests
from twoarm.study.reach import NetworkSetting, Reach


@dataclass(frozen=True)
class JudgeSpec:
    agent: ArmSpec
    rubric: Input
    cap_microusd: int | None


@dataclass(frozen=True)
class Specs:
    tasks: dict[str, TaskSpec]
    arms: tuple[ArmSpec, ...]
    rules: Rules
    seed: int
    judges: dict[str, JudgeSpec]

    @property
    def agents(self) -> tuple[ArmSpec, ...]:
        """The judges come first, so that an arm of the same id has the last word."""
        return (*(judge.agent for judge in self.judges.values()), *self.arms)

    def job(self, job: Job) -> JobSpec:
        arm = next(arm for arm in self.arms if arm.id == job.variant)
        return JobSpec(self.tasks[job.task], arm, self.rules, block_seed(self.seed, job.block))

    def judge(self, job: Job, outcome: str, diff: bytes) -> JobSpec:
        """Nothing in it depends on the job's arm."""
        judge = self.judges[outcome]
        rules = replace(self.rules, cap_microusd=judge.cap_microusd, asks_status=False)
        return replace(self.job(job), arm=judge.agent, rules=rules, question=Question(judge.rubric, diff))

    def expecting(self, tests: Mapping[str, Expectations]) -> "Specs":
        tasks = {name: task.expecting(tests[name]) if name in tests else task for name, task in self.tasks.items()}
        return replace(self, tasks=tasks)


def specs_of(design: Design, copy: PrivateCopy, seal: Seal | None) -> Specs:
    """`seal` is that of the trial which is to run; there is none while sealing, or for a pilot."""
    suite, own, arms = design.suite, design.custom_outcomes, tuple(_arm_spec(arm, design) for arm in design.arms)
    judges = {
        name: JudgeSpec(_arm_spec(judge.agent, design), copied(judge.rubric), judge.cap_microusd)
        for name, judge in design.judges.items()
    }
    rules = Rules(
        gates=tuple(Check(gate.id, gate.command) for gate in design.gates),
        outcomes=tuple(Check(each.id, each.command) for each in own if each.command),
        cap_microusd=design.cap_microusd,
        session_timeout_s=suite.session_timeout_s,
        pass_env=suite.pass_env,
        step_counts=tuple(StepCount(each.id, each.steps.kind, each.steps.matches) for each in own if each.steps),
        asks_status=design.asks_status,
        kept_from_judges=tuple(arm.treatment for arm in arms) if judges else (),
    )
    specs = Specs(
        tasks={name: task_spec(task, copy, design.isolation.network) for name, task in design.tasks.items()},
        arms=arms,
        rules=rules,
        seed=suite.registration.run_order.seed if suite.registration else 0,
        judges=judges,
    )
    return specs.expecting(seal.preflight.tests) if seal else specs


def task_spec(task: PlacedTask, copy: PrivateCopy, network: NetworkSetting) -> TaskSpec:
    declared = [part.declared for part in task.parts]
    prepare = chain.from_iterable(dict.fromkeys(each.prepare for each in declared))
    spec = TaskSpec(
        fixture=Fixture(copy.fixture(task), _setup(task, copy), tuple(prepare)),
        prompts=_items(task.prompts),
        parts=tuple(_part(part, task, copy) for part in task.parts),
        protected=tuple(dict.fromkeys(glob for each in declared for glob in each.protected)),
        timeout_s=max(each.verify_timeout_s for each in declared),
        reach=Reach.of(network, task.placement.network),
    )
    return copy.place(task, spec)


def _setup(task: PlacedTask, copy: PrivateCopy) -> Input | None:
    """A batch's members may each plant their own fault, so their patches are joined in one."""
    names = [part.setup for part in task.parts if part.setup]
    if len(names) < 2:
        return copied(names[0]) if names else None
    patches = dict.fromkeys(_in_copy(copy, name).read_bytes().removesuffix(b"\n") + b"\n" for name in names)
    joined = Input(f"{hashlib.sha256(content := b''.join(patches)).hexdigest()}.patch")
    if not (path := Path(copy.folder, joined.path)).exists():
        path.write_bytes(content)
    return joined


def _part(part: PlacedTask, whole: PlacedTask, copy: PrivateCopy) -> Part:
    return Part(
        verify=whole.declared.verify or part.declared.verify,
        acceptance=copied(part.acceptance),
        acceptance_into=part.declared.acceptance_into,
        reference=_optional(part.reference),
        expected=ListedTests.of(_in_copy(copy, part.tests).read_bytes()).expected if part.tests else None,
        id=part.declared.id if whole.members else "",
    )


def _in_copy(copy: PrivateCopy, name: str) -> Path:
    return Path(copy.folder, copied(name).path)


def _arm_spec(arm: Arm, design: Design) -> ArmSpec:
    variant = arm.variant
    return ArmSpec(
        id=arm.id,
        treatment=Treatment(variant.remove, _optional(arm.files), variant.setup, tuple(sorted(variant.env.items()))),
        prompt_prefix=variant.prompt_prefix,
        uptake=variant.uptake,
        harness=arm.harness,
        harness_version=arm.harness_version,
        model=arm.model,
        command=_items(arm.command),
        args=_items(arm.args),
        prices=tuple((model, Price(**price.model_dump())) for model, price in design.suite.prices.items()),
    )


def _optional(name: str | None) -> Input | None:
    return copied(name) if name else None


def _items(items: tuple[str | StudyFile, ...]) -> tuple[str | Input, ...]:
    return tuple(copied(item.name) if isinstance(item, StudyFile) else item for item in items)
