"""Summaries as `twoarm-summary/v1` documents."""

from dataclasses import dataclass

from twoarm.analysis.pilot import Context, Pilot, unmet_thresholds
from twoarm.analysis.progress import Note
from twoarm.analysis.registered import Results, Trial
from twoarm.analysis.suites import Summary, UnreadableSuite
from twoarm.analysis.tallies import Surroundings
from twoarm.core.documents import Json, as_json
from twoarm.trial.plan import Plan


@dataclass(frozen=True)
class _NoResult:
    treatment: str | None
    primary: None = None
    secondary: tuple[()] = ()
    strata: tuple[()] = ()
    decision: None = None


def summary_json(summary: Summary | UnreadableSuite, halt: Note | None = None) -> Json:
    """A suite's document, with the `halt` of the run that it closes."""
    if isinstance(summary, UnreadableSuite):
        body = vars(summary)
    elif isinstance(summary, Context):
        body = {"suite": summary.suite, "version": summary.version, "registered": False, "kind": "context"}
        metrics = {name: {"value": each.value, "n": each.n} for name, each in summary.metrics.items()}
        body |= {"freshness": summary.freshness, "metrics": metrics}
    else:
        body = _pilot(summary) if isinstance(summary, Pilot) else _trial(summary)
    document: Json = as_json({"schema": "twoarm-summary/v1", **body} | ({"halt": halt} if halt else {}))
    return document


def _arms(plan: Plan) -> Json:
    return {"suite": plan.suite, "version": plan.version, "control": plan.control, "treatments": plan.treatments}


def _trial(trial: Trial) -> Json:
    results = trial if isinstance(trial, Results) else None
    contrasts = results.contrasts if results else [_NoResult(each) for each in trial.plan.treatments]
    return {
        **_arms(trial.plan),
        "registered": True,
        "registration_digest": trial.plan.registration_digest,
        "plan_digest": trial.plan_digest,
        "status": trial.status,
        "isolation": trial.isolation._asdict(),
        **vars(trial.account),
        "pairs": trial.pairs,
        "missing": trial.missing,
        **vars(contrasts[0] if len(contrasts) == 1 else _NoResult(None)),
        "contrasts": contrasts,
        "uptake": results and results.uptake,
        "session_endings": results and results.session_endings,
        **(vars(results.surroundings) if results else dict.fromkeys(Surroundings.__annotations__)),
        "deviations": trial.deviations,
        "caveats": trial.caveats,
        "earlier_versions": trial.earlier_versions,
        "earlier_tries": [*(trial.seal.earlier_tries if trial.seal else ()), *trial.progress.later_tries],
        "journal_head": trial.journal_head,
    }


def _pilot(pilot: Pilot) -> Json:
    contrasts = [vars(each) | {"unmet_thresholds": unmet_thresholds(pilot, each)} for each in pilot.contrasts]
    return {
        **_arms(pilot.plan),
        "registered": False,
        "kind": "live",
        "status": pilot.progress.status,
        "freshness": pilot.freshness,
        "isolation": pilot.isolation._asdict(),
        **vars(pilot.account),
        **(contrasts[0] if len(contrasts) == 1 else dict.fromkeys(contrasts[0])),
        "contrasts": contrasts,
        "accepted": pilot.accepted,
        "uptake": pilot.uptake,
        **vars(pilot.surroundings),
        "deviations": pilot.deviations,
        "caveats": pilot.caveats,
        "earlier_versions": pilot.earlier_versions,
    }
