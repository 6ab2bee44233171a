"""A registered result in plain sentences, the same in the terminal and in reports."""

import math

from twoarm.analysis.comparison import Comparison
from twoarm.analysis.decision import ContrastResult, Decided, UnmetCondition
from twoarm.analysis.registered import Results, Trial
from twoarm.analysis.verdict import Primary
from twoarm.core.errors import counted
from twoarm.core.money import dollars
from twoarm.render import numbers as figures
from twoarm.stats.methods import Score
from twoarm.trial.order import Contrast

_REASONS = {"better": "it solves more", "worse": "it solves fewer"}
_NO_RESULT = {
    "not_sealed": "No result: the plan is not sealed yet.",
    "not_started": "No result: the plan is sealed, and no job has run.",
    "running": "No result yet: outcomes stay hidden until the stopping rule is met.",
}
_VERDICTS = {
    "favourable": "Favourable: {treatment} did better than {control} on {outcome}{here}.",
    "unfavourable": "Unfavourable: {treatment} did worse than {control} on {outcome}{here}.",
    "inconclusive": "Inconclusive: this trial cannot tell whether {treatment} beats {control} on {outcome}{here}.",
}


def scope(primary: Primary) -> str:
    return f"on these {counted(primary.tasks, 'task')}" if primary.about == "these_tasks" else "on tasks like these"


def headline(treatment: str, decision: Decided, primary: Primary) -> str:
    if primary.interval is None:
        return f"Undecided on {treatment}: too few tasks could be compared."
    (low, high), bill = primary.interval, decision.bill_at_worst or decision.bill
    if decision.reason in _REASONS:
        finding = f"{_REASONS[decision.reason]}, by about {_points(primary.difference or 0)}"
    elif decision.reason == "cheaper_and_no_worse":
        loss = f"at most {_points(low, outwards=True)} worse" if low < 0 else "no worse"
        finding = f"it is {_percent(bill.difference or 0)} cheaper, and {loss}"
    elif decision.reason == "not_worth_it":
        gain = f"at most {_points(high, outwards=True)} better" if high > 0 else "no better"
        least = bill.interval[0] if bill.interval else 0
        finding = f"it is {gain}, and {f'at most {_percent(least, outwards=True)}' if least < 0 else 'no'} cheaper"
    else:
        worst, best = (_points(end, outwards=True) for end in (low, high))
        cheaper = bill.interval and bill.interval[1] < 0 and not decision.unknown_costs
        saving = f"is {_percent(bill.difference or 0)} cheaper, but " if cheaper else ""
        span = f"anything from {worst} worse to {best} better"
        if unmet := decision.unmet_conditions:
            return f"Undecided on {treatment}: {scope(primary)} {' and '.join(map(_shortfall, unmet))}."
        return f"Undecided on {treatment}: {scope(primary)} it {saving}could be {span}."
    return f"{decision.action.capitalize()} {treatment}: {scope(primary)} {finding}."


def _shortfall(unmet: UnmetCondition) -> str:
    if unmet.condition == "pairs":
        return f"it looks cheaper, but adopting for that needs {unmet.required:,.0f} pairs, not {unmet.found:,.0f}"
    # Rounded down, so that it never seems to reach what is required.
    found = math.floor(unmet.found * 1000 + 1e-9) / 10
    return f"the control solved {found:g}%, and the margin counts only from {unmet.required * 100:g}%, twice its size"


def _size(share: float, outwards: bool) -> str:
    """In hundredths, whole from 1 up. A bound is rounded `outwards`, so that it stays true."""
    size = round(abs(share) * 100, 9)
    digits = max(0, -math.floor(math.log10(size))) if size else 0
    # Not past the figure that the interval itself shows.
    size = round(size, digits + 1)
    return f"{math.ceil(size * 10**digits) / 10**digits if outwards else size:,.{digits}f}"


def _points(share: float, *, outwards: bool = False) -> str:
    size = _size(share, outwards)
    return f"{size} point{'s' * (size != '1')}"


