"""A suite's `registration` block: the plan that a seal freezes."""

from typing import Annotated, Literal

from pydantic import Field

from twoarm.study.fields import Declared, Dollars, Id, Number, Repetitions, Text, Whole

Share = Annotated[Number, Field(ge=0, le=1)]


class Stratum(Declared):
    """Tasks of one kind. Strata are interleaved in the run order and reported apart."""

    id: Id = Field(description="The stratum's name.")
    tasks: tuple[Text, ...] = Field(description="Its task ids; each task is in one stratum.")


class RegisteredOutcome(Declared):
    id: Text = Field(description="acceptance, wall_time, spend, tokens, or one of the methodology's `outcomes`.")
    role: Literal["primary", "secondary"] = Field(description="Only the one primary outcome gets a verdict.")
    scale: Literal["difference", "ratio"] = Field("difference", description="A ratio is not for acceptance.")


class Acceptance(Declared):
    gates: tuple[Text, ...] = Field(min_length=1, description="A job is accepted when all of these pass.")


class Analysis(Declared):
    test: Literal["sign_flip"] = Field(description="The two-sided sign-flip test over tasks.")
    alpha: Number = Field(gt=0, le=0.5, description="The accepted chance of a false verdict, such as 0.05.")


class DetectableEffect(Declared):
    effect: Number = Field(gt=0, le=1e15, description="The effect to detect: 0.3 is 30 points, or 30% for a ratio.")
    power: Number = Field(0.8, gt=0, lt=1, description="The wanted chance of detecting it.")
    sd: Number | None = Field(None, gt=0, le=1e15, description="Other than acceptance: of a task's difference.")
    control_rate: Number = Field(0.5, gt=0, lt=1, description="Acceptance: the control's expected rate.")
    repeatability: Share = Field(0.7, description="Acceptance: how alike a task's repetitions are.")
    arm_correlation: Share = Field(0.8, description="Acceptance: how alike a task's rates are in the two arms.")


class RunOrder(Declared):
    seed: Whole = Field(description="With the strata and repetitions, it fixes the order of the jobs.")


class Stopping(Declared):
    repetitions: Repetitions = Field(description="Runs of each task in each arm.")
    budget_ceiling_usd: Dollars = Field(description="No job launches once this much is charged.")
    interim_analysis: Literal["none"] = Field(description="No outcome is shown before the end.")


class Registration(Declared):
    """The plan, fixed before the first run."""

    strata: tuple[Stratum, ...] = Field(description="The tasks, in groups.")
    outcomes: tuple[RegisteredOutcome, ...] = Field(description="One primary, any secondary; acceptance is always one.")
    acceptance: Acceptance = Field(description="What it takes for a job to count as solved.")
    analysis: Analysis = Field(description="The test and its level.")
    mde: DetectableEffect = Field(description="The smallest effect on the primary outcome that the trial must see.")
    run_order: RunOrder = Field(description="The order's seed.")
    stopping: Stopping = Field(description="When the trial ends.")

    @property
    def primary(self) -> RegisteredOutcome:
        return next(outcome for outcome in self.outcomes if outcome.role == "primary")
