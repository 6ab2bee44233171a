"""The overhead benchmark's jobs as an Inspect AI task. It runs in the peers' environment."""

import json
from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import CORRECT, INCORRECT, Score, accuracy, scorer
from inspect_ai.solver import solver
from inspect_ai.util import sandbox


@solver
def shell_agent(command):
    async def solve(state, generate):
        await sandbox().exec(["sh", "-c", command], input=state.input_text, env={"TWOARM_USAGE_FILE": "usage.json"})
        return state

    return solve


@scorer(metrics=[accuracy()])
def shell_check(command):
    async def score(state, target):
        return Score(value=CORRECT if (await sandbox().exec(["sh", "-c", command])).success else INCORRECT)

    return score


@task
def overhead(plan):
    """`plan` is a JSON file: the `agent`, the `check`, and in `fixtures` each job's folder."""
    given = json.loads(Path(plan).read_text())
    return Task(
        dataset=[Sample(input="Correct the answer.", files={".": folder}) for folder in given["fixtures"]],
        solver=shell_agent(given["agent"]),
        scorer=shell_check(given["check"]),
        sandbox="local",
    )
