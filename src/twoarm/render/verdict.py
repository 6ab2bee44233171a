"""A registered result in plain sentences, the same in the terminal and in reports."""

from twoarm.findings import Json, counted
from twoarm.money import dollars
from twoarm.render import comparison as figures


def headline(summary: Json) -> str:
    primary, control, treatment = summary["primary"], summary["control"], summary["treatment"]
    if primary is None:
        return {
            "not_sealed": "No result: the plan is not sealed yet.",
            "not_started": "No result: the plan is sealed, and no job has run.",
            "running": "No result yet: outcomes stay hidden until the stopping rule is met.",
        }[summary["status"]]
    outcome = primary["outcome"]
    return {
        "favourable": f"Favourable: {treatment} did better than {control} on {outcome}.",
        "unfavourable": f"Unfavourable: {treatment} did worse than {control} on {outcome}.",
        "inconclusive": f"Inconclusive: this trial cannot tell whether {treatment} beats {control} on {outcome}.",
    }[primary["verdict"]]


def explanation(summary: Json) -> list[str]:
    """What the primary outcome showed, and all that qualifies it. Empty while blinded."""
    primary, control, treatment = summary["primary"], summary["control"], summary["treatment"]
    if primary is None:
        return []
    sentences = [_estimate(primary, control, treatment), _range(primary)] if primary["tasks"] else []
    if primary["interval"] is None:
        sentences = [*sentences[:1], "Fewer than two tasks could be compared, so any effect is still possible."]
    if primary["outcome"] != "acceptance":
        sentences.append(figures.totals(primary, control, treatment))
        accepted = next(each for each in summary["secondary"] if each["outcome"] == "acceptance")
        if accepted["tasks"]:
            sentences.append(_estimate(accepted, control, treatment))
    if summary["status"] == "stopped_at_ceiling":
        pairs = summary["pairs"]
        sentences.append(
            f"The trial stopped at its ceiling of {dollars(summary['spend']['ceiling_usd'])}, so this rests on "
            f"{pairs['complete']:,} of {pairs['planned']:,} planned pairs."
        )
    return sentences + _sensitivity(primary)


def _estimate(found: Json, control: str, treatment: str) -> str:
    first, second = (figures.amount(found, found[arm]) for arm in ("treatment", "control"))
    change = figures.change(found, found["difference"])
    if found["outcome"] == "acceptance":
        return f"{treatment} solved {first} of the tasks and {control} {second}: {change}."
    typical = "a typical task" if found["scale"] == "ratio" else "the average task"
    return f"On {typical}, {found['outcome']} was {first} with {treatment} and {second} with {control}: {change}."


def _range(primary: Json) -> str:
    if primary["interval"] is None:
        return ""
    low, high = primary["interval"]
    span = f"from {figures.change(primary, low, unit=False)} to {figures.change(primary, high)}"
    method = primary["method"].replace("monte_carlo", "Monte Carlo")
    basis = (
        f"({figures.level(primary)} interval; p = {figures.p_value(primary)}, {method} sign-flip test, "
        f"{counted(primary['tasks'], 'task')})"
    )
    if primary["verdict"] == "inconclusive":
        return f"Effects {span} are still possible {basis}."
    return f"The true effect is likely to be {span} {basis}."


def _sensitivity(primary: Json) -> list[str]:
    if (check := primary["sensitivity"]) is None:
        return []
    worst = f"{figures.change(primary, check['difference'])}, p = {figures.p_value(primary | check)}"
    fate = "The verdict survives" if check["survives"] else "The verdict does NOT survive"
    if primary["outcome"] == "spend":
        return [f"{fate} counting {counted(check['jobs'], 'job')} of unknown cost at the cap ({worst})."]
    return [f"{fate} scoring {counted(check['jobs'], 'voided or skipped job')} against the winning arm ({worst})."]
