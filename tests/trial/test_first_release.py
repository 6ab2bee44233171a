"""Four suites as the first release stored them, beside their results, orders and exports. Never regenerate either."""

import json
import shutil
from pathlib import Path

import pytest
from support.frozen import assert_holds
from support.studies import Study, codes, commit_all, git

from twoarm import digest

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


def test_a_seal_that_names_no_submodule_resumes_with_its_fixtures_submodules(tmp_path):
    study = Study.tiny(tmp_path, "spend 0.1; test -s data/rate && solve")
    (tmp_path / "data").mkdir()
    (tmp_path / "data/rate").write_text("2\n")
    commit_all(tmp_path / "data")
    fixture = shutil.move(study.folder / "fixture", tmp_path / "shop")
    commit_all(fixture)
    git(fixture, "-c", "protocol.file.allow=always", "submodule", "add", "--quiet", tmp_path / "data", "data")
    study.task["fixture"] = {"git": str(fixture), "rev": commit_all(fixture)}
    seal = json.loads((study.seal().runs / "seal.json").read_text())
    del seal["inputs"]["pinned"], seal["network"], seal["digest"], seal["preflight"]["tests"]
    seal |= {"schema": "twoarm-seal/v1", "inputs_digest": digest(seal["inputs"])}
    (study.runs / "seal.json").write_text(json.dumps(seal | {"digest": digest(seal)}))
    done = study.run()
    assert (done["status"], done["primary"]["control"]) == ("complete", 1)
