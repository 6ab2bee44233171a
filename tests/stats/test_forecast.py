import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from twoarm.stats.decision_table import BETTER, DEFAULT_RULE
from twoarm.stats.fitting import fit_costs
from twoarm.stats.looks import Boundary, Size, look_sizes
from twoarm.stats.methods import method_for
from twoarm.stats.models import DEFAULT_COSTS, AcceptanceModel, CostModel
from twoarm.stats.power import PowerCurve
from twoarm.stats.simulation import Truth, forecast

SCOPES = ["similar_tasks", "these_tasks"]


ALIKE = AcceptanceModel(0.55, 0.85, 0.98)


@pytest.mark.parametrize(
    ("about", "size", "looks", "default", "alike"),
    [
        ("similar_tasks", Size(100, 3), 3, (47, 59, 34, 67, 515), (69, 89, 77, 98, 426)),
        ("similar_tasks", Size(150, 2), 2, (68, 77, 49, 82, 501), (86, 95, 95, 99, 412)),
        ("similar_tasks", Size(300, 1), 5, (85, 90, 71, 92, 446), (93, 98, 99, 100, 356)),
        ("these_tasks", Size(100, 3), 3, (96, 97, 98, 98, 428), (96, 98, 100, 100, 368)),
        ("these_tasks", Size(30, 10), 5, (95, 97, 96, 98, 363), (97, 99, 99, 100, 297)),
    ],
)
def test_right_decisions_and_jobs_match_a_separate_prototype(about, size, looks, default, alike):
    for model, (*percents, jobs) in ((AcceptanceModel(), default), (ALIKE, alike)):
        rights, ran = [], []
        for effect, bill in [(0, 0), (0, -0.25), (0.05, 0), (0.1, 0)]:
            found = forecast(Truth(model, effect, bill=bill), size, about, Boundary(0.05, looks), DEFAULT_RULE)
            rights.append(
                sum(n for each, n in found.chances.items() if DEFAULT_RULE.is_right(each, effect, bill)) * 100
            )
            ran.append(found.control_jobs + found.treatment_jobs)
        assert rights == pytest.approx(percents, abs=4.5)
        assert np.mean(ran) == pytest.approx(jobs, rel=0.05)


def drawn_costs(generator, model, tasks, repetitions):
    shapes = [(model.task_sd, (tasks, 1, 1)), (model.arm_sd, (tasks, 2, 1)), (model.run_sd, (tasks, 2, repetitions))]
    return np.exp(sum(generator.normal(0, sd, shape) for sd, shape in shapes))


@pytest.mark.parametrize(("tasks", "effect"), [(12, 0.4), (60, 0.2), (150, 0.1), (151, 0.1), (1_500, 0.04)])
def test_independent_coins_match_the_exact_power_of_mcnemars_test(tasks, effect):
    differing = np.arange(tasks + 1)
    bar = stats.norm.isf(0.025) + np.sqrt(differing) / tasks
    most_losses = np.ceil((differing - bar * np.sqrt(differing)) / 2) - 1
    exact = stats.binom.pmf(differing, tasks, 0.5) @ stats.binom.cdf(most_losses, differing, 0.5 - effect)
    curve = PowerCurve(method_for("score"), AcceptanceModel(0.5, 0, 0), 1, Boundary(0.05))
    assert curve.power(tasks, effect) == pytest.approx(exact, abs=0.02)


@pytest.mark.parametrize("about", SCOPES)
def test_looks_and_more_treatments_cost_tasks_and_the_tasks_needed_have_the_power(about):
    needed = []
    for boundary in (Boundary(0.05), Boundary(0.05, 3), Boundary(0.05, 3, 4)):
        curve = PowerCurve(method_for("score", about=about), AcceptanceModel(), 3, boundary)
        needed.append(curve.tasks_needed(0.1, 0.8))
        assert curve.power(needed[-1] - 1, 0.1) < 0.8 <= curve.power(needed[-1], 0.1)
    assert needed[0] < needed[1] < needed[2]


SHARES = st.sampled_from([0.0, 0.5, 1.0]) | st.floats(0, 1)
SIZES = st.builds(Size, st.integers(1, 30) | st.integers(1, 100_000), st.sampled_from([1, 3, 60]))


@settings(max_examples=40)
@given(st.builds(AcceptanceModel, SHARES, SHARES, SHARES), SHARES, SIZES, st.sampled_from(SCOPES), st.booleans())
@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
def test_every_model_gives_chances_and_no_effect_is_rarely_better(model, share, size, about, looks):
    boundary = Boundary(0.05, 3 if looks and look_sizes(*size, 3, about) else 1)
    found = forecast(Truth(model, share * (1 - model.control_rate)), size, about, boundary, DEFAULT_RULE)
    assert 0 <= sum(found.chances.values()) <= 1 + 1e-12
    assert 0 < found.treatment_jobs <= size.tasks * size.repetitions
    assert forecast(Truth(model, 0), size, about, boundary, None).chances[BETTER] <= 0.045


def test_a_large_pilot_recovers_the_spread_of_its_costs_and_a_small_one_leans_on_the_defaults():
    costs = drawn_costs(np.random.default_rng(1), CostModel(1, 0.1, 0.6), 3_000, 3).tolist()
    assert vars(fit_costs(costs)) == pytest.approx(vars(CostModel(1, 0.1, 0.6)), abs=0.04)
    assert vars(fit_costs([([1], [1])] * 2)) == pytest.approx(vars(DEFAULT_COSTS), rel=0.1)


@pytest.mark.parametrize(("repetitions", "power"), [(1, 0.57), (2, 0.41), (3, 0.32)])
def test_240_jobs_see_ten_points_more_often_as_tasks_than_as_repetitions(repetitions, power):
    curve = PowerCurve(method_for("score"), AcceptanceModel(), repetitions, Boundary(0.05))
    assert curve.power(120 // repetitions, 0.1) == pytest.approx(power, abs=0.02)
