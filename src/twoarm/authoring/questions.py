"""Finding a question in a study, or adding it: a suite, and variants of its own."""

import filecmp
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from twoarm.authoring.arms import INSTRUCTION_FILES
from twoarm.authoring.declarations import declaration, edit_declaration, schema_files
from twoarm.authoring.init import Choices, QuestionDraft, Started, question_of, refuse_repositorys_folders, write_study
from twoarm.authoring.mining.request import MineRequest
from twoarm.core.documents import as_json
from twoarm.core.errors import Finding, Refused, refuse_any
from twoarm.core.files import replace_whole, text_of
from twoarm.core.git import user_git
from twoarm.core.money import dollars, to_usd
from twoarm.study.load import Study, command_line
from twoarm.study.location import SUFFIXES
from twoarm.study.resolved import placed
from twoarm.trial.sealed import has_begun, open_trial, version_folder

# A seal takes its question from the methodology, so one that has several must fit them all.
_ANY_QUESTION = "Should the treatment take the control's place?"
# The suite's key for each choice that says how a question is run, and not which it is.
_KEYS = {"cap": "max_budget_usd_per_session", "allow_host": "network"} | {
    key: key for key in ("gateway", "sandbox", "image", "expose", "pass_env")
}


def add_question(folder: Path, choices: Choices, stated: Collection[str] = ()) -> Started:
    """Find the suite that compares these arms with this agent, or else add one, starting the study if need be.

    A new question gets variants of its own, so nothing changes that a seal covers. A suite that is found stays as it
    is, but for the choices that were `stated`.
    """
    question = question_of(folder, choices)
    _refuse_copy_of_today(question)
    mark, suites = f"# Question {question.digest}".encode(), sorted(folder.glob("suites/*.yaml"))
    study = Study(folder) if is_study(folder) else None
    if study and (path := next((path for path in suites if mark in path.read_bytes()), None)):
        refuse_any(each for each in study.suite_findings(path.stem) if not _is_still_open(each))
        written = study.suite(path.stem).written
        question = question.named(path.stem, map(str, (written["control"], written.get("treatment"))))
        _apply_settings(study, question, stated)
        return question.started([])
    if study:
        _refuse_beside_unfinished(study, question)
    else:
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


def is_study(folder: Path) -> bool:
    return any((folder / f"methodology{suffix}").exists() for suffix in SUFFIXES)


def _is_still_open(finding: Finding) -> bool:
    """Whether it is a fault of the tasks and the design, which are about to be written."""
    about_tasks = finding.code in ("invalid_tasks", "invalid_strata", "cannot_reject")
    return about_tasks or finding.message.startswith("tasks is missing")


def _apply_settings(study: Study, question: QuestionDraft, stated: Collection[str]) -> None:
    loaded, settings = study.suite(question.suite), as_json(question.settings)
    wanted = {flag: settings["network" if flag == "allow_host" else flag] for flag in _KEYS}
    changed = [flag for flag in _KEYS if flag in stated and loaded.written.get(_KEYS[flag]) != wanted[flag]]
    if changed and has_begun(version_folder(study.location, question.suite, loaded.written["version"])):
        raise other_settings(study, question.suite, [f"--{flag.replace('_', '-')}" for flag in changed])
    # An image needs Docker, and each sandbox has its own default network.
    changed += ["sandbox"] * ("image" in changed)
    changed += ["allow_host"] * ("sandbox" in changed)
    if changed:
        values: dict[tuple[str, ...], object] = {(_KEYS[flag],): wanted[flag] for flag in changed}
        edit_declaration(study.location.root / loaded.file, loaded.file, values)


def other_settings(study: Study, suite_id: str, flags: Sequence[str]) -> Refused:
    loaded = study.suite(suite_id)
    message = (
        f"This question's trial has begun with another {' and '.join(flags)}. Give what it was sealed with or, for a "
        f"new trial that will name this one, set `version: {loaded.written['version'] + 1}` here first."
    )
    return Refused(Finding("already_started", message, os.path.relpath(study.location.root / loaded.file)))


