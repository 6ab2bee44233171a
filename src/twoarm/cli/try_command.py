"""`try`: one command from a repository to a decision."""

import sys
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from twoarm.cli.output import Answer, Display, answers, exit_code_of, tell
from twoarm.cli.setup import agent_options, other_model_option
from twoarm.cli.tasks import PATH, given, repo_option, test_options
from twoarm.core.errors import Finding, Refused


@click.command("try")
@click.argument("draft", type=PATH, required=False)
@click.option("--budget", type=float, required=True, metavar="USD", help="All that this question may spend.")
@other_model_option
@click.option(
    "--margin", type=float, metavar="SHARE", help="A change in tasks solved too small to matter. Default: 0.1."
)
@click.option("--yes", "-y", is_flag=True, help="Spend without asking.")
@click.option("--jobs", "-j", type=int, metavar="N", help="Paid jobs at once. Default: 4.")
@click.option("--study", type=PATH, metavar="DIR", help="Default: NAME.twoarm, beside the repository.")
@click.option("--accept-underpowered", is_flag=True, help="Go on though a decision is unlikely.")
@click.option("--finish", is_flag=True, help="End a trial that is paused at its budget.")
@repo_option
@test_options
@agent_options
@answers
@click.pass_obj
def try_(folder: Path, /, draft: Path | None, yes: bool, **flags: Any) -> Answer:
    """Find out whether a change helps, from a repository to a decision.

    It mines tasks from the history, rehearses, designs a trial within the budget, seals it and runs it. It asks before
    it spends, and changes nothing in the repository. The same command goes on after any stop.

    \b
    twoarm try --budget 150                  today's instructions against none
    twoarm try draft.md --budget 150         a draft, skill or folder against today's
    twoarm try --other-model NAME --budget 150
    """
    from twoarm.api.one_command import TryRequest, try_change
    from twoarm.authoring.init import Choices
    from twoarm.render.summary import summary_text
    from twoarm.render.summary_json import summary_json
    from twoarm.render.text import blocks

    def confirm(plan: str) -> None:
        display.pause()
        tell(plan)
        if not (yes or sys.stdin.isatty()):
            raise Refused(Finding("not_confirmed", "There is no terminal to ask on. To go ahead, add --yes."))
        try:
            agreed = yes or click.confirm("Go ahead?", err=True)
        except click.Abort:
            raise KeyboardInterrupt from None
        if not agreed:
            raise Refused(Finding("not_confirmed", "Nothing more was spent. The same command asks again."))

    shared = given(flags)
    shared["stated"] = frozenset(name for name, value in shared.items() if value != ())
    request = TryRequest(**{each.name: shared.pop(each.name) for each in fields(TryRequest) if each.name in shared})
    choices = Choices(**{"repo": folder, **shared}, treatment=(draft,) if draft else ())
    with Display() as display:
        tried = try_change(choices, request, display, confirm)
    summary, halt = tried.summary, tried.halt
    document = summary_json(summary, halt) if summary else {"halt": halt}

    def text() -> str:
        return blocks(summary_text(summary, next_step=tried.next_step) if summary else "", halt.message if halt else "")

    return Answer(document | {"study": str(tried.study), "spent_usd": tried.spent_usd}, text, exit_code_of(halt))
