import json
import shutil
from pathlib import Path

import pytest
from support.studies import SOLVES, Study, codes

import twoarm

SAMPLE = Path(__file__).parent.parent / "samples/pilot-and-context"
STUDY = ".ai/repo/benchmarks/economics"


@pytest.fixture
def sample(tmp_path):
    return shutil.copytree(SAMPLE, tmp_path / "sample")


def test_the_sample_has_its_known_figures_and_is_left_untouched(sample):
    before = {path: path.is_file() and path.read_bytes() for path in sample.rglob("*")}
    assert twoarm.load(sample)["findings"] == []
    context, pilot = twoarm.summarise(sample)
    assert (context["freshness"], context["metrics"]) == (
        "current",
        {"context_reduction_ratio": {"value": 0.75, "n": 5}},
    )
    others = "missing excluded incomparable both_failed control_failed treatment_failed usage_unavailable"
    assert (pilot["freshness"], pilot["pairs"]) == (
        "current",
        {"planned": 14, "valid": 7} | dict.fromkeys(others.split(), 1),
    )
    tokens, cost = pilot["metrics"].values()
    assert (tokens["value"], cost["value"], tokens["n"], cost["n"]) == pytest.approx((0.2, 1 / 6, 7, 7))
    assert tokens["interval"][0] <= 0.2 <= tokens["interval"][1]
    assert {"min_valid_pairs", "min_repetitions"} <= {each["threshold"] for each in pilot["unmet_thresholds"]}
    assert "verdict" not in json.dumps(pilot)
    assert {path: path.is_file() and path.read_bytes() for path in sample.rglob("*")} == before


def test_freshness_follows_inputs_version_and_records(sample):
    def freshness():
        return {summary["freshness"] for summary in twoarm.summarise(sample)}

    (sample / "fixtures/app/new.txt").touch()
    assert twoarm.summarise(sample, "pilot")["freshness"] == "stale"
    methodology = sample / STUDY / "methodology.yaml"
    methodology.write_text(methodology.read_text().replace("\nversion: 1", "\nversion: 7"))
    assert freshness() == {"incompatible"}
    shutil.rmtree(sample / STUDY / "runs")
    assert freshness() == {"no_evidence"}
    pilot = twoarm.summarise(sample, "pilot")
    assert (pilot["pairs"]["missing"], pilot["metrics"]["cost_reduction"]["value"]) == (14, None)


def test_a_damaged_record_is_named(sample):
    name = f"{STUDY}/runs/pilot/t1--helper--r1.json"
    (sample / name).write_text('{"schema": "economics-run/v1"}')
    with pytest.raises(twoarm.Refused) as refused:
        twoarm.summarise(sample, "pilot")
    assert [(finding.code, finding.file) for finding in refused.value.findings] == [("record_damaged", name)]


def test_a_pilot_runs_in_declared_order_up_to_its_ceiling_and_resumes(tmp_path):
    study = Study.tiny(tmp_path, 'solve; [ "$ARM" = guided ] && spend 0.3 || spend 0.4', repetitions=2).unregistered()
    assert codes(study.refusal("register", "main")) == ["no_registration"]
    for _ in range(2):
        stopped = study.run("--ceiling", 1)
    assert study.launches() == [("a0", "baseline"), ("a0", "guided"), ("a0", "baseline")]
    assert (stopped["status"], stopped["pairs"]["valid"]) == ("stopped_at_ceiling", 1)
    assert "accepted" in study.command("show", "main", "a0--guided--r1").stdout

    summary = study.run()
    assert (len(study.launches()), summary["pairs"]["valid"], summary["freshness"]) == (8, 4, "current")
    assert summary["metrics"]["cost_reduction"]["value"] == 0.25


def test_a_new_version_keeps_the_old_records(tmp_path):
    study = Study.tiny(tmp_path, SOLVES).unregistered()
    study.run()
    study.suite["version"] = 2
    assert study.save().run()["spend"]["charged_usd"] == 1
    assert len(study.launches()) == 8
    assert len(list(study.folder.glob("runs/main/earlier/m1-v1/*.json"))) == 4


def test_a_pilot_says_that_its_agent_failed_and_that_a_mended_one_has_not_run(tmp_path):
    study = Study.tiny(tmp_path, "exit 2").unregistered()
    assert codes(study.run()["caveats"]) == ["exit_code_only", "no_sandbox", "open_network", "sessions_unfinished"]
    study.write("agent.sh", "exit 0")
    printed = " ".join(study.command("run", "main").stdout.split())
    assert "changed since 4 jobs ran. To measure them as they are now, set `version: 2`" in printed
    assert "records are current" not in printed
