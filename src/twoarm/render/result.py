"""A trial's short result: what to do, why, the two figures that it rests on, its cost, and the next step."""

import math

from twoarm.analysis.comparison import Comparison
from twoarm.analysis.decision import ContrastResult, Decided, UnmetCondition
from twoarm.analysis.registered import Results, Trial
from twoarm.analysis.verdict import Primary
from twoarm.core.errors import counted
from twoarm.core.money import dollars
from twoarm.render import numbers
from twoarm.render.accounting import closing_notes, cost_sentence, missing_notes
from twoarm.render.outline import Block, Opening, Paragraph, Table, notes, paragraph
from twoarm.stats.decision_table import Rule
from twoarm.trial.order import Contrast

TONES = {"favourable": "adopt", "unfavourable": "reject", "inconclusive": "undecided"}
_HEADLINES = {
    "adopt": "Adopt {treatment}: use it rather than {control}.",
    "reject": "Reject {treatment}: use {control} instead.",
    "undecided": "Undecided on {treatment}: change nothing for now.",
    "favourable": "Favourable: {treatment} did better than {control} on {outcome}.",
    "unfavourable": "Unfavourable: {treatment} did worse than {control} on {outcome}.",
    "inconclusive": "Inconclusive: this trial cannot tell whether {treatment} beats {control} on {outcome}.",
}
# By the row of the decision table that more jobs would reach: the leaning, and the doubt that remains.
_LEANINGS = {
    "better": ("adopting, since it solved more tasks", "chance could explain that"),
    "worse": ("rejecting, since it solved fewer tasks", "chance could explain that"),
    "cheaper_and_no_worse": ("adopting, since it cost less and did about as well", "that is not yet certain"),
    "not_worth_it": ("rejecting, since it gained and saved little or nothing", "that is not yet certain"),
}
_ROW_NAMES = {
    ("acceptance", "difference"): "Tasks solved",
    ("spend", "total_ratio"): "The bill",
    ("spend", "difference"): "Cost of a job",
    ("spend", "ratio"): "Cost of a typical job",
}


def trial_opening(trial: Trial) -> Opening:
    if not isinstance(trial, Results):
        return _no_result(trial)
    plan, results = trial.plan, trial.contrasts
    grounds: list[Block] = []
    qualifications, settling = [], []
    for result in results:
        arms, whose = Contrast(plan.control, result.treatment), f"{result.treatment}: " if results[1:] else ""
        grounds += Paragraph(whose + _why(result, plan.rule)), _figures(result, arms)
        if not result.primary.of.binary:
            grounds.append(Paragraph(numbers.totals(result.primary, *arms)))
        settling += [Paragraph(whose + sentence) for sentence in _settling(result)]
        qualifications += [whose + sentence for sentence in _qualifications(trial, result)]
    cut = notes("Missing pairs (a pair is one task, run once in each arm)", missing_notes(trial, reason="ceiling"))
    tones = {TONES.get(each.conclusions[-1], each.conclusions[-1]) for each in results}
    return Opening(
        headlines=[_headline(each, _named(trial, plan.control), _named(trial, each.treatment)) for each in results],
        grounds=[*grounds, *paragraph([*_stricter(trial), cost_sentence(trial)]), *settling],
        next_step=_next_step(trial),
        notes=[*closing_notes(trial, qualifications), *cut],
        tone=tones.pop() if len(tones) == 1 else None,
    )


def _no_result(trial: Trial) -> Opening:
    suite = trial.plan.suite
    headline, next_step = {
        "not_sealed": ("No result: the plan is not sealed yet.", f"Next: twoarm register {suite}"),
        "not_started": ("No result: the plan is sealed, and no job has run.", f"Next: twoarm run {suite}"),
        "running": ("No result yet: outcomes stay hidden until the trial ends, so that none can sway it.", ""),
    }[trial.status]
    progress = paragraph([cost_sentence(trial)] if trial.status == "running" else [])
    return Opening([headline], progress, next_step, closing_notes(trial))


def scope(primary: Primary) -> str:
    return f"on these {counted(primary.tasks, 'task')}" if primary.about == "these_tasks" else "on tasks like these"


