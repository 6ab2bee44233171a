"""How planned designs are likely to end, as terminal text."""

from statistics import fmean

from twoarm.findings import counted
from twoarm.money import dollars
from twoarm.planning.answer import Advice, Prospect, Registered, Sized
from twoarm.render.text import paragraph, table
from twoarm.stats.models import MOST_TASKS
from twoarm.stats.rounding import chance_text

_ENDINGS = {
    "better": "adopt: better",
    "cheaper_and_no_worse": "adopt: cheaper and no worse",
    "not_worth_it": "reject: not worth it",
    "worse": "reject: worse",
    "undecided": "undecided",
}


def shape(design: Sized | Registered) -> str:
    tasks = f"more than {counted(MOST_TASKS, 'task')}" if design.tasks is None else counted(design.tasks, "task")
    text = f"{tasks} x {counted(design.repetitions, 'repetition')}"
    return f"{text} with {design.looks} looks" if isinstance(design, Sized) and design.looks > 1 else text


def endings(plan: Advice) -> str:
    if not plan.prospects:
        return ""
    rows = [["if the truth is", *map(_truth, plan.prospects)]]
    for ending, label in _ENDINGS.items():
        if ending in plan.prospects[0].chances:
            rows.append([label, *(chance_text(each.chances[ending]) for each in plan.prospects)])
    rows.append(["expected jobs", *(f"{each.jobs:,.0f}" for each in plan.prospects)])
    if plan.job_cost_usd is not None:
        rows.append(["expected cost", *(dollars(each.cost_usd or 0) for each in plan.prospects)])
    lead = "How it would end" if plan.treatments == 1 else f"How each of the {plan.treatments} treatments would end"
    if plan.test != "score":
        lead = f"The sign-flip test gives no decision; to plan for the one that does, add --test score. {lead} then"
    rule, terms = plan.decision, "no decision block"
    if rule:
        terms = f"a margin of {_points(rule.margin)} and a saving of {_percent(rule.saving)}"
    return f"{paragraph(f'{lead}, with {terms}:')}\n{table(rows)}"


def expected_cost(design: Sized) -> str:
    return dollars(fmean(each.cost_usd or 0 for each in design.prospects))


def more_tasks(plan: Advice) -> str:
    if (more := plan.with_more_tasks) is None or more.cost_usd is None:
        return ""
    if plan.advice.instead and more.cost_usd > (plan.budget_usd or 0):
        # The advice has priced a larger design already.
        return ""
    if more.cost_usd <= (plan.budget_usd or 0):
        lead = f"More tasks would buy more: the same budget pays for {shape(more)}, which"
    else:
        lead = f"More tasks need a larger budget: {shape(more)} would cost up to {dollars(more.cost_usd)} in all, and"
    return f"{lead} would decide rightly {chance_text(more.right)} of the time, against {chance_text(plan.right)}."


def cautions(plan: Advice) -> str:
    """Where the score test behaves against a planner's intuition."""
    if plan.test != "score" or plan.tasks is None:
        return ""
    if plan.about == "these_tasks":
        alone = (
            "With one repetition, these_tasks gains nothing over similar_tasks, and with few tasks it is the weaker."
        )
        return alone if plan.repetitions == 1 else ""
    gain = plan.prospects[-1].effect
    if gain <= 0 or plan.tasks * gain >= plan.fewest_tasks:
        return ""
    return (
        f"A verdict on similar tasks needs a net gain of about {counted(plan.fewest_tasks, 'whole task')}, and "
        f"{_points(gain)} of {counted(plan.tasks, 'task')} is {plan.tasks * gain:.2g}. That takes luck, so more "
        "repetitions can lower the power. Add tasks, or see --about these_tasks."
    )


def _truth(prospect: Prospect) -> str:
    if prospect.bill:
        return f"{_percent(-prospect.bill)} cheaper" + (f", {_points(prospect.effect)}" if prospect.effect else "")
    return f"+{_points(prospect.effect)}" if prospect.effect else "no effect"


def _points(share: float) -> str:
    return f"{share * 100:.3g} points"


def _percent(share: float) -> str:
    return f"{share * 100:.3g}%"
