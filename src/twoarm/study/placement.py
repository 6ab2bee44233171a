"""Where a task's jobs run: its `image`, `resources`, `network` and `harbor`, joined with its suite's."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Literal, Protocol

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag

from twoarm.core.errors import Finding, listing
from twoarm.core.network import Isolation, NetworkSetting, Reach
from twoarm.study.fields import Declared, Filled, Number, Seconds, Text, VariableName, Whole
from twoarm.study.location import declared_path

_HOST = re.compile(r"((\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*\.?|\[[0-9a-f:]+\])(:(?P<port>[1-9]\d{0,4}))?", re.ASCII)


def _host(text: str) -> str:
    matched = _HOST.fullmatch(host := text.strip().lower())
    if not matched or int(matched["port"] or 0) > 65535:
        raise ValueError("is no host. Give a name alone, such as example.org, *.example.com or localhost:8080")
    if host in ("localhost", "127.0.0.1"):
        raise ValueError("would open every service of this machine. Add the port, as in localhost:8080")
    return host


def _image_name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9][\w.:/@-]*", text, re.ASCII):
        raise ValueError("is no image's name, such as python:3.12. To build one from a folder, write {build: ./folder}")
    return text


def _user(text: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*(:[\w.-]+)?", text, re.ASCII):
        raise ValueError("is no user's name or number")
    return text


def _absolute(text: str) -> str:
    if not text.startswith("/"):
        raise ValueError("must start with '/'")
    return text


class ImageBuild(Declared):
    """An image that twoarm builds."""

    build: Filled = Field(description="The folder that holds its Dockerfile.")


class Resources(Declared):
    """A container's limits."""

    cpus: Annotated[Number, Field(ge=0.01, le=4096)] | None = Field(None, description="Processors' worth of time.")
    memory_mb: Annotated[Whole, Field(ge=16, le=1 << 30)] | None = Field(None, description="Memory, in megabytes.")


Image = Annotated[
    Annotated[Filled, AfterValidator(_image_name), Tag("<name>")] | Annotated[ImageBuild, Tag("<build>")],
    Discriminator(lambda value: "<build>" if isinstance(value, dict | ImageBuild) else "<name>"),
]
Network = Annotated[
    Annotated[Literal["open", "none", "provider"], Tag("<word>")]
    | Annotated[tuple[Annotated[Text, AfterValidator(_host)], ...], Tag("<hosts>")],
    Discriminator(lambda value: "<hosts>" if isinstance(value, list | tuple) else "<word>"),
]
User = Annotated[
    Text, BeforeValidator(lambda value: str(value) if type(value) is int else value), AfterValidator(_user)
]


class Harbor(Declared):
    """A task in Harbor's manner: the whole container is the agent's, and `verify` writes a reward."""

    workdir: Annotated[Text, AfterValidator(_absolute)] | None = Field(None, description="In place of the image's.")
    user: User | None = Field(None, description="The agent's user, in place of the image's.")
    env: dict[VariableName, Text] = Field({}, description="Variables for every command.")
    session_timeout_s: Seconds | None = Field(None, description="Holds unless the suite sets a shorter one.")
    verifier_user: User | None = Field(None, description="The user of `verify`, in place of the image's.")
    verifier_env: dict[VariableName, Text] = Field({}, description="Variables for `verify`.")
    solution_env: dict[VariableName, Text] = Field({}, description="Variables for the reference, which is a script.")


class _Keys(Protocol):
    @property
    def image(self) -> str | ImageBuild | None: ...
    @property
    def resources(self) -> Resources | None: ...


class _TaskKeys(_Keys, Protocol):
    @property
    def network(self) -> Network | None: ...

    @property
    def harbor(self) -> Harbor | None: ...
    @property
    def reference(self) -> str | None: ...


class _SuiteKeys(_Keys, Protocol):
    @property
    def session_timeout_s(self) -> float: ...
    @property
    def model_fields_set(self) -> set[str]: ...


@dataclass(frozen=True)
class Placement:
    """`build` and `solution` are folders, from the root. `network` is the task's own limit, if it has one."""

    image: str | None = None
    build: str | None = None
    cpus: float | None = None
    memory_mb: int | None = None
    network: NetworkSetting | None = None
    solution: str | None = None
    harbor: Harbor | None = None
    session_timeout_s: float | None = None

    @property
    def inputs(self) -> list[str]:
        return [folder for folder in (self.build, self.solution) if folder]


def placement_of(task: _TaskKeys, task_file: str, suite: _SuiteKeys | None = None, suite_file: str = "") -> Placement:
    levels: list[tuple[_Keys, str]] = [(task, task_file), (suite, suite_file)] if suite else [(task, task_file)]
    script = declared_path(task.reference, task_file) if task.harbor and task.reference else None
    timeout_s = task.harbor.session_timeout_s if task.harbor else None
    if timeout_s and suite and "session_timeout_s" in suite.model_fields_set:
        timeout_s = min(timeout_s, suite.session_timeout_s)
    image, file = next(((each.image, file) for each, file in levels if each.image), (None, ""))
    resources = [each.resources for each, _ in levels if each.resources]
    return Placement(
        image=image if isinstance(image, str) else None,
        build=declared_path(image.build, file) if isinstance(image, ImageBuild) else None,
        cpus=next((each.cpus for each in resources if each.cpus), None),
        memory_mb=next((each.memory_mb for each in resources if each.memory_mb), None),
        network=task.network,
        solution=script and (posixpath.dirname(script) or "."),
        harbor=task.harbor,
        session_timeout_s=timeout_s,
    )


def placement_findings(isolation: Isolation, placements: Mapping[str, Placement], suite_file: str) -> list[Finding]:
    sandbox, network = isolation
    with_image = [name for name, each in placements.items() if each.image or each.build]
    contained = [name for name, each in placements.items() if each.cpus or each.memory_mb or each.harbor]
    findings = []
    if sandbox == "docker" and (lacking := sorted(placements.keys() - with_image)):
        message = f"With `sandbox: docker` an `image` is needed, in the suite or else in {listing(lacking)}."
        findings.append(Finding("missing_key", message, suite_file))
    if sandbox != "docker" and (asking := sorted({*with_image, *contained})):
        message = f"The `image` or `resources` of {listing(asking)} need a container. Set `sandbox: docker`."
        findings.append(Finding("unenforceable", message, suite_file))
    if sandbox == "none" and Reach.of(network, *(each.network for each in placements.values())):
        message = "With `sandbox: none` the `network` cannot be limited. Choose a sandbox, or leave the network open."
        findings.append(Finding("unenforceable", message, suite_file))
    return findings
