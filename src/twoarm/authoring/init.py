"""Starting a study: its arms, a pilot, and a registration that waits for its tasks."""

import hashlib
import os
import re
import secrets
import shlex
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from twoarm.authoring.arms import DraftArm, arms_of, model_arms, removed_by_all
from twoarm.authoring.declarations import declaration, schema_files
from twoarm.authoring.drafts import repository_at, top_of
from twoarm.authoring.test_commands import commands_for, toolchains, working_tree
from twoarm.core.digests import digest
from twoarm.core.errors import Finding, Refused, refuse_any, suggestion
from twoarm.core.files import replace_whole
from twoarm.core.network import Isolation, NetworkSetting
from twoarm.harnesses.protocol import Agent
from twoarm.harnesses.registry import DEFAULT_HARNESS, HARNESSES
from twoarm.job.variables import inherited
from twoarm.sandbox.registry import bubblewrap_fault
from twoarm.study.load import Study
from twoarm.study.location import STUDY_PARTS, SUFFIXES

DEFAULT_CEILING = 200.0
_DECLARATIONS = {"methodology": "methodology", "pilot": "suites/pilot", "main": "suites/main"}
_OPERATOR = re.compile(r"\|\|?|&&?|;|<|[12]?>>?(&[12])?")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_SCRIPT = re.compile(r"[\w./-]+\.(py|sh|[cm]?js|ts|rb)")


@dataclass(frozen=True)
class Choices:
    """The flags of `init`. None is not given."""

    repo: Path | None = None
    treatment: tuple[Path, ...] = ()
    control: Path | None = None
    other_model: str | None = None
    harness: str | None = None
    model: str | None = None
    command: str | None = None
    gateway: str | None = None
    cap: float = 2
    ceiling: float | None = None
    repetitions: int | None = None
    effect: float = 0.2
    alpha: float = 0.05
    seed: int | None = None
    sandbox: str = "auto"
    image: str | None = None
    expose: tuple[Path, ...] = ()
    pass_env: tuple[str, ...] = ()
    allow_host: tuple[str, ...] = ()


@dataclass(frozen=True)
class InitSettings:
    """The choices, with their defaults filled in."""

    harness: str
    model: str | None
    command: list[str] | None
    gateway: str | None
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
    title: str
    model: str | None


@dataclass(frozen=True)
class Started:
    """A question as it stands in a study. `files` are those that were written for it just now."""

    folder: str
    suite: str
    files: list[str]
    repository: str | None
    mine_flags: list[str]
    inside_repository: bool
    arms: list[LaidArm]
    settings: InitSettings
    removed: list[str]
    notes: list[str]


def init(folder: Path, choices: Choices) -> Started:
    """Write a new study, with a pilot and the trial `main`."""
    question = question_of(folder, choices)
    refuse_existing_study(folder)
    written = {f"{stem}.yaml": question.declared(name) for name, stem in _DECLARATIONS.items()} | schema_files()
    _refuse_taken(folder, [*written, *question.copied])
    refuse_repositorys_folders(folder)
    write_study(folder, written, question.copied, question.arms)
    return question.started([*written, *question.copied])


def refuse_existing_study(folder: Path) -> None:
    _refuse_taken(folder, [stem + suffix for stem in _DECLARATIONS.values() for suffix in SUFFIXES])


@dataclass(frozen=True)
class QuestionDraft:
    """The arms and settings that some choices come to."""

    folder: Path
    choices: Choices
    repository: Path | None
    arms: list[DraftArm]
    settings: InitSettings
    suite: str = "main"

    def named(self, suite: str, arm_ids: Iterable[str]) -> "QuestionDraft":
        pairs = zip(self.arms, arm_ids, strict=False)
        arms = [replace(arm, id=name, folder=arm.folder and f"arms/{name}") for arm, name in pairs]
        return replace(self, suite=suite, arms=arms)

    @property
    def digest(self) -> str:
        """Of what is compared, and by which agent. A cap, a sandbox or a draft's name makes no other question."""
        agent = self.settings.harness, self.settings.model, self.settings.command
        arms = [
            (
                arm.model,
                sorted((name, hashlib.sha256(path.read_bytes()).hexdigest()) for name, path in arm.files.items()),
            )
            for arm in self.arms
        ]
        return digest(ascii([agent, arms]))[-16:]

    @property
    def title(self) -> str:
        return _in_words(*self.arms)

    @property
    def copied(self) -> dict[str, Path]:
        return {f"{arm.folder}/{name}": source for arm in self.arms for name, source in arm.files.items()}

    @property
    def variants(self) -> list[dict[str, object]]:
        removed = removed_by_all(self.arms)
        variants = (
            {"id": arm.id, "title": arm.title, "remove": removed, "files": arm.folder and f"./{arm.folder}"}
            | {"model": arm.model, "uptake": arm.uptake}
            for arm in self.arms
        )
        return [{key: value for key, value in each.items() if value} for each in variants]

    def declared(self, template: str, mark: str | None = None) -> bytes:
        values = {"arms": self.arms, "removed": removed_by_all(self.arms), "question": self.title}
        chosen = {"suite": self.suite, "mark": mark, "open_repetitions": self.choices.repetitions is None}
        return declaration(template, known=HARNESSES, **vars(self.settings), **values, **chosen, open_looks=True)

    def started(self, files: list[str]) -> Started:
        repository = self.repository
        return Started(
            folder=str(self.folder),
            suite=self.suite,
            files=sorted(files),
            repository=os.path.relpath(repository) if repository else None,
            mine_flags=commands_for(working_tree(repository)).flags,
            inside_repository=bool(repository and self.folder.resolve().is_relative_to(repository)),
            arms=[LaidArm(arm.id, arm.folder, list(arm.files), arm.title, arm.model) for arm in self.arms],
            settings=self.settings,
            removed=removed_by_all(self.arms),
            notes=[
                *(note for arm in self.arms for note in arm.notes),
                *_unknown_scripts(self.choices.command or ""),
                *_isolation_notes(self.settings),
            ],
        )


