import itertools
import statistics
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from importers.all_rows import read_rows

from twoarm.analysis.exploration import explore
from twoarm.analysis.observations import Observation
from twoarm.core.documents import as_json
from twoarm.core.errors import Refused
from twoarm.render.exploration_outline import exploration_text
from twoarm.stats.methods import method_for

PUBLIC = Path(__file__).parents[3] / "shared" / "data"
public = pytest.mark.skipif(not PUBLIC.is_dir(), reason="../shared/data is not beside this checkout")


def explored(*arguments, **options):
    return as_json(explore(*arguments, **options)[0])


def text_of(rows, **options):
    return exploration_text(explore(rows, "old", "new", **options)[0], [])


def rows_of(tasks, outcome="acceptance"):
    return [
        Observation(task, arm, None, None, {outcome: value})
        for task, arms in tasks.items()
        for arm, values in zip(("old", "new", "third"), arms, strict=False)
        for value in values
    ]


UNEVEN = rows_of(
    {"a": ([0, 0, 1], [1]), "b": ([0], [1, None]), "c": ([None], [1]), "d": ([1], []), "e": ([], [], [1, 1])}
)


def test_a_task_counts_once_and_unknown_is_not_zero():
    exploration = explored(UNEVEN, "OLD", "new")
    (acceptance,) = exploration["outcomes"]
    assert (acceptance["tasks"], acceptance["treatment"]) == (2, 1)
    assert acceptance["difference"] == pytest.approx(5 / 6)
    assert explore(UNEVEN, "old", "new")[1][0].values("acceptance") == ([0, 0, 1], [1])


def test_what_is_left_out_or_uneven_is_counted_aloud():
    document = explored(UNEVEN, "old", "new")
    assert document["counts"] == {
        "rows": {"control": 6, "treatment": 4},
        "other_arms": {"third": 2},
        "paired_tasks": 3,
        "missing_tasks": {"control": [], "treatment": ["d"]},
        "repetitions": {"control": [1, 3], "treatment": [1, 2]},
        "unequal_tasks": 2,
        "tasks_without_stratum": 3,
        "unknown_values": {"acceptance": {"control": 1, "treatment": 1}},
        "unpaired_rows": None,
    }
    text = " ".join(text_of(UNEVEN).split())
    assert "1 to 3 repetitions in old and 1 to 2 repetitions in new" in text
    assert "1 task missing from new (d)" in text
    assert "1 unknown value in old, 1 unknown value in new, 1 task with no value in an arm" in text
    assert "2 rows of other arms (third)" in text
    assert "Unequal repetitions between the arms: 2 tasks" in text


def test_pairs_only_drops_a_job_without_its_partner_and_a_value_without_its_partners():
    jobs = [("a", 1, 4, 2), ("a", 2, 90, None), ("b", 1, 6, 3)]
    rows = [Observation("b", "new", 2, None, {"spend": 70})] + [
        Observation(task, arm, repetition, None, {"spend": cost})
        for task, repetition, *costs in jobs
        for arm, cost in zip(("old", "new"), costs, strict=True)
    ]
    paired = explored(rows, "old", "new", scale="ratio", pairs_only=True)
    assert paired["outcomes"][0]["difference"] == pytest.approx(-0.5)
    assert paired["outcomes"][0]["totals"] == {"control": 10, "treatment": 5}
    text = text_of(rows, scale="ratio", pairs_only=True)
    assert "1 row with no partner" in text
    assert "Left out of spend: 1 pair with an unknown value." in text
    assert "unequal numbers" in text_of(rows, scale="ratio")
    assert "unequal numbers" not in text


@pytest.mark.parametrize(("numbers", "message"), [((1, None), "some have none"), ((1, 2), "Number the two arms alike")])
def test_pairs_only_needs_repetitions_that_match(numbers, message):
    rows = [
        Observation("a", arm, number, None, {"spend": 1}) for arm, number in zip(("old", "new"), numbers, strict=True)
    ]
    with pytest.raises(Refused, match=message):
        explored(rows, "old", "new", pairs_only=True)


def test_one_task_has_no_interval_and_still_prints():
    document = explored(rows_of({"a": ([2.0], [1.0])}, "spend"), "old", "new")
    assert (document["outcomes"][0]["interval"], document["outcomes"][0]["p_value"]) == (None, None)
    assert "-$1.00" in text_of(rows_of({"a": ([2.0], [1.0])}, "spend"))


