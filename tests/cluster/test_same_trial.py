"""A cluster changes where jobs run, and nothing else."""

import random
import shutil
import signal

import pytest
from cluster.machines import WORKERS_KEY
from cluster.studies import document
from support.decisions import deciding, several
from support.studies import needs_sandbox


def what_was_found(study, summary):
    kept = ("outcome", "charged_microusd", "sandbox", "fixture_digest", "configuration_digest")
    return (
        [entry["job"] for entry in study.entries("launch")],
        {job: [record[key] for key in kept] for job, record in study.records().items()},
        {key: summary[key] for key in ("status", "spend", "pairs", "missing", "primary", "secondary", "strata")},
    )


@pytest.mark.parametrize(
    ("ceiling", "sandbox", "status", "verdict"),
    [
        pytest.param(100, "bubblewrap", "complete", "favourable", marks=needs_sandbox),
        (3, "none", "stopped_at_ceiling", "inconclusive"),
    ],
)
def test_jobs_spend_and_verdict_equal_the_local_runs(study, cluster, tmp_path, ceiling, sandbox, status, verdict):
    study.suite["sandbox"], study.registration["stopping"]["budget_ceiling_usd"] = sandbox, ceiling
    sealed = shutil.copytree(study.seal().runs, tmp_path / "sealed")
    here = what_was_found(study, study.run())
    shutil.rmtree(study.runs)
    shutil.rmtree(study.folder / ".twoarm")
    shutil.copytree(sealed, study.runs)

    summary = document(study.start_run())

    assert what_was_found(study, summary) == here
    assert (summary["status"], summary["primary"]["verdict"]) == (status, verdict)
    nodes = {record["node"] for record in study.records().values()}
    assert [sum(map(worker.is_called, nodes)) for worker in cluster.workers.values()] == [1, 1]
    assert study.json("verify", "main")["findings"] == []
    assert cluster.leftovers() == []


def test_looks_several_treatments_and_an_amendment_are_as_in_the_local_run(study, tmp_path):
    several(deciding(study, looks=2), "guided", "idle")
    study.registration["analysis"]["alpha"] = 0.3
    study.registration["stopping"] |= {"repetitions": 2, "budget_ceiling_usd": 1}
    study.seal().command("amend", "main", "--ceiling", 100, "--why", "It was too low.")
    sealed, summary = shutil.copytree(study.runs, tmp_path / "sealed"), study.run()
    here = what_was_found(study, summary), summary["contrasts"]
    shutil.rmtree(study.runs)
    shutil.rmtree(study.folder / ".twoarm")
    shutil.copytree(sealed, study.runs)

    summary = document(study.start_run())

    assert (what_was_found(study, summary), summary["contrasts"]) == here
    assert [(each["look"], each["go_on"]) for each in study.entries("look")] == [(1, ["idle"])]
    assert (summary["contrasts"][0]["decision"]["action"], len(study.records())) == ("adopt", 18 + 12)
    assert study.json("verify", "main")["findings"] == []


def test_inputs_go_once_to_each_node_and_transcripts_come_back(study, cluster):
    ballast = 4 << 20
    (study.folder / "hidden/ballast").write_bytes(random.Random(1).randbytes(ballast))
    study.seal()
    (study.probe / "pathspec.py").write_text("raise RuntimeError('a worker imports from the current folder')")
    before = cluster.bytes_sent()

    document(study.start_run())

    assert 2 * ballast < cluster.bytes_sent() - before < 3 * ballast
    study.check_every_launch_is_on_record()
    records = study.records()
    assert len(records) == 12
    for job, worker in study.launches():
        logs = study.folder / ".twoarm/main/v1" / job / "attempt-1"
        assert cluster.workers[worker].is_called(records[job]["node"])
        assert (logs / "session-1.log").read_text().splitlines() == [
            f"worker: {worker}",
            "key: [masked]",
            f"key backwards: {WORKERS_KEY[::-1]}",
            "sees the study: False",
        ]
        assert "guided" not in job or "+right" in (logs / "changes.diff").read_text()


@pytest.mark.parametrize("begun_on_cluster", [False, True], ids=["here_first", "cluster_first"])
def test_a_trial_begun_in_one_place_finishes_in_the_other(study, begun_on_cluster):
    first = study.seal().start_held(on_cluster=begun_on_cluster)

    first.send_signal(signal.SIGINT)
    assert any("Stopping once 4 jobs" in line for line in first.stderr)
    study.release()
    halted = document(first, exits=130)
    early = set(study.records())
    summary = document(study.start_run(on_cluster=not begun_on_cluster))

    assert (halted["status"], len(early)) == ("running", 4)
    assert (summary["status"], summary["primary"]["verdict"]) == ("complete", "favourable")
    assert (summary["spend"]["charged_usd"], study.entries("void")) == (5.4, [])
    for job, record in study.records().items():
        assert (record["node"] != "local") == ((job in early) == begun_on_cluster)
    study.check_every_launch_is_on_record()
