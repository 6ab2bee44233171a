"""`methodology.yaml`: the variants, gates and outcomes that suites choose from."""

from typing import Literal

from pydantic import Field

from twoarm.study.fields import (
    Argument,
    Declared,
    Dollars,
    Filled,
    Flag,
    HarnessName,
    Id,
    Pattern,
    Provider,
    Repetitions,
    Text,
    VariableName,
    Version,
    Whole,
    WorkspacePath,
)
from twoarm.study.outcomes import Outcome


class Variant(Declared):
    """One way to set the agent up."""

    id: Id = Field(description="The name that suites give as control or treatment.")
    remove: tuple[WorkspacePath, ...] = Field((), description="Globs deleted from the workspace.")
    files: Filled | None = Field(None, description="A folder laid over the workspace, after `remove`.")
    setup: tuple[Filled, ...] = Field((), description="Shell commands run in the workspace before the first session.")
    prompt_prefix: Text = Field("", description="Text put before every prompt.")
    env: dict[VariableName, Text] = Field({}, description="Variables for this arm's `setup` and sessions.")
    uptake: Pattern | None = Field(None, description="A regex; a transcript line that matches shows the arm was used.")
    args: tuple[Text, ...] = Field((), description="Appended to the harness's argv.")
    harness: HarnessName | None = Field(None, description="Overrides the suite's harness.")
    harness_version: Filled | None = Field(None, description="Overrides the suite's pinned version.")
    model: Filled | None = Field(None, description="Overrides the suite's model.")
    command: tuple[Argument, ...] = Field((), description="Overrides the suite's command.")
    gateway: Provider | None = Field(None, description="Overrides the suite's gateway.")
    role: Text | None = Field(None, description="A note; the suite decides which arm is the control.")
    title: Text | None = Field(None, description="A name for readers.")
    description: Text | None = Field(None, description="What this variant is.")
    excludes: tuple[Text, ...] = Field((), description="Notes on what it leaves out; `remove` deletes files.")


class Gate(Declared):
    """A pass/fail check on the finished workspace."""

    id: Id = Field(description="visible_tests, acceptance_tests, tests_kept, sessions_completed, or your own name.")
    command: Filled | None = Field(None, description="For your own gate: a shell command; exit 0 passes.")
    meaning: Text | None = Field(None, description="What passing shows.")


class CountedSteps(Declared):
    """Which of an agent's steps to count."""

    kind: Literal["message", "command", "read", "edit", "skill", "tool"] | None = Field(None, description="Or any.")
    matches: Pattern | None = Field(None, description="A regex, searched for in the step's text.")


class Judge(Declared):
    """A model that scores a job's diff without knowing its arm. What is left out here is the suite's."""

    rubric: Filled = Field(description="A text file that says how to score.")
    harness: HarnessName | None = Field(None, description="The program that asks the model.")
    model: Filled | None = Field(None, description="The model.")
    command: tuple[Argument, ...] = Field((), description="The program's argv.")
    max_budget_usd: Dollars | None = Field(None, description="The cap on one try.")


class CustomOutcome(Declared):
    """A number for each job: give `command`, `steps` or `judge`."""

    id: Id = Field(description="The name that a registration lists.")
    command: Filled | None = Field(None, description="A shell command whose last line of output is the number.")
    steps: CountedSteps | None = Field(None, description="The number is how many such steps the agent took.")
    judge: Judge | None = Field(None, description="The number is the last line of a model's answer.")
    better: Literal["lower", "higher"] = Field(description="Which direction is an improvement.")
    unit: Text = Field("", description="What the number counts.")
    binary: Flag = Field(False, description="The number is only ever 0 or 1, so it gets the score test's interval.")

    @property
    def outcome(self) -> Outcome:
        return Outcome(self.id, self.unit or self.id, self.better, kind="binary" if self.binary else "number")


class Publication(Declared):
    """Thresholds for publishing. A registration is held to `min_repetitions`; other suites are told of all."""

    min_repetitions: Repetitions = Field(1, description="The fewest repetitions that a registration may have.")
    min_valid_pairs: Whole | None = Field(None, description="The fewest valid pairs.")
    min_categories: Whole | None = Field(None, description="The fewest task categories with enough valid pairs.")
    min_pairs_per_category: Whole | None = Field(None, description="The valid pairs that make a category count.")
    min_valid_pair_rate_bp: Whole | None = Field(None, description="The lowest share of valid pairs, in basis points.")
    max_interval_width_bp: Whole | None = Field(None, description="The widest interval, in basis points.")
    require_current: Flag = Field(False, description="Whether stale records block publication.")


class Statistics(Declared):
    """The bootstrap of suites with no registration."""

    confidence_bp: Whole = Field(9500, gt=0, lt=10_000, description="The interval's level, in basis points.")
    resamples: Whole = Field(10_000, gt=0, le=1_000_000, description="Bootstrap resamples.")
    seed: Whole = Field(0, description="The bootstrap's seed.")
    min_pairs_for_interval: Whole = Field(5, description="With fewer valid pairs there is no interval.")
    per_pair: Text | None = Field(None, description="A note on the figure of a pair.")
    location: Text | None = Field(None, description="A note on the average.")
    interval: Text | None = Field(None, description="A note on the interval.")


class Exclusion(Declared):
    run: Text = Field(description="A job id.")
    reason: Text | None = Field(None, description="Why it is left out.")


class Outliers(Declared):
    """Jobs left out of suites with no registration. A registered suite leaves nothing out."""

    rule: Text | None = Field(None, description="A note on when a job is left out.")
    excluded: tuple[Exclusion, ...] = Field((), description="The jobs left out.")


class Pairing(Declared):
    key: tuple[Text, ...] = ()
    comparable: tuple[Text, ...] = ()
    valid: Text | None = None


class EvidenceClass(Declared):
    id: Text
    meaning: Text | None = None


class Hypothesis(Declared):
    id: Text
    statement: Text | None = None
    status: Text | None = None


class Change(Declared):
    version: Whole
    why: Text | None = None


class Claim(Declared):
    claim: Text
    metric: Text | None = None
    requires: Text | None = None


class Methodology(Declared):
    """What a study can compare, and how it judges a job."""

    format: Literal["economics-methodology/v1"] = Field(alias="schema", description="The format of this file.")
    version: Version = Field(description="Raise it to set aside the records of suites with no registration.")
    variants: tuple[Variant, ...] = Field(min_length=1, description="The ways to set the agent up.")
    success: tuple[Gate, ...] = Field(min_length=1, description="The declared gates.")
    outcomes: tuple[CustomOutcome, ...] = Field((), description="Beside the built-in ones.")
    publication: Publication = Field(default_factory=Publication.model_construct, description="Thresholds.")
    statistics: Statistics = Field(default_factory=Statistics.model_construct, description="The bootstrap.")
    outliers: Outliers = Field(default_factory=Outliers.model_construct, description="Jobs left out.")
    title: Text | None = Field(None, description="The study's name, for reports.")
    question: Text | None = Field(None, description="What the study asks, for reports.")
    unit: Text | None = Field(None, description="A note on the unit of measure.")
    primary_metric: Text | None = Field(None, description="A note; a registration names the primary outcome.")
    pairing: Pairing | None = Field(None, description="Notes on what makes a pair.")
    classes: tuple[EvidenceClass, ...] = Field((), description="Notes on kinds of evidence.")
    hypotheses: tuple[Hypothesis, ...] = Field((), description="Notes on what is expected.")
    changes: tuple[Change, ...] = Field((), description="Notes on each version.")
    claims: tuple[Claim, ...] = Field((), description="Notes on what rests on the results.")