@pytest.mark.parametrize(
    ("rows", "treatment", "message"),
    [
        (UNEVEN, "newer", "no arm 'newer'. Known: new, old, third"),
        (UNEVEN, "Old", "both 'old'"),
        (UNEVEN, "third", "No task is in both arms"),
        (rows_of({"a": ([1], [None])}), "new", "No task has a value in both arms"),
    ],
)
def test_nothing_to_compare_is_refused(rows, treatment, message):
    with pytest.raises(Refused, match=message):
        explored(rows, "old", treatment)


def tasks_of(values):
    arm = st.lists(values, min_size=1, max_size=4)
    return st.dictionaries(st.text("abc", min_size=1), st.tuples(arm, arm), min_size=2, max_size=7)


@given(tasks_of(st.integers(0, 1)))
def test_the_p_value_agrees_with_brute_force(tasks):
    differences = [Fraction(sum(new), len(new)) - Fraction(sum(old), len(old)) for old, new in tasks.values()]
    flips = itertools.product(*((each, -each) for each in differences))
    expected = statistics.mean(abs(sum(flipped)) >= abs(sum(differences)) for flipped in flips)
    found = explored(rows_of(tasks), "old", "new", method=method_for("sign_flip"))
    assert found["outcomes"][0]["p_value"] == pytest.approx(expected)


@given(tasks_of(st.floats(0.01, 100)), st.sampled_from(["difference", "ratio"]), st.randoms())
def test_row_order_changes_nothing(tasks, scale, random):
    rows = rows_of(tasks, "spend")
    shuffled = random.sample(rows, len(rows))
    assert explored(shuffled, "old", "new", scale=scale) == explored(rows, "old", "new", scale=scale)


@public
@pytest.mark.parametrize(
    ("path", "arms", "tasks", "rates", "p_value"),
    [
        ("swe-bench-verified.csv", ("gpt-5-mini", "gpt-5"), 500, (0.598, 0.650), 0.005435924878),
        ("context-files.csv", ("claude_code_none", "claude_code_always_on"), 15, (24 / 45, 25 / 45), 1),
        ("harbor", ("without-skills", "with-skills"), 3, (1 / 3, 2 / 3), 1),
    ],
)
def test_public_results_give_their_known_figures(path, arms, tasks, rates, p_value):
    found = explored(read_rows([PUBLIC / path]), *arms)["outcomes"][0]
    assert (found["tasks"], found["method"]) == (tasks, "exact")
    assert (found["control"], found["treatment"], found["p_value"]) == pytest.approx((*rates, p_value), rel=1e-9)


@public
def test_public_costs_give_their_known_difference():
    spend = explored(read_rows([PUBLIC / "swe-bench-verified.csv"]), "gpt-5-mini", "gpt-5")["outcomes"][1]
    assert (spend["outcome"], spend["difference"]) == ("spend", pytest.approx(0.2449, abs=0.00005))


@public
def test_public_duplicates_are_refused():
    with pytest.raises(Refused) as refused:
        read_rows([PUBLIC / "context-files-with-duplicates.csv"])
    assert [finding.line for finding in refused.value.findings] == [24, 44, 132]


def test_a_column_that_is_only_0_or_1_gets_the_score_tests_interval():
    rows = [Observation(str(task), arm, 1, None, {"spend": task % 2}) for task in range(40) for arm in ("old", "new")]
    (found,) = explored(rows, "old", "new")["outcomes"]
    assert (found["method"], found["interval"]) == ("score", pytest.approx([-0.08762, 0.08762], abs=1e-5))


def test_the_bill_of_these_tasks_pairs_rows_by_their_repetition_and_not_by_their_order():
    tasks = [([1, 2, 3], [1, 1, 2]), ([2, 2, 5], [2, 1, 2])] * 10
    rows = [
        Observation(f"t{number}", arm, run + 1, None, {"spend": costs[run]})
        for number, task in enumerate(tasks)
        for arm, costs, runs in zip(("old", "new"), task, ([0, 1, 2], [2, 0, 1]), strict=True)
        for run in runs
    ]

    def interval(rows, about):
        found = explored(rows, "old", "new", scale="total_ratio", method=method_for("score", about=about))
        return found["outcomes"][0]["interval"]

    assert interval(rows, "these_tasks") == pytest.approx([-0.505, -0.2701], abs=1e-4)
    assert interval([replace(row, repetition=None) for row in rows], "these_tasks") == interval(rows, "similar_tasks")
