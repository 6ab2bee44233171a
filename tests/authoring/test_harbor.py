"""`import harbor`: what is taken from a task folder, and what is refused by name."""

import pytest
import yaml
from support.studies import Study, codes, findings_of

PLAIN = {
    "task.toml": "",
    "instruction.md": "# harbor-canary GUID 1\r\n<!-- Canary -->\r\n\r\nDo it.\r\n# canary stays here\r\n",
    "environment/Dockerfile": "FROM base\n",
    "tests/test.sh": "#!/bin/sh\n",
    "solution/solve.sh": "#!/bin/sh\n",
}
FULL = """
[metadata]
category = "games"
[agent]
timeout_sec = 900.0
user = 1000
[verifier]
timeout_sec = 30
user = "root"
[environment]
docker_image = "example/task:1"
cpus = 2
memory = "2G"
workdir = "/srv"
network_mode = "allowlist"
allowed_hosts = ["mirror.example.org"]
"""


@pytest.fixture
def study(tmp_path):
    return Study.tiny(tmp_path)


def folder(top, changes=()):
    for name, text in (PLAIN | dict(changes)).items():
        if text is not None:
            (top / name).parent.mkdir(parents=True, exist_ok=True)
            (top / name).write_bytes(text.encode())
    return top


def declared(study, name):
    return yaml.safe_load((study.folder / "tasks" / name / "task.yaml").read_text())


def test_folders_of_tasks_arrive_with_their_settings_and_may_be_imported_again(study, tmp_path):
    folder(
        tmp_path / "set/easy/plain", {"task.toml": "[environment]\nallow_internet = false", "solution/solve.sh": None}
    )
    folder(tmp_path / "set/full", {"task.toml": FULL})

    for _ in range(2):
        assert study.json("import", "harbor", tmp_path / "set") == {"tasks": ["plain", "full"], "rejected": []}

    plain, full = declared(study, "plain"), declared(study, "full")
    assert (plain["image"], plain["network"], plain.get("reference")) == ({"build": "./environment"}, "provider", None)
    assert full["harbor"] == {"workdir": "/srv", "user": "1000", "session_timeout_s": 900, "verifier_user": "root"}
    assert (full["image"], full["resources"]) == ("example/task:1", {"cpus": 2, "memory_mb": 2048})
    assert (full["network"], full["verify_timeout_s"], full["category"]) == (["mirror.example.org"], 30, "games")
    assert (study.folder / "tasks/full/instruction.md").read_text() == "Do it.\n# canary stays here\n"
    assert findings_of(study.folder) == []


REFUSED = {
    "a compose file": {"environment/docker-compose.yaml": ""},
    "GPUs": {"task.toml": "[environment]\ngpus = 1"},
    "several steps": {"task.toml": "[[steps]]\nname = 'one'"},
    "MCP servers": {"task.toml": "[[environment.mcp_servers]]\nname = 'one'"},
    "a separate container": {"task.toml": "[verifier]\nenvironment_mode = 'separate'"},
    "another for its verifier": {"task.toml": "[agent]\nnetwork_mode = 'no-network'"},
    "the variable JUDGE_KEY": {"task.toml": "[verifier.env]\nKEY = '${JUDGE_KEY}'"},
    "task.toml cannot be read": {"task.toml": "[environment"},
    "$.environment.cpus": {"task.toml": "[environment]\ncpus = 'many'"},
    "is no host": {"task.toml": "[environment]\nnetwork_mode = 'allowlist'\nallowed_hosts = ['10.0.0.0/8']"},
    "no tests/test.sh": {"tests/test.sh": None},
    "neither environment/Dockerfile": {"environment/Dockerfile": None},
    "instruction.md is empty": {"instruction.md": "<!-- canary -->"},
    "is a git repository": {"environment/app/.git/HEAD": ""},
}


def test_what_is_not_supported_is_named_and_leaves_nothing_behind(study, tmp_path):
    paths = [folder(tmp_path / f"set/task{number}", changes) for number, changes in enumerate(REFUSED.values())]
    paths += [folder(tmp_path / "set/a0"), folder(tmp_path / "set/two--dashes")]

    answer = study.json("import", "harbor", *paths, exits=1)

    assert [each["path"] for each in answer["rejected"]] == list(map(str, paths))
    for rejected, reason in zip(answer["rejected"], [*REFUSED, "another task named a0", "no safe id"], strict=True):
        assert reason in rejected["reason"]
    assert sorted(path.name for path in (study.folder / "tasks").iterdir()) == ["a0", "a1"]


def test_a_path_with_no_task_is_refused(study, tmp_path):
    assert codes(study.refusal("import", "harbor", tmp_path / "absent")) == ["missing_file"]
    assert codes(study.refusal("import", "harbor", study.probe)) == ["no_tasks"]


def test_what_a_harborignore_names_is_left_out(study, tmp_path):
    rules = {"tests/.harborignore": "*.log\n/cache/\n", "tests/data/.harborignore": "!kept.log\n", ".harborignore": "*"}
    names = "tests/a.log", "tests/cache/a", "tests/data/kept.log", "tests/data/b.log", "tests/data/cache/a"
    task = folder(tmp_path / "set/some", rules | dict.fromkeys((*names, "solution/a.log"), ""))
    study.json("import", "harbor", task)
    copy = study.folder / "tasks/some"
    assert {path.relative_to(copy).as_posix() for path in copy.glob("[st]*/**/*") if path.is_file()} == {
        *("tests/test.sh", "tests/data/kept.log", "tests/data/cache/a", "solution/solve.sh", "solution/a.log")
    }
