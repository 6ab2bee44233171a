import json
import random
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from support.studies import Study

from twoarm.cli.power import power as command
from twoarm.stats.looks import Boundary
from twoarm.stats.methods import SignFlip
from twoarm.stats.models import AcceptanceModel, MeasuredModel
from twoarm.stats.power import PowerCurve
from twoarm.study.suite import DetectableEffect

PUBLIC_DATA = Path(__file__).parents[3] / "shared" / "data"


@pytest.fixture(autouse=True)
def pilot_table(tmp_path, monkeypatch):
    """40 tasks x 2 repetitions, in which a job costs $0.50 on average."""
    monkeypatch.chdir(tmp_path)
    generator, lines = random.Random(1), ["task,arm,repetition,accepted,cost_usd,wall_seconds"]
    for task in range(40):
        rate = generator.betavariate(0.4, 0.6)
        for arm, gain in (("plain", 0), ("guided", 0.15)):
            swing = generator.randint(0, 30) / 100
            for repetition, cost in ((1, 0.5 - swing), (2, 0.5 + swing)):
                passed = int(generator.random() < rate + gain)
                lines.append(f"t{task},{arm},{repetition},{passed},{cost:.2f},{generator.lognormvariate(5, 0.5):.1f}")
    Path("pilot.csv").write_text("\n".join(lines) + "\n")


def run(arguments):
    return CliRunner().invoke(command, arguments.split(), obj=Path("."), catch_exceptions=False)


