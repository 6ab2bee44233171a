"""A commit's message as a prompt, and the ways in which it may make a poor one."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from twoarm.authoring.patches import ChangedLine
from twoarm.files import text_of
from twoarm.findings import listing

# A message in the past tense reads as news. This makes it a request.
LEAD_IN = "Make the change that this describes, in the code in the current folder:"
FEWEST_WORDS = 3

_REVIEW = re.compile(r"^# Review prompt\.md \((\w+)\): (.*)$", re.MULTILINE)
_BOOKKEEPING = re.compile(
    r"^((Signed-off|Co-authored|Reviewed|Acked|Tested|Reported|Suggested|Assisted)-by|[\w-]+-by(?=: .*<.*@.*>)"
    r"|Change-Id|Reviewed-on|git-svn-id|Cc): .*\n?|^\(cherry picked from commit .*\n?"
    r"|^\W*Generated with \[.*\n?|^Merge (pull request|branch|remote-tracking branch) .*\n?",
    re.MULTILINE | re.IGNORECASE,
)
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
_PROSE_FILE = re.compile(r".*\.(md|rst|txt|adoc)|(.*/)?(CHANGE|NEWS|README)[A-Z]*")
_COMMENT = re.compile(r"\s*(#|//|/?\*|\"\"\"|--\s)")
_DEFINITION = re.compile(
    r"\b(?:def|class|function\*?|func(?: \(.*?\))?|fn|fun|struct|enum|trait|interface|type|module) +(?:self\.)?(\w+)"
    r"|^(?:export +)?(?:pub +)?(?:const|let|var|static) +(\w+)"
    r"|^ {0,4}(\w+) *(?::[^=]+)?=(?!=)|^ {4}(\w+): [\w\[]"
    r"|\b(?:self|this|exports|prototype)\.(\w+) *(?::[^=]+)?=(?!=)"
    r"|^\s+(?:[\w<>\[\],]+ +)*(?!if|for|while|switch|catch)(\w+)\([^;]*\)[^;=]*\{"
    r"|[\"'](--[a-z][\w-]+)"
)


@dataclass(frozen=True)
class Flag:
    code: str
    message: str


def prompt_of(messages: Sequence[str]) -> str:
    """The description alone, without the lead-in."""
    cleaned = (_BOOKKEEPING.sub("", message.replace("\r\n", "\n")).strip() for message in messages)
    return "\n\n".join(dict.fromkeys(filter(None, cleaned)))


def flags(
    prompt: str,
    fix: Sequence[ChangedLine],
    new_files: Sequence[str],
    tests: Sequence[ChangedLine],
    already_known: Callable[[Iterable[str]], set[str]],
) -> Iterator[Flag]:
    """`already_known` picks the names that the starting tree holds."""
    code = [line for line in fix if not _PROSE_FILE.fullmatch(line.file) and not _COMMENT.match(line.text)]
    if _is_thin(prompt):
        yield Flag("thin_prompt", "It says too little to act on. Describe the behaviour that is wanted.")
    if quoted := _quoted(prompt, code):
        shown = "".join(filter(str.isprintable, quoted))[:80]
        yield Flag("quotes_fix", f"It quotes the fix: `{shown}`. Say what is wrong, not how to mend it.")
    unmentioned = _needed_names(code, new_files, tests) - set(_NAME.findall(prompt))
    if unmentioned and (unknown := unmentioned - already_known(unmentioned)):
        message = f"The hidden tests need new names that it does not mention: {listing(sorted(unknown))}. Name them."
        yield Flag("unmentioned_name", message)


def _is_thin(prompt: str) -> bool:
    words = {word for word in _WORD.findall(_POINTERS.sub(" ", prompt).lower()) if not _FILLER.fullmatch(word)}
    return len(words) < FEWEST_WORDS or bool(re.fullmatch(r'Revert ".*\s+This reverts commit \w+\.?', prompt))


def _spaced(text: str) -> str:
    return f" {' '.join(_TOKEN.findall(text))} "


def _quoted(prompt: str, code: Sequence[ChangedLine]) -> str | None:
    """A new line, or an expression from one. A signature is no giveaway: the agent needs it."""
    removed = "\n".join(_spaced(line.text) for line in code if not line.added)
    added = [line.text.strip() for line in code if line.added and not _is_signature(line.text)]
    in_prompt, in_fix = _spaced(prompt), "\n".join(map(_spaced, added))
    lines = (part for line in added for part in (line, re.sub(r"^return |^[\w.]+ = ", "", line)))
    spans = (span for span in re.findall(r"`([^`\n]+)`", prompt) if _spaced(span) in in_fix)
    spans = (span for span in spans if not _NAME.fullmatch(span))
    for text in (*lines, *spans):
        tokens = _spaced(text)
        is_code = len(tokens.split()) >= (3 if re.search(r"[=<>+*%&|]| [-/] ", text) else 5) and re.search(r"\w", text)
        if is_code and re.search(r"[-=<>+*/%&|(\[]", text) and tokens in in_prompt and tokens not in removed:
            return text
    return None


def _is_signature(line: str) -> bool:
    return bool(re.match(r"\s*((export|pub|async) +)*(def|class|function|func|fn)\b[^{]*\{?\s*$", line))


def _defined(lines: Iterable[str]) -> set[str]:
    return {name for line in lines for found in _DEFINITION.finditer(line[:300]) for name in found.groups() if name}


def _needed_names(code: Sequence[ChangedLine], new_files: Sequence[str], tests: Sequence[ChangedLine]) -> set[str]:
    """What the fix defines and the new lines of the tests use."""
    added, tested = ([line.text for line in lines if line.added] for lines in (code, tests))
    used = "\n".join(line for line in tested if not _COMMENT.match(line))
    imported = "\n".join(line for line in tested if re.search(r"\b(import|require|from|use)\b", line))
    modules = {PurePosixPath(path).stem for path in new_files} & set(_NAME.findall(imported))
    parameters = {name for line in added if _is_signature(line) for name in _NAME.findall(line)}
    keywords = parameters.intersection(re.findall(r"[(,{]\s*(\w+)(?:=(?!=)|: )", used))
    # A test's own variable may share a name with the fix's; a flag in a test is a use, though it looks the same.
    own = {name for name in _defined(tested) if not name.startswith("--") and f".{name}" not in used}
    return (_defined(added).intersection(_NAME.findall(used)) - own) | modules | keywords


def review_comment(flag: Flag) -> str:
    return f"# Review prompt.md ({flag.code}): {flag.message}"


def awaits_review(task_file: Path) -> list[Flag]:
    """The flags whose comments the user has not yet deleted."""
    return [Flag(*found) for found in _REVIEW.findall(text_of(task_file.read_bytes()) or "")]
