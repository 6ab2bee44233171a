"""No sandbox: commands run on the machine as it is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from twoarm.environments import processes
from twoarm.environments.protocol import HOME, TMP, WORK, Command, Container, Fate, Launch, Room, Supervise, Unavailable


class Host:
    name = "none"
    same_paths = limits_network = False

    def room(self, top: str, variables: Mapping[str, str], container: Container | None, supervise: Supervise) -> Room:
        return HostRoom(top, variables, seen_top=top)

    def close(self) -> None:
        pass


class HostRoom:
    """Nothing outside the job's folders is the job's to save or to undo."""

    furniture: str | None = None

    def __init__(self, top: str, variables: Mapping[str, str], seen_top: str) -> None:
        self.top, self.work, self.home = top, f"{seen_top}/{WORK}", f"{seen_top}/{HOME}"
        own = {"HOME": self.home, "TMPDIR": f"{seen_top}/{TMP}", "PWD": self.work}
        self.variables: Mapping[str, str] = {**variables, **own}

    def launch(self, command: Command) -> Launch:
        if command.proxy:
            raise Unavailable("the network cannot be limited without a sandbox")
        return _Launch(command.argv, command.variables, self.top)

    def save(self, key: str) -> None:
        pass

    def restore(self, key: str) -> None:
        pass

    def reset(self) -> None:
        pass

    def close(self) -> None:
        pass


@dataclass
class _Launch:
    argv: Sequence[str]
    variables: Mapping[str, str]
    top: str
    descriptors: Sequence[int] = ()
    tethered: bool = False

    def interrupt(self, leader: int) -> None:
        processes.interrupt_group(leader, spare_leader=False)

    def end(self, leader: int | None, code: int | None) -> Fate:
        if leader:
            processes.reap_all(leader)
        if not processes.ADOPTS_ORPHANS:
            processes.kill_by_home(self.top)
        return Fate.RAN
