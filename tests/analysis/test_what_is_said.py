"""What a result must say of refused requests, of pairs and pilots that it leaves out, and of its intervals."""

import json

import pytest
from msgspec.structs import replace
from report import entered
from report.entered import enter, planned
from support.decisions import deciding
from support.studies import SOLVES, Study

REFUSED = {"other_path": 2, "cap": 1, "unpriced_model": 1}


def prose(study, *arguments):
    return " ".join(study.command(*arguments).stdout.split())


def refusals(study):
    return [each["message"] for each in study.summary()["caveats"] if each["code"] == "refused_requests"]


def edit_records(study, arm, edit):
    for path in (study.folder / "runs/main").glob(f"**/*--{arm}--r1.json"):
        edit(record := json.loads(path.read_text()))
        path.write_text(json.dumps(record))


@pytest.fixture
def pilot(tmp_path):
    study = Study(tmp_path, SOLVES, strata=(3,)).unregistered()
    study.run()
    return study


def test_refused_requests_are_a_caveat_that_names_the_arm_only_once_unblinded(tmp_path, monkeypatch):
    def refused(job, *rest, plain=entered.record_of):
        record = plain(job, *rest)
        counts = REFUSED if job.variant == "guided" else {"cap": 1}
        return replace(record, sessions=(replace(record.sessions[0], refused_requests=counts),))

    monkeypatch.setattr(entered, "record_of", refused)
    study = enter(planned(tmp_path, strata=(6,)).seal(), lambda job: (True, 0.25), jobs=2)
    assert refusals(study) == ["The gateway refused 2 requests: 2 for a path that it does not carry."]
    enter(study, lambda job: (True, 0.25))
    (message,) = refusals(study)
    assert message.startswith("The gateway refused 12 requests of guided: 12 for a path")
    assert "The gateway refused 2 requests" in prose(study, "show", "main", "a0--guided--r1")
    assert "gateway" not in prose(study, "show", "main", "a0--baseline--r1")


def test_a_pilot_has_that_caveat_too(pilot):
    edit_records(pilot, "guided", lambda record: record["sessions"][0].update(refused_requests=REFUSED))
    (message,) = refusals(pilot)
    assert message.startswith("The gateway refused 6 requests of guided")


@pytest.mark.parametrize(
    ("models", "billed", "why"),
    [(["big", "helper"], True, "a further model that one arm used"), (["other"], False, "the models that answered")],
)
def test_a_pilot_says_why_it_leaves_pairs_out_and_bills_a_helper_model(pilot, models, billed, why):
    edit_records(pilot, "baseline", lambda record: record.update(models_reported=["big"]))
    edit_records(pilot, "guided", lambda record: record.update(models_reported=models))
    text = prose(pilot, "summary", "main")
    assert pilot.summary()["pairs"]["incomparable"] == 3
    assert f"leave out 3 pairs whose jobs differ in {why}." in text
    assert ("The bill was" in text, "like the bill" in text, "are current" in text) == (billed, not billed, False)


@pytest.mark.parametrize("losses", [0, 15])
def test_a_stricter_interval_is_explained_within_15_lines(tmp_path, losses):
    def result(job):
        number, treated = int(job.task[1:]), job.variant == "guided"
        return treated if number < 18 else not treated if number < 18 + losses else number % 3 > 0, 0.4

    study = enter(deciding(planned(tmp_path, strata=(100,)), looks=2).seal(), result)
    short = study.command("summary", "main").stdout.partition("\n\nCaveats:\n")[0]
    assert "stricter than 95% because the trial could stop early." in " ".join(short.split())
    assert len(short.splitlines()) <= 15, short
    print(short)
