"""No sandbox: commands run on the machine as it is."""

from collections.abc import Sequence

from twoarm.environments import processes


class Host:
    name = "none"
    argv = False
    prefix: Sequence[str] = ()
    descriptors: Sequence[int] = ()

    def launch(self, folder: str, writable: Sequence[str], readable: Sequence[str]) -> "Host":
        return self

    def interrupt(self, leader: int) -> None:
        processes.interrupt_group(leader, spare_leader=False)

    def close(self) -> bool:
        return True
