import pytest

from twoarm.stats.compare import compare
from twoarm.stats.methods import method_for
from twoarm.stats.power import chance_text
from twoarm.stats.settings import Settings


def test_the_first_entry_is_the_released_analysis_with_the_sealed_settings():
    tasks = [([1.0 + task], [1.5 + task * (1 + task % 3) / 2]) for task in range(12)]
    settings = Settings(enumerated_tasks=4, draws=99)
    method = method_for("sign_flip", 1, settings=settings)
    found = method.estimate(tasks, binary=False, scale="ratio", alpha=0.1)
    assert found == compare(tasks, binary=False, ratio=True, alpha=0.1, settings=settings)
    assert (found.method, method.label, method.fewest_tasks(0.05, 3)) == ("monte_carlo", "sign-flip test", 6)


def test_no_version_means_the_newest_and_an_unknown_method_is_none():
    assert method_for("sign_flip").version == 2
    assert method_for("sign_flip", 3) is method_for("t") is method_for("sign_flip", about="these_tasks") is None


@pytest.mark.parametrize(
    ("chance", "text"), [(0.7999, "79%"), (0.8, "80%"), (0.29, "29%"), (0.004, "under 1%"), (1.0, "over 99%")]
)
def test_a_power_just_short_of_the_wanted_one_is_not_printed_as_reaching_it(chance, text):
    assert chance_text(chance) == text
