"""`tasks/<id>/task.yaml`: one piece of work, and how to tell that it is done."""

import re
from typing import Annotated, Literal

from pydantic import ConfigDict, Discriminator, Field, Tag, field_validator

from twoarm.study.fields import Declared, Filled, Id, Seconds, Text, WorkspacePath
from twoarm.study.placement import Harbor, Image, Network, Resources

# Of a task that is no batch.
REQUIRED = ("sessions", "verify", "acceptance")


class GitFixture(Declared):
    """One commit's tree, without its history."""

    git: Filled = Field(description="The repository's folder.")
    rev: Text = Field(description="The full commit id.")

    @field_validator("rev")
    @classmethod
    def _full_id(cls, rev: str) -> str:
        if not re.fullmatch(r"[0-9a-fA-F]{40}|[0-9a-fA-F]{64}", rev):
            raise ValueError("is not a full commit id, and a name can move. Give what `git rev-parse` prints")
        return rev


class Prompt(Declared):
    """One session: give `prompt` or `text`."""

    prompt: Filled | None = Field(None, description="A UTF-8 file, relative to this one.")
    text: Filled | None = Field(None, description="The prompt itself.")


class Member(Declared):
    """One task of a batch."""

    task: Id = Field(description="Its id.")
    after: tuple[Id, ...] = Field((), description="The members whose sessions come first.")


Fixture = Annotated[
    Annotated[Filled, Tag("<folder>")] | Annotated[GitFixture, Tag("<git>")],
    Discriminator(lambda value: "<git>" if isinstance(value, dict | GitFixture) else "<folder>"),
]


class Task(Declared):
    """One piece of work for the agent, or a `batch` of such tasks."""

    model_config = ConfigDict(json_schema_extra={"anyOf": [{"required": [*REQUIRED]}, {"required": ["batch"]}]})

    format: Literal["economics-task/v1"] = Field(alias="schema", description="The format of this file.")
    id: Id = Field(description="The name of this file's folder.")
    fixture: Fixture | None = Field(None, description="The starting tree, beside any `image`: a folder or {git, rev}.")
    setup: Filled | None = Field(None, description="A patch applied to the fixture.")
    prepare: tuple[Filled, ...] = Field((), description="Shell commands run before the agent, the same in both arms.")
    sessions: tuple[Prompt, ...] = Field((), min_length=1, description="The prompts, run in order in one workspace.")
    verify: Filled = Field("", description="The shell command that runs the tests.")
    acceptance: Filled = Field("", description="The hidden tests: a folder, or one file.")
    acceptance_into: WorkspacePath = Field("tests", description="The workspace folder that they are laid into.")
    protected: tuple[WorkspacePath, ...] = Field(
        ("tests/**",), description="Globs put back as they started before the hidden tests run."
    )
    reference: Filled | None = Field(None, description="A patch that solves the task; it proves the tests.")
    tests: Filled | None = Field(None, description="A JSON file of the tests that decide: fail_to_pass, pass_to_pass.")
    verify_timeout_s: Seconds = Field(600, description="Seconds for each gate, outcome or prepare command.")
    batch: tuple[Member, ...] = Field((), description="Tasks that share a fixture, to be done in one workspace.")
    image: Image | None = Field(None, description="With `sandbox: docker`: an image's name, or {build: ./folder}.")
    resources: Resources | None = Field(None, description="With `sandbox: docker`: the container's limits.")
    network: Network | None = Field(None, description="A further limit: a host must be here and in the suite's key.")
    harbor: Harbor | None = Field(None, description="Written by `import harbor`.")
    title: Text | None = Field(None, description="A name for readers.")
    category: Text | None = Field(None, description="The kind of work; `publication` thresholds count these.")
    complexity: Text | None = Field(None, description="A note on its size.")
    source: Text | None = Field(None, description="Where the task came from.")
    scope: tuple[Text, ...] = Field((), description="Notes on the files that a solution should touch.")
