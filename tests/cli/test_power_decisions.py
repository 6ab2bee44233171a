import json
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from support.studies import Study

from twoarm.cli.power import power as command


def run(arguments, folder):
    return CliRunner().invoke(command, arguments.split(), obj=Path(folder), catch_exceptions=False)


@pytest.fixture
def planned(tmp_path):
    def plan(arguments, folder=tmp_path):
        result = run(f"{arguments} --json", folder)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    return plan


def test_a_design_has_its_endings_jobs_and_dollars_under_three_truths(planned, tmp_path):
    arguments = "--tasks 100 --looks 3 --saving 0.25 --effect 0.2 --job-cost 2"
    plan = planned(arguments)
    nothing, cheaper, better = plan["prospects"]
    assert [(each["effect"], each["bill"]) for each in plan["prospects"]] == [(0, 0), (0, -0.25), (0.2, 0)]
    assert [sum(each["chances"].values()) for each in plan["prospects"]] == pytest.approx([1, 1, 1])
    assert nothing["right"] == nothing["chances"]["not_worth_it"]
    assert cheaper["right"] == cheaper["chances"]["cheaper_and_no_worse"] == pytest.approx(0.59, abs=0.04)
    assert (better["jobs"], better["cost_usd"]) == pytest.approx((223, 446), rel=0.05)
    assert (cheaper["cost_usd"], plan["cost_usd"]) == (pytest.approx(cheaper["jobs"] * 1.75, abs=0.1), 1200)
    text = run(arguments, tmp_path).stdout
    assert "no effect  25% cheaper  +20 points" in text
    assert "interim_analysis: {looks: 3}" in text


def test_the_released_figures_stay_those_of_the_sign_flip_test_until_a_flag_needs_the_score(planned):
    plain, released = planned("--tasks 20"), planned("--tasks 20 --test sign_flip")
    assert (plain["test"], plain["mde"], released["mde"], released["prospects"]) == ("sign_flip", 0.275, 0.275, [])
    assert plain["prospects"] == planned("--tasks 20 --test score")["prospects"]
    assert planned("--tasks 20 --about these_tasks")["mde"] < 0.2


def test_treatments_share_alpha_and_one_control(planned):
    three = planned("--tasks 60 --test score --treatments 3 --alpha 0.06 --job-cost 1")
    assert three["mde"] == planned("--tasks 60 --test score --alpha 0.02")["mde"]
    assert three["cost_usd"] == three["prospects"][0]["jobs"] == 4 * 60 * 3


def test_a_budget_is_spent_on_the_studys_own_tasks_and_says_what_more_would_buy(planned, tmp_path):
    folder = Study(tmp_path).save().folder
    plan = planned("--budget 200 --job-cost 1 --about these_tasks", folder)
    assert {each["tasks"] for each in plan["designs"]} == {plan["tasks_available"]} == {6}
    assert max(each["cost_usd"] for each in plan["designs"]) <= 200
    assert (plan["repetitions"], plan["with_more_tasks"]["tasks"]) == (10, 100)
    assert {each["tasks"] for each in planned("--budget 200 --job-cost 1", folder)["designs"]} == {100, 50, 33, 20, 10}


def test_of_designs_that_are_as_good_a_budget_takes_the_cheapest_which_has_looks(planned):
    plan = planned("--budget 100000 --job-cost 1 --tasks 2000 --test score")
    assert (plan["tasks"], plan["repetitions"], plan["looks"], plan["with_more_tasks"]) == (2000, 1, 5, None)


def test_where_the_budget_is_the_limit_more_tasks_are_priced(tmp_path):
    text = run("--budget 800 --job-cost 1 --looks 2 --repetitions 2", tmp_path).stdout
    assert "larger budget: 400 tasks x 2 repetitions with 2 looks would cost up to $1,600.00" in " ".join(text.split())