def _named(trial: Results, arm_id: str) -> str:
    """An arm's id and, if it is short, its title: `try` chooses the ids, and only the title names the draft."""
    title = next((arm.title for arm in trial.seal.arms if arm.id == arm_id), None) if trial.seal else None
    return f"{arm_id} ({' '.join(title.split())})" if title and len(title) <= 40 else arm_id


def _headline(result: ContrastResult, control: str, treatment: str) -> str:
    primary = result.primary
    headline = _HEADLINES[result.conclusions[-1]].format(treatment=treatment, control=control, outcome=primary.outcome)
    if primary.about == "these_tasks":
        return f"{headline} This holds for these {counted(primary.tasks, 'task')} alone."
    return headline


def _why(result: ContrastResult, rule: Rule | None) -> str:
    primary, decision = result.primary, result.decision
    if primary.interval is None:
        return "Fewer than two tasks could be compared, so any effect is still possible."
    if decision is None or rule is None:
        if primary.verdict == "inconclusive":
            return "Chance could explain what was seen: all the effects in its interval are still possible."
        return "The difference is more than chance would explain."
    low, high = primary.interval
    margin = f"the margin, the {rule.margin * 100:g} points that the plan counts as too small to matter"
    match decision.reason:
        case "better":
            size = "is beyond" if low > rule.margin else "may be within"
            return f"It solves more tasks, by more than chance would explain. The gain {size} {margin}."
        case "worse":
            size = "is beyond" if high < -rule.margin else "may be within"
            return f"It solves fewer tasks, by more than chance would explain. The loss {size} {margin}."
        case "cheaper_and_no_worse":
            return f"It costs less, and any loss in tasks solved is within {margin}."
        case "not_worth_it":
            saving = f"{rule.saving * 100:g}%"
            return f"It saves less than the {saving} worth a change, and any gain in tasks solved is within {margin}."
    loss = f"At worst, adopting it{_worst_rise(decision)} loses {numbers.size(primary.of, low)} of tasks solved"
    return f"{_leaning(decision)} {loss}: {'within' if low > -rule.margin else 'beyond'} {margin}."


def _leaning(decision: Decided) -> str:
    needs = ", and ".join(map(_shortfall, decision.unmet_conditions))
    if decision.leans_to is None:
        return f"It leans neither way: the margin needs {needs}." if needs else "It leans neither way."
    leaning, doubt = _LEANINGS[decision.leans_to]
    if any(each.row == decision.leans_to for each in decision.unmet_conditions):
        doubt = f"that needs {needs}"
    elif needs:
        doubt += f", and the margin needs {needs}"
    return f"It leans towards {leaning}, but {doubt}."


def _shortfall(unmet: UnmetCondition) -> str:
    if unmet.condition == "pairs":
        return f"{unmet.required:,.0f} jobs in each arm, not {unmet.found:,.0f}"
    # Rounded down, so that it never seems to reach what is required.
    solved = math.floor(unmet.found * 1000 + 1e-9) / 10
    return f"the control to solve {unmet.required * 100:g}% of tasks, and it solved {solved:g}%"


def _worst_rise(decision: Decided) -> str:
    bill = decision.bill
    if bill.interval is None or bill.interval[1] <= 0 or decision.unknown_costs:
        return ""
    return f" adds {numbers.size(bill.of, bill.interval[1])} to the bill and"


def _figures(result: ContrastResult, arms: Contrast) -> Table:
    """The primary outcome, tasks solved and the bill. With no decision, the spend as registered stands for the bill."""
    shown: dict[str, Comparison] = {result.primary.outcome: result.primary}
    shown |= {each.outcome: each for each in result.secondary if each.outcome in ("acceptance", "spend")}
    if result.decision:
        shown["spend"] = result.decision.bill
    rows = [["", *arms, "difference", f"{numbers.level(result.primary)} interval"]]
    for each in shown.values():
        name = _ROW_NAMES.get((each.outcome, each.scale), each.outcome)
        sides = each.totals if name == "The bill" else each
        amounts = numbers.amounts(each.of, (sides.control, sides.treatment))
        rows.append([name, *amounts, numbers.change(each.of, each.difference), numbers.interval(each)])
    return Table(rows)


