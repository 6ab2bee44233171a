import json
import re
import subprocess
import sys

import pytest
from support.studies import Study

ARMS = ["--control", "old", "--treatment", "new"]


@pytest.fixture
def analyse(tmp_path):
    def run(text, *options):
        (tmp_path / "results.csv").write_text(text, encoding="utf-8")
        command = [sys.executable, "-m", "twoarm", "analyse", "results.csv", *options]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")

    return run


def clear_win(header="task,arm,stratum,accepted,cost_usd"):
    return header + "\n" + "".join(f"t{n},old,s{n % 2},0,{2 * n}\nt{n},new,s{n % 2},1,{n}\n" for n in range(1, 9))


def test_even_a_clear_win_is_exploratory_and_gets_no_verdict(analyse):
    done = analyse(clear_win(), *ARMS)
    assert done.returncode == 0
    assert done.stdout.startswith("Exploratory")
    assert re.search(r"acceptance +8 +0.0% +100.0% +\+100.0 points .* 0.00781", done.stdout)
    assert "Total spend: $72.00 in old, $36.00 in new." in done.stdout
    assert not re.search("favourable|inconclusive|significant", done.stdout)


def test_by_default_unequal_repetitions_are_not_taken_for_an_effect(analyse):
    """At a true rate of 10% in both arms, one run seldom shows a pass and five often do."""
    rows = [f"t{n},old,0\n" + f"t{n},new,0\n" * 4 + f"t{n},new,{int(n < 8)}\n" for n in range(20)]
    flags = ([], ["--test", "sign_flip"])
    default, flipped = (
        json.loads(analyse("task,arm,accepted\n" + "".join(rows), *ARMS, "--json", *f).stdout) for f in flags
    )
    assert default["test"] == "score"
    assert flipped["outcomes"][0]["p_value"] < 0.05 < default["outcomes"][0]["p_value"]


def test_flags_reach_the_json_and_notes_stay_out_of_it(analyse):
    text = clear_win("id,arm,stratum,accepted,price,who").replace("\n", ",\n").replace("who,", "who")
    flags = ["--column", "task=id", "--column", "cost_usd = Price", "--alpha", "0.1", "--scale", "ratio", "--json"]
    done = analyse(text, *ARMS, *flags)
    document = json.loads(done.stdout)
    acceptance, spend = document["outcomes"]
    assert (document["schema"], document["control"], document["treatment"]) == ("twoarm-analysis/v1", "old", "new")
    assert (acceptance["scale"], acceptance["level"], acceptance["p_value"]) == ("difference", 0.9, 2 / 2**8)
    assert (spend["scale"], spend["difference"]) == ("ratio", pytest.approx(-0.5))
    assert [(each["id"], each["tasks"], "p_value" in each) for each in document["strata"]] == [
        ("s0", 4, False),
        ("s1", 4, False),
    ]
    assert "verdict" not in done.stdout
    assert "Columns not read: 'who'." in done.stderr


def test_the_decimal_flag_answers_its_refusal(analyse):
    text = "task;arm;cost_usd\na;old;1,500\na;new;1,250\n"
    assert "--decimal comma" in analyse(text, *ARMS).stderr
    assert json.loads(analyse(text, *ARMS, "--decimal", "comma", "--json").stdout)["outcomes"][0]["difference"] == -0.25


@pytest.mark.parametrize(
    ("options", "code"),
    [
        (["--treatment", "newer"], "unknown_arm"),
        (["--alpha", "5"], "invalid_alpha"),
        (["--alpha", "nan"], "invalid_alpha"),
        (["--column", "task"], "invalid_column"),
        (["absent.csv"], "missing_file"),
    ],
)
def test_a_refusal_is_a_finding_and_exit_2(analyse, options, code):
    done = analyse(clear_win(), *ARMS, *options, "--json")
    assert (done.returncode, [each["code"] for each in json.loads(done.stdout)["findings"]]) == (2, [code])


def test_a_name_cannot_act_on_the_terminal(analyse):
    done = analyse(clear_win().replace("s1", "\x1b[2J"), *ARMS)
    assert "\\x1b[2J" in done.stdout
    assert "\x1b" not in done.stdout


@pytest.mark.parametrize(("ceiling", "flags"), [(100, []), (2.1, ["--pairs-only"])])
def test_an_export_gives_the_summarys_figures_and_plans_like_its_suite(tmp_path, ceiling, flags):
    agent = 'spend 0.25; [ $((TWOARM_SEED % 3)) = 0 ] || [ "$ARM" = guided ] && solve; exit 0'
    study = Study(tmp_path, agent, strata=(2, 1), repetitions=2, alpha=0.25, ceiling=ceiling).seal()
    table = tmp_path / "main.csv"
    assert study.refusal("export", "main", "--out", table)[0]["code"] == "blinded"
    summary = study.run()
    assert study.json("export", "main", "--out", table)["rows"] == (9 if flags else 12)
    assert study.refusal("export", "main", "--out", study.folder / "fixture/a.csv")[0]["code"] == "study_file"
    arms = ["--control", "baseline", "--treatment", "guided"]
    found = study.json("analyse", table, *arms, "--alpha", "0.25", *flags)
    analysed = [*found["outcomes"][:2], *found["strata"]]
    for ours, registered in zip(analysed, [summary["primary"], *summary["secondary"], *summary["strata"]], strict=True):
        keys = ["outcome", "tasks", "control", "treatment", "difference", "interval", "totals"]
        assert [ours[key] for key in keys] == [registered[key] for key in keys]
    assert analysed[0]["p_value"] == summary["primary"]["p_value"]
    planned = study.json("power", "--from", table, *arms)
    assert "Columns not read: 'turns'" in planned["pilot"]["notes"].pop()
    assert study.json("power", "--from", "main") == planned


def test_a_row_of_totals_for_an_arm_is_never_a_task(analyse):
    table = "task,arm,accepted,cost_usd\n" + "".join(f"{t},{arm},1,1\n" for t in ("a", "sum") for arm in ("old", "new"))
    assert json.loads(analyse(table, *ARMS, "--json").stdout)["outcomes"][0]["tasks"] == 2
    findings = json.loads(analyse(table + "Total,old,,2\nMean,new,,1\n", *ARMS, "--json").stdout)["findings"]
    assert [(each["code"], each["line"]) for each in findings] == [("ambiguous_total", 6), ("ambiguous_total", 7)]


def test_tokens_are_whole_whatever_the_other_columns_show(analyse):
    table = "task;arm;cost_usd;total_tokens\n" + "".join(
        f"{t};{arm};0,5;1,203\n" for t in "ab" for arm in ("old", "new")
    )
    spend, tokens = json.loads(analyse(table, *ARMS, "--json").stdout)["outcomes"]
    assert (spend["control"], tokens["control"]) == (0.5, 1203)


def test_a_mistyped_flag_is_a_finding_too(analyse):
    done = analyse(clear_win(), *ARMS, "--alpha", "x", "--json")
    assert (done.returncode, json.loads(done.stdout)["findings"][0]["code"]) == (2, "usage")
    assert "-C goes before the command" in analyse(clear_win(), *ARMS, "-C", ".").stderr
