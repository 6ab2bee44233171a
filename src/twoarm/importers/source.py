"""What every reader returns, and how it reports faults."""

from dataclasses import dataclass, field

from twoarm.findings import Finding, Refused, refuse_any
from twoarm.results.observations import Observation

MOST_FINDINGS = 50


@dataclass
class Source:
    """One table, sheet, log, job folder or suite. `notes` say what was passed over or assumed."""

    file: str
    sheet: str | None = None
    rows: list[Observation] = field(default_factory=list)
    # Each row's number as a spreadsheet shows it; only a table has them.
    numbers: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # The path that the user gave, if that is a folder above `file`.
    named_as: str | None = None
    # A program's ids are taken letter for letter, where typed names are not.
    exact_tasks: bool = False
    # What the tasks' ids are unique within.
    task_set: str | None = None
    # Each row's dataset, where one source can hold several.
    datasets: list[str] = field(default_factory=list)
    # The tool that wrote it, if that tool's own mean counts an unknown result as 0.
    zeroed_by: str | None = None

    @property
    def name(self) -> str:
        return self.file if self.sheet is None else f"{self.file}, sheet '{self.sheet}'"

    def finding(self, code: str, message: str, number: int | None = None) -> Finding:
        sheet = "" if self.sheet is None else f"Sheet '{self.sheet}': "
        return Finding(code, sheet + message, self.file, number)


class Faults:
    """Gathers findings so that they are all reported at once, and gives up when there are too many to read."""

    def __init__(self) -> None:
        self._found: list[Finding] = []

    def add(self, *findings: Finding) -> None:
        self._found += findings
        if len(self._found) > MOST_FINDINGS:
            more = Finding("too_many_findings", f"There are more faults than these {MOST_FINDINGS}. Mend these first.")
            raise Refused(*self._in_order()[:MOST_FINDINGS], more)

    def refuse(self) -> None:
        refuse_any(self._in_order())

    def _in_order(self) -> list[Finding]:
        return sorted(self._found, key=lambda finding: (finding.file or "", finding.line or 0))


def quoted(cell: object) -> str:
    text = " ".join(str(cell).split())
    return f"'{text if len(text) <= 60 else text[:57] + '...'}'"
