"""The score test's false verdicts at one repetition, by exact count."""

from bisect import bisect_left

import numpy as np
from scipy import stats

from twoarm.stats.score import SimilarTasks, TheseTasks

ALPHA = 0.05
MAX_TASKS = 300


def rejects(about, wins, losses, tasks):
    mean, ties = (wins - losses) / tasks, tasks - wins - losses
    if about == "these_tasks":
        return TheseTasks(tasks, mean, wins + losses, 1).p_value < ALPHA
    return SimilarTasks(tasks, mean, [(1, wins), (-1, losses), (0, ties)]).p_value < ALPHA


def worst_rate(about, tasks):
    """Over the chance that the arms differ on a task. Where the tasks' own effect is nil, that is a half at most."""

    def most_losses(differing):
        return (
            bisect_left(range(differing // 2 + 1), True, key=lambda n: not rejects(about, differing - n, n, tasks)) - 1
        )

    differing = np.arange(tasks + 1)
    false = 2 * stats.binom.cdf([most_losses(each) for each in range(tasks + 1)], differing, 0.5)
    chances = np.linspace(0, 0.5 if about == "these_tasks" else 1, 201)[:, None]
    return float((stats.binom.pmf(differing, tasks, chances) @ false).max())


def calibrate(trials, spread, each):
    sizes = range(2, MAX_TASKS + 1)
    for about in ("similar_tasks", "these_tasks"):
        rate, tasks = max(zip(spread(worst_rate, [about] * len(sizes), sizes), sizes, strict=True))
        print(f"{about}, 2 to {MAX_TASKS} tasks x 1: at worst {rate:.2%} false verdicts, at {tasks} tasks\n")
        if rate > ALPHA:
            yield f"{about}, {tasks} x 1: false verdicts {rate:.2%}"
