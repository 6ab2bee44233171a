"""The seal: all that is needed to run a trial by its plan and to analyse it, with no declaration at hand."""

from dataclasses import asdict
from typing import Any, Literal, NamedTuple

from msgspec import Struct, field, structs, to_builtins

from twoarm.core.clock import now
from twoarm.core.digests import digest
from twoarm.core.money import to_micro
from twoarm.core.network import NetworkSetting
from twoarm.core.version import __version__
from twoarm.harnesses.registry import HARNESSES
from twoarm.stats.methods import Kind, method_for
from twoarm.stats.settings import DEFAULT_SETTINGS, Settings
from twoarm.study.arms import Arm, StudyFile
from twoarm.study.methodology import Variant
from twoarm.study.outcomes import Outcome
from twoarm.study.resolved import ResolvedSuite
from twoarm.study.suite import Registration
from twoarm.study.test_lists import Expectations
from twoarm.trial.events import Try
from twoarm.trial.inputs import NOTES, Inputs, declared_digest
from twoarm.trial.order import job_from_id
from twoarm.trial.plan import RegisteredPlan
from twoarm.trial.power_check import Power

SEAL_FORMATS = ("twoarm-seal/v1", "twoarm-seal/v2", "twoarm-seal/v3")


class Proved(Struct, frozen=True):
    """What the proofs before a seal showed.

    The `smoke_task` is proved again before each run. `tests` has, by task, what its reference's runs showed, unless
    the task lists its own or they showed nothing.
    """

    proved_tasks: int
    smoke_task: str = field(name="witness")
    sandbox: str
    tests: dict[str, Expectations] = {}


class SealedArm(Struct, frozen=True):
    """An arm as sealed. `content` is the same for two that differ only in names and notes; `files` is its folder."""

    id: str
    title: str | None
    harness: str
    harness_version: str | None
    model: str | None
    harness_revision: int = 0
    content: str | None = None
    files: str | None = None


class SealedOutcome(Struct, frozen=True):
    id: str
    unit: str
    better: str
    scale: str
    role: Literal["primary", "secondary"]
    per_accepted: bool = False
    kind: Kind = "number"


class SealedAnalysis(Struct, frozen=True):
    """The version of the registered test, and its settings."""

    version: int
    settings: Settings


class Seal(Struct, frozen=True, kw_only=True):
    """A frozen registration, with all that it uses.

    `registration` is as written, and `in_force` the same with the defaults of its day. `replaced` are the digests of
    the seals that stood in its place, and under which nothing was launched. `sandbox` is as declared, and the one that
    was used is in `preflight`. Formats before v3 have no `network`.
    """

    schema: str
    suite: str
    version: int
    sealed_at: str
    twoarm_version: str
    title: str | None
    question: str | None
    registration: Any
    registration_digest: str
    in_force: Any
    control: SealedArm
    treatment: SealedArm | None
    treatments: tuple[SealedArm, ...] = ()
    identical_arms: bool
    session_timeout_s: float
    sandbox: str
    network: NetworkSetting | None = None
    outcomes: tuple[SealedOutcome, ...]
    analysis: SealedAnalysis
    power: Power
    preflight: Proved
    job_caps_microusd: dict[str, int]
    judge_caps_microusd: dict[str, int] = {}
    order: list[str]
    inputs: Inputs
    inputs_digest: str
    earlier_tries: tuple[Try, ...] = ()
    replaced: tuple[str, ...] = ()
    digest: str = ""

    @property
    def is_first_format(self) -> bool:
        """Such a seal names neither the tests that each task requires nor its fixtures' submodules."""
        return self.schema == SEAL_FORMATS[0]

    @property
    def plan_digest(self) -> str:
        """Of the registration and every sealed input, and of no time or machine."""
        return digest({"registration": self.registration_digest, "inputs": self.inputs_digest})

    @property
    def arms(self) -> tuple[SealedArm, ...]:
        return (self.control, self.treatment) if self.treatment else (self.control, *self.treatments)


