"""Simulated trials, thousands at once: a test's power, and how a trial is likely to end.

One task's results have an exact distribution. Every trial draws its tasks from that by the same seeded shuffles, so
power is smooth enough to search. A trial with many tasks is replaced by its normal limit.
"""

import hashlib
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, betainc, betaincinv, gammaln, ndtr, ndtri, owens_t

from twoarm.stats.cost_intervals import (
    Both,
    Floats,
    Runs,
    difference_ends,
    runs_of,
    similar_tasks_ends,
    these_tasks_ends,
)
from twoarm.stats.decision_table import Basis, Beyond, Decision, Rule, table
from twoarm.stats.intervals import z_of
from twoarm.stats.looks import MAX_LOOKS, Boundary, Size, look_sizes
from twoarm.stats.models import DEFAULT_COSTS, AcceptanceModel, CostModel
from twoarm.stats.score import ScoreEvidence, SimilarTasks, TheseTasks, continuity

TRIALS = 4_000
# With more tasks expected to differ than this, the trials' limiting distribution stands in for them.
SIMULATED_TASKS = 150
# A trial in which at most this many tasks differ is tested exactly, on a grid of up to `_GRID` points.
_EXACT_TASKS = 30
_GRID = 256
_QUANTILES = (np.arange(TRIALS) + 0.5) / TRIALS
_NORMALS = ndtri(_QUANTILES)
# Trials draw their tasks from a pool of this many.
POOL = 8 * TRIALS
# Past this many repetitions, a task's difference keeps its shape and only narrows. It is then so smooth that the
# limit serves for fewer tasks.
_SHAPED_REPETITIONS, _SMOOTH_TASKS = 20, 50
# Arrays of this many tasks stay in the processor's cache.
_TASKS_AT_ONCE = 16
# A larger trial is simulated as copies of one with this many tasks, or repetitions.
_DRAWN_TASKS, _DRAWN_REPETITIONS = 100, 20
# Rates, repeatabilities and correlations of 0 and 1 are limits of the formulas, taken from this far inside.
_EDGE = 1e-10
Flags = NDArray[np.bool_]
Whole = NDArray[np.intp]


@dataclass(frozen=True)
class Truth:
    """A supposed world: `effect` is the change in acceptance, and `bill` the relative change in the bill."""

    model: AcceptanceModel
    effect: float
    costs: CostModel = DEFAULT_COSTS
    bill: float = 0.0


@dataclass(frozen=True)
class Forecast:
    """For one treatment: each decision's chance, and the expected jobs of its arm and of the control.

    The control runs until every treatment has stopped. They are taken to do so independently, which counts a few too
    many of its jobs.
    """

    chances: dict[Decision, float]
    treatment_jobs: float
    control_jobs: float


def forecast(truth: Truth, size: Size, about: str, boundary: Boundary, rule: Rule | None) -> Forecast:
    """How trials with the score test end. The looks must fit the size."""
    sizes = tuple(look_sizes(*size, boundary.looks, about) or ())
    alphas = tuple(boundary.alpha_at(look + 1) for look in range(boundary.looks))
    acceptance = list(_acceptance_looks(truth.model, truth.effect, about, sizes, alphas))
    # With no rule, no row reads the bill.
    bills = _bill_looks(truth.costs, truth.bill, about, sizes, alphas) if rule else acceptance
    going, ended = np.ones(TRIALS, dtype=np.bool_), Counter[Decision]()
    treatment_jobs, control_jobs, done = 0.0, 0.0, 0
    rates = _control_rates(truth.model, sizes)
    for (tasks, repetitions), accepted, bill, rate in zip(sizes, acceptance, bills, rates, strict=True):
        share, added = float(going.mean()), tasks * repetitions - done
        treatment_jobs += share * added
        control_jobs += (1 - (1 - share) ** boundary.treatments) * added
        done += added
        for decision, fits in table(rule, accepted, bill, bill, Basis(rate, done)):
            ended[decision] += int(np.count_nonzero(going & fits))
            going &= ~fits
    return Forecast({decision: count / TRIALS for decision, count in ended.items()}, treatment_jobs, control_jobs)


def _acceptance_looks(
    model: AcceptanceModel, effect: float, about: str, sizes: Sequence[Size], alphas: Sequence[float]
) -> Iterator[Beyond[Flags]]:
    """The score test's interval at each look."""
    tasks, repetitions = sizes[-1]
    if about == "these_tasks" or tasks > (SIMULATED_TASKS if repetitions <= _SHAPED_REPETITIONS else _SMOOTH_TASKS):
        yield from _in_the_limit(model, effect, about, sizes, alphas)
        return
    pools = _gains(model, effect, tuple(size.repetitions for size in sizes))
    for size, alpha, pool in zip(sizes, alphas, pools, strict=True):
        differences, counts = _tallied(pool, size)
        z = z_of(alpha) + continuity((counts * differences**2).sum(axis=0), size.tasks)
        yield partial(_score_beyond, differences, counts, z)


