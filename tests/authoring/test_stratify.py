import re
import subprocess

import pytest
import yaml
from authoring.histories import add_task, contents, declared, document, refusal, twoarm, write
from hypothesis import given, settings
from hypothesis import strategies as st

from twoarm.authoring.declarations import KeyComment, edit_declaration
from twoarm.authoring.tasks.strata import SizeBand, sample_of, strata_of, thirds
from twoarm.core.errors import Refused
from twoarm.study.patches import size_of

STRATA = [{"id": "small", "tasks": ["a", "007", "no"]}, {"id": "large", "tasks": ["b"]}]


@pytest.fixture
def twelve(study):
    for size in range(1, 13):
        add_task(study, f"t{size:02}", lines=size)
    return study


def strata_in(study):
    return declared(study / "suites/main.yaml")["registration"]["strata"]


def test_one_stratum_is_not_called_thirds(study):
    add_task(study, "only", lines=3)
    assert "by the lines that their known fixes change:" in twoarm(study, "stratify").stdout


def test_thirds_and_given_cut_offs(twelve):
    before = contents(twelve)
    result = document(twelve, "stratify")
    assert result["cuts"] == [4, 8]
    assert result["strata"][1] == {"id": "medium", "tasks": ["t05", "t06", "t07", "t08"]}
    assert document(twelve, "stratify", "t01", "t02", "t12", "--cuts", "1, 11")["strata"] == [
        {"id": "small", "tasks": ["t01"]},
        {"id": "medium", "tasks": ["t02"]},
        {"id": "large", "tasks": ["t12"]},
    ]
    assert contents(twelve) == before


def test_into_fills_the_trial_and_the_empty_pilot_and_keeps_every_comment(twelve):
    # What stratify chooses, it writes into a comment too.
    comment = re.compile(r"# `stratify` chooses|#.*")
    comments = {path: comment.findall(path.read_text()) for path in twelve.glob("suites/*")}
    printed = " ".join(twoarm(twelve, "stratify", "--into", "main").stdout.split())
    assert "--accept-underpowered" in printed
    assert "40 jobs, $80.00 if every session reaches its cap. It has no ceiling" in printed
    assert printed.endswith("Next: twoarm run pilot --ceiling 80")
    assert [len(stratum["tasks"]) for stratum in strata_in(twelve)] == [4, 4, 4]
    assert len(declared(twelve / "suites/pilot.yaml")["tasks"]) == 10
    for path, before in comments.items():
        assert comment.findall(path.read_text()) == before


def test_written_cut_offs_hold_for_later_tasks_until_others_are_given(twelve):
    twoarm(twelve, "stratify", "--into", "main")
    pilot = (twelve / "suites/pilot.yaml").read_bytes()
    for size in range(20, 26):
        add_task(twelve, f"t{size}", lines=size)
    assert document(twelve, "stratify", "--into", "main")["cuts"] == [4, 8]
    assert [len(stratum["tasks"]) for stratum in strata_in(twelve)] == [4, 4, 10]
    twoarm(twelve, "stratify", "--into", "main", "--cuts", "12")
    assert "\n  cuts: [12] # between" in (twelve / "suites/main.yaml").read_text()
    assert (twelve / "suites/pilot.yaml").read_bytes() == pilot


def test_the_cut_off_of_an_empty_stratum_is_remembered_and_not_registered(twelve):
    twoarm(twelve, "stratify", "--into", "main", "--cuts", "6,50")
    assert declared(twelve / "suites/main.yaml")["registration"]["cuts"] == [6]
    add_task(twelve, "huge", lines=51)
    twoarm(twelve, "stratify", "--into", "main")
    assert declared(twelve / "suites/main.yaml")["registration"]["cuts"] == [6, 50]
    assert "Cut-offs" not in (twelve / "suites/main.yaml").read_text()
    assert document(twelve, "check")["findings"] == []


@pytest.mark.parametrize(
    ("cuts", "code", "said"),
    [
        (
            "[3, 8]",
            "wrong_stratum",
            "'t04' changes 4 lines, and the stratum 'small' is for up to 3. Move it",
        ),
        ("[4, 9]", "wrong_stratum", "'t09' changes 9 lines, and the stratum 'large' is for over 9."),
        ("[4]", "invalid_strata", "needs 2 numbers"),
    ],
)
def test_registered_cut_offs_are_held_against_the_strata(twelve, cuts, code, said):
    twoarm(twelve, "stratify", "--into", "main")
    suite = twelve / "suites/main.yaml"
    suite.write_text(suite.read_text().replace("cuts: [4, 8]", f"cuts: {cuts}"))
    (finding,) = document(twelve, "check", exit_code=2)["findings"]
    assert (finding["code"], said in finding["message"]) == (code, True)


