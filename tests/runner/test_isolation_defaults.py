"""With no setting written, jobs run in a sandbox that reaches only the provider, or not at all."""

import json
import os
import shutil
from pathlib import Path

import pytest
from support.studies import TWOARM, Study, codes, in_process, needs_sandbox

FETCH = "python3 -c \"import urllib.request as u; u.urlopen('http://fixes.example.org/')\""


@pytest.fixture
def no_bubblewrap(tmp_path):
    """A PATH with every program of the system but that one."""
    (folder := tmp_path / "bin").mkdir()
    for program in {path.name: path for place in ("/bin", "/usr/bin") for path in Path(place).iterdir()}.values():
        if program.name != "bwrap":
            (folder / program.name).symlink_to(program)
    return {"PATH": f"{folder}{os.pathsep}{Path(TWOARM).parent}"}


def with_defaults(tmp_path, *agent):
    study = Study.tiny(tmp_path, *agent)
    del study.suite["sandbox"]
    return study.save()


@pytest.mark.parametrize("command", [("register", "main", "--accept-underpowered"), ("references",), ("run", "main")])
def test_with_no_bubblewrap_nothing_is_proved_or_run(tmp_path, no_bubblewrap, command):
    study = with_defaults(tmp_path)
    study.task["verify"] = f"touch {study.probe}/ran"
    study.environment |= no_bubblewrap
    (finding,) = (study.unregistered() if command[0] == "run" else study.save()).refusal(*command)
    remedies = [finding["message"].index(each) for each in ("package `bubblewrap`", "sandbox: docker", "sandbox: none")]
    assert (finding["code"], remedies, os.listdir(study.probe)) == ("sandbox_unavailable", sorted(remedies), [])


@needs_sandbox
def test_a_trial_sealed_in_a_sandbox_never_runs_outside_one(tmp_path, no_bubblewrap):
    study = with_defaults(tmp_path).seal()
    study.environment |= no_bubblewrap
    (finding,) = study.refusal("run", "main")
    assert (finding["code"], "sandbox: none" in finding["message"], study.records()) == (
        "sandbox_unavailable",
        False,
        {},
    )


def test_the_demo_runs_on_a_machine_with_no_bubblewrap(tmp_path, no_bubblewrap, monkeypatch):
    from twoarm.authoring.demo import place_demo

    monkeypatch.setenv("PATH", no_bubblewrap["PATH"])
    folder = place_demo(place_demo(tmp_path / "demo"))
    done = in_process("-C", folder, "references", "leap-year", "--json")
    assert (done.returncode, json.loads(done.stdout)["tasks"][0]["ok"]) == (0, True)


@needs_sandbox
def test_the_network_is_closed_by_default(tmp_path):
    done = with_defaults(tmp_path, f"spend 0.25; {FETCH} || solve").seal().run()
    assert done["isolation"] == {"sandbox": "bubblewrap", "network": "provider"}
    assert done["blocked_hosts"] == {arm: {"fixes.example.org": 2} for arm in ("baseline", "guided")}
    assert not {"open_network", "no_sandbox"}.intersection(codes(done["caveats"]))


@pytest.mark.parametrize("sandbox", ["none", pytest.param("bubblewrap", marks=needs_sandbox)])
def test_an_open_network_is_a_caveat(tmp_path, sandbox):
    done = Study.tiny(tmp_path, sandbox=sandbox, network="open").seal().run()
    assert done["isolation"] == {"sandbox": sandbox, "network": "open"}
    assert "open_network" in codes(done["caveats"])


@needs_sandbox
def test_a_host_that_a_proof_is_refused_is_named_with_the_line_that_allows_it(tmp_path):
    study = with_defaults(tmp_path)
    study.suite["network"] = ["mirror.example.org"]
    study.task["verify"] = f"{FETCH} && sh tests/hidden.sh"
    line = 'network: ["mirror.example.org", "fixes.example.org"]'
    assert line in study.save().refusal("register", "main", "--accept-underpowered")[0]["message"]
    assert line in study.json("references", exits=None)["tasks"][0]["reason"]


@needs_sandbox
def test_a_host_that_a_session_is_refused_is_named_with_the_line_that_allows_it(tmp_path):
    halt = with_defaults(tmp_path, FETCH).seal().run(exits=3)["halt"]
    assert (halt["code"], 'network: ["fixes.example.org"]' in halt["message"]) == ("network_blocked", True)


def test_a_pilot_that_began_under_the_old_defaults_keeps_them(tmp_path, no_bubblewrap):
    study = Study.tiny(tmp_path, network="open").unregistered()
    study.run("--ceiling", 0.5)
    folder = study.folder / "runs/main"
    for path in folder.glob("*.json"):
        path.write_text(
            json.dumps({key: value for key, value in json.loads(path.read_text()).items() if key != "job_rules"})
        )
    del study.suite["sandbox"], study.suite["network"]
    study.environment |= no_bubblewrap
    done = study.save().run()
    assert (done["status"], done["isolation"]) == ("complete", {"sandbox": "none", "network": "open"})
    assert codes(done["deviations"]) == ["rules_changed"]
    shutil.rmtree(folder)
    assert codes(study.refusal("run", "main")) == ["sandbox_unavailable"]
