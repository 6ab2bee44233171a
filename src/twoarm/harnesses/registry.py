"""Harnesses by the names that suites use. None is imported until it is asked for, so that `--help` stays quick."""

from collections.abc import Iterator, Mapping
from functools import cache
from pkgutil import resolve_name

from twoarm.core.errors import Finding, Refused
from twoarm.harnesses.protocol import Harness

BUILT_IN = {
    "command": "twoarm.harnesses.command:CommandAgent",
    "claude-code": "twoarm.harnesses.claude_code:ClaudeCode",
    "codex": "twoarm.harnesses.codex:Codex",
    "gemini-cli": "twoarm.harnesses.gemini_cli:GeminiCli",
    "opencode": "twoarm.harnesses.opencode:OpenCode",
}
DEFAULT_HARNESS = "claude-code"


@cache
def _classes() -> dict[str, str]:
    """Another package cannot take a built-in name: a seal that holds one must mean the same agent everywhere."""
    from importlib.metadata import entry_points

    added = {point.name: f"{point.module}:{point.attr}" for point in entry_points(group="twoarm.harnesses")}
    return BUILT_IN | dict(sorted(added.items())) | BUILT_IN


@cache
def _load(name: str) -> Harness:
    place = BUILT_IN.get(name) or _classes()[name]
    try:
        harness = resolve_name(place)()
        if not isinstance(harness, Harness):
            raise TypeError("it is no subclass of twoarm.harnesses.protocol.Harness")
    except Exception as error:
        message = f"The harness {name} could not be loaded from {place}: {error}. Mend or uninstall its package."
        raise Refused(Finding("broken_harness", message)) from error
    return harness


class _Harnesses(Mapping[str, Harness]):
    def __getitem__(self, name: str) -> Harness:
        return _load(name)

    def __contains__(self, name: object) -> bool:
        return name in BUILT_IN or name in _classes()

    def __iter__(self) -> Iterator[str]:
        return iter(_classes())

    def __len__(self) -> int:
        return len(_classes())


HARNESSES = _Harnesses()