def test_a_batch_is_as_large_as_its_members_and_a_harbor_task_has_no_size(twelve):
    add_task(twelve, "other", lines=2, fixture="../t12/fixture")
    batch = {"schema": "economics-task/v1", "id": "both", "batch": [{"task": "t12"}, {"task": "other"}]}
    write(twelve, {"tasks/both/task.yaml": yaml.safe_dump(batch)})
    add_task(twelve, "boxed", harbor={"workdir": "/app"}, image="busybox", fixture=None)
    result = document(twelve, "stratify", "--into", "main")
    assert (result["lines"]["both"], result["lines"]["boxed"]) == (14, None)
    assert strata_in(twelve)[-1] == {"id": "unsized", "tasks": ["boxed"]}
    assert declared(twelve / "suites/main.yaml")["registration"]["cuts"] == []
    assert "unknown" in twoarm(twelve, "stratify", "boxed").stdout


def test_hold_out_keeps_the_pilots_tasks_from_the_trial(twelve):
    assert refusal(twelve, "stratify", "--into", "main", "--hold-out", "--sample", "12")["code"] == "no_tasks"
    twoarm(twelve, "stratify", "--into", "main", "--hold-out", "--sample", "3")
    assert sorted(declared(twelve / "suites/pilot.yaml")["tasks"]) == ["t03", "t07", "t11"]
    trial = [task for stratum in strata_in(twelve) for task in stratum["tasks"]]
    assert trial == ["t01", "t02", "t04", "t05", "t06", "t08", "t09", "t10", "t12"]


def test_a_trial_too_small_for_any_verdict_is_named_at_once(twelve):
    assert "[cannot_reject]" in twoarm(twelve, "stratify", "t01", "t02", "--into", "main").stdout


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["--cuts", "50,10"], "invalid_value"),
        (["--cuts", "ten"], "invalid_value"),
        (["--into", "pilot", "--into", "mian"], "unknown_suite"),
        (["t1"], "unknown_task"),
        (["--into", "main"], "no_reference"),
    ],
)
def test_a_refusal_changes_no_file(twelve, arguments, code):
    add_task(twelve, "unproved", reference=None)
    before = contents(twelve)
    assert refusal(twelve, "stratify", *arguments)["code"] == code
    assert contents(twelve) == before


@pytest.mark.parametrize(
    "text",
    [
        "registration:\n  strata: [] # one\n  # two\n  mde: 1 # three\n",
        "registration:\n  strata:\n  # one\n  mde: 1\n",
        "registration:\n  strata:\n  - id: x # one\n    # two\n    tasks:\n    - '# not one' # three\n\n"
        "  # four\n  mde: 1",
        "registration:\n    mde: 1\n    strata: # one\n        - {id: x, tasks: [y, # two\n           z]}",
        "registration: {strata: [], mde: 1} # one\n",
        '{"registration": {\n  "mde": 1,\n  "strata": [{"id": "x"}]\n}}\n',
        "---\nregistration:\n  mde: 1 # één\n",
        "registration: {mde: 1}\n",
    ],
)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_suite_keeps_its_comments_and_encoding_however_it_is_laid_out(tmp_path, text, encoding, newline):
    path = tmp_path / "suite.yaml"
    path.write_text(text, encoding=encoding, newline=newline)
    keys = "registration", "strata"
    edit = {keys: [SizeBand(**each) for each in STRATA]}, KeyComment(keys, "new", re.compile(" *# new\n"))
    edit_declaration(path, path.name, *edit)
    once = path.read_bytes()
    edited = once.decode(encoding)
    assert yaml.safe_load(edited) == {"registration": {"mde": 1, "strata": STRATA}}
    assert re.findall(r"# (?!new)\w+(?=\r?$)", edited, re.M) == re.findall(r"# \w+$", text, re.M)
    assert edited.count(newline) == edited.count("\n")
    assert once == edited.encode(encoding)
    edit_declaration(path, path.name, *edit)
    assert path.read_bytes() == once


@pytest.mark.parametrize("text", ["old: &a [x]\ntasks: *a\n", "tasks: &a [x]\nold: *a\n"])
def test_an_alias_of_the_old_value_keeps_it(tmp_path, text):
    write(tmp_path, {"suite.yaml": text})
    edit_declaration(tmp_path / "suite.yaml", "suite.yaml", {("tasks",): ["a"]})
    assert declared(tmp_path / "suite.yaml") == {"old": ["x"], "tasks": ["a"]}


