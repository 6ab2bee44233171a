import pytest
from hypothesis import given
from hypothesis import strategies as st

from twoarm.stats.bill import total_ratio
from twoarm.stats.decision import BETTER, CHEAPER, NOT_WORTH_IT, UNDECIDED, WORSE, Rule, more_tasks_needed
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
    assert RULE.decide(acceptance, bill, bill) == decision


def test_each_row_reads_the_bill_that_is_set_against_it():
    assert RULE.decide((-0.05, 0.05), (-0.1, 0.4), (-0.6, -0.3)) == UNDECIDED
    assert RULE.decide((-0.05, 0.05), (-0.3, -0.1), (-0.6, -0.3)) == CHEAPER
    assert RULE.decide((-0.05, 0.05), (-0.1, 0.4), (-0.15, -0.1)) == NOT_WORTH_IT


SPANS = st.lists(st.floats(-0.4, 0.4), min_size=3, max_size=3).map(sorted)


@given(SPANS, SPANS)
def test_a_decision_is_right_whenever_both_intervals_hold_the_truth(acceptance, bill):
    decision = RULE.decide(acceptance[::2], bill[::2], bill[::2])
    assert RULE.is_right(decision, acceptance[1], bill[1]) == (decision != UNDECIDED)


@pytest.mark.parametrize("about", ["similar_tasks", "these_tasks"])
def test_the_tasks_that_would_settle_it_are_found_by_repeating_the_results(about):
    accepted = [([1, 0], [1, 1])] * 3 + [([1, 1], [0, 1])] * 2 + [([1, 0], [0, 1])] * 5
    spend = [([1, 1], [0.5, 0.1 * task]) for task in range(10)]

    def decision(copies):
        found = method_for("score", about=about).estimate(accepted * copies, binary=True, scale="", alpha=0.05)
        return RULE.decide(found.interval, *[total_ratio(spend * copies, 0.05).interval] * 2)

    bill = total_ratio(spend, 0.05)
    copies = 1 + more_tasks_needed(RULE, accepted, bill, bill, about, 0.05) // 10
    assert (decision(copies), decision(copies + 1)) == (UNDECIDED, CHEAPER)


def test_no_number_of_tasks_settles_a_tie_with_no_bill():
    bill = total_ratio([], 0.05)
    assert more_tasks_needed(RULE, [([1], [1])] * 9, bill, bill, "similar_tasks", 0.05) is None
    assert more_tasks_needed(RULE, [], bill, bill, "similar_tasks", 0.05) is None
