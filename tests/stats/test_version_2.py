"""The second version of the methods, against a separate prototype's values and against their definitions."""

import csv
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from stats.test_bill import by_leaving_out, drawn
from stats.test_score import with_gains

from twoarm.stats.cost_intervals import similar_tasks_ends
from twoarm.stats.looks import Boundary
from twoarm.stats.methods import method_for
from twoarm.stats.models import MeasuredModel
from twoarm.stats.power import PowerCurve

PUBLIC = Path(__file__).parents[3] / "shared" / "data"
FOUR = [([1], [0.5]), ([2], [1.5]), ([3], [1.5]), ([4], [2.5])]
TWO = [([1, 2, 3], [1, 1, 2]), ([2, 2, 5], [2, 1, 2])]


def estimate(tasks, scale="total_ratio", about="similar_tasks", kind="amount", version=2):
    return method_for("score", version, about=about).estimate(tasks, binary=False, scale=scale, alpha=0.05, kind=kind)


@pytest.mark.parametrize(
    ("counts", "runs", "interval", "p_value"),
    [
        ({0: 40}, 1, (-0.08762, 0.08762), 1),
        ({1: 54, -1: 28, 0: 418}, 1, (0.01654, 0.08865), 0.00433),
        ({1: 12, -1: 4}, 1, (-0.05175, 0.81789), 0.08012),
        ({-2: 1, -1: 3, 0: 26, 1: 5, 2: 3, 3: 2}, 3, (-0.00127, 0.22677), 0.05267),
    ],
)
def test_the_score_test_serves_acceptance_and_any_outcome_that_is_0_or_1(counts, runs, interval, p_value):
    tasks = with_gains(counts, runs)
    found = method_for("score").estimate(tasks, binary=True, scale="difference", alpha=0.05)
    assert (*found.interval, found.p_value) == pytest.approx((*interval, p_value), abs=6e-6)
    assert method_for("sign_flip").estimate(tasks, binary=False, scale="difference", alpha=0.05, kind="binary") == found


def test_an_outcome_called_binary_that_has_other_values_is_compared_as_a_number():
    tasks = [([0], [task % 3]) for task in range(9)]
    assert estimate(tasks, "difference", kind="binary") == estimate(tasks, "difference", kind="number")


@pytest.mark.parametrize(
    ("tasks", "about", "interval"),
    [(FOUR, "similar_tasks", (-0.5684, -0.1634)), (TWO, "these_tasks", (-0.505, -0.2701))],
)
def test_the_bill(tasks, about, interval):
    found = estimate(tasks * 10, about=about)
    assert (found.difference, *found.interval) == pytest.approx((-0.4, *interval), abs=6e-5)
    assert method_for("score", about=about).bill_with(tasks * 2, 0.05)(5) == pytest.approx(found.interval, abs=1e-6)


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="../shared/data is not beside this checkout")
def test_the_bill_of_public_results():
    with (PUBLIC / "swe-bench-verified.csv").open() as table:
        costs = {(row["task"], row["arm"]): float(row["cost_usd"]) for row in csv.DictReader(table)}
    tasks = [([cost], [costs[task, "gpt-5"]]) for (task, arm), cost in costs.items() if arm == "gpt-5-mini"]
    assert (estimate(tasks).difference, *estimate(tasks).interval) == pytest.approx((6.903, 6.074, 7.924), abs=6e-4)
    assert estimate(tasks, "difference").interval == pytest.approx((0.2125, 0.2773), abs=6e-5)


def test_a_task_with_one_pair_gives_the_bill_of_similar_tasks():
    assert estimate(TWO + FOUR, about="these_tasks") == estimate(TWO + FOUR)


@pytest.mark.parametrize("tasks", [3, 30])
def test_each_end_of_the_cost_per_accepted_job_is_the_jackknifes_with_a_dear_task(tasks):
    costs, accepted = (each.sum(axis=2, keepdims=True) for each in drawn(tasks))
    found = method_for("score").cost_per_accepted(costs.tolist(), accepted.tolist(), 0.05)
    for arm in (0, 1):
        added = costs.mean(axis=0)
        added[arm] = max(costs[:, arm].max(), 4 * costs[:, arm].mean())
        ends = by_leaving_out(np.vstack([costs, [added]]), np.vstack([accepted, [accepted.mean(axis=0)]]), 0.05)
        assert found.interval[arm] == pytest.approx(ends[arm], rel=1e-5)


def test_many_trials_at_once_get_the_intervals_that_each_gets_alone():
    costs = np.random.default_rng(1).lognormal(0, 1, (2, 30, 5))
    alone = [estimate(costs[:, :, trial].T[:, :, None].tolist()).interval for trial in range(5)]
    assert pytest.approx(np.array(alone), rel=1e-3) == np.expm1(similar_tasks_ends(tuple(costs), None, 0.05)).T


@given(st.lists(st.integers(-50, 90), min_size=2, max_size=30).filter(any))
def test_an_amounts_verdict_needs_the_interval_with_a_far_task_and_the_test(differences):
    found, values = estimate([([100], [100 + each]) for each in differences], "difference"), np.array(differences)
    far, ends = max(abs(values - values.mean()).max(), 4 * abs(values).mean()), []
    for side in (0, 1):
        padded = np.append(values, values.mean() + (2 * side - 1) * far)
        freedom = min(len(values), 2 * len(padded) / stats.kurtosis(padded, fisher=False))
        ends.append(stats.t.interval(0.95, freedom, padded.mean(), stats.sem(padded))[side])
    if found.p_value > 0.05:
        ends = min(ends[0], 0), max(ends[1], 0)
    assert found.interval == pytest.approx(ends, abs=1e-3)


def test_the_power_for_an_amount_is_the_same_by_simulation_and_in_the_limit():
    curve = PowerCurve(method_for("sign_flip"), MeasuredModel(1, skewed=True), 1, Boundary(0.05))
    assert curve.power(151, 0.25) == pytest.approx(curve.power(150, 0.25), abs=0.04)


def test_the_first_version_knows_no_kind_of_outcome():
    tasks = with_gains({1: 7, 0: 9}, 1)
    found = {estimate(tasks, "difference", kind=kind, version=1) for kind in ("number", "amount", "binary")}
    assert [each.interval for each in found] == [
        pytest.approx(stats.ttest_1samp([1] * 7 + [0] * 9, 0).confidence_interval())
    ]


def test_unequal_repetitions_do_not_bias_a_ratio():
    costs = np.random.default_rng(1).lognormal(0, 1, (2000, 6)).tolist()
    found = estimate([(task[:1], task[1:]) for task in costs], "ratio")
    assert found.interval[0] < 0 < found.interval[1] < 0.1


ARM = st.lists(st.floats(0, 10) | st.floats(0, 1e300), min_size=2, max_size=2)


@given(st.lists(st.tuples(ARM, ARM), max_size=8), st.sampled_from(["similar_tasks", "these_tasks"]))
@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
def test_any_costs_give_a_finite_interval_around_the_estimate_or_none(tasks, about):
    found = estimate(tasks, about=about)
    assert found.interval is None or -1 <= found.interval[0] <= found.difference <= found.interval[1] < math.inf
