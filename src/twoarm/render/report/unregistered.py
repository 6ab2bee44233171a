"""The report of a suite with no registration: its figures, and no verdict."""

from twoarm.analysis.dossier import Dossier
from twoarm.findings import Json, counted, listing
from twoarm.render import summary as told
from twoarm.render.report import parts
from twoarm.render.report.figures.intervals import reductions_drawing
from twoarm.render.report.outline import Block, Figure, Folded, Paragraph, Report, Table, notes, paragraph, sections

_STATUSES = {
    "valid": "both jobs were accepted, and both reported their tokens",
    "missing": "a job has no record",
    "excluded": "the methodology excludes a job",
    "incomparable": "the jobs ran under different conditions",
    "both_failed": "neither job was accepted",
    "control_failed": "only the treatment's job was accepted",
    "treatment_failed": "only the control's job was accepted",
    "usage_unavailable": "a job reported no tokens",
}


def unregistered_report(dossier: Dossier) -> Report:
    summary = dossier.summary
    metrics = Table([["median", "n", "value", "interval"], *map(told._metric, summary["metrics"].items())])
    found: list[tuple[str, list[Block]]] = [
        ("The reduction", [Paragraph("The share of candidate tokens that was not selected, over the seeds."), metrics])
    ]
    if dossier.results:
        arms = summary["control"], summary["treatment"]
        unmet = [
            f"{each['threshold']} is {str(each['required']).lower()}; found {each['found']}"
            for each in summary["unmet_thresholds"]
        ]
        limits = [*notes("Publication thresholds not met", unmet), *notes("Earlier versions", told._earlier(summary))]
        found = [
            ("The reductions", [*_reductions(summary), metrics]),
            ("Task by task", parts.task_blocks(dossier.results, arms)),
            ("From plan to analysis", _pairs(summary)),
            ("Spend", paragraph([told._spend(summary)])),
            ("Limits", limits),
        ]
    return Report(
        title=dossier.title or f"Suite {summary['suite']}",
        kind=f"Not pre-registered: suite {summary['suite']}, version {summary['version']}",
        question=dossier.question,
        answer="This suite has no registration, and so no verdict.",
        grounds=[told._FRESHNESS[summary["freshness"]], *(each["message"] for each in summary.get("caveats", ()))],
        sections=sections(*found),
    )


def _reductions(summary: Json) -> list[Block]:
    opening = Paragraph(
        f"How much less {summary['treatment']} used than {summary['control']}: the median over valid pairs, in which "
        "both jobs were accepted. It says nothing of the tasks that either arm failed."
    )
    known = {name: metric for name, metric in summary["metrics"].items() if metric["value"] is not None}
    caption = f"A dot is a median, and a bar its interval. Right of zero, {summary['treatment']} used less."
    return [opening, *([Figure("effect", reductions_drawing(known), caption)] if known else [])]


def _pairs(summary: Json) -> list[Block]:
    pairs, lost = summary["pairs"], summary["not_valid"]
    counts = [[name.replace("_", " "), why, f"{pairs[name]:,}"] for name, why in _STATUSES.items() if pairs[name]]
    rows = [[pair["task"], pair["status"].replace("_", " "), str(pair["repetition"])] for pair in lost]
    each = Folded(
        f"Table of the {counted(len(lost), 'pair')} left out", Table([["task", "status", "repetition"], *rows], 2)
    )
    accepted = listing(
        f"{each['accepted']:,} of {each['jobs']:,} in {arm}" for arm, each in summary["accepted"].items()
    )
    return [
        Paragraph(f"A pair is one task, run once in each arm. The suite has {counted(pairs['planned'], 'pair')}."),
        Table([["status", "meaning", "pairs"], *counts], left=2),
        *([each] if lost else []),
        *paragraph([f"Jobs accepted: {accepted}.", *told._voids(summary), *told._uptake(summary)]),
    ]
