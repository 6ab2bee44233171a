"""A pilot whose suite has changed since it ran."""

import shutil

import pytest
from support.studies import SOLVES, Study, codes


@pytest.fixture(scope="module")
def _ran(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("pilot"), SOLVES, strata=(3,)).unregistered()
    study.run()
    return study.folder


@pytest.fixture
def study(_ran, tmp_path):
    study = Study(tmp_path, SOLVES, strata=(3,)).unregistered()
    shutil.copytree(_ran, study.folder, dirs_exist_ok=True)
    return study


def test_an_earlier_versions_records_are_not_given_as_current(study):
    study.suite["version"] = 2
    summary = study.save().summary()
    assert (summary["freshness"], summary["pairs"]["missing"]) == ("incompatible", 3)
    assert summary["accepted"]["guided"] == {"jobs": 0, "accepted": 0}
    assert study.json("export", "main", "--out", study.probe / "rows.csv")["rows"] == 0
    assert codes(study.refusal("power", "--from", "main")) == ["pilot_too_small"]


def test_a_removed_task_is_not_counted(study):
    study.suite["tasks"].pop()
    summary = study.save().summary()
    assert (summary["pairs"]["planned"], summary["accepted"]["guided"]) == (2, {"jobs": 2, "accepted": 2})


@pytest.mark.parametrize(("key", "outdates"), [("uptake", False), ("title", False), ("prompt_prefix", True)])
def test_only_a_change_to_how_jobs_run_asks_for_a_new_pilot(study, key, outdates):
    study.methodology["variants"][1][key] = "new"
    assert ("arms_changed" in codes(study.save().summary()["caveats"])) == outdates
