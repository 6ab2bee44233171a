"""Which places hold a study's answers, and so must be hidden from its agents."""

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from twoarm.environments.protocol import Walls
from twoarm.git import user_git
from twoarm.harnesses.protocol import Agent
from twoarm.harnesses.registry import HARNESSES
from twoarm.study.design import Arm, Design, PlacedTask
from twoarm.study.location import Location, declared_path


def walls_of(design: Design, edition: int) -> Walls:
    root = design.location.root
    expose = (
        path if path.startswith("~") else os.path.normpath(root / declared_path(path, design.suite_file))
        for path in design.suite.expose
    )
    runners = [*design.arms, *(judge.agent for judge in design.judges.values())]
    named = (item for arm in runners for item in (*arm.command, *arm.args) if isinstance(item, str))
    agents = {_program(arm) for arm in runners if arm.harness != "command"}
    commands = {item for arm in runners for item in arm.command[:1] if isinstance(item, str)}
    return Walls(
        wanted=design.suite.sandbox,
        hidden=hidden_places(design.location, design.tasks.values(), (arm.files for arm in design.arms if arm.files)),
        expose=tuple(expose),
        programs=tuple(sorted({item for item in named if os.path.isabs(item)})),
        agents=tuple(sorted(agents)),
        commands=tuple(sorted(commands - agents)),
        edition=edition,
        harnesses=tuple(sorted({arm.harness for arm in runners})),
    )


def _program(arm: Arm) -> str:
    """A script of the study may stand in for the harness's own program, and then call it."""
    named = arm.command[0] if arm.command else None
    return named if isinstance(named, str) else HARNESSES[arm.harness].program(Agent(arm.harness))[0]


def hidden_places(location: Location, tasks: Iterable[PlacedTask], more: Iterable[str] = ()) -> tuple[str, ...]:
    root, real = str(location.root), cache(os.path.realpath)
    places, repositories = {root}, set()
    for name in {*more, *(name for task in tasks for name in (task.fixture, *task.inputs) if name)}:
        folder, last = os.path.split(path := os.path.join(root, name))
        path = real(path) if os.path.islink(path) else os.path.normpath(os.path.join(real(folder), last))
        if not path.startswith(f"{root}/") or os.path.exists(f"{path}/.git"):
            places.add(path)
    for above in {above for place in places for above in (Path(place), *Path(place).parents)}:
        if os.path.exists(above / ".git"):
            repositories |= _with_worktrees(above)
    return tuple(sorted(places | repositories))


def _with_worktrees(top: Path) -> set[str]:
    common = user_git(top, "rev-parse", "--git-common-dir").text
    listed = user_git(top, "worktree", "list", "--porcelain").text.splitlines()
    trees = (line.removeprefix("worktree ") for line in listed if line.startswith("worktree "))
    return {str(top), os.path.normpath(top / common), *trees}
