"""A batch: tasks that share a fixture, done as one."""

from collections.abc import Callable, Collection, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING

from twoarm.core.errors import listing, suggestion
from twoarm.core.network import Reach
from twoarm.study.document import Document
from twoarm.study.location import declared_path
from twoarm.study.placement import placement_of
from twoarm.study.task import GitFixture, Task

if TYPE_CHECKING:
    from twoarm.study.load import Loaded

_CODE = "invalid_batch"
_ONLY_MEMBERS_HAVE = (
    *("fixture", "setup", "prepare", "sessions", "acceptance", "acceptance_into", "protected", "reference", "tests"),
    *("verify_timeout_s", "image", "resources", "network", "harbor"),
)


def members_of(
    document: Document, declared: Collection[str], load: Callable[[str], "Loaded[Task]"]
) -> list["Loaded[Task]"]:
    """In the order in which they run. Faults, the members' own too, go to the document."""
    if (node := document.node("batch")) and node.value == []:
        document.fault(_CODE, ("batch",), "batch is empty. List its members, each as {task: ID}.")
    for key in filter(document.has, _ONLY_MEMBERS_HAVE):
        document.fault(_CODE, (key,), f"A batch takes `{key}` from its members. Remove it here.")
    named = list(document.texts("batch", key="task"))
    places = {name: place for place, name in named}
    document.once_each(_CODE, named, "task")
    for place, name in named:
        if name not in declared:
            document.unknown(_CODE, place, f"There is no tasks/{name[:100]}/task.yaml.", name, declared)
        for at, earlier in document.texts(*place[:-1], "after"):
            if earlier not in places:
                document.fault(_CODE, at, f"'{earlier[:100]}' is not in this batch. {suggestion(earlier, places)}")
    if document.findings:
        return []
    try:
        order = _in_order({name: [each for _, each in document.texts(*at[:-1], "after")] for at, name in named})
    except CycleError as error:
        circle = " after ".join(reversed(error.args[1]))
        document.fault(_CODE, ("batch",), f"The members wait for each other: {circle}. Remove one `after`.")
        return []
    members = {name: load(name) for name in order}
    document.findings += [finding for member in members.values() for finding in member.findings]
    for name, why in _misfits({name: each for name, each in members.items() if each.value}).items():
        document.fault(_CODE, places[name], f"'{name}' {why}.")
    return list(members.values())


def _in_order(after: Mapping[str, Sequence[str]]) -> list[str]:
    """As listed, except that each waits for those that it comes after."""
    sorter, rank = TopologicalSorter(after), {name: index for index, name in enumerate(after)}
    sorter.prepare()
    order: list[str] = []
    ready: list[str] = []
    while sorter.is_active():
        ready = sorted((*ready, *sorter.get_ready()), key=rank.__getitem__)
        order.append(ready.pop(0))
        sorter.done(order[-1])
    return order


def _misfits(members: Mapping[str, "Loaded[Task]"]) -> dict[str, str]:
    faults = {name: "is itself a batch. List its members here" for name, each in members.items() if each.sound().batch}
    faults |= {name: "is a Harbor task, which runs alone" for name, each in members.items() if each.sound().harbor}
    starts = {name: _start(each.sound(), each.file) for name, each in members.items() if name not in faults}
    first = next(iter(starts), "")
    for name, start in starts.items():
        if differing := [key for key, value in start.items() if value != starts[first][key]]:
            faults[name] = f"and '{first}' differ in {listing(differing)}, but a batch has one workspace. Give both one"
    return faults


def _start(task: Task, file: str) -> dict[str, object]:
    """What the members must share."""
    placement, fixture = placement_of(task, file), task.fixture
    folder, rev = (fixture.git, fixture.rev.lower()) if isinstance(fixture, GitFixture) else (fixture, None)
    return {
        "fixture": (folder and declared_path(folder, file), rev),
        "image": (placement.image, placement.build),
        "resources": task.resources,
        "network": Reach.of(placement.network),
    }