class SealHistory(NamedTuple):
    tries: tuple[Try, ...]
    replaced: tuple[str, ...]


def sealed_plan(seal: Seal) -> RegisteredPlan | None:
    """A seal's plan, or None if its method is newer. Raises ValueError or LookupError if its parts disagree."""
    registration = Registration.model_validate(seal.in_force)
    analysis = registration.analysis
    method = method_for(analysis.test, seal.analysis.version, about=analysis.about, settings=seal.analysis.settings)
    if method is None:
        return None
    stratum_of = {task: stratum.id for stratum in registration.strata for task in stratum.tasks}
    listed = sorted(seal.outcomes, key=lambda each: each.role != "primary")
    return RegisteredPlan(
        suite=seal.suite,
        version=seal.version,
        arms=tuple(arm.id for arm in seal.arms),
        order=[job_from_id(text, stratum_of) for text in seal.order],
        caps={task: seal.job_caps_microusd[task] for task in stratum_of},
        ceiling=to_micro(registration.stopping.budget_ceiling_usd),
        judges=seal.judge_caps_microusd,
        registration=registration,
        written=seal.registration,
        registration_digest=seal.registration_digest,
        outcomes=tuple(
            Outcome(each.id, each.unit, each.better, each.scale, each.per_accepted, each.kind) for each in listed
        ),
        method=method,
    )


def new_seal(
    resolved: ResolvedSuite, plan: RegisteredPlan, inputs: Inputs, power: Power, proved: Proved, history: SealHistory
) -> Seal:
    control, *treatments = sealed_arms(resolved, inputs)
    outcomes = ((resolved.outcome(each.id, each.scale), each.role) for each in plan.registration.outcomes)
    seal = Seal(
        schema=SEAL_FORMATS[-1],
        suite=plan.suite,
        version=plan.version,
        sealed_at=now(),
        twoarm_version=__version__,
        title=resolved.suite.title or resolved.methodology.title,
        question=resolved.methodology.question,
        registration=plan.written,
        registration_digest=plan.registration_digest,
        in_force=plan.registration.model_dump(mode="json"),
        control=control,
        treatment=None if treatments[1:] else treatments[0],
        treatments=tuple(treatments),
        identical_arms=resolved.suite.identical_arms,
        session_timeout_s=resolved.suite.session_timeout_s,
        sandbox=resolved.suite.sandbox,
        network=resolved.isolation.network,
        outcomes=tuple(SealedOutcome(role=role, **asdict(each)) for each, role in outcomes),
        analysis=SealedAnalysis(plan.method.version, DEFAULT_SETTINGS),
        power=power,
        preflight=proved,
        job_caps_microusd=dict(plan.caps),
        judge_caps_microusd=dict(plan.judges),
        order=[job.id for job in plan.order],
        inputs=inputs,
        inputs_digest=digest(to_builtins(inputs)),
        earlier_tries=history.tries,
        replaced=history.replaced,
    )
    body = to_builtins(seal)
    del body["digest"]
    return structs.replace(seal, digest=digest(body))


def sealed_arms(resolved: ResolvedSuite, inputs: Inputs) -> list[SealedArm]:
    return [_sealed_arm(arm, resolved.variants[arm.id], inputs) for arm in resolved.arms]


def _sealed_arm(arm: Arm, variant: Variant, inputs: Inputs) -> SealedArm:
    files = [
        [[file.removeprefix(name), each] for file, each in inputs.files.items() if f"{file}/".startswith(f"{name}/")]
        for name in arm.inputs
    ]
    argv = [None if isinstance(item, StudyFile) else item for item in (*arm.command, *arm.args)]
    declared = declared_digest(variant, {*NOTES, "id", "files", "command", "args"})
    content, revision = digest([declared, arm.harness, arm.model, argv, files]), len(HARNESSES[arm.harness].revisions)
    folder = arm.treatment.files.name if arm.treatment.files else None
    return SealedArm(arm.id, variant.title, arm.harness, arm.harness_version, arm.model, revision, content, folder)
