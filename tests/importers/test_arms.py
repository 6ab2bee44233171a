import shutil
from pathlib import Path

import pytest
from pytest import approx
from scipy.stats import norm
from support.studies import Study


@pytest.fixture(autouse=True)
def months(analyse):
    for month, passed in (("may", 1), ("june", 3)):
        rows = (f"t{n},{arm},1,{month},{int(n < passed)},{n + passed}\n" for n in range(4) for arm in ("base", "x:y"))
        Path(f"{month}.csv").write_text("task,arm,repetition,stratum,accepted,cost_usd\n" + "".join(rows))


@pytest.mark.parametrize(
    ("control", "treatment", "difference"),
    [
        ("base", "base", 0.5),
        ("may.csv:base", "june.csv:base", 0.5),
        ("./june.csv:BASE", "may:x:y", -0.5),
        ("may:base", "may:x:y", 0),
    ],
)
def test_arms_of_one_name_are_told_apart_by_their_files(analyse, control, treatment, difference):
    found = analyse("may.csv june.csv", control, treatment, "--pairs-only")
    assert (found["outcomes"][0]["difference"], found["counts"]["rows"]["control"]) == (difference, 4)
    assert sum(found["counts"]["other_arms"].values()) == 8
    assert [each["id"] for each in found["strata"]] == ["june" if difference < 0 else "may"]


@pytest.mark.parametrize(
    ("paths", "control", "treatment", "code", "told"),
    [
        ("may.csv june.csv", "base", "x:y", "duplicate_row", "PATH:ARM"),
        ("may.csv", "base", "base", "same_arm", "base, x:y"),
        ("may.csv june.csv", "base", "june:base", "same_arm", "same rows"),
        ("may.csv june.csv", "may", "june", "unknown_arm", "may:base, may:x:y"),
        ("may.csv june.csv", "april:base", "june:base", "unknown_arm", "PATH:ARM"),
    ],
)
def test_a_doubtful_choice_is_refused_with_the_way_out(analyse, paths, control, treatment, code, told):
    finding = analyse(paths, control, treatment)["findings"][0]
    assert (finding["code"], told in finding["message"]) == (code, True)


def test_two_studies_meet_but_not_while_one_is_blinded(analyse, tmp_path):
    (tmp_path / "now").mkdir()
    study = Study(tmp_path / "now", '[ "$ARM" = guided ] && solve; exit 0', strata=(2, 1), alpha=0.25).seal()
    shutil.copytree(study.folder, "blinded")
    study.run()
    shutil.copytree(study.folder, "then")
    paths = f"then/runs/main/v1 {study.folder}"
    assert analyse(paths, "guided", "guided")["outcomes"][0]["difference"] == 0
    assert analyse(paths, "then:baseline", f"{study.folder}:guided")["outcomes"][0]["difference"] == 1
    assert analyse("then blinded", "guided", "guided")["findings"][0]["code"] == "blinded"


def test_the_score_test_and_the_bill(analyse):
    flags = "may.csv june.csv", "base", "base", "--test", "score", "--scale", "total_ratio"
    acceptance, spend, per_accepted = analyse(*flags, "--out", "report.md")["outcomes"]
    # Of four tasks, two won and none lost: McNemar's statistic is 2 / sqrt(2), less a correction of sqrt(2) / 4.
    assert (acceptance["method"], acceptance["p_value"]) == ("score", approx(2 * norm.sf(2**0.5 - 2**0.5 / 4)))
    assert (spend["difference"], spend["p_value"]) == (approx(18 / 10 - 1), None)
    assert (per_accepted["control"], per_accepted["treatment"]) == (10, 6)
    narrow = analyse(*flags, "--about", "these_tasks")
    assert narrow["similar_tasks_interval"] == acceptance["interval"] != narrow["outcomes"][0]["interval"]
    text = analyse(*flags, "--about", "these_tasks", text=True)
    assert all(part in text for part in ("score test, on these tasks alone", "For other tasks like these"))
    assert analyse(*flags[:3], "--about", "these_tasks")["findings"][0]["code"] == "invalid_analysis"
