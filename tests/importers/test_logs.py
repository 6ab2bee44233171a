"""The expected means are those that the tools printed: see logs/README.md."""

import json
import zipfile
from pathlib import Path

import pytest
from importers.all_rows import read_rows
from pytest import approx

from twoarm.analysis.importers import read_sources
from twoarm.core.errors import Refused

MODELS = "mockllm/old", "mockllm/new"
MATCH = "--column", "accepted=match"


def means(document):
    return {each["outcome"]: (each["control"], each["treatment"]) for each in document["outcomes"]}


def log(name, samples, task="sums", model="m", **more):
    samples = [{"id": n, "epoch": 1, "scores": {"s": {"value": "C"}}} | each for n, each in enumerate(samples, 1)]
    document = {"status": "success", "eval": {"task": task, "model": model}, "plan": {}, "samples": samples}
    Path(name).write_text(json.dumps(document | more, indent=2))
    return name


def test_inspects_logs_give_its_means_and_an_error_is_unknown(analyse):
    found = analyse("old.eval new.json", *MODELS, *MATCH)
    assert means(found)["acceptance"] == approx((0.333, 0.875), abs=5e-4)
    assert means(found)["spend"] == (0.25, 0.25)
    assert found["outcomes"][-1]["totals"] == {"control": 1200, "treatment": 1100}
    assert found["counts"]["unknown_values"]["acceptance"] == {"control": 0, "treatment": 1}
    assert ("mean_score" in means(found), found["unknown_as_zero"]) == (False, [])
    assert "1 sample ended in an error" in found["notes"]
    assert analyse("old.eval new.json", *MODELS, *MATCH, "--pairs-only")["outcomes"][0]["pairs_left_out"] == 1


def test_partial_credit_is_no_acceptance_but_has_inspects_mean(analyse):
    found = means(analyse("old.eval new.json", "old", "new", "--column", "accepted=neatness", "--out", "report.html"))
    assert found["mean_score"] == approx((0.500, 0.333), abs=5e-4)
    assert found["acceptance"] == approx((1 / 4, 5 / 24))
    assert "mean_score" in Path("report.html").read_text()


def test_one_of_several_scorers_must_be_chosen(analyse):
    (finding,) = analyse("old.eval new.json", *MODELS)["findings"]
    assert (finding["code"], "'match', 'neatness'" in finding["message"]) == ("unknown_reward", True)


@pytest.mark.parametrize(
    ("sample", "accepted"),
    [
        *(({"scores": {"s": {"value": value}}}, 1) for value in ("C", True, 1, "Yes", "1.0", {"only": "C"})),
        *(({"scores": {"s": {"value": value}}}, 0) for value in ("I", "N", "P", False, 0.9, "no")),
        ({"scores": {"s": {"value": float("nan")}}}, None),
        ({"scores": {}}, None),
        ({"scores": {"s": {"value": "I"}}, "error": {"message": "lost"}}, 0),
        ({"scores": None, "error": {"message": "lost"}}, None),
    ],
)
def test_a_score_is_read_as_inspect_reads_it(analyse, sample, accepted):
    assert read_rows([log("a.json", [sample])])[0].values["acceptance"] == accepted


def test_samples_that_were_scored_despite_an_error_count_as_in_inspects_mean(analyse):
    crashed = {"scores": {"s": {"value": "I"}}, "error": {"message": "lost"}}
    found = analyse(f"{log('a.json', [{}, crashed] * 4)} {log('b.json', [{}] * 8, model='n')}", "m", "n")
    assert means(found) == {"acceptance": (0.5, 1)}
    assert "4 samples ended in an error but had a score" in found["notes"]


def test_an_invalidated_sample_is_unknown_in_both_formats(analyse):
    document = json.loads(Path(log("a.json", [{}, {"invalidation": {"author": "me"}}], invalidated=True)).read_text())
    with zipfile.ZipFile("a.eval", "w") as archive:
        for sample in (samples := document.pop("samples")):
            archive.writestr(f"samples/{sample['id']}_epoch_1.json", json.dumps(sample))
            sample.pop("invalidation", None)
        archive.writestr("summaries.json", json.dumps(samples))
        archive.writestr("header.json", json.dumps(document))
    assert [[row.values["acceptance"] for row in read_rows([name])] for name in ("a.json", "a.eval")] == [[1, None]] * 2


