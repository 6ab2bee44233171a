"""A registered result in plain sentences, the same in the terminal and in reports."""

from twoarm.findings import counted
from twoarm.money import dollars
from twoarm.plans.order import Contrast
from twoarm.render import comparison as figures
from twoarm.render import decision as deciding
from twoarm.results.comparison import Comparison
from twoarm.results.contrasts import ContrastResult
from twoarm.results.trial import Results, Trial
from twoarm.results.verdict import Primary
from twoarm.stats.methods import Score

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


def answers(trial: Trial) -> list[list[str]]:
    """For each treatment, the answer in one sentence, and then all that qualifies it."""
    if not isinstance(trial, Results):
        return [[_NO_RESULT[trial.status]]]
    return [answer_of(trial, each) for each in trial.contrasts]


def answer_of(trial: Results, result: ContrastResult) -> list[str]:
    primary, decision, arms = result.primary, result.decision, Contrast(trial.plan.control, result.treatment)
    here = f" {deciding.scope(primary)}" if primary.about == "these_tasks" else ""
    head = _VERDICTS[primary.verdict].format(**arms._asdict(), outcome=primary.outcome, here=here)
    sentences = [deciding.headline(result.treatment, decision, primary) if decision else head]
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
        sentences += deciding.bill_sentences(decision, primary, *arms) + deciding.open_questions(decision, primary)
    sentences += _ending(trial, result) + _sensitivity(trial, primary)
    return sentences + (deciding.sensitivity_sentences(decision, *arms) if decision else [])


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
    here = f" {deciding.scope(primary)}" if primary.about == "these_tasks" else ""
    fate = f"The verdict{here} {'survives' if check.survives else 'does NOT survive'}"
    if primary.outcome == "spend":
        return [f"{fate} counting {counted(check.jobs, 'job')} of unknown cost at the cap ({worst})."]
    return [f"{fate} scoring {counted(check.jobs, 'voided or skipped job')} against the winning arm ({worst})."]
