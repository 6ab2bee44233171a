"""An Inspect AI task whose mock models answer, or fail, by a hash of the model, sample and epoch."""

from zlib import crc32

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import Score, accuracy, match, scorer
from inspect_ai.solver import solver


def luck(state):
    return crc32(f"{state.model} {state.sample_id} {state.epoch}".encode()) % 10


@solver
def guess():
    async def solve(state, generate):
        if luck(state) == 0:
            raise RuntimeError("The sandbox went away.")
        right = luck(state) > (5 if state.model.name == "old" else 2)
        output = ModelOutput.from_content(state.model.name, state.target.text if right else "no idea")
        output.usage = ModelUsage(input_tokens=70, input_tokens_cache_read=20, output_tokens=10, total_tokens=100)
        output.usage.total_cost = 0.25
        state.output = await get_model(str(state.model), custom_outputs=[output], memoize=False).generate(state.input)
        return state

    return solve


@scorer(metrics=[accuracy()])
def neatness():
    async def score(state, target):
        return Score(value="CPIN"[luck(state) % 4])

    return score


@task
def sums():
    samples = [Sample(f"{n} + {n}", target=str(2 * n)) for n in range(1, 5)]
    return Task(samples, solver=guess(), scorer=[match(), neatness()], epochs=3, fail_on_error=False)
