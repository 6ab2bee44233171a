"""What `.twoarm/` holds of one attempt. A clone has none of it, and any of it may be missing or cut short."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from twoarm.harnesses.protocol import Step
from twoarm.job.attempt import DIFF
from twoarm.job.behaviour import steps_name
from twoarm.job.sessions import prompt_name

_SHOWN_BYTES = 200_000
_UNJUDGED_PHASES = ("image.", "prepare-", "setup-", "session-")
_PHASES = (*_UNJUDGED_PHASES, "gate-", "outcome-")
_OF_A_SESSION = re.compile(r"(?:session|steps|prompt)-([0-9]{1,9})\.")
_STEP = msgspec.json.Decoder(Step)


@dataclass(frozen=True)
class SessionSteps:
    """`steps` is None where the harness could not tell them. Unless `whole`, some were not kept."""

    index: int
    prompt: str | None
    steps: list[Step] | None
    whole: bool = True


class AttemptFiles:
    """An attempt can be voided during its gates, so unless it was `recorded` all that tells of an outcome is hidden."""

    def __init__(self, folder: Path, *, recorded: bool) -> None:
        self.folder, self._recorded = folder, recorded
        names = [each.name for each in os.scandir(folder) if each.is_file()] if folder.is_dir() else []
        self.names = sorted(names, key=lambda name: (len(name), name))

    def diff(self) -> str | None:
        return _text(self.folder / DIFF) if self._recorded and DIFF in self.names else None

    def transcripts(self) -> dict[str, str]:
        phases = _PHASES if self._recorded else _UNJUDGED_PHASES
        names = [name for phase in phases for name in self.names if name.startswith(phase)]
        found = {name: _text(self.folder / name) for name in names}
        for path in sorted(self.folder.parent.glob("judge-*/*.log")) if self._recorded else ():
            found[f"{path.parent.name}/{path.name}"] = _text(path)
        return found

    def sessions(self) -> list[SessionSteps]:
        indexes = {int(found[1]) for found in map(_OF_A_SESSION.match, self.names) if found}
        return [*map(self._session, sorted(indexes))]

    def _session(self, index: int) -> SessionSteps:
        prompt = _text(self.folder / prompt_name(index)) if prompt_name(index) in self.names else None
        if steps_name(index) not in self.names:
            return SessionSteps(index, prompt, None)
        steps, lines = [], (self.folder / steps_name(index)).read_bytes().splitlines()
        for line in lines:
            with suppress(ValueError, RecursionError):
                steps.append(_STEP.decode(line))
        return SessionSteps(index, prompt, steps, len(steps) == len(lines))


def _text(path: Path) -> str:
    content, half = path.read_bytes(), _SHOWN_BYTES // 2
    if len(content) > _SHOWN_BYTES:
        content = b"%b\n[the middle is only in %b]\n%b" % (content[:half], os.fsencode(path.name), content[-half:])
    return content.decode(errors="replace")
