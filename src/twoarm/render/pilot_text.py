"""Suites with no registration in words, which reports use too."""

from collections.abc import Mapping, Sequence
from functools import partial

from twoarm.analysis.explanation import mean_of
from twoarm.analysis.observations import Observation
from twoarm.analysis.pilot import Context, Metric, Pilot, PilotContrast, unmet_thresholds
from twoarm.core.errors import counted, listing
from twoarm.core.money import dollars, finest
from twoarm.render import spend as told
from twoarm.render.numbers import UNKNOWN
from twoarm.render.text import blocks, bullets, paragraph, paragraphs, table
from twoarm.study.outcomes import ACCEPTANCE

FRESHNESS = {
    "no_evidence": "There are no records.",
    "incompatible": "The records are of another version of the suite or the methodology.",
    "current": "The records are current.",
    "stale": "The records are stale: their inputs have changed. Raise the suite's version to measure again.",
}
_OPENING = "Suite {}, version {}, has no registration, and so no verdict."
_VERBS = {
    "effective_token_reduction": ("used {} tokens", "used as many tokens", "fewer"),
    "cost_reduction": ("cost {}", "cost the same", "less"),
}
_MAX_TASKS = 60


def context_text(context: Context) -> str:
    opening = f"{_OPENING.format(context.suite, context.version)} {FRESHNESS[context.freshness]}"
    return blocks(paragraph(opening), table(metric_rows(context.metrics)))


def pilot_text(pilot: Pilot) -> str:
    lines = [accepted_sentence(pilot), told.spend_sentence(pilot.account), *stop_sentences(pilot)]
    lines += told.prepare_sentences(pilot.surroundings)
    return blocks(
        paragraph(" ".join([_OPENING.format(pilot.plan.suite, pilot.plan.version), *freshness_sentences(pilot)])),
        paragraphs([*lines, *told.void_sentences(pilot.account), *told.uptake_sentences(pilot.uptake)]),
        bullets("Also note", [each.message for each in (*pilot.caveats, *pilot.deviations)]),
        _by_task(pilot),
        *(_contrast_text(pilot, each) for each in pilot.contrasts),
        bullets("Earlier versions", told.earlier_notes(pilot.earlier_versions)),
    )


def _by_task(pilot: Pilot) -> str:
    arms = pilot.plan.arms
    jobs: dict[str, dict[str, list[Observation]]] = {task: {arm: [] for arm in arms} for task in pilot.resolved.tasks}
    for job in pilot.observations.values():
        jobs[job.task][job.arm].append(job)
    cell = partial(_task_cell, finest(mean_of(each, "spend") for of_arm in jobs.values() for each in of_arm.values()))
    rows = [[task, *map(cell, of_arm.values())] for task, of_arm in jobs.items() if any(of_arm.values())]
    if not rows:
        return ""
    rest = [f"  and {counted(len(rows) - _MAX_TASKS, 'more task')}"] * (len(rows) > _MAX_TASKS)
    shown = table([["task", *arms], *rows[:_MAX_TASKS]], left=len(arms) + 1)
    ran = [[job for each in of_arm.values() for job in each] for of_arm in jobs.values() if any(of_arm.values())]
    if unsolved := sum(not any(job.values[ACCEPTANCE.id] for job in each) for each in ran):
        rest.append(f"No job solved {counted(unsolved, 'task')}. See why with: twoarm review {pilot.plan.suite}")
    return "\n".join(["Jobs accepted by task, and what one cost on average:", shown, *rest])


def _task_cell(beside: float | None, jobs: Sequence[Observation]) -> str:
    accepted, cost = sum(bool(job.values[ACCEPTANCE.id]) for job in jobs), mean_of(jobs, "spend")
    return f"{accepted} of {len(jobs)}" + ("" if cost is None else f", {dollars(cost, beside)}") if jobs else "no job"


def _contrast_text(pilot: Pilot, contrast: PilotContrast) -> str:
    counts = [f"{number:,} {name.replace('_', ' ')}" for name, number in contrast.pairs.items() if number]
    treatment, control = contrast.treatment, pilot.plan.control
    pairs = f"Pairs of {control} and {treatment}: {listing(counts)}."
    if changes := [_change(metric, *_VERBS[name]) for name, metric in contrast.metrics.items() if metric.n]:
        valid = f"In the median valid pair, where both jobs were accepted, {treatment}:"
    else:
        valid = "Tokens and cost are compared over valid pairs, where both jobs were accepted, and none gives a figure."
    return blocks(
        "\n".join(filter(None, [paragraph(f"{pairs} {valid}"), paragraphs(changes, "  - ")])),
        bullets("Publication thresholds not met", unmet_notes(pilot, contrast)),
    )


def _change(metric: Metric, changed: str, same: str, less: str) -> str:
    """A metric is a reduction, so one below zero is a rise."""

    def size(reduction: float) -> str:
        return f"{abs(reduction):.1%} {less if reduction > 0 else 'more'}" if reduction else "no change"

    grounds = counted(metric.n, "pair")
    if metric.interval and any(metric.interval):
        low, high = metric.interval
        grounds += f"; {(metric.level or 0) * 100:g}% interval: {size(high)} to {size(low)}"
    return f"{changed.format(size(metric.value)) if metric.value else same} ({grounds})"


def freshness_sentences(pilot: Pilot) -> list[str]:
    """Freshness knows only `freshness_inputs`, so it must not vouch for records whose arms have changed."""
    return [] if any(each.code == "arms_changed" for each in pilot.caveats) else [FRESHNESS[pilot.freshness]]


def accepted_sentence(pilot: Pilot) -> str:
    shares = (f"{each.accepted:,} of {each.jobs:,} in {arm}" for arm, each in pilot.accepted.items())
    return f"Jobs accepted: {listing(shares)}."


def stop_sentences(pilot: Pilot) -> list[str]:
    words = {"stopped_at_ceiling": ["It stopped at its ceiling."], "running": ["Some of its jobs have yet to run."]}
    return words.get(pilot.ledger.progress.status, [])


def unmet_notes(pilot: Pilot, contrast: PilotContrast) -> list[str]:
    return [
        f"{each.threshold} is {str(each.required).lower()}; found {'none' if each.found is None else each.found}"
        for each in unmet_thresholds(pilot, contrast)
    ]


def metric_rows(metrics: Mapping[str, Metric]) -> list[list[str]]:
    return [["median", "n", "value", "interval"], *(_metric(*each) for each in metrics.items())]


def _metric(name: str, metric: Metric) -> list[str]:
    ends = metric.interval
    interval = f"{ends[0]:.1%} to {ends[1]:.1%} ({(metric.level or 0) * 100:g}%)" if ends else UNKNOWN
    return [name, f"{metric.n:,}", UNKNOWN if metric.value is None else f"{metric.value:.1%}", interval]
