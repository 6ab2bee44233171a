"""The process that speaks to Ray: it chooses a node for each attempt, and never retries one."""

import hashlib
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any
from uuid import uuid4

import msgspec
import ray
from msgspec import structs
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from twoarm.core import trees
from twoarm.core.errors import Finding, Refused, refuse_any
from twoarm.job.attempt import Attempt
from twoarm.job.spec import JobSpec, Void
from twoarm.job.spending import SpendNote, note_spend
from twoarm.job.worker.pool import Lost, Result
from twoarm.runner.cluster.connect import join, knock
from twoarm.runner.cluster.node_actor import Bundle, NodeActor, Returned
from twoarm.runner.options import MAX_AT_ONCE
from twoarm.sandbox.base import SandboxConfig

# Each attempt may have a question about its spend under way beside it, and an interrupt must still get through.
_MAX_CALLS = 2 * MAX_AT_ONCE + 1
_REPORT_EVERY_S = 1.0
_TIMEOUT_S = 10


class _Listed(msgspec.Struct):
    """A node, as `ray.nodes()` gives it."""

    id: str = msgspec.field(name="NodeID")
    host: str = msgspec.field(name="NodeManagerHostname")
    alive: bool = msgspec.field(name="Alive")
    resources: dict[str, float] = msgspec.field(name="Resources")


class NodeClient:
    """Methods that begin with `ask` return at once, and `answer` waits."""

    def __init__(self, node: _Listed, sandbox_config: SandboxConfig, inputs: "ray.ObjectRef[Bundle]") -> None:
        self.name = f"{node.host}/{node.id[:8]}"
        self.cpus = node.resources["CPU"]
        self._pinned = {"num_cpus": 0, "scheduling_strategy": NodeAffinitySchedulingStrategy(node.id, False)}
        self._sandbox_config, self._inputs = sandbox_config, inputs
        self._actor: Any = None
        self._turn = threading.Lock()
        self._interrupted = False

    def ask_version(self) -> Any:
        return ray.remote(_version_reader()).options(**self._pinned).remote()

    def ask_to_open(self) -> Any:
        settings = {"max_concurrency": _MAX_CALLS, "max_restarts": 0, "max_task_retries": 0}
        self._actor = ray.remote(NodeActor).options(**self._pinned, **settings).remote()
        return self._actor.open.remote(self._sandbox_config, self._inputs)

    def ask_to_call(self, work: Callable[..., object], *arguments: object) -> Any:
        return self._actor.call.remote(work, *arguments)

    def answer(self, asked: Any) -> Any:
        try:
            return ray.get(asked)
        except RayTaskError as error:
            if isinstance(cause := error.cause, Void):
                raise self._named(cause) from None
            # This may be published, so it quotes nothing that could hold a path or a secret.
            why = cause.strerror if isinstance(cause, OSError) else type(cause).__name__
            raise Lost(f"the node {self.name} failed ({why})") from None
        except RayError:
            raise Lost(f"the node {self.name}, or twoarm's process on it, died") from None

    def attempt(self, job: JobSpec, logs: str) -> Attempt | None:
        """Run an attempt on the node, or return None if it is dead: asking first spares a charge for nothing."""
        if (actor := self._living_actor()) is None:
            return None
        if self._interrupted:
            return Attempt(void=Void("interrupted", "the run was interrupted"))
        with suppress(OSError):
            trees.remove(logs)
            os.makedirs(logs)
        ending, files = self._follow(actor, job, logs)
        # The result is paid for, and must not be lost for want of room for its transcript.
        with suppress(OSError):
            for name, content in files.items():
                Path(logs, name).write_bytes(content)
        if isinstance(ending, Lost):
            raise Lost(f"on the node {self.name}, {ending}")
        if ending.results:
            return replace(ending, results=structs.replace(ending.results, node=self.name))
        return replace(ending, void=ending.void and self._named(ending.void))

    def _living_actor(self) -> Any:
        """Where only the actor has died, as when its node ran short of memory, this starts another."""
        with self._turn:
            try:
                if self._actor:
                    self.answer(self._actor.spent.remote(""))
            except Lost:
                try:
                    start([self])
                except (Lost, Void, Refused):
                    self._actor = None
            return self._actor

    def _follow(self, actor: Any, job: JobSpec, logs: str) -> Returned:
        """The spend is fetched as the job runs, so that it is known here if the node dies."""
        key, highest = uuid4().hex, SpendNote()
        result = actor.attempt.remote(job, key)
        while not ray.wait([result], timeout=_REPORT_EVERY_S)[0]:
            with suppress(Lost):
                if (spent := self.answer(actor.spent.remote(key))) > highest:
                    note_spend(logs, highest := spent)
        returned: Returned = self.answer(result)
        return returned

    def _named(self, void: Void) -> Void:
        return Void(void.cause, f"on the node {self.name}, {void.message}", void.output)

    def interrupt(self) -> None:
        self._interrupted = True
        if actor := self._actor:
            actor.interrupt.remote()

    def close(self) -> None:
        if actor := self._actor:
            ray.wait([actor.close.remote()], timeout=_TIMEOUT_S)


