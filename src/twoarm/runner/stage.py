"""A suite made ready to run: its inputs copied and digested, its specs written, its processes standing by."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from msgspec.structs import replace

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
from twoarm.version import EDITION


@dataclass(frozen=True)
class Stage:
    design: Design
    walls: Walls
    slots: Slots
    specs: Specs
    inputs: Inputs


@contextmanager
def staged(design: Design, seal: Seal | None = None, keeper: Keeper | None = None) -> Iterator[Stage]:
    walls = walls_of(design, seal.edition if seal else EDITION)
    with Slots(walls, keeper) as slots:
        copy = PrivateCopy(design.location, slots.inputs, walls.edition)
        copy.add(design.inputs, design.tasks.values())
        # Only a seal covers the freshness inputs.
        named = copy.names if design.suite.registration else {*copy.names, *design.freshness_inputs}
        inputs = replace(inputs_of(design, copy.digests, named), pinned=dict(sorted(copy.pinned.items())))
        try:
            yield Stage(design, walls, slots, specs_of(design, copy, seal), inputs)
        except (Lost, Void) as failure:
            why = failure.message if isinstance(failure, Void) else failure
            raise Refused(Finding("preflight_failed", f"The checks could not be finished: {why}. Try again.")) from None
