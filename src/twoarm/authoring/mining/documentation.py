"""What a commit wrote for its users: its changelog entry, and its additions to the docs."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, takewhile

from twoarm.authoring.mining.definitions import Definition, definitions
from twoarm.authoring.mining.source import Edit

_CHANGELOG = re.compile(
    r"(.*/)?(change[-_]?log|changes|history|news|release[-_]?notes)(\.(md|rst|txt|adoc))?"
    r"|(.*/)?(changelog\.d|changelog|changes|news(fragments)?|\.changeset|releasenotes)/.*\.(md|rst|txt|ya?ml)",
    re.IGNORECASE,
)
_PROSE = re.compile(r".*\.(mdx?|rst|adoc)|(.*/)?(README|docs?/.*\.txt)")
_PEOPLE = re.compile(r"(.*/)?(AUTHORS|CONTRIBUT|THANKS|CREDITS).*", re.IGNORECASE)
_FURNITURE = re.compile(
    r"\W*(\[?(v?\d+\.\d+\S*|unreleased)\]?( *[-(].*)?|(bug ?)?fix(es|ed)|features?|added|changed|other changes"
    r"|thanks\b.*|\w+\]: http\S+|version(added|changed):: \S+)?\W*",
    re.IGNORECASE,
)
_THANKS = re.compile(r"\s*Thanks\b.*", re.DOTALL)
_COMMENT_MARKS = re.compile(r"""^\s*(?:/\*\*|\*(?!\S)|//[/!]?)|(?:\br)?(?:"{3}|'{3})|\*/\s*$""")
_ITEM = re.compile(r"\s*([-*+] |\d+\. |:\w[^:`]*: |@\w|\.\. |#)")
_LONGEST_ITEM = 15
MOST_LINES = 50


def is_prose(path: str) -> bool:
    return bool(_CHANGELOG.fullmatch(path) or _PROSE.fullmatch(path) or _PEOPLE.fullmatch(path))


def changelog_entry(prose: Sequence[Edit]) -> str:
    items = (item for edit in prose if _CHANGELOG.fullmatch(edit.path) for item in _page_items(edit))
    return _passage(_THANKS.sub("", item) for item in items if not _FURNITURE.fullmatch(item))


def docs_entries(prose: Sequence[Edit], fix: Sequence[Edit], tests: Sequence[Edit]) -> str:
    """From pages, and from the doc comments of the public names that the tests use."""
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
        if _ITEM.match(line) or not line.strip() or len(items[-1]) >= _LONGEST_ITEM:
            items.append([])
        items[-1] += [number] if line.strip() else []
    return ("\n".join(lines[number].rstrip() for number in item) for item in items if not new.isdisjoint(item))


def _passage(items: Iterable[str]) -> str:
    """Quoted, so that its headings and commands are not taken for the prompt's own."""
    lines = "\n\n".join(map(textwrap.dedent, items)).splitlines()
    cut = ["[...]"] * (len(lines) > MOST_LINES)
    return "\n".join(f"> {line[:500]}".rstrip() for line in lines[:MOST_LINES] + cut)
