import re

import pytest
from explaining.trials import ARMS, FAILING_TEST, INERT, STEPS
from support.studies import Study, codes, in_process

from twoarm.analysis.jobs import jobs_named
from twoarm.core.errors import Refused
from twoarm.trial.order import declared_order

ORDER = declared_order(["vat", "vat-rates", "Sum"], 10, ["old", "old-2", "new"])


def test_a_job_reads_as_a_conversation_and_raw_gives_the_rest(trial):
    shown = trial.command("show", "main", "a0--guided--r1").stdout
    conversation = """
  skill   checklist
  reads   answer.txt
  > reads tests/visible.sh
  runs    pytest -q
          | 1 failed
  edits   answer.txt
  runs    pytest -q
          | 2 passed (quokka)
  says    Done.
"""
    assert conversation in shown
    assert "+right" in shown
    assert "6 tool calls, 2 commands, 2 files read, 2 test runs, 2 lines changed." in shown
    assert "raw output" not in shown
    raw = trial.command("show", "main", "a0--guided--r1", "--raw").stdout
    assert "session-1.err.log:\nraw output" in raw
    assert "quokka" not in raw


def test_a_failed_job_names_its_tests_and_its_text_stays_text(trial):
    shown = trial.command("show", "main", "a0--b--r1").stdout
    assert f"1 of 2 required tests passed. Not passed:\n  {FAILING_TEST}\n" in shown
    assert f"  runs    pytest {INERT}\n          | 1 failed {INERT}\n          FAILED\n" in shown
    assert "expected right, found:" in shown
    assert shown.count(FAILING_TEST) == 1
    assert not {"\x1b", "\u202e"} & {*shown, *trial.command("show", "main", "a0--b--r1", "--raw").stdout}


def test_an_agent_with_no_steps_shows_its_output(trial):
    assert "session-1.log:\n  no steps, only words" in trial.command("show", "main", "a0--terse--r1").stdout


def test_damaged_steps_and_a_batchs_logs_are_shown_for_what_they_are(trial, clone):
    folder = clone.folder / trial.json("show", "main", "a0--baseline--r1")["folder"]
    folder.mkdir(parents=True)
    (folder / "steps-1.jsonl").write_bytes(b'{"kind": "skill", "text": "first"}\n' * 3 + b'\xff[\n{"kind": "mess')
    for name in ("gate-acceptance_tests-one.log", "gate-acceptance_tests-two.log", "gate-visible_tests.log"):
        (folder / name).write_text("output\n")
    shown = clone.command("show", "main", "a0--baseline--r1").stdout
    assert "  skill   first\n          [3 times]\n  [some steps were not kept]\n" in shown
    assert re.findall(r"gate-.*log", shown) == ["gate-acceptance_tests-one.log", "gate-acceptance_tests-two.log"]


def test_the_released_keys_stay_beside_the_steps(trial):
    shown = trial.json("show", "main", "a0--guided--r1")
    assert shown.keys() > {"suite", "version", "job", "status", "record", "void_attempts", "folder", "diff"}
    assert shown["record"] == trial.records()["a0--guided--r1"]
    assert shown["transcripts"]["session-1.err.log"] == "raw output\n"
    assert [step["text"] for step in shown["sessions"][0]["steps"]] == [step["text"] for step in STEPS["guided"]]


def test_a_suite_and_a_task_are_listed(trial):
    assert len(trial.json("show", "main")["jobs"]) == 18
    jobs = trial.json("show", "main", "a2")["jobs"]
    assert [job["id"] for job in jobs] == [f"a2--{arm}--r{number}" for number in (1, 2) for arm in ARMS]
    assert [job["accepted"] for job in jobs] == [True, True, True, True, False, True]
    lines = trial.command("show", "main", "a2--g").stdout.splitlines()
    assert lines[2].split()[:5] == ["a2--guided--r2", "not", "accepted", "no", "$0.50"]


def test_a_clone_says_what_it_lacks(clone):
    shown = clone.command("show", "main", "a0--baseline--r1").stdout
    assert FAILING_TEST in shown
    assert shown.endswith("Its transcripts and diff are not in this copy of the study.\n")


def test_a_blinded_trial_lists_only_what_has_run_and_shows_only_a_void(tmp_path):
    agent = """echo '{"kind": "message", "text": "no answer"}' > "$TWOARM_STEPS_FILE"
    once first || { spend 0; exit 75; }; spend 0.1; solve"""
    study = Study.tiny(tmp_path, agent).seal()
    done, void, *_ = (job["id"] for job in study.order())
    study.run(exits=3)
    jobs = {job["id"]: job for job in study.json("show", "main")["jobs"]}
    assert (jobs[done]["status"], jobs[done]["accepted"], jobs[done]["values"]) == ("recorded", None, {})
    assert "says    no answer" in study.command("show", "main", void).stdout
    for command in (["show", "main", done], ["explain", "main"], ["view", "main", "--out", tmp_path / "jobs.html"]):
        assert codes(study.refusal(*command)) == ["blinded"]
    assert not (tmp_path / "jobs.html").exists()


@pytest.mark.parametrize(
    ("name", "first", "count"),
    [
        ("vat--old--r1", "vat--old--r1", 1),
        ("vat-r--n--r10", "vat-rates--new--r10", 1),
        ("vat--old-2", "vat--old-2--r1", 10),
        ("vat--o--r1", "vat--old--r1", 2),
        ("vat", "vat--old--r1", 30),
        ("vat--new-", "vat--new--r1", 10),
        ("s", "Sum--old--r1", 30),
    ],
)
def test_a_unique_start_of_each_part_is_enough(name, first, count):
    jobs = jobs_named(name, ORDER)
    assert (jobs[0].id, len(jobs)) == (first, count)


def test_every_whole_name_means_itself():
    assert [jobs_named(job.id, ORDER) for job in ORDER] == [[job] for job in ORDER]


@pytest.mark.parametrize(
    ("name", "told"),
    [("v", "could be vat, vat-rates"), ("vta", "Did you mean 'vat'?"), ("vat--old--r1--x", "'vat--old--r1'?")],
)
def test_other_names_are_refused_with_those_that_are_near(name, told):
    with pytest.raises(Refused) as refused:
        jobs_named(name, ORDER)
    assert told in str(refused.value)


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("show main a", ["a0", "a1", "a2"]),
        ("show main a1--g", ["a1--guided--r1", "a1--guided--r2"]),
        ("explain main a1", ["a1"]),
        ("show nothing a", []),
    ],
)
def test_the_shell_completes_tasks_and_jobs(trial, words, offered):
    line = f"twoarm -C {trial.folder} {words}"
    done = in_process(env={"_TWOARM_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": "5"})
    assert [each.removeprefix("plain,") for each in done.stdout.split()] == offered