def test_looks_choose_repetitions_that_fit_them(planned):
    assert planned("--tasks 20 --looks 2")["repetitions"] == 4
    designs = planned("--budget 9000 --job-cost 1 --looks 5 --about these_tasks")["designs"]
    assert {(each["repetitions"], each["looks"]) for each in designs} == {(5, 5), (10, 5)}


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("--tasks 20 --looks 6", "invalid_value", "2 to 5"),
        ("--tasks 20 --looks 2 --repetitions 3", "invalid_looks", "a multiple of 2"),
        ("--tasks 20 --looks 2 --repetitions 1 --about these_tasks", "invalid_looks", "similar_tasks"),
        ("--tasks 20 --margin 10", "invalid_value", "0.1 is 10 points"),
        ("--tasks 20 --saving 0", "invalid_value", "0.2 is 20%"),
        ("--tasks 20 --treatments 9", "invalid_value", "1 to 8"),
        ("--tasks 20 --test sign_flip --looks 3", "invalid_value", "--looks needs the score test"),
        ("--tasks 20 --outcome spend --sd 1 --margin 0.1", "invalid_value", "--margin is for acceptance"),
        ("--budget 7 --job-cost 1 --test score", "cannot_reject", "6 tasks would cost $12.00"),
        ("--tasks 20 --loss 0.05", "missing_option", "--cheaper"),
        ("--tasks 20 --cheaper 60", "invalid_value", "60% lower"),
        ("--tasks 20 --cheaper 0.5 --loss 0.6", "invalid_value", "5 points"),
    ],
)
def test_a_bad_question_is_refused_with_its_remedy(arguments, code, words, tmp_path):
    result = run(f"{arguments} --json", tmp_path)
    (finding,) = json.loads(result.stdout)["findings"]
    assert (result.exit_code, finding["code"]) == (2, code)
    assert words in finding["message"]


def with_decision(tmp_path):
    study = Study(tmp_path, repetitions=4)
    study.registration["analysis"] = {"test": "score", "alpha": 0.1, "about": "these_tasks"}
    study.registration["decision"] = {"margin": 0.15, "saving": 0.3}
    study.registration["stopping"]["interim_analysis"] = {"looks": 2}
    study.registration["mde"] |= {"control_rate": 0.4, "repeatability": 0.6}
    return study


def test_a_suite_is_planned_as_registered_and_has_the_power_that_register_finds(planned, tmp_path):
    study = with_decision(tmp_path).save()
    plan = planned("main", study.folder)
    assert planned("", study.folder) == plan
    assert (plan["tasks"], plan["repetitions"], plan["looks"], plan["about"]) == (6, 4, 2, "these_tasks")
    assert [(each["effect"], each["bill"]) for each in plan["prospects"]] == [(0, 0), (0, -0.3), (0.3, 0)]
    assert study.json("register", "main", "--accept-underpowered")["power"] == pytest.approx(plan["power"], abs=1e-5)


def test_the_printed_lines_can_be_registered(planned, tmp_path):
    study = with_decision(tmp_path).save()
    text = run("--budget 150 --job-cost 1 --margin 0.2", study.folder).stdout
    lines = yaml.safe_load(text[text.index("  analysis:") : text.index("Next:")])
    study.registration |= lines | {"stopping": study.registration["stopping"] | lines["stopping"]}
    plan = planned("main", study.save().folder)
    assert (plan["decision"], plan["repetitions"]) == ({"margin": 0.2, "saving": 0.3}, 10)
    assert 0.8 <= plan["power"] < 0.82


def test_a_studys_terms_give_way_to_flags(planned, tmp_path):
    study = with_decision(tmp_path)
    del study.registration["decision"]
    folder = study.save().folder
    plan = planned("--tasks 30 --repetitions 3", folder)
    assert (plan["test"], plan["alpha"], plan["looks"], plan["decision"]) == ("score", 0.1, 1, None)
    assert [list(each["chances"]) for each in plan["prospects"]] == [["worse", "better", "undecided"]] * 2
    spend = planned("--tasks 30 --outcome spend --sd 1", folder)
    assert (spend["test"], spend["about"], spend["prospects"]) == ("sign_flip", "similar_tasks", [])
    assert "--from main" in run("main", study.unregistered().save().folder).stderr


