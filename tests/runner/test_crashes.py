import fcntl
import json
import shutil
import signal
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.studies import HELPS, TWOARM, Study, both_sandboxes, codes, wait_until

DYING = sys.executable, Path(__file__).with_name("dying.py")
WAITS = f'spend 0.25; until [ -e "$PROBE/go" ]; do sleep 0.05; done; {HELPS}'
# A launch, a void, a second launch and a record; then the ceiling ends the trial.
VOID_THEN_RECORD = f"once void && spend 0.1 && exit 75\n{HELPS}"
BOUNDARIES = 19


def test_the_fault_test_covers_every_write_boundary(tmp_path):
    study = Study.tiny(tmp_path, VOID_THEN_RECORD, ceiling=0.3).seal()
    assert study.command("run", "main", program=(*DYING, "0")).stderr.split()[-1] == str(BOUNDARIES)
    assert [entry["event"] for entry in study.journal()] == ["launch", "void", "launch", "record"]


@pytest.mark.parametrize("boundary", range(1, BOUNDARIES + 1))
def test_a_kill_at_a_write_boundary_loses_and_repeats_nothing(tmp_path, boundary):
    study = Study.tiny(tmp_path, VOID_THEN_RECORD).seal()
    study.command("run", "main", program=(*DYING, str(boundary)), exits=-signal.SIGKILL)
    kept, launched = study.records(), len(study.launches())
    assert study.summary()["primary"] is None

    summary = study.run()

    records = study.records()
    assert records.items() >= kept.items()
    assert not {(record["task"], record["variant"]) for record in kept.values()} & set(study.launches()[launched:])
    assert [entry["job"] for entry in study.journal() if entry["event"] == "record"] == [j["id"] for j in study.order()]
    really_spent = 0.1 + 0.25 * (len(study.launches()) - 1)
    assert really_spent <= summary["spend"]["charged_usd"] <= really_spent + 1
    assert (summary["status"], summary["primary"]["difference"]) == ("complete", 1)
    assert {path.stem for path in study.runs.iterdir()} == {"seal", "journal", *records}
    study.command("verify", "main")
    assert (study.processes(), list(study.scratch.iterdir())) == ([], [])


@both_sandboxes
def test_no_agent_outlives_a_killed_runner(tmp_path, sandbox):
    agent = 'trap "" INT TERM HUP; (setsid sleep 601 &); spend 0.25; sleep 602'
    study = Study.tiny(tmp_path, agent, sandbox=sandbox).seal()

    def sleepers():
        return [process for process in study.processes() if process.info["name"] == "sleep"]

    with study.start("run", "main", "--jobs", 2) as runner:
        wait_until(lambda: len(sleepers()) == 4)
        runner.kill()
    wait_until(lambda: not study.processes())
    assert list(study.scratch.iterdir()) == []
    assert study.summary()["spend"]["in_flight_usd"] == 2


def test_a_lost_attempt_is_charged_a_last_report_above_its_cap(tmp_path):
    study = Study.tiny(tmp_path, f'if once lost; then trap "" INT; spend 1.5; sleep 60; fi\n{HELPS}').seal()
    with study.start("run", "main") as runner:
        wait_until(lambda: any(note.read_text() for note in study.folder.glob(".twoarm/**/spent")))
        runner.kill()
    summary = study.run()
    assert (summary["void_causes"], summary["spend"]["void_usd"]) == ({"runner_died": 1}, 1.5)


def test_a_crash_resumes_without_the_local_folder(tmp_path):
    study = Study.tiny(tmp_path, WAITS).seal()
    with waiting(study) as runner:
        runner.kill()
    wait_until(lambda: not study.processes())
    shutil.rmtree(study.folder / ".twoarm")
    (study.probe / "go").touch()
    assert study.run()["spend"]["charged_usd"] == 2


@contextmanager
def waiting(study):
    with study.start("run", "main", "--json") as runner:
        wait_until(lambda: any(note.read_text() for note in study.folder.glob(".twoarm/**/spent")))
        yield runner


def ending(runner):
    summary = json.loads(runner.communicate()[0])
    assert (runner.returncode, summary["halt"]["code"]) == (130, "interrupted")
    assert summary["halt"]["message"].endswith("run main")
    return summary


def press_ctrl_c(runner):
    runner.send_signal(signal.SIGINT)
    assert any("A second Ctrl-C" in line for line in runner.stderr)


def test_a_run_with_closed_streams_still_holds_its_scratch_folder(tmp_path):
    study = Study.tiny(tmp_path, WAITS).seal()
    with study.start("run", "main", program=("sh", "-c", 'exec "$@" <&- >&-', "sh", TWOARM)):
        wait_until(study.launches)
        (mark,) = study.scratch.glob("*/.scratch-of-a-run")
        with mark.open() as lock, pytest.raises(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_one_runner_at_a_time(tmp_path):
    study = Study.tiny(tmp_path, WAITS).seal()
    with waiting(study):
        assert codes(study.refusal("run", "main")) == ["already_running"]
        assert codes(study.refusal("skip", "main", study.order()[0]["id"], "--why", "x")) == ["already_running"]
        assert study.summary()["status"] == "running"
        study.command("verify", "main")
    assert len(study.launches()) == 1


def test_a_first_ctrl_c_lets_the_job_finish(tmp_path):
    study = Study.tiny(tmp_path, WAITS).seal()
    with waiting(study) as runner:
        press_ctrl_c(runner)
        (study.probe / "go").touch()
        assert ending(runner)["void_causes"] == {}
    assert len(study.records()) == len(study.launches()) == 1


@pytest.mark.parametrize("how", ["second Ctrl-C", "SIGTERM"])
def test_an_interrupted_job_is_void_and_charged(tmp_path, how):
    study = Study.tiny(tmp_path, WAITS).seal()
    with waiting(study) as runner:
        if how == "second Ctrl-C":
            press_ctrl_c(runner)
        runner.send_signal(signal.SIGTERM if how == "SIGTERM" else signal.SIGINT)
        summary = ending(runner)
    assert (summary["void_causes"], summary["spend"]["charged_usd"]) == ({"interrupted": 1}, 0.25)
    assert study.processes() == []
    (study.probe / "go").touch()
    assert study.run()["status"] == "complete"
