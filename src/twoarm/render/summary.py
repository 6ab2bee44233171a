"""Summaries of a suite and of a study, as terminal text."""

from dataclasses import replace

from twoarm.analysis.overview import Overview, VersionCharge
from twoarm.analysis.pilot import Context, Pilot
from twoarm.analysis.registered import Results, Trial
from twoarm.analysis.suites import Summary, UnreadableSuite
from twoarm.core.errors import listing
from twoarm.core.money import dollars, to_usd
from twoarm.render.accounting import earlier_notes, status_words
from twoarm.render.outline import Outline, opening_text, sections_text
from twoarm.render.result import scope, trial_opening
from twoarm.render.summary_json import summary_json
from twoarm.render.text import blocks, bullets, paragraphs, table


def outline_of(summary: Summary) -> Outline:
    # A trial's short result needs none of the drawing that these import.
    from twoarm.render.pilot_outline import context_outline, pilot_outline
    from twoarm.render.report.trial_outline import trial_outline

    if isinstance(summary, Context):
        return context_outline(summary)
    return pilot_outline(summary) if isinstance(summary, Pilot) else trial_outline(summary)


def summary_text(summary: Summary | UnreadableSuite, *, full: bool = False, next_step: str | None = None) -> str:
    """A suite's short result, or with `full` all of it. `next_step` replaces its line "Next: ...", and "" drops it."""
    if isinstance(summary, UnreadableSuite):
        return "\n".join([f"{summary.suite} cannot be summarised:", *(f"  {each}" for each in summary.findings)])
    if isinstance(summary, Trial) and not full:
        opening, rest = trial_opening(summary), ""
    else:
        outline = outline_of(summary)
        opening, rest = outline.opening, sections_text(outline.sections if full else ())
    return blocks(opening_text(opening if next_step is None else replace(opening, next_step=next_step)), rest)


def overview_json(overview: Overview) -> list[dict[str, object]]:
    return [
        summary_json(summary) | {"protocol": overview.protocols.get(name), "protocol_state": overview.states.get(name)}
        for name, summary in overview.suites.items()
    ]


def overview_text(overview: Overview, *, full: bool = False) -> str:
    suites = [
        (f"Suite {name}, version {each.plan.version}\n" if isinstance(each, Trial) else "")
        + summary_text(each, full=full)
        for name, each in overview.suites.items()
    ] or ["There is no suite."]
    whole = blocks(
        bullets("Protocols", [_protocol(overview, suite) for suite in overview.protocols]),
        bullets("The protocols cannot be read", [str(each) for each in overview.protocol_findings]),
        _spend(overview.spent),
    )
    return f"\n\n{'-' * 40}\n\n".join([*suites, whole] if overview.suites or overview.spent else suites)


def _protocol(overview: Overview, suite: str) -> str:
    state, summary = overview.states[suite], overview.suites[suite]
    words = status_words(state)
    if state == "mismatch":
        words = "mismatch, since the suite's registration is not the one listed"
    elif isinstance(summary, Results):
        several = len(summary.contrasts) > 1
        words += "".join(
            f"; {f'{each.treatment}: ' * several}{listing(each.conclusions)}" for each in summary.contrasts
        )
        if (primary := summary.contrasts[0].primary).about == "these_tasks":
            words += f", {scope(primary)}"
    if isinstance(summary, Trial) and summary.earlier_versions:
        # A registration can outlast a change of arms or tasks, so one protocol may have had several tries.
        words += f" (version {summary.plan.version}; before it, {'; '.join(earlier_notes(summary.earlier_versions))})"
    return f"{overview.protocols[suite]} (suite {suite}): {words}"


def _spend(spent: list[VersionCharge]) -> str:
    charged, in_flight = sum(each.charged for each in spent), sum(each.in_flight for each in spent)
    sentences = [f"The study was charged {dollars(to_usd(charged))} in all, pilots and earlier versions included."]
    if in_flight:
        sentences.append(f"Attempts that have not ended may add {dollars(to_usd(in_flight))}.")
    if damaged := [_named(each) for each in spent if each.damaged]:
        sentences.append(f"It may be more, since not all can be read of {listing(damaged)}.")
    rows = [[_named(each), dollars(to_usd(each.charged))] for each in spent]
    return "\n".join([paragraphs(sentences), *([table(rows)] if rows[1:] else [])])


def _named(spent: VersionCharge) -> str:
    return f"{spent.suite} version {spent.version}{'' if spent.sealed else ' (no registration)'}"
