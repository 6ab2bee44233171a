"""OpenCode's database, which alone has its delegated work."""

import os
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field

from twoarm.harnesses.agent_files import open_regular
from twoarm.harnesses.foreign import Argument, Count, Given, Name, Shape, Text, read

FOLDER = ".local/share/opencode"
MOST_BYTES = 1 << 30
MOST_ROWS = 200_000
MOST_INSTRUCTIONS = 20_000_000
_QUERY = """
    select message.id, session.parent_id is not null, session.version, message.data, part.id, part.data
    from message join session on session.id = message.session_id left join part on part.message_id = message.id
    where :texts or json_extract(part.data, '$.type') = 'step-finish'
    order by message.time_created, message.id, part.id
"""


class Detail(Struct, rename="camel"):
    message: Text
    status_code: Count
    response_body: Text


class Error(Struct):
    name: Name
    data: Detail


class Message(Struct):
    role: Name
    finish: Name
    summary: Given
    error: Error | None
    provider: Name = field(name="providerID")
    model: Name = field(name="modelID")


class Used(Struct):
    input: Count
    output: Count
    reasoning: Count
    cache: dict[str, Count]


class State(Struct):
    status: Name
    input: dict[str, Argument]
    output: Text
    error: Text
    metadata: dict[str, Count]


class Part(Struct):
    type: Name
    text: Text
    tool: Text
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
    """Only a copy is opened: the agent can replace the files, and SQLite's locks do not reach into a container."""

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
        """None if there is no sound database. Without `texts`, only the parts that hold usage."""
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
        for name in ("opencode.db-wal", "opencode.db"):
            if file := open_regular(self.folder / name):
                with file, open(f"{scratch}/{name}", "wb") as copy:
                    if os.fstat(file.fileno()).st_size > MOST_BYTES:
                        return False
                    shutil.copyfileobj(file, copy)
        return file is not None


def _read(path: str, texts: bool) -> list[Row] | None:
    with closing(sqlite3.connect(path)) as database:
        database.text_factory = lambda content: content.decode(errors="replace")
        database.set_progress_handler(lambda: 1, MOST_INSTRUCTIONS)
        database.execute("pragma trusted_schema = off")
        found = database.execute(_QUERY, {"texts": texts}).fetchmany(MOST_ROWS + 1)
    if len(found) > MOST_ROWS:
        return None
    return [
        Row(str(key), bool(child), str(version), _as(message, Message), str(part_key), _as(part, Part))
        for key, child, version, message, part_key, part in found
    ]


def _as(cell: object, kind: type[Shape]) -> Shape:
    return read(str(cell).encode(), kind)
