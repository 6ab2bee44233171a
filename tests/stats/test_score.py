import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from twoarm.stats.looks import Boundary, Size
from twoarm.stats.methods import method_for

SCOPES = ["similar_tasks", "these_tasks"]
TASKS = st.lists(
    st.integers(1, 4).flatmap(lambda runs: st.tuples(*[st.lists(st.integers(0, 1), min_size=runs, max_size=runs)] * 2)),
    min_size=1,
    max_size=30,
)


def estimate(tasks, about="similar_tasks", alpha=0.05, version=1):
    return method_for("score", version, about=about).estimate(tasks, binary=True, scale="difference", alpha=alpha)


def with_gains(counts, runs):
    """For each gain in accepted jobs, that many tasks."""

    def arm(passed):
        return [1] * passed + [0] * (runs - passed)

    return [(arm(max(-gain, 0)), arm(max(gain, 0))) for gain, count in counts.items() for _ in range(count)]


@pytest.mark.parametrize(
    ("counts", "runs", "z", "interval"),
    [
        ({0: 40}, 1, 0, (-0.08762, 0.08762)),
        ({0: 40}, 3, 0, (-0.08762, 0.08762)),
        ({1: 54, -1: 28, 0: 418}, 1, 2.87122, (0.01687, 0.08830)),
        ({-2: 1, -1: 3, 0: 26, 1: 5, 2: 3, 3: 2}, 3, 1.99162, (0.00178, 0.22269)),
        ({1: 5}, 1, 2.23607, (0.13104, 1)),
    ],
)
def test_values_of_a_separate_prototype(counts, runs, z, interval):
    found = estimate(with_gains(counts, runs))
    assert stats.norm.isf(found.p_value / 2) == pytest.approx(z, abs=6e-6)
    assert found.interval == pytest.approx(interval, abs=6e-6)


def tangos_z(wins, losses, tasks, effect):
    """The closed form for one repetition."""
    linear = -wins - losses + (2 * tasks - wins + losses) * effect
    loss_rate = (math.sqrt(linear**2 + 8 * tasks * losses * effect * (1 - effect)) - linear) / (4 * tasks)
    return (wins - losses - tasks * effect) / math.sqrt(tasks * (2 * loss_rate + effect * (1 - effect)))


@given(st.integers(0, 60), st.integers(0, 60), st.integers(1, 300))
def test_one_repetition_gives_tangos_interval_and_mcnemars_test(wins, losses, ties):
    found = estimate(with_gains({1: wins, -1: losses, 0: ties}, 1))
    ends = [tangos_z(wins, losses, wins + losses + ties, end) for end in found.interval]
    assert ends == pytest.approx([1.959964, -1.959964], abs=1e-5)
    assert found.p_value == pytest.approx(stats.chi2.sf((wins - losses) ** 2 / max(wins + losses, 1), 1), rel=1e-6)


def z_by_definition(differences, effect):
    side = np.sign(differences.mean() - effect)
    x, most = side * (differences - effect), (1 - 1e-12) / (1 + side * effect)

    def total(tilt):
        return (x / (1 + tilt * x)).sum()

    return side * math.sqrt(x.sum() * (most if total(most) > 0 else optimize.brentq(total, 0, most)))


@given(TASKS, st.sampled_from([0.5, 0.05, 1e-4]))
def test_the_ends_are_where_the_defined_statistic_reaches_the_quantile(tasks, alpha):
    differences = np.array([np.mean(treatment) - np.mean(control) for control, treatment in tasks])
    for end, side in zip(estimate(tasks, alpha=alpha).interval, (1, -1), strict=True):
        if abs(end) < 1:
            assert z_by_definition(differences, end) == pytest.approx(side * stats.norm.isf(alpha / 2), rel=1e-6)
        else:
            assert differences.mean() == end


@given(TASKS)
def test_these_tasks_count_only_the_variance_between_runs(tasks):
    variances = [
        (treatment[0] - control[0]) ** 2 if len(control) == 1 else stats.sem(control) ** 2 + stats.sem(treatment) ** 2
        for control, treatment in tasks
    ]
    error = math.sqrt(sum(variances) + 2 / min(len(control) for control, _ in tasks) ** 2) / len(tasks)
    found = estimate(tasks, "these_tasks")
    assert found.interval == pytest.approx(np.clip(stats.norm.interval(0.95, found.difference, error), -1, 1))
    assert found.p_value == pytest.approx(2 * stats.norm.sf(abs(found.difference) / error))


@given(TASKS, st.sampled_from(SCOPES), st.floats(1e-6, 0.5), st.sampled_from([1, 2]))
def test_the_interval_agrees_with_the_test_and_mirrors_when_the_arms_swap(tasks, about, alpha, version):
    found = estimate(tasks, about, alpha, version)
    low, high = found.interval
    assert -1 <= low <= found.difference <= high <= 1
    assert (found.p_value < alpha) == (low > 0 or high < 0)
    swapped = estimate([task[::-1] for task in reversed(tasks)], about, alpha, version)
    assert (swapped.interval, swapped.p_value) == ((-high, -low), found.p_value)


def test_all_but_the_inference_is_the_released_estimate():
    tasks = [([1, 0], [1, 1]), ([], [1]), ([0, 0, 1], [0, 1, 1]), ([1], [0])]
    found, released = estimate(tasks), method_for("sign_flip").estimate(tasks, binary=True, scale="", alpha=0.05)
    for field in ("tasks", "left_out", "control", "treatment", "difference", "control_total", "treatment_total"):
        assert getattr(found, field) == pytest.approx(getattr(released, field))
    assert (estimate([([], [])]).left_out, estimate([]).interval) == (1, None)


@pytest.mark.parametrize("scale", ["difference", "ratio", "total_ratio"])
def test_other_outcomes_are_estimated_as_before(scale):
    tasks = [([1 + task, 2.5], [2 * task, 0.5]) for task in range(9)]
    score, released = method_for("score", 1, about="these_tasks"), method_for("sign_flip", 1)
    asked = {"binary": False, "scale": scale, "alpha": 0.05}
    assert score.estimate(tasks, **asked) == released.estimate(tasks, **asked)


@pytest.mark.parametrize("about", SCOPES)
@pytest.mark.parametrize("runs", [1, 2, 6])
@pytest.mark.parametrize("boundary", [Boundary(0.05), Boundary(0.05, 2, 8), Boundary(1e-6, 1, 2)])
@pytest.mark.parametrize("version", [1, 2])
def test_a_design_can_reject_exactly_when_winning_every_pair_gives_a_verdict(about, runs, boundary, version):
    for tasks in range(1, 32):
        best = estimate(with_gains({runs: tasks}, runs), about, boundary.last_alpha, version)
        assert method_for("score", version, about=about).can_reject(Size(tasks, runs), boundary) == (
            best.interval[0] > 0
        )