def question_of(folder: Path, choices: Choices) -> QuestionDraft:
    """Refuses whatever is wrong with the choices, and writes nothing."""
    harness = _harness(choices)
    repository = repository_at(choices.repo) if choices.repo else top_of(folder) or top_of(Path.cwd())
    model = choices.model or HARNESSES[harness].usual_model
    if choices.other_model is None:
        arms = arms_of(choices.control, choices.treatment, repository, HARNESSES[harness])
    elif choices.treatment:
        raise Refused(Finding("invalid_value", "--other-model keeps the instructions. Try it apart from a draft."))
    elif choices.other_model.strip() in ("", model):
        raise Refused(Finding("invalid_value", f"--other-model must name another model than {model or 'the usual'}."))
    else:
        arms = model_arms(choices.control, model, choices.other_model, repository, HARNESSES[harness])
    sandbox = "docker" if choices.image and choices.sandbox == "auto" else choices.sandbox
    if sandbox == "none" and choices.allow_host:
        raise Refused(Finding("invalid_value", "With --sandbox none all hosts can be reached. Leave out --allow-host."))
    needed = toolchains(repository) if sandbox != "docker" else []
    exposed = [Path(os.path.abspath(path.expanduser())) for path in (*choices.expose, *needed)]
    settings = InitSettings(
        harness=harness,
        model=model,
        command=_argv_of(choices.command, folder.resolve() / "suites", exposed) if choices.command else None,
        gateway=choices.gateway,
        cap=choices.cap,
        ceiling=DEFAULT_CEILING if choices.ceiling is None else choices.ceiling,
        repetitions=3 if choices.repetitions is None else choices.repetitions,
        effect=choices.effect,
        alpha=choices.alpha,
        seed=secrets.randbelow(10**12) if choices.seed is None else choices.seed,
        sandbox=sandbox,
        image=choices.image,
        network=Isolation.of(sandbox, choices.allow_host or None).network,
        expose=list(dict.fromkeys(map(_from_home, exposed))),
        pass_env=list(choices.pass_env),
    )
    question = QuestionDraft(folder, choices, repository, arms, settings)
    _refuse_bad_values({f"{stem}.yaml": question.declared(name) for name, stem in _DECLARATIONS.items()})
    return question


def _argv_of(command: str, suites: Path, exposed: list[Path]) -> list[str]:
    """A suite's `command`. The sandbox would hide the agent's own files, so they become the study's, unless exposed."""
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


def _unknown_scripts(command: str) -> list[str]:
    """Notes on scripts that are not here. That is no refusal, since each task's workspace may hold the script."""
    return [
        f"--command names {item}, and there is no such file here. Unless every task has it, mend `command` in the "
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


def _isolation_notes(settings: InitSettings) -> Iterator[str]:
    if settings.sandbox in ("auto", "bubblewrap") and (fault := bubblewrap_fault()):
        yield f"No task can be proved or run here yet: {fault}."
    agent = Agent(settings.harness, settings.model)
    known = settings.harness != "command" or HARNESSES["command"].provider_urls(agent, inherited(settings.pass_env))
    if settings.network == "provider" and not (known or settings.gateway):
        yield (
            "twoarm does not know this agent's provider, so the agent will reach nothing. If it needs a model, give "
            "--gateway PROVIDER or --allow-host HOST, or list the host as `network: [api.example.org]` in the suites."
        )


def _from_home(path: Path) -> str:
    """The path from `~`, if it can be: written so, it also appears in each job's own home folder."""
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


def _in_words(control: DraftArm, treatment: DraftArm, *others: DraftArm) -> str:
    if others:
        return "Which of the treatments, if any, should take the control's place?"
    with_it, without = (arm.title[0].lower() + arm.title[1:] for arm in (treatment, control))
    return f"Does the agent solve more tasks {with_it} than {without}?"


def _refuse_bad_values(written: dict[str, bytes]) -> None:
    """The loader judges the flags' values, in a scratch study that has neither tasks nor the files that it names."""
    with tempfile.TemporaryDirectory() as scratch:
        write_study(Path(scratch), written, {}, [])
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


def refuse_repositorys_folders(folder: Path) -> None:
    """A study's folders are kept from every workspace, so the code's own must not become them."""
    if top_of(folder) == folder.resolve() and not any(folder.glob("tasks/*/task.y*ml")):
        message = "The repository uses this folder, which a study needs for itself. Try: twoarm init trial"
        used = (folder / name for name in STUDY_PARTS if any((folder / name).glob("*")))
        refuse_any(Finding("file_exists", message, str(path)) for path in used)


def write_study(folder: Path, written: dict[str, bytes], copied: dict[str, Path], arms: list[DraftArm]) -> None:
    folders = ["tasks", *(arm.folder for arm in arms if arm.folder), *map(os.path.dirname, (*written, *copied))]
    for name in folders:
        (folder / name).mkdir(parents=True, exist_ok=True)
    for name, source in copied.items():
        shutil.copy(source, folder / name)
    replace_whole({folder / name: content for name, content in written.items()})
