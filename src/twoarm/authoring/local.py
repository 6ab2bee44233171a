"""A command's own folder under `.twoarm/`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from twoarm.findings import Finding, Refused
from twoarm.ledger.disk import sole_writer


@contextmanager
def working_alone(folder: Path, doing: str) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            stack.enter_context(sole_writer(folder))
        except Refused:
            raise Refused(Finding("already_running", f"Another twoarm is {doing} this study. Wait for it.")) from None
        (folder.parent / ".gitignore").write_text("*\n")
        yield
