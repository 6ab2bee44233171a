import os
import pty
import subprocess

import pytest
from report.entered import planned
from support.studies import TWOARM, Study, codes


def test_runner_honours_order_and_ceiling(tmp_path):
    study = Study(tmp_path, strata=(4, 2), repetitions=2, ceiling=1.7, cap=0.5)
    orders = []
    for hash_seed in "12":
        study.environment["PYTHONHASHSEED"] = hash_seed
        orders.append(study.run("--dry-run", program=(TWOARM,))["jobs"])
    jobs = orders[0]
    assert orders[1] == jobs
    assert not (study.folder / "runs").exists()
    for stratum in "ab":
        arms = "".join(job["variant"][0] for job in jobs if job["stratum"] == stratum)
        assert arms in ("bggb" * (len(arms) // 4), "gbbg" * (len(arms) // 4))

    study.command("register", "main", "--accept-underpowered")
    first, second = study.run(), study.run()

    # Seven jobs at $0.25 reach $1.70, so the fourth pair is left half done.
    assert study.launches() == [(job["task"], job["variant"]) for job in jobs[:7]]
    assert first == second == study.json("summary", "main")
    assert (first["status"], first["spend"]["charged_usd"]) == ("stopped_at_ceiling", 1.75)
    assert first["pairs"] == {"planned": 12, "complete": 3}
    expected = {"a": [], "b": []}
    for index, job in list(enumerate(jobs))[7::2]:
        lacks = [job["variant"]] if index == 7 else ["baseline", "guided"]
        pair = {"task": job["task"], "repetition": job["repetition"], "lacks": lacks, "reason": "ceiling"}
        expected[job["stratum"]].append(pair)
    assert first["missing"] == expected
    text = " ".join(study.command("summary", "main").stdout.split())
    assert f"{jobs[7]['task']} r1 (lacks {jobs[7]['variant']})" in text
    assert "cost $1.75, and stopped at its ceiling of $1.70 after 7 of 24 planned jobs" in text


@pytest.mark.parametrize("at_once", [1, 3, 16])
def test_concurrency_changes_neither_jobs_nor_spend(tmp_path, at_once):
    agent = 'sleep 0.0$((TWOARM_SEED % 9)); spend "0.$((TWOARM_SEED % 4 + 1))"; solve'
    study = Study(tmp_path, agent, repetitions=2, ceiling=3, cap=0.5).seal()
    summary = study.run("--jobs", at_once)
    records = study.records()
    costs = [records[job["id"]]["charged_microusd"] for job in study.order()[: len(records)]]
    assert sum(costs[:-1]) < 3_000_000 <= sum(costs) == round(summary["spend"]["charged_usd"] * 1e6)
    assert len(study.launches()) == len(records)


def test_jobs_really_run_at_once(tmp_path):
    agent = 'until [ "$(wc -l < "$PROBE/launches")" -ge 4 ]; do sleep 0.05; done; spend 0.1; solve'
    study = Study.tiny(tmp_path, agent, session_timeout_s=60).seal()
    assert study.run("--jobs", 4)["session_endings"] == {"baseline": {"success": 2}, "guided": {"success": 2}}


def test_a_last_job_that_crosses_the_ceiling_completes_the_suite(tmp_path):
    summary = planned(tmp_path, ceiling=2.8).seal().run()
    assert (summary["status"], summary["spend"]["charged_usd"]) == ("complete", 3.0)


def test_an_unknown_cost_is_charged_as_the_cap(tmp_path):
    study = Study.tiny(tmp_path, "solve", ceiling=5, cap=2).seal()
    summary = study.run()
    assert (summary["spend"]["reported_usd"], summary["spend"]["charged_usd"]) == (0, 6)
    assert len(study.launches()) == 3
    assert summary["secondary"][0]["difference"] is None


def test_no_flag_moves_a_sealed_ceiling(tmp_path):
    study = planned(tmp_path).seal()
    assert codes(study.refusal("run", "main", "--ceiling", 500)) == ["ceiling_is_sealed"]
    assert study.launches() == []


def test_progress_is_plain_lines_without_a_terminal(tmp_path):
    error = planned(tmp_path).seal().command("run", "main").stderr
    assert error.splitlines()[-1] == "12 of 12 jobs, $3.00 of $100.00"
    assert "\x1b" not in error


def test_progress_is_a_bar_on_a_terminal(tmp_path):
    study = Study.tiny(tmp_path, "sleep 0.4; spend 0.25").seal()
    study.environment |= {"TERM": "xterm", "COLUMNS": "120"}
    screen, terminal = pty.openpty()
    with study.start("run", "main", stderr=terminal, stdout=subprocess.DEVNULL) as runner:
        os.close(terminal)
        shown = b""
        with open(screen, "rb", buffering=0) as reader:
            try:
                while chunk := reader.read(4096):
                    shown += chunk
            except OSError:
                pass
        assert runner.wait() == 0
    assert all(part in shown.decode() for part in ("━", "of 4 jobs", "of $100.00", "left"))