def planned(arguments):
    result = run(f"{arguments} --json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_a_size_gives_the_detectable_effect():
    plan = planned("--tasks 20 --repetitions 3")
    assert (plan["mde"], plan["power"], plan["tasks_needed"]) == (pytest.approx(0.273, rel=0.05), None, None)


def test_an_effect_gives_its_power_and_the_tasks_that_it_needs():
    plan = planned("--tasks 20 --effect 0.1")
    assert plan["power"] == PowerCurve(SignFlip(), AcceptanceModel(), 3, Boundary(0.05)).power(20, 0.1)
    assert plan["tasks_needed"] == pytest.approx(125, rel=0.05)
    alone = planned("--effect 0.1")
    assert (alone["tasks"], alone["mde_block"]["effect"]) == (plan["tasks_needed"], 0.1)
    assert f"needs {plan['tasks_needed']} tasks x 3 repetitions." in " ".join(run("--effect 0.1").stdout.split())


def test_an_effect_in_dollars_is_not_rounded_to_less_than_can_be_detected():
    arguments = "--tasks 30 --outcome spend --sd 0.269"
    assert f"a fall of ${planned(arguments)['mde']} or more" in run(arguments).stdout


@pytest.mark.parametrize(
    "arguments",
    [
        "--tasks 20 --effect 0.1 --power 0.9 --alpha 0.1",
        "--tasks 50 --control-rate 0.2 --repeatability 1 --arm-correlation 0",
        "--tasks 30 --outcome spend --sd 0.00002",
        "--from pilot.csv",
        "--from pilot.csv --outcome wall_time --scale ratio --repetitions 5",
        "--from pilot.csv --outcome wall_time --budget 100",
    ],
)
def test_the_printed_block_can_be_registered_and_has_the_wanted_power(arguments):
    plan, text = planned(arguments), run(arguments).stdout
    block = DetectableEffect(**yaml.safe_load(text[text.index("  mde:") : text.index("Next:")])["mde"])
    model = AcceptanceModel(block.control_rate, block.repeatability, block.arm_correlation)
    model = MeasuredModel(block.sd, plan["scale"] == "ratio", skewed=plan["scale"] != "ratio") if block.sd else model
    curve = PowerCurve(SignFlip(), model, plan["repetitions"], Boundary(plan["alpha"]))
    assert block.power <= curve.power(plan["tasks"], block.effect) < block.power + 0.03
    assert text.endswith("Next: twoarm register SUITE\n") == (plan["advice"]["action"] == "go_on")


@pytest.mark.parametrize("arguments", ["--tasks 5", "--effect 0.0001", "--tasks 20 --control-rate 0.95"])
def test_a_hopeless_design_has_no_block_and_a_next_step(arguments):
    plan = planned(arguments)
    assert plan["mde"] is plan["mde_block"] is None
    assert "Next: run `twoarm power` again" in run(arguments).stdout


def test_a_pilot_gives_the_rate_the_cost_and_its_own_roughness():
    plan = planned("--from pilot.csv")
    passes = sum(line.split(",")[1::2][:2] == ["plain", "1"] for line in Path("pilot.csv").read_text().splitlines())
    assert plan["assumptions"]["control_rate"] == pytest.approx(passes / 80, abs=0.001)
    assert (plan["tasks"], plan["cost_usd"], plan["pilot"]["control"]) == (40, 120, "plain")
    assert plan["pilot"]["roughness"][0] < 1 < plan["pilot"]["roughness"][1]
    assert "With a pilot of 40 tasks, the true detectable effect could be" in run("--from pilot.csv").stdout


@pytest.mark.parametrize("named", ["--control GUIDED", "--treatment plain", "--control guided --treatment plain"])
def test_the_pilots_arms_can_be_named(named):
    assert planned(f"--from pilot.csv {named}")["pilot"]["control"] == "guided"


def test_a_flag_overrides_the_pilot():
    fitted = planned("--from pilot.csv")["assumptions"]
    assert planned("--from pilot.csv --repeatability 0")["assumptions"] == fitted | {"repeatability": 0}


def test_the_order_of_rows_changes_nothing():
    header, *rows = Path("pilot.csv").read_text().splitlines()
    Path("reversed.csv").write_text("\n".join([header, *rows[::-1]]))
    assert planned("--from reversed.csv") == planned("--from pilot.csv")


def test_a_pilot_is_read_with_the_options_of_analyse():
    Path("other.csv").write_text(Path("pilot.csv").read_text().replace("task,", "instance,"))
    assert planned("--from other.csv --column task=instance") == planned("--from pilot.csv")
    Path("dear.csv").write_text("task;arm;accepted;cost_usd\na;x;1;1,500\na;y;0;1,500\nb;x;0;1,500\nb;y;0;1,500\n")
    assert "--decimal comma" in run("--from dear.csv").stderr
    assert planned("--from dear.csv --decimal comma")["job_cost_usd"] == 1.5


def test_a_pilot_in_which_everything_passes_says_that_it_is_too_rough():
    Path("easy.csv").write_text("task,arm,accepted\n" + "".join(f"t{n},{arm},1\n" for n in range(8) for arm in "ab"))
    assert "too rough to plan from" in run("--from easy.csv").stdout
    assert planned("--from easy.csv --tasks 50")["mde_block"] is None


def test_a_budget_lists_what_it_buys_best_first():
    plan = planned("--budget 60 --job-cost 0.1 --test sign_flip")
    sizes = {(design["tasks"], design["repetitions"]) for design in plan["designs"]}
    assert sizes == {(300, 1), (150, 2), (100, 3), (60, 5), (30, 10)}
    effects = [design["mde"] for design in plan["designs"]]
    assert effects == sorted(effects)
    assert plan["mde"] == effects[0]


def test_in_a_study_no_design_is_offered_that_register_would_refuse(tmp_path, monkeypatch):
    study = Study(tmp_path, repetitions=4)
    study.methodology["publication"] = {"min_repetitions": 4}
    monkeypatch.chdir(study.save().folder)
    assert sorted(each["repetitions"] for each in planned("--budget 60 --job-cost 0.1")["designs"]) == [4, 5, 10]
    assert planned("--tasks 20")["repetitions"] == 4
    assert "min_repetitions is 4, so `register` would refuse" in run("--tasks 20 --repetitions 1").stdout


@pytest.mark.parametrize(("alpha", "fewest"), [(0.05, 6), (0.0625, 5), (0.0624, 6), (0.5, 2), (0.001, 11)])
def test_too_few_tasks_for_any_verdict_are_told_how_many_it_takes(alpha, fewest):
    assert f"takes {fewest} tasks or more" in run(f"--tasks {fewest - 1} --alpha {alpha}").stdout
    assert "no verdict" not in run(f"--tasks {fewest} --alpha {alpha}").stdout


def test_with_few_tasks_a_budget_buys_repetitions():
    best = planned("--from pilot.csv --budget 200 --tasks 40 --effect 0.2 --test sign_flip")["designs"][0]
    assert (best["tasks"], best["repetitions"], best["cost_usd"]) == (40, 5, 200)


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("", "missing_option", "--tasks"),
        ("--tasks 0", "invalid_value", "1 to 100,000"),
        ("--tasks 20 --repetitions 1001", "invalid_value", "1 to 1,000"),
        ("--tasks 20 --alpha 5", "invalid_value", "such as 0.05"),
        ("--tasks 20 --power 80", "invalid_value", "such as 0.8"),
        ("--effect nan", "invalid_value", "above 0"),
        ("--effect 10", "invalid_value", "0.1 is 10 points"),
        ("--effect 20 --outcome spend --scale ratio --sd 1", "invalid_value", "0.2 is 20% less"),
        ("--tasks 20 --outcome spnd", "undeclared_outcome", "'spend'"),
        ("--tasks 20 --outcome tokens", "missing_option", "--sd"),
        ("--tasks 20 --sd 1", "invalid_value", "--outcome"),
        ("--tasks 20 --outcome spend --sd 1 --control-rate 0.4", "invalid_value", "--control-rate"),
        ("--tasks 20 --control a", "missing_option", "--from"),
        ("--budget 100", "missing_option", "--job-cost"),
        ("--budget 10 --job-cost 1", "cannot_reject", "$12.00"),
        ("--from nowhere", "unknown_pilot", "nowhere"),
        ("--from pilot.csv --control other", "unknown_arm", "guided, plain"),
        ("--from pilot.csv --outcome tokens", "pilot_too_small", "acceptance, spend, wall_time"),
        ("--from pilot.csv --outcome spend", "pilot_too_small", "no spread"),
    ],
)
def test_a_bad_question_is_refused_with_its_remedy(arguments, code, words):
    result = run(f"{arguments} --json")
    (finding,) = json.loads(result.stdout)["findings"]
    assert (result.exit_code, finding["code"]) == (2, code)
    assert words in finding["message"]


