"""What a worker's jobs share, and one job's folders, with the running of commands in them."""

import os
import shlex
import socket
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from twoarm.core import trees
from twoarm.core.network import Address
from twoarm.job.python_project import PythonProject, python_project
from twoarm.job.spec import TaskSpec, Void
from twoarm.job.supervisor import Exit, Launcher, NotStarted, Sink, Supervised, Supervisor, Transcript
from twoarm.job.variables import Secrets, UsersHome
from twoarm.sandbox.base import (
    HOME,
    INPUTS,
    SHARED,
    TMP,
    WORK,
    Command,
    Environment,
    SandboxConfig,
    SandboxInstance,
    SandboxLaunch,
    Unavailable,
)
from twoarm.sandbox.network import Proxy
from twoarm.study.arms import StudyFile


@dataclass(frozen=True)
class WorkerContext:
    """What one worker's jobs share. `scratch` holds the private copy, the templates and each job's folder."""

    scratch: str
    sandbox_config: SandboxConfig
    sandbox: Environment
    sandbox_fault: str | None
    supervisor: Supervisor
    environment: dict[str, str]
    # The way to the gateway's process, if any arm may need it.
    gateways: socket.socket | None = None
    used_folders: list[str] = field(default_factory=list)
    # When the worker began, and each time since that it checked a task's untouched start.
    start_checks: list[float] = field(default_factory=lambda: [time.monotonic()])

    def sweep(self) -> None:
        """Removing is slow, so it waits until the runner has its answer to store, or a new workspace is wanted."""
        while self.used_folders:
            with suppress(OSError):
                trees.remove(self.used_folders.pop())

    @property
    def inputs(self) -> str:
        return f"{self.scratch}/{INPUTS}"

    @property
    def sandboxed(self) -> bool:
        return self.sandbox.name != "none"

    @cached_property
    def users_home(self) -> UsersHome:
        return UsersHome(self.sandbox_config.expose, self.environment["PATH"])

    def path(self, item: str | StudyFile) -> str:
        return f"{self.inputs}/{item.stored}" if isinstance(item, StudyFile) else item


class Ran(NamedTuple):
    exit: Exit
    output: str


def python_path_with(folder: str) -> str:
    """A shell command that puts the folder first. Only a shell knows the value that a container's image gives."""
    return f'export PYTHONPATH={shlex.quote(folder)}"${{PYTHONPATH:+:$PYTHONPATH}}"'


