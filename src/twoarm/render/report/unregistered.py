"""The report of a suite with no registration: its figures, and no verdict."""

from twoarm.findings import Json, counted
from twoarm.render import summary as told
from twoarm.render.report import parts
from twoarm.render.report.figures.intervals import reductions_drawing
from twoarm.render.report.outline import Block, Figure, Folded, Paragraph, Report, Table, notes, paragraph, sections
from twoarm.results.dossier import Dossier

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
    metrics = Table(told.metric_rows(summary))
    found: list[tuple[str, list[Block]]] = [
        ("The reduction", [Paragraph("The share of candidate tokens that was not selected, over the seeds."), metrics])
    ]
    if dossier.results:
        arms = summary["control"], summary["treatment"]
        unmet = told.unmet_notes(summary)
        limits = [
            *notes("Publication thresholds not met", unmet),
            *notes("Earlier versions", told.earlier_notes(summary)),
        ]
        found = [
            ("The reductions", [*_reductions(summary), metrics]),
            ("Task by task", parts.task_blocks(dossier.results, arms)),
            ("From plan to analysis", _pairs(summary)),
            ("Spend", paragraph([told.spend_sentence(summary), *told.stop_sentences(summary)])),
            ("Limits", limits),
        ]
    return Report(
        title=dossier.title or f"Suite {summary['suite']}",
        kind=f"Not pre-registered: suite {summary['suite']}, version {summary['version']}",
        question=dossier.question,
        answer="This suite has no registration, and so no verdict.",
        grounds=[*told.freshness_sentences(summary), *_warnings(summary)],
        sections=sections(*found),
    )


def _warnings(summary: Json) -> list[str]:
    warnings = [each["message"] for each in summary.get("caveats", ())]
    if unmet := summary.get("unmet_thresholds"):
        warnings.append(f"It misses {len(unmet):,} of its study's thresholds for publishing, which are listed below.")
    return warnings


def _reductions(summary: Json) -> list[Block]:
    opening = Paragraph(
        f"How much less {summary['treatment']} used than {summary['control']}: the median over valid pairs, in which "
        "both jobs were accepted. It says nothing of pairs in which a job failed."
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
    return [
        Paragraph(f"A pair is one task, run once in each arm. The suite has {counted(pairs['planned'], 'pair')}."),
        Table([["status", "meaning", "pairs"], *counts], left=2),
        *([each] if lost else []),
        *paragraph([told.accepted_sentence(summary), *told.void_sentences(summary), *told.uptake_sentences(summary)]),
    ]
