from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def benchmarks(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")


@pytest.mark.parametrize(
    ("about", "looks", "jobs"), [(None, 1, 360), ("similar_tasks", 3, 120), ("these_tasks", 3, 120)]
)
def test_a_calibration_trial_with_a_huge_gain_adopts_both_treatments_at_its_first_look(about, looks, jobs):
    from calibration_trials import Trial, World

    trial = Trial(about, 40, 3, looks, treatments=2)
    decisions, ran = trial.run(*trial.draw(World("huge", 0.49), np.random.default_rng(1)))
    assert ([each.reason for each in decisions], ran) == (["better", "better"], jobs)


@pytest.mark.parametrize("tasks", [2, 4, 5, 6, 9, 14, 16, 17, 37, 60])
def test_false_verdicts_at_one_repetition_are_at_most_alpha_by_exact_count(tasks):
    from calibration_tests import worst_rate

    rate = worst_rate("similar_tasks", tasks)
    assert 0.02 < rate <= 0.05 if tasks >= 6 else rate == 0
    assert worst_rate("these_tasks", tasks) <= 0.05
