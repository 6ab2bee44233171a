"""The executor for a Ray cluster: one actor on each node, and one task of it, never retried, for each attempt."""

import logging
import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

from twoarm.findings import Finding, Refused
from twoarm.runner.executor import Lost, Result
from twoarm.runner.node import Node, bundled, content_digest
from twoarm.runner.stage import Stage
from twoarm.trial import tree
from twoarm.trial.attempt import Attempt
from twoarm.trial.spec import JobSpec, Void
from twoarm.trial.spending import note_spend
from twoarm.version import __version__

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
try:
    import ray
    from ray.exceptions import RayError, RayTaskError
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
except ImportError:
    _INSTALL = (
        "--cluster needs Ray, which is the extra twoarm[ray]. In twoarm's checkout: pip install '.[ray]', "
        "or wherever twoarm is installed: pip install 'ray>=2.61'"
    )
    raise Refused(Finding("missing_extra", _INSTALL)) from None

_MOST_CALLS = 2000
_REPORT_EVERY_S = 1.0
_PATIENCE_S = 10


@contextmanager
def connected(address: str, stage: Stage) -> Iterator["Cluster"]:
    try:
        _knock(address)
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError, RuntimeError, ImportError) as error:
        message = f"No Ray cluster could be joined at '{address}' ({error}). Give its head as HOST:PORT."
        raise Refused(Finding("cluster_unreachable", message)) from None
    cluster = Cluster(stage)
    try:
        cluster.admit_nodes()
        yield cluster
    finally:
        cluster.close()
        ray.shutdown()


def _knock(address: str) -> None:
    """Ray would try a dead address for minutes, and start a cluster of its own for some other words."""
    if address != "auto":
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not parts.hostname or not parts.port:
            raise ValueError("that is no address")
        socket.create_connection((parts.hostname, parts.port), _PATIENCE_S).close()


@dataclass
class _Member:
    id: str
    cpus: float
    actor: Any = None
    running: int = 0

    @property
    def pinned(self) -> dict[str, Any]:
        return {"num_cpus": 0, "scheduling_strategy": NodeAffinitySchedulingStrategy(self.id, soft=False)}


class Cluster:
    """Only the nodes that were there at the start take jobs, since only they have passed the preflight."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._members: list[_Member] = []
        self._turn = threading.Lock()
        self._interrupted = False

    def admit_nodes(self) -> None:
        nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]  # type: ignore[no-untyped-call]
        if not nodes:
            raise Refused(Finding("no_workers", "No node of the cluster has a CPU to offer. Start a worker."))
        self._members = [_Member(node["NodeID"], node["Resources"]["CPU"]) for node in nodes]
        self._check_versions()
        inputs = self._stage.slots.inputs
        self._inputs = ray.put(bundled(inputs)), content_digest(inputs)
        _results([self._start(member) for member in self._members])

    def _check_versions(self) -> None:
        # Defined in here, it travels by value, and so runs even where twoarm is absent.
        def installed() -> str:
            try:
                return str(__import__("twoarm.version").version.__version__)
            except ImportError:
                return "not installed"

        found = _results([ray.remote(installed).options(**each.pinned).remote() for each in self._members])
        for member, version in zip(self._members, found, strict=True):
            if version != __version__:
                message = f"On the node {member.id}, twoarm is {version}; here it is {__version__}. Install the same."
                raise Refused(Finding("twoarm_version_mismatch", message))

    def _start(self, member: _Member) -> Any:
        settings = {"max_concurrency": _MOST_CALLS, "max_restarts": 0, "max_task_retries": 0}
        member.actor = ray.remote(Node).options(**member.pinned, **settings).remote(self._stage.walls)
        return member.actor.receive.remote(*self._inputs)

    def on_every_node(self, work: Callable[..., Result], *arguments: object) -> dict[str, Result]:
        answers = _results([member.actor.call.remote(work, *arguments) for member in self._members])
        return {member.id: answer for member, answer in zip(self._members, answers, strict=True)}

    def attempt(self, job: JobSpec, logs: str) -> Attempt:
        try:
            member, actor = self._take_place()
        except Void as void:
            return Attempt(void=void)
        try:
            attempt, files = _follow(actor, job, logs)
        finally:
            with self._turn:
                member.running -= 1
        # The result is paid for, and must not be lost for want of room for its transcript.
        with suppress(OSError):
            for name, content in files.items():
                Path(logs, name).write_bytes(content)
        return replace(attempt, results=attempt.results | {"node": member.id})

    def _take_place(self) -> tuple[_Member, Any]:
        """The least loaded node that answers. An attempt sent to a dead one would be charged its cap for nothing."""
        while True:
            with self._turn:
                if self._interrupted:
                    raise Void("interrupted", "the run was interrupted")
                if not self._members:
                    raise Void("worker_lost", "no node of the cluster is left")
                member = min(self._members, key=lambda each: (each.running + 1) / each.cpus)
                member.running += 1
                actor = member.actor
            try:
                _results([actor.spent.remote("")])
            except Lost:
                self._revive(member, actor)
            else:
                return member, actor

    def _revive(self, member: _Member, dead_actor: Any) -> None:
        with self._turn:
            member.running -= 1
            if member.actor is dead_actor and not self._interrupted:
                try:
                    _results([self._start(member)])
                except (Lost, Void):
                    self._members.remove(member)

    def interrupt(self) -> None:
        self._interrupted = True
        for member in list(self._members):
            member.actor.interrupt.remote()

    def close(self) -> None:
        closing = [member.actor.close.remote() for member in self._members if member.actor]
        ray.wait(closing, num_returns=len(closing), timeout=_PATIENCE_S)


def _follow(actor: Any, job: JobSpec, logs: str) -> tuple[Attempt, dict[str, bytes]]:
    """Its spend is fetched as it runs, so that it is known here if the node dies."""
    key, highest = uuid4().hex, 0
    with suppress(OSError):
        tree.remove(logs)
        os.makedirs(logs)
    result = actor.attempt.remote(job, key)
    while not ray.wait([result], timeout=_REPORT_EVERY_S)[0]:
        with suppress(Lost):
            if (spent := _results([actor.spent.remote(key)])[0]) > highest:
                note_spend(logs, highest := spent)
    attempt, files = _results([result])[0]
    return attempt, files


def _results(references: list[Any]) -> list[Any]:
    try:
        return list(ray.get(references))
    except RayTaskError as error:
        if isinstance(error.cause, Void):
            raise error.cause from None
        raise Lost(f"a node failed with {type(error.cause).__name__}") from None
    except RayError:
        raise Lost("the node or its worker process died") from None
