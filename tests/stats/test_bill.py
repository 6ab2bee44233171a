import math
from functools import partial

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import stats

from twoarm.stats import bill

# The first version's intervals, on which those of the second are built.
cost_per_accepted = partial(bill.cost_per_accepted, ends="jackknife")
total_ratio = partial(bill.total_ratio, ends="jackknife")
pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")


def drawn(tasks, seed=1):
    generator = np.random.default_rng(seed)
    costs = generator.lognormal(0, 0.6, (tasks, 1, 1)) * generator.lognormal(0, 0.5, (tasks, 2, 3))
    return costs, (generator.random(costs.shape) < 0.6).astype(float)


def by_leaving_out(costs, counts, alpha):
    def log_ratio(kept):
        control, treatment = costs[kept].sum(axis=(0, 2)) / counts[kept].sum(axis=(0, 2))
        return math.log(treatment / control)

    tasks = np.arange(len(costs))
    values = np.array([log_ratio(tasks != task) for task in tasks])
    freedom = min(len(tasks) - 1, 2 * len(tasks) / stats.kurtosis(values, fisher=False))
    return np.expm1(stats.t.interval(1 - alpha, freedom, log_ratio(tasks), values.std() * math.sqrt(len(tasks) - 1)))


@pytest.mark.parametrize(("tasks", "alpha"), [(3, 0.05), (20, 0.05), (200, 0.003)])
def test_intervals_match_leaving_out_each_task_in_turn(tasks, alpha):
    costs, accepted = drawn(tasks)
    whole, each = total_ratio(costs.tolist(), alpha), cost_per_accepted(costs.tolist(), accepted.tolist(), alpha)
    assert whole.interval == pytest.approx(by_leaving_out(costs, np.ones_like(costs), alpha), abs=1e-5)
    assert each.interval == pytest.approx(by_leaving_out(costs, accepted, alpha), abs=1e-5)
    assert whole.difference == pytest.approx(costs[:, 1].sum() / costs[:, 0].sum() - 1)
    assert (whole.control, whole.treatment_total) == pytest.approx((costs[:, 0].mean(), costs[:, 1].sum()))
    assert each.treatment == pytest.approx(costs[:, 1].sum() / accepted[:, 1].sum())


def test_the_interval_is_near_a_bootstraps_where_no_task_dominates():
    costs = drawn(400, seed=3)[0]
    resampled = costs.sum(axis=2)[np.random.default_rng(2).integers(400, size=(2000, 400))].sum(axis=1)
    expected = np.quantile(resampled[:, 1] / resampled[:, 0] - 1, [0.025, 0.975])
    assert total_ratio(costs.tolist(), 0.05).interval == pytest.approx(expected, abs=0.008)


def test_the_bill_can_rise_while_most_tasks_get_cheaper():
    assert total_ratio([([1], [0.5])] * 9 + [([1], [10.5])], 0.05).difference == 0.5


@pytest.mark.parametrize(
    ("tasks", "difference", "interval"),
    [
        ([([0.1 * size], [0.08 * size]) for size in range(1, 9)], -0.2, (-0.2, -0.2)),
        ([([0.1, 0.2], [0.15, 0.15])] * 7, 0, (0, 0)),
        ([([1, 1], [3]), ([2], [6, 6])], 2, (2, 2)),
        ([([1], [0]), ([2], [0])], -1, (-1, -1)),
        ([([1], [2])], 1, None),
        ([([1], [3]), ([1], [0])], 0.5, None),
        ([([0], [1]), ([0], [2])], None, None),
        ([([0], [0]), ([0], [0])], None, None),
        ([([], [1]), ([math.nan], [1])], None, None),
    ],
)
def test_bills_with_no_spread_or_nothing_to_divide_by(tasks, difference, interval):
    found = total_ratio(tasks, 0.05)
    assert (found.difference, found.interval) == (difference, interval)


def test_an_arm_with_no_accepted_job_has_no_cost_for_each():
    found = cost_per_accepted([([1], [2]), ([3], [2]), ([], [])], [([1], [0]), ([1], [0]), ([], [])], 0.05)
    assert (found.control, found.treatment, found.difference, found.left_out) == (2, None, None, 1)


ARM = st.lists(st.floats(0, 10) | st.floats(), max_size=3)


@given(st.lists(st.tuples(ARM, ARM), max_size=8))
@example([([0.0, 3.763344510430849e-95], [1.0])] * 2)
def test_any_numbers_give_a_finite_interval_around_the_estimate_or_none(tasks):
    found = total_ratio(tasks, 0.05)
    assert found.tasks + found.left_out == len(tasks)
    assert found.interval is None or -1 <= found.interval[0] <= found.difference <= found.interval[1] < math.inf


@given(st.integers(2, 30), st.integers(0, 99), st.floats(0.01, 100))
def test_a_dearer_treatment_scales_the_interval(tasks, seed, factor):
    costs = drawn(tasks, seed)[0]
    before, after = (total_ratio((costs * [[1], [each]]).tolist(), 0.05).interval for each in (1, factor))
    assert np.add(after, 1) == pytest.approx(np.add(before, 1) * factor, rel=1e-5, abs=1e-9)
