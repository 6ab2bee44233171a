"""promptfoo's results: a provider with a prompt is an arm, and a test is a task."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256

import msgspec
from msgspec import Struct

from twoarm.analysis.importers.cells import name_key, read_name
from twoarm.analysis.importers.source import Amount, Source, as_log
from twoarm.analysis.observations import Observation
from twoarm.core.errors import Refused, counted

_ERROR = 2
_MAX_NAME_LENGTH = 60
_REDACTED = "[REDACTED]"
# Only some of its graders mark their errors. The others give the error as their reason.
_GRADER_ERROR = re.compile(
    r"API (call )?error|No (output|embedding)$|Embedding not found|Error parsing output|Unknown error fetching"
    r"|Could not perform remote grading"
)
_GRADED_BY_MODEL = re.compile(r"model-graded|factuality|similar|context-|relevance|classifier|moderation|select-best")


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
    raw: object = None


class _Test(Struct):
    description: str | None = None
    vars: dict[str, object] | None = None
    checks: object = msgspec.field(default=None, name="assert")
    options: dict[str, object] | None = None


class _Grade(Struct, rename="camel"):
    passed: bool | None = msgspec.field(default=None, name="pass")
    reason: object = None
    assertion: dict[str, object] | None = None
    metadata: dict[str, object] | None = None
    component_results: "list[_Grade | None] | None" = None

    @property
    def errored(self) -> bool:
        by_model = not self.passed and _GRADED_BY_MODEL.search(str((self.assertion or {}).get("type")))
        return (
            (self.metadata or {}).get("graderError") is True
            or bool(by_model and _GRADER_ERROR.match(str(self.reason)))
            or any(part and part.errored for part in self.component_results or ())
        )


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
    grading_result: _Grade | None = None

    @property
    def ungraded(self) -> bool:
        return not (self.success or self.errored) and bool(self.grading_result and self.grading_result.errored)

    @property
    def errored(self) -> bool:
        return self.failure_reason == _ERROR or bool(self.response and self.response.error)


class _Options(Struct):
    repeat: int = 1


class _Run(Struct, rename="camel"):
    """A run's results, and its options unless it was written as JSON Lines."""

    results: list[_Result]
    runtime_options: _Options | None = None


def results_in(first: object, rest: Iterable[object]) -> object | None:
    """The run, if a file's JSON values are promptfoo's: one document, or a result on each line."""
    match first:
        case {"results": {"results": list(results)}, **others}:
            return {"results": results, "runtimeOptions": others.get("runtimeOptions")}
        case {"promptIdx": _, "testIdx": _, "provider": _, "testCase": _}:
            return {"results": [first, *rest]}
    return None


def read_promptfoo(document: object, source: Source) -> None:
    run = as_log(document, _Run, source, "promptfoo")
    results = sorted(run.results, key=lambda result: result.test_idx)
    if not results:
        raise Refused(source.finding("empty_table", "There are no results here. Run `promptfoo eval` again."))
    arms, repeats = _arms(results), Counter[tuple[str, int]]()
    source.exact_tasks, source.zeroed_by = True, "promptfoo"
    tasks = _tasks(results, run.runtime_options, source)
    for result in results:
        task = tasks[result.test_idx]
        repeats[task, result.prompt_idx] += 1
        row = Observation(task, arms[result.prompt_idx], repeats[task, result.prompt_idx], None, _values(result))
        source.rows.append(row)
    if errors := sum(result.errored for result in results):
        source.notes.append(f"{counted(errors, 'result')} ended in an error, and counted as unknown.")
    if ungraded := sum(result.ungraded for result in results):
        source.notes.append(f"{counted(ungraded, 'result')} had a grader that failed, and counted as unknown.")
    if cached := sum(bool(result.response and result.response.cached) for result in results):
        source.notes.append(
            f"{counted(cached, 'result')} came from promptfoo's cache, with no spend, time or tokens, and may repeat "
            "an earlier answer. Run it with --no-cache."
        )


def _values(result: _Result) -> dict[str, float | None]:
    if result.errored:
        return {"acceptance": None}
    response, values = (
        result.response or _Response(),
        {"acceptance": None if result.ungraded else float(result.success)},
    )
    if not response.cached:
        # The result's own `cost` and `tokenUsage` are 0 where the provider gave none.
        values["spend"] = response.cost
        values["wall_time"] = None if result.latency_ms is None else result.latency_ms / 1000
        values["tokens"] = response.token_usage.total if response.token_usage else None
    return values


def _arms(results: Sequence[_Result]) -> dict[int, str]:
    """The arm of each of promptfoo's columns, named by what differs between them."""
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
    """A prompt's label, file or number. With no label, promptfoo gives it its text, after its file's name."""
    file, colon, _ = label.partition(": ")
    name = file if colon and "." in file and " " not in file else label
    return name if 0 < len(name) <= _MAX_NAME_LENGTH and "{{" not in name else f"prompt{number}"


def _tasks(results: Sequence[_Result], options: _Options | None, source: Source) -> dict[int, str]:
    """The task of each of promptfoo's rows. Each repeat has a row of its own, so a test is known by what it says."""
    tests = {result.test_idx: result.test_case for result in results}
    prompts = defaultdict(list)
    for result in sorted(results, key=lambda result: result.prompt_idx):
        prompts[result.test_idx].append(result.prompt.raw)
    rows, tasks = defaultdict(list), {}
    for at, name in zip(tests, _names(list(tests.values())), strict=True):
        rows[name].append(at)
        tasks[at] = _shortened(name)
    for name, alike in rows.items():
        test = tests[alike[0]]
        if _REDACTED in _canonical([test.vars, test.checks]):
            own = (test.options or {}).get("repeat")
            repeat = own if isinstance(own, int) else options.repeat if options else None
            apart = _redacted_tests({at: _canonical(prompts[at]) for at in alike}, repeat, source)
            if len(apart) > 1:
                tasks |= {at: f"{_shortened(name)}#{number}" for number, each in enumerate(apart, 1) for at in each}
    return tasks


def _names(tests: Sequence[_Test]) -> list[str]:
    """A test's variables, then as much more as tells it from the others."""
    names = [_canonical(test.vars or {}) for test in tests]
    for parts in ([[test.description, test.checks] for test in tests], [test.options or {} for test in tests]):
        keys = list(zip(names, map(_canonical, parts), strict=True))
        kinds = Counter(name for name, _ in set(keys))
        names = [name if kinds[name] == 1 and name != "{}" else name + more for name, more in keys]
    return names


def _redacted_tests(prompts: Mapping[int, str], repeat: int | None, source: Source) -> list[list[int]]:
    """The rows of each test, where redaction has made them alike. `prompts` are the rows', as they were sent."""
    if repeat == 1:
        return [[at] for at in prompts]
    if len(prompts) <= (repeat or 1):
        return [list(prompts)]
    tests = defaultdict(list)
    for at, prompt in prompts.items():
        tests[prompt].append(at)
    if all(len(rows) == (repeat or 1) for rows in tests.values()):
        return list(tests.values())
    remedy = "Give each test a description of its own." if repeat else "Give its output as .json, which tells."
    message = (
        f"promptfoo redacted a value, so {len(prompts)} rows could be one test's repeats or several tests. {remedy}"
    )
    raise Refused(source.finding("ambiguous_task", message))


def _canonical(value: object) -> str:
    return json.dumps(value, sort_keys=True)


def _shortened(name: str) -> str:
    return name if len(name) <= _MAX_NAME_LENGTH else f"{name[:45]}...{sha256(name.encode()).hexdigest()[:12]}"
