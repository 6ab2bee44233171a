"""Workers and drivers that die: every attempt is charged and on record, and no agent lives on.

A held run has two agents on each worker, and each has reported $0.125. The twelve jobs cost $5.40.
"""

import signal

import pytest
from cluster.machines import PATIENCE_S, command_of
from cluster.studies import CAP_MICROUSD, document
from support.studies import codes, wait_until


def voids(study):
    return [(entry["cause"], entry["reported_microusd"], entry["charged_microusd"]) for entry in study.entries("void")]


@pytest.fixture
def driver(study):
    return study.seal().start_held()


def test_a_dead_worker_voids_and_charges_its_attempts(study, cluster, driver):
    south, doomed = cluster.workers["south"], {job for job, worker in study.launches() if worker == "south"}

    cluster.kill("south")
    wait_until(lambda: len(study.launches()) == 6, PATIENCE_S)
    study.release()
    summary = document(driver)

    assert voids(study) == [("worker_lost", 125_000, CAP_MICROUSD)] * 2
    assert {entry["job"] for entry in study.entries("void") if south.id[:8] in entry["message"]} == doomed
    assert (summary["status"], summary["spend"]["charged_usd"]) == ("complete", 7.4)
    assert {worker for _, worker in study.launches()[4:]} == {"north"}
    study.check_every_launch_is_on_record()


def test_a_node_that_loses_only_twoarms_process_goes_on_working(study, cluster, driver):
    agents = study.agents("south")

    cluster.actor("south").kill()
    wait_until(lambda: len(study.launches()) == 6 and not any(map(command_of, agents)), PATIENCE_S)
    study.release()
    summary = document(driver)

    assert len(agents) == 2
    assert voids(study) == [("worker_lost", 125_000, CAP_MICROUSD)] * 2
    assert [worker for _, worker in study.launches()[4:6]] == ["south", "south"]
    assert summary["status"] == "complete"
    study.check_every_launch_is_on_record()
    wait_until(lambda: not cluster.leftovers())


def test_losing_every_worker_halts_and_charges_only_what_was_running(study, cluster, driver):
    # Stopped, the driver cannot send the first worker's jobs to the second in between.
    driver.send_signal(signal.SIGSTOP)
    cluster.kill("north", "south")
    driver.send_signal(signal.SIGCONT)
    summary = document(driver, exits=3)

    assert summary["halt"]["code"] == "worker_lost"
    assert "no node of the cluster is left" in summary["halt"]["message"]
    assert (summary["spend"]["charged_usd"], len(study.launches())) == (4, 4)
    assert codes(document(study.start_run(), exits=2)["findings"]) == ["no_workers"]


def test_a_killed_driver_leaves_no_agent_and_run_resumes(study, cluster, driver):
    agents = study.agents("north") + study.agents("south")

    driver.kill()
    wait_until(lambda: not any(map(command_of, agents)) and not cluster.leftovers())
    study.release()
    summary = study.run("--jobs", "4")

    assert len(agents) >= 4
    assert voids(study) == [("runner_died", 125_000, CAP_MICROUSD)] * 4
    assert (summary["primary"]["verdict"], summary["spend"]["charged_usd"]) == ("favourable", 9.4)
    assert study.json("verify", "main")["findings"] == []


def test_sigterm_interrupts_the_agents_and_hears_their_last_cost(study, cluster, driver):
    agents = study.agents("north") + study.agents("south")

    driver.terminate()
    summary = document(driver, exits=130)

    assert summary["halt"]["code"] == "interrupted"
    assert voids(study) == [("interrupted", 250_000, 250_000)] * 4
    assert list(map(command_of, agents)) == [""] * 4
    assert cluster.leftovers() == []


def test_sigterm_does_not_wait_for_a_frozen_worker(study, cluster, driver):
    (frozen := cluster.actor("south")).suspend()
    try:
        driver.terminate()
        summary = document(driver, exits=130)
    finally:
        frozen.kill()

    assert summary["halt"]["code"] == "interrupted"
    assert (
        sorted(voids(study)) == [("interrupted", 250_000, 250_000)] * 2 + [("worker_lost", 125_000, CAP_MICROUSD)] * 2
    )
    wait_until(lambda: not cluster.leftovers())


def test_a_void_job_is_tried_again_on_another_node(study):
    (study.probe / "bad-key-of-north").touch()
    summary = document(study.seal().start_run())

    assert (summary["status"], summary["spend"]["charged_usd"]) == ("complete", 5.4)
    assert {entry["attempt"] for entry in study.entries("void")} == {1}
