"""A commit as a prompt: its message, what it documented, and what its tests need."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from twoarm.authoring.flags import Fix, Flag, flags, telling_words
from twoarm.authoring.mining import documentation, interface
from twoarm.authoring.mining.dependencies import is_lock
from twoarm.authoring.mining.source import Edit
from twoarm.findings import listing

# A message in the past tense reads as news. This makes it a request.
LEAD_IN = "Make the change that this describes, in the code in the current folder:"
NOTE_HEADING = "The change will be tested through these, so spell them as they are here:"
MOST_NEEDS = 25
_LONGEST_WRITTEN_LINE = 2000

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


@dataclass(frozen=True)
class Prompt:
    text: str
    flags: tuple[Flag, ...]


def prompt_of(
    messages: Sequence[str], edits: Sequence[Edit], tests: Sequence[Edit], installed: Sequence[str] = ()
) -> Prompt:
    """`edits` are those of the reference. `installed` are the dependencies that the commit adds."""
    prose = [edit for edit in edits if documentation.is_prose(edit.path)]
    code = [edit for edit in edits if edit not in prose and not _is_generated(edit)]
    new = [edit.after.lines[line] for edit in code for line in sorted(edit.added) if edit.after.code[line].strip()]
    old = [edit.before.lines[line] for edit in code for line in sorted(edit.removed)]
    fix = Fix(new, [*old, *(edit.after.text for edit in tests)])
    sections = {
        "": message_of(messages, fix.quoted_in),
        "The changelog is to say:": documentation.changelog_entry(prose),
        "The documentation is to say:": documentation.docs_entries(prose, code, tests),
    }
    description = "\n\n".join(filter(None, sections.values()))
    needs = [need for need in interface.needs(code, tests) if not _tells(description, need.key)]
    note = [need.line for need in needs[:MOST_NEEDS]]
    note += [f"Already installed for it: {listing(installed)}."] if installed else []
    sections[NOTE_HEADING] = "\n".join(f"- {line}" for line in note)
    found = list(flags(description, fix))
    if rest := ["".join(filter(str.isprintable, need.key))[:60] for need in needs[MOST_NEEDS:]]:
        found.append(Flag("unmentioned_name", f"The hidden tests need more than it lists: {listing(rest)}. Name them."))
    parts = (part for heading, section in sections.items() if section for part in (heading, section) if part)
    return Prompt("\n\n".join([LEAD_IN, *parts]) + "\n", tuple(found))


def _is_generated(edit: Edit) -> bool:
    is_built = re.search(r"(^|/)(dist|vendor|node_modules)/", edit.path) or is_lock(edit.path)
    return bool(is_built) or max(map(len, edit.after.lines)) > _LONGEST_WRITTEN_LINE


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
