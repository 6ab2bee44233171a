"""The one verdict, and whether it would survive the worst reading of what was lost."""

from twoarm.findings import Json
from twoarm.money import to_usd
from twoarm.results.trial_data import TrialData
from twoarm.study.outcomes import Outcome

FAVOURABLE, UNFAVOURABLE, INCONCLUSIVE = "favourable", "unfavourable", "inconclusive"


def primary_result(data: TrialData) -> Json:
    outcome = data.seal.outcomes("primary")[0]
    found = data.compared(outcome, data.pairs.values(), tested=True)
    verdict = _verdict(found, data.seal.alpha)
    return found | {"verdict": verdict, "sensitivity": _sensitivity(data, outcome, verdict)}


def _verdict(found: Json, alpha: float) -> str:
    if found["p_value"] is None or found["p_value"] > alpha:
        return INCONCLUSIVE
    return FAVOURABLE if (found["difference"] > 0) == (found["better"] == "higher") else UNFAVOURABLE


def _worst_acceptance(data: TrialData, winner: str) -> dict[str, float]:
    """A retry gives a job a second chance and a skip removes it, so each such job is scored against the winner."""
    progress = data.progress
    doubtful = {void["job"] for void in progress.voids if void["charged_microusd"]}
    doubtful |= {job.id for job in progress.order if job.pair in progress.skipped and job.id not in progress.recorded}
    return {name: float(progress.job(name).variant != winner) for name in doubtful}


def _caps_for_unknown_spend(data: TrialData) -> dict[str, float]:
    """The jobs that leave no cost are often the costliest: those that were killed."""
    unknown = (name for name, values in data.values.items() if values["spend"] is None)
    return {name: to_usd(data.progress.caps[data.progress.job(name).task]) for name in unknown}


def _sensitivity(data: TrialData, outcome: Outcome, verdict: str) -> Json | None:
    if verdict == INCONCLUSIVE:
        return None
    if outcome.binary:
        doubtful = _worst_acceptance(data, winner=data.seal.arms[verdict == FAVOURABLE])
    else:
        doubtful = _caps_for_unknown_spend(data) if outcome.id == "spend" else {}
    if not doubtful:
        return None
    worst = {name: {outcome.id: value} for name, value in doubtful.items()}
    found = data.compared(outcome, data.pairs_of({**data.values, **worst}).values(), tested=True)
    then = _verdict(found, data.seal.alpha)
    figures = {key: found[key] for key in ("difference", "p_value")}
    return {"jobs": len(doubtful), **figures, "verdict": then, "survives": then == verdict}
