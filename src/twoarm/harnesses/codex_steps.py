"""Codex's steps, from its logs: standard output leaves out delegated work."""

import re

from twoarm.harnesses.codex_events import Item, Logged
from twoarm.harnesses.foreign import Argument, read
from twoarm.harnesses.protocol import StepKind
from twoarm.harnesses.steps import Steps

TOOLS = {"exec_command": (StepKind.COMMAND, "cmd"), "view_image": (StepKind.READ, "path")}
_SKILL = re.compile(r"(?:^|/)skills/(?:.+/)?([^/]+)/SKILL\.md$")


class CodexSteps:
    """A call is logged as it is made, so that one which never ends still counts. Its item then says what it was."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self._explained: set[str] = set()

    def note(self, line: Logged, *, delegated: bool) -> None:
        payload, at, steps = line.payload, line.timestamp, self._steps
        key = payload.call_id or payload.item.id
        match payload.type:
            case "item_completed" if found := _explain(payload.item):
                kind, text, result = found
                steps.add(key, kind, text, at, delegated=delegated)
                steps.finish(key, result, failed=payload.item.status in ("failed", "declined"))
                if steps.whole:
                    self._explained.add(key)
            case _ if key in self._explained:
                pass
            case "function_call":
                arguments = read(payload.arguments.encode(errors="replace"), dict[str, Argument])
                tool = f"{payload.namespace}__{payload.name}" if payload.namespace.startswith("mcp") else payload.name
                steps.call(key, tool, arguments, at, delegated=delegated)
            case "custom_tool_call":
                steps.call(key, payload.name, {"input": payload.input}, at, delegated=delegated)
            case "function_call_output" | "custom_tool_call_output":
                steps.finish(key, payload.output, failed=False)
            case "web_search_call":
                sought = payload.action.query or payload.action.url
                steps.add(payload.id or at, StepKind.TOOL, f"web_search {sought}", at, delegated=delegated)


def _explain(item: Item) -> tuple[StepKind, str, str] | None:
    """Codex reads files and skills with commands, and says itself which commands do no more than that."""
    match item.type:
        case "AgentMessage":
            return StepKind.MESSAGE, item.content, ""
        case "FileChange":
            return StepKind.EDIT, "\n".join(item.changes), item.stdout + item.stderr
        case "CommandExecution" if {part.type for part in item.parsed_cmd} == {"read"}:
            paths = [part.path for part in item.parsed_cmd]
            if skills := [found[1] for path in paths if (found := _SKILL.search(path[-1000:]))]:
                return StepKind.SKILL, "\n".join(skills), item.aggregated_output
            return StepKind.READ, "\n".join(paths), item.aggregated_output
        case "CommandExecution":
            return StepKind.COMMAND, "".join(item.command[-1:]), item.aggregated_output
    return None
