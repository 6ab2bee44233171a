"""Four suites as the first release stored them, beside their results, orders and exports. Never regenerate either."""

import json
import shutil
from pathlib import Path

import pytest
from support.frozen import assert_holds
from support.studies import Study, codes

SAMPLE = Path(__file__).parent.parent / "samples/first-release"
PRINTED = SAMPLE / "printed"
each_suite = pytest.mark.parametrize("suite", ["finished", "ceiling", "halted", "pilot"])


@pytest.fixture
def study(tmp_path):
    study = Study(tmp_path)
    study.folder = shutil.copytree(SAMPLE / "study", tmp_path / "sample")
    return study


def summary_then(suite):
    return json.loads((PRINTED / f"{suite}.json").read_text())


@each_suite
def test_the_summary_is_the_same(study, suite):
    assert_holds(study.json("summary", suite), summary_then(suite))


@each_suite
def test_the_order_is_the_same(study, suite):
    assert study.command("run", suite, "--dry-run").stdout == (PRINTED / f"{suite}-order.txt").read_text()


@pytest.mark.parametrize("suite", ["finished", "ceiling", "pilot"])
def test_the_export_is_the_same(study, suite):
    study.command("export", suite, "--out", study.probe / "rows.csv")
    now, then = (file.read_text().splitlines() for file in (study.probe / "rows.csv", PRINTED / f"{suite}.csv"))
    # Columns may be added at the end.
    assert all(f"{one},".startswith(f"{other},") for one, other in zip(now, then, strict=True))


@each_suite
def test_each_has_its_reports(study, suite):
    digest = summary_then(suite).get("registration_digest", suite)
    for file in (study.probe / "report.md", study.probe / "report.html"):
        study.command("report", suite, "--out", file)
        assert digest in file.read_text()


def test_the_half_run_trial_resumes(study):
    then, now = summary_then("halted"), study.json("run", "halted")
    assert (now["status"], now["void_attempts"]) == ("complete", then["void_attempts"])
    assert codes(now["deviations"]) == ["rules_changed"]
    lacking = [(pair["task"], arm) for pairs in then["missing"].values() for pair in pairs for arm in pair["lacks"]]
    assert sorted(study.launches()) == sorted(lacking)
    study.command("verify", "halted", "--head", then["journal_head"])
