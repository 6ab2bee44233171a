import copy
import json
import shutil

import pytest
from support.studies import Study, codes, commit_all, git

import twoarm
from twoarm.core.digests import stamped

JOURNAL, SEAL = "runs/main/v1/journal.jsonl", "runs/main/v1/seal.json"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("finished"), ceiling=2.4).seal()
    study.run()
    commit_all(study.folder)
    return study


@pytest.fixture
def clone(finished, tmp_path):
    git(tmp_path, "clone", "--quiet", finished.folder, "clone")
    study = copy.copy(finished)
    study.folder = tmp_path / "clone"
    return study


def faults(study, *flags):
    return [(each["code"], each["file"]) for each in study.json("verify", "main", *flags, exits=1)["findings"]]


def record_file(study, index):
    return f"runs/main/v1/{study.order()[index]['id']}.json"


def edit_json(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


def restamped(document, **changes):
    return stamped({key: value for key, value in document.items() if key != "digest"} | changes)


def rechain(study, entries):
    """As a forger would, with every digest made good."""
    head, lines = json.loads((study.folder / SEAL).read_text())["digest"], []
    for entry in entries:
        entry = restamped(entry, previous=head)
        head = entry["digest"]
        lines.append(json.dumps(entry) + "\n")
    study.write(JOURNAL, "".join(lines))


def test_an_honest_clone_verifies_whatever_its_layout(clone):
    assert not (clone.folder / ".twoarm").exists()
    for name in (SEAL, record_file(clone, 0)):
        edit_json(clone.folder / name, lambda _: None)
    assert clone.json("verify", "main", "--head", clone.summary()["journal_head"])["findings"] == []


def test_edited_inputs_are_deviations_and_no_fault(clone):
    clone.write("agent.sh", "true")
    clone.command("verify", "main")
    assert codes(clone.summary()["deviations"]) == ["inputs_changed"]


@pytest.mark.parametrize("restamp", [False, True])
def test_a_changed_seal(clone, restamp):
    seal = json.loads((clone.folder / SEAL).read_text())
    seal["in_force"]["analysis"]["alpha"] = 0.5
    clone.write(SEAL, json.dumps(restamped(seal) if restamp else seal))
    assert ("seal_changed", SEAL) in faults(clone)
    with pytest.raises(twoarm.Refused):
        clone.summary()


def test_a_removed_seal(clone):
    (clone.folder / SEAL).unlink()
    assert faults(clone) == [("seal_damaged", SEAL)]
    assert codes(clone.refusal("register", "main", "--accept-underpowered")) == ["seal_damaged"]


def test_an_edited_record(clone):
    name = record_file(clone, 2)
    edit_json(
        clone.folder / name, lambda record: record["outcome"].update(completed=not record["outcome"]["completed"])
    )
    assert faults(clone) == [("record_changed", name)]


@pytest.mark.parametrize("content", [b"", b'{"schema": "econ', b"[]", b"\xff\xfe\x00", b"[" * 100_000], ids=len)
def test_a_damaged_record_is_named_and_never_skipped_or_overwritten(clone, content):
    name = record_file(clone, 2)
    (clone.folder / name).write_bytes(content)
    for command in ("summary", "run"):
        assert [finding["file"] for finding in clone.refusal(command, "main")] == [name]
    assert (clone.folder / name).read_bytes() == content


def test_a_removed_record(clone):
    (clone.folder / record_file(clone, 2)).unlink()
    assert faults(clone) == [("record_missing", record_file(clone, 2))]


def test_an_added_record(clone):
    shutil.copy(clone.folder / record_file(clone, 0), clone.folder / record_file(clone, 11))
    assert faults(clone) == [("record_added", record_file(clone, 11))]


def test_swapped_records(clone):
    names = record_file(clone, 0), record_file(clone, 1)
    contents = [(clone.folder / name).read_text() for name in names]
    for name, content in zip(names, reversed(contents), strict=True):
        clone.write(name, content)
    assert faults(clone) == [("record_changed", name) for name in names]


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda lines: lines[2:], "chain_broken"),
        (lambda lines: lines[:4] + lines[6:], "chain_broken"),
        (lambda lines: lines[:2] + lines[4:6] + lines[2:4] + lines[6:], "chain_broken"),
        (lambda lines: [line.replace("250000", "50000") for line in lines], "journal_damaged"),
        (lambda lines: [*lines[:3], "<<<<<<< HEAD\n", *lines[3:]], "journal_damaged"),
    ],
    ids=["head cut", "middle cut", "reordered", "edited", "merge conflict"],
)
def test_a_changed_journal_is_named_and_left_as_it_is(clone, change, code):
    changed = "".join(change((clone.folder / JOURNAL).read_text().splitlines(keepends=True)))
    clone.write(JOURNAL, changed)
    assert faults(clone) == [(code, JOURNAL)]
    assert codes(clone.refusal("run", "main")) == [code]
    assert (clone.folder / JOURNAL).read_text() == changed


def test_a_cut_tail_shows_by_its_records_or_else_against_a_published_head(clone):
    head, last = clone.summary()["journal_head"], record_file(clone, 9)
    rechain(clone, clone.journal()[:-2])
    assert faults(clone) == [("record_added", last)]
    (clone.folder / last).unlink()
    clone.command("verify", "main")
    assert faults(clone, "--head", head) == [("head_mismatch", JOURNAL)]


def test_a_launch_out_of_order(clone):
    entries = clone.journal()
    rechain(clone, entries[2:4] + entries[:2] + entries[4:])
    assert faults(clone) == [("out_of_order", JOURNAL)]


def test_a_launch_past_the_ceiling(clone):
    entries = clone.journal()
    rechain(clone, [*entries, entries[0] | {"job": clone.order()[10]["id"]}])
    assert faults(clone) == [("past_ceiling", JOURNAL)]


def test_spend_hidden_from_the_journal(clone):
    entries = clone.journal()
    entries[1]["charged_microusd"] = 0
    rechain(clone, entries)
    assert faults(clone) == [("cost_mismatch", JOURNAL)]
