"""What every command shares: `--json`, printing, and refusals as exit code 2."""

import functools
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import click

from twoarm.findings import Refused, refusing_system_errors
from twoarm.render.text import inert

HALTED, INTERRUPTED = 3, 130


@dataclass(frozen=True)
class Answer:
    """A command's result: its JSON document, the same for people, and its exit code."""

    document: object
    text: Callable[[], str]
    exit_code: int = 0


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
    return Answer({"findings": refused.findings}, refused.__str__, exit_code=2)


def show(answer: Answer, as_json: bool) -> None:
    if as_json:
        from twoarm.documents import as_json as as_json_value

        click.echo(json.dumps(as_json_value(answer.document), indent=2, allow_nan=False))
    else:
        click.echo(inert(answer.text()), err=answer.exit_code == 2)
    raise SystemExit(answer.exit_code)
