"""What the jobs of one run share on one machine."""

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass, field

from twoarm.environments.protocol import Environment
from twoarm.job import tree
from twoarm.job.spec import Input
from twoarm.job.supervisor import Supervisor

INPUTS = "in"
_TEMPLATES = "templates"
_MOST_TEMPLATE_BYTES = 2 << 30
_TALLY_UNIT = 1 << 16


@dataclass(frozen=True)
class Site:
    """`scratch` holds the private copy of the inputs, the templates of workspaces, and each running job's folder."""

    scratch: str
    sandbox: Environment
    sandbox_fault: str | None
    supervisor: Supervisor
    environment: dict[str, str]
    used_folders: list[str] = field(default_factory=list)

    def sweep(self) -> None:
        """Removing is slow, so it waits until the runner has its answer to store, or a new workspace is wanted."""
        while self.used_folders:
            with suppress(OSError):
                tree.remove(self.used_folders.pop())

    @property
    def inputs(self) -> str:
        return f"{self.scratch}/{INPUTS}"

    @property
    def sandboxed(self) -> bool:
        return self.sandbox.name != "none"

    def path(self, item: str | Input) -> str:
        return f"{self.inputs}/{item.path}" if isinstance(item, Input) else item

    def template(self, key: str) -> str:
        return f"{self.scratch}/{_TEMPLATES}/{key}"

    def keep_template(self, folder: str, key: str, size: int) -> bool:
        """Move `folder` among the templates, if there is room and no other job was quicker."""
        os.makedirs(f"{self.scratch}/{_TEMPLATES}", exist_ok=True)
        # Jobs are separate processes, so the length of a file that they all append to counts the space used.
        with open(self.template("tally"), "ab", buffering=0) as tally:
            if tally.tell() * _TALLY_UNIT + size > min(_MOST_TEMPLATE_BYTES, shutil.disk_usage(self.scratch).free // 4):
                return False
            try:
                os.rename(folder, self.template(key))
            except OSError:
                return False
            tally.write(b"." * (size // _TALLY_UNIT + 1))
        return True
