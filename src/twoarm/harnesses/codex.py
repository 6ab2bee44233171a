"""Codex, through `codex exec`. docs/agents.md gives the reason for each flag."""

import json
import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from twoarm.harnesses import codex_settings, endings, prices
from twoarm.harnesses.endings import Cause
from twoarm.harnesses.logs import LogFolder, count, name, parse, table, words
from twoarm.harnesses.prices import Bill, Request
from twoarm.harnesses.protocol import Agent, Report, Session, Tokens, Usage
from twoarm.harnesses.unread import ignored, taken_in

FLAGS = ("--json", "--trust", "--dangerously-bypass-hook-trust")
# Codex refuses a repeated flag, but a later -c or a flag in the arm's `args` overrides these.
CONFIG = (
    'approval_policy="never"',
    "allow_login_shell=false",
    "analytics.enabled=false",
    "check_for_update_on_startup=false",
    "features.apps=false",
    "features.unbounded_connection_retries=false",
    "mcp_optional_startup_grace_ms=60000",
)
_LOG_LINES = rb'"(token_usage_record|session_meta|thread_settings_applied|task_complete|web_search_call)"|\\nbwrap: '


class Codex:
    credentials: Sequence[str] = ("CODEX_API_KEY", "OPENAI_API_KEY", "CODEX_ACCESS_TOKEN")
    settings: Sequence[str] = ("OPENAI_BASE_URL", "CODEX_CA_CERTIFICATE")

    def program(self, agent: Agent) -> Sequence[str]:
        return agent.command or ("codex",)

    def version_argv(self, agent: Agent) -> Sequence[str]:
        return (*self.program(agent), "--version")

    def install_hint(self) -> str:
        return "install it with `npm install -g @openai/codex`, or give its path as the suite's `command`"

    def unpriced(self, agent: Agent) -> str | None:
        if "--ephemeral" in agent.args:
            return "with --ephemeral, Codex writes no log from which its cost could be read. Take it out of `args`"
        return prices.model_in_args(agent) or prices.unpriced(agent, agent.model or "")

    def lacks_credentials(self, environment: Mapping[str, str], agent: Agent) -> str | None:
        if environment.get("CODEX_HOME"):
            return "take CODEX_HOME out of `env` and `pass_env`: each job needs settings and logs of its own"
        if _picks_provider(agent):
            keys = re.findall(r"""env_key\s*=\s*["']?(\w+)""", " ".join((*agent.command, *agent.args)))
            missing = [key for key in keys if not {**environment, **_api_key(environment)}.get(key)]
            return (
                f"set {missing[0]}, which the provider in `args` names, and list it in `pass_env`" if missing else None
            )
        if _api_key(environment) or (environment.get("CODEX_ACCESS_TOKEN") and not environment.get("OPENAI_BASE_URL")):
            return None
        return (
            "set CODEX_API_KEY or OPENAI_API_KEY; or, for a ChatGPT workspace with no gateway, CODEX_ACCESS_TOKEN. "
            "Sessions have a fresh HOME, so they cannot see your login"
        )

    def unread(self, agent: Agent, workspace: Path, differing: Sequence[str]) -> list[str]:
        findings = ignored(codex_settings.reading(workspace, differing), workspace, differing, agent.args)
        return findings + codex_settings.cut_short(workspace, differing, (*agent.command, *agent.args))

    def taken_in(self, agent: Agent, workspace: Path, differing: Sequence[str]) -> object:
        return taken_in(codex_settings.reading(workspace, differing), workspace, differing)

    def begin(self, agent: Agent, session: Session) -> "CodexConversation":
        config = list(CONFIG)
        # Codex's own sandbox fails silently inside bubblewrap, and on a Linux where bubblewrap does not work.
        if sys.platform == "darwin" and not session.sandboxed:
            config += ['sandbox_mode="workspace-write"', "sandbox_workspace_write.network_access=true"]
        else:
            config.append('sandbox_mode="danger-full-access"')
        # With plugins on, it fetches a catalogue that may change during a trial. An arm that installed one needs them.
        if not os.path.exists(session.home / ".codex" / "plugins"):
            config.append("features.plugins=false")
        # Otherwise a server that does not start goes unmentioned. In a later session, the agent may have broken it.
        if not os.path.exists(session.home / ".codex" / "sessions"):
            config += codex_settings.requiring_servers(session.home, session.workspace)
        # Codex itself ignores this variable, and would send a gateway's key to OpenAI.
        if (gateway := session.environment.get("OPENAI_BASE_URL")) and not _picks_provider(agent):
            provider = f'name="gateway",base_url={json.dumps(gateway)},env_key="CODEX_API_KEY",request_max_retries=1'
            config += ['model_provider="gateway"', f"model_providers.gateway={{{provider}}}"]
        argv = [*self.program(agent), "exec", *(flag for flag in FLAGS if flag not in agent.args)]
        argv += ["--model", agent.model or ""]
        for setting in config:
            argv += ["-c", setting]
        return CodexConversation([*argv, *agent.args], agent, session)


