"""Summaries as terminal text."""

from collections.abc import Sequence

from twoarm.plans.order import Contrast
from twoarm.render import comparison as figures
from twoarm.render import standing as told
from twoarm.render.pilot import context_text, pilot_text
from twoarm.render.text import blocks, bullets, paragraphs, table
from twoarm.render.verdict import answers
from twoarm.results.comparison import Comparison
from twoarm.results.context import Context
from twoarm.results.contrasts import ContrastResult
from twoarm.results.pilot import Pilot
from twoarm.results.suites import Summary, Unreadable
from twoarm.results.trial import Results, Trial


def summary_text(summary: Summary | Unreadable) -> str:
    if isinstance(summary, Unreadable):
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
        paragraphs([standing, *told.course_sentences(trial)]),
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
