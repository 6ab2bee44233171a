"""Finding a question in a study, or adding it: a suite, and variants of its own."""

import filecmp
import re
from itertools import count
from pathlib import Path

from twoarm.authoring.arms import INSTRUCTION_FILES
from twoarm.authoring.declarations import edit_declaration, schema_files
from twoarm.authoring.init import Choices, QuestionDraft, Started, question_of, refuse_repositorys_folders, write_study
from twoarm.core.errors import Finding, Refused
from twoarm.core.files import replace_whole
from twoarm.study.load import Study
from twoarm.study.location import SUFFIXES
from twoarm.trial.sealed import has_begun

# A seal takes its question from the methodology, so one that has several must fit them all.
_ANY_QUESTION = "Should the treatment take the control's place?"


def add_question(folder: Path, choices: Choices) -> Started:
    """Find the suite that compares these arms with this agent, or else add one, starting the study if need be.

    A new question gets variants of its own, so nothing changes that a seal covers. A suite that is found, and has
    not begun, is written afresh from the choices.
    """
    question = question_of(folder, choices)
    _refuse_copy_of_today(question)
    mark, suites = f"# Question {question.digest}".encode(), sorted(folder.glob("suites/*.yaml"))
    if path := next((path for path in suites if mark in path.read_bytes()), None):
        written = Study(folder).suite(path.stem).written or {}
        names = [written.get("control"), *(written.get("treatments") or [written.get("treatment")])]
        question = question.named(path.stem, map(str, names))
        version = written.get("version", 1)
        if has_begun(folder / "runs" / path.stem / f"v{version}"):
            return question.started([])
        replace_whole({path: question.declared("main", mark.decode(), version)})
        return question.started([f"suites/{path.name}"])

    study = Study(folder) if any((folder / f"methodology{suffix}").exists() for suffix in SUFFIXES) else None
    if study is None:
        refuse_repositorys_folders(folder)
    variants = study.methodology.sound().variants if study else ()
    taken = {*(each.id for each in variants), *(path.name for path in folder.glob("arms/*"))}
    suite = "main" if study is None or not study.suite_ids else _slug(choices)
    suite += _free_suffix(
        [suite], {*(study.suite_ids if study else ()), *(path.name for path in folder.glob("runs/*"))}
    )
    suffix = _free_suffix([arm.id for arm in question.arms], taken)
    question = question.named(suite, (arm.id + suffix for arm in question.arms))
    # Each step leaves a study that loads, and the same call then starts again.
    first = {} if study else schema_files() | {"methodology.yaml": question.declared("methodology")}
    write_study(folder, first, question.copied, question.arms)
    if study:
        values: dict[tuple[str, ...], object] = {
            ("variants",): [*question.variants, *study.methodology.written["variants"]],
            ("question",): _ANY_QUESTION,
        }
        edit_declaration(study.location.root / study.methodology.file, study.methodology.file, values)
    write_study(folder, {f"suites/{suite}.yaml": question.declared("main", mark=mark.decode())}, {}, [])
    return question.started([*first, *question.copied, f"suites/{suite}.yaml"])


def _refuse_copy_of_today(question: QuestionDraft) -> None:
    """A draft that was adopted must not be paid for again, against nothing. The repository's own file may be."""
    repository, (control, treatment, *_) = question.repository, question.arms
    drafts = {name: path for name, path in treatment.files.items() if control.files.get(name) != path}

    def is_copy(name: str, draft: Path) -> bool:
        names = INSTRUCTION_FILES if name in INSTRUCTION_FILES else [name]
        todays = [path for each in names if repository and (path := repository / each).is_file()]
        return not any(map(draft.samefile, todays)) and any(filecmp.cmp(draft, path, False) for path in todays)

    if question.choices.treatment and drafts and all(is_copy(*each) for each in drafts.items()):
        message = "The draft is what the repository has today. To try that against nothing, name the repository's own."
        raise Refused(Finding("identical_arms", message))


def _slug(choices: Choices) -> str:
    """A suite's name, after what it tries."""
    name = choices.other_model or "-".join(path.resolve().stem for path in choices.treatment)
    return "-".join(re.findall("[a-z0-9]+", name.lower()[:40])) or "instructions"


def _free_suffix(names: list[str], taken: set[str]) -> str:
    suffixes = (f"-{number}" if number > 1 else "" for number in count(1))
    return next(suffix for suffix in suffixes if taken.isdisjoint(name + suffix for name in names))
