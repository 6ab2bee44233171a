"""The head dies. This file comes last, since the next test would have to start another cluster."""

from cluster.studies import CAP_MICROUSD, document


def test_a_dead_head_halts_the_run_with_its_attempts_charged(study, cluster):
    driver = study.seal().start_held()

    cluster.kill_head()
    summary = document(driver, exits=3)

    assert (summary["halt"]["code"], summary["spend"]["charged_usd"]) == ("worker_lost", 4)
    # A retry reaches no node and so is free. It may be entered before another job's first attempt is.
    charges = sorted((void["attempt"] > 1, void["charged_microusd"]) for void in study.entries("void"))
    assert (charges[:4], set(charges[4:])) == ([(False, CAP_MICROUSD)] * 4, {(True, 0)})
