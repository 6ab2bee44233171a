"""A commit as a prompt: its message, what it documented, and what its tests need."""

import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import PurePosixPath

from twoarm.authoring.mining.history import is_lock
from twoarm.authoring.mining.source_code import Definition, Edit, definitions
from twoarm.authoring.tasks.flags import Fix, Flag, flags, telling_words
from twoarm.core.errors import listing

_CHANGELOG = re.compile(
    r"(.*/)?(change[-_]?log|changes|history|news|release[-_]?notes)(\.(md|rst|txt|adoc))?"
    r"|(.*/)?(changelog\.d|changelog|changes|news(fragments)?|\.changeset|releasenotes)/.*\.(md|rst|txt|ya?ml)",
    re.IGNORECASE,
)
_PROSE = re.compile(r".*\.(mdx?|rst|adoc)|(.*/)?(README|docs?/.*\.txt)")
_PEOPLE = re.compile(r"(.*/)?(AUTHORS|CONTRIBUT|THANKS|CREDITS).*", re.IGNORECASE)
_BOILERPLATE = re.compile(
    r"\W*(\[?(v?\d+\.\d+\S*|unreleased)\]?( *[-(].*)?|(bug ?)?fix(es|ed)|features?|added|changed|other changes"
    r"|thanks\b.*|\w+\]: http\S+|version(added|changed):: \S+)?\W*",
    re.IGNORECASE,
)
_THANKS = re.compile(r"\s*Thanks\b.*", re.DOTALL)
_COMMENT_MARKS = re.compile(r"""^\s*(?:/\*\*|\*(?!\S)|//[/!]?)|(?:\br)?(?:"{3}|'{3})|\*/\s*$""")
_ITEM = re.compile(r"\s*([-*+] |\d+\. |:\w[^:`]*: |@\w|\.\. |#)")
_MAX_ITEM_LENGTH = 15
MAX_LINES = 50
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
_MAX_EXAMPLES = 3
# A message in the past tense reads as news. This makes it a request.
LEAD_IN = "Make the change that this describes, in the code in the current folder:"
NOTE_HEADING = "The change will be tested through these, so spell them as they are here:"
MAX_NEEDS = 25
_MAX_WRITTEN_LINE_LENGTH = 2000
_BOOKKEEPING = re.compile(
    r"^((Signed-off|Co-authored|Reviewed|Acked|Tested|Reported|Suggested|Assisted)-by|[\w-]+-by(?=: .*<.*@.*>)"
    r"|Change-Id|Reviewed-on|git-svn-id|Cc): .*\n?|^\(cherry picked from commit .*\n?"
    r"|^\W*Generated with \[.*\n?|^Merge (pull request|branch|remote-tracking branch) .*\n?",
    re.MULTILINE | re.IGNORECASE,
)
_SENTENCE = re.compile(r"(?s)(?:```.*?```|.)+?(?:[.!?](?:\s+(?=[A-Z`#*-])|\s*\Z)|\n(?= *[*-] )|\Z)")
_HOW = re.compile(
    r"(?:[*-] )?(?:(?:Fix(?:ed)?|Solved?|Resolved?) (?:(?:this|it|that) )?by|This is (?:fixed|solved|done) by|The fix\b"
    r"|(?:Fix|Solution):|(?:Guard|Fold|Wrap|Refactor|Extract|Inline|Hoist|Rewrite|Simplify|Swap|Break out)\b)"
)


def is_prose(path: str) -> bool:
    return bool(_CHANGELOG.fullmatch(path) or _PROSE.fullmatch(path) or _PEOPLE.fullmatch(path))


def changelog_entry(prose: Sequence[Edit]) -> str:
    items = (item for edit in prose if _CHANGELOG.fullmatch(edit.path) for item in _page_items(edit))
    return _passage(_THANKS.sub("", item) for item in items if not _BOILERPLATE.fullmatch(item))


def docs_entries(prose: Sequence[Edit], fix: Sequence[Edit], tests: Sequence[Edit]) -> str:
    """What a commit added to pages, and to the doc comments of the public names that the tests use."""
    tested = {word for edit in tests for line in edit.after.code for word in re.findall(r"\w+", line)}
    passages = [
        (f"`{edit.path}`", _passage(_page_items(edit)))
        for edit in prose
        if not (_CHANGELOG.fullmatch(edit.path) or _PEOPLE.fullmatch(edit.path))
    ]
    for edit in fix:
        old, changed = {(each.owner, each.name) for each in definitions(edit.before)}, _new_lines(edit)
        for definition, doc in _documented(edit):
            if definition.is_public and definition.called in tested:
                lines = {line: _COMMENT_MARKS.sub("", edit.after.lines[line]) for line in doc}
                new = changed if (definition.owner, definition.name) in old else set(doc)
                name = ".".join(dict.fromkeys(filter(None, [definition.owner, definition.called])))
                passages.append((f"`{name}`", _passage(_items(lines, new))))
    return "\n\n".join(f"{title}:\n\n{passage}" for title, passage in [each for each in passages if each[1]][:10])


def _documented(edit: Edit) -> Iterator[tuple[Definition, list[int]]]:
    """Python's docstrings follow a signature. Other languages' stand above it, and Go's are plain comments."""
    kind = "comment" if edit.path.endswith(".go") else "doc"
    docs = {line for span in edit.after.spans if span.kind == kind for line in span.lines}
    decorators = {line for line, code in enumerate(edit.after.lines) if code.lstrip().startswith(("#[", "@"))}
    for definition in definitions(edit.after):
        if edit.path.endswith(".py"):
            beside = takewhile(docs.__contains__, count(definition.lines.stop))
        else:
            beside = takewhile(lambda line: line in docs or line in decorators, count(definition.lines.start - 1, -1))
        if doc := sorted(docs.intersection(beside)):
            yield definition, doc