def _version_reader() -> Callable[[], str]:
    """An inner function travels by value, and so runs even where twoarm is absent."""

    def installed() -> str:
        try:
            module = __import__("twoarm")
        except ImportError:
            return "not installed"
        # Two checkouts can have one version number, and still judge a job differently.
        code = b"".join(file.read_bytes() for file in sorted(Path(module.__path__[0]).rglob("*.py")))
        return f"{module.__version__} (code {hashlib.sha256(code).hexdigest()[:8]})"

    return installed


def enlist(sandbox_config: SandboxConfig, inputs: str) -> list[NodeClient]:
    """Nodes that join later take no jobs, since they have not passed the preflight."""
    listed = msgspec.convert(ray.nodes(), list[_Listed])  # type: ignore[no-untyped-call]
    nodes = [node for node in listed if node.alive and node.resources.get("CPU")]
    if not nodes:
        raise Refused(Finding("no_workers", "No node of the cluster has a CPU to offer. Start a worker."))
    bundle = ray.put(Bundle.of(inputs))
    return sorted((NodeClient(node, sandbox_config, bundle) for node in nodes), key=lambda node: node.name)


def start(nodes: Sequence[NodeClient]) -> None:
    asked, here = {node: node.ask_version() for node in nodes}, _version_reader()()
    refuse_any(
        Finding(
            "twoarm_version_mismatch",
            f"On the node {node.name}: twoarm is {version}, and here it is {here}. "
            "Install the same version in the environment that runs Ray there.",
        )
        for node in nodes
        if (version := node.answer(asked[node])) != here
    )
    for node, opening in [(node, node.ask_to_open()) for node in nodes]:
        node.answer(opening)


def main(descriptor: str) -> None:
    """Answers the runner's calls. It ends the moment that the runner does, and the nodes then end their agents."""
    runner, cluster, turn = Connection(int(descriptor)), Cluster(), threading.Lock()

    def answer(number: int, method: str, arguments: Sequence[object]) -> None:
        try:
            result = getattr(cluster, method)(*arguments)
        except (Refused, Void, Lost) as failure:
            result = failure
        except BaseException as error:
            result = Lost(f"Ray failed ({type(error).__name__})")
        with turn:
            runner.send((number, result))

    threads = ThreadPoolExecutor(2 * MAX_AT_ONCE)
    with suppress(EOFError, OSError):
        while True:
            threads.submit(answer, *runner.recv())
    os._exit(0)


class Cluster:
    """The nodes of a run, and which of them takes each attempt."""

    def __init__(self, address: str = "", nodes: Sequence["NodeClient"] = ()) -> None:
        self._address, self._nodes = address, nodes
        self._voided_on: dict[JobSpec, list[NodeClient]] = {}
        self._running: Counter[NodeClient] = Counter()
        self._turn = threading.Lock()

    def open(self, address: str, sandbox_config: SandboxConfig, inputs: str) -> None:
        join(address)

        self._address, self._nodes = address, enlist(sandbox_config, inputs)
        start(self._nodes)

    def close(self) -> None:
        # A node that hangs must not keep the others from clearing up.
        with ThreadPoolExecutor(len(self._nodes) or 1) as threads:
            for node in self._nodes:
                threads.submit(node.close)

    def on_every_node(self, work: Callable[..., Result], *arguments: object) -> dict[str, Result]:
        asked = {node: node.ask_to_call(work, *arguments) for node in self._nodes}
        return {node.name: node.answer(asked[node]) for node in self._nodes}

    def attempt(self, job: JobSpec, logs: str) -> Attempt:
        try:
            # With its head gone, Ray takes work for another minute and then ends it.
            knock(self._address)
        except Refused:
            return Attempt(void=Void("worker_lost", "the cluster's head does not answer"))
        untried, voided_on = list(self._nodes), self._voided_on.pop(job, [])
        while untried:
            # The fault may be the node's own, such as a bad key.
            with self._least_loaded([each for each in untried if each not in voided_on] or untried) as node:
                if attempt := node.attempt(job, logs):
                    if attempt.void:
                        self._voided_on[job] = [*voided_on, node]
                    return attempt
            untried.remove(node)
        return Attempt(void=Void("worker_lost", "no node of the cluster is left"))

    @contextmanager
    def _least_loaded(self, nodes: Sequence["NodeClient"]) -> Iterator["NodeClient"]:
        with self._turn:
            node = min(nodes, key=lambda each: (self._running[each] + 1) / each.cpus)
            self._running[node] += 1
        try:
            yield node
        finally:
            with self._turn:
                self._running[node] -= 1

    def interrupt(self) -> None:
        for node in self._nodes:
            node.interrupt()