@pytest.mark.parametrize(
    ("arguments", "cautions"),
    [
        ("--tasks 12 --about similar_tasks --effect 0.3", {"lower the power", "Few changes gain"}),
        ("--tasks 20 --about these_tasks --repetitions 1 --effect 0.45", {"it is the weaker"}),
        ("--tasks 60 --about similar_tasks", set()),
    ],
)
def test_a_design_that_would_mislead_comes_with_a_caution(arguments, cautions, tmp_path):
    text = " ".join(run(arguments, tmp_path).stdout.split())
    assert {each for each in ("lower the power", "Few changes gain", "it is the weaker") if each in text} == cautions


@pytest.mark.parametrize(
    ("arguments", "opening"),
    [
        ("--tasks 300 --repetitions 1 --looks 5", "Go on: "),
        ("--tasks 100 --looks 3", "Change this: "),
        ("--tasks 40 --test score", "Do not run this: "),
        ("--effect 0.3", "Do not run this: "),
        ("--tasks 20 --about these_tasks", "Do not run this: "),
        ("--tasks 60 --outcome spend --scale ratio --sd 0.4 --effect 0.2", "Go on: "),
        ("--tasks 20 --outcome spend --scale ratio --sd 0.4 --effect 0.2", "Change this: "),
    ],
)
def test_the_advice_comes_first_and_the_design_that_it_names_is_one_to_go_on_with(arguments, opening, tmp_path):
    text = run(arguments, tmp_path).stdout
    assert text.startswith(opening)
    step = text.splitlines()[-1]
    assert (step == "Next: twoarm register SUITE") == (opening == "Go on: ")
    if opening != "Go on: ":
        assert run(f"{arguments} {step.partition(' with ')[2][:-1]}", tmp_path).stdout.startswith("Go on: ")


def test_a_budget_for_300_tasks_decides_85_percent_of_trials_of_no_effect_in_450_jobs(planned):
    plan = planned("--budget 600 --job-cost 1 --tasks 300")
    assert (plan["tasks"], plan["repetitions"], plan["looks"]) == (300, 1, 5)
    assert plan["prospects"][0]["right"] >= 0.85
    assert plan["prospects"][0]["jobs"] <= 450


def test_designs_that_detect_nothing_are_not_ranked(planned):
    plan = planned("--budget 14 --job-cost 1 --test score")
    assert (plan["designs"], plan["advice"]["action"]) == ([], "do_not_run")
    assert plan["advice"]["instead"]["cost_usd"] == 2 * plan["advice"]["instead"]["tasks"]


def test_a_control_that_solves_too_little_for_the_margin_is_named(tmp_path):
    assert "choose easier tasks" in " ".join(
        run("--tasks 200 --test score --control-rate 0.1", tmp_path).stdout.split()
    )


def test_a_study_with_no_tasks_yet_gives_its_analysis(planned, tmp_path):
    study = with_decision(tmp_path)
    study.registration["strata"] = []
    folder = study.save().folder
    for plan in (planned("--tasks 30", folder), planned("main", folder)):
        assert (plan["test"], plan["about"], plan["alpha"], plan["faulty_suites"]) == ("score", "these_tasks", 0.1, [])
    assert plan["tasks"] == plan["tasks_needed"]


def test_a_cheaper_model_can_be_asked_about_with_no_effect_or_a_loss(planned):
    (same,), (worse,) = (planned(f"--tasks 300 --cheaper 0.6 {loss}")["prospects"] for loss in ("", "--loss 0.15"))
    assert [(each["effect"], each["bill"]) for each in (same, worse)] == [(0, -0.6), (-0.15, -0.6)]
    assert same["right"] == same["chances"]["cheaper_and_no_worse"] > 0.9
    assert worse["right"] == worse["chances"]["worse"] > 0.9