def _percent(share: float, *, outwards: bool = False) -> str:
    return f"{_size(share, outwards)}%"


def bill_sentences(decision: Decided, primary: Primary, control: str, treatment: str) -> list[str]:
    bill, lead = (
        decision.bill,
        f"On these {counted(primary.tasks, 'task')}, the" if decision.about == "these_tasks" else "The",
    )
    sentences = ["No bill could be compared, since costs are unknown or zero."]
    if bill.difference is not None:
        first, second = (dollars(total or 0) for total in (bill.totals.treatment, bill.totals.control))
        sentences = [f"{lead} bill was {first} with {treatment} and {second} with {control}: {_change(bill)}."]
    if decision.unknown_costs:
        text = f"That leaves out {counted(bill.pairs_left_out, 'pair')} with an unknown cost."
        if worst := decision.bill_at_worst:
            text += f" The decision holds with those costs set against it: {_change(worst)}."
        elif decision.reason is None:
            text += " The bill can decide only if it does so with those costs set against it."
        sentences.append(text)
    return sentences


def _change(bill: Comparison) -> str:
    span = f" ({figures.level(bill)} interval {figures.interval(bill)})" if bill.interval else ""
    return f"{figures.change(bill.of, bill.difference)}{span}"


def open_questions(decision: Decided, primary: Primary) -> list[str]:
    """What an undecided result rules out, and what would settle it."""
    if decision.action != "undecided" or primary.interval is None:
        return []
    ends = zip(("loss", "gain"), primary.interval, strict=True)
    ruled_out = [f"a {kind} of more than {_points(end, outwards=True)}" for kind, end in ends if abs(end) < 1]
    if decision.bill.interval and not decision.unknown_costs:
        low, high = decision.bill.interval
        ruled_out.append(f"a saving of more than {_percent(low, outwards=True)}" if low < 0 else "any saving")
        ruled_out.append(f"a bill more than {_percent(high, outwards=True)} higher" if high > 0 else "a higher bill")
    settling = "No trial of up to 100,000 tasks is likely to settle it, if these estimates hold."
    if more := decision.to_settle:
        settling = (
            f"If these estimates hold, a new trial of {primary.tasks + more.tasks:,} tasks x "
            f"{counted(more.repetitions, 'repetition')} has an even chance to settle it. Its two arms would cost "
            f"about {dollars(more.trial_usd)} in all, since no job of this trial counts again."
        )
    elif any(each.condition == "control_rate" for each in decision.unmet_conditions):
        settling = (
            "More tasks like these are unlikely to settle it. A new trial needs easier ones, or a smaller margin."
        )
    return [*([f"Ruled out {scope(primary)}: {'; '.join(ruled_out)}."] if ruled_out else []), settling]


def sensitivity_sentences(decision: Decided, control: str, treatment: str) -> list[str]:
    if (check := decision.sensitivity) is None:
        return []
    launch_status = "The decision survives" if check.survives else "The decision does NOT survive"
    against, then = treatment if decision.action == "adopt" else control, f": it would be {check.action}"
    jobs = counted(check.jobs, "voided or skipped job")
    return [f"{launch_status} counting {jobs}, and their void spend, against {against}{then * (not check.survives)}."]


def answers(trial: Trial) -> list[list[str]]:
    """For each treatment, the answer in one sentence, and then all that qualifies it."""
    if not isinstance(trial, Results):
        return [[_NO_RESULT[trial.status]]]
    return [answer_of(trial, each) for each in trial.contrasts]


