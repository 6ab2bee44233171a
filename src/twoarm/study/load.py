"""Loading a study. Each file is read once, when it is first needed."""

import os
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Generic

from twoarm.core.errors import Finding, Refused, refuse_any, suggestion
from twoarm.study import batch, checks
from twoarm.study.document import Document, Model, validated
from twoarm.study.fields import MAX_TASKS
from twoarm.study.location import SUFFIXES, Location, declared_path, locate
from twoarm.study.methodology import Methodology
from twoarm.study.registration_checks import REPETITIONS, check_cuts, check_registration, stratified_tasks
from twoarm.study.suite import Suite
from twoarm.study.task import Task


@dataclass(frozen=True)
class Loaded(Generic[Model]):
    """One declaration: its value, or else its findings. `written` is the parsed data before any default.

    A batch has its `members`, in the order in which they run.
    """

    file: str
    value: Model | None
    findings: tuple[Finding, ...]
    written: Any = None
    members: tuple["Loaded[Task]", ...] = ()

    def sound(self) -> Model:
        if self.value is None:
            raise Refused(*self.findings)
        return self.value


class Study:
    """A study's declarations, each loaded when it is first asked for."""

    def __init__(self, start: os.PathLike[str] | str = ".") -> None:
        self.location: Location = locate(Path(start))
        self._methodology_document: Document | None = None
        self._tasks: dict[str, Loaded[Task]] = {}
        self._suites: dict[str, Loaded[Suite]] = {}
        self._suite_tasks: dict[str, list[str]] = {}

    @cached_property
    def suite_ids(self) -> list[str]:
        names = (os.path.splitext(name) for name in _visible_names(self.location.folder / "suites"))
        return sorted({stem for stem, suffix in names if suffix in SUFFIXES})

    @cached_property
    def task_ids(self) -> list[str]:
        folder = self.location.folder / "tasks"
        names = _visible_names(folder)
        if len(names) > MAX_TASKS:
            message = f"A study may have {MAX_TASKS:,} tasks at most. Split it."
            raise Refused(Finding("too_large", message, self.location.name_of(folder)))
        return sorted(name for name in names if any(os.path.lexists(f"{folder}/{name}/task{end}") for end in SUFFIXES))

    @cached_property
    def methodology(self) -> Loaded[Methodology]:
        def check(document: Document) -> None:
            self._methodology_document = document
            checks.check_methodology(document, self.location)

        return self.declaration("methodology", Methodology, check)

    def task(self, task_id: str) -> Loaded[Task]:
        if task_id not in self._tasks:
            self._tasks[task_id] = self._task(task_id, joining=True)
        return self._tasks[task_id]

    def _task(self, task_id: str, *, joining: bool = False) -> Loaded[Task]:
        """A member is read without `joining`, so batches that name each other end in a finding."""
        members: list[Loaded[Task]] = []

        def check(document: Document) -> None:
            checks.check_task(document, self.location, task_id)
            if joining and document.node("batch"):
                members.extend(batch.members_of(document, self.task_ids, self._task))

        loaded = self.declaration(f"tasks/{task_id}/task", Task, check)
        return replace(loaded, members=tuple(members)) if members else loaded

    def chosen_tasks(self, task_ids: Iterable[str] = ()) -> dict[str, Loaded[Task]]:
        """The named tasks, or else all; refused if any is unknown or has a finding."""
        chosen, known = list(dict.fromkeys(task_ids)) or self.task_ids, set(self.task_ids)
        refuse_any(
            Finding("unknown_task", f"There is no task '{name}'. {suggestion(name, known)}")
            for name in chosen
            if name not in known
        )
        refuse_any(finding for name in chosen for finding in self.task(name).findings)
        return {name: self.task(name) for name in chosen}

    def suite(self, suite_id: str) -> Loaded[Suite]:
        if suite_id not in self.suite_ids:
            message = f"There is no suite '{suite_id}'. {suggestion(suite_id, self.suite_ids)}"
            raise Refused(Finding("unknown_suite", message))
        if suite_id not in self._suites:
            self._suites[suite_id] = self.declaration(
                f"suites/{suite_id}", Suite, lambda document: self._check_suite(document, suite_id)
            )
        return self._suites[suite_id]

    def suite_findings(self, suite_id: str) -> list[Finding]:
        """Those of the suite, of the methodology and of the tasks that it names."""
        own = self.suite(suite_id).findings
        tasks = (self.task(name) for name in self._suite_tasks.get(suite_id, ()))
        return [*self.methodology.findings, *own, *(finding for task in tasks for finding in task.findings)]

    def all_findings(self) -> list[Finding]:
        parts: list[Loaded[Any]] = [self.methodology, *map(self.suite, self.suite_ids), *map(self.task, self.task_ids)]
        return [finding for part in parts for finding in part.findings]

    def _check_suite(self, document: Document, suite_id: str) -> None:
        methodology = self._methodology_document if self.methodology.written is not None else None
        checks.check_suite(document, self.location, suite_id, methodology)
        if document.text("kind") == "context":
            return
        if registered := document.has("registration"):
            named, repetitions, code = stratified_tasks(document), document.number(*REPETITIONS), "invalid_strata"
        else:
            named, repetitions, code = list(document.texts("tasks")), document.number("repetitions"), "invalid_tasks"
        declared = set(self.task_ids)
        if checks.check_task_list(document, named, repetitions, declared, code):
            self._suite_tasks[suite_id] = list(dict.fromkeys(name for _, name in named if name in declared))
        if registered:
            seal = self.location.runs / suite_id / f"v{document.number('version')}" / "seal.json"
            check_registration(document, methodology, {name for _, name in named}, os.path.exists(seal))
            check_cuts(document, lambda name: self.patches_of(name) if name in declared else [])

    def patches_of(self, task_id: str) -> list[Path]:
        """A task's reference, or those of a batch's members. Empty unless each is there, and is a patch."""
        parts = self.task(task_id).members or (self.task(task_id),)
        paths = [
            self.location.root / declared_path(part.value.reference, part.file)
            for part in parts
            if part.value and part.value.reference and not part.value.harbor
        ]
        return paths if len(paths) == len(parts) else []

    def declaration(self, stem: str, model: type[Model], check: Callable[[Document], None]) -> Loaded[Model]:
        spellings = [f"{self.location.folder}/{stem}{suffix}" for suffix in SUFFIXES]
        present = [path for path in spellings if os.path.lexists(path)]
        path = Path((present or spellings)[0])
        name = self.location.name_of(path)
        if len(present) > 1:
            return Loaded(name, None, (Finding("two_files", "It exists as .yaml and as .yml. Keep one.", name, 1),))
        try:
            document = Document(path, name)
        except Refused as refused:
            return Loaded(name, None, refused.findings)
        value = validated(document, model)
        if isinstance(document.root.value, dict):
            check(document)
        findings = tuple(sorted(dict.fromkeys(document.findings), key=lambda finding: finding.line or 0))
        return Loaded(name, None if findings else value, findings, document.root.value)


def _visible_names(folder: Path) -> list[str]:
    return [name for name in os.listdir(folder) if not name.startswith(".")] if folder.is_dir() else []


def command_line(study: Study, *words: str) -> str:
    """As it is to be typed in the current folder."""
    here, folder = Path.cwd(), study.location.folder
    inside = here == study.location.root or folder in (here, *here.parents)
    place = () if inside else ("-C", str(folder.relative_to(here) if here in folder.parents else folder))
    return shlex.join(("twoarm", *place, *words))
