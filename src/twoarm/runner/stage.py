"""A suite made ready to run: its inputs copied and digested, its specs written, its processes standing by."""

from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from msgspec import structs

from twoarm.environments.protocol import Walls
from twoarm.findings import Finding, Refused
from twoarm.job.spec import Void
from twoarm.plans.inputs import Inputs, inputs_of
from twoarm.plans.seal import Seal
from twoarm.runner.executor import Lost
from twoarm.runner.keeper_line import Keeper
from twoarm.runner.private_copy import PrivateCopy
from twoarm.runner.slots import Slots
from twoarm.runner.specs import Specs, specs_of
from twoarm.runner.walls import walls_of
from twoarm.study.design import Design


@dataclass(frozen=True)
class Stage:
    design: Design
    walls: Walls
    slots: Slots
    specs: Specs
    inputs: Inputs
    sealed: bool


@contextmanager
def staged(
    design: Design, seal: Seal | None = None, keeper: Keeper | None = None, done_with: Container[str] = ()
) -> Iterator[Stage]:
    """The images and commits of tasks that the trial is `done_with` may be gone, and are not looked for."""
    walls = walls_of(design)
    tasks = {name: task for name, task in design.tasks.items() if name not in done_with}
    with Slots(walls, keeper) as slots:
        copy = PrivateCopy(design.location, slots.inputs)
        copy.add(design.inputs, tasks.values())
        if seal and done_with:
            copy.keep_others(seal.inputs.pinned, tasks.values())
        # Only a seal covers the freshness inputs.
        named = copy.names if design.suite.registration else {*copy.names, *design.freshness_inputs}
        inputs = structs.replace(inputs_of(design, copy.digests, named), pinned=dict(sorted(copy.pinned.items())))
        try:
            yield Stage(
                design, walls, slots, specs_of(replace(design, tasks=tasks), copy, seal), inputs, seal is not None
            )
        except (Lost, Void) as failure:
            why = failure.message if isinstance(failure, Void) else failure
            raise Refused(Finding("preflight_failed", f"The checks could not be finished: {why}. Try again.")) from None
