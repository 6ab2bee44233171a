"""What `.twoarm/` holds of one attempt. A clone has none of it, and any of it may be missing or cut short."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from twoarm.harnesses.protocol import Step
from twoarm.job.attempt import DIFF

_SHOWN_BYTES = 200_000
_UNJUDGED_PHASES = ("prepare", "setup", "session")
_PHASES = (*_UNJUDGED_PHASES, "gate", "outcome", "judge")
_OF_A_SESSION = re.compile(r"(?:session|steps|prompt)-([0-9]{1,9})\.")
_STEP = msgspec.json.Decoder(Step)


@dataclass(frozen=True)
class SessionSteps:
    """`steps` is None where the harness could not tell them."""

    index: int
    prompt: str | None
    steps: list[Step] | None


class AttemptFiles:
    """An attempt can be voided during its gates, so unless it was `recorded` all that tells of an outcome is hidden."""

    def __init__(self, folder: Path, *, recorded: bool) -> None:
        self.folder, self._recorded = folder, recorded
        names = [each.name for each in os.scandir(folder) if each.is_file()] if folder.is_dir() else []
        self.names = sorted(names, key=lambda name: (len(name), name))

    def diff(self) -> str | None:
        return self._text(DIFF) if self._recorded and DIFF in self.names else None

    def transcripts(self) -> dict[str, str]:
        phases = _PHASES if self._recorded else _UNJUDGED_PHASES
        return {name: self._text(name) for phase in phases for name in self.names if name.startswith(f"{phase}-")}

    def sessions(self) -> list[SessionSteps]:
        indexes = sorted({int(found[1]) for found in map(_OF_A_SESSION.match, self.names) if found})
        return [SessionSteps(index, self._prompt(index), self._steps(index)) for index in indexes]

    def _prompt(self, index: int) -> str | None:
        return self._text(name) if (name := f"prompt-{index}.txt") in self.names else None

    def _steps(self, index: int) -> list[Step] | None:
        if (name := f"steps-{index}.jsonl") not in self.names:
            return None
        steps = []
        for line in (self.folder / name).read_bytes().splitlines():
            with suppress(ValueError, RecursionError):
                steps.append(_STEP.decode(line))
        return steps

    def _text(self, name: str) -> str:
        content, half = (self.folder / name).read_bytes(), _SHOWN_BYTES // 2
        if len(content) > _SHOWN_BYTES:
            content = b"%b\n[the middle is only in %b]\n%b" % (content[:half], os.fsencode(name), content[-half:])
        return content.decode(errors="replace")