@pytest.mark.skipif(not PUBLIC_DATA.is_dir(), reason="../shared/data is not beside this checkout")
def test_public_results_serve_as_pilots():
    Path("data").symlink_to(PUBLIC_DATA)
    assert planned("--from data/swe-bench-verified.csv")["assumptions"]["control_rate"] == 0.598
    harbor = planned("--from data/harbor/with-skills --from data/harbor/without-skills")["pilot"]
    assert (harbor["control"], harbor["tasks"]) == ("without-skills", 3)


def test_a_pilot_is_held_against_the_registered_effect_size_and_ceiling(tmp_path, monkeypatch):
    study = Study(tmp_path, '[ "$ARM" = guided ] && spend 0.2; [ "$task$ARM" = a0guided ] && solve; exit 0', ceiling=5)
    study.registration["analysis"]["alpha"] = 0.04
    pilot = {key: value for key, value in study.suite.items() if key != "registration"}
    study.save().write("suites/pilot.yaml", yaml.safe_dump(pilot | {"id": "pilot", "tasks": study.task_ids}))
    study.command("run", "pilot")
    monkeypatch.chdir(study.folder)
    plan = planned("--from pilot")
    assert (plan["effect"], plan["job_cost_usd"]) == (0.3, pytest.approx((1 + 0.2) / 2))
    assert "The ceiling of $5.00 in the suite main would stop it early" in " ".join(run("--from pilot").stdout.split())
    assert "as it has 6 tasks x 1 repetition" in run("--from pilot --budget 500").stdout
    assert planned("--tasks 50")["alpha"] == 0.04
    study.registration["mde"]["effect"] = "large"
    study.save()
    assert "This plan takes nothing from main" in run("--from pilot").stdout
