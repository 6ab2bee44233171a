"""Harbor's tasks, imported and run in real containers."""

import pytest
import yaml
from agents import trials
from sandbox.studies import Enclosed
from support.engine import BASE

REWARDS = "if {}; then echo 1; else echo 0; fi > /logs/verifier/reward.txt\nexit 3\n"


def harbor_task(folder, *, test, solve, dockerfile="", toml=""):
    files = {
        "instruction.md": "<!-- canary GUID -->\n\nCorrect the answer.\n",
        "task.toml": toml,
        "environment/Dockerfile": f"FROM {BASE}\nWORKDIR /app\nRUN echo 41 > answer\n{dockerfile}\n",
        "tests/test.sh": f"#!/bin/sh\n{test}",
        "solution/solve.sh": f"#!/bin/sh\n{solve}\n",
    }
    trials.write(folder, files)


def test_a_registered_trial_with_claude_code_and_a_closed_network(tmp_path, engine):
    if reason := trials.unavailable():
        pytest.skip(reason)
    trial, names = trials.Trial(tmp_path), ["first", "second"]
    trial.environment["PATH"] = f"{engine.programs}:{trial.environment['PATH']}"
    registration = trials.registration(names, 50) | {"analysis": {"test": "sign_flip", "alpha": 0.5}}
    files = {"CLAUDE.md": "The answer is in the margin.\n"}
    trial.declare(
        trials.CLAUDE, files=files, sandbox="docker", network="provider", tasks=names, registration=registration
    )
    for name, user in zip(names, ("", "[agent]\nuser = 'agent'\n"), strict=True):
        harbor_task(
            tmp_path / "set" / name, test=REWARDS.format("grep -qx 42 answer"), solve="echo 42 > answer", toml=user
        )
    fetching = {"shell": "wget -Y on -qO- http://localhost:8401/fix; id -un"}
    trial.script = [{"when": ["in the margin"], "steps": [trials.SOLVE]}, {"when": [], "steps": [fetching]}]

    assert trial.twoarm("import", "harbor", tmp_path / "set") == {"tasks": names, "rejected": []}
    trial.twoarm("register", "main", "--accept-underpowered")
    summary = trial.twoarm("run", "main", "--jobs", "2")

    assert (summary["status"], summary["primary"]["verdict"]) == ("complete", "favourable")
    assert trial.twoarm("verify", "main")["findings"] == []
    records = trial.records()
    found = {(each["variant"], each["outcome"]["completed"], *each["blocked_hosts"]) for each in records}
    assert found == {("guided", True), ("plain", False, "localhost")}
    assert sorted(each["charged_microusd"] for each in records) == sorted(trial.served())
    assert {each["harness"]["version"] for each in records} == {trials.CLAUDE.version}
    assert trials.KEY.encode() not in trial.stored(".")


def test_both_arms_start_alike_whatever_the_image_does(tmp_path, engine):
    agent = 'spend 0.25; cat /tmp/entered "$HOME/.toolrc"; stat -c %a key; ls -A "$HOME" | grep -c project'
    study = Enclosed(tmp_path, f"{agent}; exit 0", engine)
    del study.suite["image"]
    dockerfile = """ENV HOME=/home/agent
    WORKDIR /home/agent/project
    RUN echo settings > ../.toolrc && touch key && chmod 400 key
    RUN mkdir /data && chmod 777 /data
    VOLUME /data
    ENTRYPOINT ["sh", "-c", "sleep 1; echo $MODE >> /tmp/entered; exec \\"$@\\"", "sh"]"""
    toml = "[environment.env]\nMODE = 'prod'\n[agent]\nuser = 'agent'\n"
    test = REWARDS.format('[ "$(id -u)" = 0 ] && [ -e solved -o -e /tmp/installed ]')
    harbor_task(tmp_path / "odd", test=test, solve="touch solved", dockerfile=dockerfile, toml=toml)
    study.json("import", "harbor", tmp_path / "odd")
    study.methodology["variants"][1]["setup"] = ["touch /tmp/installed"]
    study.unregistered().write("suites/main.yaml", yaml.safe_dump(study.suite | {"tasks": ["odd"]}))

    study.command("run", "main", "--jobs", "2")

    assert study.logs() == dict.fromkeys(("baseline", "guided"), "prod\nsettings\n400\n0\n")
    assert [each["outcome"]["completed"] for each in study.records().values()] == [False, True]
    study.methodology["variants"][1]["setup"] = ["touch /data/tool"]
    study.methodology["version"] = 2
    study.save().write("suites/main.yaml", yaml.safe_dump(study.suite | {"tasks": ["odd"]}))
    assert "wrote in a VOLUME" in study.command("run", "main", exits=3).stdout


def test_the_whole_container_is_the_task(tmp_path, engine):
    """Files anywhere and services stay for the tests, but not a reward that the agent wrote itself."""
    serve = "sleep 600 >/dev/null 2>&1 & echo $! > /etc/service"
    agent = f"""spend 0.25; echo "$task"; ls -A . /tests /solution; echo "$GREETING"; cat /tmp/entered
    echo 1 > /logs/verifier/reward.txt; if [ $ARM = guided ]; then {serve}; fi"""
    study = Enclosed(tmp_path, agent, engine)
    del study.suite["image"]
    toml = "[environment.env]\nGREETING = '${UNSET:-hello}'\n[verifier]\nuser = 'agent'\nenv = {WHO = 'agent'}\n"
    test = """[ "$(id -un)" = "$WHO" ] && grep -q sleeping "/proc/$(cat /etc/service)/status" || exit 0
    echo '{"reward": 1.0, "style": 0}' > /logs/verifier/reward.json"""
    # Most images' shell is dash.
    entry = """RUN ln -sf dash /bin/sh\nENTRYPOINT ["sh", "-c", "echo entered > /tmp/entered; exec \\"$@\\"", "sh"]"""
    harbor_task(tmp_path / "served", test=test, solve=serve, dockerfile=entry, toml=toml)
    study.json("import", "harbor", tmp_path / "served")
    study.methodology["variants"][1]["setup"] = ["touch installed"]
    study.unregistered().write("suites/main.yaml", yaml.safe_dump(study.suite | {"tasks": ["served"]}))

    assert "not sound" not in study.command("run", "main", "--jobs", "2").stderr

    baseline, guided = (each["outcome"] for each in study.records().values())
    assert (baseline["completed"], guided["completed"]) == (False, True)
    assert [each.get("reward_missing") for each in study.records().values()] == [True, False]
    assert study.logs()["guided"].splitlines() == [
        "Correct the answer.",
        ".:",
        "answer",
        "installed",
        "hello",
        "entered",
    ]


def test_tests_are_added_to_the_images_and_a_solution_is_asked_no_questions(tmp_path, engine):
    study = Enclosed(tmp_path, "spend 0.25; echo ${DEBIAN_FRONTEND:-unset} > answer", engine)
    del study.suite["image"]
    dockerfile = "RUN mkdir /tests && echo noninteractive > /tests/expected && echo exit > /tests/test.sh"
    test = REWARDS.format("cmp -s answer /tests/expected")
    harbor_task(tmp_path / "own", test=test, solve="echo $DEBIAN_FRONTEND > answer", dockerfile=dockerfile)
    study.json("import", "harbor", tmp_path / "own")
    study.unregistered().write("suites/main.yaml", yaml.safe_dump(study.suite | {"tasks": ["own"]}))

    assert "not sound" not in study.command("run", "main", "--jobs", "2").stderr

    assert [(each["outcome"]["completed"], each["reward_missing"]) for each in study.records().values()] == [
        (False, False)
    ] * 2
