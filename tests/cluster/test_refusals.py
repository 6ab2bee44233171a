"""What is wrong with a cluster is said before anything is launched."""

from cluster.studies import document
from support.studies import TWOARM


def refusals(study, **options):
    """Each finding's code, the workers that it names, and its message."""
    findings, workers = document(study.start_run(**options), exits=2)["findings"], study.cluster.workers
    assert not (study.runs / "journal.jsonl").exists()
    assert study.launches() == study.cluster.leftovers() == []
    found = {}
    for finding in findings:
        named = sorted(name for name, worker in workers.items() if worker.id[:8] in finding["message"])
        found[finding["code"], *named] = finding["message"]
    return found


def use_claude_code(study, **versions):
    """Each worker gets a `claude` that can only tell its version."""
    del study.suite["command"]
    study.suite |= {"harness": "claude-code", "model": "claude-sonnet-4-5"}
    for worker, version in versions.items():
        study.cluster.install(worker, "claude", f"#!/bin/sh\necho '{version} (Claude Code)'\n")


def test_the_drivers_credentials_and_variables_do_not_reach_a_worker(study):
    use_claude_code(study, north="2.1.1", south="2.1.1")
    study.suite["pass_env"].append("NORTH_ONLY")
    study.environment |= {"NORTH_ONLY": "1", "ANTHROPIC_API_KEY": "dummy"}

    found = refusals(study.seal())

    assert found.keys() == {("missing_env", "south"), ("missing_credentials", "south")}
    assert "NORTH_ONLY" in found["missing_env", "south"]


def test_workers_whose_agents_differ_are_refused(study):
    use_claude_code(study, north="2.1.1", south="2.1.2")
    for variant in study.methodology["variants"]:
        variant["env"]["ANTHROPIC_API_KEY"] = "dummy"

    found = refusals(study.seal())

    assert found.keys() == {("harness_version_mismatch", "north", "south")}
    assert "has 2.1.2" in found["harness_version_mismatch", "north", "south"]


def test_workers_with_another_twoarm_or_none_are_refused(study, cluster):
    cluster.install("north", "twoarm/__init__.py", '__version__ = "0.0.1"\n')
    cluster.install("south", "twoarm.py", "raise ModuleNotFoundError\n")

    found = refusals(study.seal())

    assert "twoarm is 0.0.1" in found["twoarm_version_mismatch", "north"]
    assert "twoarm is not installed" in found["twoarm_version_mismatch", "south"]


def test_a_worker_whose_tools_fail_the_preflight_is_refused(study, cluster):
    cluster.install("south", "grep", "#!/bin/sh\nexit 1\n")
    assert refusals(study.seal()).keys() == {("preflight_failed", "south")}


def test_a_driver_without_the_clusters_token_is_refused(study):
    study.environment["RAY_AUTH_TOKEN"] = "another-dummy-token"
    assert "token" in refusals(study.seal())["cluster_unreachable",]


def test_a_driver_that_is_not_in_the_cluster_is_told_how_to_join(study, cluster):
    seeing_no_node = ["unshare", "--pid", "--fork", "--mount-proc", TWOARM]
    found = refusals(study.seal(), program=seeing_no_node)
    assert f"ray start --address {cluster.address} --num-cpus 0" in found["cluster_unreachable",]


def test_usage_statistics_and_the_upload_under_uv_are_off_before_ray_is_imported(study):
    """The stand-in imports the real Ray, and ends before anything is joined or uploaded."""
    stand_in = f"""import os, sys
sys.path.remove(os.path.dirname(__file__)); del sys.modules["ray"]
from ray._private import ray_constants
with open("{study.probe}/settings", "w") as file:
    print(os.environ["RAY_USAGE_STATS_ENABLED"], ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV, file=file)
os._exit(0)"""
    study.environment |= {"PYTHONPATH": study.write("modules/ray.py", stand_in).parent, "RAY_USAGE_STATS_ENABLED": "1"}
    document(study.seal().start_run(), exits=2)
    assert (study.probe / "settings").read_text() == "0 False\n"
