"""How a finished trial went, job by job."""

from collections import Counter
from dataclasses import dataclass

from twoarm.analysis.registered import Results
from twoarm.core.money import to_usd
from twoarm.trial.events import Judged, Recorded, Voided
from twoarm.trial.order import Contrast


@dataclass(frozen=True)
class ArmFlow:
    """What became of an arm's planned jobs. `lost` counts by reason; `unpaired` ones have no partner."""

    arm: str
    void_attempts: int
    lost: Counter[str]
    recorded: int
    unpaired: int


@dataclass(frozen=True)
class Charge:
    """All that one job's attempts cost."""

    arm: str
    usd: float
    voided: bool


def flows(results: Results, contrast: Contrast) -> list[ArmFlow]:
    incomplete = [
        pair for pairs in results.missing.values() for pair in pairs if pair.treatment in (None, contrast.treatment)
    ]
    planned, voids = results.plan.block_count, results.account.void_attempts
    lost = {arm: Counter(pair.reason for pair in incomplete if arm in pair.lacks) for arm in contrast}
    for counts in lost.values():
        # Both arms list the same reasons, so that they can stand side by side.
        counts.update(dict.fromkeys((pair.reason for pair in incomplete), 0))
    return [
        ArmFlow(arm, voids[arm], lost[arm], planned - lost[arm].total(), len(incomplete) - lost[arm].total())
        for arm in contrast
    ]


def charges(results: Results) -> list[Charge]:
    """Each job's charge in the run order, up to the last job that was launched."""
    charged: Counter[str] = Counter()
    for entry in results.ledger.journal.entries if results.ledger else ():
        if isinstance(entry, Recorded | Voided | Judged):
            charged[entry.job] += entry.charged_microusd
    voided = {void.job for void in results.progress.voids}
    launched = results.plan.order[: 1 + max((results.progress.position[job] for job in charged), default=-1)]
    return [Charge(job.variant, to_usd(charged[job.id]), job.id in voided) for job in launched]
