"""An OpenCode session's cost, ending and steps, from its database and its log."""

import os
import re
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from twoarm.core.files import ends_of, open_regular
from twoarm.harnesses import endings
from twoarm.harnesses.endings import Cause
from twoarm.harnesses.prices import Request
from twoarm.harnesses.program import ProgramConversation
from twoarm.harnesses.protocol import Agent, Ending, Report, Session, StepKind, Tokens, Usage
from twoarm.harnesses.shapes import AsText, Count, Name, Shape, name

FOLDER = ".local/share/opencode"
MAX_BYTES = 1 << 30
MAX_ROWS = 200_000
MAX_INSTRUCTIONS = 20_000_000
_QUERY = """
    select message.id, session.parent_id is not null, session.version, message.data, part.id, part.data
    from message join session on session.id = message.session_id left join part on part.message_id = message.id
    where :texts or json_extract(part.data, '$.type') = 'step-finish'
    order by message.time_created, message.id, part.id
"""
TOOLS = {
    "bash": (StepKind.COMMAND, "command"),
    "read": (StepKind.READ, "filePath"),
    "edit": (StepKind.EDIT, "filePath"),
    "write": (StepKind.EDIT, "filePath"),
    "skill": (StepKind.SKILL, "name"),
}
_PATCHED = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)", re.MULTILINE)
_STREAM = re.compile(r'^timestamp=\S+ level=\w+ run=\w+ message=(?:stream |"stream error" .*?error\.error=(.*))', re.M)
_NO_RIPGREP = "OpenCode could not run ripgrep, which its search and its skills need"


class Detail(Shape):
    message: str
    status_code: Count
    response_body: str


class Error(Shape):
    name: Name
    data: Detail


class Message(Shape):
    role: Name
    finish: Name
    summary: bool
    error: Error | None
    provider_id: Name
    model_id: Name


class Used(Shape):
    input: Count
    output: Count
    reasoning: Count
    cache: dict[str, Count]


class State(Shape):
    status: Name
    input: dict[str, AsText]
    output: str
    error: str
    metadata: dict[str, Any]


class Part(Shape):
    type: Name
    text: str
    tool: str
    state: State
    tokens: Used


class Row(NamedTuple):
    """A message with one of its parts, which is empty if it has none."""

    message_id: str
    delegated: bool
    version: str
    message: Message
    part_id: str
    part: Part


class Store:
    """Its database. Only a copy is opened: the agent can replace it, and SQLite's locks stop at a container."""

    def __init__(self, home: Path) -> None:
        self.folder = home.resolve() / FOLDER
        self._seen: object = None
        self._not_before = 0.0

    def changed(self) -> bool:
        """Whether a look is worth its time, of which looking gets a tenth at most."""
        if time.monotonic() < self._not_before:
            return False
        before, self._seen = self._seen, [(each.st_size, each.st_mtime_ns) for each in self._statuses()]
        return before != self._seen

    def _statuses(self) -> list[os.stat_result]:
        try:
            return [os.lstat(self.folder / name) for name in ("opencode.db", "opencode.db-wal")]
        except OSError:
            return []

    def rows(self, *, texts: bool) -> list[Row] | None:
        """The rows, or None if the database is unsound. Without `texts`, only the parts that hold usage."""
        started = time.monotonic()
        try:
            with tempfile.TemporaryDirectory() as scratch:
                return _read(f"{scratch}/opencode.db", texts) if self._copy(scratch) else None
        except (OSError, sqlite3.Error):
            return None
        finally:
            self._not_before = started + 10 * (time.monotonic() - started)

    def _copy(self, scratch: str) -> bool:
        if os.path.realpath(self.folder) != str(self.folder):
            return False
        for part in ("opencode.db-wal", "opencode.db"):
            if file := open_regular(self.folder / part):
                with file, open(f"{scratch}/{part}", "wb") as copy:
                    if os.fstat(file.fileno()).st_size > MAX_BYTES:
                        return False
                    shutil.copyfileobj(file, copy)
        return file is not None


def _read(path: str, texts: bool) -> list[Row] | None:
    with closing(sqlite3.connect(path)) as database:
        database.text_factory = lambda content: content.decode(errors="replace")
        database.set_progress_handler(lambda: 1, MAX_INSTRUCTIONS)
        database.execute("pragma trusted_schema = off")
        rows = database.execute(_QUERY, {"texts": texts}).fetchmany(MAX_ROWS + 1)
    if len(rows) > MAX_ROWS:
        return None
    return [
        Row(str(key), bool(child), str(version), Message.read(str(message)), str(part_key), Part.read(str(part)))
        for key, child, version, message, part_key, part in rows
    ]


class _Event(Shape):
    type: Name
    error: Error


class OpenCodeConversation(ProgramConversation):
    """A session. A request's usage is stored only once the tools that it called have ended."""

    tools = TOOLS

    def __init__(self, argv: Sequence[str], environment: Mapping[str, str], agent: Agent, session: Session) -> None:
        super().__init__(argv, environment, agent, session)
        self._store = Store(session.home)
        self._earlier = {row.message_id for row in self._store.rows(texts=True) or ()}
        self._begun = False

    def hear(self, line: bytes) -> None:
        event = _Event.read(line)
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
        elif part.type == "step-finish" and not row.delegated:
            self._note_answer(_model(row))
        if row.delegated and row.message.error:
            self._note_delegated(_failure(row.message.error))


def _model(row: Row) -> str:
    return f"{row.message.provider_id}/{row.message.model_id}"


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