@pytest.mark.parametrize("text", ["plan: &a {tasks: [x]}\nold: *a\n", "plan: {tasks: [x], tasks: [y]}\n"])
def test_an_edit_that_would_change_more_is_refused(tmp_path, text):
    write(tmp_path, {"suite.yaml": text})
    with pytest.raises(Refused, match="cannot_edit"):
        edit_declaration(tmp_path / "suite.yaml", "suite.yaml", {("plan", "tasks"): ["a"]})
    assert contents(tmp_path) == {"suite.yaml": text.encode()}


@given(st.lists(st.integers(0, 30), min_size=1, max_size=40), st.integers(1, 12))
def test_strata_and_samples_for_any_sizes(numbers, most):
    sizes = {f"t{index}": size for index, size in enumerate(numbers)}
    low, high = thirds(numbers)
    strata = {stratum.id: stratum.tasks for stratum in strata_of(sizes, [low, high])}
    assert low < high
    assert sorted(task for tasks in strata.values() for task in tasks) == sorted(sizes)
    for task, size in sizes.items():
        assert task in strata["small" if size <= low else "medium" if size <= high else "large"]
    if len(set(numbers)) == len(numbers):
        assert all(abs(len(tasks) - len(numbers) / 3) < 1 for tasks in strata.values())
    assert len(set(sample_of(sizes, most))) == min(most, len(sizes))


LINES = st.lists(st.sampled_from(["", "a", "-- a/x", "++ b/x", "@@ -1 +1 @@", "\\ odd", "b\r", "\f"]), max_size=14)


@settings(max_examples=60)
@given(LINES, LINES)
def test_a_patchs_size_agrees_with_git(tmp_path_factory, old, new):
    folder = tmp_path_factory.getbasetemp()
    write(folder, {"old": "\n".join(old), "new": "\n".join(new)})
    patch, counts = (
        subprocess.run(["git", "diff", "--no-index", form, "old", "new"], cwd=folder, capture_output=True).stdout
        for form in ("--patch", "--numstat")
    )
    assert size_of(patch + patch) == 2 * sum(map(int, counts.split()[:2]))


def test_tasks_that_a_pilot_has_run_stay_in_it_and_out_of_the_trial(twelve):
    write(twelve, {"runs/pilot/t01--guided--r1.json": "", "runs/pilot/earlier/m1-v1/t02--guided--r2.json": ""})
    twoarm(twelve, "stratify", "--into", "main", "--into", "pilot", "--hold-out", "--sample", "1")
    assert declared(twelve / "suites/pilot.yaml")["tasks"] == ["t01", "t02"]
    assert [task for stratum in strata_in(twelve) for task in stratum["tasks"]] == [f"t{n:02}" for n in range(3, 13)]


@pytest.mark.parametrize(("suite", "block"), [("main", "{}"), ("other", "yes")])
def test_a_half_written_registration_does_not_stop_it(twelve, suite, block):
    head = (twelve / "suites/main.yaml").read_text().partition("registration:")[0]
    write(twelve, {f"suites/{suite}.yaml": f"{head}registration: {block}\n"})
    twoarm(twelve, "stratify", "--into", "main")
    assert len(strata_in(twelve)) == 3


def left_open(study, tasks, repetitions=None):
    for number in range(tasks):
        add_task(study, f"t{number:03}", lines=1 + number % 9)
    path = study / "suites/main.yaml"
    if repetitions:
        path.write_text(re.sub(r"repetitions: .*", f"repetitions: {repetitions}", path.read_text()))
    return path


def chosen(study):
    twoarm(study, "stratify", "--into", "main")
    stopping = declared(study / "suites/main.yaml")["registration"]["stopping"]
    return stopping["repetitions"], stopping["interim_analysis"]


def test_many_tasks_run_once_with_looks_and_are_chosen_for_again_when_the_plan_changes(study):
    path = left_open(study, 300)
    assert chosen(study) == chosen(study) == (1, {"looks": 5})
    path.write_text(path.read_text().replace("repetitions: 1", "repetitions: 2"))
    assert chosen(study) == (2, {"looks": 2})
    path.write_text(path.read_text().replace("interim_analysis: {looks: 2}", "interim_analysis: none"))
    assert chosen(study) == (2, "none")


@pytest.mark.parametrize(
    ("tasks", "settings", "size"), [(40, {}, (3, "none")), (300, {"repetitions": 3}, (3, {"looks": 3}))]
)
def test_few_tasks_are_repeated_and_repetitions_that_were_given_stay(study, tasks, settings, size):
    left_open(study, tasks, **settings)
    assert chosen(study) == size


def test_a_trial_that_is_likely_to_stay_undecided_is_sent_to_power(twelve):
    twoarm(twelve, "stratify", "--into", "main")
    assert twoarm(twelve, "stratify", "--into", "main").stdout.endswith("Next: twoarm power main\n")
