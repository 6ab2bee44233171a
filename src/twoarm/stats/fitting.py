"""Fitting the power models to a pilot, by moments. Every task given here has values in both arms."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from statistics import covariance, fmean

from twoarm.stats.compare import Task
from twoarm.stats.intervals import least_share
from twoarm.stats.models import DEFAULT_COSTS, AcceptanceModel, CostModel

# The defaults count as this many tasks, since a small pilot often shows, by luck, perfectly repeatable tasks.
DEFAULTS_WEIGHT = 10
# On logs. Past this, a few tasks would be the whole of a simulated bill.
_WIDEST_COSTS = 2.0


@dataclass(frozen=True)
class Spread:
    """The variance of a task's difference: `between` tasks, plus `within` a task divided by its repetitions."""

    between: float
    within: float = 0.0

    def sd(self, repetitions: int) -> float:
        return math.sqrt(self.between + self.within / repetitions)


def has_repeats(tasks: Sequence[Task]) -> bool:
    return any(len(arm) > 1 for task in tasks for arm in task)


def fit_acceptance(tasks: Sequence[Task]) -> AcceptanceModel:
    """Match how often two runs of a task disagree: within an arm for repeatability, across arms for correlation."""
    default = AcceptanceModel()
    rates = [fmean(fmean(task[arm]) for task in tasks) for arm in (0, 1)]
    fitted = replace(default, control_rate=rates[0])
    repeated = [(arm, rate) for task in tasks for arm, rate in zip(task, rates, strict=True) if len(arm) > 1]
    if expected := math.fsum(rate * (1 - rate) for _, rate in repeated):
        fitted = replace(fitted, repeatability=max(1 - math.fsum(_variance(arm) for arm, _ in repeated) / expected, 0))
    if all(0 < rate < 1 for rate in rates) and fitted.repeatability > 0:
        fitted = _fit_correlation(fitted, tasks, rates[1] - rates[0])
    trust, margin = len(tasks) / (len(tasks) + DEFAULTS_WEIGHT), 0.5 / (len(tasks) + 1)
    return AcceptanceModel(
        control_rate=min(max(rates[0], margin), 1 - margin),
        repeatability=trust * fitted.repeatability + (1 - trust) * default.repeatability,
        arm_correlation=trust * fitted.arm_correlation + (1 - trust) * default.arm_correlation,
    )


def _fit_correlation(model: AcceptanceModel, tasks: Sequence[Task], effect: float) -> AcceptanceModel:
    from twoarm.stats.simulation import difference_chances

    means = [(fmean(control), fmean(treatment)) for control, treatment in tasks]
    observed = fmean(control * treatment + (1 - control) * (1 - treatment) for control, treatment in means)

    def agrees_enough(**changed: float) -> bool:
        return bool(difference_chances(replace(model, **changed), 1, effect)[1] >= observed)

    if has_repeats(tasks) or agrees_enough(arm_correlation=1):
        return replace(model, arm_correlation=least_share(lambda share: agrees_enough(arm_correlation=share), bits=12))
    # Single runs that agree this often show that tasks are more repeatable than the default.
    repeatability = least_share(lambda share: agrees_enough(arm_correlation=1, repeatability=share), bits=12)
    return replace(model, arm_correlation=1, repeatability=repeatability)


def fit_spread(tasks: Sequence[Task], ratio: bool) -> Spread:
    """Without repeats the two parts cannot be told apart, and more repetitions are assumed to gain nothing."""
    total = _variance(_differences(tasks, ratio))
    repeated = [arm for task in tasks for arm in task if len(arm) > 1 and not (ratio and min(arm) <= 0)]
    if not repeated:
        return Spread(total)
    noise = fmean(_variance([math.log(value) for value in arm] if ratio else arm) for arm in repeated)
    repetitions = 1 / fmean(1 / len(arm) for task in tasks for arm in task)
    within = min(2 * noise, total * repetitions)
    return Spread(max(total - within / repetitions, 0), within)


def fit_costs(tasks: Sequence[Task]) -> CostModel:
    """Split the variance of the logs of costs. Every arm here has one above 0."""
    logs = [([math.log(x) for x in old if x > 0], [math.log(x) for x in new if x > 0]) for old, new in tasks]
    spread, usual = fit_spread(logs, ratio=False), [sd**2 for sd in astuple(DEFAULT_COSTS)]
    task = max(covariance([fmean(old) for old, _ in logs], [fmean(new) for _, new in logs]), 0)
    arm, run = spread.between / 2, spread.within / 2
    if not has_repeats(logs):
        arm, run = (arm * part / sum(usual[1:]) for part in usual[1:])
    trust = len(tasks) / (len(tasks) + DEFAULTS_WEIGHT)
    blended = (trust * fitted + (1 - trust) * default for fitted, default in zip((task, arm, run), usual, strict=True))
    return CostModel(*(round(min(math.sqrt(variance), _WIDEST_COSTS), 3) for variance in blended))


def roughness(tasks: Sequence[Task], ratio: bool) -> tuple[float, float] | None:
    """A 90% range for the true spread of the differences, as multiples of the pilot's; None if it shows no spread.

    This is the chi-squared range, with fewer degrees of freedom where a few tasks carry most of the variance.
    """
    from scipy.special import chdtri

    differences = _differences(tasks, ratio)
    mean, sd = fmean(differences), math.sqrt(_variance(differences))
    if sd <= 1e-12 * abs(mean):
        return None
    excess = fmean(((each - mean) / sd) ** 4 for each in differences) * (len(tasks) / (len(tasks) - 1)) ** 2 - 1
    freedom = min(len(tasks) - 1, 2 * len(tasks) / max(excess, 1))
    return math.sqrt(freedom / chdtri(freedom, 0.05)), math.sqrt(freedom / chdtri(freedom, 0.95))


def _differences(tasks: Sequence[Task], ratio: bool) -> list[float]:
    means = [(fmean(control), fmean(treatment)) for control, treatment in tasks]
    return [math.log(after) - math.log(before) if ratio else after - before for before, after in means]


def _variance(values: Sequence[float]) -> float:
    mean = fmean(values)
    return math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1)
