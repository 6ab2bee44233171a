"""A suite's summary with all else that a report shows. What the summary hides is not computed here either."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from twoarm.findings import Json
from twoarm.money import to_usd
from twoarm.results.choice import version_to_read
from twoarm.results.registered import sealed_summary
from twoarm.results.summary import summary_of
from twoarm.results.task_results import TaskResults, task_result
from twoarm.results.trial_data import TrialData, read_trial, usable_values
from twoarm.results.unregistered import current_records, live_rows
from twoarm.study.design import Design, design_of
from twoarm.study.load import Study
from twoarm.study.outcomes import ACCEPTANCE, BUILT_IN_OUTCOMES

_UNPAIRED = ("missing", "excluded", "incomparable")


@dataclass(frozen=True)
class ArmFlow:
    """What became of an arm's planned jobs. `unpaired` ones have a record, and their partner has none."""

    arm: str
    void_attempts: int
    skipped: int
    cut: int
    recorded: int
    unpaired: int


@dataclass(frozen=True)
class Charge:
    """All that one job's attempts cost."""

    arm: str
    usd: float
    voided: bool


@dataclass(frozen=True)
class Course:
    """How a finished trial went. `charges` follow the run order."""

    flows: tuple[ArmFlow, ArmFlow]
    charges: list[Charge]


@dataclass(frozen=True)
class Dossier:
    """`registration` is as written, and `plan` the same with its defaults."""

    summary: Json
    title: str | None
    question: str | None
    registration: Json | None = None
    plan: Json | None = None
    seal: Json | None = None
    results: TaskResults | None = None
    course: Course | None = None


def dossier_of(study: Study, suite_id: str, version: int | None) -> Dossier:
    if (sealed := version_to_read(study, suite_id, version)) is not None:
        return _sealed(study, read_trial(study.location, suite_id, sealed))
    summary = summary_of(study, suite_id)
    declared, methodology = study.suite(suite_id), study.methodology.sound()
    suite = declared.sound()
    dossier = Dossier(summary, suite.title or methodology.title, methodology.question)
    if suite.registration:
        return replace(dossier, registration=declared.written["registration"], plan=suite.registration.model_dump())
    if suite.kind == "context":
        return dossier
    return replace(dossier, results=_unregistered_results(design_of(study, suite_id), summary))


def _sealed(study: Study, data: TrialData) -> Dossier:
    seal, summary = data.seal.document, sealed_summary(study, data)
    dossier = Dossier(summary, seal["title"], seal["question"], seal["registration"], data.seal.registration, seal)
    if not data.progress.finished:
        return dossier
    control, treatment = (_flow(summary, arm) for arm in data.seal.arms)
    return replace(dossier, results=_sealed_results(data), course=Course((control, treatment), _charges(data)))


def _sealed_results(data: TrialData) -> TaskResults:
    outcomes = [*data.seal.outcomes("primary"), *data.seal.outcomes("secondary")]
    tasks = [
        task_result(
            task, stratum, outcomes[0], {each.id: usable_values(data.pairs.get(task, ()), each.id) for each in outcomes}
        )
        for stratum, members in data.seal.strata.items()
        for task in sorted(members)
    ]
    return TaskResults(outcomes, tasks)


def _flow(summary: Json, arm: str) -> ArmFlow:
    incomplete = [pair for pairs in summary["missing"].values() for pair in pairs]
    lost = Counter(pair["reason"] for pair in incomplete if arm in pair["lacks"])
    recorded = summary["pairs"]["planned"] - lost.total()
    unpaired = recorded - summary["pairs"]["complete"]
    return ArmFlow(arm, summary["void_attempts"][arm], lost["skipped"], lost["ceiling"], recorded, unpaired)


def _charges(data: TrialData) -> list[Charge]:
    charged: Counter[str] = Counter()
    for entry in data.journal.entries:
        charged[entry["job"]] += entry.get("charged_microusd", 0)
    voided = {void["job"] for void in data.progress.voids}
    launched = data.seal.order[: 1 + max((data.progress.position[job] for job in charged), default=-1)]
    return [Charge(job.variant, to_usd(charged[job.id]), job.id in voided) for job in launched]


def _unregistered_results(design: Design, summary: Json) -> TaskResults:
    """Over every pair whose sides can be compared: among valid pairs alone, all jobs are accepted."""
    unpaired = {(pair["task"], pair["repetition"]) for pair in summary["not_valid"] if pair["status"] in _UNPAIRED}
    sides = defaultdict(list)
    for row in live_rows(design, current_records(design)):
        if (row.task, row.repetition) not in unpaired:
            sides[row.task, row.arm].append(row.values)
    outcomes, tasks = [ACCEPTANCE, BUILT_IN_OUTCOMES["tokens"], BUILT_IN_OUTCOMES["spend"]], []
    for name, task in design.tasks.items():
        pairs = list(zip(sides[name, design.control.id], sides[name, design.treatment.id], strict=True))
        values = {each.id: usable_values(pairs, each.id) for each in outcomes}
        tasks.append(task_result(name, task.declared.category, ACCEPTANCE, values))
    return TaskResults(outcomes, tasks)