class JobContext:
    """One job's folders and sandbox, in which it runs commands.

    `logs` is the folder for the output of its commands, if that is to be kept. With `hosts`, sessions and gates reach
    those and nothing else, whatever the task's network.
    """

    def __init__(
        self,
        worker: WorkerContext,
        task: TaskSpec,
        secrets: Secrets | None = None,
        logs: str | None = None,
        hosts: Sequence[str] | None = None,
    ) -> None:
        self.worker, self.task, self.secrets, self._logs, self._hosts = worker, task, secrets or Secrets(), logs, hosts
        worker.sweep()
        self.top = tempfile.mkdtemp(prefix="", dir=worker.scratch)
        self.folder, self.home, self.tmp = (f"{self.top}/{name}" for name in (WORK, HOME, TMP))
        self._exchanges: list[str] = []
        self._proxies: list[Proxy] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close_proxy()
        if "instance" in vars(self):
            self.instance.close()
        self.worker.used_folders.append(self.top)

    @cached_property
    def instance(self) -> SandboxInstance:
        try:
            return self.worker.sandbox.instance(
                self.top, self.worker.environment, self.task.fixture.container, self._supervise
            )
        except Unavailable as fault:
            raise Void("image_failed", str(fault), fault.output) from None

    def _supervise(self, launch: SandboxLaunch, timeout_s: float) -> str | None:
        with self.transcript("image.log") as output:
            ended = self.worker.supervisor.run(Supervised((), "/", {}, timeout_s, lambda *_: launch, output.write))
        ended.raise_if_void()
        return None if ended.ok else output.ending()

    @property
    def seen_at(self) -> str:
        return self.instance.work

    @property
    def has_users_home(self) -> bool:
        """A container has its image's tools instead."""
        return not self.instance.image_files

    @property
    def environment(self) -> dict[str, str]:
        variables = dict(self.instance.variables)
        if self.has_users_home:
            variables["PATH"] = self.worker.users_home.path_with(self.instance.home, variables["PATH"])
        return variables

    @property
    def blocked_hosts(self) -> dict[str, int] | None:
        """How often each host was refused. None if the network is open."""
        refused = sum((proxy.refused for proxy in self._proxies), Counter[str]())
        return (
            {self.secrets.mask_text(host): count for host, count in sorted(refused.items())}
            if self.task.reach
            else None
        )

    @property
    def shut_in_from(self) -> list[str]:
        """The hosts that the last command asked for, if it reached none at all."""
        last = self._proxies[-1:]
        return [self.secrets.mask_text(host) for proxy in last if not proxy.passed for host in sorted(proxy.refused)]

    def launcher(
        self,
        writable: Iterable[str] = (),
        readable: Iterable[str] = (),
        provider: Sequence[str] = (),
        *,
        user: str | None = None,
        preparing: bool = False,
        forwarded: Sequence[Address] = (),
    ) -> Launcher:
        """How a command starts in the sandbox. It may reach the `provider`'s URLs, or all if it is `preparing`."""
        hosts = self._hosts
        if hosts is None and (reach := self.task.reach):
            hosts = [*reach.hosts, *(provider if reach.provider else ())]

        def launch(argv: Sequence[str], variables: Mapping[str, str]) -> SandboxLaunch:
            self._close_proxy()
            proxy = None if preparing or hosts is None else Proxy(hosts, forwarded)
            self._proxies += [proxy] if proxy else []
            command = Command(argv, variables, [*self._exchanges, *writable], [*readable], proxy, user, preparing)
            return self.instance.launch(self._importing_workspace(replace(command, forwarded=forwarded)))

        return launch

    @cached_property
    def _project(self) -> PythonProject | None:
        fixture = self.task.fixture
        if self.task.harbor or not fixture.source:
            return None
        patches = (self.worker.path(each) for each in (fixture.patch, *self.task.references) if each)
        return python_project(self.worker.inputs, fixture.source, tuple(patches))

    def _importing_workspace(self, command: Command) -> Command:
        """The hook is written afresh for each command, since an earlier one may have been able to change it."""
        if not (project := self._project):
            return command
        folder = self.own_folder()
        command = replace(command, writable=[*command.writable, folder], project=project.packages)
        Path(folder, "sitecustomize.py").write_text(project.sitecustomize(self.seen_at), encoding="utf-8")
        if self.instance.image_files:
            return replace(
                command, argv=["/bin/sh", "-c", f'{python_path_with(folder)}; exec "$@"', "sh", *command.argv]
            )
        path = os.pathsep.join(filter(None, [folder, command.variables.get("PYTHONPATH")]))
        return replace(command, variables={**command.variables, "PYTHONPATH": path})

    def _close_proxy(self) -> None:
        for proxy in self._proxies[-1:]:
            proxy.close()

    def own_folder(self) -> str:
        """A fresh folder outside the workspace, for `launcher`. Commands see it at the same path."""
        trees.ensure_folder(f"{self.top}/{SHARED}")
        return tempfile.mkdtemp(prefix="", dir=f"{self.top}/{SHARED}")

    def exchange(self) -> str:
        """As `own_folder`, and all later commands may write it."""
        self._exchanges.append(folder := self.own_folder())
        return folder

    def transcript(self, name: str) -> Transcript:
        return Transcript(self._logs and f"{self._logs}/{name}", self.secrets)

    def mend_folders(self) -> None:
        """An agent can lock its own folders and, with no sandbox, delete or replace them."""
        shared = [f"{self.top}/{SHARED}", *self._exchanges] if self._exchanges else []
        for folder in (self.top, self.folder, self.home, self.tmp, *shared):
            trees.ensure_folder(folder)

    def shell(
        self,
        command: str,
        log: str,
        env: Iterable[tuple[str, str]] = (),
        *,
        apart: bool = False,
        hear: Sink | None = None,
        launcher: Launcher | None = None,
        timeout_s: float | None = None,
    ) -> Ran:
        """Run a shell command. `hear` gets its output, which with `apart` is standard output alone."""
        argv, variables = ("/bin/sh", "-c", command), self.environment | dict(env)
        return self.run(argv, log, variables, launcher, apart=apart, hear=hear, timeout_s=timeout_s)

    def run(
        self,
        argv: Sequence[str],
        log: str,
        env: dict[str, str],
        launcher: Launcher | None = None,
        *,
        apart: bool = False,
        hear: Sink | None = None,
        timeout_s: float | None = None,
    ) -> Ran:
        def on_output(chunk: bytes) -> None:
            output.write(chunk)
            if hear:
                hear(chunk)

        self.mend_folders()
        try:
            with self.transcript(f"{log}.log") as output, self.transcript(f"{log}.err.log") as error:
                launcher, sink = launcher or self.launcher(), error.write if apart else None
                program = Supervised(
                    argv, self.folder, env, timeout_s or self.task.timeout_s, launcher, on_output, sink
                )
                ended = self.worker.supervisor.run(program)
        except NotStarted as failure:
            raise Void("not_started", f"a command could not be started: {failure}", output.ending()) from None
        ended.raise_if_void()
        return Ran(ended, output.ending())
