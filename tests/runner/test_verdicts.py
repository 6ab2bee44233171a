"""Planted agents, through the real runner."""

import pytest
from support.studies import HELPS, Study

HARMS = 'spend 0.25; [ "$ARM" = baseline ] && solve; exit 0'
COIN = 'spend 0.25; [ $(($(echo "$ARM $TWOARM_SEED" | cksum | cut -d" " -f1) % 2)) = 0 ] && solve; exit 0'


@pytest.mark.parametrize(
    ("agent", "verdict", "difference", "opening"),
    [
        (HELPS, "favourable", 1, "Favourable: guided did better than baseline on acceptance."),
        (HARMS, "unfavourable", -1, "Unfavourable: guided did worse than baseline on acceptance."),
    ],
    ids=["helps", "harms"],
)
def test_an_effect_gets_its_verdict(tmp_path, agent, verdict, difference, opening):
    study = Study(tmp_path, agent, strata=(4, 4)).seal()
    summary = study.run("--jobs", 2)
    primary = summary["primary"]
    assert (primary["verdict"], primary["difference"], primary["p_value"]) == (verdict, difference, 2 / 2**8)
    assert primary["interval"][0] * primary["interval"][1] > 0
    assert [(stratum["id"], stratum["tasks"]) for stratum in summary["strata"]] == [("a", 4), ("b", 4)]
    assert not any({"p_value", "verdict"} & set(each) for each in summary["strata"] + summary["secondary"])
    assert study.command("summary", "main", "--require", verdict).stdout.startswith(opening)
    study.command("summary", "main", "--require", "inconclusive", exits=1)


@pytest.mark.parametrize("agent", [COIN, "spend 0.25"], ids=["a coin", "never solves"])
def test_no_effect_is_inconclusive_and_says_what_is_still_possible(tmp_path, agent):
    study = Study(tmp_path, agent, strata=(4, 4), repetitions=2).seal()
    primary = study.run("--jobs", 2)["primary"]
    assert primary["verdict"] == "inconclusive"
    assert primary["interval"][0] < 0 < primary["interval"][1]
    text = study.command("summary", "main").stdout
    assert "are still possible" in text
    assert "no difference" not in text.lower()


@pytest.mark.parametrize(("better", "verdict"), [("lower", "favourable"), ("higher", "unfavourable")])
def test_a_custom_outcome_is_judged_in_its_own_direction(tmp_path, better, verdict):
    study = Study(tmp_path, 'spend 0.25; solve; [ "$ARM" = guided ] && seq 5 > code || seq 8 > code')
    study.methodology["outcomes"] = [{"id": "lines", "command": "echo counting; wc -l < code", "better": better}]
    study.registration["outcomes"] = [{"id": "acceptance", "role": "secondary"}, {"id": "lines", "role": "primary"}]
    study.registration["mde"] = {"effect": 2, "sd": 1}
    primary = study.seal().run()["primary"]
    assert (primary["verdict"], primary["difference"]) == (verdict, -3)
    assert primary["totals"] == {"control": 48, "treatment": 30}


def test_a_saving_is_a_ratio_with_acceptance_beside_it(tmp_path):
    study = Study(tmp_path, 'if [ "$ARM" = guided ]; then spend 0.1; else spend 0.4; solve; fi')
    study.registration["outcomes"] = [
        {"id": "spend", "role": "primary", "scale": "ratio"},
        *({"id": name, "role": "secondary"} for name in ("acceptance", "tokens", "wall_time")),
    ]
    study.registration["mde"] = {"effect": 0.5, "sd": 0.2}
    summary = study.seal().run()
    assert (summary["primary"]["verdict"], summary["primary"]["difference"]) == ("favourable", pytest.approx(-0.75))
    accepted, tokens, time = summary["secondary"]
    assert (accepted["difference"], tokens["control"]) == (-1, 1000)
    assert time["control"] > 0
    short = " ".join(study.command("summary", "main").stdout.split())
    assert "Cost of a typical job $0.40 $0.10 -75.0%" in short
    assert "Tasks solved 100.0% 0.0% -100.0 points" in short


def test_one_complete_task_gives_no_interval(tmp_path):
    primary = Study(tmp_path, ceiling=0.5).seal().run()["primary"]
    assert [primary[key] for key in ("tasks", "interval", "p_value", "verdict")] == [1, None, None, "inconclusive"]


def test_no_complete_pair_gives_no_estimate(tmp_path):
    study = Study(tmp_path, ceiling=0.1).seal()
    primary = study.run()["primary"]
    assert [primary[key] for key in ("tasks", "difference", "verdict")] == [0, None, "inconclusive"]
    assert "any effect is still possible" in study.command("summary", "main").stdout


def test_a_saving_that_rests_on_unknown_costs_says_so(tmp_path):
    agent = 'solve; [ "$ARM" = baseline ] && spend 0.2 || { once "$task" || spend 0.1; }'
    study = Study(tmp_path, agent, repetitions=2)
    study.registration["outcomes"] = [
        {"id": "spend", "role": "primary", "scale": "ratio"},
        {"id": "acceptance", "role": "secondary"},
    ]
    study.registration["mde"] = {"effect": 0.1, "sd": 0.01}
    primary = study.seal().run()["primary"]
    assert (primary["verdict"], primary["sensitivity"]["verdict"]) == ("favourable", "unfavourable")
    assert primary["sensitivity"]["difference"] == pytest.approx((1 + 0.1) / 2 / 0.2 - 1)
    opening = " ".join(study.command("summary", "main").stdout.split())
    assert "without 6 pairs in which a job has no value" in opening
    assert "does NOT survive counting 6 jobs of unknown cost at the cap" in opening


def test_an_arm_that_crashes_is_named_beside_its_verdict(tmp_path):
    study = Study(tmp_path, 'spend 0.1; [ "$ARM" = guided ] || exit 2; solve').seal()
    assert study.run(exits=3)["halt"]["code"] == "agent_fails"
    summary = study.run()
    (message,) = (each["message"] for each in summary["caveats"] if each["code"] == "sessions_unfinished")
    assert message.startswith("In baseline, 6 of 6 sessions did not finish (6 error).")
