import json
import math
import subprocess
import sys
from dataclasses import asdict

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from twoarm.stats.compare import Estimate, compare
from twoarm.stats.settings import Settings


def tasks_of(values):
    arm = st.lists(values, max_size=4)
    # Repeated tasks make rejections common.
    repeated = st.tuples(st.tuples(arm, arm), st.integers(1, 7))
    return st.lists(repeated, max_size=7).map(lambda drawn: [task for task, times in drawn for _ in range(times)])


ANALYSES = st.one_of(
    st.tuples(tasks_of(st.integers(0, 1)), st.just({"binary": True, "ratio": False})),
    st.tuples(
        tasks_of(st.integers(0, 30).map(lambda dimes: dimes / 10)) | tasks_of(st.floats()),
        st.fixed_dictionaries({"binary": st.just(False), "ratio": st.booleans()}),
    ),
)
ALPHAS = st.sampled_from([1e-9, 0.01, 0.05, 0.0625, 0.2, 0.5])
QUICK = Settings(draws=999, enumerated_tasks=20)


@given(ANALYSES, ALPHAS)
def test_the_interval_holds_the_estimate_and_excludes_zero_exactly_when_the_test_rejects(analysis, alpha):
    tasks, kind = analysis
    result = compare(tasks, alpha=alpha, settings=QUICK, **kind)
    json.dumps(asdict(result), allow_nan=False)
    assert result.tasks + result.left_out == len(tasks)
    if result.tasks < 2:
        assert result.interval is result.p_value is result.method is None
        return
    low, high = result.interval
    assert {type(each) for each in (low, high, result.difference, result.p_value, result.control)} == {float}
    assert low <= result.difference <= high
    assert (low > 0 or high < 0) == (result.p_value <= alpha)
    if kind["binary"]:
        assert -1 <= low < high <= 1


@given(ANALYSES, st.randoms(use_true_random=False))
def test_the_order_of_tasks_and_values_changes_nothing(analysis, generator):
    tasks, kind = analysis
    shuffled = [(control[::-1], treatment[::-1]) for control, treatment in tasks]
    generator.shuffle(shuffled)
    assert compare(shuffled, alpha=0.05, settings=QUICK, **kind) == compare(tasks, alpha=0.05, settings=QUICK, **kind)


@given(ANALYSES)
def test_swapping_the_arms_mirrors_the_result(analysis):
    tasks, kind = analysis
    result, swapped = (compare(each, alpha=0.05, settings=QUICK, **kind) for each in (tasks, [t[::-1] for t in tasks]))
    assert (swapped.p_value, swapped.control) == (result.p_value, result.treatment)
    if result.interval and not kind["ratio"]:
        assert swapped.interval == (-result.interval[1], -result.interval[0])


def test_a_p_value_equal_to_alpha_rejects():
    tasks = [([0, 0, 0], [1, 0, 0])] * 5
    at, below = (compare(tasks, binary=True, ratio=False, alpha=alpha) for alpha in (0.0625, 0.0624))
    assert at.p_value == below.p_value == 0.0625
    assert at.interval[0] > 0 >= below.interval[0]


def test_tasks_weigh_the_same_whatever_their_repetitions():
    result = compare([([0], [1]), ([1, 1, 1, 0], [0, 1]), ([], [1])], binary=True, ratio=False, alpha=0.05)
    assert (result.tasks, result.left_out) == (2, 1)
    assert (result.control, result.treatment, result.difference) == (0.375, 0.75, 0.375)
    assert (result.control_total, result.treatment_total) == (3, 2)


def test_a_ratio_is_of_geometric_means_and_the_totals_are_the_whole_bill():
    result = compare([([1, 3], [1, 1]), ([8], [1]), ([0], [50])], binary=False, ratio=True, alpha=0.05)
    assert (result.tasks, result.left_out) == (2, 1)
    assert (result.control, result.treatment, result.difference) == pytest.approx((4, 1, -0.75))
    assert (result.control_total, result.treatment_total) == (12, 53)


def test_nothing_usable_gives_nulls():
    assert compare([([], [1.0]), ([math.nan], [2.0])], binary=False, ratio=False, alpha=0.05) == Estimate(0, 2)


