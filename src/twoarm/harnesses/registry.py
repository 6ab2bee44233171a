"""Harnesses by the names that suites use. None is imported until it is asked for, so that `--help` stays quick."""

from collections.abc import Iterator, Mapping
from functools import cache
from pkgutil import resolve_name

from twoarm.harnesses.protocol import Harness

BUILT_IN = {
    "command": "twoarm.harnesses.command:Command",
    "claude-code": "twoarm.harnesses.claude_code:ClaudeCode",
    "codex": "twoarm.harnesses.codex:Codex",
}
USUAL = "claude-code"


@cache
def _load(name: str) -> Harness:
    harness: Harness = resolve_name(BUILT_IN[name])()
    return harness


class _Harnesses(Mapping[str, Harness]):
    def __getitem__(self, name: str) -> Harness:
        return _load(name)

    def __iter__(self) -> Iterator[str]:
        return iter(BUILT_IN)

    def __len__(self) -> int:
        return len(BUILT_IN)


HARNESSES = _Harnesses()
