"""Studies as released versions stored them. Never regenerate one: a new format gets a new sample."""

import json
import shutil
from pathlib import Path

import pytest
from support.frozen import assert_holds
from support.studies import Study, codes

import twoarm

SAMPLES = sorted((Path(__file__).parent.parent / "samples").glob("formats-*"))


@pytest.fixture(params=SAMPLES, ids=lambda sample: sample.name)
def study(request, tmp_path):
    study = Study(tmp_path)
    study.folder = shutil.copytree(request.param, tmp_path / "sample")
    return study


def frozen(study, name):
    return json.loads((study.folder / "summaries.json").read_text())[name]


def test_stored_results_read_as_they_did(study):
    assert_holds(study.summary(suite_version=1), frozen(study, "finished"))
    assert_holds(study.summary(), frozen(study, "halted"))
    assert_holds(twoarm.summarise(study.folder, "pilot"), frozen(study, "pilot"))
    study.command("verify", "main", "--suite-version", 1, "--head", frozen(study, "finished")["journal_head"])
    study.command("report", "main", "--suite-version", 1, "--out", study.probe / "report.html")


def test_a_stored_trial_still_matches_its_seal_and_resumes(study):
    halted, summary = frozen(study, "halted"), study.run()
    is_older = json.loads((study.folder / "runs/main/v2/seal.json").read_text())["schema"] != "twoarm-seal/v3"
    assert (summary["status"], codes(summary["deviations"])) == ("complete", ["rules_changed"] * is_older)
    assert summary["isolation"] == {"sandbox": "none", "network": "open"}
    assert len(study.launches()) == sum(len(pair["lacks"]) for pairs in halted["missing"].values() for pair in pairs)
    study.command("verify", "main", "--head", halted["journal_head"])
