"""The seal: all that is needed to run a trial by its plan and to analyse it, with no declaration at hand."""

from dataclasses import asdict, dataclass

from twoarm.clock import now
from twoarm.findings import Json
from twoarm.money import to_micro
from twoarm.plans.digest import digest, stamped
from twoarm.plans.order import Job, declared_order, job_from_id, seeded_order
from twoarm.plans.stopping import Progress
from twoarm.stats.compare import ANALYSIS_VERSION, Settings
from twoarm.study.design import Arm, Design
from twoarm.study.outcomes import Outcome
from twoarm.study.registration import Registration
from twoarm.version import __version__

SCHEMA = "twoarm-seal/v1"


@dataclass(frozen=True)
class Seal:
    document: Json
    order: list[Job]

    @classmethod
    def of(cls, document: Json) -> "Seal":
        strata = _strata(document["in_force"])
        stratum_of = {task: name for name, tasks in strata.items() for task in tasks}
        return cls(document, [job_from_id(text, stratum_of) for text in document["order"]])

    @property
    def digest(self) -> str:
        return str(self.document["digest"])

    @property
    def registration_digest(self) -> str:
        return str(self.document["registration_digest"])

    @property
    def version(self) -> int:
        return int(self.document["version"])

    @property
    def registration(self) -> Json:
        """With the defaults that were in force at sealing."""
        return dict(self.document["in_force"])

    @property
    def strata(self) -> dict[str, list[str]]:
        return _strata(self.registration)

    @property
    def arms(self) -> tuple[str, str]:
        return self.document["control"]["id"], self.document["treatment"]["id"]

    @property
    def alpha(self) -> float:
        return float(self.registration["analysis"]["alpha"])

    @property
    def settings(self) -> Settings:
        return Settings(**self.document["analysis"]["settings"])

    def outcomes(self, role: str) -> list[Outcome]:
        return [
            Outcome(each["id"], each["unit"], each["better"], each["scale"])
            for each in self.document["outcomes"]
            if each["role"] == role
        ]

    def progress(self) -> Progress:
        ceiling = to_micro(self.registration["stopping"]["budget_ceiling_usd"])
        return Progress(self.order, self.document["job_caps_microusd"], ceiling)


def _strata(registration: Json) -> dict[str, list[str]]:
    return {stratum["id"]: stratum["tasks"] for stratum in registration["strata"]}


def registered_order(registration: Json, arms: tuple[str, str]) -> list[Job]:
    repetitions, seed = registration["stopping"]["repetitions"], registration["run_order"]["seed"]
    return seeded_order(_strata(registration), repetitions, seed, arms)


def order_of(design: Design) -> list[Job]:
    suite, arms = design.suite, (design.control.id, design.treatment.id)
    if suite.registration:
        return registered_order(suite.registration.model_dump(), arms)
    return declared_order(suite.tasks, suite.repetitions, arms)


def job_caps(design: Design) -> dict[str, int]:
    """Zero where the suite has no cap."""
    return {name: (design.cap_microusd or 0) * len(task.prompts) for name, task in design.tasks.items()}


def new_seal(design: Design, registration: Registration, inputs: Json, power: Json, preflight: Json) -> Seal:
    order = order_of(design)
    document = {
        "schema": SCHEMA,
        "suite": design.suite.id,
        "version": design.suite.version,
        "sealed_at": now(),
        "twoarm_version": __version__,
        "title": design.suite.title or design.methodology.title,
        "question": design.methodology.question,
        "registration": design.written_registration,
        "registration_digest": digest(design.written_registration),
        "in_force": registration.model_dump(mode="json"),
        "control": _described(design.control),
        "treatment": _described(design.treatment),
        "identical_arms": design.suite.identical_arms,
        "session_timeout_s": design.suite.session_timeout_s,
        "sandbox": design.suite.sandbox,
        "outcomes": [
            asdict(design.outcome(each.id, each.scale)) | {"role": each.role} for each in registration.outcomes
        ],
        "analysis": {"version": ANALYSIS_VERSION, "settings": asdict(Settings())},
        "power": power,
        "preflight": preflight,
        "job_caps_microusd": job_caps(design),
        "order": [job.id for job in order],
        "inputs": inputs,
        "inputs_digest": digest(inputs),
    }
    return Seal(stamped(document), order)


def _described(arm: Arm) -> Json:
    return {
        "id": arm.id,
        "title": arm.variant.title,
        "harness": arm.harness,
        "harness_version": arm.harness_version,
        "model": arm.model,
    }
