"""Claude Code, in print mode. docs/agents.md gives the reason for each flag."""

import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from twoarm.harnesses import claude_settings, endings, prices
from twoarm.harnesses.endings import Cause
from twoarm.harnesses.logs import LogFolder, count, name, parse, table, words
from twoarm.harnesses.prices import Bill, Request
from twoarm.harnesses.protocol import Agent, Ending, Report, Session, Tokens, Usage
from twoarm.harnesses.unread import ignored, taken_in
from twoarm.money import MOST_USD, to_usd

TOOLS = "Bash,Read,Edit,Write,NotebookEdit,Agent,Skill,Monitor,Workflow,WebFetch,WebSearch"
ALIASES = {"default", "best", "fable", "opus", "opusplan", "sonnet", "haiku"}
CLOUDS = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY")
LOGINS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
DEFAULTS = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_MAX_RETRIES": "5",
    "CLAUDE_CODE_MCP_STARTUP_WAIT_MS": "60000",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_TELEMETRY": "1",
}


class ClaudeCode:
    credentials: Sequence[str] = (*LOGINS, "ANTHROPIC_CUSTOM_HEADERS")
    settings: Sequence[str] = ("ANTHROPIC_BASE_URL", "CLAUDE_CODE_MAX_RETRIES")

    def program(self, agent: Agent) -> Sequence[str]:
        return agent.command or ("claude",)

    def version_argv(self, agent: Agent) -> Sequence[str]:
        return (*self.program(agent), "--version")

    def install_hint(self) -> str:
        return "install it with `npm install -g @anthropic-ai/claude-code`, or give its path as the suite's `command`"

    def unpriced(self, agent: Agent) -> str | None:
        flags = {word.partition("=")[0] for word in (*agent.command, *agent.args)}
        if "--no-session-persistence" in flags:
            return "--no-session-persistence leaves no transcript by which to hold the cap. Take it out of `args`"
        if "--output-format" in flags:
            return "--output-format would replace the events from which it is read. Take it out of `args`"
        model = _plain(agent.model)
        return prices.model_in_args(agent) or (None if model in ALIASES else prices.unpriced(agent, model))

    def lacks_credentials(self, environment: Mapping[str, str], agent: Agent) -> str | None:
        if environment.get("CLAUDE_CONFIG_DIR"):
            return (
                "take CLAUDE_CONFIG_DIR out of `env` and `pass_env`: each job needs settings and logs of its own. "
                "For a subscription, set CLAUDE_CODE_OAUTH_TOKEN to what `claude setup-token` prints"
            )
        if any(environment.get(variable) for variable in (*LOGINS, *CLOUDS)):
            return None
        return (
            "set ANTHROPIC_API_KEY; or, for a subscription, CLAUDE_CODE_OAUTH_TOKEN to what `claude setup-token` "
            "prints; or, for a gateway, ANTHROPIC_AUTH_TOKEN. Sessions have a fresh HOME, so they cannot see your login"
        )

    def unread(self, agent: Agent, workspace: Path, differing: Sequence[str]) -> list[str]:
        argv = (*agent.command, *agent.args)
        findings = ignored(claude_settings.reading(workspace, differing, argv), workspace, differing, agent.args)
        if claude_settings.leaves_out(argv, "user"):
            findings.append(
                "--setting-sources lacks `user`, where twoarm shuts out the folders above the workspace and allows "
                "MCP tools. The job's HOME is fresh, so take that flag away"
            )
        return findings

    def taken_in(self, agent: Agent, workspace: Path, differing: Sequence[str]) -> object:
        reading = claude_settings.reading(workspace, differing, (*agent.command, *agent.args))
        return taken_in(reading, workspace, differing)

    def begin(self, agent: Agent, session: Session) -> "ClaudeConversation":
        claude_settings.prepare_home(session.home, session.workspace)
        argv = [*self.program(agent), "-p", "--output-format", "stream-json", "--verbose", "--include-hook-events"]
        argv += ["--allowedTools", TOOLS, "--permission-mode", "dontAsk", "--model", agent.model or "default"]
        model = _plain(agent.model)
        # Its own cap stops sooner than ours can, but goes by its own prices, and those are a guess for other models.
        own_prices = (model in ALIASES or model.startswith("claude-")) and not {model, agent.model} & {*agent.prices}
        if session.cap_microusd is not None and own_prices:
            argv += ["--max-budget-usd", f"{to_usd(session.cap_microusd):.6f}"]
        return ClaudeConversation([*argv, *agent.args], agent, session)


