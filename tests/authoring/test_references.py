from types import SimpleNamespace

from authoring.histories import add_task, contents, declared, document, refusal, twoarm, without_sandbox, write

from twoarm.authoring.tasks import references as proofs
from twoarm.authoring.tasks.references import ReferencesRequest, prove_references


def test_each_fault_is_told_apart_with_its_output(study, tmp_path):
    # With no sandbox, a test can leave a mark for its next run.
    without_sandbox(study)
    add_task(study, "ok")
    add_task(study, "already_passes", verify="echo nothing is checked")
    add_task(study, "does_not_apply", patch="--- a/README\n+++ b/README\n@@ -1 +1 @@\n-Goodbye\n+Hello again\n")
    add_task(study, "reference_fails", verify="echo expected 43; grep 43 answer")
    add_task(study, "timeout", verify="grep 42 answer && sleep 60", verify_timeout_s=1)
    add_task(study, "flaky", verify=f"grep 42 answer && mkdir '{tmp_path}/mark'")
    add_task(study, "setup_failed", prepare=["echo no compiler; false"])
    add_task(study, "no_reference", reference=None)
    tasks = {task["id"]: task for task in document(study, "references", "--jobs", "3", exit_code=1)["tasks"]}
    assert len(tasks) == len({task["reason"] for task in tasks.values()}) == 8
    assert all(task["code"] == name and task["ok"] == (name == "ok") for name, task in tasks.items())
    assert "no compiler" in tasks["setup_failed"]["output"]
    printed = twoarm(study, "references", "ok", "reference_fails", exit_code=1).stdout
    assert "    expected 43\n" in printed
    assert printed.endswith("twoarm references reference_fails\n")
    assert "1 of 1 task proved" in twoarm(study, "references", "ok").stdout


def test_a_hang_may_be_the_bug_and_a_command_that_always_hangs_is_not_repeated(study, tmp_path, monkeypatch):
    without_sandbox(study)
    add_task(study, "mended", verify="grep 42 answer || sleep 60", verify_timeout_s=1)
    add_task(study, "watching", verify=f"printf x >> '{tmp_path}/runs'; sleep 60", verify_timeout_s=1)
    monkeypatch.setattr(proofs, "SLOW_S", 0.5)
    monkeypatch.setattr(proofs, "_SHOW_EVERY_S", 0.02)
    notes, shown = [], set()
    listener = SimpleNamespace(note=notes.append, progress=lambda *_, flying: shown.update(flying))
    proved = prove_references(study, ReferencesRequest(jobs=2), listener)
    assert [task.code for task in proved.tasks] == ["ok", "timeout"]
    assert (tmp_path / "runs").read_text() == "xx"
    assert {"watching: tests at the start", "watching: tests with the reference"} <= shown
    assert any(note.startswith("Slow: watching") and "watch mode" in note for note in notes)


def test_record_lists_a_tasks_tests_once(study):
    add_task(study, "vat", verify="python -m unittest tests/test_vat.py")
    task = study / "tasks/vat"
    tests = "import os, unittest\nclass T(unittest.TestCase):\n  def test_new(self): open('answer').close()\n"
    write(task, {"hidden/test_vat.py": f"{tests}  def test_broken(self): 1 / 0\n"})
    assert document(study, "references", exit_code=1)["tasks"][0]["code"] == "reference_fails"
    assert "Wrote tests.json for 1 task" in twoarm(study, "references", "--record").stdout
    assert declared(task / "task.yaml")["tests"] == "./tests.json"
    assert [name.rpartition("test_")[2] for name in declared(task / "tests.json")["fail_to_pass"]] == ["new"]
    before = contents(task)
    assert document(study, "references", "--record")["tasks"][0]["recorded"] is False
    assert contents(task) == before


def test_tasks_see_what_the_suites_expose(study, tmp_path):
    write(tmp_path, {"toolchain/compiler": "42\n"})
    suite = study / "suites/main.yaml"
    suite.write_text(suite.read_text().replace("expose: []", "expose: [../../toolchain]"))
    add_task(study, "built", verify=f"cmp answer '{tmp_path}/toolchain/compiler'")
    assert document(study, "references")["tasks"][0]["ok"]


def test_no_task_proves_nothing(study):
    assert document(study, "references", exit_code=1) == {"tasks": []}
    assert refusal(study, "references", "vat")["code"] == "unknown_task"