@pytest.mark.parametrize("value", ["excellent", [1, 0]])
def test_a_score_that_is_no_number_is_not_taken_for_zero(analyse, value):
    with pytest.raises(Refused, match="unreadable_cell"):
        read_rows([log("a.json", [{"scores": {"s": {"value": value}}}])])


def test_an_unfinished_log_has_its_journal_and_the_last_row_wins(analyse):
    with zipfile.ZipFile("cut.eval", "w") as archive:
        archive.writestr("_journal/start.json", json.dumps({"eval": {"task": "sums", "model": "m"}}))
        for number, value in ((10, "C"), (2, "I")):
            row = {"id": "a", "epoch": 1, "scores": {"s": {"value": value}}}
            archive.writestr(f"_journal/summaries/{number}.json", json.dumps([row]))
    (source,) = read_sources(["cut.eval"])
    assert [row.values["acceptance"] for row in source.rows] == [1]
    assert "did not finish" in source.notes[0]


@pytest.mark.parametrize(("name", "code"), [("old.eval", "unreadable_file"), ("new.json", "invalid_json")])
def test_a_log_that_is_cut_short_is_refused(analyse, name, code):
    Path(name).write_bytes(Path(name).read_bytes()[:5000])
    assert analyse("old.eval new.json", *MODELS, *MATCH)["findings"][0]["code"] == code


def test_a_folder_of_several_inspect_tasks_keeps_their_samples_apart(analyse):
    Path("logs").mkdir()
    for task in ("sums", "words"):
        for model in ("a", "b"):
            log(f"logs/2026-01-01T10-00_{task}_{model}.json", [{}, {}], task, model)
    assert analyse("logs", "a", "b")["counts"]["paired_tasks"] == 4


def test_inspects_tasks_may_be_the_arms(analyse):
    paths = f"{log('a.json', [{'scores': {'s': {'value': 0}}}], 'plain')} {log('b.json', [{}], 'guided')}"
    found = analyse(paths, "plain", "guided")
    assert (means(found), "matched by their ids" in found["notes"]) == ({"acceptance": (0, 1)}, True)


def test_two_logs_of_one_model_are_never_pooled(analyse):
    paths = " ".join([log("a.json", [{}, {}]), log("b.json", [{}, {}]), log("c.json", [{}], model="n")])
    assert [each["code"] for each in analyse(paths, "m", "n")["findings"]] == ["duplicate_row"]
    assert analyse(paths, "b", "n")["counts"]["other_arms"] == {"a.json:m": 2}


def test_promptfoos_repeats_are_one_task_and_its_errors_are_unknown(analyse):
    found = analyse("promptfoo.json", "plain", "careful")
    printed = [each["metrics"] for each in json.loads(Path("promptfoo.json").read_text())["results"]["prompts"]]
    (zeroed,) = found["unknown_as_zero"]
    assert [zeroed["control"], zeroed["treatment"]] == approx([each["testPassCount"] / 12 for each in printed])
    assert (zeroed["control"] + zeroed["treatment"]) / 2 == approx(0.5833, abs=5e-5)
    acceptance, spend, _, tokens = found["outcomes"]
    assert (acceptance["tasks"], found["counts"]["repetitions"]["control"]) == (3, [4, 4])
    assert (acceptance["control"], acceptance["treatment"]) == approx((1 / 2, 29 / 36))
    assert found["counts"]["unknown_values"]["spend"] == {"control": 2, "treatment": 1}
    assert list(spend["totals"].values()) == [each["cost"] for each in printed]
    assert sum(tokens["totals"].values()) == 2100


def test_promptfoos_json_lines_are_the_same(analyse):
    results = json.loads(Path("promptfoo.json").read_text())["results"]["results"]
    Path("lines.jsonl").write_text("\n".join(map(json.dumps, reversed(results))))
    assert sorted(map(repr, read_rows(["lines.jsonl"]))) == sorted(map(repr, read_rows(["promptfoo.json"])))


def promptfoo_rows(*results, **more):
    usual = {"provider": {"id": "echo"}, "prompt": {"label": "p"}, "promptIdx": 0, "success": True, "testCase": {}}
    document = {"results": {"results": [usual | {"testIdx": at} | each for at, each in enumerate(results)]}}
    Path("made.json").write_text(json.dumps(document | more))
    return read_rows(["made.json"])


