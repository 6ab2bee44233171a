"""The p-value against brute force, whole-number arithmetic and scipy.stats."""

import itertools
import math
import random
from collections import Counter
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from twoarm.stats.compare import compare
from twoarm.stats.settings import Settings


def tasks_of(values, most=9):
    arm = st.lists(values, min_size=1, max_size=5)
    return st.lists(st.tuples(arm, arm), min_size=2, max_size=most)


def analysed(tasks, binary=False, ratio=False, **settings):
    return compare(tasks, binary=binary, ratio=ratio, alpha=0.05, settings=Settings(**settings))


def mean(values):
    return Fraction(sum(values), len(values))


def brute_force(tasks):
    differences = [mean(treatment) - mean(control) for control, treatment in tasks]
    sums = [sum(signed) for signed in itertools.product(*[(each, -each) for each in differences])]
    return sum(abs(each) >= abs(sum(differences)) for each in sums) / len(sums)


def in_dollars(tasks):
    return [tuple([cents / 100 for cents in arm] for arm in task) for task in tasks]


@given(tasks_of(st.integers(0, 1)), st.sampled_from([1, 10_000_000]))
def test_acceptance_agrees_with_brute_force_on_and_off_the_grid(tasks, grid_points):
    result = analysed(tasks, binary=True, grid_points=grid_points)
    assert (result.p_value, result.method) == (brute_force(tasks), "exact")


@given(tasks_of(st.integers(-5, 5) | st.integers(0, 10**7)))
def test_counts_agree_with_brute_force(tasks):
    assert analysed(tasks).p_value == brute_force(tasks)


@given(tasks_of(st.integers(0, 6)), st.sampled_from([0, 10, 123_456]))
def test_sums_that_tie_in_cents_tie_in_floating_point(tasks, base):
    tasks = [tuple([base + cents for cents in arm] for arm in task) for task in tasks]
    assert analysed(in_dollars(tasks)).p_value == brute_force(tasks)


@given(tasks_of(st.integers(1, 6), most=7))
def test_ratios_agree_with_brute_force(tasks):
    tasks = [(control * len(treatment), treatment * len(control)) for control, treatment in tasks]
    ratios = [mean(treatment) / mean(control) for control, treatment in tasks]
    products = [math.prod(each) for each in itertools.product(*[(ratio, 1 / ratio) for ratio in ratios])]
    extreme = sum(max(each, 1 / each) >= max(products[0], 1 / products[0]) for each in products)
    assert analysed(in_dollars(tasks), ratio=True).p_value == extreme / len(products)


@pytest.mark.parametrize("ratio", [False, True])
def test_rounding_error_is_not_evidence(ratio):
    result = analysed([([0.15, 0.15], [0.1, 0.2])] * 30, ratio=ratio)
    assert (result.difference, result.p_value) == (0, 1)


@pytest.mark.parametrize(("wins", "losses"), [(6, 0), (55, 29), (700, 301), (5_100, 4_900), (900, 100), (1_500, 500)])
def test_one_repetition_is_the_exact_binomial_test(wins, losses):
    tasks = [([0], [1])] * wins + [([1], [0])] * losses + [([1], [1])] * 40
    expected = stats.binomtest(wins, wins + losses).pvalue
    assert analysed(tasks, binary=True).p_value == pytest.approx(expected, rel=1e-9, abs=0)


def test_a_p_value_too_small_for_a_float_is_still_positive():
    assert 0 < analysed([([0], [1])] * 3_000, binary=True).p_value < 1e-280


@pytest.mark.parametrize("treatment_rate", [0.45, 0.95])
def test_many_tasks_with_unequal_repetitions_agree_with_whole_number_counting(treatment_rate):
    generator = random.Random(3)
    tasks = [
        tuple(
            [int(generator.random() < rate) for _ in range(generator.randint(1, 4))] for rate in (0.4, treatment_rate)
        )
        for _ in range(250)
    ]
    twelfths = [int(12 * (mean(treatment) - mean(control))) for control, treatment in tasks]
    ways = Counter({0: 1})
    for each in twelfths:
        ways = sum(
            (Counter({total + step: count for total, count in ways.items()}) for step in (each, -each)), Counter()
        )
    expected = sum(count for total, count in ways.items() if abs(total) >= abs(sum(twelfths))) / 2**250
    result = analysed(tasks, binary=True)
    assert (result.p_value, result.method) == (pytest.approx(expected, rel=1e-11, abs=0), "exact")


def test_measurements_agree_with_scipys_permutation_test():
    generator = random.Random(5)
    control, treatment = ([generator.lognormvariate(centre, 1) for _ in range(13)] for centre in (0, 0.6))
    expected = stats.permutation_test(
        (treatment, control), lambda a, b, axis: (a - b).mean(axis), permutation_type="samples", n_resamples=math.inf
    )
    assert analysed([([a], [b]) for a, b in zip(control, treatment, strict=True)]).p_value == expected.pvalue


def test_monte_carlo_is_within_its_error_of_the_exact_answer():
    generator = random.Random(8)
    tasks = [([generator.random()], [generator.random() + 0.1]) for _ in range(29)]
    exact, sampled = analysed(tasks), analysed(tasks, enumerated_tasks=0)
    assert (exact.method, sampled.method) == ("exact", "monte_carlo")
    assert sampled.p_value == pytest.approx(exact.p_value, abs=4 * math.sqrt(exact.p_value / 100_000))
    assert analysed(tasks, enumerated_tasks=0, seed=2).p_value != sampled.p_value


def test_monte_carlo_counts_the_observed_signs():
    tasks = [([0.5], [1.25 + task]) for task in range(60)]
    assert analysed(tasks).p_value == 1 / 100_000
    assert analysed(tasks, many_tasks=59).p_value == 1 / 10_000


def test_acceptance_past_the_grid_limit_is_sampled():
    counts = [3, 5, 7, 11, 13, 17, 19, 23] * 6
    tasks = [([0] * count, [1] + [0] * (count - 1)) for count in counts]
    assert analysed(tasks, binary=True).method == "monte_carlo"