def _refuse_beside_unfinished(study: Study, question: QuestionDraft) -> None:
    """After a `git pull` or an edit, the command that should resume a trial would start to pay for another."""
    for name in study.suite_ids:
        suite = study.suite(name).value
        if suite and suite.title == question.title and has_begun(version_folder(study.location, name, suite.version)):
            progress = open_trial(study.location, name, suite.version).ledger.progress
            if not progress.finished:
                message = (
                    f"The trial '{name}' asks this too, and is unfinished after {dollars(to_usd(progress.charged))}. "
                    "The draft, today's files or the agent have changed since. Undo that to go on with it, or go on "
                    f"by `{command_line(study, 'run', name, '--pause-at-ceiling')}`. To pay for a second trial all "
                    "the same, rename the draft, or give another --study."
                )
                raise Refused(Finding("unfinished_trial", message))


def list_tasks(study: Study, suite_id: str, tasks: Sequence[str]) -> None:
    """Give a suite that has no registration yet its tasks, so that the study loads meanwhile."""
    loaded = study.suite(suite_id)
    if "registration" not in loaded.written and loaded.written.get("tasks") != list(tasks):
        edit_declaration(study.location.root / loaded.file, loaded.file, {("tasks",): list(tasks)})


def add_registration(folder: Path, suite_id: str) -> None:
    """Put a registration whose design is open in the place of a suite's tasks, unless it has one."""
    loaded = (study := Study(folder)).suite(suite_id)
    if "registration" not in loaded.written:
        list_tasks(study, suite_id, [])
        path, seed = study.location.root / loaded.file, secrets.randbelow(10**12)
        values = {"alpha": Choices.alpha, "effect": Choices.effect, "repetitions": 1, "ceiling": 1, "seed": seed}
        block = declaration("registration", suite=suite_id, open_repetitions=False, open_looks=False, **values)
        settings = re.sub(r"(?m)^tasks: \[\].*\n?", "", text_of(path.read_bytes()) or "")
        replace_whole({path.resolve(): f"{settings.rstrip()}\n\n".encode() + block})


def refuse_other_tasks(study: Study, request: MineRequest) -> None:
    """A study's mined tasks are kept for every question, so they must be of this repository and these commands."""
    pattern = re.sub(r"\\\{test(s|_dirs)\\\}", ".*", re.escape(request.verify)) if request.verify else ".*"
    for name in study.task_ids:
        if (task := study.task(name)).value and (task.value.source or "").startswith("commit "):
            other = {
                "repository": (study.location.root / placed(task).fixture).resolve() != request.repo,
                "--verify": not re.fullmatch(f"(rm -f -- .*; )?{pattern}", task.value.verify, re.DOTALL),
                "--prepare": bool(request.prepare) and task.value.prepare != request.prepare,
            }
            if what := " and ".join(key for key, differs in other.items() if differs):
                message = (
                    f"This study's tasks were mined with another {what}. Give another --study, or to mine afresh, "
                    "delete this one's tasks/ folder; a trial that has not ended needs it."
                )
                raise Refused(Finding("other_tasks", message, os.path.relpath(study.location.folder)))


@contextmanager
def committed_version(draft: Path) -> Iterator[Path | None]:
    """A copy of what git's HEAD has of a file or folder that was edited in place."""
    folder, name = draft.resolve().parent, draft.resolve().name
    names = user_git(folder, "--literal-pathspecs", "ls-tree", "-r", "-z", "--name-only", "HEAD", "--", name).names
    if not names or not user_git(folder, "--literal-pathspecs", "status", "--porcelain", "--", name).output:
        yield None
        return
    with tempfile.TemporaryDirectory() as scratch:
        for each in names:
            (copy := Path(scratch, "committed", each)).parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(user_git(folder, "cat-file", "blob", f"HEAD:./{each}").output)
            if (folder / each).is_file():
                shutil.copymode(folder / each, copy)
        yield Path(scratch, "committed", name)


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
