import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from twoarm.stats.looks import Boundary, last_z, look_sizes


@pytest.mark.parametrize(("looks", "constant"), [(2, 2.038), (3, 2.083), (4, 2.113), (5, 2.136)])
def test_constants_of_a_separate_prototype(looks, constant):
    assert last_z(0.05, looks) == pytest.approx(constant, abs=5e-4)


@pytest.mark.parametrize("boundary", [Boundary(0.05, 3), Boundary(0.2, 5), Boundary(0.05, 2, 4)])
def test_random_walks_cross_the_boundary_as_often_as_each_treatments_share_of_alpha(boundary):
    looks = np.arange(1, boundary.looks + 1)
    scores = np.random.default_rng(1).standard_normal((400_000, len(looks))).cumsum(axis=1) / np.sqrt(looks)
    limits = stats.norm.isf([boundary.alpha_at(look) / 2 for look in looks])
    assert (abs(scores) > limits).any(axis=1).mean() == pytest.approx(boundary.alpha / boundary.treatments, rel=0.04)
    assert limits / limits[-1] == pytest.approx((looks / looks[-1]) ** -0.25)


@given(st.sampled_from([1e-15, 1e-3, 0.05, 0.5]), st.integers(1, 5), st.integers(1, 5), st.sampled_from([1, 8]))
def test_a_result_on_the_boundary_has_the_registered_alpha_as_its_p_value(alpha, looks, look, treatments):
    boundary, look = Boundary(alpha, looks, treatments), min(look, looks)
    nominal = boundary.alpha_at(look)
    assert boundary.p_value(nominal, look) == pytest.approx(alpha, rel=1e-6, abs=0)
    assert boundary.p_value(nominal * 0.99, look) < alpha < boundary.p_value(nominal * 1.01, look)


def test_p_values_at_the_extremes():
    assert Boundary(0.05, 3).p_value(1, 1) == Boundary(0.05, 1, 3).p_value(0.4, 1) == 1
    assert Boundary(0.05, 5).p_value(1e-200, 5) == pytest.approx(1e-200, rel=1e-3, abs=0)
    assert Boundary(0.05).p_value(0.0312, 1) == 0.0312


@pytest.mark.parametrize(
    ("design", "sizes"),
    [
        ((40, 6, 3, "these_tasks"), [(40, 2), (40, 4), (40, 6)]),
        ((10, 1, 3, "similar_tasks"), [(4, 1), (7, 1), (10, 1)]),
        ((10, 4, 1, "these_tasks"), [(10, 4)]),
        ((10, 1, 3, "these_tasks"), None),
        ((10, 3, 2, "similar_tasks"), None),
        ((2, 1, 3, "similar_tasks"), None),
    ],
)
def test_looks_fall_after_whole_rounds_or_shares_of_the_tasks(design, sizes):
    assert look_sizes(*design) == sizes