@pytest.mark.parametrize("ratio", [False, True])
def test_a_measured_interval_is_the_paired_t_interval(ratio):
    control = [1.2, 3.4, 0.7, 2.2, 5.9, 1.1, 0.4, 2.8]
    treatment = [1.0, 3.9, 0.5, 1.2, 4.1, 1.3, 0.3, 2.9]
    there, back = (math.log, math.expm1) if ratio else (float, float)
    expected = stats.ttest_rel(list(map(there, treatment)), list(map(there, control))).confidence_interval(0.99)
    tasks = [([a], [b]) for a, b in zip(control, treatment, strict=True)]
    result = compare(tasks, binary=False, ratio=ratio, alpha=0.01)
    assert result.interval == pytest.approx(tuple(map(back, expected)), rel=1e-5)


def test_the_acceptance_interval_adds_two_pseudo_tasks():
    result = compare([([1] * 4, [1] * 4)] * 20, binary=True, ratio=False, alpha=0.05)
    expected = stats.ttest_1samp([0] * 20 + [0.5, -0.5], 0).confidence_interval()
    assert result.interval == pytest.approx(tuple(expected), rel=1e-5)


def test_the_far_end_of_the_acceptance_interval_has_larger_pseudo_tasks_and_starts_from_the_estimate():
    result = compare([([0] * 4, [1] * 4)] * 12 + [([1] * 4, [1] * 4)] * 8, binary=True, ratio=False, alpha=0.05)
    near, far = (
        stats.ttest_1samp([1] * 12 + [0] * 8 + [size, -size], 0).confidence_interval() for size in (4**-0.5, 4**-0.25)
    )
    assert result.interval == pytest.approx((near.low, 0.6 + (far.high - far.low) / 2), rel=1e-5)


SEALED = {
    "grid_points": 10_000_000,
    "count_grid_points": 100_000,
    "enumerated_tasks": 36,
    "draws": 99_999,
    "many_tasks": 2_000,
    "draws_for_many": 9_999,
    "seed": 1,
}
PASSES = [([n % 2, n % 3 == 0, n % 7 < 3], [n % 5 < 3, n % 3 != 1, n % 4 == 0]) for n in range(90)]
COSTS = [([1 + n % 7 / 10, 2.5], [0.9 + n % 11 / 10, 2.5 - n % 3 / 5]) for n in range(50)]
SIX_WINS = [([0, 0, 0], [1, 0, 0])] * 5 + [([0, 0, 0], [1, 1, 1])] + [([1, 1, 1], [1, 1, 1])] * 14
SIX_LOSSES = [task[::-1] for task in SIX_WINS]
PAST_THE_GRID = [([n % 3 == 0] * (1 + n % 2), [k % (2 + n % 3) == 0 for k in range(2 + n % 23)]) for n in range(60)]
COUNTS = [([20 + n % 9, 31], [22 + n % 13, 25]) for n in range(70)]
MANY_COSTS = [([1 + n % 7 / 10], [0.81 + n % 11 / 10]) for n in range(2_500)]


@pytest.mark.parametrize(
    ("tasks", "binary", "ratio", "method", "figures"),
    [
        (PASSES, True, False, "exact", (0.0500754974312, 0.0851851851852, 0, 0.168212989318)),
        (SIX_WINS, True, False, "exact", (0.03125, 0.133333333333, 0.00133333333333, 0.282815752126)),
        (SIX_LOSSES, True, False, "exact", (0.03125, -0.133333333333, -0.282815752126, -0.00133333333333)),
        (PAST_THE_GRID, True, False, "monte_carlo", (0.1837, 0.0671322990834, -0.0367343885732, 0.17112764989)),
        (COUNTS, False, False, "exact", (0.000204227695206, -1.09285714286, -1.63911722384, -0.546597061876)),
        (MANY_COSTS, False, False, "monte_carlo", (0.2028, 0.00964, -0.00504440232643, 0.0243244023264)),
        (COSTS[:20], False, False, "exact", (0.201248168945, -0.06, -0.150662392369, 0.0306623923692)),
        (COSTS, False, False, "monte_carlo", (0.05326, -0.06, -0.119530620189, 0)),
        (COSTS, False, True, "monte_carlo", (0.0324, -0.0347377281511, -0.0652359961346, -0.00324440222119)),
    ],
)
def test_sealed_results_never_change(tasks, binary, ratio, method, figures):
    """A change that fails this needs a new analysis version, with this one kept for the seals that name it."""
    result = compare(tasks, binary=binary, ratio=ratio, alpha=0.05, settings=Settings(**SEALED))
    assert result.method == method
    assert (result.p_value, result.difference, *result.interval) == pytest.approx(figures, rel=1e-10)


def test_numerical_libraries_load_only_when_used():
    program = "import sys, twoarm.stats.methods, twoarm.stats.power; print({'numpy', 'scipy'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "set()\n"
