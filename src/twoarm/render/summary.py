"""Summaries of a suite and of a study, as terminal text."""

from collections.abc import Sequence

from twoarm.analysis.comparison import Comparison
from twoarm.analysis.decision import ContrastResult
from twoarm.analysis.overview import Overview, Spent
from twoarm.analysis.pilot import Context, Pilot
from twoarm.analysis.registered import Results, Trial
from twoarm.analysis.suites import Summary, UnreadableSuite
from twoarm.core.errors import listing
from twoarm.core.money import dollars, to_usd
from twoarm.render import numbers as figures
from twoarm.render import spend as told
from twoarm.render.pilot_text import context_text, pilot_text
from twoarm.render.result import answers, scope
from twoarm.render.spend import earlier_notes, status_words
from twoarm.render.summary_json import summary_json
from twoarm.render.text import blocks, bullets, paragraphs, table
from twoarm.trial.order import Contrast


def summary_text(summary: Summary | UnreadableSuite) -> str:
    if isinstance(summary, UnreadableSuite):
        return "\n".join([f"{summary.suite} cannot be summarised:", *(f"  {each}" for each in summary.findings)])
    if isinstance(summary, Context):
        return context_text(summary)
    return pilot_text(summary) if isinstance(summary, Pilot) else _trial_text(summary)


def _trial_text(trial: Trial) -> str:
    plan, pairs = trial.plan, trial.pairs
    status = "paused at its ceiling" if trial.progress.paused else told.status_words(trial.status)
    standing = (
        f"Suite {plan.suite}, version {plan.version}: {status}, {pairs.complete:,} of "
        f"{pairs.planned:,} pairs. {told.spend_sentence(trial.account)}"
    )
    digests = {
        "Registration": plan.registration_digest,
        "Plan digest": trial.plan_digest,
        "Journal head": trial.journal_head,
    }
    return blocks(
        _answers(answers(trial)),
        bullets("Also note", [each.message for each in trial.caveats]),
        bullets("Deviations from the plan", [each.message for each in trial.deviations]),
        *(_details(trial, each) for each in (trial.contrasts if isinstance(trial, Results) else ())),
        paragraphs([standing, *told.flow_sentences(trial)]),
        bullets("Missing pairs", told.missing_notes(trial)),
        bullets("Earlier versions", told.earlier_notes(trial.earlier_versions)),
        "\n".join(f"{name}: {value}" for name, value in digests.items() if value),
    )


def _answers(each_one: list[list[str]]) -> str:
    """Every treatment's answer comes first, on a line of its own however long."""
    heads, grounds = "\n".join(each[0] for each in each_one), [paragraphs(each[1:]) for each in each_one]
    return blocks(heads, *grounds) if each_one[1:] else f"{heads}\n{grounds[0]}".strip()


def _details(trial: Trial, result: ContrastResult) -> str:
    arms, secondary = Contrast(trial.plan.control, result.treatment), result.secondary
    whose = f" of {result.treatment}" if trial.plan.treatments[1:] else ""
    return blocks(
        _comparisons(f"Secondary outcomes{whose}", secondary, "outcome", arms),
        paragraphs(figures.totals_of(secondary, arms), "  "),
        _comparisons(f"Strata{whose}", result.strata if len(result.strata) > 1 else [], "stratum", arms),
        bullets("Left out for want of a value", told.left_out_notes([result.primary, *secondary])),
    )


def _comparisons(title: str, found: Sequence[Comparison], heading: str, arms: Contrast) -> str:
    return f"{title}, for description only:\n{table(figures.comparison_rows(found, heading, *arms))}" if found else ""


def overview_json(overview: Overview) -> list[dict[str, object]]:
    return [
        summary_json(summary) | {"protocol": overview.protocols.get(name), "protocol_state": overview.states.get(name)}
        for name, summary in overview.suites.items()
    ]


def overview_text(overview: Overview) -> str:
    suites = [summary_text(each) for each in overview.suites.values()] or ["There is no suite."]
    whole = blocks(
        bullets("Protocols", [_protocol(overview, suite) for suite in overview.protocols]),
        bullets("The protocols cannot be read", [str(each) for each in overview.protocol_findings]),
        _spend(overview.spent),
    )
    return f"\n\n{'-' * 40}\n\n".join([*suites, whole] if overview.suites or overview.spent else suites)


def _protocol(overview: Overview, suite: str) -> str:
    state, summary = overview.states[suite], overview.suites[suite]
    told = status_words(state)
    if state == "mismatch":
        told = "mismatch, since the suite's registration is not the one listed"
    elif isinstance(summary, Results):
        several = len(summary.contrasts) > 1
        told += "".join(f"; {f'{each.treatment}: ' * several}{listing(each.conclusions)}" for each in summary.contrasts)
        if (primary := summary.contrasts[0].primary).about == "these_tasks":
            told += f", {scope(primary)}"
    if isinstance(summary, Trial) and summary.earlier_versions:
        # A registration can outlast a change of arms or tasks, so one protocol may have had several tries.
        told += f" (version {summary.plan.version}; before it, {'; '.join(earlier_notes(summary.earlier_versions))})"
    return f"{overview.protocols[suite]} (suite {suite}): {told}"


def _spend(spent: list[Spent]) -> str:
    charged, in_flight = sum(each.charged for each in spent), sum(each.in_flight for each in spent)
    sentences = [f"The study was charged {dollars(to_usd(charged))} in all, pilots and earlier versions included."]
    if in_flight:
        sentences.append(f"Attempts that have not ended may add {dollars(to_usd(in_flight))}.")
    if damaged := [_named(each) for each in spent if each.damaged]:
        sentences.append(f"It may be more, since not all can be read of {listing(damaged)}.")
    rows = [[_named(each), dollars(to_usd(each.charged))] for each in spent]
    return "\n".join([paragraphs(sentences), *([table(rows)] if rows[1:] else [])])


def _named(spent: Spent) -> str:
    return f"{spent.suite} version {spent.version}{'' if spent.sealed else ' (no registration)'}"