def answer_of(trial: Results, result: ContrastResult) -> list[str]:
    primary, decision, arms = result.primary, result.decision, Contrast(trial.plan.control, result.treatment)
    here = f" {scope(primary)}" if primary.about == "these_tasks" else ""
    head = _VERDICTS[primary.verdict].format(**arms._asdict(), outcome=primary.outcome, here=here)
    sentences = [headline(result.treatment, decision, primary) if decision else head]
    sentences += [f"{_estimate(primary, arms, here)}."] * bool(primary.tasks)
    sentences += _range(trial, primary, here) + [f"The verdict on acceptance{here} is {primary.verdict}."] * bool(
        decision
    )
    if not primary.of.binary:
        sentences.append(figures.totals(primary, *arms))
        accepted = next(each for each in result.secondary if each.of.binary)
        span = f" ({figures.level(accepted)} interval {figures.interval(accepted)})" if accepted.interval else ""
        sentences += [f"{_estimate(accepted, arms)}{span}."] * bool(accepted.tasks)
    if decision:
        sentences += bill_sentences(decision, primary, *arms) + open_questions(decision, primary)
    sentences += _ending(trial, result) + _sensitivity(trial, primary)
    return sentences + (sensitivity_sentences(decision, *arms) if decision else [])


def _estimate(found: Comparison, arms: Contrast, here: str = "") -> str:
    (control, treatment), change = arms, figures.change(found.of, found.difference)
    first, second = figures.amounts(found.of, (found.treatment, found.control))
    if found.of.binary:
        return f"{treatment} solved {first}{here or ' of the tasks'} and {control} {second}: {change}"
    typical = "a typical task" if found.scale == "ratio" else "the average task"
    return f"On {typical}, {found.outcome} was {first} with {treatment} and {second} with {control}: {change}"


def _range(trial: Trial, primary: Primary, here: str) -> list[str]:
    if primary.interval is None:
        return ["Fewer than two tasks could be compared, so any effect is still possible."]
    exactness = {"exact": "exact ", "monte_carlo": "Monte Carlo "}.get(primary.method or "", "")
    test = Score.label if primary.method == Score.name else trial.plan.method.label
    basis = (
        f"({figures.level(primary)} interval; p = {figures.p_value(primary.p_value, trial.plan.alpha)}, "
        f"{exactness}{test}, {counted(primary.tasks, 'task')})"
    )
    span = _span(primary, primary.interval)
    if primary.verdict == "inconclusive":
        sentences = [f"Effects {span} are still possible{here} {basis}."]
        if primary.p_value is not None and primary.p_value < trial.plan.alpha:
            sentences.append("The test alone is not enough: the interval allows for a dear task that the trial lacks.")
    else:
        sentences = [f"The true effect{here} is likely to be {span} {basis}."]
    if wider := primary.similar_tasks_interval:
        sentences.append(
            f"What holds{here} need not hold on others like them, where it could be {_span(primary, wider)}."
        )
    return sentences


def _span(primary: Primary, ends: tuple[float, float]) -> str:
    return f"from {figures.change(primary.of, ends[0], unit=False)} to {figures.change(primary.of, ends[1])}"


def _ending(trial: Results, result: ContrastResult) -> list[str]:
    planned, looks = trial.plan.block_count, len(trial.progress.barriers)
    lost = sum(pair.treatment in (None, result.treatment) for pairs in trial.missing.values() for pair in pairs)
    rests = f"so this rests on {planned - lost:,} of {planned:,} planned pairs"
    if result.treatment in trial.progress.stopped_at:
        return [
            f"It stopped at look {result.primary.look} of {looks}, {rests}. An estimate from an early stop tends to be "
            "too large."
        ]
    if trial.status == "stopped_at_ceiling":
        return [f"The trial stopped at its ceiling of {dollars(trial.account.spend.ceiling_usd or 0)}, {rests}."]
    return []


def _sensitivity(trial: Trial, primary: Primary) -> list[str]:
    if (check := primary.sensitivity) is None:
        return []
    worst = f"{figures.change(primary.of, check.difference)}, p = {figures.p_value(check.p_value, trial.plan.alpha)}"
    here = f" {scope(primary)}" if primary.about == "these_tasks" else ""
    launch_status = f"The verdict{here} {'survives' if check.survives else 'does NOT survive'}"
    if primary.outcome == "spend":
        return [f"{launch_status} counting {counted(check.jobs, 'job')} of unknown cost at the cap ({worst})."]
    return [
        f"{launch_status} scoring {counted(check.jobs, 'voided or skipped job')} against the winning arm ({worst})."
    ]
