import os
import signal
import time

import pytest
from support.studies import HELPS, TWOARM, Study, codes, needs_sandbox, wait_until

OUTAGE = f'[ "$ARM" = guided ] && [ -e "$PROBE/down" ] && spend 0.1 && echo "503 from upstream" >&2 && exit 75\n{HELPS}'
LIMITED = """echo '{"cost_usd": 0, "rate_limited": true}' > "$TWOARM_USAGE_FILE"; exit 75"""


def results(summary):
    primary = {key: value for key, value in summary["primary"].items() if key != "sensitivity"}
    return primary, *(summary[key] for key in ("status", "pairs", "secondary", "strata"))


def voids(study):
    return [entry for entry in study.journal() if entry["event"] == "void"]


def test_an_outage_in_one_arm_changes_only_the_disclosed_voids(tmp_path):
    calm = Study(tmp_path / "calm", OUTAGE).seal().run()
    study = Study(tmp_path / "outage", OUTAGE).seal()
    (study.probe / "down").touch()

    halted = study.run(exits=3)
    assert (halted["status"], halted["halt"]["code"], halted["primary"]) == ("running", "agent_void", None)
    assert "503 from upstream" in halted["halt"]["message"]
    assert halted["halt"]["message"].endswith("run main")
    (study.probe / "down").unlink()
    resumed = study.run()

    assert results(resumed) == results(calm)
    assert resumed["void_attempts"] == {"baseline": 0, "guided": 3}
    assert resumed["spend"]["charged_usd"] == pytest.approx(calm["spend"]["charged_usd"] + 0.3)
    assert list(dict.fromkeys(study.launches())) == [(job["task"], job["variant"]) for job in study.order()]
    assert calm["primary"]["sensitivity"] is None
    # Six tasks reach alpha only if all six agree, so one doubtful job is enough to lose the verdict.
    assert resumed["primary"]["sensitivity"]["survives"] is False
    assert "does NOT survive" in study.command("summary", "main").stdout
    study.command("verify", "main")


def test_a_void_is_retried_at_once_and_a_strong_verdict_survives_it(tmp_path):
    study = Study(tmp_path, f'[ "$ARM" = guided ] && once void && spend 0.1 && exit 75\n{HELPS}', strata=(8,))
    sensitivity = study.seal().run()["primary"]["sensitivity"]
    assert sensitivity == {
        "jobs": 1,
        "difference": 7 / 8,
        "p_value": 2 / 2**7,
        "verdict": "favourable",
        "survives": True,
    }
    first = next(index for index, (_, arm) in enumerate(study.launches()) if arm == "guided")
    assert study.launches()[first] == study.launches()[first + 1]


def test_voids_count_against_the_ceiling_and_no_retry_passes_it(tmp_path):
    study = Study.tiny(tmp_path, "spend 0.6; exit 75", ceiling=1).seal()
    summary = study.run()
    assert (summary["status"], summary["spend"]["charged_usd"], len(study.launches())) == ("stopped_at_ceiling", 1.2, 2)


def test_only_a_void_job_can_be_skipped(tmp_path):
    study = Study(tmp_path, strata=(8,))
    due = [job for job in study.order() if job["variant"] == "guided"][2]
    study.write("agent.sh", (study.folder / "agent.sh").read_text().replace(HELPS, ""))
    with (study.folder / "agent.sh").open("a") as agent:
        agent.write(f'[ "$task $ARM" = "{due["task"]} guided" ] && spend 0 && exit 75\n{HELPS}\n')
    assert f"skip main {due['id']} --why" in study.seal().run(exits=3)["halt"]["message"]

    for job in (study.order()[0], study.order()[-1]):
        assert codes(study.refusal("skip", "main", job["id"], "--why", "unwelcome")) == ["cannot_skip"]
    assert codes(study.refusal("skip", "main", due["id"], "--why", " ")) == ["invalid_reason"]
    assert study.json("skip", "main", due["id"], "--why", "The provider refuses it.")["primary"] is None
    summary = study.run()

    assert (summary["status"], summary["pairs"]["complete"]) == ("complete", 7)
    assert [(pair["task"], pair["reason"]) for pair in summary["missing"]["a"]] == [(due["task"], "skipped")]
    assert "The provider refuses it." in summary["deviations"][0]["message"]
    assert summary["primary"]["sensitivity"]["difference"] < summary["primary"]["difference"]
    study.command("verify", "main")


