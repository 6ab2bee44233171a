"""Tasks joined in one workspace."""

import pytest
import yaml
from job.runners import UNITTEST, patch
from support.studies import Study, codes, findings_of

# `c` builds on `a`, so its reference applies only after that one.
WORK = {"a": ("a.txt", "\n", "a\n"), "b": ("b.txt", "\n", "b\n"), "c": ("a.txt", "a\n", "a\nc\n")}
BATCH = [{"task": "c", "after": ["a"]}, {"task": "b"}, {"task": "a"}]
AGENT = """spend 0.1; echo "$task"
case "$task $ARM" in 'b baseline') ;; c*) echo c >> a.txt;; *) echo $task > $task.txt;; esac"""
TEST = """import unittest
class T(unittest.TestCase):
    def test_{name}(self): self.assertIn("{name}", open("{file}").read().split())
"""


def batched(top, batch=BATCH, own=None, **members):
    study = Study.tiny(top, AGENT)
    for name, (file, before, after) in WORK.items():
        task = {"schema": "economics-task/v1", "id": name, "fixture": "fixture", "sessions": [{"text": f"{name}\n"}]}
        task |= {"verify": f"{UNITTEST} discover -s tests", "acceptance": "./hidden", "reference": "./fix.patch"}
        study.write(f"tasks/{name}/task.yaml", yaml.safe_dump(task | members.get(name, {})))
        study.write(f"tasks/{name}/hidden/test_hidden.py", TEST.format(name=name, file=file))
        study.write(f"tasks/{name}/fix.patch", patch(file, before, after))
        study.write(f"fixture/{file}", "\n")
    study.registration["acceptance"]["gates"] = ["acceptance_tests", "tests_kept"]
    study.save()
    for name in study.task_ids:
        task = {"schema": "economics-task/v1", "id": name, "batch": batch} | (own or {})
        study.write(f"tasks/{name}/task.yaml", yaml.safe_dump(task))
    return study


def test_a_batch_is_proved_and_runs_and_a_failed_member_is_named(tmp_path):
    study = batched(tmp_path, a={"setup": "./plant.patch"}, b={"setup": "./plant.patch"})
    for name in "ab":
        study.write(f"fixture/{name}.txt", f"{name}\n")
        study.write(f"tasks/{name}/plant.patch", patch(f"{name}.txt", f"{name}\n", "\n"))
    assert study.json("register", "main", "--accept-underpowered")["proved_tasks"] == 2
    study.write("tasks/b/task.yaml", (before := (study.folder / "tasks/b/task.yaml").read_text()) + "protected: []\n")
    assert codes(study.refusal("run", "main")) == ["seal_mismatch"]
    study.write("tasks/b/task.yaml", before)
    primary = study.run()["primary"]
    assert (primary["control"], primary["treatment"], study.journal()[0]["cap_microusd"]) == (0, 1, 3_000_000)
    assert [task for task, _ in study.launches()] == ["b", "a", "c"] * 4
    record = study.records()["a0--baseline--r1"]
    assert record["outcome"]["checks"][0]["detail"] == "b: exit 1; 0 of 1 test passed; failed: test_hidden.T.test_b"
    assert record["tests"] == {"passed": 2, "required": 3, "failed": ["test_hidden.T.test_b"]}


def test_a_test_that_one_member_brings_up_to_date_holds_for_the_others(tmp_path):
    study = batched(tmp_path, [{"task": "a"}, {"task": "b", "after": ["a"]}])
    study.write("fixture/tests/test_old.py", TEST.format(name="a", file="a.txt").replace("assertIn", "assertNotIn"))
    study.write("tasks/a/hidden/test_old.py", TEST.format(name="a", file="a.txt"))
    assert study.json("register", "main", "--accept-underpowered")["proved_tasks"] == 2


def test_references_that_do_not_go_together_are_found_by_the_proof(tmp_path):
    study = batched(tmp_path, [{"task": "c"}, {"task": "a"}])
    assert (
        "the reference of c does not apply" in study.refusal("register", "main", "--accept-underpowered")[0]["message"]
    )


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"batch": [{"task": "a"}, {"task": "bb"}]}, "There is no tasks/bb/task.yaml. Did you mean 'b'?"),
        ({"batch": [{"task": "a", "after": ["b"]}, {"task": "b", "after": ["a"]}]}, "wait for each other"),
        ({"batch": [{"task": "a", "after": ["a"]}, {"task": "b"}]}, "a after a"),
        ({"batch": [{"task": "a", "after": ["c"]}, {"task": "b"}]}, "'c' is not in this batch"),
        ({"batch": [{"task": "a"}, {"task": "a"}]}, "'a'"),
        ({"batch": [{"task": "a"}, {"task": "a0"}]}, "'a0' is itself a batch"),
        ({"batch": []}, "batch is empty"),
        ({"b": {"fixture": "hidden"}}, "differ in fixture"),
        ({"own": {"acceptance": "hidden"}}, "takes `acceptance` from its members"),
    ],
)
def test_a_batch_that_cannot_be_joined_is_refused(tmp_path, changes, said):
    findings = findings_of(batched(tmp_path, **changes).folder)
    assert (codes(findings), said in findings[0]["message"]) == (["invalid_batch"], True), findings


def test_a_members_fault_is_the_suites_too(tmp_path):
    findings = batched(tmp_path, b={"acceptance": "./absent"}).refusal("run", "main", "--dry-run")
    assert ("missing_file", "tasks/b/task.yaml") in [(each["code"], each["file"]) for each in findings]
