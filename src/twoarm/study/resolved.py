"""A valid live suite, joined with the variants, gates, judges and tasks that it uses."""

import re
from dataclasses import dataclass, field, replace

from twoarm.core.errors import Finding, Refused, refuse_any
from twoarm.core.money import to_micro
from twoarm.core.network import Isolation
from twoarm.core.version import VERSION_NUMBER
from twoarm.harnesses.protocol import Price
from twoarm.study.arms import Arm, JudgeAgent, StudyFile, Treatment
from twoarm.study.load import Loaded, Study
from twoarm.study.location import Location, declared_path, is_file_relative
from twoarm.study.methodology import CustomOutcome, Gate, Judge, Methodology, Variant
from twoarm.study.outcomes import BUILT_IN_OUTCOMES, COST_PER_ACCEPTED, Outcome
from twoarm.study.placement import Placement, placement_findings, placement_of
from twoarm.study.suite import Suite
from twoarm.study.task import GitFixture, Task


def arm_of(variant: Variant, methodology_file: str, suite: Suite, suite_file: str) -> Arm:
    harness = variant.harness or suite.harness or "command"
    # The suite's command and pinned version describe the suite's harness, not another one.
    same_harness = harness == suite.harness
    pin = variant.harness_version or (suite.harness_version if same_harness else None)
    # People paste the whole line that --version prints.
    number = re.search(VERSION_NUMBER, pin) if pin and harness != "command" else None
    files = StudyFile(declared_path(variant.files, methodology_file)) if variant.files else None
    return Arm(
        id=variant.id,
        treatment=Treatment(variant.remove, files, variant.setup, tuple(sorted(variant.env.items()))),
        prompt_prefix=variant.prompt_prefix,
        uptake=variant.uptake,
        harness=harness,
        harness_version=number[0] if number else pin,
        model=variant.model or suite.model,
        command=_argv(variant.command, methodology_file) or _argv(suite.command if same_harness else (), suite_file),
        args=_argv(variant.args, methodology_file),
        prices=tuple((model, Price(**price.model_dump())) for model, price in suite.prices.items()),
        gateway=variant.gateway or suite.gateway if harness == "command" else None,
    )


def _argv(items: tuple[str, ...], file: str) -> tuple[str | StudyFile, ...]:
    return tuple(StudyFile(declared_path(item, file)) if is_file_relative(item) else item for item in items)


@dataclass(frozen=True)
class PlacedTask:
    """A task with its paths from the root. With a `rev`, `fixture` is a repository; it is empty where none is.

    A batch has its `members`' fixture and prompts. All else is theirs alone: see `parts`.
    """

    declared: Task
    fixture: str
    rev: str | None
    setup: str | None
    acceptance: str
    reference: str | None
    prompts: tuple[str | StudyFile, ...]
    tests: str | None = None
    placement: Placement = field(default_factory=Placement)
    members: tuple["PlacedTask", ...] = ()

    @property
    def parts(self) -> tuple["PlacedTask", ...]:
        return self.members or (self,)

    @property
    def inputs(self) -> list[str]:
        if self.members:
            return list(dict.fromkeys(name for member in self.members for name in member.inputs))
        prompts = [prompt.name for prompt in self.prompts if isinstance(prompt, StudyFile)]
        paths = (None if self.rev else self.fixture, self.setup, self.acceptance, self.reference, self.tests)
        return [path for path in paths if path] + prompts + self.placement.inputs


