"""What every command shares: `--json`, printing, and refusals as exit code 2."""

import functools
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import click

from twoarm.findings import Refused, refusing_system_errors

HALTED, INTERRUPTED = 3, 130

# Terminal escapes and bidirectional overrides in users' or agents' text must not act on the terminal.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True)
class Answer:
    """A command's result: its JSON document, the same for people, and its exit code."""

    document: object
    text: Callable[[], str]
    exit_code: int = 0


def inert(text: str) -> str:
    return _ACTIVE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def tell(message: str) -> None:
    """Progress and warnings go to standard error."""
    click.echo(inert(message), err=True)


def answers(work: Callable[..., Answer]) -> Callable[..., None]:
    """Turn a function that returns an Answer into a command's callback, adding `--json`."""

    @click.option("--json", "as_json", is_flag=True, help="Print one JSON document on standard output.")
    @functools.wraps(work)
    def command(*arguments: Any, as_json: bool, **options: Any) -> None:
        try:
            with refusing_system_errors():
                answer = work(*arguments, **options)
        except Refused as refused:
            answer = refusal(refused)
        except KeyboardInterrupt:
            halt = {"code": "interrupted", "message": "Interrupted."}
            answer = Answer({"halt": halt}, lambda: halt["message"], INTERRUPTED)
        show(answer, as_json)

    return command


def refusal(refused: Refused) -> Answer:
    return Answer({"findings": [finding.as_json() for finding in refused.findings]}, refused.__str__, exit_code=2)


def show(answer: Answer, as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(answer.document, indent=2, allow_nan=False))
    else:
        click.echo(inert(answer.text()), err=answer.exit_code == 2)
    raise SystemExit(answer.exit_code)
