"""`suites/<id>.yaml`: which two variants meet on which tasks."""

from typing import Annotated, Literal

from pydantic import Field

from twoarm.money import MOST_USD
from twoarm.study.fields import (
    Declared,
    Dollars,
    Filled,
    Flag,
    HarnessName,
    Id,
    Number,
    Repetitions,
    Seconds,
    Text,
    VariableName,
    Version,
)
from twoarm.study.placement import Image, Network, Resources
from twoarm.study.registration import Registration

Rate = Annotated[Number, Field(ge=0, le=MOST_USD)]


class ModelPrice(Declared):
    """Dollars a million tokens."""

    input: Rate = Field(description="Input that no cache served.")
    cached_input: Rate = Field(description="Input read from a cache.")
    output: Rate = Field(description="Output.")


class Suite(Declared):
    """One comparison of a control and a treatment."""

    format: Literal["economics-suite/v1"] = Field(alias="schema", description="The format of this file.")
    id: Id = Field(description="This file's name, without its ending.")
    version: Version = Field(description="Raise it to change anything after the first launch.")
    kind: Literal["live", "context"] = Field(description="A live suite runs agents; a context one is only summarised.")
    harness: HarnessName | None = Field(None, description="The agent program; `command` runs any other.")
    command: tuple[Text, ...] = Field((), description="The argv. An item starting ./ or ../ is a file of the study.")
    model: Filled | None = Field(None, description="Required, unless the harness is `command`.")
    harness_version: Filled | None = Field(None, description="Any other version is refused before a launch.")
    prices: dict[Text, ModelPrice] = Field({}, description="Prices by model, where none is known.")
    control: Text | None = Field(None, description="The variant to compare against.")
    treatment: Text | None = Field(None, description="The variant on trial.")
    treatments: tuple[Text, ...] = Field((), description="In its place: 1 to 8, each against the one control.")
    identical_arms: Flag = Field(False, description="True for an A/A trial, whose arms are meant to be alike.")
    max_budget_usd_per_session: Dollars | None = Field(None, description="A session's cap; a registration needs it.")
    session_timeout_s: Seconds = Field(1800, description="A session is stopped after this many seconds.")
    sandbox: Literal["auto", "bubblewrap", "docker", "none"] = Field(
        "auto", description="auto is bubblewrap. With none, an agent can read the hidden tests."
    )
    image: Image | None = Field(None, description="With `sandbox: docker`, the image of tasks that name none.")
    resources: Resources | None = Field(None, description="With `sandbox: docker`, limits for tasks that set none.")
    network: Network | None = Field(
        None, description="What sessions and gates may reach; a list adds to the provider. In a sandbox: provider."
    )
    expose: tuple[Filled, ...] = Field((), description="More paths that the sandbox shows, read-only.")
    pass_env: tuple[VariableName, ...] = Field((), description="More variables for sessions; values are never stored.")
    freshness_inputs: tuple[Filled, ...] = Field((), description="More paths whose content the results depend on.")
    tasks: tuple[Text, ...] = Field((), description="The task ids. Optional beside a registration's strata.")
    repetitions: Repetitions = Field(1, description="Runs of each task in each arm. Optional beside a registration.")
    registration: Registration | None = Field(None, description="The plan of a trial that ends in a verdict.")
    title: Text | None = Field(None, description="A name for readers.")
    provider: Text | None = Field(None, description="A note on who serves the model.")
    seeds: Text | None = Field(None, description="A context suite's note on where its seeds are.")
    tokenizer: Text | None = Field(None, description="A context suite's note on how tokens were counted.")

    @property
    def arm_ids(self) -> tuple[str, ...]:
        """The control first."""
        return tuple(filter(None, (self.control, self.treatment, *self.treatments)))
