"""The sections that open a report: the decision, the treatments side by side, and the path through the looks."""

from twoarm.analysis.decision import ContrastResult, Decided, decided
from twoarm.analysis.registered import Results
from twoarm.analysis.verdict import Evidence, Primary, primary_of
from twoarm.render import numbers as words
from twoarm.render.report.charts import IntervalRow, plane_drawing, rows_drawing
from twoarm.render.report.outline import Block, Figure, Paragraph, Table
from twoarm.render.result import scope
from twoarm.stats.decision_table import CHEAPER, NOT_WORTH_IT
from twoarm.trial.plan import RegisteredPlan

_STYLES = {"favourable": "adopt", "unfavourable": "reject", "inconclusive": "undecided"}
_Line = tuple[str, Primary, Decided | None]


def decision_blocks(plan: RegisteredPlan, result: ContrastResult) -> list[Block]:
    primary, decision, rule = result.primary, result.decision, plan.rule
    if not decision or not rule or primary.difference is None:
        return []
    margin, saving, bill = (
        f"{rule.margin * 100:g} points",
        f"{rule.saving * 100:g}%",
        decision.bill_at_worst or decision.bill,
    )
    caption = (
        f"The dot is how {result.treatment} differs from {plan.control} {scope(primary)}, and the bars are its "
        f"{words.level(primary)} intervals. The dashed lines are the registered margin of {margin} and the saving of "
        f"{saving}. With bars short enough, a dot in the red is rejected and one in the green adopted; "
        "in the grey it can be either, by which lines its bars clear."
    )
    if bill.difference is None:
        caption += " No bill could be compared, so the dot's height means nothing."
    rules = {
        "worse": ["Reject", "wholly below 0", "any"],
        "better": ["Adopt", "wholly above 0", "any"],
        "cheaper_and_no_worse": ["Adopt", f"wholly above -{margin}", "wholly below 0"],
        "not_worth_it": ["Reject", f"wholly below +{margin}", f"wholly above -{saving}"],
        None: ["Undecided", "otherwise", ""],
    }
    conditions, basis = "", plan.method.basis(primary.control or 0, decision.pairs)
    if plan.method.version > 1:
        least = rule.least
        conditions = (
            f" The two with the margin need the control to solve {least.control_rate * 100:g}% or more, and adopting "
            f"for the bill needs {least.pairs:,} pairs."
        )
    blocked = [row for row in (CHEAPER, NOT_WORTH_IT) if rule.unmet(row, basis)]
    if blocked:
        caption += " Where this trial lacks what a row needs, the shading leaves that row out."
    rows = [[*row, "← this trial" * (reason == decision.reason)] for reason, row in rules.items()]
    return [
        Figure("decision", plane_drawing(rule, primary, bill, result.treatment, blocked), caption),
        Paragraph(f"The plan takes the first of these rows that fits.{conditions}"),
        Table([["decision", "acceptance interval", "bill interval", ""], *rows], left=4),
    ]


def treatments_blocks(trial: Results) -> list[Block]:
    if len(trial.contrasts) < 2:
        return []
    caption = (
        f"Each treatment against {trial.plan.control}, {scope(trial.contrasts[0].primary)}. Alpha is shared among the "
        f"{len(trial.contrasts)}, so their intervals hold together. They do not rank the treatments among themselves."
    )
    lines = [(each.treatment, each.primary, each.decision) for each in trial.contrasts]
    return _rows_figure("treatments", trial.plan, lines, caption)


def looks_blocks(trial: Results, result: ContrastResult) -> list[Block]:
    plan, looks = trial.plan, len(trial.progress.barriers)
    if looks < 2:
        return []
    lines = []
    for look in range(1, result.primary.look + 1):
        evidence = Evidence(plan, trial.progress, trial.observations, result.treatment, look)
        name = f"Look {look} of {looks}, {sum(len(task.control) for task in evidence.tasks):,} pairs"
        lines.append((name, primary_of(evidence), decided(evidence, plan.rule) if plan.rule else None))
    caption = (
        f"What each look saw, {scope(result.primary)}. An early look has a stricter level, so that together they "
        "spend no more than alpha. Until the end, only whether to go on was shown."
    )
    return _rows_figure("looks", plan, lines, caption)


def _rows_figure(name: str, plan: RegisteredPlan, lines: list[_Line], caption: str) -> list[Block]:
    rule, primary, bills = plan.rule, [], []
    for label, found, decision in lines:
        note, style = (decision.action, decision.action) if decision else (found.verdict, _STYLES[found.verdict])
        primary.append(IntervalRow(label, f"{words.change(found.of, found.difference)}: {note}", style, found))
        if decision:
            bills.append(
                IntervalRow(label, words.change(decision.bill.of, decision.bill.difference), "undecided", decision.bill)
            )
    panels = [
        (f"Difference in {plan.primary.id}", primary, [-rule.margin, rule.margin] if rule else []),
        ("Change in the bill", bills, [-rule.saving] if rule else []),
    ]
    drawing = rows_drawing(panels, "; ".join(f"{row.name}: {row.note}" for row in primary) + ".")
    dashed = " Dashed lines are the registered margin and saving." if rule else ""
    return [Figure(name, drawing, caption + dashed)] if drawing.shapes else []
