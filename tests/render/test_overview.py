import shutil

import pytest
import yaml
from support.studies import Study, findings_of

import twoarm


def list_protocols(study, *entries):
    protocols = [dict(zip(("id", "suite", "registration_digest"), entry, strict=True)) for entry in entries]
    study.write(
        "protocols.yaml", yaml.safe_dump({"schema": "twoarm-protocols/v1", "protocols": protocols}, sort_keys=False)
    )


def digest_of(study):
    return twoarm.load(study.folder)["suites"][0]["registration_digest"]


def text_of(study):
    return " ".join(study.command("summary").stdout.split())


def test_a_protocol_follows_its_suite_and_changes_no_seal(tmp_path):
    study = Study.tiny(tmp_path)
    assert [each["protocol"] for each in twoarm.summarise(study.folder)] == [None]
    list_protocols(study, first := ("first", "main", digest_of(study).removeprefix("sha256:").upper()))
    assert "first (suite main): not sealed" in text_of(study)
    before = study.seal().run()
    study.write("suites/next.yaml", yaml.safe_dump(study.suite | {"id": "next"}))
    list_protocols(study, first, ("second", "next", first[2]))
    assert study.json("summary", "main") == before
    assert "first (suite main): complete; favourable - second (suite next): not sealed" in text_of(study)
    states = [(each["protocol"], each["protocol_state"]) for each in study.json("summary")]
    assert (states, findings_of(study.folder)) == ([("first", "complete"), ("second", "not_sealed")], [])
    (study.folder / "suites/main.yaml").unlink()
    assert findings_of(study.folder) == []


def test_a_protocol_names_what_its_earlier_versions_found(tmp_path):
    study = Study.tiny(tmp_path)
    list_protocols(study, ("first", "main", digest_of(study)))
    study.seal().run()
    study.suite["version"] = 2
    study.seal()
    assert "first (suite main): not started (version 2; before it, version 1: complete, favourable)" in text_of(study)


def test_an_edited_registration_is_not_the_protocol(tmp_path):
    study = Study.tiny(tmp_path)
    list_protocols(study, ("first", "main", digest_of(study)))
    study.registration["run_order"]["seed"] += 1
    (finding,) = study.save().refusal("check")
    assert (finding["code"], finding["file"], finding["line"]) == ("protocol_mismatch", "protocols.yaml", 5)
    assert study.json("summary")[0]["protocol_state"] == "mismatch"
    assert "has no registration" in study.unregistered().refusal("check")[0]["message"]


@pytest.mark.parametrize(
    ("entries", "told"),
    [
        (lambda digest: [("a", "mian", digest)], "Did you mean 'main'?"),
        (lambda digest: [("a", "main", digest), ("b", "main", digest)], "listed twice"),
        (lambda digest: [("a", "main", digest[:20])], "is no digest"),
    ],
)
def test_a_faulty_list_is_refused_but_hides_no_result(tmp_path, entries, told):
    study = Study.tiny(tmp_path)
    list_protocols(study, *entries(digest_of(study)))
    assert told in study.refusal("check")[0]["message"]
    assert told in text_of(study)
    assert "Suite main, version 1" in text_of(study)


def test_the_total_has_pilots_earlier_versions_and_suites_that_are_gone(tmp_path):
    study = Study.tiny(tmp_path).seal()
    study.run()
    study.unregistered()
    for version in (2, 3):
        study.suite["version"] = version
        study.save().run("--ceiling", "10")
    study.suite["id"] = "gone"
    declared = study.write("suites/gone.yaml", yaml.safe_dump(study.suite))
    study.json("run", "gone")
    declared.unlink()
    total = f"The study was charged ${0.25 * len(study.launches()):.2f} in all"
    assert (len(study.launches()), total in text_of(study)) == (16, True)
    assert "main version 1 $1.00 main version 2 (no registration) $1.00" in text_of(study)
    # Records with no journal, as another tool leaves them, count once too.
    for journal in study.folder.glob("runs/*/journal-*"):
        journal.unlink()
    assert total in text_of(study)
    shutil.copy(study.folder / "methodology.yaml", study.folder / "runs/main/v1/journal.jsonl")
    assert "It may be more, since not all can be read of main version 1." in text_of(study)
