"""What a commit's tests need that nobody could guess: new names and signatures, exceptions and exact messages."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from twoarm.authoring.mining.definitions import Definition, definitions
from twoarm.authoring.mining.source import Edit

_WORD = re.compile(r"[A-Za-z_]\w*")
_FLAG = re.compile(r"(?<![\w-])--[a-z][\w-]+")
_RAISED = re.compile(r"\b(?:raise|throw(?: +new)?) +(?:\w+\.)*([A-Z]\w+)")
_HOLE = re.compile(r"\$?\{[^{}]*\}|%(?:\(\w+\))?[-+#\d.]*[a-zA-Z]|\\n")
_PATTERN_SIGNS = re.compile(r"\.[*+]\??|^\^|\$$")
# How the code before a string ends, where that string is a test's title, or the message that it expects.
_TITLE = re.compile(r"\b(?:it|test|describe|Run)(?:\.\w+)*\(\s*$|^[\]),\s]*\)\(\s*$")
_EXPECTS_ERROR = re.compile(
    r"(?:(?:match|msg|message|error)\w*\s*[=:]\s*[\[(]?|(?:throw|rejectedWith)\w*\((?:\w+,)?"
    r"|(?:exc|err|raises|warns|message)[^\n]*(?:==|,|\.to\w+\()\s*[\[(]?)\s*$",
    re.IGNORECASE,
)
_MOST_EXAMPLES = 3


@dataclass(frozen=True)
class Need:
    """`key` is what a prompt must hold to have told it; `line` tells it."""

    key: str
    line: str


class _Tests:
    """What the new lines of the tests use. A name in a string, a docstring or a comment is no use of it."""

    def __init__(self, edits: Sequence[Edit]) -> None:
        self.code = "\n".join(edit.added_code for edit in edits)
        self.names = set(_WORD.findall(self.code))
        self.reached = set(re.findall(r"(?:\.|::)(\w+)", self.code))
        self.keywords = set(re.findall(r"(\w+) *(?:=(?!=)|:(?!:))", self.code))
        defined = ((each, edit.after.code[each.lines[0]]) for edit in edits for each in definitions(edit.after))
        own = {each.name for each, line in defined if "require" not in line}
        self.own = (own | set(re.findall(r"(?m)^\s*(?:(?:const|let|var) +)?(\w+) *:?=(?!=)", self.code))) - self.reached
        moved = {span.value for edit in edits for span in edit.removed_spans("string")}
        spans = [span for edit in edits for span in edit.added_spans("string") if span.value not in moved]
        self.strings = list(dict.fromkeys(span.value for span in spans if not _TITLE.search(span.lead)))
        self.errors = {span.value for span in spans if _EXPECTS_ERROR.search(span.lead)}
        self.visible = "\n".join(edit.before.text for edit in edits)
        lines = (edit.after.lines[line] for edit in edits for line in edit.added if edit.after.code[line].strip())
        self.imports = "\n".join(line for line in lines if re.search(r"\b(import|require|from|use)\b", line))

    def use(self, definition: Definition) -> bool:
        if definition.owner and definition.called == definition.name:
            return definition.name in self.reached | self.keywords
        return definition.called in self.names - self.own


def needs(fix: Sequence[Edit], tests: Sequence[Edit]) -> list[Need]:
    used = _Tests(tests)
    found = [need for finder in (_new_file, _definitions, _exceptions) for edit in fix for need in finder(edit, used)]
    named = {word for need in found for word in _WORD.findall(need.key)}
    found += [need for edit in fix for need in _strings(edit, used) if need.key not in named]
    # An old message is a need too, where nothing shows that it is the one for a new case.
    errors = [text for text in used.strings if text in used.errors and _is_wording(text) and text not in used.visible]
    return list(dict.fromkeys([*found, *map(_exact, errors[: 2 * _MOST_EXAMPLES])]))


def _exact(text: str) -> Need:
    return Need(text, f"The exact text: `{text[:300]}`")


def _new_file(edit: Edit, tests: _Tests) -> Iterator[Need]:
    path = PurePosixPath(edit.path)
    module = path.parent.name if path.stem in ("__init__", "index", "mod") else path.stem
    if not edit.before.text and module and re.search(rf"\b{re.escape(module)}\b", tests.imports):
        yield Need(edit.path, f"The new file `{edit.path}`.")


def _definitions(edit: Edit, tests: _Tests) -> Iterator[Need]:
    before = {(each.owner, each.name): each.parameters for each in definitions(edit.before)}
    seen: set[tuple[str | None, str]] = set()
    parameters: set[tuple[str | None, str]] = set()
    for each in definitions(edit.after):
        old = before.get(key := (each.owner, each.name))
        # A new parameter may be passed on from a subclass or a wrapper, whose name the tests use in place of this one.
        passed = old is not None and each.is_public and set(each.parameters).difference(old) & tests.keywords
        if key in seen or old == each.parameters or not (passed or tests.use(each)):
            continue
        if each.signature == each.name and key in parameters and each.name not in tests.reached:
            continue
        seen.add(key)
        parameters |= {(each.owner, word) for word in each.parameters}
        place = f"`{each.owner}` in `{edit.path}`" if each.owner else f"`{edit.path}`"
        yield Need(each.signature, f"`{each.signature}`, {'of' if each.owner else 'in'} {place}.")


def _exceptions(edit: Edit, tests: _Tests) -> Iterator[Need]:
    for name in _RAISED.findall(edit.added_code):
        if name in tests.names and name not in ("Error", "Exception"):
            yield Need(name, f"The exception `{name}`.")


def _strings(edit: Edit, tests: _Tests) -> Iterator[Need]:
    """Always in the tests' words: the fix's own string may hold its expressions."""
    moved = {span.value for span in edit.removed_spans("string")}
    known = set(_WORD.findall(edit.before.text))
    for written in dict.fromkeys(span.value for span in edit.added_spans("string") if span.value not in moved):
        if _FLAG.fullmatch(written):
            if written not in edit.before.text and written in _FLAG.findall(" ".join([*tests.strings, tests.code])):
                yield Need(written, f"The option `{written}`.")
        elif _WORD.fullmatch(written):
            if written not in known and written[2:] and written in {*tests.strings, *tests.reached, *tests.keywords}:
                yield Need(written, f"The name or value `{written}`.")
        else:
            expected = [text for text in tests.strings if _is_printed(text, written, text in tests.errors)]
            yield from map(_exact, expected[:_MOST_EXAMPLES])


def _is_printed(expected: str, written: str, is_error: bool) -> bool:
    """Whether the tests' string is what the fix's string gives, or a part of that, or a pattern for it."""
    fixed = [part.replace("\\", "").strip() for part in _HOLE.split(written)]
    wanted = [part.replace("\\", "").strip() for part in _PATTERN_SIGNS.split(expected)]
    if any(_is_wording(part) and part in " ".join(wanted) for part in fixed):
        return True
    telling = [part for part in wanted if _is_wording(part) or (is_error and re.search(r"[^\W\d]{4}", part))]
    return _is_wording(written) and any(part in whole for part in telling for whole in fixed)


def _is_wording(text: str) -> bool:
    return len(text) >= 8 and bool(re.search(r"[^\W\d]{2}\W* \W*[^\W\d]|[,(] *\w{3,}=", text))
