"""What really differs between the two arms' workspaces, and whether the agent would read it."""

import filecmp
import os
from dataclasses import dataclass
from pathlib import Path

from twoarm.core import trees
from twoarm.core.files import read_small
from twoarm.harnesses.registry import HARNESSES
from twoarm.job.changes import Snapshot
from twoarm.job.context import WorkerContext
from twoarm.job.sessions import agent_of
from twoarm.job.spec import TaskSpec, Void
from twoarm.job.workspace import Workspace
from twoarm.study.arms import Arm, Treatment


@dataclass(frozen=True)
class ArmDifference:
    """How two arms' workspaces differ on one task.

    `unread` says why a harness would ignore a differing file. With a `failure`, an arm could not be prepared.
    `ineffective` are files that differ, where the agent would all the same be told the same in both arms.
    """

    differs: bool = False
    unread: tuple[str, ...] = ()
    failure: Void | None = None
    ineffective: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return self.failure is None


def arm_difference(worker: WorkerContext, task: TaskSpec, arms: tuple[Arm, Arm]) -> ArmDifference:
    """Compare the paths that either arm touches. `prepare` may write the time, which is no treatment."""
    treatments = [arm.treatment for arm in arms]
    setups_differ = len({(each.setup, each.env if each.setup else ()) for each in treatments}) > 1
    touched: set[str] = set()
    unread: list[str] = []
    with Workspace(worker, task) as first, Workspace(worker, task) as second:
        for workspace, arm in zip((first, second), arms, strict=True):
            try:
                laid = workspace.lay_out(arm.treatment)
                touched |= {f"work/{name}" for name in laid}
                unread += [
                    f"In the arm {arm.id}, {name} is a link that leads out of the workspace. Put a copy in its place"
                    for name in sorted(laid)
                    if not Path(os.path.realpath(f"{workspace.folder}/{name}")).is_relative_to(workspace.folder)
                ]
                if any(each.setup for each in treatments):
                    changed = set_up_watched(workspace, arm.treatment)
                    touched |= changed if setups_differ else set()
            except Void as void:
                return ArmDifference(failure=Void(void.cause, f"in the arm {arm.id}, {void.message}", void.output))
        differing = sorted(name for name in touched if not _alike(first.top, second.top, name))
        in_workspace = [name.removeprefix("work/") for name in differing if name.startswith("work/")]
        unread += [
            f"In the arm {arm.id}, {why}"
            for workspace, arm in zip((first, second), arms, strict=True)
            for why in HARNESSES[arm.harness].unread(agent_of(worker, arm), Path(workspace.folder), in_workspace)
        ]
        instructions = [
            HARNESSES[arm.harness].taken_in(agent_of(worker, arm), Path(workspace.folder), in_workspace)
            for workspace, arm in zip((first, second), arms, strict=True)
        ]
    # In a container, `setup` can change what no folder shows.
    if setups_differ and task.fixture.container:
        return ArmDifference(True, tuple(unread))
    instructs_alike = instructions[0] is not None and instructions[0] == instructions[1]
    if not unread and len(in_workspace) == len(differing) and instructs_alike:
        return ArmDifference(ineffective=tuple(in_workspace))
    return ArmDifference(bool(differing), tuple(unread))


def set_up_watched(workspace: Workspace, treatment: Treatment) -> set[str]:
    """Run the arm's `setup`, and return the paths that it changed, from the job's folder."""
    workspace.prepare()
    workspace.mend_folders()
    watched = ["work", "home"]
    if not workspace.task.harbor:
        watched.append("work/.git/hooks")
        trees.ensure_folder(f"{workspace.top}/{watched[-1]}")
    before = {part: Snapshot(f"{workspace.top}/{part}", os.devnull) for part in watched}
    workspace.set_up(treatment)
    return {"work/.git/config"} | {
        f"{part}/{name}" for part, snapshot in before.items() for name in snapshot.changed_paths()
    }


def _alike(first: str, second: str, name: str) -> bool:
    paths = f"{first}/{name}", f"{second}/{name}"
    one, other = map(trees.status_of, paths)
    if one is None or other is None:
        return one is other
    if one.st_mode != other.st_mode:
        return False
    if os.path.islink(paths[0]):
        return os.readlink(paths[0]).replace(first, second) == os.readlink(paths[1])
    if (content := read_small(paths[0], 1 << 20)) is None:
        return not os.path.isfile(paths[0]) or filecmp.cmp(*paths, shallow=False)
    return content.replace(os.fsencode(first), os.fsencode(second)) == read_small(paths[1], 1 << 20)