class CodexConversation:
    """Cost comes from the logs alone: standard output leaves out delegated work, and has no usage after a failure."""

    def __init__(self, argv: Sequence[str], agent: Agent, session: Session) -> None:
        self.argv = argv
        self.environment: Mapping[str, str] = _api_key(session.environment)
        self.stdin = session.prompt.encode()
        self._model = agent.model or ""
        self._logs = LogFolder(session.home / ".codex" / "sessions", _LOG_LINES)
        self._bill = Bill(agent.prices, self._model)
        self._tiers: dict[str, str] = {}
        self._thread = ""
        self._answered = False
        self._answered_by = {self._model}
        self._warnings: set[str] = set()
        self._printed_tokens = 0
        self._ended: Cause | None = None
        self._logged_failure: Cause | None = None
        self._retrying: Cause | None = None
        self._delegated_outage: Cause | None = None
        self._version = ""

    def hear(self, line: bytes) -> None:
        event = parse(line)
        match event.get("type"):
            case "thread.started":
                self._thread = self._thread or name(event.get("thread_id"))
            case "item.started" | "item.completed" if table(event, "item").get("type") != "error":
                self._answered, self._retrying = True, None
            case "item.completed" if len(self._answered_by) < prices.MOST_MODELS:
                # Codex logs a request under the model that it asked for, so only this notice names another.
                if rerouted := re.match(r"model rerouted: \S+ -> (\S+)", words(table(event, "item").get("message"))):
                    self._answered_by.add(name(rerouted[1]))
            case "error" if words(event.get("message")).startswith("Reconnecting"):
                self._retrying = _failure(event)
            case "turn.failed":
                self._ended = _failure(table(event, "error"))
            case "turn.completed":
                self._ended = endings.FINISHED
                self._printed_tokens = prices.total(_tokens(table(event, "usage")))

    def usage(self) -> Usage:
        for path, line in self._logs.news():
            self._read(path, line.get("type"), table(line, "payload"))
        return self._bill.so_far()

    def _read(self, path: str, kind: object, payload: dict[str, Any]) -> None:
        match kind, payload.get("type"):
            case "session_meta", _:
                self._version = self._version or name(payload.get("cli_version"))
            case "event_msg", "thread_settings_applied" if len(self._tiers) < prices.MOST_REQUESTS:
                self._tiers[path] = name(table(payload, "thread_settings").get("service_tier"))
            case "token_usage_record", _:
                # A forked thread's log may repeat its parent's lines, and a gateway may repeat a response's id.
                position = count(table(payload, "thread_token_usage").get("total_tokens"))
                key = name(payload.get("thread_id")), name(payload.get("response_id")), position
                model = name(payload.get("model")) or self._model
                self._bill.add(key, Request(model, _tokens(table(payload, "usage")), tier=self._tiers.get(path, "")))
            case "response_item", "web_search_call" if table(payload, "action").get("type") == "search":
                search = Request(self._model, Tokens(), web_searches=1)
                self._bill.add(name(payload.get("id")) or len(self._bill), search)
            # Standard output may leave such a command out.
            case "response_item", "function_call_output" if "\nOutput:\nbwrap: " in words(payload.get("output")):
                self._warnings.add("Codex's own sandbox could not run a command")
            case "event_msg", "task_complete" if error := table(payload, "error"):
                if path.endswith(f"{self._thread}.jsonl"):
                    self._logged_failure = _failure(error)
                elif (cause := _failure(error)) in endings.OUTAGES:
                    self._delegated_outage = cause

    def report(self, exit_code: int | None) -> Report:
        self.usage()
        bill = self._bill
        resumed = "resume" in self.argv  # Then the printed usage holds the earlier sessions too.
        whole = (bool(bill) or not self._answered) and (resumed or bill.tokens >= self._printed_tokens)
        # A program that was stopped as it started has a thread, and may have no log yet.
        begun = self._logs.found or not self._thread or exit_code is None
        usage = bill.settled(complete=whole and begun and not self._logs.damaged)
        # The log names the kind of a failure, where standard output has only its message.
        ended = self._ended if self._ended == endings.FINISHED else self._logged_failure or self._ended
        cause = self._delegated_outage or ended or self._retrying
        answered = self._answered or bool(bill)
        if cause is None or (cause == endings.FINISHED and (exit_code or not answered)):
            cause = endings.unexplained(exit_code, answered=answered)
        return Report(
            cause.ending,
            usage,
            endings.detail(cause, bill, usage),
            turns=len(bill),
            version=self._version or None,
            answered_by=tuple(sorted(self._answered_by - {""})) if answered else (),
            warnings=tuple(sorted(self._warnings | endings.warnings(cause, answered=answered))),
        )


def _api_key(environment: Mapping[str, str]) -> dict[str, str]:
    """`codex exec` reads only CODEX_API_KEY, and would prefer it to a subscription's token."""
    fallback = environment.get("OPENAI_BASE_URL") or not environment.get("CODEX_ACCESS_TOKEN")
    key = environment.get("CODEX_API_KEY") or (environment.get("OPENAI_API_KEY") if fallback else None)
    return {"CODEX_API_KEY": key} if key else {}


def _picks_provider(agent: Agent) -> bool:
    return any(re.search(r"model_provider\s*=|^--oss$", word) for word in (*agent.command, *agent.args))


def _tokens(used: dict[str, Any]) -> Tokens:
    everything = count(used.get("input_tokens"))
    read = min(count(used.get("cached_input_tokens")), everything)
    written = min(count(used.get("cache_write_input_tokens")), everything - read)
    return Tokens(everything - read - written, written, read, count(used.get("output_tokens")))


def _failure(error: dict[str, Any]) -> Cause:
    message, kind = words(error.get("message")), error.get("codex_error_info")
    if status := re.search(r"(?:unexpected status|last status:) ([1-5]\d\d)\b", message, re.ASCII):
        return endings.failed_request(int(status[1]), message)
    # Of a 400, Codex passes on the body alone.
    return endings.failed_request(400 if message.startswith("{") else 0, f"{words(kind)} {message}")