def _control_rates(model: AcceptanceModel, sizes: Sequence[Size]) -> Floats:
    """The control's rate at each look. It is taken to be normal, and independent of the difference."""
    variance, share = model.control_rate * (1 - model.control_rate), model.repeatability
    tasks = _running_means([size.tasks for size in sizes], 2)
    runs = _running_means([size.tasks * size.repetitions for size in sizes], 3)
    return model.control_rate + math.sqrt(variance * share) * tasks + math.sqrt(variance * (1 - share)) * runs


def _between(low: Floats, high: Floats) -> Beyond[Flags]:
    return lambda side, value: low > value if side > 0 else high < value


def _tallied(pool: Whole, size: Size) -> tuple[Floats, Floats]:
    """Differences, and the number of tasks that have them, in a column for each trial."""
    tasks, runs = size
    if 2 * runs >= tasks:
        return (pool / runs)[_picks()[:tasks]], np.ones((tasks, TRIALS))
    rows, counts = (pool + runs) * TRIALS, np.zeros((2 * runs + 1) * TRIALS)
    for some in np.array_split(_picks()[:tasks], 1 + tasks // _TASKS_AT_ONCE):
        counts += np.bincount((rows[some] + np.arange(TRIALS)).ravel(), minlength=len(counts))
    return np.linspace(-1, 1, 2 * runs + 1)[:, None], counts.reshape(-1, TRIALS)


def _score_beyond(differences: Floats, counts: Floats, z: Floats, side: int, value: float) -> Flags:
    """Z passes z when the root λ passes z² / (T |m - δ|), and the sum at that one λ tells whether it does."""
    x = side * (differences - value)
    weighted = counts * x
    gaps = weighted.sum(axis=0)
    in_range = gaps > z * z * (1 + side * value) * (1 + 1e-9)
    tilts = np.divide(z * z, gaps, out=np.zeros(TRIALS), where=in_range)
    beyond: Flags = in_range & ((weighted / (1 + tilts * x)).sum(axis=0) > 0)
    return beyond


@lru_cache(maxsize=8)
def _gains(model: AcceptanceModel, effect: float, repetitions: tuple[int, ...]) -> list[Whole]:
    """How many more jobs of each pooled task the treatment has passed, at each look.

    The last look's are evenly spaced quantiles, and an earlier look sees a random part of those jobs.
    """
    total = repetitions[-1]
    cells = _by_difference(total)
    reached = np.cumsum(_count_chances(model, total, effect).ravel()[cells])
    drawn = cells[np.searchsorted(reached, (np.arange(POOL) + 0.5) / POOL * reached[-1])]
    passed = np.array(np.divmod(drawn, total + 1))
    generator, pools = np.random.default_rng(1), []
    for runs in reversed(repetitions):
        if runs < total:
            passed, total = generator.hypergeometric(passed, total - passed, runs), runs
        pools.append(passed[1] - passed[0])
    return pools[::-1]


@lru_cache(maxsize=8)
def _by_difference(repetitions: int) -> Whole:
    passed = np.arange(repetitions + 1)
    return np.argsort((passed[None, :] - passed[:, None]).ravel(), kind="stable")


def _in_the_limit(
    model: AcceptanceModel, effect: float, about: str, sizes: Sequence[Size], alphas: Sequence[float]
) -> Iterator[Beyond[Flags]]:
    """The estimate is normal, and its interval is as wide as that of the expected results."""
    rates = model.control_rate, min(model.control_rate + effect, 1)
    within = (1 - model.repeatability) * sum(rate * (1 - rate) for rate in rates)
    spread = max(float(difference_chances(model, 1, effect) @ [1, 0, 1]) - effect**2 - within, 0)
    means = effect + math.sqrt(within) * _running_means([size.tasks * size.repetitions for size in sizes], 0)
    if about == "similar_tasks":
        means += math.sqrt(spread) * _running_means([size.tasks for size in sizes], 1)
    for (tasks, repetitions), alpha, mean in zip(sizes, alphas, means, strict=True):
        variance = spread + within / repetitions
        expected: ScoreEvidence
        if about == "these_tasks":
            noise = variance + effect**2 if repetitions == 1 else within / repetitions
            expected = TheseTasks(tasks, effect, tasks * noise, repetitions)
        else:
            shaped = min(repetitions, _SHAPED_REPETITIONS)
            narrowing = math.sqrt(variance / (spread + within / shaped)) if variance else 1
            values = effect + (np.linspace(-1, 1, 2 * shaped + 1) - effect) * narrowing
            counts = tasks * difference_chances(model, shaped, effect)
            expected = SimilarTasks(tasks, effect, list(zip(values.tolist(), counts.tolist(), strict=True)))
        down, up = expected.reaches(alpha)
        yield _between(mean - down, mean + up)


def _bill_looks(
    costs: CostModel, change: float, about: str, sizes: tuple[Size, ...], alphas: tuple[float, ...]
) -> Iterator[Beyond[Flags]]:
    """The bill's interval at each look."""
    for size, alpha in zip(sizes, alphas, strict=True):
        # Looks that add tasks all draw the same share of theirs, so that each holds the one before.
        drawn = max(round(size.tasks * min(_DRAWN_TASKS / sizes[-1].tasks, 1)), 1)
        runs = max(round(size.repetitions * min(_DRAWN_REPETITIONS / sizes[-1].repetitions, 1)), 1)
        low, high = _ratios(costs, about, size, Size(drawn, runs), alpha)
        yield _between(low * (1 + change) - 1, high * (1 + change) - 1)


@lru_cache(maxsize=2)
def _pool(costs: CostModel) -> tuple[Floats, Floats]:
    """The pooled tasks' expected costs by arm, and their jobs' costs by arm and repetition."""
    generator = np.random.default_rng(2)
    usual = generator.lognormal(0, costs.task_sd, POOL) * generator.lognormal(0, costs.arm_sd, (2, POOL))
    usual /= usual.mean(axis=1, keepdims=True)
    luck = generator.lognormal(-(costs.run_sd**2) / 2, costs.run_sd, (2, _DRAWN_REPETITIONS, POOL))
    return usual, usual[:, None] * luck


@lru_cache(maxsize=16)
def _ratios(costs: CostModel, about: str, size: Size, drawn: Size, alpha: float) -> Both:
    """The intervals where the true ratio is 1. For `these_tasks`, that is the ratio of the drawn tasks themselves."""
    if size.tasks < 2 and (about == "similar_tasks" or size.repetitions < 2):
        return np.zeros(TRIALS), np.full(TRIALS, np.inf)
    (usual, jobs), chosen = _pool(costs), _picks()[: drawn.tasks]
    jobs, copies = jobs[:, : drawn.repetitions], size.tasks / drawn.tasks
    if about == "these_tasks" and size.repetitions > 1:
        pooled, copies = runs_of(*jobs), copies * size.repetitions / drawn.repetitions
        sums, dearest, squares = (_of(each, chosen) for each in pooled[:3])
        runs = Runs(sums, dearest, squares, pooled.products[chosen])
        ends = these_tasks_ends(runs, drawn.tasks * drawn.repetitions, alpha, copies)
    else:
        spent = jobs.sum(axis=1)
        sums = _of(tuple(spent / spent.mean(axis=1, keepdims=True)), chosen)
        ends = similar_tasks_ends(sums, None, alpha, copies)
    seen = _log_ratio(sums)
    error = seen - _log_ratio(_of(tuple(usual), chosen)) if about == "these_tasks" else seen
    low, high = (np.exp(np.minimum(end - seen + error / math.sqrt(copies), 700)) for end in ends)
    return low, high


def _of(arms: tuple[Floats, ...], chosen: Whole) -> Both:
    """Single precision, which is three times as fast."""
    control, treatment = (arm.astype(np.float32)[chosen] for arm in arms)
    return control, treatment  # type: ignore[return-value]


def _log_ratio(arms: Both) -> Floats:
    ratio: Floats = np.log(arms[1].sum(axis=0) / arms[0].sum(axis=0))
    return ratio


def acceptance_power(model: AcceptanceModel, tasks: int, repetitions: int, effect: float, alpha: float) -> float:
    """The sign-flip test's power for acceptance."""
    chances = np.delete(difference_chances(model, repetitions, effect), repetitions)
    values = np.delete(np.arange(-repetitions, repetitions + 1.0), repetitions)
    differ = min(float(chances.sum()), 1.0)
    if differ == 0:
        return 0.0
    quantiles = values[np.searchsorted(np.cumsum(chances / chances.sum()), _QUANTILES)]
    step = int(np.gcd.reduce(quantiles.astype(np.int64)))
    if tasks * differ > SIMULATED_TASKS:
        moments = [float(chances @ (values / step) ** order) for order in (1, 2, 3, 4)]
        return _limiting_power(moments, tasks, alpha, whole=True)
    # Tasks that do not differ play no part in the test, so only the others are drawn.
    differing = np.searchsorted(bdtr(np.arange(min(tasks, 2 * SIMULATED_TASKS)), tasks, differ), _QUANTILES)
    trials = _drawn(quantiles / step, max(int(differing.max()), 1))
    trials[np.arange(trials.shape[1]) >= differing[:, None]] = 0
    return _share_favourable(trials, alpha, whole=True)


@lru_cache(maxsize=256)
def normal_power(shift: float, tasks: int, alpha: float, skewed: bool = False) -> float:
    """The sign-flip test's power for normal differences, whose mean is `shift` standard deviations to the good."""
    if tasks > SIMULATED_TASKS:
        moments = [shift, shift**2 + 1, shift**3 + 3 * shift, shift**4 + 6 * shift**2 + 3]
        power = _limiting_power(moments, tasks, alpha, whole=False)
        if not skewed:
            return power
        expected = shift + ndtri((np.arange(tasks) + 0.5) / tasks)
        return min(power, float(ndtr(difference_ends(expected[:, None], alpha)[0].item() * math.sqrt(tasks))))
    trials = _drawn(shift + _NORMALS, tasks)
    if skewed:
        trials = trials[difference_ends(trials.T, alpha)[0] > 0]
    return _share_favourable(trials, alpha, whole=False)


def _share_favourable(trials: Floats, alpha: float, whole: bool) -> float:
    sums, squares = trials.sum(axis=1), (trials**2).sum(axis=1)
    # Hoeffding's bound on the p-value settles the clear wins.
    clear = (sums > 0) & (sums**2 >= 2 * math.log(2 / alpha) * squares)
    unsettled = trials[(sums > 0) & ~clear]
    few = np.count_nonzero(unsettled, axis=1) <= _EXACT_TASKS
    p_values = np.concatenate([_exact_p(unsettled[few], whole), _approximate_p(unsettled[~few], whole)])
    return float(np.count_nonzero(clear) + np.count_nonzero(p_values <= alpha + 1e-14)) / TRIALS


def _exact_p(trials: Floats, whole: bool) -> Floats:
    """Each trial's null distribution, from the product of its tasks' characteristic functions."""
    if not len(trials):
        return np.zeros(0)
    sizes = np.abs(trials)
    scale = (_GRID - 1 - np.count_nonzero(sizes, axis=1)) / sizes.sum(axis=1)
    scaled = sizes * (np.minimum(scale, 1) if whole else scale)[:, None]
    weights = np.where(sizes > 0, np.maximum(np.rint(scaled), 1), 0).astype(np.intp)
    totals, lighter = weights.sum(axis=1), (weights * (trials < 0)).sum(axis=1)
    points = 1 << int(totals.max()).bit_length()
    angles = np.outer(np.arange(points), np.arange(points // 2 + 1)) * (math.pi / points)
    cosines, turns = np.cos(angles), np.exp(-1j * angles)
    product = np.ones((len(trials), points // 2 + 1))
    for column in weights.T[weights.any(axis=0)]:
        product *= cosines[column]
    below = np.fft.irfft(product * turns[totals], points).cumsum(axis=1)
    p_values: Floats = 2 * below[np.arange(len(trials)), lighter]
    return p_values


def _approximate_p(trials: Floats, whole: bool) -> Floats:
    """A symmetric Beta with the null's variance and kurtosis; whole numbers get a continuity correction."""
    squared = trials**2
    squares = squared.sum(axis=1)
    dimension = 3 * squares**2 / (squared**2).sum(axis=1) - 2
    share = np.maximum(trials.sum(axis=1) - whole, 0) ** 2 / squares / dimension
    p_values: Floats = betainc((dimension - 1) / 2, 0.5, np.maximum(1 - share, 0))
    return p_values


def _limiting_power(moments: list[float], tasks: int, alpha: float, whole: bool) -> float:
    """`_approximate_p` rejects when sum - critical * sqrt(sum of squares) is positive, and that is nearly normal."""
    first, second, third, fourth = moments
    dimension = 3 * tasks * second**2 / fourth - 2
    critical = math.sqrt(dimension * (1 - betaincinv((dimension - 1) / 2, 0.5, alpha)))
    root = math.sqrt(tasks * second)
    slope = critical / (2 * root)
    variance = second - first**2 - 2 * slope * (third - first * second) + slope**2 * (fourth - second**2)
    return float(ndtr((tasks * first - whole - critical * root) / math.sqrt(tasks * max(variance, 1e-18))))


@cache
def _shuffles() -> Whole:
    """A Latin hypercube: in each row, the trials take every quantile once."""
    keys = (hashlib.shake_256(f"twoarm-power/{row}".encode()).digest(8 * TRIALS) for row in range(2 * SIMULATED_TASKS))
    return np.stack([np.argsort(np.frombuffer(each, dtype="<u8")) for each in keys])


def _drawn(quantiles: Floats, tasks: int) -> Floats:
    """A row for each trial, and a column for each task."""
    return quantiles[_shuffles()[:tasks]].T


@cache
def _picks() -> Whole:
    """The place in the pool of each task (a row) of each trial."""
    step = POOL // TRIALS
    return _shuffles()[:SIMULATED_TASKS] * step + np.arange(SIMULATED_TASKS)[:, None] * 5 % step


def _running_means(counts: Sequence[int], stream: int) -> Floats:
    """For each trial, the mean of the first so many standard normal values."""
    # The rows below `SIMULATED_TASKS` pick the tasks, whose costs must not follow these.
    rows = _shuffles()[SIMULATED_TASKS + stream * MAX_LOOKS :][: len(counts)]
    steps = np.sqrt(np.diff([0, *counts]))[:, None] * _NORMALS[rows]
    means: Floats = np.cumsum(steps, axis=0) / np.array(counts)[:, None]
    return means


# A search for the number of tasks asks for the same effect at every step.
@lru_cache(maxsize=8)
def difference_chances(model: AcceptanceModel, repetitions: int, effect: float) -> Floats:
    """The chance that the treatment is accepted k more times than the control, for k from -repetitions up."""
    joint = _count_chances(model, repetitions, effect)
    chances: Floats = np.array([joint.trace(offset) for offset in range(-repetitions, repetitions + 1)])
    chances /= chances.sum()
    return chances


def _count_chances(model: AcceptanceModel, repetitions: int, effect: float) -> Floats:
    """The chance of each number of accepted jobs in the control (a row) with each in the treatment."""
    control_cuts, control = _arm(model.control_rate, model.repeatability, repetitions)
    treatment_cuts, treatment = _arm(model.control_rate + effect, model.repeatability, repetitions)
    below = _bivariate_normal(control_cuts[:, None], treatment_cuts[None, :], min(model.arm_correlation, 1 - _EDGE))
    cells = np.maximum(np.diff(np.diff(below, axis=0), axis=1), 0)
    return control.T @ cells @ treatment


def _arm(rate: float, repeatability: float, repetitions: int) -> tuple[Floats, Floats]:
    """Split tasks into bands by rate: the bands' limits as normal scores, and each band's chances of 0, 1, ... passes.

    A band stands at its exact mean rate, so that the arm's mean is exact however small the effect.
    """
    rate = min(max(rate, _EDGE), 1 - _EDGE)
    concentration = 1 / min(max(repeatability, 1e-6), 1 - _EDGE) - 1
    passes, failures = rate * concentration, (1 - rate) * concentration
    limits = np.sin(np.linspace(0, math.pi / 2, 50 + repetitions // 6)) ** 2
    below = betainc(passes, failures, limits)
    means = rate * np.diff(betainc(passes + 1, failures, limits)) / np.maximum(np.diff(below), 1e-300)
    rates = np.clip(np.clip(means, limits[:-1], limits[1:]), 1e-15, 1 - 1e-15)[:, None]
    passed = np.arange(repetitions + 1)
    ways = gammaln(repetitions + 1) - gammaln(passed + 1) - gammaln(repetitions - passed + 1)
    logs = ways + passed * np.log(rates) + (repetitions - passed) * np.log1p(-rates)
    # The floor keeps denormal numbers, which are slow, out of the matrix product.
    return np.clip(ndtri(below), -8, 8), np.exp(np.maximum(logs, -100))


def _bivariate_normal(first: Floats, second: Floats, correlation: float) -> Floats:
    """The joint distribution function, by Owen's T function."""
    first, second = (np.where(np.abs(scores) < 1e-14, 1e-14, scores) for scores in (first, second))
    spread = math.sqrt(1 - correlation**2)
    below: Floats = (
        (ndtr(first) + ndtr(second) - (first * second < 0)) / 2
        - owens_t(first, (second - correlation * first) / (first * spread))
        - owens_t(second, (first - correlation * second) / (second * spread))
    )
    return below
