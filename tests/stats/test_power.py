import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from twoarm.stats.looks import Boundary
from twoarm.stats.methods import SignFlip
from twoarm.stats.models import AcceptanceModel, MeasuredModel
from twoarm.stats.power import PowerCurve
from twoarm.stats.simulation import difference_chances

SHARES = st.sampled_from([0.0, 0.5, 1.0]) | st.floats(0, 1)
MODELS = st.builds(AcceptanceModel, SHARES, SHARES, SHARES)


def power(model, *, tasks, repetitions, effect, alpha):
    return PowerCurve(SignFlip(), model, repetitions, Boundary(alpha)).power(tasks, effect)


def detectable_effect(model, *, tasks, repetitions, alpha, power):
    return PowerCurve(SignFlip(), model, repetitions, Boundary(alpha)).detectable_effect(tasks, power)


def tasks_needed(model, *, repetitions, effect, alpha, power):
    return PowerCurve(SignFlip(), model, repetitions, Boundary(alpha)).tasks_needed(effect, power)


@pytest.mark.parametrize(
    ("tasks", "repetitions", "effect"),
    [(20, 3, 0.273), (20, 5, 0.245), (50, 3, 0.161), (100, 3, 0.110), (500, 1, 0.063)],
)
def test_detectable_effects_match_an_independent_simulation(tasks, repetitions, effect):
    found = detectable_effect(AcceptanceModel(), tasks=tasks, repetitions=repetitions, alpha=0.05, power=0.8)
    assert found == pytest.approx(effect, rel=0.05)


def drawn_passes(model, shape, repetitions, effect):
    generator = np.random.default_rng(1)
    scores = generator.multivariate_normal([0, 0], [[1, model.arm_correlation], [model.arm_correlation, 1]], shape)
    means = np.array([model.control_rate, model.control_rate + effect])
    size = 1 / model.repeatability - 1
    rates = stats.beta.ppf(stats.norm.cdf(scores), means * size, (1 - means) * size)
    return generator.random((*shape, 2, repetitions)) < rates[..., None]


def test_one_tasks_difference_matches_direct_sampling():
    model = AcceptanceModel(0.3, 0.6, 0.7)
    passes = drawn_passes(model, (40_000,), 3, 0.15).sum(axis=-1)
    sampled = np.bincount(passes[:, 1] - passes[:, 0] + 3) / 40_000
    assert difference_chances(model, 3, 0.15) == pytest.approx(sampled, abs=0.007)


@pytest.mark.parametrize(("tasks", "effect"), [(30, 0.3), (280, 0.1), (320, 0.1), (1_500, 0.04)])
def test_independent_coins_match_the_exact_power_of_the_sign_test(tasks, effect):
    differing = np.arange(tasks + 1)
    most_losses = stats.binom.ppf(0.025 + 1e-12, differing, 0.5) - 1
    exact = stats.binom.pmf(differing, tasks, 0.5) @ stats.binom.cdf(most_losses, differing, 0.5 - effect)
    found = power(AcceptanceModel(0.5, 0, 0), tasks=tasks, repetitions=1, effect=effect, alpha=0.05)
    assert found == pytest.approx(exact, abs=0.02)


@pytest.mark.parametrize("repetitions", [1, 50])
def test_wholly_repeatable_tasks_need_six_that_change(repetitions):
    found = power(AcceptanceModel(0.5, 1, 1), tasks=100_000, repetitions=repetitions, effect=7e-5, alpha=0.05)
    assert found == pytest.approx(stats.binom.sf(5, 100_000, 7e-5), abs=0.005)


@pytest.mark.parametrize(("tasks", "shift"), [(15, 0.7), (30, 0.5), (31, 0.5), (150, 0.2), (151, 0.2), (50_000, 0.01)])
def test_measured_power_is_close_to_the_t_tests(tasks, shift):
    expected = stats.nct.sf(stats.t.ppf(0.975, tasks - 1), tasks - 1, shift * math.sqrt(tasks))
    found = power(MeasuredModel(sd=2), tasks=tasks, repetitions=1, effect=2 * shift, alpha=0.05)
    assert found == pytest.approx(expected, abs=0.025)


def test_six_tasks_must_all_be_won_and_five_cannot_reject():
    design = {"repetitions": 1, "effect": 1.5, "alpha": 0.05}
    assert power(MeasuredModel(1), tasks=6, **design) == pytest.approx(stats.norm.cdf(1.5) ** 6, abs=0.02)
    assert power(MeasuredModel(1), tasks=5, **design) == 0


def test_a_relative_effect_is_a_fall_or_a_rise_by_the_better_direction():
    design = {"tasks": 20, "repetitions": 1, "alpha": 0.05, "power": 0.8}
    on_logs = detectable_effect(MeasuredModel(0.5), **design)
    assert detectable_effect(MeasuredModel(0.5, True), **design) == pytest.approx(1 - math.exp(-on_logs), rel=0.01)
    assert detectable_effect(MeasuredModel(0.5, True, False), **design) == pytest.approx(math.expm1(on_logs), rel=0.01)


@pytest.mark.parametrize("model", [AcceptanceModel(), MeasuredModel(0.4, ratio=True)])
@pytest.mark.parametrize("effect", [0.02, 0.1, 0.4])
def test_tasks_needed_and_detectable_effect_are_consistent_with_power(model, effect):
    design = {"repetitions": 3, "alpha": 0.05}
    needed = tasks_needed(model, effect=effect, power=0.8, **design)
    assert power(model, tasks=needed - 1, effect=effect, **design) < 0.8
    assert power(model, tasks=needed, effect=effect, **design) >= 0.8
    smallest = detectable_effect(model, tasks=needed, power=0.8, **design)
    assert smallest <= effect * 1.01
    assert power(model, tasks=needed, effect=smallest, **design) >= 0.8


@pytest.mark.parametrize("tasks", [12, 20, 37, 90])
def test_a_detectable_effect_has_the_power_as_it_is_printed(tasks):
    design = {"tasks": tasks, "repetitions": 3, "alpha": 0.05}
    printed = f"{detectable_effect(AcceptanceModel(), power=0.8, **design):.3g}"
    assert power(AcceptanceModel(), effect=float(printed), **design) >= 0.8


def test_what_cannot_be_reached_is_none():
    assert detectable_effect(AcceptanceModel(0.95), tasks=20, repetitions=3, alpha=0.05, power=0.8) is None
    assert tasks_needed(AcceptanceModel(), repetitions=1, effect=0.001, alpha=0.05, power=0.8) is None
    assert power(MeasuredModel(1), tasks=100, repetitions=1, effect=5, alpha=1e-6) == 0


@given(MODELS, st.integers(1, 30), SHARES)
def test_the_mean_difference_is_the_effect_for_every_model(model, repetitions, share):
    effect = share * (1 - model.control_rate)
    chances = difference_chances(model, repetitions, effect)
    assert chances @ np.linspace(-1, 1, 2 * repetitions + 1) == pytest.approx(effect, abs=1e-6)


@settings(max_examples=40)
@given(MODELS, st.integers(1, 200) | st.integers(1, 100_000), st.integers(1, 30), SHARES)
@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
def test_power_is_a_chance_and_no_effect_wins_at_most_half_of_alpha(model, tasks, repetitions, share):
    design = {"tasks": tasks, "repetitions": repetitions, "alpha": 0.05}
    assert 0 <= power(model, effect=share * (1 - model.control_rate), **design) <= 1
    assert power(model, effect=0, **design) <= 0.035
