"""From a suite's design to the instructions that jobs follow."""

from dataclasses import dataclass

from twoarm.harnesses.protocol import Price
from twoarm.job.spec import ArmSpec, Check, Fixture, Input, JobSpec, Rules, TaskSpec, Treatment
from twoarm.plans.order import Job, pair_seed
from twoarm.runner.private_copy import PrivateCopy, copied
from twoarm.study.design import Arm, Design, PlacedTask, StudyFile


@dataclass(frozen=True)
class Specs:
    tasks: dict[str, TaskSpec]
    arms: tuple[ArmSpec, ArmSpec]
    rules: Rules
    seed: int

    def job(self, job: Job) -> JobSpec:
        arm = next(arm for arm in self.arms if arm.id == job.variant)
        return JobSpec(self.tasks[job.task], arm, self.rules, pair_seed(self.seed, job.pair))


def specs_of(design: Design, copy: PrivateCopy) -> Specs:
    suite = design.suite
    rules = Rules(
        gates=tuple(Check(gate.id, gate.command) for gate in design.gates),
        outcomes=tuple(Check(outcome.id, outcome.command) for outcome in design.custom_outcomes),
        cap_microusd=design.cap_microusd,
        session_timeout_s=suite.session_timeout_s,
        pass_env=suite.pass_env,
    )
    return Specs(
        tasks={name: task_spec(task, copy) for name, task in design.tasks.items()},
        arms=(_arm_spec(design.control, design), _arm_spec(design.treatment, design)),
        rules=rules,
        seed=suite.registration.run_order.seed if suite.registration else 0,
    )


def task_spec(task: PlacedTask, copy: PrivateCopy) -> TaskSpec:
    declared = task.declared
    return TaskSpec(
        fixture=Fixture(copy.fixture(task), _optional(task.setup), declared.prepare),
        prompts=_items(task.prompts),
        verify=declared.verify,
        acceptance=copied(task.acceptance),
        acceptance_into=declared.acceptance_into,
        protected=declared.protected,
        reference=_optional(task.reference),
        timeout_s=declared.verify_timeout_s,
    )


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
