"""Any agent: its ending in its exit code, and its usage and steps in files, unless the gateway sees them."""

import os
from collections.abc import Mapping, Sequence
from typing import Annotated

from msgspec import Meta

from twoarm.core.files import read_small
from twoarm.core.money import to_micro, to_usd
from twoarm.harnesses.logs import MAX_CHARACTERS, Steps
from twoarm.harnesses.protocol import PROVIDERS, Agent, Ending, Harness, Report, Route, Session, StepKind, Tokens, Usage
from twoarm.harnesses.shapes import Shape

VOID_EXIT = 75
_Tokens = Annotated[float, Meta(ge=0, le=10**12)]
_Label = Annotated[str, Meta(max_length=100)]


class _UsageFile(Shape):
    cost_usd: Annotated[float, Meta(ge=0, le=1_000_000)] | None
    input_tokens: _Tokens | None
    output_tokens: _Tokens | None
    model: _Label
    version: _Label
    rate_limited: bool


class _Line(Shape):
    kind: str
    text: str | None
    result: str
    failed: bool | int | None
    delegated: bool | int | None


class CommandAgent(Harness):
    needs = "command"

    def route(self, agent: Agent, environment: Mapping[str, str]) -> Route | None:
        return PROVIDERS[agent.gateway].as_set_in(environment) if agent.gateway else None

    def lacks_credentials(self, environment: Mapping[str, str], agent: Agent) -> str | None:
        route = self.route(agent, environment)
        if route is None or any(map(environment.get, (*route.key_variables, *route.url_variables))):
            return None
        return f"set {route.key_variables[0]}; or, for a server that needs no key, {route.url_variables[0]}"

    def provider_urls(self, agent: Agent, environment: Mapping[str, str]) -> Sequence[str]:
        named = (url for name, url in environment.items() if name.endswith(("_BASE_URL", "_API_BASE", "_ENDPOINT")))
        return [url for url in named if url.startswith(("http://", "https://"))]

    def begin(self, agent: Agent, session: Session) -> "_Conversation":
        return _Conversation(agent, session)


class _Conversation:
    def __init__(self, agent: Agent, session: Session) -> None:
        self.model, self._highest = agent.model, 0
        self.usage_file = session.folder / "usage.json"
        self._steps_file, self._steps = session.folder / "steps.jsonl", Steps(session, {})
        values = {"{prompt}": session.prompt.replace("\0", ""), "{model}": agent.model or ""}
        self.argv: Sequence[str] = [values.get(word, word) for word in agent.words]
        # Many programs would add their standard input to the prompt in their argv.
        self.stdin = b"" if "{prompt}" in agent.words else session.prompt.encode()
        cap = session.cap_microusd
        self.environment: Mapping[str, str] = {
            "TWOARM_USAGE_FILE": str(self.usage_file),
            "TWOARM_STEPS_FILE": str(self._steps_file),
            "TWOARM_MODEL": agent.model or "",
            "TWOARM_SEED": str(session.seed),
            **({} if cap is None else {"TWOARM_BUDGET_USD": f"{to_usd(cap):.6f}".rstrip("0").rstrip(".")}),
        }

    def hear(self, line: bytes) -> None:
        """Its output is only a transcript."""

    def usage(self) -> Usage:
        usage = self._usage(self._written())
        self._highest = max(self._highest, usage.cost_microusd or 0)
        return usage

    def report(self, exit_code: int | None) -> Report:
        written = self._written()
        if exit_code == VOID_EXIT:
            ending = Ending.RATE_LIMITED if written.rate_limited else Ending.VOID
        else:
            ending = Ending.FINISHED if exit_code == 0 else Ending.FAILED
        detail = "stopped" if exit_code is None else f"exit {exit_code}"
        usage = self._usage(written)
        if ending is Ending.RATE_LIMITED:
            detail += ", rate-limited"
        warnings = self._doubts(usage.cost_microusd) + self._read_steps()
        return Report(
            ending,
            usage,
            detail,
            version=written.version or None,
            answered_by=(written.model,) if written.model else (),
            warnings=warnings,
            steps=self._steps.in_order(),
            last_message=self._steps.last_message,
        )

    def _read_steps(self) -> tuple[str, ...]:
        """Read the steps file, and return warnings."""
        if (content := read_small(self._steps_file, MAX_CHARACTERS)) is None:
            self._steps.whole = False
            return ("the steps file was too large, or no plain file",) * os.path.lexists(self._steps_file)
        lines = content.split(b"\n")
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            step = _Line.read(line)
            if step.kind.lower() in set(StepKind) and step.text is not None:
                self._steps.add(number, StepKind(step.kind.lower()), step.text, delegated=bool(step.delegated))
                self._steps.finish(number, step.result, failed=bool(step.failed))
            # A kill can cut the last line short.
            elif number < len(lines) or line.rstrip().endswith(b"}"):
                self._steps.whole = False
                return (f"a line of the steps file was not JSON with a `text` and a `kind` of {', '.join(StepKind)}",)
        return ()

    def _doubts(self, cost: int | None) -> tuple[str, ...]:
        if cost is None and os.path.lexists(self.usage_file):
            return ("the usage file was not JSON with a number as cost_usd, so the cap could not be held",)
        if cost is not None and cost < self._highest:
            return ("the usage file's cost_usd fell, though it must be the whole cost so far, so its highest counts",)
        return ()

    def _written(self) -> _UsageFile:
        written = _UsageFile.read(read_small(self.usage_file, 1 << 16) or b"")
        written.model, written.version = (text * text.isprintable() for text in (written.model, written.version))
        return written

    def _usage(self, written: _UsageFile) -> Usage:
        cost, given, made = written.cost_usd, written.input_tokens, written.output_tokens
        model = written.model or self.model or "unknown"
        tokens = {} if given is None or made is None else {model: Tokens(int(given), output_tokens=int(made))}
        return Usage(None if cost is None else to_micro(cost), tokens)
