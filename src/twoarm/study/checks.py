"""Checks of a declaration against the files and the other declarations that it names."""

import os
from collections.abc import Callable, Collection
from pathlib import Path

from twoarm.core.errors import listing
from twoarm.core.files import is_within
from twoarm.harnesses.registry import HARNESSES
from twoarm.study.document import Document, Place
from twoarm.study.fields import MAX_JOBS, MAX_TASKS, MAX_TREATMENTS
from twoarm.study.location import Location, declared_path, is_file_relative, prompt_text
from twoarm.study.outcomes import BUILT_IN_GATES, RESERVED_OUTCOMES
from twoarm.study.task import REQUIRED, Task
from twoarm.study.test_lists import ListedTests
from twoarm.study.yaml_file import MAX_BYTES

_KINDS = {"file": os.path.isfile, "folder": os.path.isdir, "file or folder": os.path.exists}


def check_content(
    document: Document, location: Location, place: Place, read: Callable[[bytes], object], *, beside: bool = False
) -> str | None:
    """Check a file that a declaration names, and return its path."""
    if path := existing(document, location, place, "file", beside=beside):
        name = document.text(*place)
        try:
            if os.path.getsize(path) > MAX_BYTES:
                document.fault("too_large", place, f"'{name}' may hold 16 MB at most. Shorten it.")
            else:
                read(Path(path).read_bytes())
        except UnicodeError:
            document.fault("bad_encoding", place, f"'{name}' is not text. Save it as UTF-8.")
        except ValueError as error:
            document.fault("invalid_value", place, f"'{name}' {error}.")
        except OSError as error:
            document.fault("unreadable_file", place, f"'{name}' cannot be read: {error.strerror}.")
    return path


def check_argv(document: Document, location: Location, place: Place) -> None:
    for item, text in document.texts(*place):
        if is_file_relative(text):
            existing(document, location, item, "file or folder")


def existing(document: Document, location: Location, place: Place, kind: str, *, beside: bool = False) -> str | None:
    if not (text := document.text(*place)):
        return None
    name = declared_path(text, document.name, beside=beside)
    path = os.path.normpath(os.path.join(location.root, name))
    if _KINDS[kind](path):
        return path
    if "\\" in text:
        remedy = "Separate folders with '/'."
    elif beside or is_file_relative(text):
        remedy = "This path is relative to the file that names it."
    else:
        remedy = "A path is relative to the study's root; start it with ./ for one beside this file."
    document.fault("missing_file", place, f"There is no {kind} '{name[:300]}'. {remedy}")
    return None


def check_methodology(document: Document, location: Location) -> None:
    for key, noun in (("variants", "variant"), ("success", "gate"), ("outcomes", "outcome")):
        document.once_each("duplicate_id", document.texts(key, key="id"), noun)
    for variant in document.entries("variants"):
        existing(document, location, (*variant, "files"), "folder")
        for key in ("command", "args"):
            check_argv(document, location, (*variant, key))
    for place, gate in document.texts("success", key="id"):
        has_command = document.has(*place[:-1], "command")
        if gate in BUILT_IN_GATES and has_command:
            document.fault("invalid_gate", place, f"'{gate}' is built in. Give your own gate another id.")
        elif gate not in BUILT_IN_GATES and not has_command:
            message = f"The gate '{gate}' is not built in, so it needs a `command`."
            document.unknown("invalid_gate", place, message, gate, BUILT_IN_GATES)
    for place, outcome in document.texts("outcomes", key="id"):
        if outcome in RESERVED_OUTCOMES:
            document.fault("invalid_outcome", place, f"'{outcome}' is built in. Give your own outcome another id.")
    for entry in document.entries("outcomes"):
        _check_outcome(document, location, entry)


def _check_outcome(document: Document, location: Location, place: Place) -> None:
    ways = [key for key in ("command", "steps", "judge") if document.has(*place, key)]
    if len(ways) > 1:
        document.fault("invalid_outcome", place, f"An outcome is measured in one way, and this has {listing(ways)}.")
    elif not ways and (node := document.node(*place)) and isinstance(node.value, dict):
        document.fault("missing_key", place, "An outcome needs `command`, `steps` or `judge`. Add one.")
    check_content(document, location, (*place, "judge", "rubric"), prompt_text)
    check_argv(document, location, (*place, "judge", "command"))


def check_task(document: Document, location: Location, folder_name: str) -> None:
    _check_id(document, folder_name, "folder")
    if document.node("batch"):
        return
    for key in REQUIRED:
        if document.node(key) is None:
            document.fault("missing_key", (key,), f"{key} is missing. Add it. {Task.model_fields[key].description}")
    if not (document.has("fixture") or document.has("image")):
        document.fault("missing_key", ("fixture",), "fixture is missing. Give a folder or {git, rev}, or an `image`.")
    starts = {place: existing(document, location, place, "folder") for place in (("fixture",), ("image", "build"))}
    existing(document, location, ("fixture", "git"), "folder")
    existing(document, location, ("setup",), "file")
    secrets = {
        "the hidden tests": existing(document, location, ("acceptance",), "file or folder"),
        "the reference": existing(document, location, ("reference",), "file"),
        "the list of tests": check_content(document, location, ("tests",), ListedTests.of),
        "the study": str(location.folder),
    }
    for place, start in starts.items():
        held = [what for what, path in secrets.items() if start and path and is_within(path, [start])]
        if held:
            remedy = "Keep them apart, or use {git, rev}." if place == ("fixture",) else "Keep them apart."
            message = f"The {place[0]} holds {held[0]}, which the agent would read. {remedy}"
            document.fault("fixture_leaks", place, message)
    for session in document.entries("sessions"):
        _check_session(document, location, session)


