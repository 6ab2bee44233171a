"""Four suites as the first release stored them, beside all that it printed of them. Never regenerate either."""

import json
import re
import shutil
from pathlib import Path

import pytest
from support.frozen import assert_holds
from support.studies import Study

SAMPLE = Path(__file__).parent.parent / "samples/first-release"
PRINTED = SAMPLE / "printed"
# All that differs on purpose.
REWORDED = {
    "99% to detect": "over 99% to detect",
    "16.7%: +83.3 points.": "16.7%: +83.3 points (95% interval 0.0 to +100.0).",
    "The journal notes": "The plan digest also covers every task, arm and file that was sealed. The journal notes",
    "So the digest proves": "So the plan digest proves",
}
each_suite = pytest.mark.parametrize("suite", ["finished", "ceiling", "halted", "pilot"])


@pytest.fixture
def study(tmp_path):
    study = Study(tmp_path)
    study.folder = shutil.copytree(SAMPLE / "study", tmp_path / "sample")
    return study


def printed(name):
    text = (PRINTED / name).read_text()
    for then, now in REWORDED.items():
        text = text.replace(then, now)
    return text


def without_plan_digest(text):
    return re.sub(r"^.*Plan digest.*\n", "", text, flags=re.MULTILINE)


def summary_then(suite):
    return json.loads((PRINTED / f"{suite}.json").read_text())


@each_suite
def test_the_summary_is_the_same(study, suite):
    assert_holds(study.json("summary", suite), summary_then(suite))
    text, then = without_plan_digest(study.command("summary", suite).stdout), printed(f"{suite}.txt")
    # A pilot's medians are told in other words; the JSON holds them to their values.
    assert text.startswith(then.partition("Pairs:")[0]) if suite == "pilot" else text == then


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
def test_the_reports_are_the_same(study, suite):
    for ending in ("md", "html"):
        study.command("report", suite, "--out", study.probe / f"{suite}.{ending}")
    for file in study.probe.iterdir():
        assert without_plan_digest(file.read_text()) == printed(file.name), file.name


def test_the_half_run_trial_resumes(study):
    then, now = summary_then("halted"), study.json("run", "halted")
    assert (now["status"], now["deviations"], now["void_attempts"]) == ("complete", [], then["void_attempts"])
    lacking = [(pair["task"], arm) for pairs in then["missing"].values() for pair in pairs for arm in pair["lacks"]]
    assert sorted(study.launches()) == sorted(lacking)
    study.command("verify", "halted", "--head", then["journal_head"])
