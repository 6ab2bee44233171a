"""`suites/<id>.yaml`: which variants meet on which tasks, and the registration that a seal freezes."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Discriminator, Field, Strict, Tag

from twoarm.core.money import MAX_USD
from twoarm.stats.looks import MAX_LOOKS
from twoarm.stats.methods import METHODS
from twoarm.study.fields import (
    Argument,
    Declared,
    Dollars,
    Filled,
    Flag,
    HarnessName,
    Id,
    Number,
    Provider,
    Repetitions,
    Seconds,
    Text,
    VariableName,
    Version,
    Whole,
)
from twoarm.study.placement import Image, Network, Resources

Share = Annotated[Number, Field(ge=0, le=1)]
if TYPE_CHECKING:
    TestName = str
else:
    TestName = Literal[tuple(dict.fromkeys(method.name for method in METHODS))]
Rate = Annotated[Number, Field(ge=0, le=MAX_USD)]


class Stratum(Declared):
    """Tasks of one kind. Strata are interleaved in the run order and reported apart."""

    id: Id = Field(description="The stratum's name.")
    tasks: tuple[Text, ...] = Field(description="Its task ids; each task is in one stratum.")


class RegisteredOutcome(Declared):
    id: Text = Field(description="acceptance, wall_time, spend, tokens, or one of the methodology's `outcomes`.")
    role: Literal["primary", "secondary"] = Field(description="Only the one primary outcome gets a verdict.")
    scale: Literal["difference", "ratio", "total_ratio"] = Field(
        "difference", description="ratio: a typical task's change; total_ratio: the total's. Not for acceptance."
    )


class Acceptance(Declared):
    gates: tuple[Text, ...] = Field(min_length=1, description="A job is accepted when all of these pass.")


class Analysis(Declared):
    test: TestName = Field(description="score, for acceptance as the primary outcome; or sign_flip, for any.")
    alpha: Number = Field(gt=0, le=0.5, description="The accepted chance of a false verdict, such as 0.05.")
    about: Literal["similar_tasks", "these_tasks"] = Field("similar_tasks", description="What the result speaks of.")


class DecisionRule(Declared):
    margin: Number = Field(gt=0, lt=1, description="The change in acceptance too small to matter: 0.1 is 10 points.")
    saving: Number = Field(gt=0, lt=1, description="The share of the bill that would be worth a change, such as 0.2.")


class DetectableEffect(Declared):
    effect: Number = Field(gt=0, le=1e15, description="The effect to detect: 0.3 is 30 points, or 30% for a ratio.")
    power: Number = Field(0.8, gt=0, lt=1, description="The wanted chance of detecting it.")
    sd: Number | None = Field(None, gt=0, le=1e15, description="Other than acceptance: of a task's difference.")
    control_rate: Number = Field(0.5, gt=0, lt=1, description="Acceptance: the control's expected rate.")
    repeatability: Share = Field(0.7, description="Acceptance: how alike a task's repetitions are.")
    arm_correlation: Share = Field(0.8, description="Acceptance: how alike a task's rates are in the two arms.")


class RunOrder(Declared):
    seed: Whole = Field(description="With the strata and repetitions, it fixes the order of the jobs.")


class Looks(Declared):
    looks: Annotated[int, Strict()] = Field(
        ge=2, le=MAX_LOOKS, description="The trial may stop after each of this many equal parts."
    )


Interim = Annotated[
    Annotated[Literal["none"], Tag("<none>")] | Annotated[Looks, Tag("<looks>")],
    Discriminator(lambda value: "<looks>" if isinstance(value, dict | Looks) else "<none>"),
]


class Stopping(Declared):
    repetitions: Repetitions = Field(description="Runs of each task in each arm.")
    budget_ceiling_usd: Dollars = Field(description="No job launches once this much is charged.")
    interim_analysis: Interim = Field(description="none, or {looks: K}. No outcome is shown before the end.")

    @property
    def looks(self) -> int:
        """The last is at the end."""
        return self.interim_analysis.looks if isinstance(self.interim_analysis, Looks) else 1


class Registration(Declared):
    """The plan, fixed before the first run."""

    strata: tuple[Stratum, ...] = Field(description="The tasks, in groups.")
    outcomes: tuple[RegisteredOutcome, ...] = Field(description="One primary, any secondary; acceptance is always one.")
    acceptance: Acceptance = Field(description="What it takes for a job to count as solved.")
    analysis: Analysis = Field(description="The test and its level.")
    mde: DetectableEffect = Field(description="The smallest effect on the primary outcome that the trial must see.")
    run_order: RunOrder = Field(description="The order's seed.")
    stopping: Stopping = Field(description="When the trial ends.")
    cuts: tuple[Whole, ...] = Field((), description="Each stratum's most lines in a reference, but the last's.")
    decision: DecisionRule | None = Field(None, description="When to adopt or reject a treatment.")

    @property
    def primary(self) -> RegisteredOutcome:
        return next(outcome for outcome in self.outcomes if outcome.role == "primary")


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
    command: tuple[Argument, ...] = Field(
        (),
        description="The argv. An item starting ./ or ../ is a file of the study; {prompt} and {model} are replaced.",
    )
    gateway: Provider | None = Field(None, description="Meter a `command` agent, through this provider's variables.")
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
