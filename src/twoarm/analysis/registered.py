"""A registered trial, read. Until its stopping rule is met it is `Blinded`, which holds no outcome to show."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from msgspec import Struct

from twoarm.analysis.caveats import blinded_caveats, design_caveats, deviations, outcome_caveats, run_caveats
from twoarm.analysis.decision import ContrastResult, going_on, results_of
from twoarm.analysis.observations import Observation
from twoarm.analysis.progress import Account, MissingPair, Note, Pairs, account_of, concealed_blocks, missing_pairs
from twoarm.analysis.tallies import Surroundings, Tallies, Uptake, surroundings_of, uptake_of
from twoarm.analysis.verdict import Verdict
from twoarm.core.errors import Refused
from twoarm.core.network import Isolation
from twoarm.study.load import Study
from twoarm.study.location import Location
from twoarm.study.resolved import ResolvedSuite
from twoarm.trial.events import Look
from twoarm.trial.ledger import Ledger
from twoarm.trial.order import Block
from twoarm.trial.plan import RegisteredPlan
from twoarm.trial.records import Record
from twoarm.trial.seal import Seal
from twoarm.trial.sealed import SealedTrial, open_trial, sealed_versions
from twoarm.trial.stopping import Progress, Status


class EarlierVersion(Struct, frozen=True, omit_defaults=True):
    """How an earlier version ended. `conclusions` has each treatment's, where one `verdict` does not tell all.

    `on_these_tasks` is their number, where the result speaks of no others.
    """

    version: int
    status: str
    registration_digest: str | None
    verdict: Verdict | None
    conclusions: dict[str, list[str]] | None = None
    on_these_tasks: int | None = None


@dataclass(frozen=True)
class Trial:
    """A trial as it may be shown at any time. There is no `seal` and no `ledger` before `register`."""

    plan: RegisteredPlan
    progress: Progress
    seal: Seal | None
    ledger: Ledger | None
    title: str | None
    question: str | None
    earlier_versions: list[EarlierVersion]
    isolation: Isolation
    deviations: list[Note]
    caveats: list[Note]

    @property
    def status(self) -> Status:
        return self.progress.status if self.seal else "not_sealed"

    @property
    def plan_digest(self) -> str | None:
        return self.seal.plan_digest if self.seal else None

    @property
    def journal_head(self) -> str | None:
        return self.ledger.journal.head if self.ledger else None

    @cached_property
    def account(self) -> Account:
        return account_of(self.progress)

    @cached_property
    def missing(self) -> dict[str | None, list[MissingPair]]:
        return missing_pairs(self.plan, self.progress)

    @property
    def pairs(self) -> Pairs:
        planned = self.plan.block_count * len(self.plan.treatments)
        return Pairs(planned, planned - sum(map(len, self.missing.values())))


class Blinded(Trial):
    """A trial that has not ended."""


@dataclass(frozen=True)
class Results(Trial):
    """A trial that has ended, with its `observations` by job, in the run order."""

    observations: Mapping[str, Observation]
    uptake: dict[str, Uptake]
    session_endings: dict[str, dict[str, int]]
    surroundings: Surroundings

    @cached_property
    def contrasts(self) -> list[ContrastResult]:
        return results_of(self.plan, self.progress, self.observations)


def unsealed_trial(resolved: ResolvedSuite, plan: RegisteredPlan) -> Blinded:
    title, question = resolved.suite.title or resolved.methodology.title, resolved.methodology.question
    earlier = earlier_versions(resolved.location, plan.suite, plan.version)
    return Blinded(plan, Progress(plan), None, None, title, question, earlier, resolved.isolation, [], [])


def sealed_trial(study: Study, suite_id: str, version: int) -> Blinded | Results:
    trial, observations, tallies = observed(study.location, suite_id, version)
    if concealed := concealed_blocks(trial.ledger.progress):
        trial, observations, tallies = observed(study.location, suite_id, version, concealed)
    seal, ledger, progress = trial.seal, trial.ledger, trial.ledger.progress
    isolation, earlier = _isolation(study, seal, tallies), earlier_versions(study.location, suite_id, version)
    known = trial.plan, progress, seal, ledger, seal.title, seal.question, earlier, isolation
    deviated = deviations(study, trial, tallies)
    caveats = design_caveats(study.location, trial) + run_caveats(progress, isolation, tallies)
    if not progress.finished:
        return Blinded(*known, deviated, caveats + blinded_caveats(tallies))
    endings = {arm: dict(sorted(tally.endings.items())) for arm, tally in tallies.items()}
    caveats += outcome_caveats(tallies)
    return Results(*known, deviated, caveats, observations, uptake_of(tallies), endings, surroundings_of(tallies))


def _isolation(study: Study, seal: Seal, tallies: Tallies) -> Isolation:
    """The jobs' sandbox and network. A seal before v3 bound neither, so its records and its suite must tell."""
    if seal.network is not None:
        return Isolation(seal.preflight.sandbox, seal.network)
    used = {name for tally in tallies.values() for name in tally.sandboxes if name}
    sandbox = "none" if "none" in used else min(used, default=seal.preflight.sandbox)
    if any(tally.open_network for tally in tallies.values()):
        return Isolation(sandbox, "open")
    suite = study.suite(seal.suite).value if seal.suite in study.suite_ids else None
    return Isolation(sandbox, (suite and suite.network) or ("limited" if used else "open"))


def observed(
    location: Location, suite_id: str, version: int, untallied: Collection[Block] = ()
) -> tuple[SealedTrial, dict[str, Observation], Tallies]:
    observations: dict[str, Observation] = {}
    tallies = Tallies()

    def take(record: Record) -> None:
        job = record.task, record.variant, record.repetition, record.stratum
        observations[record.id] = Observation(*job, record.values, record.reported_microusd)
        if (record.task, record.repetition) not in untallied:
            tallies.add(record)

    trial = open_trial(location, suite_id, version, take)
    for name, judged in trial.ledger.progress.judging.values.items():
        if name in observations:
            observations[name] = replace(observations[name], values={**observations[name].values, **judged})
    in_order = {job.id: observations[job.id] for job in trial.plan.order if job.id in observations}
    return trial, in_order, tallies.in_order(trial.plan.arms)


def due_look(location: Location, suite_id: str, version: int) -> Look:
    """The look that is due, taken from the records on disk, as `verify` will find it."""
    trial, observations, _ = observed(location, suite_id, version)
    progress = trial.ledger.progress
    return Look(progress.look, going_on(trial.plan, progress, observations, progress.look))


def earlier_versions(location: Location, suite_id: str, version: int) -> list[EarlierVersion]:
    return [_earlier(location, suite_id, each) for each in sealed_versions(location, suite_id) if each < version]


def _earlier(location: Location, suite_id: str, version: int) -> EarlierVersion:
    try:
        trial, observations, _ = observed(location, suite_id, version)
    except Refused:
        return EarlierVersion(version, "damaged", None, None)
    plan, progress = trial.plan, trial.ledger.progress
    results = results_of(plan, progress, observations) if progress.finished else []
    verdict = results[0].primary.verdict if len(results) == 1 else None
    conclusions = (
        {each.treatment: each.conclusions for each in results} if results[1:] or (results and plan.rule) else None
    )
    only = results[0].primary.tasks if results and plan.method.about == "these_tasks" else None
    return EarlierVersion(version, progress.status, plan.registration_digest, verdict, conclusions, only)
