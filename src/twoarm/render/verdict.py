"""A registered result in plain sentences, the same in the terminal and in reports."""

from twoarm.findings import counted
from twoarm.money import dollars
from twoarm.render import comparison as figures
from twoarm.results.comparison import Comparison
from twoarm.results.trial import Results, Trial
from twoarm.results.verdict import ContrastResult, Primary

_NO_RESULT = {
    "not_sealed": "No result: the plan is not sealed yet.",
    "not_started": "No result: the plan is sealed, and no job has run.",
    "running": "No result yet: outcomes stay hidden until the stopping rule is met.",
}
_VERDICTS = {
    "favourable": "Favourable: {treatment} did better than {control} on {outcome}.",
    "unfavourable": "Unfavourable: {treatment} did worse than {control} on {outcome}.",
    "inconclusive": "Inconclusive: this trial cannot tell whether {treatment} beats {control} on {outcome}.",
}


def answers(trial: Trial) -> list[list[str]]:
    """For each treatment, the answer in one sentence, and then all that qualifies it."""
    if not isinstance(trial, Results):
        return [[_NO_RESULT[trial.status]]]
    return [_answer(trial, each) for each in trial.contrasts]


def _answer(trial: Results, result: ContrastResult) -> list[str]:
    primary, control, treatment = result.primary, trial.plan.control, result.treatment
    sentences = [_VERDICTS[primary.verdict].format(treatment=treatment, control=control, outcome=primary.outcome)]
    sentences += [_estimate(primary, control, treatment)] * bool(primary.tasks)
    sentences.append(_range(trial, primary))
    if not primary.of.binary:
        sentences.append(figures.totals(primary, control, treatment))
        accepted = next(each for each in result.secondary if each.of.binary)
        sentences += [_estimate(accepted, control, treatment)] * bool(accepted.tasks)
    if trial.status == "stopped_at_ceiling":
        sentences.append(
            f"The trial stopped at its ceiling of {dollars(trial.account.spend.ceiling_usd or 0)}, so this rests on "
            f"{trial.pairs.complete:,} of {trial.pairs.planned:,} planned pairs."
        )
    return sentences + _sensitivity(trial, primary)


def _estimate(found: Comparison, control: str, treatment: str) -> str:
    first, second = (figures.amount(found.of, value) for value in (found.treatment, found.control))
    change = figures.change(found.of, found.difference)
    if found.of.binary:
        return f"{treatment} solved {first} of the tasks and {control} {second}: {change}."
    typical = "a typical task" if found.scale == "ratio" else "the average task"
    return f"On {typical}, {found.outcome} was {first} with {treatment} and {second} with {control}: {change}."


def _range(trial: Trial, primary: Primary) -> str:
    if primary.interval is None:
        return "Fewer than two tasks could be compared, so any effect is still possible."
    low, high = primary.interval
    span = f"from {figures.change(primary.of, low, unit=False)} to {figures.change(primary.of, high)}"
    method = str(primary.method).replace("monte_carlo", "Monte Carlo")
    basis = (
        f"({figures.level(primary)} interval; p = {figures.p_value(primary.p_value, trial.plan.alpha)}, "
        f"{method} {trial.plan.method.label}, {counted(primary.tasks, 'task')})"
    )
    if primary.verdict == "inconclusive":
        return f"Effects {span} are still possible {basis}."
    return f"The true effect is likely to be {span} {basis}."


def _sensitivity(trial: Trial, primary: Primary) -> list[str]:
    if (check := primary.sensitivity) is None:
        return []
    worst = f"{figures.change(primary.of, check.difference)}, p = {figures.p_value(check.p_value, trial.plan.alpha)}"
    fate = "The verdict survives" if check.survives else "The verdict does NOT survive"
    if primary.outcome == "spend":
        return [f"{fate} counting {counted(check.jobs, 'job')} of unknown cost at the cap ({worst})."]
    return [f"{fate} scoring {counted(check.jobs, 'voided or skipped job')} against the winning arm ({worst})."]
