"""Starting a study: two arms, a pilot, and a registration that waits for its tasks."""

import os
import re
import secrets
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from twoarm.authoring.arms import DraftArm, arms_of, removed_by_all
from twoarm.authoring.declarations import declaration, schema_files
from twoarm.authoring.drafts import repository_at, top_of
from twoarm.authoring.test_commands import likely_mine_flags, toolchains
from twoarm.core.errors import Finding, Refused, refuse_any, suggestion
from twoarm.core.network import Isolation, NetworkSetting
from twoarm.harnesses.protocol import Agent
from twoarm.harnesses.registry import DEFAULT_HARNESS, HARNESSES
from twoarm.job.variables import inherited
from twoarm.sandbox.registry import bubblewrap_fault
from twoarm.study.load import Study
from twoarm.study.location import STUDY_PARTS, SUFFIXES

_OPERATOR = re.compile(r"\|\|?|&&?|;|<|[12]?>>?(&[12])?")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_SCRIPT = re.compile(r"[\w./-]+\.(py|sh|[cm]?js|ts|rb)")
DEFAULT_CEILING = 200.0
_DECLARATIONS = {"methodology": "methodology", "pilot": "suites/pilot", "main": "suites/main"}


def argv_of(command: str, suites: Path, exposed: list[Path]) -> list[str]:
    """The sandbox would hide the agent's own files, so they become files of the study, unless they are exposed."""
    items = _split(command)
    for index, item in enumerate(items):
        path = Path(os.path.abspath(item))
        if index == 0 and ("/" not in item or os.path.isabs(item)):
            continue
        if os.path.exists(item) and any(map(path.is_relative_to, exposed)):
            items[index] = str(path)
        elif os.path.isfile(item):
            relative = os.path.relpath(path, suites)
            items[index] = relative if relative.startswith("../") else f"./{relative}"
        elif item.startswith(("./", "../")):
            raise Refused(Finding("missing_file", f"--command names '{item}', and there is no such file here."))
    return items


def unknown_scripts(command: str) -> list[str]:
    """No refusal, since each task's workspace may hold the script."""
    return [
        f"--command names {item}, and there is no such file here. Unless every task has it, mend `command` in both "
        "suites, or each job will fail."
        for item in _split(command)[1:]
        if _SCRIPT.fullmatch(item) and not os.path.exists(item)
    ]


def _split(command: str) -> list[str]:
    try:
        items = shlex.split(command)
    except ValueError as error:
        raise Refused(Finding("invalid_value", f"--command cannot be read: {error}. Check its quotes.")) from None
    if _ASSIGNMENT.match("".join(items[:1])) or any(
        _OPERATOR.fullmatch(item) and f" {item} " in command for item in items
    ):
        wrapped = shlex.quote(shlex.join(["sh", "-c", command]))
        raise Refused(Finding("invalid_value", f"--command is run with no shell. For one, give --command {wrapped}"))
    return items


@dataclass(frozen=True)
class Choices:
    """One field a flag; None is not given."""

    repo: Path | None
    treatment: tuple[Path, ...]
    control: Path | None
    harness: str | None
    model: str | None
    command: str | None
    cap: float
    ceiling: float | None
    repetitions: int
    effect: float
    alpha: float
    seed: int | None
    sandbox: str
    image: str | None
    expose: tuple[Path, ...]
    pass_env: tuple[str, ...]
    allow_host: tuple[str, ...]


@dataclass(frozen=True)
class InitSettings:
    harness: str
    model: str | None
    command: list[str] | None
    cap: float
    ceiling: float
    repetitions: int
    effect: float
    alpha: float
    seed: int
    sandbox: str
    image: str | None
    network: NetworkSetting
    expose: list[str]
    pass_env: list[str]


@dataclass(frozen=True)
class LaidArm:
    id: str
    folder: str | None
    files: list[str]


@dataclass(frozen=True)
class Started:
    folder: str
    files: list[str]
    repository: str | None
    mine_flags: list[str]
    inside_repository: bool
    arms: list[LaidArm]
    settings: InitSettings
    removed: list[str]
    notes: list[str]


def refuse_existing_study(folder: Path) -> None:
    _refuse_taken(folder, [stem + suffix for stem in _DECLARATIONS.values() for suffix in SUFFIXES])


