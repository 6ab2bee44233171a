"""The dependencies that a commit adds. A task starts with those declared, so that `prepare` installs them."""

import json
import posixpath
import re
import tomllib
from collections.abc import Iterator, Sequence

from twoarm.authoring.mining.source import Edit

_LISTS = re.compile(r"(.*/)?([^/]*requirements[^/]*\.(txt|in)|requirements/[^/]+\.(txt|in)|go\.mod|Gemfile)")
_TABLES = {"package.json": json.loads, "pyproject.toml": tomllib.loads, "Cargo.toml": tomllib.loads}
_LOCKS = re.compile(r"(.*/)?([^/]*\.lock|package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|go\.sum)")
_DECLARES = re.compile(r"(.*dependencies|dependency-groups)", re.IGNORECASE)
_LISTED = re.compile(
    r"""(?m)^\s*(?:require +|gem +["'])?(?!(?:module|go|toolchain|source|require) )(\w[\w./@-]*)(.*)"""
)


def is_manifest(path: str) -> bool:
    return posixpath.basename(path) in _TABLES or bool(_LISTS.fullmatch(path))


def is_lock(path: str) -> bool:
    return bool(_LOCKS.fullmatch(path))


def added_by(manifests: Sequence[Edit]) -> dict[str, list[str]]:
    """By manifest, the names of those that are new or have another version."""
    added = {
        edit.path: _declared(edit.path, edit.after.text) - _declared(edit.path, edit.before.text) for edit in manifests
    }
    return {path: sorted({name for name, _ in new}) for path, new in added.items() if new}


def _declared(path: str, text: str) -> set[tuple[str, str]]:
    """Names, each with all else that is said of it."""
    if not (parse := _TABLES.get(posixpath.basename(path))):
        return set(_LISTED.findall(text))
    try:
        return set(_within(parse(text), "", declaring=False))
    except (ValueError, RecursionError):
        return set()


def _within(value: object, key: str, *, declaring: bool) -> Iterator[tuple[str, str]]:
    if declaring and isinstance(value, list):
        yield from _LISTED.findall("\n".join(item for item in value if isinstance(item, str)))
    elif declaring and not _DECLARES.fullmatch(key):
        yield key, repr(value)
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield from _within(inner, name, declaring=declaring or bool(_DECLARES.fullmatch(name)))
