"""How twoarm says no: findings, and the one exception that carries them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from difflib import get_close_matches


@dataclass(frozen=True)
class Finding:
    """One fault. The message says what is wrong and what would be right."""

    code: str
    message: str
    file: str | None = None
    line: int | None = None

    def as_json(self) -> dict[str, str | int | None]:
        return asdict(self)

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part is not None)
        return f"{place}{': ' if place else ''}{self.message} [{self.code}]"


class Refused(Exception):
    """The request was not carried out; `findings` has every reason."""

    def __init__(self, *findings: Finding) -> None:
        super().__init__(*findings)
        self.findings = findings

    def __str__(self) -> str:
        return "\n".join(map(str, self.findings))


def refuse_any(findings: Iterable[Finding]) -> None:
    if distinct := tuple(dict.fromkeys(findings)):
        raise Refused(*distinct)


@contextmanager
def refusing_system_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        file = None if error.filename is None else str(error.filename)
        raise Refused(Finding("system_error", f"{error.strerror or error}.", file)) from error


def listing(names: Iterable[object], most: int = 10) -> str:
    shown = [str(name) for name in names]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def indented(output: str, lines: int = 15) -> str:
    """The last lines of a program's output, to follow a message."""
    return "".join(f"\n    {line[:300]}" for line in output.splitlines()[-lines:])


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def suggestion(name: str, known: Iterable[str]) -> str:
    """The remedy for an unknown name: the nearest known one, or else the known ones."""
    by_folded = {each.casefold(): each for each in sorted(known)}
    if nearest := get_close_matches(name[:200].casefold(), by_folded, n=1):
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    return f"Known: {listing(by_folded.values(), 30)}." if by_folded else "None is declared."
