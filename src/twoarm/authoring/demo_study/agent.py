"""A search-based repair program, written as an agent for twoarm's `command` harness.

It tries small edits to the module that the prompt names, one at a time and in a seeded order, and keeps the first that
passes the tests in tests/. It stops before its budget is spent. It understands one instruction: where AGENTS.md asks
for fault localisation, it tries first the lines that failing tests run and passing tests do not.
"""

import ast
import json
import math
import os
import random
import re
import sys
import unittest
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any, NamedTuple

# Nominal: nobody is billed. It gives the trial a cost to cap and to compare.
MICRO_USD_PER_TEST_RUN = 10_000

# Endless loops are stopped by counting lines, not by a clock, so a busy machine gets the same result.
MAX_LINES_PER_TEST = 5_000

# An edit replaces an operator or a name by another of its family.
OPERATOR_FAMILIES: list[dict[type[ast.AST], str]] = [
    {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="},
    {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%"},
    {ast.And: "and", ast.Or: "or"},
    {ast.In: "in", ast.NotIn: "not in"},
    {ast.Is: "is", ast.IsNot: "is not"},
]
NAME_FAMILIES = [
    ("min", "max"),
    ("any", "all"),
    ("floor", "ceil"),
    ("lower", "upper"),
    ("append", "extend"),
    ("startswith", "endswith"),
    ("strip", "lstrip", "rstrip"),
    ("split", "rsplit"),
    ("find", "rfind"),
    ("partition", "rpartition"),
    ("keys", "values", "items"),
]


class Edit(NamedTuple):
    """New text for a range of bytes, the unit in which `ast` gives columns."""

    start: int
    end: int
    text: str


class Program:
    """A module's source, and every edit that the search may make to it."""

    def __init__(self, source: bytes) -> None:
        self.source = source
        self.tree = ast.parse(source)
        self.line_starts = [0, *(newline.end() for newline in re.finditer(b"\n", source))]
        # A walk reaches inner statements last, so each line ends up with its innermost one.
        self.statement_at = {
            line: node.lineno
            for node in ast.walk(self.tree)
            if isinstance(node, ast.stmt)
            for line in range(node.lineno, (node.end_lineno or node.lineno) + 1)
        }

    def edited(self, edit: Edit) -> bytes:
        return self.source[: edit.start] + edit.text.encode() + self.source[edit.end :]

    def line_of(self, edit: Edit) -> int:
        return self.source.count(b"\n", 0, edit.start) + 1

    def edits(self) -> list[Edit]:
        return sorted(set(self._edits_under(self.tree, set())))

    def _edits_under(self, node: ast.AST, variables: set[str]) -> Iterator[Edit]:
        if isinstance(node, ast.JoinedStr):
            return  # Positions inside an f-string differ between Python versions.
        if isinstance(node, ast.FunctionDef):
            variables = variables | variables_of(node)
        yield from self._operator_edits(node)
        yield from self._value_edits(node)
        yield from self._name_edits(node, variables)
        for child in ast.iter_child_nodes(node):
            yield from self._edits_under(child, variables)

    def _operator_edits(self, node: ast.AST) -> Iterator[Edit]:
        for left, operator, right in operations_of(node):
            for family in OPERATOR_FAMILIES:
                if symbol := family.get(type(operator)):
                    start = self.source.find(symbol.encode(), self._end(left), self._start(right))
                    others = [other for other in family.values() if other != symbol and start >= 0]
                    yield from (Edit(start, start + len(symbol), other) for other in others)

    def _value_edits(self, node: ast.AST) -> Iterator[Edit]:
        match node:
            case ast.Constant(value=bool(value)):
                yield self._replace(node, str(not value))
            case ast.Constant(value=int(value)):
                yield from (self._replace(node, str(value + step)) for step in (-1, 1))
            case ast.UnaryOp(op=ast.Not() | ast.USub(), operand=operand):
                yield self._replace(node, self._text(operand))
            case ast.If(test=ast.Name() | ast.Call() as test) | ast.While(test=ast.Name() | ast.Call() as test):
                yield self._replace(test, f"not {self._text(test)}")
        for bound in bounds_of(node):
            yield from (self._replace(bound, f"{self._text(bound)} {step}") for step in ("- 1", "+ 1"))

    def _name_edits(self, node: ast.AST, variables: set[str]) -> Iterator[Edit]:
        match node:
            case ast.Name(id=name, ctx=ast.Load()) if name in variables:
                yield from (self._replace(node, other) for other in variables - {name})
            case ast.Name(id=name) | ast.Attribute(attr=name):
                end = self._end(node)
                for family in NAME_FAMILIES:
                    if name in family:
                        yield from (Edit(end - len(name), end, other) for other in family if other != name)
            case ast.Call(args=arguments):
                for first, second in pairwise(arguments):
                    comma = self.source[self._end(first) : self._start(second)].decode()
                    yield Edit(self._start(first), self._end(second), self._text(second) + comma + self._text(first))

    def _start(self, node: ast.expr) -> int:
        return self.line_starts[node.lineno - 1] + node.col_offset

    def _end(self, node: ast.expr) -> int:
        assert node.end_lineno is not None and node.end_col_offset is not None
        return self.line_starts[node.end_lineno - 1] + node.end_col_offset

    def _text(self, node: ast.expr) -> str:
        return self.source[self._start(node) : self._end(node)].decode()

    def _replace(self, node: ast.expr, text: str) -> Edit:
        return Edit(self._start(node), self._end(node), text)


def variables_of(function: ast.FunctionDef) -> set[str]:
    nodes = list(ast.walk(function))
    assigned = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    return assigned | {node.arg for node in nodes if isinstance(node, ast.arg)}


def operations_of(node: ast.AST) -> list[tuple[ast.expr, ast.AST, ast.expr]]:
    match node:
        case ast.BinOp():
            return [(node.left, node.op, node.right)]
        case ast.AugAssign():
            return [(node.target, node.op, node.value)]
        case ast.BoolOp():
            return [(left, node.op, right) for left, right in pairwise(node.values)]
        case ast.Compare():
            return list(zip([node.left, *node.comparators], node.ops, node.comparators, strict=False))
    return []


def bounds_of(node: ast.AST) -> list[ast.expr]:
    """The places where off-by-one errors live. Literals are left out, since they have edits of their own."""
    bounds: list[ast.expr | None] = []
    match node:
        case ast.Call(func=ast.Name(id="range")):
            bounds = [*node.args]
        case ast.Slice():
            bounds = [node.lower, node.upper]
        case ast.Subscript():
            bounds = [node.slice]
    return [bound for bound in bounds if isinstance(bound, ast.Name | ast.Call | ast.BinOp)]


def step(kind: str, text: str) -> None:
    """Tells twoarm what was done, for its counts and for `twoarm view`."""
    if path := os.environ.get("TWOARM_STEPS_FILE"):
        with open(path, "a", encoding="utf-8") as file:
            print(json.dumps({"kind": kind, "text": text}), file=file)


def say(text: str) -> None:
    print(text)
    step("message", text)


class EndlessLoop(BaseException):
    """Not an Exception, so that the code under test does not catch it."""


class Outcome(NamedTuple):
    passed: bool
    lines: set[int]


class VisibleTests:
    """Runs tests/ in this process against a version of the module, and counts the runs."""

    def __init__(self, module: Path, budget_usd: float) -> None:
        self.module = module
        self.files = [compile(path.read_bytes(), path, "exec") for path in sorted(Path("tests").glob("test*.py"))]
        self.runs = 0
        # A session whose cost reaches its cap is interrupted, so the last run must end below it.
        self.allowed_runs = (round(budget_usd * 1e6) - 1) // MICRO_USD_PER_TEST_RUN
        self._trace: list[int] = []

    def affordable(self) -> bool:
        return self.runs < self.allowed_runs

    def pass_with(self, source: bytes) -> bool:
        try:
            return all(outcome.passed for outcome in self.run(source))
        except (Exception, EndlessLoop):
            return False

    def run(self, source: bytes) -> Iterator[Outcome]:
        self.runs += 1
        step("command", "unittest tests/ (in this process)")
        with self._tracing():
            load(self.module.stem, compile(source, self.module, "exec"))
        lines_of_import = set(self._trace)
        for code in self.files:
            for group in unittest.defaultTestLoader.loadTestsFromModule(load(Path(code.co_filename).stem, code)):
                assert isinstance(group, unittest.TestSuite)
                for test in group:
                    yield Outcome(self._passes(unittest.TestSuite([test])), lines_of_import | set(self._trace))

    def _passes(self, test: unittest.TestSuite) -> bool:
        try:
            with self._tracing():
                test.debug()
        except (Exception, EndlessLoop) as error:
            return isinstance(error, unittest.SkipTest)
        return True

    @contextmanager
    def _tracing(self) -> Iterator[None]:
        self._trace = []
        sys.settrace(self._note_line)
        try:
            yield
        finally:
            sys.settrace(None)

    def _note_line(self, frame: FrameType, event: str, _: object) -> Any:
        if frame.f_code.co_filename != str(self.module):
            return None
        if event == "line":
            self._trace.append(frame.f_lineno)
            if len(self._trace) > MAX_LINES_PER_TEST:
                raise EndlessLoop
        return self._note_line


def load(name: str, code: CodeType) -> ModuleType:
    module = sys.modules[name] = ModuleType(name)
    exec(code, vars(module))
    return module


def localise(program: Program, tests: VisibleTests) -> dict[int, float]:
    """Each line's Ochiai score: 1 if the failing tests and no others run its statement, 0 if none of them does."""
    outcomes = list(tests.run(program.source))
    failures = sum(not outcome.passed for outcome in outcomes)
    statements_run = [{program.statement_at.get(line) for line in outcome.lines} for outcome in outcomes]
    scores = {}
    for line, statement in program.statement_at.items():
        failed = [not outcome.passed for outcome, run in zip(outcomes, statements_run, strict=True) if statement in run]
        scores[line] = math.sqrt(sum(failed) ** 2 / (failures * len(failed))) if any(failed) else 0.0
    return scores


def told_to_localise() -> bool:
    instructions = Path("AGENTS.md")
    return instructions.is_file() and "fault localisation" in instructions.read_text(encoding="utf-8").lower()


def repair(module: Path, tests: VisibleTests, seed: int) -> str:
    program = Program(module.read_bytes())
    step("read", str(module))
    if tests.affordable() and tests.pass_with(program.source):
        return "The tests already pass."
    # Of a generator's methods, only random() is promised to give the same numbers in every Python version.
    generator = random.Random(seed)
    edits = sorted(program.edits(), key=lambda _: generator.random())
    say(f"{module} has {len(edits)} possible edits.")
    if told_to_localise() and tests.affordable():
        step("read", "AGENTS.md")
        scores = localise(program, tests)
        edits.sort(key=lambda edit: -scores[program.line_of(edit)])
        say("Following AGENTS.md: ranked the lines by fault localisation.")
    for edit in edits:
        if not tests.affordable():
            return "No repair found within the budget."
        if tests.pass_with(program.edited(edit)):
            module.write_bytes(program.edited(edit))
            step("edit", str(module))
            old_text = program.source[edit.start : edit.end].decode()
            return f"Changed `{old_text}` to `{edit.text}` on line {program.line_of(edit)}. The tests pass."
    return "No repair found: none of the edits passes the tests."


def main() -> None:
    modules = [Path(name) for name in re.findall(r"\w+\.py\b", sys.stdin.read()) if Path(name).is_file()]
    if not modules:
        sys.exit("The prompt names no Python file of this folder. Name the module to repair, such as prices.py.")
    tests = VisibleTests(modules[0], float(os.environ["TWOARM_BUDGET_USD"]))
    try:
        say(repair(modules[0], tests, int(os.environ["TWOARM_SEED"])))
    finally:
        cost_usd = tests.runs * MICRO_USD_PER_TEST_RUN / 1e6
        usage = {"cost_usd": cost_usd, "input_tokens": 0, "output_tokens": 0}
        Path(os.environ["TWOARM_USAGE_FILE"]).write_text(json.dumps(usage), encoding="utf-8")
        print(f"Test runs: {tests.runs}, at a nominal cost of ${cost_usd:.2f}.")


if __name__ == "__main__":
    main()