def _new_lines(edit: Edit) -> set[int]:
    """Not those that were only moved."""
    moved = {edit.before.lines[line].strip() for line in edit.removed} | {"```"}
    return {line for line in edit.added if edit.after.lines[line].strip() not in moved}


def _page_items(edit: Edit) -> Iterator[str]:
    return _items(dict(enumerate(edit.after.lines)), _new_lines(edit))


def _items(lines: dict[int, str], new: set[int]) -> Iterator[str]:
    """The paragraphs and list items with a new line, whole, since a changed line alone is often half a sentence."""
    items: list[list[int]] = [[]]
    for number, line in lines.items():
        if _ITEM.match(line) or not line.strip() or len(items[-1]) >= _MAX_ITEM_LENGTH:
            items.append([])
        items[-1] += [number] if line.strip() else []
    return ("\n".join(lines[number].rstrip() for number in item) for item in items if not new.isdisjoint(item))


def _passage(items: Iterable[str]) -> str:
    """Quoted, so that its headings and commands are not taken for the prompt's own."""
    lines = "\n\n".join(map(textwrap.dedent, items)).splitlines()
    cut = ["[...]"] * (len(lines) > MAX_LINES)
    return "\n".join(f"> {line[:500]}".rstrip() for line in lines[:MAX_LINES] + cut)


@dataclass(frozen=True)
class Need:
    """A name or text that the hidden tests rely on. A prompt that lacks its `key` gets its `line`."""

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


def needs_of(fix: Sequence[Edit], tests: Sequence[Edit]) -> list[Need]:
    used = _Tests(tests)
    needs = [need for finder in (_new_file, _definitions, _exceptions) for edit in fix for need in finder(edit, used)]
    named = {word for need in needs for word in _WORD.findall(need.key)}
    needs += [need for edit in fix for need in _strings(edit, used) if need.key not in named]
    # An old message is a need too, where nothing shows that it is the one for a new case.
    errors = [text for text in used.strings if text in used.errors and _is_wording(text) and text not in used.visible]
    return list(dict.fromkeys([*needs, *map(_exact, errors[: 2 * _MAX_EXAMPLES])]))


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
            yield from map(_exact, expected[:_MAX_EXAMPLES])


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


@dataclass(frozen=True)
class MinedPrompt:
    text: str
    flags: tuple[Flag, ...]


def prompt_of(
    messages: Sequence[str], edits: Sequence[Edit], tests: Sequence[Edit], installed: Sequence[str] = ()
) -> MinedPrompt:
    """A commit's prompt. `edits` are those of the reference, and `installed` the dependencies that it adds."""
    prose = [edit for edit in edits if is_prose(edit.path)]
    code = [edit for edit in edits if edit not in prose and not _is_generated(edit)]
    new = [edit.after.lines[line] for edit in code for line in sorted(edit.added) if edit.after.code[line].strip()]
    old = [edit.before.lines[line] for edit in code for line in sorted(edit.removed)]
    fix = Fix(new, [*old, *(edit.after.text for edit in tests)])
    sections = {
        "": message_of(messages, fix.quoted_in),
        "The changelog is to say:": changelog_entry(prose),
        "The documentation is to say:": docs_entries(prose, code, tests),
    }
    description = "\n\n".join(filter(None, sections.values()))
    needs = [need for need in needs_of(code, tests) if not _tells(description, need.key)]
    note = [need.line for need in needs[:MAX_NEEDS]]
    note += [f"Already installed for it: {listing(installed)}."] if installed else []
    sections[NOTE_HEADING] = "\n".join(f"- {line}" for line in note)
    doubts = list(flags(description, fix))
    if rest := ["".join(filter(str.isprintable, need.key))[:60] for need in needs[MAX_NEEDS:]]:
        doubts.append(
            Flag("unmentioned_name", f"The hidden tests need more than it lists: {listing(rest)}. Name them.")
        )
    parts = (part for heading, section in sections.items() if section for part in (heading, section) if part)
    return MinedPrompt("\n\n".join([LEAD_IN, *parts]) + "\n", tuple(doubts))


def _is_generated(edit: Edit) -> bool:
    is_built = re.search(r"(^|/)(dist|vendor|node_modules)/", edit.path) or is_lock(edit.path)
    return bool(is_built) or max(map(len, edit.after.lines)) > _MAX_WRITTEN_LINE_LENGTH


def _tells(description: str, key: str) -> bool:
    return bool(re.search(rf"(?<![\w-]){re.escape(key)}(?![\w-])", description))


def message_of(messages: Sequence[str], quotes_fix: Callable[[str], object]) -> str:
    cleaned = (_BOOKKEEPING.sub("", message.replace("\r\n", "\n")).strip() for message in messages)
    subject, *body = re.split(r"\n\s*\n", "\n\n".join(dict.fromkeys(filter(None, cleaned))))
    kept = [subject]
    for paragraph in body:
        # Sentences that say how it was done go, but not before something has said what was wrong.
        sentences = [
            sentence
            for sentence in _SENTENCE.findall(paragraph)
            if not (quotes_fix(sentence) or (kept[1:] and _HOW.match(sentence)))
        ]
        rest = "".join(sentences).rstrip()
        # A squashed branch lists its commits, such as "* Update changelog".
        is_chatter = re.fullmatch(r"[*-].*", rest) and telling_words(rest) <= telling_words(f"{subject} changelog")
        kept += [rest] if rest and not is_chatter else []
    return "\n\n".join(kept)