def init(folder: Path, choices: Choices) -> Started:
    harness = _harness(choices)
    repository = repository_at(choices.repo) if choices.repo else top_of(folder) or top_of(Path.cwd())
    arms = arms_of(choices.control, choices.treatment, repository, HARNESSES[harness])
    sandbox = "docker" if choices.image and choices.sandbox == "auto" else choices.sandbox
    if sandbox == "none" and choices.allow_host:
        raise Refused(
            Finding("invalid_value", "With --sandbox none every host can be reached. Leave out --allow-host.")
        )
    needed = toolchains(repository) if sandbox != "docker" else []
    exposed = [Path(os.path.abspath(path.expanduser())) for path in (*choices.expose, *needed)]
    settings = InitSettings(
        harness=harness,
        model=choices.model or HARNESSES[harness].usual_model,
        command=argv_of(choices.command, folder.resolve() / "suites", exposed) if choices.command else None,
        cap=choices.cap,
        ceiling=DEFAULT_CEILING if choices.ceiling is None else choices.ceiling,
        repetitions=choices.repetitions,
        effect=choices.effect,
        alpha=choices.alpha,
        seed=secrets.randbelow(10**12) if choices.seed is None else choices.seed,
        sandbox=sandbox,
        image=choices.image,
        network=Isolation.of(sandbox, choices.allow_host or None).network,
        expose=list(dict.fromkeys(map(_from_home, exposed))),
        pass_env=list(choices.pass_env),
    )
    removed = removed_by_all(arms)
    values = {**vars(settings), "arms": arms, "removed": removed, "question": _question(*arms)}
    written = {
        f"{stem}.yaml": declaration(name, known=HARNESSES, **values) for name, stem in _DECLARATIONS.items()
    } | schema_files()
    copied = {f"{arm.folder}/{name}": source for arm in arms for name, source in arm.files.items()}
    _refuse_bad_values(written)
    refuse_existing_study(folder)
    _refuse_taken(folder, [*written, *copied])
    _refuse_repositorys_folders(folder)
    _write(folder, written, copied, ["tasks", *(arm.folder for arm in arms if arm.folder)])
    return Started(
        folder=str(folder),
        files=sorted([*written, *copied]),
        repository=os.path.relpath(repository) if repository else None,
        mine_flags=likely_mine_flags(repository),
        inside_repository=bool(repository and folder.resolve().is_relative_to(repository)),
        arms=[LaidArm(arm.id, arm.folder, list(arm.files)) for arm in arms],
        settings=settings,
        removed=removed,
        notes=[
            *(note for arm in arms for note in arm.notes),
            *unknown_scripts(choices.command or ""),
            *_isolation_notes(settings),
        ],
    )


def _isolation_notes(settings: InitSettings) -> Iterator[str]:
    if settings.sandbox in ("auto", "bubblewrap") and (fault := bubblewrap_fault()):
        yield f"No task can be proved or run here yet: {fault}."
    agent = Agent(settings.harness, settings.model)
    known = settings.harness != "command" or HARNESSES["command"].provider_urls(agent, inherited(settings.pass_env))
    if settings.network == "provider" and not known:
        yield (
            "twoarm does not know this agent's provider, so the agent will reach nothing. If it needs a model, list "
            "the host as `network: [api.example.org]` in both suites, or start again with --allow-host HOST."
        )


def _from_home(path: Path) -> str:
    """Written so, it also appears in each job's own home folder."""
    return f"~/{path.relative_to(Path.home())}" if Path.home() in path.parents else str(path)


def _harness(choices: Choices) -> str:
    harness = choices.harness or ("command" if choices.command else DEFAULT_HARNESS)
    if harness not in HARNESSES:
        raise Refused(Finding("usage", f"--harness '{harness}' is unknown. {suggestion(harness, HARNESSES)}"))
    if harness == "command" and not (choices.command or "").strip():
        raise Refused(Finding("missing_option", "The command harness needs --command, as in 'python3 agent.py'."))
    if harness != "command" and choices.command:
        raise Refused(Finding("invalid_value", f"--command is for agents other than {harness}. Remove one of the two."))
    return harness


def _question(control: DraftArm, treatment: DraftArm, *others: DraftArm) -> str:
    if others:
        return "Which of the treatments, if any, should take the control's place?"
    with_it, without = (arm.title[0].lower() + arm.title[1:] for arm in (treatment, control))
    return f"Does the agent solve more tasks {with_it} than {without}?"


def _refuse_bad_values(written: dict[str, bytes]) -> None:
    """The loader judges the flags' values, in a scratch study that has neither tasks nor the files that it names."""
    with tempfile.TemporaryDirectory() as scratch:
        _write(Path(scratch), written, {}, [])
        findings = Study(scratch).all_findings()
    refuse_any(
        Finding(finding.code, f"A flag gives a value that a study cannot have. {finding.message}")
        for finding in findings
        if finding.code not in ("missing_file", "missing_key", "invalid_strata")
    )


def _refuse_taken(folder: Path, names: list[str]) -> None:
    message = "It exists, and init overwrites nothing. Name another folder: twoarm init DIR."
    refuse_any(Finding("file_exists", message, str(folder / name)) for name in names if os.path.lexists(folder / name))
    parents = {parent for name in names for parent in (folder / name).parents}
    refuse_any(
        Finding("file_exists", "It is a file, where a study needs a folder. Name another: twoarm init DIR.", str(path))
        for path in sorted(parents)
        if os.path.lexists(path) and not path.is_dir()
    )


def _refuse_repositorys_folders(folder: Path) -> None:
    """A study's folders are kept from every workspace, so the code's own must not become them."""
    if top_of(folder) == folder.resolve() and not any(folder.glob("tasks/*/task.y*ml")):
        message = "The repository uses this folder, which a study needs for itself. Try: twoarm init trial"
        used = (folder / name for name in STUDY_PARTS if any((folder / name).glob("*")))
        refuse_any(Finding("file_exists", message, str(path)) for path in used)


def _write(folder: Path, written: dict[str, bytes], copied: dict[str, Path], empty: list[str]) -> None:
    for path in {*(folder / name for name in empty), *((folder / name).parent for name in (*written, *copied))}:
        path.mkdir(parents=True, exist_ok=True)
    for name, source in copied.items():
        shutil.copy(source, folder / name)
    for name, content in written.items():
        (folder / name).write_bytes(content)
