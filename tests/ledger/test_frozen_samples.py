"""Studies as released versions stored them. Never regenerate one: a new format gets a new sample."""

import json
import shutil
from pathlib import Path

import pytest
from support.studies import Study

import twoarm

SAMPLES = sorted((Path(__file__).parent.parent / "samples").glob("formats-*"))


@pytest.fixture(params=SAMPLES, ids=lambda sample: sample.name)
def study(request, tmp_path):
    study = Study(tmp_path)
    study.folder = shutil.copytree(request.param, tmp_path / "sample")
    return study


def frozen(study, name):
    return json.loads((study.folder / "summaries.json").read_text())[name]


def assert_holds(now, then):
    """Keys may be added and messages reworded; nothing else may change."""
    if isinstance(then, dict):
        for key in then.keys() - {"message"}:
            assert_holds(now[key], then[key])
    elif isinstance(then, list):
        for one, other in zip(now, then, strict=True):
            assert_holds(one, other)
    else:
        assert now == (pytest.approx(then, rel=1e-9) if isinstance(then, float) else then)


def test_stored_results_read_as_they_did(study):
    assert_holds(study.summary(suite_version=1), frozen(study, "finished"))
    assert_holds(study.summary(), frozen(study, "halted"))
    assert_holds(twoarm.summarise(study.folder, "pilot"), frozen(study, "pilot"))
    study.command("verify", "main", "--suite-version", 1, "--head", frozen(study, "finished")["journal_head"])
    study.command("report", "main", "--suite-version", 1, "--out", study.probe / "report.html")


def test_a_stored_trial_still_matches_its_seal_and_resumes(study):
    halted, summary = frozen(study, "halted"), study.run()
    assert (summary["status"], summary["deviations"]) == ("complete", [])
    assert len(study.launches()) == sum(len(pair["lacks"]) for pairs in halted["missing"].values() for pair in pairs)
    study.command("verify", "main", "--head", halted["journal_head"])
