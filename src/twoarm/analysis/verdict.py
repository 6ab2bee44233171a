"""The one verdict, and whether it would survive the worst reading of what was lost."""

from twoarm.analysis.trial_data import TrialData
from twoarm.findings import Json
from twoarm.study.outcomes import Outcome

VERDICTS = FAVOURABLE, UNFAVOURABLE, INCONCLUSIVE = "favourable", "unfavourable", "inconclusive"


def primary_result(data: TrialData) -> Json:
    outcome = data.seal.outcomes("primary")[0]
    found = data.compared(outcome, data.pairs.values(), tested=True)
    verdict = _verdict(found, data.seal.alpha)
    return found | {"verdict": verdict, "sensitivity": _sensitivity(data, outcome, verdict)}


def _verdict(found: Json, alpha: float) -> str:
    if found["p_value"] is None or found["p_value"] > alpha:
        return INCONCLUSIVE
    return FAVOURABLE if (found["difference"] > 0) == (found["better"] == "higher") else UNFAVOURABLE


def _sensitivity(data: TrialData, outcome: Outcome, verdict: str) -> Json | None:
    """A retry gives a job a second chance and a skip removes it, so each such job is scored against the winner."""
    progress = data.progress
    doubtful = {void["job"] for void in progress.voids if void["charged_microusd"]}
    doubtful |= {job.id for job in progress.order if job.pair in progress.skipped and job.id not in progress.recorded}
    if not outcome.binary or verdict == INCONCLUSIVE or not doubtful:
        return None
    winner = data.seal.arms[verdict == FAVOURABLE]
    worst = {name: {outcome.id: float(progress.job(name).variant != winner)} for name in doubtful}
    found = data.compared(outcome, data.pairs_of({**data.values, **worst}).values(), tested=True)
    then = _verdict(found, data.seal.alpha)
    figures = {key: found[key] for key in ("difference", "p_value")}
    return {"jobs": len(doubtful), **figures, "verdict": then, "survives": then == verdict}
