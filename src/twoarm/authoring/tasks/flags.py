"""The ways in which a prompt may be a poor one, and the notes of them in a task's file."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from twoarm.core.files import text_of

MIN_WORDS = 6

REVIEW = re.compile(r"^# Review prompt\.md \((\w+)\): ([^\r\n]*)\r?\n?", re.MULTILINE)
_POINTERS = re.compile(r"https?://\S+|\b[A-Z]+-\d+\b|\b(?=[a-f]*\d)[0-9a-f]{7,}\b|^\w+(\(.*?\))?!?: ")
_FILLER = re.compile(
    r"(fix|bug|bugfix|issue|test|update|change|add|tweak|typo|address|close|resolve|ref|review|comment|improve|clean"
    r"|cleanup|refactor|case|edge|problem|error|thing)(e?s|e?d|ing)?|wip|misc|minor|small|more|some|stuff|code|feedback"
    r"|an?|the|and|for|to|in|of|on|with|it|this|that|up|see|pr"
)
# Scripts with no spaces between words carry about a word in two characters.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]{1,2}|[^\W\d_]+")
_TOKEN = re.compile(r"\w+|[^\w\s`;]")
_NAME = re.compile(r"(?<![\w-])--[a-z][\w-]+|[A-Za-z_]\w+")
_OPERATOR = re.compile(r"[=<>+*%&|]")
# A call or a value says as much as a word.
_CONCRETE = re.compile(r"`[\w.]+\([^`]*`|(?<!\S)\d{1,3}(?=[\s,;]|$)")
_LONG_RUN = 6


@dataclass(frozen=True)
class Flag:
    code: str
    message: str

    @property
    def comment(self) -> str:
        return f"# Review prompt.md ({self.code}): {self.message}"


def flags(description: str, fix: "Fix") -> Iterator[Flag]:
    reverts = re.fullmatch(r'Revert ".*\s+This reverts commit \w+\.?', description)
    if reverts or len(telling_words(description)) + len(_CONCRETE.findall(description)) < MIN_WORDS:
        yield Flag("thin_prompt", "It says too little to act on. Describe the behaviour that is wanted.")
    if quoted := fix.quoted_in(description):
        shown = "".join(filter(str.isprintable, quoted))[:80]
        yield Flag("quotes_fix", f"It quotes the fix: `{shown}`. Say what is wrong, not how to mend it.")


def awaits_review(task_file: Path) -> list[Flag]:
    """The flags whose comments the user has not yet deleted."""
    return [Flag(*match) for match in REVIEW.findall(text_of(task_file.read_bytes()) or "")]


def telling_words(text: str) -> set[str]:
    return {word for word in _WORD.findall(_POINTERS.sub(" ", text).lower()) if not _FILLER.fullmatch(word)}


class Fix:
    """A reference's new lines of code. Its signatures are no giveaway, nor is what the `known` texts say too."""

    def __init__(self, lines: Sequence[str], known: Sequence[str]) -> None:
        self._added = [line.strip() for line in lines if not _is_signature(line)]
        self._new = "\n".join(map(_spaced, self._added))
        self._known = "\n".join(map(_spaced, known))

    def quoted_in(self, text: str) -> str | None:
        """A new line, or an expression from one."""
        spaced_text = _spaced(text)
        lines = (part for line in self._added for part in (line, re.sub(r"^return |^[\w.]+ = ", "", line)))
        spans = (span for span in re.findall(r"`([^`\n]+)`", text) if not _NAME.fullmatch(span))
        tokens = spaced_text.split()
        runs = (" ".join(tokens[at : at + _LONG_RUN]) for at in range(len(tokens) - _LONG_RUN + 1))
        for part in (*lines, *spans, *filter(_OPERATOR.search, runs)):
            spaced = _spaced(part)
            long_enough = len(spaced.split()) >= (3 if _OPERATOR.search(part) or re.search(" [-/] ", part) else 5)
            is_code = long_enough and re.search(r"\w", part) and re.search(r"[-=<>+*/%&|(\[]", part)
            if is_code and spaced in spaced_text and spaced in self._new and spaced not in self._known:
                return part
        return None


def _spaced(text: str) -> str:
    return f" {' '.join(_TOKEN.findall(text))} "


def _is_signature(line: str) -> bool:
    return bool(re.match(r"\s*((export|pub|async) +)*(def|class|function|func|fn)\b[^{]*\{?\s*$", line))
