"""An OpenCode session's cost, ending and steps, from its database and its log."""

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct

from twoarm.harnesses import endings, prices
from twoarm.harnesses.agent_files import ends_of
from twoarm.harnesses.endings import Cause
from twoarm.harnesses.foreign import Name, name, read
from twoarm.harnesses.opencode_store import Error, Row, Store
from twoarm.harnesses.prices import Bill, Request
from twoarm.harnesses.program import ProgramConversation
from twoarm.harnesses.protocol import Agent, Ending, Report, Session, StepKind, Tokens, Usage

_TOOLS = {
    "bash": (StepKind.COMMAND, "command"),
    "read": (StepKind.READ, "filePath"),
    "edit": (StepKind.EDIT, "filePath"),
    "write": (StepKind.EDIT, "filePath"),
    "skill": (StepKind.SKILL, "name"),
}
_PATCHED = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)", re.MULTILINE)
_STREAM = re.compile(r'^timestamp=\S+ level=\w+ run=\w+ message=(?:stream |"stream error" .*?error\.error=(.*))', re.M)
_NO_RIPGREP = "OpenCode could not run ripgrep, which its search and its skills need"


class _Event(Struct):
    type: Name
    error: Error


class OpenCodeConversation(ProgramConversation):
    """A request's usage is stored only once the tools that it called have ended."""

    def __init__(self, argv: Sequence[str], environment: Mapping[str, str], agent: Agent, session: Session) -> None:
        super().__init__(argv, environment, session, _TOOLS)
        self._bill = Bill(agent.prices, agent.model or "")
        self._store = Store(session.home)
        self._earlier = {row.message_id for row in self._store.rows(texts=True) or ()}
        self._begun = False

    def hear(self, line: bytes) -> None:
        event = read(line, _Event)
        if event.type == "step_start":
            self._begun, self._ended = True, None
        elif event.type == "error":
            self._ended = _failure(event.error)

    def usage(self) -> Usage:
        if self._store.changed():
            self._rows(texts=False)
        return self._bill.so_far()

    def _rows(self, *, texts: bool) -> list[Row]:
        """The model's messages in this session, which are also put on the bill."""
        stored = self._store.rows(texts=texts) or []
        rows = [row for row in stored if row.message.role == "assistant" and row.message_id not in self._earlier]
        for row in rows:
            if row.part.type == "step-finish":
                used = row.part.tokens
                written, cached = used.cache.get("write", 0), used.cache.get("read", 0)
                tokens = Tokens(used.input, written, cached, used.output + used.reasoning)
                self._bill.add(row.part_id, Request(_model(row), tokens))
        return rows

    def report(self, exit_code: int | None) -> Report:
        rows = self._rows(texts=True)
        for row in rows:
            self._note(row)
        paid = {row.message_id for row in rows if row.part.type == "step-finish"}
        unpaid = {row.message_id for row in rows if row.part.type == "tool"} - paid
        answered = self._begun or bool(paid or unpaid)
        sound = len(self._bill) == sum(row.part.type == "step-finish" for row in rows) and (bool(rows) or not answered)
        self._steps.whole &= sound
        log = ends_of(self._store.folder / "log/opencode.log")
        if 'message="server unavailable"' in log:
            self._warnings.add(endings.NO_MCP_SERVER)
        last = next((row.message for row in reversed(rows) if not row.delegated), None)
        if last and last.error:
            cause = _failure(last.error)
        elif last and last.finish not in ("", "tool-calls") and not last.summary:
            cause = endings.FINISHED if last.finish in ("stop", "other", "unknown") else endings.REFUSED
            # It exits with 1 after any error, even a request that was too long and that compaction mended.
            exit_code = 0 if exit_code == 1 else exit_code
        else:
            retried = "".join(_STREAM.findall(log)[-1:]) if rows and not rows[-1].part.type else ""
            cause = self._ended or (endings.failed_request(0, retried) if retried else None)
        complete = sound and not unpaid
        return self._report(cause, exit_code, self._bill, complete=complete, answered=answered, turns=len(paid))

    def _note(self, row: Row) -> None:
        part, state, key = row.part, row.part.state, row.part_id
        self._version = self._version or name(row.version)
        if part.type == "text" and not row.message.summary:
            self._steps.add(key, StepKind.MESSAGE, part.text, delegated=row.delegated)
        elif part.type == "tool":
            self._steps.call(key, part.tool, state.input, "", delegated=row.delegated)
            if part.tool == "apply_patch" and (paths := _PATCHED.findall(state.input.get("patchText", ""))):
                self._steps.add(key, StepKind.EDIT, "\n".join(paths))
            failed = state.status == "error" or bool(state.metadata.get("exit"))
            self._steps.finish(key, state.output or state.error, failed=failed)
            if state.error.startswith("ripgrep"):
                self._warnings.add(_NO_RIPGREP)
                # A search can also fail by the agent's own fault. A skill cannot, and may be the very treatment.
                if part.tool == "skill":
                    self._delegated_outage = Cause(Ending.VOID, f"{_NO_RIPGREP}. Install it")
        elif part.type == "step-finish" and not row.delegated and len(self._answered_by) < prices.MOST_MODELS:
            self._answered_by.add(_model(row))
        if row.delegated and row.message.error and (cause := _failure(row.message.error)) and endings.is_outage(cause):
            self._delegated_outage = cause


def _model(row: Row) -> str:
    return f"{row.message.provider}/{row.message.model}"


def _failure(error: Error) -> Cause | None:
    if error.name == "MessageAbortedError":
        return None
    if error.name in ("MessageOutputLengthError", "ContentFilterError") or "generating summary" in error.data.message:
        return endings.REFUSED
    if error.name == "ProviderAuthError":
        return endings.CREDENTIALS
    return endings.failed_request(
        error.data.status_code, f"{error.name} {error.data.message} {error.data.response_body}"
    )
