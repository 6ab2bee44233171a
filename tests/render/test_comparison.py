from dataclasses import replace
from types import SimpleNamespace

import pytest

from twoarm.render.numbers import change, interval, p_value
from twoarm.study.outcomes import BUILT_IN_OUTCOMES

ACCEPTANCE, SPEND = BUILT_IN_OUTCOMES["acceptance"], BUILT_IN_OUTCOMES["spend"]


@pytest.mark.parametrize(
    ("exact", "level", "text"),
    [(0.05004, 0.95, "0.05004"), (0.05, 0.95, "0.05"), (0.05004, 0.9, "0.05"), (0.01666, 1 - 0.05 / 3, "0.01666")],
)
def test_a_printed_p_value_is_on_the_true_side_of_alpha(exact, level, text):
    assert p_value(exact, round(1 - level, 12)) == text


@pytest.mark.parametrize(
    ("outcome", "ends", "text"),
    [
        (ACCEPTANCE, [0.0004, 0.08], "+0.04 to +8.0"),
        (ACCEPTANCE, [0.0, 0.08], "0.0 to +8.0"),
        (replace(SPEND, scale="ratio"), [-0.1, -0.00003], "-10.0% to -0.003%"),
        (SPEND, [-0.5, 0.0], "-$0.50 to $0.00"),
    ],
)
def test_an_end_prints_as_zero_only_if_it_is(outcome, ends, text):
    assert interval(SimpleNamespace(of=outcome, interval=ends)) == text


@pytest.mark.parametrize(("seconds", "text"), [(0.000183, "+0.2 ms"), (-0.0347, "-35 ms"), (0.25, "+0.25 s")])
def test_a_time_has_no_more_digits_than_were_measured(seconds, text):
    assert change(BUILT_IN_OUTCOMES["wall_time"], seconds) == text
