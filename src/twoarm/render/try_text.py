"""What `try` shows before it spends, when it refuses a design, and after an `adopt`."""

import math
import os
import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from twoarm.analysis.power.proposal import Proposal, Proposals
from twoarm.core.clock import duration
from twoarm.core.errors import counted
from twoarm.core.money import dollars, to_usd
from twoarm.render.text import table
from twoarm.runner.rehearsal import Measured
from twoarm.stats.power import chance_text
from twoarm.trial.cost_projection import project_cost
from twoarm.trial.stopping import Progress

# Each arm's title and agent, the control first.
Arms = Sequence[tuple[str, str]]
COMMITTED = ".trials"


class Money(NamedTuple):
    """In dollars. `set_aside` is what the trial cannot have: all that was spent before it, and one job's cap."""

    budget: float
    spent: float
    set_aside: float


def _screen(title: str, arms: Arms, rows: Mapping[str, str]) -> str:
    named = [
        [role, f"{name} ({agent[:60]})"] for role, (name, agent) in zip(("control", "treatment"), arms, strict=True)
    ]
    return f"\n{title}\n{table([*named, *map(list, rows.items())], left=2)}"


def _size(design: Proposal) -> str:
    times = {1: "once", 2: "twice"}.get(design.repetitions, f"{design.repetitions} times")
    return f"{counted(design.tasks, 'task')}, {times} in each arm"


def budget_text(money: Money) -> str:
    return f"{dollars(money.budget)}" + (f", of which {dollars(money.spent)} is spent" if money.spent else "")


def rehearsal_plan(
    arms: Arms, tasks: int, most_usd: float, most_s: float, guesses: Mapping[float, Proposal | None], money: Money
) -> str:
    """`guesses` are the designs that would follow, by what a job may cost."""
    chances = (
        f"{chance_text(each.chance) if each else 'none'} at {dollars(usd)} a job" for usd, each in guesses.items()
    )
    rows = {
        "tasks": f"{tasks}, once in each arm, and not graded",
        "cost": f"at most {dollars(most_usd)}; the budget is {budget_text(money)}",
        "time": f"as long as the agent takes, and at most {duration(most_s)}",
        "chance of a decision": f"later, if the history has the tasks: {', or '.join(chances)}",
    }
    return _screen("A rehearsal will show that the agent works, and what a job costs.", arms, rows)


def trial_plan(arms: Arms, design: Proposal, money: Money, measured: Measured, jobs: int) -> str:
    early = "; it stops early if the answer is clear" * (design.looks > 1)
    scope = "tasks like these" if design.about == "similar_tasks" else "these tasks alone"
    whole = f", or {dollars(design.most_usd)} if it runs to its end" * (design.looks > 1)
    rows = {
        "tasks": f"{_size(design)}{early}",
        "cost": f"about {dollars(design.expected_usd)}{whole}; the budget is {budget_text(money)}",
        "time": f"at least {duration(design.expected_jobs * measured.job_s / jobs)}, with --jobs {jobs}",
        "chance of a decision": f"{chance_text(design.chance)}, about {scope}",
        "margin": f"a change of under {design.margin * 100:g} points in tasks solved counts as none",
    }
    return _screen("The trial will be sealed, and then run.", arms, rows)


def resume_plan(arms: Arms, progress: Progress, money: Money) -> str:
    projected = project_cost(progress).projected
    rest = f"about {dollars(to_usd(projected - progress.charged))} more if it runs to its end; " if projected else ""
    rows = {
        "jobs": f"{progress.settled:,} of {len(progress.order):,} are done",
        "cost": f"{rest}the budget is {budget_text(money)}",
    }
    return _screen("The trial will go on.", arms, rows)


def undecidable(proposals: Proposals, tasks: int, measured: Measured | None, money: Money) -> str:
    """Why a design is refused, and what would do. Before the rehearsal nothing is `measured`."""
    cost = f"at {dollars(sum(measured.job_usd) / 2)} a job" if measured else "whatever a job costs"
    best = proposals.best
    chance = f"The chance of a decision is {chance_text(best.chance)}" if best else "No trial could reach a decision"
    lines = [f"{chance}, with {dollars(money.budget)} and at most {counted(tasks, 'task')}, {cost}."]

    if measured and measured.guessed:
        lines.append(
            "That cost is a guess, so a smaller budget may do: a job counts as --cap if the agent gave no cost, or if "
            "the rehearsal's small share of this budget cut it short."
        )

    def budget(design: Proposal) -> str:
        needed = math.ceil(design.most_usd + money.set_aside)
        return f"--budget {needed}" if needed > money.budget else ""

    remedies = []
    if design := proposals.with_budget:
        remedies.append((budget(design), design))
    if design := proposals.with_tasks:
        more = f"{design.tasks:,} tasks, from a longer history or a --verify that more commits pass"
        remedies.append((", with ".join(filter(None, [more, budget(design)])), design))
    if design := proposals.with_margin:
        remedies.append(
            (f"--margin {design.margin:g}, if {design.margin * 100:g} points are too few to matter", design)
        )
    lines += ["Any of these would do:"] * bool(remedies)
    lines += [f"  {remedy}: {chance_text(design.chance)}" for remedy, design in remedies]
    return "\n".join(lines + ["--accept-underpowered goes on all the same."] * bool(best))


def what_to_commit(top: str, paths: Mapping[str, str], runs: str, suite: str) -> str:
    """`paths` has each changed file's place and its copy in the study. All are from the repository's `top`."""
    folders = sorted({f"{COMMITTED}/runs", *filter(None, map(os.path.dirname, paths))})
    copies = [["cp", copy, place] for place, copy in paths.items()]
    commands = [
        *[["cd", top]] * (top != "."),
        ["mkdir", "-p", *folders],
        *copies,
        ["cp", "-R", runs, f"{COMMITTED}/runs/"],
    ]
    tried = [word for place in paths for word in ("--tried", place)]
    gate = shlex.join(
        ["twoarm", "-C", COMMITTED, "verify", suite, *tried, "--base", "origin/main", "--require", "adopt"]
    )
    return f"Next: commit the change with its trial, and gate it:\n  {' && '.join(map(shlex.join, commands))}\n  {gate}"
