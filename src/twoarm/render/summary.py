"""Summaries as terminal text, in sentences that reports use too."""

from collections import defaultdict

from twoarm.findings import Finding, Json, counted, listing
from twoarm.money import dollars
from twoarm.render import comparison as figures
from twoarm.render.text import blocks, paragraph, table
from twoarm.render.verdict import explanation, headline

_MOST_PAIRS = 12
_FRESHNESS = {
    "no_evidence": "There are no records.",
    "incompatible": "The records are of another methodology version.",
    "current": "The records are current.",
    "stale": "The records are stale: their inputs have changed. Raise the suite's version to measure again.",
}


def summary_text(summary: Json) -> str:
    if "findings" in summary:
        return "\n".join(
            [f"{summary['suite']} cannot be summarised:", *(f"  {Finding(**f)}" for f in summary["findings"])]
        )
    return _registered(summary) if summary["registered"] else _unregistered(summary)


def _registered(summary: Json) -> str:
    arms, pairs = (summary["control"], summary["treatment"]), summary["pairs"]
    status = summary["status"].replace("_at_", " at its ").replace("_", " ")
    standing = (
        f"Suite {summary['suite']}, version {summary['version']}: {status}, {pairs['complete']:,} of "
        f"{pairs['planned']:,} pairs. {spend_sentence(summary)}"
    )
    secondary, strata = summary["secondary"], summary["strata"]
    measured = [each for each in secondary if each["outcome"] != "acceptance"]
    digests = [["Registration", summary["registration_digest"]], ["Journal head", summary["journal_head"]]]
    return blocks(
        "\n".join(map(paragraph, [headline(summary), *explanation(summary)])),
        _notes("Also note", [each["message"] for each in summary["caveats"]]),
        _notes("Deviations from the plan", [each["message"] for each in summary["deviations"]]),
        _comparisons("Secondary outcomes, for description only", secondary, "outcome", arms),
        "\n".join(paragraph(figures.totals(each, *arms), "  ") for each in measured if each["tasks"]),
        _comparisons("Strata, for description only", strata if len(strata) > 1 else [], "stratum", arms),
        _notes("Left out for want of a value", left_out_notes([summary["primary"], *secondary] if strata else [])),
        "\n".join(
            map(paragraph, [standing, *void_sentences(summary), *uptake_sentences(summary), *ending_sentences(summary)])
        ),
        _notes("Missing pairs", missing_notes(summary)),
        _notes("Earlier versions", earlier_notes(summary)),
        "\n".join(f"{name}: {value}" for name, value in digests if value),
    )


def _notes(title: str, notes: list[str]) -> str:
    return "\n".join([f"{title}:", *(paragraph(note, "  - ") for note in notes)]) if notes else ""


def _comparisons(title: str, found: list[Json], heading: str, arms: tuple[str, str]) -> str:
    return f"{title}:\n{table(figures.comparison_rows(found, heading, *arms))}" if found else ""


def left_out_notes(comparisons: list[Json]) -> list[str]:
    return [
        f"{each['outcome']}: {counted(each['pairs_left_out'], 'pair')}, "
        f"{counted(each['tasks_left_out'], 'whole task')}."
        for each in comparisons
        if each["pairs_left_out"] or each["tasks_left_out"]
    ]


def spend_sentence(summary: Json) -> str:
    spend = summary["spend"]
    text = f"Charged {dollars(spend['charged_usd'])}"
    if spend["ceiling_usd"] is not None:
        text += f" of a {dollars(spend['ceiling_usd'])} ceiling"
    if spend["reported_usd"] != spend["charged_usd"]:
        text += f"; agents reported {dollars(spend['reported_usd'])}, and an unknown cost counts as its cap"
    if spend["in_flight_usd"]:
        text += f"; attempts that have not ended may add {dollars(spend['in_flight_usd'])}"
    return f"{text}."


def void_sentences(summary: Json) -> list[str]:
    if not summary["void_causes"]:
        return []
    arms = listing(f"{number:,} in {arm}" for arm, number in summary["void_attempts"].items())
    causes = listing(f"{number:,} {cause}" for cause, number in summary["void_causes"].items())
    return [f"Void attempts, charged {dollars(summary['spend']['void_usd'])} and never scored: {arms} ({causes})."]


