"""Keeping a seal true in a clone: git must neither convert nor ignore the files that it covers."""

import json
import posixpath
import re
from collections.abc import Iterable

from twoarm.findings import counted, listing
from twoarm.git import user_git
from twoarm.ledger.sealed import JOURNAL
from twoarm.study.design import Design

_HEADING = "# twoarm: sealed files count by their bytes, so git must not convert their line ends."


def protect_line_ends(design: Design) -> None:
    location = design.location
    tasks, patterns = location.name_of(location.folder / "tasks"), set()
    for name in _inside_root((*design.inputs, *design.freshness_inputs)):
        name = tasks if name.startswith(f"{tasks}/") else name
        if (path := location.root / name).exists():
            escaped = re.sub(r"([*?\[\\])", r"\\\1", f"/{name}".removesuffix("/."))
            patterns.add(f"{escaped}/**" if path.is_dir() else escaped)
    file = location.root / ".gitattributes"
    content = file.read_bytes() if file.exists() else b""
    lines = [f"{json.dumps(each, ensure_ascii=False) if ' ' in each else each} -text" for each in sorted(patterns)]
    present = set(content.splitlines())
    if missing := [line for line in lines if line.encode() not in present]:
        heading = [] if _HEADING.encode() in present else [_HEADING]
        with file.open("ab") as appended:
            appended.write(b"\n" * (content[-1:] not in (b"", b"\n")) + "\n".join([*heading, *missing, ""]).encode())


def clone_warnings(design: Design, files: Iterable[str], seal_file: str) -> list[str]:
    root, names = design.location.root, list(files)
    inside = _inside_root(names)
    results = [seal_file, *(posixpath.join(posixpath.dirname(seal_file), name) for name in (JOURNAL, "RECORD.json"))]
    asked = "".join(f"{name}\0" for name in (*inside, *results)).encode()
    ignored = user_git(root, "check-ignore", "--stdin", "-z", stdin=asked).names
    told = user_git(root, "check-attr", "--stdin", "-z", "text", stdin=asked).names
    converted = [name for name, value in zip(told[::3], told[2::3], strict=True) if value != "unset"]
    faults = {
        "git ignores {}, so a clone would be incomplete": ignored,
        "Another .gitattributes lets git convert the line ends of {}": [
            each for each in converted if each not in results
        ],
        "The seal covers {} outside the study's root, which a clone may lack or convert": sorted({*names} - {*inside}),
    }
    return [
        f"{fault.format(counted(len(found), 'file'))}: {listing(found, 5)}." for fault, found in faults.items() if found
    ]


def _inside_root(names: Iterable[str]) -> list[str]:
    return [name for name in names if not f"{name}/".startswith(("/", "../"))]
