import json
import shutil
from pathlib import Path

import pytest
from importers.all_rows import read_rows

from twoarm.analysis.importers import Layout, read_sources
from twoarm.analysis.observations import Observation
from twoarm.core.errors import Refused

USAGE = {"cost_usd": 0.5, "n_input_tokens": 900, "n_cache_tokens": 800, "n_output_tokens": 80}
TIMING = {"started_at": "2026-01-18T14:00:00", "finished_at": "2026-01-18T14:01:30.5"}


def trial(job, name="vat__1", rewards=None, **fields):
    folder = job / name
    folder.mkdir(parents=True)
    (job / "result.json").write_text('{"n_total_trials": 1}')
    result = {"id": str(folder), "task_name": name.partition("__")[0], "verifier_result": {"rewards": rewards}}
    (folder / "result.json").write_text(json.dumps(result | fields))
    return folder


def test_a_trial_is_a_row_and_its_folder_the_arm(tmp_path, monkeypatch):
    folder = trial(tmp_path / "old", rewards={"reward": 1.0}, agent_result=USAGE, agent_execution=TIMING)
    (folder / "logs").mkdir()
    (folder / "logs" / "result.json").write_text("{}")
    monkeypatch.chdir(tmp_path / "old")
    values = {"acceptance": 1, "spend": 0.5, "wall_time": 90.5, "tokens": 980}
    assert read_rows([Path()]) == [Observation("vat", "old", None, None, values)]


def test_the_folder_of_jobs_may_be_named(tmp_path):
    for job, name in (("old", "vat__1"), ("old", "vat__2"), ("new", "vat__1")):
        trial(tmp_path / job, name)
    assert [row.arm for row in read_rows([tmp_path])] == ["new", "old", "old"]


@pytest.mark.parametrize(
    ("rewards", "fields", "accepted"),
    [
        ({"reward": 0.99}, {}, 0),
        ({"reward": 2, "style": 0}, {}, 1),
        ({"accuracy": 1}, {}, 1),
        ({"reward": 0}, {"exception_info": {"exception_type": "AgentTimeoutError"}}, 0),
        ({"reward": 0}, {"reward_valid": False}, None),
        ({"reward": None}, {}, None),
        ({"reward": float("nan")}, {}, None),
        ({"reward": "1"}, {}, None),
        ({}, {}, None),
        (None, {}, None),
        (None, {"verifier_result": None}, None),
    ],
)
def test_a_reward_of_one_is_accepted_and_a_null_one_is_not_zero(tmp_path, rewards, fields, accepted):
    trial(tmp_path, rewards=rewards, **fields)
    (source,) = read_sources([tmp_path])
    assert source.rows[0].values["acceptance"] == accepted
    assert ("1 trial had a null or invalid reward" in " ".join(source.notes)) == (accepted is None)


def test_one_of_several_rewards_must_be_chosen(tmp_path):
    trial(tmp_path, rewards={"tests": 1, "style": 0})
    with pytest.raises(Refused, match="only 'tests', 'style'"):
        read_rows([tmp_path])
    assert read_rows([tmp_path], Layout({"accepted": "style"}))[0].values["acceptance"] == 0


def test_steps_are_summed_and_an_unknown_part_makes_the_sum_unknown(tmp_path):
    step = {"agent_result": USAGE, "agent_execution": TIMING}
    trial(tmp_path, step_results=[step, step | {"agent_result": USAGE | {"cost_usd": None}}, {"step_name": "unrun"}])
    assert read_rows([tmp_path])[0].values == {"acceptance": None, "spend": None, "wall_time": 181, "tokens": 1960}


def test_times_may_have_zones(tmp_path):
    trial(tmp_path, agent_execution={"started_at": "2026-01-18T14:00:00Z", "finished_at": "2026-01-18T15:00:09+01:00"})
    assert read_rows([tmp_path])[0].values["wall_time"] == 9


def test_unfinished_trials_and_mixed_agents_are_said(tmp_path):
    for name in ("a", "b"):
        trial(tmp_path, name, {"reward": 1}, agent_info={"name": "codex", "model_info": {"name": name}})
    (tmp_path / "c").mkdir()
    (tmp_path / "c" / "config.json").write_text("{}")
    unfinished, mixed = read_sources([tmp_path])[0].notes
    assert unfinished.startswith("1 trial never finished")
    assert mixed.endswith("codex with a, codex with b.")


def test_damaged_and_copied_trials_are_named(tmp_path):
    shutil.copytree(trial(tmp_path, "a"), tmp_path / "b")
    (trial(tmp_path, "c") / "result.json").write_text('{"task_name": ')
    trial(tmp_path, "d", agent_result={"cost_usd": -1})
    with pytest.raises(Refused) as refused:
        read_rows([tmp_path])
    found = [(finding.code, Path(finding.file).parent.name) for finding in refused.value.findings]
    assert found == [("duplicate_row", "b"), ("unreadable_trial", "c"), ("unreadable_trial", "d")]


def test_a_folder_with_no_trials_is_refused(tmp_path):
    with pytest.raises(Refused, match="no_trials"):
        read_rows([tmp_path])


def test_one_name_in_two_datasets_is_two_tasks(tmp_path):
    trial(tmp_path / "old", "vat__1", source="easy")
    trial(tmp_path / "old", "vat__2", source="hard")
    trial(tmp_path / "new", "sums__1", source="hard")
    trial(tmp_path / "new", "vat__1", source="hard")
    assert [row.task for row in read_rows([tmp_path])] == ["sums", "hard/vat", "easy/vat", "hard/vat"]


def test_each_arm_may_have_its_own_copy_of_a_dataset(tmp_path):
    trial(tmp_path / "old", source="set")
    trial(tmp_path / "new", source="set-with-skill")
    first, second = read_sources([tmp_path])
    assert (first.rows[0].task, second.rows[0].task, "matched by their names" in first.notes[-1]) == (
        "vat",
        "vat",
        True,
    )