def uptake_sentences(summary: Json) -> list[str]:
    return [
        f"Uptake: {share['used']:,} of {counted(share['jobs'], 'job')} in {arm} showed use of it."
        for arm, share in (summary["uptake"] or {}).items()
    ]


def ending_sentences(summary: Json) -> list[str]:
    told = [
        f"{listing(f'{number:,} {ending}' for ending, number in unfinished)} in {arm}"
        for arm, endings in (summary["session_endings"] or {}).items()
        if (unfinished := [(ending, number) for ending, number in endings.items() if ending != "success"])
    ]
    return [f"Sessions that ended otherwise than in success: {'; '.join(told)}."] if told else []


def missing_notes(summary: Json) -> list[str]:
    lines = []
    for stratum, pairs in summary["missing"].items():
        by_reason = defaultdict(list)
        for pair in pairs:
            lacks = f" (lacks {pair['lacks'][0]})" if len(pair["lacks"]) == 1 else ""
            by_reason[pair["reason"]].append(f"{pair['task']} r{pair['repetition']}{lacks}")
        for reason, names in by_reason.items():
            told = f"{len(names):,} {'cut by the ceiling' if reason == 'ceiling' else reason}"
            lines.append(f"{stratum}: {told}" + ("" if reason == "pending" else f": {listing(names, _MOST_PAIRS)}"))
    return lines


def earlier_notes(summary: Json) -> list[str]:
    return [
        f"version {each['version']}: {listing(filter(None, [each['status'].replace('_', ' '), each['verdict']]))}"
        for each in summary["earlier_versions"]
    ]


def _unregistered(summary: Json) -> str:
    opening = f"Suite {summary['suite']}, version {summary['version']}, has no registration, and so no verdict."
    opening = " ".join([opening, *freshness_sentences(summary)])
    metrics = table(metric_rows(summary))
    if summary["kind"] == "context":
        return blocks(paragraph(opening), metrics)
    counts = [f"{number:,} {name.replace('_', ' ')}" for name, number in summary["pairs"].items() if number]
    lines = [accepted_sentence(summary), spend_sentence(summary), *stop_sentences(summary)]
    valid = (
        f"Pairs: {listing(counts)}. Over the valid ones, in which both jobs were accepted, {summary['treatment']} used "
        f"this much less than {summary['control']}:"
    )
    return blocks(
        paragraph(opening),
        "\n".join(map(paragraph, [*lines, *void_sentences(summary), *uptake_sentences(summary)])),
        _notes("Also note", [each["message"] for each in summary["caveats"]]),
        f"{paragraph(valid)}\n{metrics}",
        _notes("Publication thresholds not met", unmet_notes(summary)),
        _notes("Earlier versions", earlier_notes(summary)),
    )


def freshness_sentences(summary: Json) -> list[str]:
    """Freshness knows only `freshness_inputs`, so it must not vouch for records whose arms have changed."""
    changed = any(each["code"] == "arms_changed" for each in summary.get("caveats", ()))
    return [] if changed else [_FRESHNESS[summary["freshness"]]]


def accepted_sentence(summary: Json) -> str:
    shares = (f"{each['accepted']:,} of {each['jobs']:,} in {arm}" for arm, each in summary["accepted"].items())
    return f"Jobs accepted: {listing(shares)}."


def stop_sentences(summary: Json) -> list[str]:
    told = {"stopped_at_ceiling": ["It stopped at its ceiling."], "running": ["Some of its jobs have yet to run."]}
    return told.get(summary["status"], [])


def unmet_notes(summary: Json) -> list[str]:
    return [
        f"{each['threshold']} is {str(each['required']).lower()}; "
        f"found {'none' if each['found'] is None else each['found']}"
        for each in summary["unmet_thresholds"]
    ]


def metric_rows(summary: Json) -> list[list[str]]:
    return [["median", "n", "value", "interval"], *map(_metric, summary["metrics"].items())]


def _metric(named: tuple[str, Json]) -> list[str]:
    name, metric = named
    ends = metric.get("interval")
    interval = f"{ends[0]:.1%} to {ends[1]:.1%} ({figures.level(metric)})" if ends else figures.UNKNOWN
    return [
        name,
        f"{metric['n']:,}",
        figures.UNKNOWN if metric["value"] is None else f"{metric['value']:.1%}",
        interval,
    ]