def _check_session(document: Document, location: Location, session: Place) -> None:
    node = document.node(*session)
    if node and isinstance(node.value, dict) and document.has(*session, "prompt") == document.has(*session, "text"):
        document.fault("invalid_value", session, "A session needs either `prompt: FILE` or `text: ...`. Give one.")
    check_content(document, location, (*session, "prompt"), prompt_text, beside=True)


def check_suite(document: Document, location: Location, file_stem: str, methodology: Document | None) -> None:
    _check_id(document, file_stem, "file")
    registered = document.node("registration") is not None
    if registered and not document.has("registration"):
        document.fault("invalid_value", ("registration",), "registration is empty. Fill it in, or remove the key.")
    if document.text("kind") == "context" and registered:
        document.fault("invalid_value", ("registration",), "A context suite is not run. Remove its registration.")
    if document.text("kind") != "live":
        return
    needed = dict.fromkeys(("harness", "control"), "A live suite needs it.")
    if not document.has("treatments"):
        needed["treatment"] = "A live suite needs it, or a list of `treatments`."
    if registered:
        needed["max_budget_usd_per_session"] = "The ceiling cannot hold without a cap on each session."
    else:
        needed["tasks"] = "List the task ids there; `twoarm stratify --into SUITE` does that."
    for key, why in needed.items():
        if not document.has(key):
            document.fault("missing_key", (key,), f"{key} is missing or empty. {why}")
    check_argv(document, location, ("command",))
    existing(document, location, ("image", "build"), "folder")
    for place, name in _check_arm_list(document):
        if methodology:
            _check_arm(document, methodology, place, name)
    if methodology:
        listed = {name for _, name in document.texts("registration", "outcomes", key="id")}
        for (*outcome, _), name in methodology.texts("outcomes", key="id"):
            if methodology.has(*outcome, "judge") and (name in listed or not registered):
                _check_agent(document, methodology, (*outcome, "judge"), f"the judge of '{name}'")


def _check_arm_list(document: Document) -> list[tuple[Place, str]]:
    several = list(document.texts("treatments"))
    if document.has("treatment") and document.has("treatments"):
        document.fault("invalid_value", ("treatments",), "Give `treatment` or `treatments`, not both.")
    if len(several) > MAX_TREATMENTS:
        message = f"There are {len(several)} treatments. A suite may have {MAX_TREATMENTS} at most."
        document.fault("invalid_value", ("treatments",), message)
    document.once_each("duplicate_id", several, "treatment")
    single: list[tuple[Place, str]] = [
        ((key,), name) for key in ("control", "treatment") if (name := document.text(key))
    ]
    for place, name in (*single, *several):
        if place != ("control",) and name == document.text("control"):
            message = (
                "The two arms name one variant. For an A/A trial, declare a second one and set identical_arms: true."
            )
            document.fault("same_variant", place, message)
    return [*single, *several]


def _check_arm(document: Document, methodology: Document, place: Place, name: str) -> None:
    variants = {each: at[:-1] for at, each in methodology.texts("variants", key="id")}
    if name not in variants:
        document.unknown("undeclared_variant", place, f"The methodology has no variant '{name}'.", name, variants)
        return
    _check_agent(document, methodology, variants[name], f"the variant '{name}'")


def _check_agent(document: Document, methodology: Document, agent: Place, called: str) -> None:
    harness = methodology.text(*agent, "harness") or document.text("harness")
    key = HARNESSES[harness].needs if harness and harness in HARNESSES else None
    inherited = key is not None and document.has(key) and (key == "model" or harness == document.text("harness"))
    if key and not inherited and not methodology.has(*agent, key):
        message = f"The {harness} harness needs a `{key}`. Add it here, or to {called}."
        document.fault("missing_key", ("harness",), message)
    argv = [text for _, text in methodology.texts(*agent, "command")] or [text for _, text in document.texts("command")]
    if harness == "command" and "{model}" in argv and not (document.has("model") or methodology.has(*agent, "model")):
        document.fault("missing_key", ("harness",), f"`command` has {{model}}. Add a `model` here, or to {called}.")


def check_task_list(
    document: Document, named: list[tuple[Place, str]], repetitions: object, declared: Collection[str], code: str
) -> bool:
    """Whether the suite is small enough for its tasks to be loaded."""
    arms = 1 + max(1, len(document.entries("treatments")))
    jobs = arms * len(named) * (repetitions if isinstance(repetitions, int) else 1)
    if len(named) > MAX_TASKS or jobs > MAX_JOBS:
        message = f"A suite may have {MAX_TASKS:,} tasks and {MAX_JOBS:,} jobs at most. Use fewer tasks or repetitions."
        document.fault("too_large", named[0][0], message)
        return False
    document.once_each(code, named, "task")
    for place, task in named:
        if task not in declared:
            document.unknown(code, place, f"There is no tasks/{task[:100]}/task.yaml.", task, declared)
    return True


def _check_id(document: Document, expected: str, holder: str) -> None:
    if (given := document.text("id")) not in (None, expected):
        message = f"id is '{given}' but the {holder} is named '{expected}'. Make them the same."
        document.fault("id_mismatch", ("id",), message)