@dataclass(frozen=True)
class ResolvedSuite:
    """A live suite with all that it names. The control is the first of `arms`."""

    location: Location
    methodology: Methodology
    methodology_file: str
    suite: Suite
    suite_file: str
    written_registration: object
    arms: tuple[Arm, ...]
    tasks: dict[str, PlacedTask]
    task_files: dict[str, str]
    gates: tuple[Gate, ...]
    custom_outcomes: tuple[CustomOutcome, ...]
    isolation: Isolation

    @property
    def control(self) -> Arm:
        return self.arms[0]

    @property
    def treatments(self) -> tuple[Arm, ...]:
        return self.arms[1:]

    @property
    def variants(self) -> dict[str, Variant]:
        """The arms' declarations, in the arms' order."""
        declared = {variant.id: variant for variant in self.methodology.variants}
        return {arm.id: declared[arm.id] for arm in self.arms}

    @property
    def cap_microusd(self) -> int | None:
        cap = self.suite.max_budget_usd_per_session
        return None if cap is None else to_micro(cap)

    @property
    def judges(self) -> dict[str, JudgeAgent]:
        return {each.id: self._judge(each.id, each.judge) for each in self.custom_outcomes if each.judge}

    def _judge(self, outcome_id: str, judge: Judge) -> JudgeAgent:
        variant = Variant.model_construct(
            id=outcome_id, harness=judge.harness, model=judge.model, command=judge.command
        )
        return JudgeAgent(
            agent=arm_of(variant, self.methodology_file, self.suite, self.suite_file),
            rubric=StudyFile(declared_path(judge.rubric, self.methodology_file)),
            cap_microusd=to_micro(judge.max_budget_usd) if judge.max_budget_usd else self.cap_microusd,
        )

    @property
    def asks_status(self) -> bool:
        """Whether the built-in `false_done` is registered."""
        registered = {each.id for each in self.suite.registration.outcomes} if self.suite.registration else set()
        return "false_done" in registered - {each.id for each in self.custom_outcomes}

    @property
    def freshness_inputs(self) -> list[str]:
        return [declared_path(path, self.suite_file) for path in self.suite.freshness_inputs]

    @property
    def configuration_inputs(self) -> list[str]:
        """Those of the arms and the judges, in their order."""
        parts: list[Arm | JudgeAgent] = [*self.arms, *self.judges.values()]
        return [name for part in parts for name in part.inputs]

    @property
    def inputs(self) -> list[str]:
        """Every file or folder that jobs read."""
        return sorted({*self.configuration_inputs, *(name for task in self.tasks.values() for name in task.inputs)})

    def outcome(self, outcome_id: str, scale: str = "difference") -> Outcome:
        custom = {each.id: each.outcome for each in self.custom_outcomes}
        if outcome_id == COST_PER_ACCEPTED.id and outcome_id not in custom:
            return COST_PER_ACCEPTED
        return replace((BUILT_IN_OUTCOMES | custom)[outcome_id], scale=scale)


def resolved_suite(study: Study, suite_id: str) -> ResolvedSuite:
    refuse_any(study.suite_findings(suite_id))
    return resolve(study, study.suite(suite_id))


def resolve(study: Study, loaded: Loaded[Suite]) -> ResolvedSuite:
    suite, methodology = loaded.sound(), study.methodology.sound()
    if suite.kind != "live":
        message = f"'{suite.id}' is a context suite, which is not run. See `twoarm summary {suite.id}`."
        raise Refused(Finding("not_live", message, loaded.file))
    gates, outcomes, task_ids = methodology.success, methodology.outcomes, suite.tasks
    if registration := suite.registration:
        gates = tuple(gate for name in registration.acceptance.gates for gate in gates if gate.id == name)
        outcomes = tuple(each for listed in registration.outcomes for each in outcomes if each.id == listed.id)
        task_ids = tuple(task for stratum in registration.strata for task in stratum.tasks)
    variants = {variant.id: variant for variant in methodology.variants}
    tasks = {name: placed(study.task(name), loaded) for name in task_ids}
    isolation = Isolation.of(suite.sandbox, suite.network)
    refuse_any(placement_findings(isolation, {name: task.placement for name, task in tasks.items()}, loaded.file))
    return ResolvedSuite(
        location=study.location,
        methodology=methodology,
        methodology_file=study.methodology.file,
        suite=suite,
        suite_file=loaded.file,
        written_registration=loaded.written.get("registration"),
        arms=tuple(arm_of(variants[name], study.methodology.file, suite, loaded.file) for name in suite.arm_ids),
        tasks=tasks,
        task_files={each.sound().id: each.file for task in map(study.task, task_ids) for each in (task, *task.members)},
        gates=gates,
        custom_outcomes=outcomes,
        isolation=isolation,
    )


def placed(loaded: Loaded[Task], suite: Loaded[Suite] | None = None) -> PlacedTask:
    task, file = loaded.sound(), loaded.file
    if members := tuple(placed(member, suite) for member in loaded.members):
        first, prompts = members[0], tuple(prompt for member in members for prompt in member.prompts)
        return PlacedTask(task, first.fixture, first.rev, None, "", None, prompts, None, first.placement, members)
    fixture, rev = (
        (task.fixture.git, task.fixture.rev) if isinstance(task.fixture, GitFixture) else (task.fixture, None)
    )
    return PlacedTask(
        declared=task,
        fixture=declared_path(fixture, file) if fixture else "",
        rev=rev and rev.lower(),
        setup=task.setup and declared_path(task.setup, file),
        acceptance=declared_path(task.acceptance, file),
        reference=task.reference and declared_path(task.reference, file),
        prompts=tuple(
            StudyFile(declared_path(session.prompt, file, beside=True)) if session.prompt else session.text or ""
            for session in task.sessions
        ),
        tests=task.tests and declared_path(task.tests, file),
        placement=placement_of(task, file, suite.sound(), suite.file) if suite else placement_of(task, file),
    )