def _stricter(trial: Results) -> list[str]:
    """Why the intervals' level is above 1 - alpha."""
    boundary = trial.plan.boundary
    causes = ["the trial could stop early"] * (boundary.looks > 1)
    causes += [f"{boundary.treatments} treatments are compared"] * (boundary.treatments > 1)
    usual = f"{100 - boundary.alpha * 100:g}%"
    return [f"The intervals are stricter than {usual} because {' and '.join(causes)}."] if causes else []


def _settling(result: ContrastResult) -> list[str]:
    """What would settle an undecided result."""
    decision, primary = result.decision, result.primary
    if decision is None or decision.action != "undecided" or primary.interval is None:
        return []
    if new := decision.new_trial:
        setting, alone = (f" and `about: {new.about}`", " for them alone") if new.about != primary.about else ("", "")
        return [
            f"If these figures hold, a new trial of the same {counted(new.tasks, 'task')}, with "
            f"{counted(new.repetitions, 'repetition')}{setting}, is likely to settle it{alone}. It would cost about "
            f"{dollars(new.usd)} in all."
        ]
    if any(each.condition == "control_rate" for each in decision.unmet_conditions):
        return ["More jobs are unlikely to settle it. A new trial needs easier tasks, or a smaller margin."]
    return ["If these figures hold, no new trial of the same tasks is likely to settle it."]


def _qualifications(trial: Results, result: ContrastResult) -> list[str]:
    """The caveats of one treatment's result."""
    sentences = [sentence for survives, sentence in sensitivity_sentences(trial, result) if not survives]
    if result.treatment in trial.progress.stopped_at:
        sentences.append("An effect that ends a trial early tends to be too large.")
    if (decision := result.decision) is None:
        return sentences
    if decision.unknown_costs:
        sentence = f"The bill leaves out {counted(decision.bill.pairs_left_out, 'pair')} of jobs with an unknown cost."
        if decision.bill_at_worst:
            sentence += " The decision holds even with those costs set against it."
        elif decision.reason is None:
            sentence += " It can decide only if it does so with those costs set against it."
        sentences.append(sentence)
    elif decision.bill.difference is None:
        sentences.append("No bill could be compared, since costs are unknown or zero.")
    return sentences


def sensitivity_sentences(trial: Results, result: ContrastResult) -> list[tuple[bool, str]]:
    """Whether the verdict and the decision each survive the worst reading of lost jobs, and the same in words."""
    primary, decision, sentences = result.primary, result.decision, []
    verbs = {True: "survives", False: "does NOT survive"}
    if verdict := primary.sensitivity:
        reading = f"scoring {counted(verdict.jobs, 'void or skipped job')} against the winning arm"
        if primary.outcome == "spend":
            reading = f"counting {counted(verdict.jobs, 'job')} of unknown cost at the cap"
        then = f"the difference would be {numbers.change(primary.of, verdict.difference)}"
        sentences.append((verdict.survives, f"The verdict {verbs[verdict.survives]} {reading}: {then}."))
    if decision and (check := decision.sensitivity):
        winner = result.treatment if decision.action == "adopt" else trial.plan.control
        reading = f"counting {counted(check.jobs, 'void or skipped job')}, and what they wasted, against {winner}"
        then = "" if check.survives else f": it would be {check.action}"
        sentences.append((check.survives, f"The decision {verbs[check.survives]} {reading}{then}."))
    return sentences


def _next_step(trial: Results) -> str:
    explain = f"twoarm explain {trial.plan.suite}"
    winners = [each.treatment for each in trial.contrasts if each.conclusions[-1] in ("adopt", "favourable")]
    if winners:
        weigh = "" if trial.plan.rule else ", if that is worth what it costs"
        return f"Next: switch to {' or '.join(winners)}{weigh}. To see what it does differently: {explain}"
    if any(each.decision and each.decision.new_trial for each in trial.contrasts):
        return f"Next: run that trial, or see where the arms differ: {explain}"
    return f"Next: before you try another change, see where the arms differ: {explain}"
