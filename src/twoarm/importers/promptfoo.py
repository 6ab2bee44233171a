"""promptfoo's results: a provider with a prompt is an arm, and a test is a task."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from hashlib import sha256

import msgspec
from msgspec import Struct

from twoarm.findings import Refused, counted
from twoarm.importers.cells import name_key, read_name
from twoarm.importers.logs import Amount, as_log
from twoarm.importers.source import Source
from twoarm.results.observations import Observation

_ERROR = 2
_LONGEST_NAME = 60


class _Tokens(Struct):
    total: Amount | None = None


class _Response(Struct, rename="camel"):
    cost: Amount | None = None
    token_usage: _Tokens | None = None
    cached: bool | None = None
    error: object = None


class _Provider(Struct):
    id: str
    label: str | None = None


class _Prompt(Struct):
    label: str = ""


class _Test(Struct):
    description: str | None = None
    vars: dict[str, object] | None = None
    checks: object = msgspec.field(default=None, name="assert")


class _Result(Struct, rename="camel"):
    provider: _Provider
    prompt: _Prompt
    prompt_idx: int
    test_idx: int
    success: bool
    test_case: _Test
    failure_reason: int | None = None
    latency_ms: Amount | None = None
    response: _Response | None = None

    @property
    def errored(self) -> bool:
        return self.failure_reason == _ERROR or bool(self.response and self.response.error)


def results_in(first: object, rest: Iterable[object]) -> object | None:
    """None unless the file's JSON values are promptfoo's: one document, or a result on each line."""
    match first:
        case {"results": {"results": list(results)}}:
            return results
        case {"promptIdx": _, "testIdx": _, "provider": _, "testCase": _}:
            return [first, *rest]
    return None


def read_promptfoo(document: object, source: Source) -> None:
    results = sorted(as_log(document, list[_Result], source, "promptfoo"), key=lambda result: result.test_idx)
    if not results:
        raise Refused(source.finding("empty_table", "There are no results here. Run `promptfoo eval` again."))
    arms, repeats = _arms(results), Counter[tuple[str, int]]()
    source.exact_tasks, source.zeroed_by = True, "promptfoo"
    for result, task in zip(results, _tasks([result.test_case for result in results]), strict=True):
        repeats[task, result.prompt_idx] += 1
        row = Observation(task, arms[result.prompt_idx], repeats[task, result.prompt_idx], None, _values(result))
        source.rows.append(row)
    if errors := sum(result.errored for result in results):
        source.notes.append(f"{counted(errors, 'result')} ended in an error, and counted as unknown.")
    if cached := sum(bool(result.response and result.response.cached) for result in results):
        source.notes.append(
            f"{counted(cached, 'result')} came from promptfoo's cache, with no spend, time or tokens, and may repeat "
            "an earlier answer. Run it with --no-cache."
        )


def _values(result: _Result) -> dict[str, float | None]:
    if result.errored:
        return {"acceptance": None}
    response, values = result.response or _Response(), dict[str, float | None](acceptance=float(result.success))
    if not response.cached:
        # The result's own `cost` and `tokenUsage` are 0 where the provider gave none.
        values["spend"] = response.cost
        values["wall_time"] = None if result.latency_ms is None else result.latency_ms / 1000
        values["tokens"] = response.token_usage.total if response.token_usage else None
    return values


def _arms(results: Sequence[_Result]) -> dict[int, str]:
    """By promptfoo's column, each named by what differs between them."""
    columns = {result.prompt_idx: result for result in sorted(results, key=lambda result: result.prompt_idx)}
    labels = list(dict.fromkeys(each.prompt.label for each in columns.values()))
    providers = {at: each.provider.label or each.provider.id for at, each in columns.items()}
    names = {}
    for at, each in columns.items():
        prompt = _prompt_name(each.prompt.label, labels.index(each.prompt.label) + 1)
        by_provider = len(set(providers.values())) > 1 or len(labels) == 1
        names[at] = read_name("/".join([providers[at]] * by_provider + [prompt] * (len(labels) > 1)))
    uses = Counter(map(name_key, names.values()))
    return {at: name if uses[name_key(name)] == 1 else f"{name}#{at + 1}" for at, name in names.items()}


def _prompt_name(label: str, number: int) -> str:
    """A prompt with no label has its text as one, after its file's name if it has a file."""
    file, colon, _ = label.partition(": ")
    name = file if colon and "." in file and " " not in file else label
    return name if 0 < len(name) <= _LONGEST_NAME and "{{" not in name else f"prompt{number}"


def _tasks(tests: Sequence[_Test]) -> list[str]:
    """Each repeat has a number of its own, so a test is known by its variables, and else by all that it says."""
    keys = [(_canonical(test.vars or {}), _canonical([test.description, test.checks])) for test in tests]
    kinds = defaultdict(set)
    for variables, rest in keys:
        kinds[variables].add(rest)
    return [
        _shortened(variables if len(kinds[variables]) == 1 and variables != "{}" else variables + rest)
        for variables, rest in keys
    ]


def _canonical(value: object) -> str:
    return json.dumps(value, sort_keys=True)


def _shortened(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"{name[:45]}...{sha256(name.encode()).hexdigest()[:12]}"
