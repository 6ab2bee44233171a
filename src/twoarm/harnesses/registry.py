"""Harnesses by the names that suites use."""

from twoarm.harnesses.claude_code import ClaudeCode
from twoarm.harnesses.codex import Codex
from twoarm.harnesses.command import Command
from twoarm.harnesses.protocol import Harness

HARNESSES: dict[str, Harness] = {"command": Command(), "claude-code": ClaudeCode(), "codex": Codex()}
