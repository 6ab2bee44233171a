"""The sections that open a report: the decision, the treatments side by side, and the path through the looks."""

from twoarm.analysis.comparison import Comparison
from twoarm.analysis.decision import ContrastResult, Decided, decision_of
from twoarm.analysis.registered import Results
from twoarm.analysis.verdict import Evidence, Primary, primary_of
from twoarm.core.errors import counted
from twoarm.core.money import dollars
from twoarm.render import numbers
from twoarm.render.outline import Block, Figure, Paragraph, Table, paragraph
from twoarm.render.report.charts import IntervalRow, plane_drawing, rows_drawing
from twoarm.render.result import TONES, scope
from twoarm.stats.decision_table import CHEAPER, NOT_WORTH_IT, Rule
from twoarm.study.outcomes import BILL
from twoarm.trial.plan import RegisteredPlan

# A row of a figure: its name, its conclusion, the primary outcome, and the bill if the plan decides on it.
_Row = tuple[str, str, Primary, Comparison | None]


def decision_blocks(plan: RegisteredPlan, result: ContrastResult) -> list[Block]:
    primary, decision, rule = result.primary, result.decision, plan.rule
    if not decision or not rule or primary.difference is None:
        return []
    margin, saving = f"{rule.margin * 100:g} points", f"{rule.saving * 100:g}%"
    bill = decision.bill_at_worst or decision.bill
    caption = (
        f"The dot is how {result.treatment} differs from {plan.control}, and the bars are its {numbers.level(primary)} "
        f"intervals. The dashed lines are the margin of {margin} and the saving of {saving}. The colours show what a "
        "dot would get if its bars were short: red is rejected, green adopted, and grey either."
    )
    if decision.action == "undecided":
        caption += f" This trial is undecided whatever the colour under its dot{_crossings(rule, primary, bill)}."
    if decision.bill_at_worst:
        caption += " The bill is drawn with unknown costs set against the decision."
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
        caption += " The colours leave out each row below whose conditions this trial does not meet."
    rows = [[*row, "← this trial" * (reason == decision.reason)] for reason, row in rules.items()]
    return [
        Figure("decision", plane_drawing(rule, primary, bill, decision.action, blocked), caption),
        Paragraph(f"The plan takes the first of these rows that fits the two intervals.{conditions}"),
        Table([["decision", "tasks solved", "the bill", ""], *rows], left=4),
        *paragraph(_more_tasks(primary, decision)),
    ]


def _more_tasks(primary: Primary, decision: Decided) -> list[str]:
    if not (more := decision.to_settle):
        return []
    return [
        f"More tasks are another way to settle it. A new trial of {primary.tasks + more.tasks:,}, with "
        f"{counted(more.repetitions, 'repetition')}, has an even chance, for about {dollars(more.trial_usd)} in all."
    ]


def _crossings(rule: Rule, acceptance: Comparison, bill: Comparison) -> str:
    """The lines that an undecided trial's bars fail to clear."""
    lines = {
        "tasks solved": (acceptance.interval, {"zero": [0.0], "the margin": [-rule.margin, rule.margin]}),
        "the bill": (bill.interval, {"zero": [0.0], "the saving": [-rule.saving]}),
    }
    crossings = [
        f"the bar of {bar} still crosses {' and '.join(names)}"
        for bar, (ends, places) in lines.items()
        if ends and (names := [name for name, at in places.items() if any(ends[0] <= x <= ends[1] for x in at)])
    ]
    return f": {', and '.join(crossings)}" if crossings else ""


def treatments_blocks(trial: Results) -> list[Block]:
    if len(trial.contrasts) < 2:
        return []
    caption = (
        f"Each treatment against {trial.plan.control}, {scope(trial.contrasts[0].primary)}. Alpha is shared among the "
        f"{len(trial.contrasts)}, so their intervals hold together. They do not rank the treatments among themselves."
    )
    rows = [
        (each.treatment, each.conclusions[-1], each.primary, each.decision.bill if each.decision else None)
        for each in trial.contrasts
    ]
    return _rows_figure("treatments", trial.plan, rows, caption)


def looks_blocks(trial: Results, result: ContrastResult) -> list[Block]:
    plan, looks = trial.plan, len(trial.progress.barriers)
    if looks < 2:
        return []
    rows: list[_Row] = []
    for look in range(1, result.primary.look + 1):
        evidence = Evidence(plan, trial.progress, trial.observations, result.treatment, look)
        name = f"Look {look} of {looks}, {sum(len(task.control) for task in evidence.tasks):,} pairs"
        primary = primary_of(evidence)
        conclusion = decision_of(evidence, plan.rule).action if plan.rule else primary.verdict
        bill = evidence.compare.described(BILL, evidence.tasks) if plan.rule else None
        rows.append((name, conclusion, primary, bill))
    caption = (
        f"What each look saw, {scope(result.primary)}. An early look has a stricter level, so that together they "
        "spend no more than alpha. Until the end, only whether to go on was shown."
    )
    return _rows_figure("looks", plan, rows, caption)


def _rows_figure(name: str, plan: RegisteredPlan, rows: list[_Row], caption: str) -> list[Block]:
    rule, primary, bills = plan.rule, [], []
    for label, conclusion, effect, bill in rows:
        note = f"{numbers.change(effect.of, effect.difference)}: {conclusion}"
        primary.append(IntervalRow(label, note, TONES.get(conclusion, conclusion), effect))
        if bill:
            bills.append(IntervalRow(label, numbers.change(BILL, bill.difference), "undecided", bill))
    panels = [
        (f"Difference in {plan.primary.id}", primary, [-rule.margin, rule.margin] if rule else []),
        ("Change in the bill", bills, [-rule.saving] if rule else []),
    ]
    drawing = rows_drawing(panels, "; ".join(f"{row.name}: {row.note}" for row in primary) + ".")
    dashed = " Dashed lines are the registered margin and saving." if rule else ""
    return [Figure(name, drawing, caption + dashed)] if drawing.shapes else []
