"""An `economics-run/v1` record. Other tools write them too, so all that they may leave out has a default."""

from collections.abc import Mapping
from typing import Annotated, Literal

from msgspec import Meta, Struct

from twoarm.core.money import to_usd

Values = Mapping[str, float | None]
_Count = Annotated[int, Meta(gt=-(10**18), lt=10**18)]
_Figure = _Count | Annotated[float, Meta(gt=-1e18, lt=1e18)]


class Used(Struct, frozen=True):
    """The tokens of one model, or of one request."""

    model: str | None = None
    input_tokens: _Count | None = None
    cache_creation_input_tokens: _Count | None = None
    cache_read_input_tokens: _Count | None = None
    output_tokens: _Count | None = None

    @property
    def total(self) -> int:
        cached = (self.cache_creation_input_tokens or 0) + (self.cache_read_input_tokens or 0)
        return (self.input_tokens or 0) + cached + (self.output_tokens or 0)


class SessionRecord(Struct, frozen=True, kw_only=True):
    """How one session ended, and what it used."""

    index: int | None = None
    prompt_sha256: str | None = None
    duration_ms: _Figure | None = None
    turns: _Count | None = None
    ended: str | None = None
    is_error: bool | None = None
    detail: str | None = None
    warnings: tuple[str, ...] | None = None
    answered_by: tuple[str, ...] | None = None
    requests: tuple[Used, ...] | None = ()
    models: tuple[Used, ...] | None = ()
    reported_cost_microusd: _Count | None = None
    # `gateway`, or `agent` where the cost is the agent's own word, as it is in records that lack this.
    metered_by: str | None = None
    refused_requests: Mapping[str, int] | None = None


class GateRecord(Struct, frozen=True):
    id: str | None = None
    passed: bool | None = None
    detail: str | None = None


class TestCounts(Struct, frozen=True):
    """Of the tests that a job had to pass. `failed` names up to 50."""

    passed: _Count
    required: _Count
    failed: tuple[str, ...] = ()


class Counts(Struct, frozen=True):
    """Over all of a job's sessions, and None where its harness cannot tell. `files_read` are distinct."""

    turns: _Count | None = None
    tool_calls: _Count | None = None
    commands: _Count | None = None
    files_read: _Count | None = None
    test_runs: _Count | None = None
    lines_changed: _Count | None = None


class JobOutcome(Struct, frozen=True):
    """How a job was graded. With `exit_code_only`, nothing said which hidden tests must pass."""

    completed: bool
    checks: tuple[GateRecord, ...] | None = None
    changed_files: tuple[str, ...] | None = None
    values: Mapping[str, _Figure | None] = {}
    changed_files_left_out: _Count = 0
    exit_code_only: bool = False
    false_done: bool | None = None
    judged_diff_sha256: str | None = None


class ProgramRecord(Struct, frozen=True):
    """The agent's program. `revision` counts twoarm's own changes to how it runs it."""

    name: str | None = None
    version: str | None = None
    revision: int = 0


class Repository(Struct, frozen=True):
    commit: str | None = None
    dirty: bool | None = None


class JobResults(Struct, frozen=True, kw_only=True):
    """The parts of a record that the job itself gives."""

    node: str | None = None
    harness: ProgramRecord | None = None
    model_requested: str | None = None
    models_reported: tuple[str, ...] | None = None
    sandbox: str | None = None
    job_rules: int | None = None
    started_at: str | None = None
    finished_at: str | None = None
    sessions: tuple[SessionRecord, ...]
    outcome: JobOutcome
    tests: TestCounts | None = None
    counts: Counts | None = None
    uptake: bool | None = None
    blocked_hosts: Mapping[str, int] | None = None
    prepare_ms: _Count | None = None
    reward_missing: bool | None = None

    @property
    def tokens(self) -> int | None:
        parts = [session.models or session.requests for session in self.sessions]
        return sum([used.total for part in parts for used in part or ()]) if parts and all(parts) else None

    @property
    def cost_microusd(self) -> int | None:
        return None if any(each.reported_cost_microusd is None for each in self.sessions) else self.reported_microusd

    @property
    def reported_microusd(self) -> int:
        """What is known of the cost, even where one session's is not."""
        return sum([session.reported_cost_microusd or 0 for session in self.sessions])

    @property
    def metered_microusd(self) -> int:
        return sum([each.reported_cost_microusd or 0 for each in self.sessions if each.metered_by == "gateway"])

    @property
    def had_open_network(self) -> bool:
        return self.blocked_hosts is None

    @property
    def harness_version(self) -> str | None:
        return self.harness.version if self.harness else None

    @property
    def warnings(self) -> list[str]:
        return sorted({warning for session in self.sessions for warning in session.warnings or ()})

    @property
    def answered_by(self) -> list[str]:
        return list(dict.fromkeys(model for session in self.sessions for model in session.answered_by or ()))

    @property
    def values(self) -> Values:
        """Every outcome, by its id. A methodology's own shadows a built-in one, and judges' are in the journal."""
        cost, durations = self.cost_microusd, [session.duration_ms for session in self.sessions]
        return {
            "acceptance": float(self.outcome.completed),
            "spend": None if cost is None else to_usd(cost),
            "wall_time": None if None in durations else sum(filter(None, durations)) / 1000,
            "tokens": self.tokens,
            **self._counted,
            **self.outcome.values,
        }

    @property
    def _counted(self) -> Values:
        if (counts := self.counts) is None:
            return {}
        return {
            "turns": counts.turns,
            "tool_calls": counts.tool_calls,
            "lines_changed": counts.lines_changed,
            "false_done": None if self.outcome.false_done is None else int(self.outcome.false_done),
        }


class Record(JobResults, frozen=True, kw_only=True):
    """A job's results, and all that says where they came from. `launch` is the digest of its journal entry."""

    schema: Literal["economics-run/v1"]
    id: str
    suite: str | None = None
    suite_version: int
    methodology: int
    task: str
    variant: str
    repetition: int
    stratum: str | None = None
    attempt: int | None = None
    launch: str | None = None
    registration_digest: str | None = None
    provider: str | None = None
    repository: Repository | None = None
    twoarm_version: str | None = None
    inputs_digest: str | None = None
    configuration_digest: str | None = None
    fixture_digest: str | None = None
    charged_microusd: _Count | None = None


# The files in an attempt's log folder.
DIFF = "changes.diff"


def steps_name(session: int) -> str:
    return f"steps-{session}.jsonl"


def prompt_name(session: int) -> str:
    return f"prompt-{session}.txt"