def test_promptfoos_tests_differ_by_variables_or_else_by_assertions(analyse):
    tests = [{"vars": {"w": "Hi"}}, {"vars": {"w": "hi"}}, {"vars": {"w": "hi"}, "assert": [1]}, {"vars": {"w": "hi"}}]
    assert [row.repetition for row in promptfoo_rows(*({"testCase": each} for each in tests))] == [1, 1, 1, 2]


def test_promptfoos_tests_may_differ_in_their_options_alone(analyse):
    tests = [{"vars": {"w": "hi"}, "options": {"prefix": prefix}} for prefix in "aba"]
    assert [row.repetition for row in promptfoo_rows(*({"testCase": each} for each in tests))] == [1, 1, 2]


def redacted_rows(prompts, repeat):
    test = {"vars": {"signature": "[REDACTED]"}}
    results = ({"testCase": test, "prompt": {"label": "p", "raw": raw}} for raw in prompts)
    return promptfoo_rows(*results, runtimeOptions=repeat and {"repeat": repeat})


@pytest.mark.parametrize(
    ("prompts", "repeat", "repetitions"),
    [("aaa", 1, "111"), ("abc", None, "111"), ("aaa", 3, "123"), ("aabb", 2, "1212"), ("abab", 2, "1122")],
)
def test_tests_that_promptfoo_redacted_are_kept_apart(analyse, prompts, repeat, repetitions):
    assert "".join(str(row.repetition) for row in redacted_rows(prompts, repeat)) == repetitions


@pytest.mark.parametrize("repeat", [2, None])
def test_redacted_tests_that_cannot_be_told_from_repeats_are_refused(analyse, repeat):
    with pytest.raises(Refused, match="ambiguous_task"):
        redacted_rows("aaaa", repeat)


@pytest.mark.parametrize(
    ("grade", "accepted"),
    [
        ({"metadata": {"graderError": True}}, None),
        ({"componentResults": [{"metadata": {"graderError": True}}]}, None),
        ({"assertion": {"type": "factuality"}, "reason": "API error: 500 Internal Server Error"}, None),
        ({"assertion": {"type": "factuality"}, "reason": "The answer disagrees"}, 0),
        ({"assertion": {"type": "javascript"}, "reason": "No output"}, 0),
    ],
)
def test_a_graders_own_error_is_no_failure_of_the_agent(analyse, grade, accepted):
    grading = {"pass": False, "componentResults": [{"pass": False} | grade]}
    (row,) = promptfoo_rows({"success": False, "failureReason": 1, "gradingResult": grading, "response": {"cost": 2}})
    assert (row.values["acceptance"], row.values["spend"]) == (accepted, 2)


@pytest.mark.parametrize(
    ("columns", "arms"),
    [
        ([("a", "Say {{x}}"), ("b", "Say {{x}}")], ["a", "b"]),
        ([("a", "one.txt: Say {{x}}"), ("a", "Shout {{x}}")], ["one.txt", "prompt2"]),
        ([("a", "p"), ("b", "q")], ["a/p", "b/q"]),
        ([("a", "p"), ("a", "p")], ["a#1", "a#2"]),
    ],
)
def test_promptfoos_arms_are_named_by_what_differs(analyse, columns, arms):
    made = ({"provider": {"id": p}, "prompt": {"label": q}, "promptIdx": at} for at, (p, q) in enumerate(columns))
    assert [row.arm for row in promptfoo_rows(*made)] == arms


def test_a_cost_that_promptfoo_did_not_get_is_not_zero(analyse):
    rows = promptfoo_rows({"cost": 0, "response": {}}, {"cost": 0, "response": {"cached": True, "cost": 0}})
    assert [row.values.get("spend") for row in rows] == [None, None]


def test_harbors_own_mean_counts_a_missing_reward_as_zero(analyse):
    for job, rewards in {"a": [1, None, 0, None], "b": [1, 1, 0, 1]}.items():
        for at, reward in enumerate(rewards):
            Path(f"{job}/{at}").mkdir(parents=True)
            verdict = {"rewards": reward if reward is None else {"reward": reward}}
            Path(f"{job}/{at}/result.json").write_text(json.dumps({"task_name": f"t{at}", "verifier_result": verdict}))
    told = "as Harbor counts them, acceptance would be 25.0% in a and 75.0% in b: +50.0 points, not 0.0 points."
    assert told in analyse("a b", "a", "b", text=True)
