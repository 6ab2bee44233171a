import pytest
from hypothesis import given
from hypothesis import strategies as st

from twoarm.stats.decision_table import (
    AMPLE,
    BETTER,
    CHEAPER,
    NOT_WORTH_IT,
    UNDECIDED,
    WORSE,
    Basis,
    Rule,
    more_tasks_needed,
)
from twoarm.stats.methods import method_for

RULE = Rule(margin=0.1, saving=0.2)


@pytest.mark.parametrize(
    ("acceptance", "bill", "decision"),
    [
        ((-0.09, -0.01), (-0.5, -0.4), WORSE),
        ((0.01, 0.09), (0.4, 0.5), BETTER),
        ((0.01, 0.3), None, BETTER),
        ((-0.09, 0.09), (-0.1, -0.01), CHEAPER),
        ((-0.3, 0.09), (-0.1, -0.01), NOT_WORTH_IT),
        ((-0.09, 0.09), (-0.19, 0.3), NOT_WORTH_IT),
        ((-0.1, 0.1), (-0.1, -0.01), UNDECIDED),
        ((0, 0.09), (-0.2, 0), UNDECIDED),
        ((-0.09, 0), None, UNDECIDED),
        (None, (-0.5, -0.4), UNDECIDED),
    ],
)
def test_the_first_row_that_fits_wholly_decides(acceptance, bill, decision):
    assert RULE.decide(acceptance, bill, bill, AMPLE) == decision


def test_each_row_reads_the_bill_that_is_set_against_it():
    assert RULE.decide((-0.05, 0.05), (-0.1, 0.4), (-0.6, -0.3), AMPLE) == UNDECIDED
    assert RULE.decide((-0.05, 0.05), (-0.3, -0.1), (-0.6, -0.3), AMPLE) == CHEAPER
    assert RULE.decide((-0.05, 0.05), (-0.1, 0.4), (-0.15, -0.1), AMPLE) == NOT_WORTH_IT


SPANS = st.lists(st.floats(-0.4, 0.4), min_size=3, max_size=3).map(sorted)


@given(SPANS, SPANS)
def test_a_decision_is_right_whenever_both_intervals_hold_the_truth(acceptance, bill):
    decision = RULE.decide(acceptance[::2], bill[::2], bill[::2], AMPLE)
    assert RULE.is_right(decision, acceptance[1], bill[1]) == (decision != UNDECIDED)


@pytest.mark.parametrize(
    ("basis", "cheaper", "dear"),
    [
        (Basis(0.2, 100), CHEAPER, NOT_WORTH_IT),
        (Basis(0.2, 99), UNDECIDED, NOT_WORTH_IT),
        (Basis(0.19, 100), UNDECIDED, UNDECIDED),
    ],
)
def test_the_rows_with_the_margin_have_conditions_and_the_verdicts_have_none(basis, cheaper, dear):
    assert RULE.decide((-0.05, 0.05), (-0.5, -0.4), (-0.5, -0.4), basis) == cheaper
    assert RULE.decide((-0.05, 0.05), (0.1, 0.2), (0.1, 0.2), basis) == dear
    assert RULE.decide((0.01, 0.05), None, None, basis) == BETTER


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("about", ["similar_tasks", "these_tasks"])
def test_the_tasks_that_would_settle_it_are_found_by_repeating_the_results(about, version):
    accepted = [([1, 0], [1, 1])] * 3 + [([1, 1], [0, 1])] * 2 + [([1, 0], [0, 1])] * 5
    spend = [([1, 1], [0.5, 0.1 * task]) for task in range(10)]
    method, asked = method_for("score", version, about=about), {"scale": "total_ratio", "alpha": 0.05}

    def decision(copies):
        found = method.estimate(accepted * copies, binary=True, **asked)
        return RULE.decide(
            found.interval, *[method.estimate(spend * copies, binary=False, **asked).interval] * 2, AMPLE
        )

    acceptance, bill = method.acceptance_with(accepted, 0.05), method.bill_with(spend, 0.05)
    copies = 1 + more_tasks_needed(10, lambda n: RULE.decide(acceptance(n), bill(n), bill(n), AMPLE)) // 10
    assert (decision(copies), decision(copies + 1)) == (UNDECIDED, CHEAPER)


def test_no_number_of_tasks_settles_a_tie_with_no_bill():
    acceptance = method_for("score").acceptance_with([([1], [1])] * 9, 0.05)
    assert more_tasks_needed(9, lambda copies: RULE.decide(acceptance(copies), None, None, AMPLE)) is None
