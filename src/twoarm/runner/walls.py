"""Which places hold a study's answers, and so must be hidden from its agents."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from twoarm.environments.protocol import Walls
from twoarm.git import user_git
from twoarm.harnesses.protocol import Agent
from twoarm.harnesses.registry import HARNESSES
from twoarm.study.design import Arm, Design, PlacedTask
from twoarm.study.location import Location, declared_path


def walls_of(design: Design) -> Walls:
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
        wanted=design.isolation.sandbox,
        hidden=hidden_places(design.location, design.tasks.values(), (arm.files for arm in design.arms if arm.files)),
        expose=tuple(expose),
        programs=tuple(sorted({item for item in named if os.path.isabs(item)})),
        agents=tuple(sorted(agents)),
        commands=tuple(sorted(commands - agents)),
        harnesses=tuple(sorted({arm.harness for arm in runners})),
    )


def _program(arm: Arm) -> str:
    """A script of the study may stand in for the harness's own program, and then call it."""
    named = arm.command[0] if arm.command else None
    return named if isinstance(named, str) else HARNESSES[arm.harness].program(Agent(arm.harness))[0]


def hidden_places(location: Location, tasks: Iterable[PlacedTask], more: Iterable[str] = ()) -> tuple[str, ...]:
    root, real = str(location.root), cache(os.path.realpath)
    places = {root}
    for name in {*more, *(name for task in tasks for name in (task.fixture, *task.inputs) if name)}:
        folder, last = os.path.split(path := os.path.join(root, name))
        path = real(path) if os.path.islink(path) else os.path.normpath(os.path.join(real(folder), last))
        if not path.startswith(f"{root}/") or os.path.exists(f"{path}/.git"):
            places.add(path)
    folders = {above for place in places for above in (Path(place), *Path(place).parents)}
    waiting, seen = set(filter(_is_repository, folders)), set()
    while waiting:
        seen.add(top := waiting.pop())
        common = Path(real(top / user_git(top, "rev-parse", "--git-common-dir").text))
        listed = user_git(top, "worktree", "list", "--porcelain").text.splitlines()
        trees = (line.removeprefix("worktree ") for line in listed if line.startswith("worktree "))
        places |= {str(top), str(common), *trees}
        waiting |= {Path(real(source)) for source in _sources(top, common)} - seen
    return tuple(sorted(places))


def _is_repository(folder: Path) -> bool:
    return os.path.exists(folder / ".git") or all(os.path.exists(folder / name) for name in ("HEAD", "objects", "refs"))


def _sources(top: Path, common: Path) -> Iterator[Path]:
    """The repositories on this machine that one borrows objects from, or has as remotes. They hold its fixes too."""
    with suppress(OSError):
        lines = os.fsdecode((common / "objects/info/alternates").read_bytes()).splitlines()
        yield from filter(_is_repository, (Path(os.path.realpath(common / "objects" / line)).parent for line in lines))
    for setting in user_git(top, "config", "-z", "--get-regexp", r"^remote\..*\.url$").names:
        url = setting.partition("\n")[2]
        path = unquote(url.removeprefix("file://")) if url.startswith("file://") else os.path.expanduser(url)
        yield from filter(_is_repository, (top / path, top / f"{path}.git"))
