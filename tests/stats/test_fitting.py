import math
from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from twoarm.stats.fitting import fit_acceptance, fit_spread, roughness
from twoarm.stats.models import AcceptanceModel


def acceptance_pilot(model, tasks, repetitions):
    generator = np.random.default_rng(2)
    scores = generator.multivariate_normal([0, 0], [[1, model.arm_correlation], [model.arm_correlation, 1]], tasks)
    means, size = model.control_rate + np.array([0, 0.1]), 1 / model.repeatability - 1
    rates = stats.beta.ppf(stats.norm.cdf(scores), means * size, (1 - means) * size)
    return (generator.random((tasks, 2, repetitions)) < rates[..., None]).astype(float).tolist()


@pytest.mark.parametrize(
    ("model", "repetitions"),
    [(AcceptanceModel(0.3, 0.4, 0.5), 4), (AcceptanceModel(0.7, 0.9, 0.95), 2), (AcceptanceModel(0.5, 0.7, 0.4), 1)],
)
def test_a_large_pilot_recovers_its_model(model, repetitions):
    assert astuple(fit_acceptance(acceptance_pilot(model, 5_000, repetitions))) == pytest.approx(
        astuple(model), abs=0.04
    )


def test_a_small_pilot_of_perfect_agreement_is_not_believed_outright():
    fitted = fit_acceptance([([1, 1], [1, 1])] * 5 + [([0, 0], [0, 0])] * 5)
    assert astuple(fitted) == pytest.approx((0.5, 0.85, 0.9), abs=0.001)


ARM = st.lists(st.sampled_from([0.0, 1.0]), min_size=1, max_size=3)


@settings(max_examples=50)
@given(st.lists(st.tuples(ARM, ARM), min_size=2, max_size=6))
def test_any_pilot_gives_a_model_that_can_be_registered(tasks):
    assert all(0 < value < 1 for value in astuple(fit_acceptance(tasks)))


@pytest.mark.parametrize("ratio", [False, True])
def test_the_spread_at_other_repetitions_is_predicted(ratio):
    generator = np.random.default_rng(4)
    values = generator.normal(0, 0.2, (4_000, 2, 1)) + generator.normal(0, 0.3, (4_000, 2, 2))
    spread = fit_spread((np.exp(values) if ratio else values).tolist(), ratio)
    for repetitions in (1, 2, 10):
        assert spread.sd(repetitions) == pytest.approx(math.sqrt(2 * (0.04 + 0.09 / repetitions)), rel=0.04)


def test_single_runs_promise_nothing_from_repetitions():
    spread = fit_spread([([1], [2]), ([1], [4]), ([1], [6])], ratio=False)
    assert spread.sd(1) == spread.sd(10) == 2


def test_the_range_of_roughness_holds_the_true_spread_nine_times_in_ten():
    pilots = np.random.default_rng(6).normal(size=(1_000, 10))
    ranges = np.array([roughness([([0], [each]) for each in pilot], False) for pilot in pilots.tolist()])
    low, high = ranges.T * pilots.std(axis=1, ddof=1)
    assert np.mean((low < 1) & (high > 1)) == pytest.approx(0.9, abs=0.03)
