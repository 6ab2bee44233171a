"""A Harbor task's tests and solution, which run in the container that the agent has had."""

import math
import shlex
from dataclasses import dataclass

import msgspec

from twoarm.environments.protocol import IMAGE_USER
from twoarm.harnesses.agent_files import read_small
from twoarm.job import tree
from twoarm.job.spec import HarborSpec, Input, Void
from twoarm.job.workspace import Ran, Workspace

_REWARDS = "/logs/verifier"
_MOST_REWARD_BYTES = 1 << 16


@dataclass(frozen=True)
class Rewarded:
    """`reward` is None where the tests gave none."""

    reward: float | None
    ran: Ran

    @property
    def passed(self) -> bool:
        return self.reward is not None and self.reward >= 1

    @property
    def detail(self) -> str:
        return f"no reward ({self.ran.exit})" if self.reward is None else f"reward {self.reward:g}"


def verify(workspace: Workspace, harbor: HarborSpec, log: str) -> Rewarded:
    """The script's exit code has no say. What the agent left where the reward belongs is gone by then."""
    rewards = workspace.exchange()
    linking = f"rm -rf {_REWARDS} && mkdir -p /logs && ln -s {shlex.quote(rewards)} {_REWARDS}"
    placed = _place(workspace, workspace.task.parts[0].acceptance, "/tests", linking)
    if not placed.exit.ok:
        return Rewarded(None, placed)
    walls = workspace.walls(user=harbor.verifier_user or IMAGE_USER)
    ran = workspace.shell(_by_bash(workspace.task.parts[0].verify), log, harbor.verifier_env, walls=walls)
    return Rewarded(None if ran.exit.stopped else _reward(rewards), ran)


def solve(workspace: Workspace, harbor: HarborSpec) -> None:
    """As with an agent, only the reward tells whether it worked."""
    assert harbor.solution
    if not (placed := _place(workspace, harbor.solution, "/solution", ":")).exit.ok:
        raise Void("setup_failed", "the solution could not be put in the container", placed.output)
    script, timeout_s = shlex.quote(f"/solution/{harbor.script}"), workspace.task.session_timeout_s
    variables = (("DEBIAN_FRONTEND", "noninteractive"), *harbor.solution_env)
    workspace.shell(_by_bash(script), "solution", variables, timeout_s=timeout_s)


def _by_bash(command: str) -> str:
    """As Harbor runs it, which matters to a script whose first line names no shell."""
    return f'exec "$(command -v bash || echo sh)" -c {shlex.quote(command)}'


def _place(workspace: Workspace, folder: Input, target: str, then: str) -> Ran:
    """As in Harbor, the files are added to what the container has there."""
    copy = workspace.exchange()
    tree.lay_over(workspace.site.path(folder), copy)
    source = shlex.quote(copy)
    script = f"chmod -R a+rwx {source} && mkdir -p {target} && cp -Rpf {source}/. {target} && {then}"
    return workspace.shell(script, "placing", walls=workspace.walls(user="0"))


def _reward(folder: str) -> float | None:
    """Of several named rewards, the one named `reward` counts, or else the least."""
    try:
        if (named := read_small(f"{folder}/reward.json", _MOST_REWARD_BYTES)) is not None:
            rewards = msgspec.json.decode(named, type=dict[str, float | bool])
            reward = float(rewards.get("reward", min(rewards.values())))
        else:
            reward = float(read_small(f"{folder}/reward.txt", _MOST_REWARD_BYTES) or b"")
    except (ValueError, msgspec.DecodeError):
        return None
    return reward if math.isfinite(reward) else None
