import pytest

from twoarm.core.money import dollars, finest


@pytest.mark.parametrize(
    ("usd", "text"),
    [
        (0, "$0.00"),
        (1234.5, "$1,234.50"),
        (-0.036, "-$0.036"),
        (0.04, "$0.04"),
        (0.099999, "$0.10"),
        (1e-5, "$0.00001"),
    ],
)
def test_an_amount_has_the_digits_that_it_needs(usd, text):
    assert dollars(usd) == text


def test_a_column_has_one_precision():
    column = [0.25, 0.036, 0.0192, 0]
    assert [dollars(each, finest([None, *column])) for each in column] == ["$0.2500", "$0.0360", "$0.0192", "$0.0000"]