def test_a_rate_limit_pauses_and_uses_up_no_attempt(tmp_path):
    study = Study.tiny(tmp_path, f"if once limit; then {LIMITED}; fi\n{HELPS}").seal()
    done = study.command("run", "main")
    assert "Launches pause for 2 s" in done.stderr
    summary = study.summary()
    assert (summary["status"], summary["void_causes"]) == ("complete", {"rate_limited": 1})
    assert summary["spend"]["void_usd"] == 0


def test_a_limit_that_outlasts_max_wait_halts(tmp_path):
    study = Study.tiny(tmp_path, LIMITED).seal()
    halt = study.run("--max-wait", "0.5s", exits=3)["halt"]
    assert halt["code"] == "rate_limited"
    assert halt["message"].endswith("run main --max-wait 0.5s")
    assert len(study.launches()) == 2


def test_a_failed_prepare_is_void_and_costs_nothing(tmp_path):
    study = Study.tiny(tmp_path)
    study.task["prepare"] = [f"test ! -s {study.probe}/launches || {{ echo registry down; false; }}"]
    halted = study.seal().run(exits=3)
    assert (halted["halt"]["code"], halted["spend"]["charged_usd"]) == ("prepare_failed", 0.25)
    assert [(void["started"], void["charged_microusd"]) for void in voids(study)] == [(False, 0)] * 3
    assert "registry down" in study.command("show", "main", voids(study)[0]["job"]).stdout


def test_a_timeout_that_a_sleeping_machine_caused_is_void(tmp_path):
    agent = f'if once nap; then spend 0.1; echo $PPID > "$PROBE/watcher"; sleep 60; fi\n{HELPS}'
    study = Study.tiny(tmp_path, agent, session_timeout_s=3).seal()
    note = study.probe / "watcher"
    with study.start("run", "main") as runner:
        wait_until(lambda: note.exists() and note.read_text())
        os.kill(int(note.read_text()), signal.SIGSTOP)
        time.sleep(3.5)
        os.kill(int(note.read_text()), signal.SIGCONT)
        runner.communicate()
    summary = study.summary()
    assert (summary["void_causes"], summary["primary"]["difference"]) == ({"machine_slept": 1}, 1)


def test_a_job_whose_process_is_killed_is_charged_its_cap(tmp_path):
    study = Study.tiny(tmp_path, f"if once kill; then spend 0.1; kill -9 $PPID; sleep 60; fi\n{HELPS}").seal()
    summary = study.run()
    assert (summary["void_causes"], summary["spend"]["void_usd"]) == ({"worker_lost": 1}, 1)
    assert study.processes() == []


def on_a_small_disk(folder, script):
    """Runs a script, which gets the command as "$@", with a copy of `folder` on an 8 MB disk of its own."""
    mounts = ["--dev-bind", "/", "/", "--size", "8000000", "--tmpfs", folder, "--bind", folder, f"{folder}.real"]
    os.mkdir(f"{folder}.real")
    whole = f'cp -a "{folder}.real/." "{folder}"; {script}; ended=$?; cp -a "{folder}/." "{folder}.real"; exit $ended'
    return ["bwrap", *map(str, mounts), "sh", "-c", whole, "sh", TWOARM]


@needs_sandbox
def test_a_full_disk_under_the_workspaces_is_no_failure_of_the_agent(tmp_path):
    study = Study.tiny(tmp_path, f'[ -e "$PROBE/full" ] && spend 0.1 && cat /dev/zero > filler\n{HELPS}').seal()
    (study.probe / "full").touch()
    halted = study.run(program=on_a_small_disk(study.scratch, '"$@"'), exits=3)
    assert (halted["halt"]["code"], study.records()) == ("disk_full", {})
    assert halted["spend"]["charged_usd"] >= 0.3
    (study.probe / "full").unlink()
    assert study.run()["primary"]["difference"] == 1


@needs_sandbox
def test_a_full_disk_under_the_study_loses_no_paid_result(tmp_path):
    study = Study.tiny(tmp_path, f'once fill && cat /dev/zero > "$PROBE/../study/filler" 2>/dev/null\n{HELPS}').seal()
    script = f'"$@"; ended=$?; rm "{study.folder}/filler"; (exit $ended)'
    assert study.run(program=on_a_small_disk(study.folder, script), exits=3)["halt"]["code"] == "disk_full"
    summary = study.run()
    assert (summary["status"], summary["void_causes"], len(study.launches())) == ("complete", {}, 4)
    study.command("verify", "main")


def test_an_outage_after_the_cap_is_not_paid_for_again(tmp_path):
    study = Study.tiny(tmp_path, "spend 1.5; exit 75").seal()
    summary = study.run()
    assert (summary["session_endings"]["guided"], len(study.launches())) == ({"cap": 2}, 4)