class ClaudeConversation:
    """Cost has two sources. The `result` event is whole but comes last, if at all; the transcripts are live, but
    leave out side requests such as compaction."""

    def __init__(self, argv: Sequence[str], agent: Agent, session: Session) -> None:
        self.argv = argv
        self.environment: Mapping[str, str] = {key: session.environment.get(key, on) for key, on in DEFAULTS.items()}
        self.stdin = session.prompt.encode()
        self._model = _plain(agent.model)
        self._prices = {**{_plain(model): price for model, price in agent.prices.items()}, **agent.prices}
        self._transcripts = LogFolder(session.home / ".claude" / "projects", rb'"usage"')
        self._live = Bill(self._prices, self._model)
        self._results = Bill(self._prices, self._model)
        self._result_count = 0
        self._guessed = False
        self._compacted = False
        self._ended: Cause | None = None
        self._failure: Cause | None = None
        self._retrying: Cause | None = None
        self._delegated_outage: Cause | None = None
        self._logged: dict[str, bool] = {}  # whether each message's usage came from a transcript
        self._answered_by: set[str] = set()
        self._warnings: set[str] = set()
        self._turns = 0
        self._version = ""

    def hear(self, line: bytes) -> None:
        event = parse(line)
        self._warnings.update(_warnings(event))
        match event.get("type"), event.get("subtype"):
            case "system", "init":
                self._version = name(event.get("claude_code_version"))
                if self._model in self._prices:  # An alias's price is that of the model that it stands for.
                    self._prices.setdefault(_plain(event.get("model")), self._prices[self._model])
            case "system", "compact_boundary":
                self._compacted = True
            case "system", "api_retry":
                self._retrying = endings.failed_request(count(event.get("error_status")), words(event.get("error")))
            case "assistant", _ if event.get("is_api_error_message") or event.get("error"):
                self._hear_failure(event)
            case "assistant", _:
                self._retrying = None
                self._count_message(event, logged=False)
                if not event.get("parent_tool_use_id"):
                    self._failure = self._ended = None
                    if len(self._answered_by) < prices.MOST_MODELS:
                        self._answered_by.add(name(table(event, "message").get("model")))
            case "result", _:
                self._hear_result(event)

    def _hear_failure(self, event: dict[str, Any]) -> None:
        message = table(event, "api_error_params").get("server_message")
        description = " ".join(map(words, (event.get("error"), event.get("api_error"), message)))
        cause = endings.failed_request(count(event.get("api_error_status")), description)
        self._retrying = None
        if not event.get("parent_tool_use_id"):
            self._failure = cause
        # A delegated failure comes without its status, so `unknown` may as well be a rejected request.
        elif cause in endings.OUTAGES and (cause != endings.CONNECTION or event.get("error") != "unknown"):
            self._delegated_outage = cause

    def _hear_result(self, event: dict[str, Any]) -> None:
        self._turns += count(event.get("num_turns"))
        if event.get("subtype") == "error_max_budget_usd":
            self._ended = Cause(Ending.CAP, "the session reached its cap")
        elif event.get("subtype") == "error_max_turns":
            self._ended = Cause(Ending.FAILED, "the session reached its limit of turns")
        elif event.get("is_error") is False:
            # A retry that brought an empty answer is followed by no `assistant` event.
            self._ended, self._retrying = endings.FINISHED, None
        elif event.get("terminal_reason") == "api_error":
            status = count(event.get("api_error_status"))
            self._ended = self._failure or endings.failed_request(status, words(event.get("result")))
        else:
            self._ended = self._failure
        # `modelUsage` is cumulative, and after --continue it holds the earlier sessions too.
        stepwise = "model_usage_since_last_result" in event
        self._result_count += stepwise
        for model, used in table(event, "model_usage_since_last_result" if stepwise else "modelUsage").items():
            self._count_model(model, table(used))

    def _count_model(self, model: str, used: dict[str, Any]) -> None:
        keys = ("inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens", "outputTokens")
        usd: Any = used.get("costUSD")
        listed = used.get("costBasis") != "unknown" and type(usd) in (int, float) and 0 <= usd <= MOST_USD
        self._guessed |= not listed and _plain(model) not in self._prices
        tokens = Tokens(*(count(used.get(key)) for key in keys))
        # Twelve places drop the float's noise, which could tip a half micro-dollar either way.
        request = Request(_plain(model), tokens, reported_usd=Decimal(f"{usd:.12f}") if listed else None)
        self._results.add((self._result_count, name(model)), request)

    def _count_message(self, event: dict[str, Any], *, logged: bool) -> None:
        message = table(event, "message")
        used = table(message, "usage")
        keys = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
        tokens = Tokens(*(count(used.get(key)) for key in keys))
        if prices.total(tokens):
            request = Request(
                _plain(event.get("requestedModel") or message.get("model")),
                tokens,
                hour_cache_writes=count(table(used, "cache_creation").get("ephemeral_1h_input_tokens")),
                web_searches=count(table(used, "server_tool_use").get("web_search_requests")),
                tier="fast" if used.get("speed") == "fast" else "",
            )
            self._live.add(key := name(message.get("id")), request)
            if not self._live.overflowed:
                self._logged[key] = logged or self._logged.get(key, False)

    def usage(self) -> Usage:
        for _, event in self._transcripts.news():
            if event.get("type") == "assistant":
                self._count_message(event, logged=True)
        return self._fullest().so_far()

    def _fullest(self) -> Bill:
        live, results = self._live, self._results
        if not results:
            return live
        # In place of a guess, the list's price is applied to each request rather than to their sum.
        if self._guessed and live.tokens >= results.tokens:
            return live
        dearer = live.unpriced_model or (live.so_far().cost_microusd or 0) > (results.so_far().cost_microusd or 0)
        return live if live.tokens > results.tokens and dearer else results

    def report(self, exit_code: int | None) -> Report:
        self.usage()
        bill = self._fullest()
        # Standard output has only placeholders for the output tokens.
        logged = not self._transcripts.damaged and all(self._logged.values())
        usage = bill.settled(complete=bill is self._results or (logged and not self._compacted))
        cause = self._delegated_outage or self._retrying or self._ended or self._failure
        if cause is None or (cause == endings.FINISHED and (exit_code or not bill)):
            cause = endings.unexplained(exit_code, answered=bool(bill))
        if cause == endings.FINISHED and exit_code is None:
            cause = Cause(Ending.FINISHED, "it had ended its turn, and was waiting for work in the background")
        return Report(
            cause.ending,
            usage,
            endings.detail(cause, bill, usage),
            turns=self._turns or len(self._live),
            version=self._version or None,
            answered_by=tuple(sorted(self._answered_by - {""})),
            warnings=tuple(sorted(self._warnings | endings.warnings(cause, answered=bool(bill)))),
        )


def _warnings(event: dict[str, Any]) -> Iterator[str]:
    """After each of these the session goes on, and can end in `success`."""
    match event.get("type"), event.get("subtype"):
        case "system", "init":
            servers = event.get("mcp_servers")
            statuses = [table(server).get("status") for server in servers] if isinstance(servers, list) else []
            if any(status in ("failed", "pending", "needs-auth") for status in statuses):
                yield "an MCP server did not start"
            if event.get("plugin_errors"):
                yield "a plugin did not load"
        case "system", "hook_response" if event.get("exit_code") in (126, 127):
            yield "a hook's command was not found or could not be run"
        case "system", "permission_denied" if event.get("decision_reason_type") == "mode":
            yield "a tool call that needed a person's approval was denied"


def _plain(model: object) -> str:
    """Without a suffix such as `[1m]`, which picks a context window and is no part of the model's name."""
    return re.sub(r"\[\w+\]$", "", name(model)) or "unknown"
